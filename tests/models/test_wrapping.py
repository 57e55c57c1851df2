import pytest
import torch
from numpy.testing import assert_allclose
from support import assert_close_traces, assert_same_trace
from torch import nn

import attnviz
from attnviz import Beam, Greedy, InputError, decode, wrap_model
from attnviz.plotting.trace_payload import serialize_overview
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.panels import list_available_panels

TOKENS = ["<pad>", "<s>", "</s>", *"abcde"]


class Seq2Seq(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.embedding, self.decoder = nn.Embedding(8, 6), nn.GRU(6, 6, batch_first=True)
        self.dropout, self.output = nn.Dropout(0.5), nn.Linear(6, 8)

    def forward(self, source_ids, target_ids):
        keys, (states, _) = self.embedding(source_ids), self.decoder(self.embedding(target_ids))
        attention = (states @ keys.mT).softmax(dim=-1)
        return self.output(self.dropout(states + attention @ keys)), attention


@pytest.fixture
def module():
    return Seq2Seq().eval()


@torch.no_grad()
def test_every_beam_has_the_functions_own_attention_and_probabilities(module):
    trace = decode(wrap_model(module, TOKENS, TOKENS), "a b c", Beam(4), Greedy(), max_length=6)
    assert trace.source.ids == [3, 4, 5]
    for path in trace.results[0].hypotheses:
        logits, attention = module(torch.tensor([[3, 4, 5]]), torch.tensor([[1, *path.ids[:-1]]]))
        assert_allclose(path.attention()[0], attention, atol=1e-6)
        expected = logits[0].log_softmax(-1)[range(len(path.ids)), path.ids]
        assert_allclose(path.log_probs, expected, atol=1e-5)


def test_a_batched_trace_equals_the_single_one(module):
    model, texts = wrap_model(module.forward, TOKENS), ["a b c d", "e", "b a"]
    for text, trace in zip(
        texts, attnviz.decode_batch(model, texts, Beam(3), max_length=6), strict=True
    ):
        assert_close_traces(trace, decode(model, text, Beam(3), max_length=6))


def test_views_that_need_more_than_the_function_gives_are_hidden(module, tmp_path):
    model = wrap_model(module, TOKENS)
    trace = decode(model, "a b c", attnviz.Forced("c b"))
    panels = list_available_panels(model)
    assert "Inside" not in panels
    assert panels["What if"] == ["Is attention the reason?"]
    assert not serialize_overview(trace, panels, {})["hasStates"]
    assert attnviz.occlude(model, trace).fall.shape == (2, 3)
    with pytest.raises(InputError, match="computes its own attention"):
        decode(model, "a b", edits=[attnviz.HideSource([0])])
    for suffix in "html", "csv", "npz":
        trace.save(tmp_path / f"trace.{suffix}")
    assert_same_trace(attnviz.load_trace(tmp_path / "trace.npz"), trace)
    assert next(iter(ModelRegistry([model]).directories)) == "wrapped"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda logits, attention: logits, "two tensors"),
        (lambda logits, attention: (logits[:, -1], attention), r"logits of shape \[row, target"),
        (lambda logits, attention: (logits, attention.mT), "attention of shape"),
        (lambda logits, attention: (logits, attention.log()), "after the softmax"),
        (lambda logits, attention: (logits * torch.nan, attention), "NaN"),
        (lambda logits, attention: (logits.flip(1), attention), "causal mask"),
    ],
)
def test_a_function_with_invalid_outputs_is_rejected(module, change, message):
    with pytest.raises(InputError, match=message):
        wrap_model(lambda source, target: change(*module(source, target)), TOKENS)


def test_invalid_arguments_are_named(module):
    with pytest.raises(InputError, match=r"\.eval\(\)"):
        wrap_model(Seq2Seq(), TOKENS)
    with pytest.raises(InputError, match="source_vocabulary must be a list"):
        wrap_model(module, {"a": 0})
    with pytest.raises(InputError, match="end_id must be"):
        wrap_model(module, TOKENS, end_id=8)
    with pytest.raises(InputError, match="'z' is not in source_vocabulary"):
        decode(wrap_model(module, TOKENS), "a z")
    (piece,) = decode(wrap_model(module, ["<unk>", *TOKENS[1:]]), "z").source.pieces
    assert (piece.id, piece.text, piece.unknown) == (0, "z", True)


def test_a_function_that_needs_equal_batch_sizes_is_told_how_to_get_them():
    def forward(source_ids, target_ids):
        return torch.cat([source_ids, target_ids], dim=1)

    with pytest.raises(RuntimeError, match=r"source_ids \[1, 2\] .*source_ids\.expand"):
        wrap_model(forward, TOKENS, TOKENS)
