from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import load_cached, make_tiny_model

from attnviz import Beam, Forced, Greedy, InputError, Sample, decode, stream


def batch_shapes(monkeypatch, model, *strategies):
    shapes, step = [], model.network.step

    def counting(tokens, *rest):
        shapes.append(tuple(tokens.shape))
        return step(tokens, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(model.network, "step", counting)
        decode(model, "abc", *strategies, max_length=5)
    return shapes


def test_a_prefix_that_strategies_share_is_computed_once(monkeypatch):
    model, beam = make_tiny_model("luong"), Beam(3, min_length=5)
    alone = batch_shapes(monkeypatch, model, beam)
    assert alone == [(1, 1)] + [(3, 1)] * 4
    assert batch_shapes(monkeypatch, model, beam, beam, Beam(3, 2, min_length=5)) == alone


def test_forcing_takes_one_pass(monkeypatch):
    assert batch_shapes(monkeypatch, make_tiny_model("transformer"), Forced("abcd")) == [(1, 5)]


def test_a_stream_grows_by_one_step_and_ends_as_decode_does(translator):
    traces = list(stream(translator, "I am tired.", Greedy()))
    whole = decode(translator, "I am tired.", Greedy()).best
    assert [t.best.ids for t in traces] == [whole.ids[: n + 1] for n in range(len(whole.ids))]
    assert [t.best.finished for t in traces] == [False] * (len(traces) - 1) + [True]


def test_a_stream_may_move_between_threads_and_leaves_grad_mode_alone():
    traces = stream(make_tiny_model("luong"), "abc", Beam(min_length=4))
    for length in (1, 2, 3):
        with ThreadPoolExecutor(1) as pool:
            assert len(pool.submit(next, traces).result().best.ids) == length
    next(traces)
    assert torch.is_grad_enabled()


def test_runs_at_the_same_time_do_not_mix(translator):
    texts = ["I am tired.", "Where is the dog?", "She reads two books.", "Come here!"] * 2
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda text: decode(translator, text).best, texts))
    for text, best in zip(texts, together, strict=True):
        np.testing.assert_allclose(
            best.attention(), decode(translator, text).best.attention(), atol=1e-5
        )


def test_score_changes_only_cross_attention():
    model = make_tiny_model("transformer")
    a, b = (decode(model, "abc", Forced("cb"), score=score) for score in ("scaled", "cosine"))
    assert (a.score_trained, b.score_trained) == (True, False)
    assert np.array_equal(a.encoder_attention, b.encoder_attention)
    assert np.array_equal(a.best.attention("decoder")[0], b.best.attention("decoder")[0])
    assert not np.allclose(a.best.attention(), b.best.attention(), atol=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: decode(m, ""), "blank"),
        (lambda m: decode(m, " \n\u200b\u00a0"), "blank"),
        (lambda m: decode(m, None), "must be a string"),
        (lambda m: decode(m, "I " * 5000), r"5,001 tokens.*at most 128"),
        (lambda m: stream(m, ""), "blank"),
        (lambda m: decode("luong-en-es", "Hi"), "attnviz.load"),
        (lambda m: decode(m, "Hi", score="cosine"), "no score function 'cosine'.*general"),
        (lambda m: decode(m, "Hi", Beam), "not a strategy"),
        (lambda m: decode(m, "Hi", *[Greedy()] * 9), "limit is 8"),
        (lambda m: decode(m, "Hi", Beam(64), Beam(63)), "127 and the limit is 96"),
        (lambda m: decode(m, "Hi", max_length=0), "max_length.*1 to 512"),
        (lambda m: decode(m, "Hi", max_length=513), "max_length.*1 to 512"),
        (lambda m: decode(m, "Hi", Greedy(min_length=9), max_length=5), "min_length is 9"),
        (lambda m: decode(m, "Hi", Forced(" ")), "blank"),
        (lambda m: decode(m, "Hi", Forced([])), "blank"),
        (lambda m: decode(m, "Hi", Forced([16000])), "token id.*0 to 15999"),
        (lambda m: decode(m, "Hi", Forced("la " * 200)), "201 tokens and max_length is 160"),
        (lambda m: decode(m, "Hi", Greedy(prefix=[3, 9])), "after the end token"),
        (lambda m: Forced(7), "text or a list"),
        (lambda m: Beam(0), "width.*1 to 64"),
        (lambda m: Beam(65), "width.*1 to 64"),
        (lambda m: Beam(2.5), "whole number"),
        (lambda m: Beam(True), "whole number"),
        (lambda m: Beam(length_penalty=float("nan")), "length_penalty"),
        (lambda m: Beam(early_stopping="soon"), "early_stopping"),
        (lambda m: Sample(temperature=0), "temperature"),
        (lambda m: Sample(top_p=1.5), "top_p"),
        (lambda m: Sample(count=33), "count.*1 to 32"),
        (lambda m: Sample(seed=-1), "seed"),
    ],
)
def test_bad_input_names_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call(load_cached("luong-en-es"))


def test_a_huge_text_is_refused_before_it_is_tokenised(monkeypatch):
    model = make_tiny_model("luong")
    monkeypatch.setattr(model.source, "encode", None)
    with pytest.raises(InputError, match=r"10,000,000 characters.*100,000"):
        decode(model, "a" * 10_000_000)
