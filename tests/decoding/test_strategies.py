from collections import Counter
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import ATTENDING, NETWORKS, assert_equals_teacher_forcing, make_tiny_model

from attnviz import Beam, Forced, Greedy, InputError, Sample, decode

DUCK = "I saw her duck under the table."


@pytest.mark.parametrize("name", ATTENDING)
def test_pruned_branches_keep_their_record(name):
    model = make_tiny_model(name)
    result = decode(model, "abcde", Greedy(), Beam(3, min_length=4)).results[1]
    pruned = [choice for choice in result.steps[3] if choice.fate == "pruned"]
    assert len(pruned) == 3
    for choice in pruned:
        assert_equals_teacher_forcing(model, "abcde", result.path(choice.node))


def test_each_beam_step_keeps_its_best_candidates(translator):
    result = decode(translator, DUCK, Beam(3)).results[0]
    for choices in result.steps:
        totals = [choice.total for choice in choices]
        assert totals == pytest.approx(sorted(totals, reverse=True), abs=1e-4)
        going_on = [choice.fate for choice in choices if not choice.piece.special]
        assert going_on == ["kept"] * 3 + ["pruned"] * (len(going_on) - 3)
    assert all(result.choices[leaf].fate == "finished" for leaf in result.leaves)


@pytest.mark.parametrize("penalty", [-1, 0, 1, 2])
@pytest.mark.parametrize("name", ["luong", "transformer"])
def test_a_beam_that_holds_every_prefix_equals_exhaustive_search(name, penalty):
    model = make_tiny_model(name, letters="ab")
    letters, end = [1, 4, 5], 3
    outputs = [(*ids, end) for n in range(4) for ids in product(letters, repeat=n)]
    outputs += product(letters, repeat=4)
    scores = {
        ids: decode(model, "ab", Forced(ids)).best.log_probs.sum() / len(ids) ** penalty
        for ids in outputs
    }
    best = decode(model, "ab", Beam(27, penalty, "never"), max_length=4).best
    assert tuple(best.ids) == max(scores, key=scores.get)


@pytest.mark.parametrize("name", NETWORKS)
def test_width_one_and_top_one_are_greedy(name):
    a, b, c = decode(make_tiny_model(name), "abcd", Greedy(), Beam(1), Sample(top_k=1)).results
    assert a.best.ids == b.best.ids == c.best.ids


def test_a_seed_gives_the_same_samples_alone_or_in_company(translator):
    def drawn(*others, seed=7):
        trace = decode(translator, DUCK, *others, Sample(1.3, count=5, seed=seed))
        return [h.ids for h in trace.results[-1].hypotheses]

    assert drawn() == drawn(Beam(6), Sample(seed=7), Forced("Hola."), Greedy())
    assert drawn() != drawn(seed=8)


def test_samples_follow_the_models_distribution():
    model, counts = make_tiny_model("luong", letters="ab"), Counter()
    for seed in range(60):
        result = decode(model, "ab", Sample(count=32, seed=seed), max_length=1).results[0]
        counts.update(h.ids[0] for h in result.hypotheses)
    probabilities = np.exp(
        [decode(model, "ab", Forced([i])).best.log_probs[0] for i in (1, 3, 4, 5)]
    )
    assert counts.keys() == {1, 3, 4, 5}
    assert_allclose(
        [counts[i] / 1920 for i in (1, 3, 4, 5)], probabilities / probabilities.sum(), atol=0.03
    )


def test_log_probs_are_the_models_own_whatever_the_strategy_does(translator):
    best = decode(translator, "No, no, no.", Sample(2.0, top_k=3, repetition_penalty=1.2)).best
    assert_equals_teacher_forcing(translator, "No, no, no.", best)


@pytest.mark.parametrize("kind", [Greedy, Beam, Sample])
def test_a_prefix_is_forced_and_not_scored(translator, kind):
    ids = translator.target.encode_ids("Mi perro")[:-1]
    by_text, by_ids = decode(translator, DUCK, kind(prefix="Mi perro"), kind(prefix=ids)).results
    assert by_text.best.ids == by_ids.best.ids
    assert by_text.best.ids[: len(ids)] == ids
    assert not by_text.best.step_scores[: len(ids)].any()
    assert (by_text.best.log_probs[: len(ids)] < 0).all()


def test_forced_text_gains_the_end_token_and_ids_are_taken_exactly(translator):
    text = decode(translator, DUCK, Forced("Vi su pato.")).best
    assert (text.text, text.tokens[-1], text.finished) == ("Vi su pato.", "</s>", True)
    ids = decode(translator, DUCK, Forced(np.array(text.ids[:-1]))).best
    assert (ids.ids, ids.finished) == (text.ids[:-1], False)


@pytest.mark.parametrize("strategy", [Greedy(), Beam(), Sample(top_k=2)], ids=str)
def test_an_output_cut_at_max_length_says_so(translator, strategy):
    best = decode(translator, DUCK, strategy, max_length=3).best
    assert (len(best.ids), best.finished) == (3, False)


def test_rules_that_bar_every_token_are_reported():
    with pytest.raises(InputError, match="Every token is banned"):
        decode(
            make_tiny_model("luong", letters="ab"), "ab", Greedy(min_length=9, no_repeat_ngram=1)
        )
