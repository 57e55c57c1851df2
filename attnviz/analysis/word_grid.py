"""Token matrices pooled by word, so that attention and attributions share their axes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from attnviz.errors import InputError
from attnviz.trace.pieces import Floats, Word, group_words
from attnviz.trace.types import Hypothesis


@dataclass(frozen=True)
class WordGrid:
    """Output words by source words or sentences, without special tokens or a task prefix."""

    rows: list[Word]
    columns: list[Word]

    @classmethod
    def from_hypothesis(cls, path: Hypothesis, sentences: bool = False) -> "WordGrid":
        source = path.tree.source
        columns = source.sentences if sentences else group_words(source.pieces, True)
        grid = cls(
            [word for word in group_words(path.pieces, characters=True) if not word.special],
            [word for word in columns if not word.special and word.start not in source.set_aside],
        )
        if not grid.rows or not grid.columns:
            raise InputError(
                "The output has no words whose probability could fall. Choose another."
            )
        return grid

    def pool_rows(self, values: Floats, averages_rows: bool = False) -> pd.DataFrame:
        """From [target, column]. Log-probabilities add up over a word; weights are averaged."""
        parts = (values[word.start : word.stop] for word in self.rows)
        pooled = np.stack([part.mean(0) if averages_rows else part.sum(0) for part in parts])
        return pd.DataFrame(pooled, [w.text for w in self.rows], [w.text for w in self.columns])

    def pool_cells(self, values: Floats, averages_rows: bool = False) -> pd.DataFrame:
        """From [target, source]."""
        sums = [values[:, word.start : word.stop].sum(axis=1) for word in self.columns]
        return self.pool_rows(np.stack(sums, axis=1), averages_rows)


def find_peaks(frame: pd.DataFrame) -> dict[int, int]:
    """By row, the column of its largest value. A row with no positive value has no peak."""
    rows = enumerate(frame.to_numpy())
    return {index: int(row.argmax()) for index, row in rows if row.max() > 0}


def count_shared_peaks(first: pd.DataFrame, second: pd.DataFrame) -> int:
    return len(find_peaks(first).items() & find_peaks(second).items())
