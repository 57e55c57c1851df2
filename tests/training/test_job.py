import errno
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
import torch
from support import NETWORKS, make_recipe, make_reversals

from attnviz import Forced, Greedy, InputError, decode, load
from attnviz.data.corpus import Corpus
from attnviz.training import job, live, loop
from attnviz.training.epochs import WeightedCorpus
from attnviz.training.job import split_dev_rows
from attnviz.training.recipe import read_recipe

SCORES = NETWORKS["luong"]["scores"]
FORMS = {
    "plain": {"scores": []},
    "luong": {"scores": SCORES},
    "luong+copy": {"scores": SCORES, "copy_gate": True},
    "bahdanau": {"scores": ["additive", *SCORES], "attention": "bahdanau"},
    "bahdanau+copy": {"scores": ["additive"], "attention": "bahdanau", "copy_gate": True},
}
# Form, cell, bidirectional, reversed source and teacher forcing. Each value is in the quick set.
QUICK = [
    ("plain", "gru", False, False, 0.5),
    ("luong", "lstm", True, False, 1),
    ("luong+copy", "lstm", False, True, 1),  # `local` gets stuck here unless it is centred
    ("bahdanau", "gru", True, False, 1),
    ("bahdanau+copy", "rnn", False, False, 1),
]
ALL = product(FORMS, ["rnn", "gru", "lstm"], [False, True], [False, True], [1, 0.5])
SHORT = {"updates": 12, "batch_tokens": 50, "batches_per_update": 2}


def train(settings, corpus, dev, directory, **options):
    job.train(settings, [WeightedCorpus(corpus)], [dev] if dev else [], directory, **options)


def assert_learns_to_reverse(directory, network, teacher_forcing=1):
    turns = len(network.get("scores", [])) or 1
    schedule = {"batch_tokens": 50 + 150 // turns, "batches_per_update": turns}
    schedule |= {"learning_rate": 0.015, "teacher_forcing": teacher_forcing}
    schedule["updates"] = round(250 / teacher_forcing)  # so that all are fed as many true tokens
    corpus, unseen = split_dev_rows(make_reversals(4000))
    train(make_recipe({"hidden": 32, **network}, schedule), corpus, None, directory, device="cpu")
    model, pairs = load(directory, "cpu"), sorted(set(unseen.pairs))
    for score in model.network.trained_scores or [None]:
        right = [decode(model, s, Greedy(), score=score).best.text == t for s, t in pairs]
        assert sum(right) >= 0.9 * len(pairs), score


@pytest.mark.parametrize(
    ("form", "cell", "both", "reverse", "forcing"),
    [c if c in QUICK else pytest.param(*c, marks=pytest.mark.exhaustive) for c in ALL],
)
def test_a_recurrent_recipe_learns_to_reverse(tmp_path, form, cell, both, reverse, forcing):
    network = {"family": "recurrent", "cell": cell, "bidirectional": both, "window": 3}
    network |= {"reverse_source": reverse, "layers": 1 + reverse} | FORMS[form]
    assert_learns_to_reverse(tmp_path, network, forcing)


@pytest.mark.parametrize(
    ("norm_first", "forcing"),
    [
        (True, 1),
        *(
            pytest.param(*c, marks=pytest.mark.exhaustive)
            for c in [(True, 0.5), (False, 1), (False, 0.5)]
        ),
    ],
)
def test_a_transformer_learns_to_reverse(tmp_path, norm_first, forcing):
    network = NETWORKS["transformer"] | {"norm_first": norm_first, "feed_forward": 64}
    assert_learns_to_reverse(tmp_path, network, forcing)


def run_short_job(directory, seed=0, **options):
    chosen = make_recipe(NETWORKS["luong"] | {"dropout": 0.2}, SHORT)
    train(chosen, make_reversals(100, seed), None, directory, device="cpu", **options)
    return (directory / "weights.safetensors").read_bytes()


def run_interrupted_job(monkeypatch, directory, writes, **options):
    """The disk fills halfway through a write, after this many whole ones."""
    write, done = Path.write_bytes, []

    def failing(path, content):
        done.append(path)
        write(path, content if len(done) <= writes else content[: len(content) // 2])
        if len(done) > writes:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(loop, "CHECKPOINT_SECONDS", 0)
        patch.setattr(Path, "write_bytes", failing)
        with pytest.raises(InputError, match="could not be written: No space"):
            run_short_job(directory, **options)


@pytest.mark.parametrize("writes", [0, 7, 13])
def test_a_resumed_run_ends_with_the_same_weights(tmp_path, monkeypatch, writes):
    run_interrupted_job(monkeypatch, tmp_path / "broken", writes)
    assert (tmp_path / "broken/checkpoint.pt").exists() == bool(writes)
    updates, update = [], loop.Trainer.run_update
    monkeypatch.setattr(loop.Trainer, "run_update", lambda *a: updates.append(1) or update(*a))
    resumed = run_short_job(tmp_path / "broken")
    assert len(updates) == max(0, 12 - writes)
    assert resumed == run_short_job(tmp_path / "whole")
    assert not (tmp_path / "broken/checkpoint.pt").exists()


def test_a_checkpoint_is_not_resumed_on_other_data(tmp_path, monkeypatch):
    run_interrupted_job(monkeypatch, tmp_path, 3)
    with pytest.raises(InputError, match="another recipe or corpus"):
        run_short_job(tmp_path, seed=1)
    restarted = run_short_job(tmp_path, seed=1, overwrite=True)
    assert restarted == run_short_job(tmp_path / "fresh", seed=1)


@pytest.mark.parametrize(("method", "is_replaced"), [("write_bytes", False), ("replace", True)])
def test_an_interrupted_save_leaves_one_whole_model(tmp_path, monkeypatch, method, is_replaced):
    """The interrupt comes at the weights, while they are staged or while they are moved."""
    old_weights = run_short_job(tmp_path)
    (tmp_path / "card.md").write_text("Edited.")
    original = getattr(Path, method)

    def interrupt(path, argument):
        if path.name.startswith("weights") and (path.parent.name == ".committed") == is_replaced:
            raise KeyboardInterrupt
        return original(path, argument)

    with monkeypatch.context() as patch:
        patch.setattr(Path, method, interrupt)
        with pytest.raises(KeyboardInterrupt):
            run_short_job(tmp_path, seed=1, overwrite=True)
    assert decode(load(tmp_path), "abc").best.ids  # loading verifies the weights' checksum
    assert ((tmp_path / "weights.safetensors").read_bytes() != old_weights) == is_replaced
    assert ((tmp_path / "card.md").read_text() != "Edited.") == is_replaced


def test_over_long_rows_are_left_out_before_dev_rows_are_chosen(tmp_path):
    rows = [
        (f"{source}{index}", target)
        for index, (source, target) in enumerate(make_reversals(100).pairs)
    ]
    held_out = {row.source for row in split_dev_rows(Corpus.of("mine", rows))[1].rows}
    corpus = Corpus.of("mine", [(s, "a" * 40 if s in held_out else t) for s, t in rows])
    train(make_recipe(NETWORKS["luong"], SHORT), corpus, None, tmp_path, device="cpu")
    assert "90 pairs" in (tmp_path / "card.md").read_text()


def test_a_finished_model_is_replaced_only_when_asked_and_only_at_the_end(tmp_path, monkeypatch):
    first = run_short_job(tmp_path)
    with pytest.raises(InputError, match="--overwrite"):
        run_short_job(tmp_path, seed=1)
    run_interrupted_job(monkeypatch, tmp_path, 3, seed=1, overwrite=True)
    assert (tmp_path / "weights.safetensors").read_bytes() == first
    assert run_short_job(tmp_path, seed=1, overwrite=True) != first


def test_training_keeps_to_its_minutes(tmp_path, monkeypatch):
    clock, update = [0.0], loop.Trainer.run_update

    def ten_seconds(*arguments):
        clock[0] += 10
        return update(*arguments)

    monkeypatch.setattr(loop.time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(loop.Trainer, "run_update", ten_seconds)
    run_short_job(tmp_path, minutes=1)
    assert pd.read_csv(tmp_path / "loss.csv")["update"].max() == 6
    assert (tmp_path / "loss.svg").read_text().startswith("<svg")


def test_a_row_over_the_models_limit_is_reported_and_not_cut(tmp_path, caplog):
    corpus = Corpus.of("mine", [*make_reversals(99).pairs, ("abc", "a" * 40)])
    train(make_recipe(NETWORKS["luong"], SHORT), corpus, make_reversals(5), tmp_path, device="cpu")
    assert "mine, line 100: its target has 41 tokens" in caplog.text


def test_held_out_sources_are_not_trained_on():
    corpus, dev = split_dev_rows(make_reversals(500))
    assert len(corpus.rows) + len(dev.rows) == 500
    assert dev.rows
    assert not {row.source for row in corpus.rows} & {row.source for row in dev.rows}


def test_a_bundled_recipe_drops_what_is_about_its_own_corpus():
    own, rebuilt = read_recipe("luong-en-es"), read_recipe("luong-en-es", own_corpus=False)
    assert own.model.network.scores == rebuilt.model.network.scores
    assert (own.model.network.hidden, own.schedule.updates, own.teacher) == (256, 3200, "")
    assert read_recipe("luong-titles").model.max_source == 768
    assert (own.augmentation.join, own.augmentation.names, own.model.examples) == (0, 0, ())
    assert rebuilt.augmentation.join > 0


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ('cell = "qrnn"', "cell.*'rnn', 'gru' or 'lstm'"),
        ("layer = 2", "layer is not a setting"),
        ('scores = ["magic"]', "unknown score 'magic'"),
        ('scores = ["additive"]', "bahdanau"),
        ("hidden = ", "line 3"),
        ("hidden = 2560000", "hidden = 2560000 .* GB to train"),
    ],
)
def test_a_bad_recipe_names_the_setting(tmp_path, setting, message):
    (tmp_path / "r.toml").write_text(f'[model.network]\nfamily = "recurrent"\n{setting}\n')
    with pytest.raises(InputError, match=message):
        read_recipe(tmp_path / "r.toml")


def test_the_weights_with_the_lowest_dev_loss_are_kept(tmp_path):
    """The dev rows contradict the training rows, so their loss rises late in the run."""
    corpus = make_reversals(300)
    dev = Corpus.of("copies", [(source, "h" * 9) for source, _ in corpus.pairs[:20]])
    schedule = {"updates": 100, "batches_per_update": 1, "learning_rate": 0.02}
    train(make_recipe({"family": "recurrent"}, schedule), corpus, dev, tmp_path, device="cpu")
    curve, model = pd.read_csv(tmp_path / "loss.csv"), load(tmp_path, "cpu")
    log_probs = [p for s, t in dev.pairs for p in decode(model, s, Forced(t)).best.log_probs]
    assert curve.dev.iloc[-1] > curve.dev.min() + 0.3
    assert -sum(log_probs) / len(log_probs) == pytest.approx(curve.dev.min(), abs=0.01)


def test_training_leaves_the_global_generator_unchanged(tmp_path):
    state = torch.get_rng_state()
    run_short_job(tmp_path)
    next(live.watch("gru", "dot", pairs=200))
    assert torch.equal(torch.get_rng_state(), state)


def test_a_recipe_without_a_family_names_the_choices(tmp_path):
    (tmp_path / "r.toml").write_text("[model.network]\nhidden = 8\n")
    with pytest.raises(InputError, match='family must be "recurrent" or "transformer"'):
        read_recipe(tmp_path / "r.toml")
