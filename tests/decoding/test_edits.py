from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from support import ATTENDING, FAMILIES, get_test_model, load_cached, make_tiny_model

from attnviz import (
    Beam,
    DropHeads,
    Focus,
    Forced,
    HideSource,
    InputError,
    Sharpen,
    Window,
    decode,
)

TEXT = "bad cafe face"
HELD = Forced([7, 8, 9, 7, 10])


@pytest.fixture(params=[*ATTENDING, *FAMILIES])
def model(request):
    return get_test_model(request.param)


def test_hidden_tokens_get_no_weight_but_the_encoder_reads_them(model):
    plain, edited = (decode(model, TEXT, HELD, edits=e) for e in ([], [HideSource([1, 2])]))
    expected = plain.best.attention()[0, :, 0].copy()  # nothing before it has been edited
    expected[:, [1, 2]] = 0
    assert_allclose(
        edited.best.attention()[0, :, 0], expected / expected.sum(1, keepdims=True), atol=1e-4
    )
    assert not edited.best.attention()[..., [1, 2]].any()
    assert_array_equal(edited.encoder_states, plain.encoder_states)
    assert not np.allclose(edited.best.log_probs, plain.best.log_probs)


def test_focus_changes_that_step_and_none_before(model):
    plain, edited = (decode(model, TEXT, HELD, edits=e).best for e in ([], [Focus(2, 3)]))
    assert (edited.attention()[:, :, 2, 3] == 1).all()
    assert_allclose(edited.attention().sum(axis=-1), 1, atol=1e-5)
    assert_allclose(edited.log_probs[:2], plain.log_probs[:2], atol=1e-5)
    assert edited.log_probs[2] != pytest.approx(plain.log_probs[2])
    assert edited.attention()[:, :, 3, 3].max() < 1


@pytest.mark.parametrize("temperature", [0, 0.5, 3])
def test_sharpen_raises_the_weights_to_a_power(model, temperature):
    plain = decode(model, TEXT, HELD).best.attention()[0, :, 0].astype(float)
    edited = decode(model, TEXT, HELD, edits=[Sharpen(temperature)]).best.attention()[0, :, 0]
    exponentials = (
        plain ** (1 / temperature) if temperature else plain == plain.max(1, keepdims=True)
    )
    assert_allclose(edited, exponentials / exponentials.sum(axis=1, keepdims=True), atol=1e-4)


def test_edits_act_alike_step_by_step_and_in_one_pass(model):
    edits = [HideSource([0]), Focus(1, 2), Sharpen(0.7)]
    found = decode(model, TEXT, Beam(3), edits=edits, max_length=6).results[0].hypotheses[-1]
    forced = decode(model, TEXT, Forced(found.ids), edits=edits[::-1]).best
    assert_allclose(forced.attention(), found.attention(), atol=1e-4)
    assert_allclose(forced.log_probs, found.log_probs, atol=1e-3)


@pytest.mark.parametrize("name", ["transformer", *FAMILIES])
def test_with_every_cross_head_dropped_the_source_does_not_matter(name):
    model = get_test_model(name)
    edits = [DropHeads(np.ndindex(model.network.count_heads("cross")))]
    first, second = (decode(model, text, HELD, edits=edits).best for text in (TEXT, "hag"))
    assert_allclose(first.log_probs, second.log_probs, atol=1e-5)
    assert not np.allclose(first.log_probs, decode(model, TEXT, HELD).best.log_probs)
    assert np.isfinite(first.alignment(words=True).to_numpy()).all()


@pytest.mark.parametrize("kind", ["cross", "encoder", "decoder"])
def test_dropping_a_head_equals_zeroing_its_output_weights(kind):
    model, silenced = make_tiny_model("transformer"), make_tiny_model("transformer")
    layer = (silenced.network.encoder if kind == "encoder" else silenced.network.decoder).layers[1]
    with torch.no_grad():
        (layer.cross_attention if kind == "cross" else layer.self_attention).output.weight[
            :, 8:
        ] = 0
    dropped = decode(model, TEXT, HELD, edits=[DropHeads([(1, 1)], kind)]).best
    assert_allclose(dropped.log_probs, decode(silenced, TEXT, HELD).best.log_probs, atol=1e-5)
    assert not np.allclose(dropped.log_probs, decode(model, TEXT, HELD).best.log_probs)


def test_a_window_bounds_local_attention_and_hiding_all_of_it_gives_no_nan():
    model, text = load_cached("luong-en-es"), "The black cat sleeps in the kitchen."
    narrow = decode(model, text, score="local", edits=[Window(1)]).best.attention()
    assert np.count_nonzero(narrow, axis=-1).max() <= 3
    hidden = decode(model, text, score="local", edits=[Window(1), HideSource(range(9))]).best
    assert (hidden.attention()[..., 9] == 1).all()


def test_one_runs_edit_never_touches_anothers(translator):
    def run(edits):
        return decode(translator, "The black cat sleeps.", edits=edits).best.log_probs

    each = [[], [HideSource([2])], [Sharpen(9)]]
    with ThreadPoolExecutor(6) as pool:
        for together, alone in zip(pool.map(run, each * 3), [*map(run, each)] * 3, strict=True):
            assert_array_equal(together, alone)


@pytest.mark.parametrize(
    ("name", "edits", "message"),
    [
        ("luong", ["hide:positions=[0,1]", "hide:positions=[2]"], "every source token"),
        ("luong", ["hide:positions=[3]"], "from 0 to 2"),
        ("luong", ["hide:positions=1"], "must be a list"),
        ("luong", ["hide:positions=[1]", "focus:step=0,position=1"], "both hidden and focused"),
        ("luong", ["focus:step=12,position=0"], "from 0 to 11"),
        ("luong", ["sharpen:temperature=-1"], "temperature"),
        ("luong", ["window:size=2"], "Only the local score"),
        ("luong", ["drop:heads=[[0,0]],kind=encoder"], "no encoder attention"),
        ("transformer", ["drop:heads=[[0,2]]"], "A head must be"),
        ("transformer", ["drop:heads=[0,1]"], "must be a list"),
        ("transformer", [3], "not an edit"),
        ("transformer", [Sharpen(2)] * 33, "limit is 32"),
        ("plain", [Sharpen(2)], "no attention"),
    ],
)
def test_an_edit_that_does_not_fit_names_the_cause(name, edits, message):
    with pytest.raises(InputError, match=message):
        decode(get_test_model(name), "ab", edits=edits)


@pytest.mark.parametrize(
    ("text", "edit", "expected"),
    [
        ("The cat and the category.", HideSource(["cat"]), "cat"),
        ("The cat sleeps.", HideSource("sleeps"), "sleeps"),
        ("the cat and the dog", HideSource(["the"]), "thethe"),
        ("The black cat sleeps.", HideSource(["BLACK cat", 0]), "Theblackcat"),
        ("I saw Zxqvbn today.", 'hide:positions=["Zxqvbn"]', "Zxqvbn"),
    ],
)
def test_hiding_a_word_hides_all_of_its_pieces_and_no_others(text, edit, expected):
    model = load_cached("luong-en-es")
    trace = decode(model, text, Forced("a"), edits=[edit])
    hidden = np.flatnonzero(~trace.best.attention().any(axis=(0, 1, 2))).tolist()
    assert "".join(trace.source.pieces[index].text for index in hidden) == expected
    assert trace.request == decode(model, text, Forced("a"), edits=HideSource(hidden)).request


def test_focus_takes_a_word_that_occurs_once(translator):
    trace = decode(translator, "the cat and the dog", edits="focus:step=0,position=dog")
    assert (trace.best.attention()[:, :, 0, trace.source.tokens.index("dog")] == 1).all()
    with pytest.raises(InputError, match="'the' at positions 0, 3"):
        decode(translator, "the cat and the dog", edits=Focus(0, "the"))
    with pytest.raises(InputError, match=r"no word 'do'.*the cat and the dog"):
        decode(translator, "the cat and the dog", edits=Focus(0, "do"))
