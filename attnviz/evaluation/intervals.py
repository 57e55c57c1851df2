"""Confidence intervals and significance, by the paired bootstrap of Koehn 2004."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from attnviz.evaluation.metrics import Scorer, Statistics

RESAMPLE_COUNT = 1000
MIN_ROW_COUNT = 10  # fewer rows would give an interval that is far too narrow


class Estimate(NamedTuple):
    value: float
    low: float  # of the 95% interval
    high: float
    p_value: float  # two-sided, of the difference from the first system; NaN for that one


def estimate_figures(scorer: Scorer, statistics: Sequence[Statistics]) -> list[dict[str, Estimate]]:
    """For each system, from its [row, statistic]. All systems have the same rows.

    sacreBLEU's own test holds every resample at once, 1.4 GB for 20,000 rows, and has no ROUGE.
    """
    figures = [scorer.compute_figures(rows.sum(axis=0)) for rows in statistics]
    values = np.array([list(each.values()) for each in figures])  # [system, figure]
    lows, highs, p_values = np.full((3, *values.shape), np.nan)
    row_count, generator = len(statistics[0]), np.random.default_rng(0)
    if row_count >= MIN_ROW_COUNT:
        resampled = np.empty((RESAMPLE_COUNT, *values.shape))
        for sample in resampled:
            counts = np.bincount(generator.integers(row_count, size=row_count), minlength=row_count)
            sample[:] = [[*scorer.compute_figures(counts @ rows).values()] for rows in statistics]
        lows, highs = np.percentile(resampled, [2.5, 97.5], axis=0)
        observed = values[1:] - values[:1]
        deviations = resampled[:, 1:] - resampled[:, :1] - observed
        extreme_counts = (abs(deviations) >= abs(observed) - 1e-9).sum(axis=0)
        p_values[1:] = (extreme_counts + 1) / (RESAMPLE_COUNT + 1)
    estimates = np.stack([values, lows, highs, p_values], axis=-1).tolist()
    return [
        {name: Estimate(*numbers) for name, numbers in zip(figures[0], system, strict=True)}
        for system in estimates
    ]
