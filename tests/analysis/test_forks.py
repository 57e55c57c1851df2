"""Each strategy's reason at a fork has that strategy's own numbers."""

import re

import numpy as np
import pytest
from support import make_tiny_model

from attnviz import (
    MBR,
    ConstrainedBeam,
    Contrastive,
    DiverseBeam,
    Forced,
    Inside,
    Sample,
    decode,
    forks,
)
from attnviz.analysis.fork_reasons import Decision, explain_decision
from attnviz.utils.formatting import format_number

MODEL, END = make_tiny_model("luong"), 3
LETTERS = range(4, 12)


def explain_first_step(strategy, token, max_length=4):
    """The strategy's result, and its reason for not starting with `token`."""
    trace = decode(MODEL, "abc", strategy, Forced([token]), max_length=max_length)
    reasons = [fork.reasons[0] for fork in forks(trace) if fork.step == 0]
    return trace.results[0], "".join(reasons)


def format_label(token):
    return f"“{MODEL.get_piece(token).label}”"


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({"typical_p": 0.3}, "nearest to the entropy"),
        ({"epsilon_cutoff": 0.08}, "below a fixed probability"),
        ({"eta_cutoff": 0.9}, "falls as entropy rises"),
    ],
)
def test_a_filter_is_said_to_cut_off_exactly_the_tokens_that_it_does(settings, rule):
    sample, outcomes = Sample(**settings), set()
    chances = Inside(MODEL, decode(MODEL, "abc")).distribution(0, sample)
    for token in LETTERS:
        if reason := explain_first_step(sample, token)[1]:
            assert rule in reason
            assert f"kept {np.count_nonzero(chances)} tokens" in reason
            assert (f"cut off {format_label(token)}" in reason) == (chances[token] == 0)
            outcomes.add(chances[token] == 0)
    assert outcomes == {True, False}


def test_a_diverse_group_names_the_earlier_group_that_took_the_token():
    (result,) = decode(MODEL, "abc", DiverseBeam(3, 3, 50, min_length=5), max_length=5).results
    first, second, third = sorted(result.hypotheses, key=lambda h: h.choices[-1].groups)
    reason = explain_decision(Decision(result, second, 0, [first, third]))
    assert reason.startswith(f"Group 2 went on with “{second.tokens[0]}”")
    assert re.findall(r"Its “(.)” was penalised, as (.*?) had", reason) == [
        (first.tokens[0], "group 1")
    ]
    assert "penalised" not in explain_decision(Decision(result, first, 0, [second]))


def test_a_constrained_beam_names_the_phrase():
    _, reason = explain_first_step(ConstrainedBeam("face"), END)
    assert "advances a required phrase" in reason
    assert "an output may not end while it lacks a phrase. That output lacks “face”." in reason


def test_contrastive_search_gives_each_candidates_similarity_and_score():
    weighed_count = 0
    for token in LETTERS:
        result, reason = explain_first_step(Contrastive(4), token)
        choice = next((each for each in result.steps[0] if each.piece.id == token), None)
        if choice is None:
            assert "was not among the top 4" in reason
        elif choice.fate == "pruned":
            similarity, score = format_number(choice.similarity), format_number(choice.total, 3)
            assert re.search(f"had a similarity of {similarity} .* of {score}\\.", reason)
            weighed_count += 1
    assert weighed_count


def test_mbr_counts_the_samples_of_each_branch():
    for token in LETTERS:
        result, reason = explain_first_step(MBR(8), token)
        scores = [h.score for h in result.hypotheses if h.ids[0] == token]
        if token != result.best.ids[0]:
            assert f"mean chrF of {result.best.score:.1f}" in reason
            expected = f"{len(scores)} took" if scores else "No sample took"
            assert f"{expected} {format_label(token)}" in reason
            assert not scores or f"at most {max(scores):.1f}" in reason
