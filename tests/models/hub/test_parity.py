"""The same answers as `transformers`, on tiny checkpoints of every family and on real T5s."""

import numpy as np
import pytest
import torch
import transformers
from checkpoints import BUILDERS, build_checkpoint
from numpy.testing import assert_allclose
from parity import CONSTRAINT_SETTINGS, Pair

from attnviz import Beam, Forced, Sample, decode, load
from attnviz.models.hub.samples import ARTICLE, CALIBRATION_SENTENCES, SENTENCES

PUBLISHED = [
    "google-t5/t5-small",
    "google/flan-t5-small",
    pytest.param("facebook/bart-large-cnn", marks=pytest.mark.exhaustive),
]
STOPPING = [
    {"length_penalty": p, "early_stopping": e}
    for p in (-1, 0, 1, 2)
    for e in (False, True, "never")
]


@pytest.fixture(scope="module", params=BUILDERS)
def tiny(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    reference, tokenizer = build_checkpoint(request.param, directory)
    return Pair(load(directory, "cpu"), reference, tokenizer)


@pytest.fixture(scope="module", params=PUBLISHED)
def published(request):
    """On a GPU if there is one."""
    actual = load(request.param)
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(
        request.param, attn_implementation="eager"
    )
    return Pair(
        actual,
        reference.to(actual.device),
        transformers.AutoTokenizer.from_pretrained(request.param),
    )


def test_greedy_tokens(tiny):
    for text, rules in zip(CALIBRATION_SENTENCES, CONSTRAINT_SETTINGS, strict=False):
        tiny.assert_same_search(text, rules)


def test_every_beam_and_its_score(tiny):
    found = []
    for index, settings in enumerate(STOPPING + CONSTRAINT_SETTINGS[1:]):
        found += tiny.assert_same_search(
            CALIBRATION_SENTENCES[index % 2], {"width": 2 + index % 4, **settings}
        )
    # Or the stopping rules would have had nothing to decide.
    assert len({len(h.ids) for h in found}) > 2
    assert {h.finished for h in found} == {True, False}


def test_with_no_strategy_the_generation_config_decides(tiny):
    assert [decode(tiny.actual, CALIBRATION_SENTENCES[2]).best.ids] == tiny.generate(
        CALIBRATION_SENTENCES[2]
    )[0]


@pytest.mark.parametrize(
    "strategy",
    [Beam(3, min_length=9), Sample(count=2), Forced("the town")],
    ids=["beam", "sample", "forced"],
)
def test_attention_states_and_probabilities(tiny, strategy):
    tiny.assert_same_activations(CALIBRATION_SENTENCES[1], strategy)


TYPED = [
    "東京 is big 🙂",
    "مرحبا Tom",
    "  Two  spaces,\ta </s> and\n“quotes” ",
    ">>fra<< Ｈi",
    "é e\u0301 ﬁ\u200b!",
]


@pytest.mark.parametrize("text", TYPED[:2] + TYPED[3:])
def test_a_tiny_models_source_ids(tiny, text):
    assert decode(tiny.actual, text, max_length=1).source.ids == tiny.encode_ids(text)[0].tolist()


def test_labels_show_the_characters_typed(tiny):
    for text in TYPED[:2]:
        trace = decode(tiny.actual, text, max_length=1)
        assert list(trace.best.alignment(words=True).columns) == text.split()
        assert set("".join(p.label for p in trace.source.pieces if not p.special)) <= {*text, "␣"}


def test_published_source_ids(published):
    for text in TYPED:
        assert published.actual.source.encode_ids(text) == published.encode_ids(text)[0].tolist()


def test_published_weights(published):
    sentence, article = (
        f"translate English to German: {SENTENCES[2]}",
        f"summarize: {ARTICLE} {ARTICLE}",
    )
    (greedy,) = published.assert_same_search(sentence, {}, 40)
    assert greedy.text == published.tokenizer.decode(greedy.ids, skip_special_tokens=True).strip()
    settings = {"width": 4, "length_penalty": 2, "min_length": 10, "no_repeat_ngram": 3}
    published.assert_same_search(article, settings | {"early_stopping": True}, 24)
    published.assert_same_activations(article, Beam(2))


@pytest.mark.parametrize("seed", range(5))
def test_sampling_filters(seed):
    logits = np.random.default_rng(seed).normal(size=50).astype(np.float32) * 2
    warpers = transformers.LogitsProcessorList(
        [
            transformers.TemperatureLogitsWarper(1.3),
            transformers.TopKLogitsWarper(4 + 5 * seed),
            transformers.TopPLogitsWarper(0.9),
            transformers.MinPLogitsWarper(0.05 * seed),
        ]
    )
    actual = Sample(temperature=1.3, top_k=4 + 5 * seed, top_p=0.9, min_p=0.05 * seed)
    expected = warpers(None, torch.tensor(logits)[None]).softmax(-1)[0]
    assert_allclose(actual.distribution(logits), expected, atol=1e-6)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("name", "value", "warper"),
    [
        ("typical_p", 0.6, transformers.TypicalLogitsWarper),
        ("epsilon_cutoff", 0.02, transformers.EpsilonLogitsWarper),
        ("epsilon_cutoff", 0.99, transformers.EpsilonLogitsWarper),
        ("eta_cutoff", 0.02, transformers.EtaLogitsWarper),
    ],
)
def test_typical_epsilon_and_eta_filters(seed, name, value, warper):
    logits = np.random.default_rng(seed).normal(size=50).astype(np.float32) * 2
    top = transformers.TopKLogitsWarper(40)(None, torch.tensor(logits)[None])
    expected = warper(value)(None, top).softmax(-1)[0]
    assert expected.count_nonzero() < 40
    assert_allclose(Sample(top_k=40, **{name: value}).distribution(logits), expected, atol=1e-6)
