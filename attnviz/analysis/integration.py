"""Quadrature rules for integrated gradients, Sundararajan et al. 2017."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from attnviz.analysis.gradients import EmbeddingPath
from attnviz.trace.pieces import Floats

TOLERANCE = 0.05  # of completeness: a row's sum against the change in log-probability
MIN_CHANGE = 0.1  # a smaller change counts as this in a relative error, which 0 would make infinite
INITIAL_STEP_COUNT = 16
MAX_STEP_COUNT = 1024
SPLIT_COUNT = 8  # intervals that one round of refinement divides
MIN_WIDTH = 1e-5  # an error in a narrower interval is a jump, which no gradient accounts for


class Integral(NamedTuple):
    values: Floats  # [target, source]
    step_count: int


def compute_relative_errors(values: Floats, changes: Floats) -> Floats:
    """[target]: the distance of each row's sum from its change in log-probability."""
    return np.abs(values.sum(axis=1) - changes) / np.abs(changes).clip(MIN_CHANGE)


def integrate_fixed(
    path: EmbeddingPath, step_count: int, progress: Callable[[float], object]
) -> Integral:
    """By the Gauss-Legendre rule, which is Captum's default."""
    nodes, weights = np.polynomial.legendre.leggauss(step_count)
    gradients = path.compute_gradients(((nodes + 1) / 2).tolist(), progress)
    return Integral(np.tensordot(weights / 2, gradients, 1).astype(np.float32), step_count)


class _Interval(NamedTuple):
    start: float
    stop: float
    gradients: Floats  # at its midpoint, [target, source]


def integrate_adaptively(path: EmbeddingPath, progress: Callable[[float], object]) -> Integral:
    """By the midpoint rule, refined until every row is within `TOLERANCE`.

    A forward pass gives the exact change over an interval, and so that interval's error. The worst
    intervals are divided in three, which keeps their midpoints. T5 needs this: much of its change
    happens in intervals so short that a fixed rule has no step in them.
    """
    log_probs: dict[float, Floats] = {}  # at the intervals' bounds

    def evaluate_intervals(bounds: list[tuple[float, float]], fraction: float) -> list[_Interval]:
        alphas = sorted({alpha for pair in bounds for alpha in pair} - log_probs.keys())
        log_probs.update(zip(alphas, path.compute_log_probs(alphas), strict=True))
        midpoints = [(start + stop) / 2 for start, stop in bounds]
        gradients = path.compute_gradients(midpoints, lambda _: progress(fraction))
        return [_Interval(*pair, each) for pair, each in zip(bounds, gradients, strict=True)]

    count = INITIAL_STEP_COUNT
    intervals = evaluate_intervals([(n / count, (n + 1) / count) for n in range(count)], 0)
    changes, fraction = log_probs[1] - log_probs[0], 0.0
    while True:
        parts = np.stack([(each.stop - each.start) * each.gradients for each in intervals])
        values = parts.sum(axis=0)
        errors = compute_relative_errors(values, changes)
        if errors.max() <= TOLERANCE or len(intervals) + 2 * SPLIT_COUNT > MAX_STEP_COUNT:
            return Integral(values, len(intervals))
        exact = np.stack([log_probs[each.stop] - log_probs[each.start] for each in intervals])
        local_errors: NDArray[np.floating] = np.abs(parts.sum(axis=2) - exact)
        local_errors /= np.abs(changes).clip(MIN_CHANGE)
        local_errors[[each.stop - each.start < MIN_WIDTH for each in intervals]] = 0
        reducible_errors = local_errors[:, errors > TOLERANCE]
        if reducible_errors.sum(axis=0).max() <= TOLERANCE / 2:  # the rest is in jumps
            return Integral(values, len(intervals))
        priorities = reducible_errors.sum(axis=1)
        worst = [index for index in priorities.argsort()[-SPLIT_COUNT:] if priorities[index]]
        outer_bounds = []
        for index in worst:
            start, stop, gradients = intervals[index]
            left, right = start + (stop - start) / 3, stop - (stop - start) / 3
            intervals[index] = _Interval(left, right, gradients)
            outer_bounds += [(start, left), (right, stop)]
        fraction = max(fraction, float(np.mean(errors <= TOLERANCE)))
        intervals += evaluate_intervals(outer_bounds, fraction)
