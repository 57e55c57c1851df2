"""Diverse beam, constrained beam, contrastive search and MBR, against brute force."""

from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
import sacrebleu
from numpy.testing import assert_allclose
from support import (
    FAMILIES,
    NETWORKS,
    assert_close_traces,
    assert_equals_teacher_forcing,
    assert_same_trace,
    get_test_model,
    make_tiny_model,
)

from attnviz import (
    MBR,
    Beam,
    ConstrainedBeam,
    Contrastive,
    DiverseBeam,
    Forced,
    Greedy,
    InputError,
    Sample,
    compare,
    decode,
    decode_batch,
    evaluate_model,
    load_trace,
)
from attnviz.decoding.phrases import encode_phrase
from attnviz.decoding.plan import DecodingPlan
from attnviz.server.form import apply_defaults
from attnviz.server.links import from_link, to_link

UNKNOWN, END, A, B = 1, 3, 4, 5
LETTERS, SOURCE, LENGTH = (UNKNOWN, A, B), "ab", 4
ALL_OUTPUTS = [
    *((*ids, END) for count in range(LENGTH) for ids in product(LETTERS, repeat=count)),
    *product(LETTERS, repeat=LENGTH),
]
STRATEGIES = [
    DiverseBeam(5, 2),
    ConstrainedBeam(["bad", "a"]),
    Contrastive(3, repetition_penalty=1.2),
    MBR(4, 0.001),
]
TEXTS = ["bad cafe face", "a b", "dead beef cabbage bag"]
both_families = pytest.mark.parametrize("name", ["luong", "transformer"])


@cache
def get_binary_model(name):
    return make_tiny_model(name, letters="ab")


@cache
def force_output(name, ids):
    return decode(get_binary_model(name), SOURCE, Forced(ids)).best


def compute_total(name, ids):
    return float(force_output(name, ids).log_probs.sum())


def search_result(name, strategy, max_length=LENGTH):
    return decode(get_binary_model(name), SOURCE, strategy, max_length=max_length).results[0]


@both_families
@pytest.mark.parametrize("widths", [(1, 1, 1), (2, 2), (2, 1)])
@pytest.mark.parametrize("penalty", [0.2, 5])
def test_each_diverse_group_keeps_the_best_of_all_continuations(name, widths, penalty):
    strategy = DiverseBeam(sum(widths), len(widths), penalty, min_length=LENGTH)
    result, groups = search_result(name, strategy), [[()] for _ in widths]
    for choices in result.steps:
        counts = Counter()
        for group, width in enumerate(widths):
            scores = {
                (*ids, token): compute_total(name, (*ids, token)) - penalty * counts[token]
                for ids, token in product(groups[group], LETTERS)
            }
            groups[group] = sorted(scores, key=scores.get, reverse=True)[:width]
            counts.update(ids[-1] for ids in groups[group])
            kept = {tuple(result.path(c.node).ids) for c in choices if group in c.groups}
            assert kept == set(groups[group])
        assert all((choice.fate == "pruned") == (not choice.groups) for choice in choices)
    expected = sorted(set().union(*groups), key=lambda ids: -compute_total(name, ids))
    assert [tuple(h.ids) for h in result.hypotheses] == expected
    assert result.best.score == pytest.approx(compute_total(name, expected[0]) / LENGTH, abs=1e-4)


@both_families
def test_one_group_or_no_penalty_is_beam_search(name):
    trace = decode(get_test_model(name), "abc", Beam(3), DiverseBeam(3, 1), DiverseBeam(6, 2, 0))
    expected, *others = ([h.ids for h in result.hypotheses] for result in trace.results)
    assert others == [expected, expected]


@both_families
@pytest.mark.parametrize("phrases", [["a"], ["bb"], ["aab"], ["ab", "b"], ["aa", "bb"]])
@pytest.mark.parametrize("penalty", [0, 1])
def test_a_wide_constrained_beam_equals_exhaustive_search(name, phrases, penalty):
    scores = {
        ids: compute_total(name, ids) / len(ids) ** penalty
        for ids in ALL_OUTPUTS
        if all(phrase in force_output(name, ids).text for phrase in phrases)
    }
    best = search_result(name, ConstrainedBeam(phrases, 64, penalty)).best
    assert tuple(best.ids) == max(scores, key=scores.get)


@pytest.mark.parametrize("name", ["luong", "transformer", *FAMILIES])
@pytest.mark.parametrize("width", [1, 3])
def test_every_constrained_output_has_the_phrases_at_any_max_length(name, width):
    model = get_test_model(name)
    phrases = ["bad", "ce"] if name in NETWORKS else ["the council", "said"]
    constraints = model.constraints
    needed = sum(len(encode_phrase(model, phrase).ids) for phrase in phrases)
    needed += (constraints.forced_first is not None) + (constraints.forced_last is not None)
    for max_length in (needed, needed + 3):
        trace = decode(model, "a bad", ConstrainedBeam(phrases, width), max_length=max_length)
        for hypothesis, phrase in product(trace.results[0].hypotheses, phrases):
            assert (phrase if name in NETWORKS else f" {phrase}") in f" {hypothesis.text}"
    with pytest.raises(InputError, match=f"needs {needed} tokens and max_length is {needed - 1}"):
        decode(model, "a bad", ConstrainedBeam(phrases, width), max_length=needed - 1)


def test_banks_share_the_beam_from_the_most_complete_down():
    result = search_result("luong", ConstrainedBeam("aab", 2), max_length=9)
    for choices in result.steps[:2]:
        kept = [choice for choice in choices if choice.fate == "kept"]
        assert [choice.bank for choice in kept] == sorted({choice.bank for choice in choices})[:2]
        for choice in kept:
            assert choice.total == max(each.total for each in choices if each.bank == choice.bank)


def test_a_prefix_counts_towards_the_phrases():
    assert search_result("luong", ConstrainedBeam("abba", prefix="abb")).best.text == "abba"


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        (ConstrainedBeam("az"), "no token for 'z'"),
        (ConstrainedBeam("aaa", no_repeat_ngram=2), "No output that the search reached"),
        (ConstrainedBeam("b", prefix=[A, END]), "No output that the search reached"),
    ],
)
def test_impossible_phrases_are_reported(strategy, message):
    with pytest.raises(InputError, match=message):
        search_result("luong", strategy)


@both_families
@pytest.mark.parametrize(("top_k", "alpha", "prefix"), [(2, 0.6, ()), (3, 0.9, (B, A)), (9, 1, ())])
def test_contrastive_search_equals_its_formula(name, top_k, alpha, prefix):
    strategy, ids = Contrastive(top_k, alpha, prefix=prefix, min_length=6), prefix
    best = search_result(name, strategy, max_length=6).best
    while len(ids) < 6:
        weights = {t: np.exp(force_output(name, (*ids, t)).log_probs[-1]) for t in LETTERS}
        scores = {}
        for token in sorted(weights, key=weights.get)[-top_k:]:
            *earlier, state = force_output(name, (*ids, token, END)).decoder_states[-1]
            cosines = earlier @ state / np.linalg.norm(earlier, axis=1) / np.linalg.norm(state)
            probability = weights[token] / sum(weights.values())
            scores[token] = (1 - alpha) * probability - alpha * cosines.max()
        assert best.step_scores[len(ids)] == pytest.approx(max(scores.values()), abs=1e-4)
        ids = (*ids, max(scores, key=scores.get))
    assert tuple(best.ids) == ids


@pytest.mark.parametrize("name", [*NETWORKS, *FAMILIES])
def test_contrastive_search_with_no_penalty_or_one_candidate_is_greedy(name):
    strategies = Greedy(), Contrastive(4, 0), Contrastive(1)
    trace = decode(get_test_model(name), "bad cafe", *strategies, max_length=7)
    assert [result.best.ids for result in trace.results] == [trace.best.ids] * 3


def test_contrastive_search_stays_within_the_models_positions():
    model = make_tiny_model("transformer", model={"length_limit": 12, "max_source": 8})
    best = decode(model, "abc", Contrastive(min_length=12)).best
    assert [choice.similarity is None for choice in best.choices] == [False] * 11 + [True]


@both_families
@pytest.mark.parametrize("seed", range(3))
def test_mbr_ranks_its_samples_by_mean_chrf_against_the_others(name, seed):
    model = get_binary_model(name)
    trace = decode(model, SOURCE, MBR(seed=seed), Sample(count=16, epsilon_cutoff=0.02, seed=seed))
    ranked, samples = (result.hypotheses for result in trace.results)
    assert sorted(h.ids for h in ranked) == sorted(h.ids for h in samples)
    expected = [
        np.mean([sacrebleu.sentence_chrf(a.text, [b.text]).score for b in ranked if b is not a])
        for a in ranked
    ]
    assert_allclose([h.score for h in ranked], expected)
    assert_allclose(expected, sorted(expected, reverse=True))
    assert compare(trace).strategy.tolist().count(trace.request.strategies[0]) == 1


@pytest.mark.parametrize("name", [*NETWORKS, *FAMILIES])
def test_batched_traces_equal_single_ones_and_teacher_forcing(name):
    model = get_test_model(name)
    traces = decode_batch(model, TEXTS, *STRATEGIES, max_length=9)
    for text, trace in zip(TEXTS, traces, strict=True):
        assert_close_traces(trace, decode(model, text, *STRATEGIES, max_length=9))
    for strategy, result in zip(STRATEGIES, traces[0].results, strict=True):
        assert result.best.ids == decode(model, TEXTS[0], strategy, max_length=9).best.ids
        assert_equals_teacher_forcing(model, TEXTS[0], result.best)


@both_families
def test_an_evaluation_has_the_outputs_of_single_decodes(name):
    model = get_test_model(name)
    rows = evaluate_model(model, TEXTS, ["bad", "a", "cafe"], STRATEGIES).rows
    for row in rows.itertuples():
        assert row.output == decode(model, row.source, row.strategy).best.text
    assert len(rows) == len(TEXTS) * len(STRATEGIES)


@pytest.mark.parametrize("suffix", [".json", ".npz"])
def test_strategies_survive_a_link_and_a_saved_trace(tmp_path, suffix):
    model = make_tiny_model("luong", letters='a, "+=\\] b', model={"max_length": 30})
    phrases = ConstrainedBeam(["a,b=a", '"b"', "a + b", "\\]"])
    trace = decode(model, "ab", phrases, DiverseBeam(), Contrastive(), MBR(3))
    assert all(phrase in trace.best.text for phrase in phrases.phrases)
    trace.save(tmp_path / f"trace{suffix}")
    assert_same_trace(load_trace(tmp_path / f"trace{suffix}"), trace)
    linked = apply_defaults(from_link(to_link(trace.request, model), ""), model).to_request(model)
    assert DecodingPlan.from_request(model, linked).request == trace.request
