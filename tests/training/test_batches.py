from functools import cached_property

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from support import NETWORKS, make_tiny_model

from attnviz.decoding.recorder import RecordingHooks
from attnviz.training.batches import RaggedIds, pack_batches
from attnviz.training.loss import compute_cross_entropy, compute_distillation_loss, compute_logits
from attnviz.training.piece_dropout import PieceDropout
from attnviz.training.window_penalty import WindowPenaltyHooks


def make_batch(rows):
    sources, targets = map(RaggedIds.from_rows, zip(*rows, strict=True))
    (batch,) = pack_batches(sources, targets, 10_000).unpack(torch.device("cpu"))
    return batch


def compute_loss(rows, network, hooks, teacher_forcing=1):
    batch = make_batch(rows)
    return compute_cross_entropy(compute_logits(network, batch, hooks, teacher_forcing), batch)


class DecoderRecorder(RecordingHooks):
    def on_states(self, side, layer, states):
        self._parts[side + " states"][layer].append(states)

    @cached_property
    def _collected(self):
        return self.collect()

    def __getitem__(self, name):
        return self._collected[name].numpy()


@pytest.mark.parametrize(
    ("name", "score"),
    [(name, score) for name in NETWORKS for score in make_tiny_model(name).scores or [""]],
)
@torch.no_grad()
def test_padding_changes_no_state_attention_or_loss(name, score):
    model = make_tiny_model(name)
    rows = [
        (model.source.encode_ids(s), model.target.encode_ids(t))
        for s, t in [("ab", "c"), ("cdefgha", "hgfed")]
    ]
    together, alone = DecoderRecorder(score), DecoderRecorder(score)
    loss = compute_loss(rows, model.network, together)
    short = compute_loss(rows[:1], model.network, alone)
    torch.testing.assert_close(
        loss, short + compute_loss(rows[1:], model.network, RecordingHooks(score))
    )
    assert_allclose(together["encoder states"][0, :, :3], alone["encoder states"][0], atol=1e-5)
    assert_allclose(together["decoder states"][0, :, :2], alone["decoder states"][0], atol=1e-5)
    if score:
        weights = together["cross"]
        assert_allclose(weights[0, :, :, :2, :3], alone["cross"][0], atol=1e-5)
        assert not weights[0, ..., 3:].any()


@torch.no_grad()
def test_without_teacher_forcing_the_model_is_fed_its_own_guesses():
    model = make_tiny_model("luong")
    a, b = DecoderRecorder("dot"), DecoderRecorder("dot")
    for recorder, target in ((a, "abc"), (b, "hgf")):
        compute_loss(
            [(model.source.encode_ids("ab"), model.target.encode_ids(target))],
            model.network,
            recorder,
            0,
        )
    assert_allclose(a["decoder states"], b["decoder states"])


def compute_window_penalty(model, score, *pairs):
    batch = make_batch([(model.source.encode_ids(s), model.target.encode_ids(t)) for s, t in pairs])
    compute_logits(model.network, batch, hooks := WindowPenaltyHooks(score))
    return hooks.compute_penalty(batch.target != 0)


@pytest.mark.parametrize("attention", ["luong", "bahdanau"])
def test_centring_is_for_the_local_score_alone_and_skips_padding(attention):
    model, short, long = (
        make_tiny_model("luong", attention=attention),
        ("ab", "c"),
        ("cdefgha", "hgfed"),
    )
    alone = [compute_window_penalty(model, "local", pair) for pair in (short, long)]
    assert min(alone) > 0
    torch.testing.assert_close(compute_window_penalty(model, "local", short, long), sum(alone))
    assert compute_window_penalty(model, "general", short, long) == 0


def test_packing_keeps_every_pair_together():
    generator = np.random.default_rng(0)
    rows = [
        tuple(generator.integers(4, 99, generator.integers(1, 9)).tolist() for _ in range(2))
        for _ in range(200)
    ]
    sources, targets = map(RaggedIds.from_rows, zip(*rows, strict=True))
    unpacked = []
    for batch in pack_batches(sources, targets, 50).unpack(torch.device("cpu")):
        assert batch.token_count == batch.target.count_nonzero() < 60
        assert batch.has_source_padding == (batch.source == 0).any()
        for pair in zip(batch.source, batch.target, strict=True):
            unpacked.append(tuple(side[side != 0].tolist() for side in pair))
    assert sorted(unpacked) == sorted(rows)


def test_piece_dropout_keeps_the_text_and_the_length_limit():
    pieces = ["<pad>", "<unk>", "<s>", "</s>", "a", "b", "ab", "abab"]
    rows = RaggedIds.from_rows([[7, 4, 3], [6, 6, 6, 3], [5, 3]])
    split = PieceDropout(pieces, 1).split_tokens(rows, 5, np.random.default_rng(0))
    assert split.ids.tolist() == [6, 6, 4, 3, 6, 6, 6, 3, 5, 3]
    assert split.lengths.tolist() == [4, 4, 2]


@torch.no_grad()
def test_distillation_mixes_the_target_with_the_teachers_distribution():
    student, teacher = make_tiny_model("luong").network, make_tiny_model("transformer").network
    batch = make_batch([([4, 3], [5, 3]), ([6, 7, 3], [8, 4, 5, 3])])
    logits = compute_logits(student, batch, RecordingHooks("dot"))
    probabilities = compute_logits(teacher, batch, RecordingHooks("scaled")).softmax(-1)
    soft_loss = -(probabilities * logits.log_softmax(-1))[batch.target.flatten() != 0].sum()
    expected = 0.7 * compute_cross_entropy(logits, batch) + 0.3 * soft_loss
    torch.testing.assert_close(compute_distillation_loss(logits, batch, teacher, 0.3), expected)
