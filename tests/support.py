"""Small models with random weights, and the bundled ones loaded once."""

from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import numpy as np
import torch
from numpy.testing import assert_allclose

import attnviz
from attnviz.data.corpus import Corpus
from attnviz.models.backends.base import Backend
from attnviz.models.model import Model, build_network
from attnviz.models.serialization import write_model
from attnviz.models.tokenizer import make_tokenizers
from attnviz.training.recipe import Recipe
from attnviz.training.vocabulary import learn_vocabulary

TRANSLATORS = ["luong-en-es", "transformer-en-es"]
NETWORKS = {
    "luong": {
        "family": "recurrent",
        "layers": 2,
        "scores": ["general", "dot", "scaled", "concat", "local"],
        "window": 2,
    },
    "bahdanau": {
        "family": "recurrent",
        "cell": "gru",
        "scores": ["additive"],
        "attention": "bahdanau",
    },
    "copier": {"family": "recurrent", "cell": "rnn", "copy_gate": True, "reverse_source": True},
    "plain": {
        "family": "recurrent",
        "layers": 2,
        "scores": [],
        "bidirectional": False,
        "reverse_source": True,
    },
    "transformer": {"family": "transformer", "heads": 2, "feed_forward": 24},
}
ATTENDING = [name for name in NETWORKS if name != "plain"]

FAMILIES = ["t5", "bart", "marian", "bert-bert", "bert-gpt2"]

load_cached = cache(lambda name: attnviz.load(name, device="cpu"))


def make_recipe(network, schedule=None, **model):
    model = {"unit": "character", "max_length": 12, "network": {"hidden": 16, **network}, **model}
    return Recipe.model_validate({"model": model, "schedule": schedule or {}})


def make_tiny_model(name, letters="abcdefgh", directory=None, model=None, **network):
    """A character model with random weights. With `directory`, it is also saved there."""
    chosen = make_recipe(NETWORKS[name] | network, **(model or {}))
    vocabulary, spellings = learn_vocabulary([(letters, letters)], chosen), []
    source, target = make_tokenizers(chosen.model, vocabulary, spellings)
    sized = chosen.model.network.model_copy(update={"vocab": len(target)})
    torch.manual_seed(0)
    config = chosen.model.model_copy(update={"network": sized})
    made = Model(name, config, Backend(build_network(config).eval()), source, target)
    if directory:
        directory.mkdir()
        write_model(made, vocabulary, spellings, directory)
    return made


@cache
def get_test_model(name):
    """A tiny one of `NETWORKS`, or a tiny checkpoint of a hub family."""
    if name in NETWORKS:
        return make_tiny_model(name)
    from checkpoints import build_checkpoint  # transformers is slow to import

    with TemporaryDirectory() as directory:
        build_checkpoint(name, Path(directory))
        return attnviz.load(directory, device="cpu")


def make_reversals(count, seed=0, longest=4):
    random = Random(seed)
    words = [
        "".join(random.choices("abcdefgh", k=random.randint(3, longest))) for _ in range(count)
    ]
    return Corpus.of("reversals", [(word, word[::-1]) for word in words])


def assert_same_trace(a, b):
    """Compares every field of every part, so a field that saving forgets is noticed."""
    assert type(a) is type(b)
    if isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    elif is_dataclass(a):
        for field in fields(a):
            assert_same_trace(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, dict):
        assert a.keys() == b.keys()
        assert_same_trace(list(a.values()), [b[key] for key in a])
    elif isinstance(a, list | tuple):
        for pair in zip(a, b, strict=True):
            assert_same_trace(*pair)
    else:
        assert a == b


def assert_equals_teacher_forcing(model, text, hypothesis):
    forced, scale = attnviz.decode(model, text, attnviz.Forced(hypothesis.ids)).best, 1e-4
    assert_allclose(hypothesis.log_probs, forced.log_probs, atol=10 * scale)
    states = forced.decoder_states
    assert_allclose(hypothesis.decoder_states, states, atol=scale * max(1, abs(states).max()))
    for kind in ("cross", "decoder"):
        if getattr(hypothesis.records[0], kind) is not None:
            assert_allclose(hypothesis.attention(kind), forced.attention(kind), atol=scale)


def assert_close_traces(actual, expected, tolerance=1e-4):
    """The same requests, tokens and fates, with every recorded array within `tolerance`."""
    assert actual.request == expected.request
    pairs = [
        (getattr(actual, name), getattr(expected, name))
        for name in ("encoder_attention", "encoder_states", "vector")
    ]
    for result, expected_result in zip(actual.results, expected.results, strict=True):
        for a, b in zip(result.hypotheses, expected_result.hypotheses, strict=True):
            assert (a.ids, a.finished) == (b.ids, b.finished)
            pairs += [(a.log_probs, b.log_probs), (a.step_scores, b.step_scores)]
            for x, y in zip(a.records, b.records, strict=True):
                pairs += [(x.cross, y.cross), (x.decoder, y.decoder), (x.states, y.states)]
                pairs += [(x.copy_gate, y.copy_gate), (x.log_probs, y.log_probs)]
    for a, b in pairs:
        assert (a is None, np.shape(a)) == (b is None, np.shape(b))
        if b is not None:
            assert_allclose(a, b, atol=tolerance * max(1, np.abs(b).max(initial=0)))
