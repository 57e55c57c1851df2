"""Finds and explains the steps at which outputs diverge, using only the trace."""

from dataclasses import dataclass

from attnviz.analysis.compare import list_outputs
from attnviz.analysis.fork_reasons import Decision, explain_decision, list_filter_rules
from attnviz.trace.pieces import Piece
from attnviz.trace.types import Hypothesis, Trace


@dataclass(frozen=True)
class Segment:
    """Tokens that some strategies share. If it has several children, it ends in a fork."""

    step: int  # of its first token
    pieces: tuple[Piece, ...]
    outputs: tuple[tuple[int, Hypothesis], ...]  # each with its strategy's index
    children: tuple["Segment", ...]


@dataclass(frozen=True)
class Fork:
    step: int
    reasons: dict[int, str]  # by the index of each result that reaches this fork


def merge_outputs(trace: Trace) -> Segment:
    """Each strategy's best output, or all of its samples, as one tree."""
    outputs = list_outputs(trace)
    paths = [path for _, path in outputs]

    def build_segment(members: list[int], start: int) -> Segment:
        for stop in range(start, max(len(paths[i].choices) for i in members) + 1):
            groups: dict[int, list[int]] = {}
            for index in members:
                if stop < len(paths[index].choices):
                    groups.setdefault(paths[index].choices[stop].node, []).append(index)
            if list(groups.values()) != [members]:
                break
        children = tuple(build_segment(group, stop) for group in groups.values())
        shared = tuple(outputs[index] for index in members)
        return Segment(start, paths[members[0]].pieces[start:stop], shared, children)

    return build_segment(list(range(len(paths))), 0)


def forks(trace: Trace) -> list[Fork]:
    """Every step at which outputs diverge, the earliest first."""
    all_forks, stack = [], [merge_outputs(trace)]
    while stack:
        segment = stack.pop()
        stack += segment.children
        if len(segment.children) > 1:
            all_forks.append(explain_fork(trace, segment))
    return sorted(all_forks, key=lambda fork: fork.step)


def explain_fork(trace: Trace, segment: Segment) -> Fork:
    step, reasons = segment.children[0].step, dict[int, list[str]]()
    for child in segment.children:
        competitors = [other.outputs[0][1] for other in segment.children if other is not child]
        for index, path in dict(child.outputs).items():
            result = trace.results[index]
            count, total = sum(i == index for i, _ in child.outputs), len(result.outputs)
            reason = f"{count} of {total} samples: " * (total > 1) + explain_decision(
                Decision(result, path, step, competitors)
            )
            reasons.setdefault(index, []).append(reason)
    for index, sentences in reasons.items():
        sentences += list_filter_rules(trace.results[index])
    return Fork(step, {index: " ".join(reasons[index]) for index in sorted(reasons)})
