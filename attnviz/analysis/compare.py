"""Word-level diffs and metrics for comparing outputs."""

__lazy_modules__ = ["pandas"]

from collections.abc import Sequence
from difflib import SequenceMatcher
from itertools import pairwise

import pandas as pd

from attnviz.evaluation import metrics
from attnviz.evaluation.diversity import compute_repetition
from attnviz.limits import check_characters
from attnviz.text.scripts import split_display_words
from attnviz.trace.types import Hypothesis, Trace

MarkedWords = list[tuple[str, bool]]  # words, and whether they differ
OMISSION = "—"


def align_texts(texts: Sequence[str]) -> list[list[MarkedWords]]:
    """Split each text into the same number of spans: common word runs, and the gaps between.

    A word is marked if it matches none of the first text's. `OMISSION` stands for words of the
    first text that another leaves out.
    """
    first, *_ = words = [split_display_words(text) for text in texts]
    matches = [_match_words(first, other) for other in words]
    shared = [index for index in range(len(first)) if all(index in match for match in matches)]

    def mark_span(other: list[str], match: dict[int, int], left: int, right: int) -> MarkedWords:
        """The words of `other` between those that match `first[left]` and `first[right]`."""
        span: MarkedWords = []
        matched = [index for index in range(left + 1, right) if index in match]
        for start, stop in pairwise([left, *matched, right]):
            gap = other[match.get(start, -1) + 1 : match.get(stop, len(other))]
            span += [(word, True) for word in gap or [OMISSION] * (stop - start > 1)]
            if stop < right:
                span.append((first[stop], False))
        return span

    rows: list[list[MarkedWords]] = [[] for _ in texts]
    for left, right in pairwise([-1, *shared, len(first)]):
        spans = [mark_span(*pair, left, right) for pair in zip(words, matches, strict=True)]
        for row, span in zip(rows, spans, strict=True):
            if any(spans):
                row.append(span)
            if right < len(first) and row and not any(spans):
                row[-1].append((first[right], False))
            elif right < len(first):
                row.append([(first[right], False)])
    return rows


def mark_differences(text: str, other: str) -> MarkedWords:
    """The words of `text`, marked where `other` lacks them."""
    words = split_display_words(text)
    matches = _match_words(words, split_display_words(other))
    return [(word, index not in matches) for index, word in enumerate(words)]


def _match_words(a: list[str], b: list[str]) -> dict[int, int]:
    blocks = SequenceMatcher(None, a, b, autojunk=False).get_matching_blocks()
    return {i + n: j + n for i, j, size in blocks for n in range(size)}


def list_outputs(trace: Trace) -> list[tuple[int, Hypothesis]]:
    """Each strategy's best output, or all of its samples, with the strategy's index."""
    return [(index, path) for index, result in enumerate(trace.results) for path in result.outputs]


def compute_metrics(trace: Trace, reference: str = "") -> list[metrics.Figures]:
    """For each of `list_outputs`. A reference adds ROUGE for a summary, or else chrF."""
    reference, text = check_characters("reference", reference).strip(), trace.request.text
    metric = "rouge" if metrics.are_summaries([text], [reference]) else "chrf"
    rows = []
    for _, path in list_outputs(trace):
        row = {"log-probability": float(path.log_probs.sum()), "score": path.score}
        row |= {"length": len(path.ids), "repetition": compute_repetition(path.ids)}
        rows.append(
            row | metrics.score_texts([path.text], [reference], metric) if reference else row
        )
    return rows


def compare(trace: Trace, reference: str = "") -> pd.DataFrame:
    """A row for each strategy's best output, or for each of its samples, with its metrics."""
    outputs = pd.DataFrame(
        {"strategy": trace.results[index].strategy, "output": path.text}
        for index, path in list_outputs(trace)
    )
    return outputs.join(pd.DataFrame(compute_metrics(trace, reference)))
