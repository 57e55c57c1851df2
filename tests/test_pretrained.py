"""What the bundled models are known to do. benchmarks/quality.py measures how well."""

import re

import numpy as np
import pytest
from support import load_cached

from attnviz import Forced, decode
from attnviz.data.tasks import compute_true_alignment
from attnviz.models.catalog import BUNDLED, CARD, PRETRAINED
from attnviz.text.scripts import split_phrases
from attnviz.training.recipe import read_recipe


@pytest.mark.parametrize("name", BUNDLED)
def test_a_model_matches_its_recipe_and_finishes_its_examples(name):
    model, recipe = load_cached(name), read_recipe(name, own_corpus=False).model
    written = ("alignment_heads", "alignment_note", "format_version", "weights_sha256")
    learned = {"network": {"vocab"}} | dict.fromkeys(written, True)
    assert model.config.model_dump(exclude=learned) == recipe.model_dump(exclude=learned)
    assert all(decode(model, text).best.finished for text in model.config.examples)
    assert "**Bad at**" in (PRETRAINED / name / CARD).read_text(encoding="utf-8")


def test_every_trained_score_translates(translator):
    for score in translator.network.trained_scores:
        text = decode(translator, "The black cat sleeps.", score=score).best.text
        assert text == "El gato negro duerme.", score


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("luong-en-fr", "The black cat sleeps.", r"Le chat noir dort\."),
        ("luong-en-fr", "are you tired?", r"(Es-tu|Êtes-vous) fatiguée?s? \?"),
        ("transformer-de-en", "Ich habe gestern ein Auto gekauft.", r"I bought a car yesterday\."),
        ("transformer-de-en", "ZOLTAN hat 4826 Bücher", r"(ZOLTAN|Zoltan) has 4826 books\."),
        ("transformer-en-ja", "I like cats.", r"(私は)?猫が好き(です|だ)。"),
        (
            "transformer-en-ja",
            "I have 4826 books.",
            r"(私は)?(本を4826冊|4826冊の?本を)持ってい(る|ます)。",
        ),
    ],
)
def test_the_other_languages_with_every_trained_score(name, text, expected):
    model = load_cached(name)
    for score in model.network.trained_scores:
        assert re.fullmatch(expected, decode(model, text, score=score).best.text), score


@pytest.mark.parametrize(
    ("name", "text", "answer"),
    [
        ("toy-reverse", "Stream", "maerts"),
        ("toy-dates", "3 March 1999", "1999-03-03"),
        ("toy-add", "958 + 67", "1025"),
    ],
)
def test_toys(name, text, answer):
    assert decode(load_cached(name), text).best.text == answer


def test_each_reversed_letter_peaks_on_that_letter():
    trace = decode(load_cached("toy-reverse"), "stream")
    peaks = np.argmax(trace.best.alignment().to_numpy()[:6], axis=1).tolist()
    assert peaks == [5, 4, 3, 2, 1, 0]
    assert compute_true_alignment("reverse", trace.source.pieces, trace.best.pieces) == list(
        enumerate(peaks)
    )


def test_japanese_words_are_phrases_that_align_out_of_order():
    source, target = "I went to the library yesterday.", "私は昨日図書館へ行った。"
    best = decode(load_cached("transformer-en-ja"), source, Forced(target)).best
    assert best.text == target
    assert list(best.alignment(words=True).index) == split_phrases(target)
    peaks = best.alignment().idxmax(axis=1)
    assert (peaks["昨日"], peaks["図書館"]) == ("yesterday", "library")
