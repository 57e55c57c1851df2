"""Inputs that break other tools, on every model that each applies to."""

import pytest
from numpy.testing import assert_allclose
from support import FAMILIES, assert_equals_teacher_forcing, get_test_model, load_cached

from attnviz import Beam, Forced, InputError, decode
from attnviz.models.catalog import BUNDLED, HUB_MODELS, SPANISH_TRANSLATORS
from attnviz.trace.pieces import group_words

ALL_MODELS = [*BUNDLED, *HUB_MODELS, *FAMILIES]
TEXT_MODELS = [name for name in ALL_MODELS if not name.startswith("toy")]
ATTENDING = [name for name in TEXT_MODELS if name != "plain-en-es"]


@pytest.fixture
def model(name):
    return get_test_model(name) if name in FAMILIES else load_cached(name)


def duck(model):
    toy = model.config.unit == "character"
    return model.config.examples[0] if toy else "I saw her duck under the table."


@pytest.mark.parametrize("name", ALL_MODELS)
def test_every_beam_has_its_own_attention(model):
    hypotheses = decode(model, duck(model), Beam(5), max_length=10).results[0].hypotheses
    assert len({tuple(h.ids) for h in hypotheses}) == 5
    for hypothesis in hypotheses:
        assert_equals_teacher_forcing(model, duck(model), hypothesis)


@pytest.mark.parametrize("name", ALL_MODELS)
def test_the_score_adds_up(model):
    for h in decode(model, duck(model), Beam(4, 2), max_length=10).results[0].hypotheses:
        assert h.score == pytest.approx(h.step_scores.sum() / len(h.ids) ** 2, rel=1e-5)
        chosen = [not choice.given for choice in h.choices]
        if not model.constraints.renormalize_scores:
            assert_allclose(h.step_scores[chosen], h.log_probs[chosen])


@pytest.mark.parametrize("name", ATTENDING)
def test_repeated_words_stay_apart(model):
    heatmap = decode(model, "the cat and the dog and the bird", Forced("a")).best.alignment(True)
    assert list(heatmap.columns).count("the") == 3


@pytest.mark.parametrize("name", ATTENDING)
def test_words_sum_source_pieces_and_average_target_pieces(model):
    trace = decode(model, "unbelievablyish a", Forced("unbelievablyish a"), max_length=40)
    row, column = (
        next(slice(word.start, word.stop) for word in group_words(pieces) if not word.special)
        for pieces in (trace.best.pieces, trace.source.pieces)
    )
    assert min(row.stop - row.start, column.stop - column.start) > 1
    mean = trace.best.alignment().to_numpy()[row].mean(axis=0)
    words = trace.best.alignment(words=True)
    assert list(words.columns) == ["unbelievablyish", "a"]
    total = mean[[not piece.special for piece in trace.source.pieces]].sum()
    assert words.iloc[0, 0] == pytest.approx(mean[column].sum() / total, abs=1e-5)
    assert_allclose(words.sum(axis=1), 1, atol=1e-5)


@pytest.mark.parametrize("text", ["東京 is 🙂", "مرحبا Tom", "<b>&amp;", "${1+1}{{"])
@pytest.mark.parametrize("name", ALL_MODELS)
def test_labels_show_the_characters_typed(model, name, text):
    pieces = decode(model, text, max_length=2).source.pieces
    assert "".join(piece.text for piece in pieces if not piece.special) == text.replace(" ", "")
    foreign = [piece for piece in pieces if not piece.text.isascii()]
    # A byte-level vocabulary has every character, and a Japanese one has these two.
    is_byte_level = name == "bart" or model.capabilities.decoder_only
    is_known = is_byte_level or (name.endswith("-ja") and "東京" in text)
    assert bool(foreign) != text.isascii()
    assert all(
        piece.unknown != is_known for piece in foreign if is_byte_level or "🙂" not in piece.text
    )


@pytest.mark.parametrize("name", ALL_MODELS)
def test_blank_and_overlong_input_is_refused(model):
    for text in ("", "   ", "\u200b\n"):
        with pytest.raises(InputError, match="blank"):
            decode(model, text)
    count, limit = len(model.source.encode_ids("a " * 5000)), model.config.max_source
    with pytest.raises(InputError, match=f"{count:,} tokens.*at most {limit:,}"):
        decode(model, "a " * 5000)


@pytest.mark.parametrize(
    "typed",
    [
        "i don't like my car.",
        "I DON'T LIKE MY CAR.",
        "I don't like my car",
        "I don’t\u00a0like  my car .",
    ],
)
@pytest.mark.parametrize("name", SPANISH_TRANSLATORS)
def test_careless_typing_gives_the_tidy_translation(model, typed):
    assert decode(model, typed).best.text == decode(model, "I don't like my car.").best.text


# One vector can't hold an unseen name's letters, which is part of what that model is there to show.
@pytest.mark.parametrize("name", [name for name in SPANISH_TRANSLATORS if name != "plain-en-es"])
def test_an_unseen_name_and_number_come_through(model):
    assert {"Zoltan", "4826"} <= set(decode(model, "Zoltan has 4826 books.").best.text.split())
