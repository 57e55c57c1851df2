"""Bands of source lengths."""

from bisect import bisect_left
from collections.abc import Sequence

from attnviz.evaluation.metrics import split_words
from attnviz.models.model import Model

BOUNDS = (5, 10, 15, 20, 25, 30, 35, 40, 60, 100, 150, 200, 300, 500, 1024)


def get_length_label(model: Model) -> str:
    return "source characters" if model.config.unit == "character" else "source words"


def group_by_length(model: Model, sources: Sequence[str]) -> dict[str, list[int]]:
    """The indices of "all" sources, then of each band from short to long."""
    bands: dict[int, list[int]] = {}
    for index, source in enumerate(sources):
        text = model.split_prefix(source)[1]
        length = len(text if model.config.unit == "character" else split_words(text))
        bands.setdefault(bisect_left(BOUNDS[:-1], length), []).append(index)
    return {"all": list(range(len(sources)))} | {
        f"{BOUNDS[band - 1] + 1 if band else 1}-{BOUNDS[band]}": bands[band]
        for band in sorted(bands)
    }
