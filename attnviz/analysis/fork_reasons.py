"""Why one strategy took its token at a fork, in that strategy's own terms."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

from attnviz.trace.types import Choice, Hypothesis, Result
from attnviz.utils.formatting import format_number, format_probability, shorten_text

_FILTERS = ("top_k", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff")
_FILTER_RULES = {
    "typical_p": "Typical sampling keeps the tokens whose surprisal is nearest to the entropy, so "
    "it can cut off the most probable one.",
    "epsilon_cutoff": "Epsilon sampling cuts off every token below a fixed probability.",
    "eta_cutoff": "Eta sampling cuts off tokens below a probability that falls as entropy rises.",
}
_RESCORING = {"repetition_penalty", "no_repeat_ngram", "min_length"}
_TOLERANCE = 1e-4  # between two passes' log-probabilities of one token


class Decision(NamedTuple):
    """One strategy's output at a fork."""

    result: Result
    path: Hypothesis
    step: int
    competitors: Sequence[Hypothesis]  # an output from each other branch

    def format_token(self, path: Hypothesis | None = None) -> str:
        path = path or self.path
        probability = format_probability(math.exp(path.log_probs[self.step]))
        return f"“{path.tokens[self.step]}” ({probability})"


def explain_decision(decision: Decision) -> str:
    choice = decision.path.choices[decision.step]
    if choice.given:
        return f"Was given {decision.format_token()}, and had no choice."
    if explain := _EXPLAINERS.get(decision.result.name):
        return explain(decision)
    return _explain_draw(decision) if choice.draw else f"Took {decision.format_token()}."


def _explain_greedy(decision: Decision) -> str:
    path, step, token = decision.path, decision.step, decision.format_token()
    top = path.records[step].candidates[0]
    if top.id == path.ids[step]:
        return f"Took {token}, the most probable token. It never looks ahead."
    return f"Took {token}. The more probable “{top.label}” was barred or penalised."


def _explain_draw(decision: Decision) -> str:
    result, path, step, competitors = decision
    draw = path.choices[step].draw
    assert draw
    text = f"Drew {decision.format_token()} at random, with a chance of {100 * draw.chance:.3g}%."
    if not (filters := [name for name in result.settings if name in _FILTERS]):
        return text
    text += f" {' and '.join(filters)} kept {draw.kept:,} token{'s' * (draw.kept != 1)}"
    # With a penalty, a competitor's step score is not its log-probability, and was never recorded.
    # A trace with no ceiling does not say which probable tokens typical sampling cut off.
    is_known = draw.ceiling is not None or "typical_p" not in filters
    if is_known and _RESCORING.isdisjoint(result.settings):
        low, high = draw.floor - _TOLERANCE, (draw.ceiling or 0) + _TOLERANCE
        filtered = [each for each in competitors if not low <= each.log_probs[step] <= high]
        tokens = ", ".join(map(decision.format_token, filtered))
        text += f" and cut off {tokens}" if tokens else ", the other branches' too"
    return f"{text}."


def list_filter_rules(result: Result) -> list[str]:
    """How the less familiar filters of a sampling strategy work."""
    names = result.settings if result.name == "sample" else ()
    return [_FILTER_RULES[name] for name in names if name in _FILTER_RULES]


def _describe_outcome(decision: Decision) -> str:
    score = format_number(decision.path.score)
    return f"on with {decision.format_token()}, to a final score of {score}."


def _follow_competitor(
    decision: Decision,
    competitor: Hypothesis,
    describe_pruning: Callable[[Choice, list[Choice]], str],
    subject: str = "It",
) -> str:
    """From the fork until the beam pruned or finished it."""
    result, fork = decision.result, decision.step
    name, steps = decision.format_token(competitor), result.steps
    kept = f"{subject} kept {name}"
    for step, reference in enumerate(competitor.choices[fork:], start=fork):
        actual = result.choices.get(reference.node)
        if step >= len(steps):
            return f"{kept}, but stopped with enough finished outputs before that one ended."
        if actual is None or actual.fate == "pruned":
            description = f"It dropped {name} at once"
            if step > fork:
                token = competitor.tokens[step]
                description = f"{kept}, but dropped that path at step {step}, “{token}”"
            if actual:
                return f"{description}: {describe_pruning(actual, steps[step])}."
            parent = result.choices.get(result.tree.nodes[reference.node].parent)
            lacks_phrase = parent.bank if parent else "phrases" in result.settings
            if reference.fate == "finished" and lacks_phrase:
                return f"{description}: an output may not end while it lacks a phrase."
            count = len(steps[step])
            weighed = f"{count} candidate{'s' * (count > 1)} weighed"
            return f"{description}: it was not among the {weighed}."
        if actual.fate != "kept":
            score = format_number(result.path(actual.node).score)
            return f"{kept} to the end, which scored {score}."
    return f"{kept} for as long as that output goes."


def _explain_beam(decision: Decision) -> str:
    fates = (_follow_competitor(decision, each, _describe_rank) for each in decision.competitors)
    return " ".join([f"Went {_describe_outcome(decision)}", *fates])


def _describe_rank(choice: Choice, candidates: list[Choice]) -> str:
    lowest_kept = min(
        (each.total for each in candidates if each.fate != "pruned"), default=choice.total
    )
    return (
        f"its sum of {format_number(choice.total)} ranked {candidates.index(choice) + 1} of "
        f"{len(candidates)}, and the lowest kept was {format_number(lowest_kept)}"
    )


def _explain_diverse_beam(decision: Decision) -> str:
    result, path, step, competitors = decision
    group = min(path.choices[-1].groups, default=0)
    sentences = [f"Group {group + 1} went {_describe_outcome(decision)}"]
    if not group:
        sentences.append("The first group has no diversity penalty.")
    for other in (path, *competitors) if result.settings.get("diversity_penalty") != 0 else ():
        choices = (each for each in result.steps[step] if each.piece.id == other.ids[step])
        if earlier := sorted({g + 1 for each in choices for g in each.groups if g < group}):
            names = f"group{'s' * (len(earlier) > 1)} {' and '.join(map(str, earlier))}"
            sentences.append(f"Its “{other.tokens[step]}” was penalised, as {names} had taken it.")

    def describe_pruning(choice: Choice, _: list[Choice]) -> str:
        return (
            f"its sum of {format_number(choice.total)}, less any penalty, was too low in its group"
        )

    fates = (
        _follow_competitor(decision, each, describe_pruning, "A group") for each in competitors
    )
    return " ".join([*sentences, *fates])


def _explain_constrained_beam(decision: Decision) -> str:
    result, path, step, competitors = decision
    sentences = [f"Went {_describe_outcome(decision)}"]
    banks = [choice.bank or 0 for choice in path.choices]
    # The root has no choice. Its bank is one more than that of a phrase's first token.
    previous_bank = banks[step - 1] if step else min(c.bank or 0 for c in result.steps[0]) + 1
    if banks[step] < previous_bank:
        sentences.append("That token advances a required phrase.")
    phrases = cast(Sequence[str], result.settings["phrases"])
    for competitor in competitors:
        sentences.append(_follow_competitor(decision, competitor, _describe_bank_rank))
        if missing := [p for p in phrases if p.casefold() not in competitor.text.casefold()]:
            sentences.append(f"That output lacks “{shorten_text(missing[0], 40)}”.")
    return " ".join(sentences)


def _describe_bank_rank(choice: Choice, candidates: list[Choice]) -> str:
    bank = [each for each in candidates if each.bank == choice.bank]
    members = "with every phrase"
    if choice.bank:
        members = f"that lacked {choice.bank} phrase token{'s' * (choice.bank > 1)}"
    if all(each.fate == "pruned" for each in bank):
        return f"prefixes with more of the phrases filled the beam, before any {members}"
    return (
        f"its sum of {format_number(choice.total)} ranked {bank.index(choice) + 1} of the "
        f"{len(bank)} prefixes {members}"
    )


def _explain_contrastive(decision: Decision) -> str:
    result, path, step, competitors = decision

    def describe_score(choice: Choice) -> str:
        score = f"a step score of {format_number(choice.step_score, 3)}"
        if choice.similarity is None:
            return score
        return (
            f"a similarity of {format_number(choice.similarity)} to an earlier state, for {score}"
        )

    sentences = [f"Took {decision.format_token()}, with {describe_score(path.choices[step])}."]
    for competitor in competitors:
        name, count = decision.format_token(competitor), len(result.steps[step])
        choice = result.choices.get(competitor.choices[step].node)
        sentences.append(
            f"{name} had {describe_score(choice)}."
            if choice
            else f"{name} was not among the top {count} that it weighed."
        )
    return " ".join([*sentences, "The score rewards probability and penalises similarity."])


def _explain_mbr(decision: Decision) -> str:
    result, path, step, competitors = decision
    samples = result.hypotheses

    def list_samples_through(other: Hypothesis) -> list[Hypothesis]:
        return [each for each in samples if each.ids[: step + 1] == other.ids[: step + 1]]

    sentences = [
        f"{len(list_samples_through(path))} of {len(samples)} samples took "
        f"{decision.format_token()}, among them the one most like the others, with a mean chrF of "
        f"{format_number(path.score, 1)}."
    ]
    for competitor in competitors:
        name, others = decision.format_token(competitor), list_samples_through(competitor)
        sentences.append(
            f"{len(others)} took {name}, with at most {format_number(others[0].score, 1)}."
            if others
            else f"No sample took {name}."
        )
    return " ".join(sentences)


_EXPLAINERS: dict[str, Callable[[Decision], str]] = {
    "greedy": _explain_greedy,
    "beam": _explain_beam,
    "diverse_beam": _explain_diverse_beam,
    "constrained_beam": _explain_constrained_beam,
    "contrastive": _explain_contrastive,
    "mbr": _explain_mbr,
}
