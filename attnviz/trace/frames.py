"""Attention as pandas tables."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from attnviz.trace.pieces import Floats


def number_repeats(labels: Iterable[str]) -> list[str]:
    """Unique labels: the second "the" becomes "the (2)"."""
    counts, unique = Counter[str](), dict[str, None]()
    for label in labels:
        name = label
        while name in unique:
            counts[label] += 1
            name = f"{label} ({counts[label] + 1})"
        unique[name] = None
    return list(unique)


def to_long_frame(weights: Floats, targets: Sequence[str], sources: Sequence[str]) -> pd.DataFrame:
    """One row for each element of `weights` [layer, head, target, source]."""
    layer, head, target, source = np.indices(weights.shape).reshape(4, -1)
    return pd.DataFrame(
        {
            "layer": layer,
            "head": head,
            "target_position": target,
            "target_token": np.array(targets, object)[target],
            "source_position": source,
            "source_token": np.array(sources, object)[source],
            "weight": weights.ravel(),
        }
    )
