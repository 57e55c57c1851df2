import pytest
import torch
from pydantic import ValidationError
from support import make_recipe, make_reversals, make_tiny_model

from attnviz import Forced, decode, load
from attnviz.models.hooks import Hooks
from attnviz.training.batches import Batch
from attnviz.training.epochs import WeightedCorpus
from attnviz.training.job import train
from attnviz.training.loss import compute_logits
from attnviz.training.recipe import Recipe
from attnviz.training.sampled_softmax import VocabularySampler
from attnviz.training.seeding import seed_generator


@pytest.mark.parametrize("name", ["luong", "transformer"])
@torch.no_grad()
def test_the_sample_keeps_the_targets_logits_and_estimates_the_denominator(name):
    model = make_tiny_model(name)
    network, hooks = model.network, Hooks(model.choose_score(None))
    batch = Batch(torch.tensor([[5, 3]]), torch.tensor([[7, 9, 3]]), 3, False)
    full = compute_logits(network, batch, hooks)
    sampler, denominators = VocabularySampler(torch.arange(full.shape[1]), 4), []
    with seed_generator(0):
        for _ in range(400):
            with sampler.restrict_output(network, batch) as restricted:
                logits = compute_logits(network, batch, hooks)
            denominators.append(logits.exp().sum(dim=1))
    assert logits.shape[1] < full.shape[1]
    torch.testing.assert_close(
        logits.gather(1, restricted.target.T), full.gather(1, batch.target.T)
    )
    mean = torch.stack(denominators).mean(dim=0)
    torch.testing.assert_close(mean, full.exp().sum(dim=1), rtol=0.1, atol=0)
    torch.testing.assert_close(compute_logits(network, batch, hooks), full)


def test_training_on_samples_alone_lowers_the_full_loss(tmp_path):
    recipe = make_recipe({"family": "recurrent", "hidden": 32, "scores": ["dot"]})
    changes = {"softmax_samples": 2, "full_softmax": 0, "updates": 80, "learning_rate": 0.02}
    recipe = recipe.model_copy(update={"schedule": recipe.schedule.model_copy(update=changes)})
    train(recipe, [WeightedCorpus(make_reversals(500))], [], tmp_path, device="cpu")
    assert decode(load(tmp_path), "bade", Forced("edab")).best.log_probs.mean() > -1


def test_a_copy_gate_needs_the_full_softmax():
    network = {"family": "recurrent", "copy_gate": True}
    with pytest.raises(ValidationError, match="softmax_samples must be 0"):
        Recipe.model_validate({"model": {"network": network}, "schedule": {"softmax_samples": 9}})
