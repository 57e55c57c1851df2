"""Repetition within an output, and diversity between outputs."""

from collections.abc import Hashable, Iterable, Sequence
from itertools import combinations, pairwise
from statistics import fmean

from attnviz.evaluation.metrics import split_words
from attnviz.trace.types import Hypothesis


def compute_repetition(tokens: Sequence[Hashable]) -> float:
    """The fraction of the bigrams of `tokens` that repeat an earlier one."""
    bigrams = list(pairwise(tokens))
    return 1 - len(set(bigrams)) / len(bigrams) if bigrams else 0.0


def compute_diversity(paths: Sequence[Hypothesis]) -> float:
    """The mean pairwise Jaccard distance between the bigram sets of `paths`."""
    sets = [set(pairwise([-1, *path.ids])) for path in paths]
    return fmean(len(a ^ b) / len(a | b) for a, b in combinations(sets, 2))


def compute_distinct_bigrams(texts: Iterable[str]) -> float:
    """Distinct word bigrams over all word bigrams: distinct-2 of Li et al. 2016."""
    distinct, count = set[int](), 0
    for text in texts:
        words = ["", *split_words(text.lower())]  # so that a text of one word has a bigram
        distinct.update(map(hash, pairwise(words)))
        count += len(words) - 1
    return len(distinct) / max(1, count)
