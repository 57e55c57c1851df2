"""Padded batches of token ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from attnviz.models.tokenizer import PAD

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Batch:
    source: Tensor  # [row, source]
    target: Tensor  # [row, target]
    # Known on the host, so that reading them does not synchronize with a GPU.
    token_count: int  # of the target, without padding
    has_source_padding: bool


class RaggedIds(NamedTuple):
    """Rows of token ids, concatenated."""

    ids: Integers
    lengths: Integers

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[int]]) -> "RaggedIds":
        lengths = np.fromiter(map(len, rows), np.int64)
        return cls(np.fromiter(chain.from_iterable(rows), np.int64), lengths)

    def pad_groups(self, groups: Sequence[Integers]) -> Iterator[Integers]:
        """For each group of row indices, its rows as one padded matrix."""
        starts = self.lengths.cumsum() - self.lengths
        for rows in groups:
            columns = np.arange(self.lengths[rows].max())
            ids = self.ids.take(starts[rows, None] + columns, mode="clip")
            yield np.where(columns < self.lengths[rows, None], ids, PAD)


class PackedBatches(NamedTuple):
    """Many batches in one tensor, which crosses to another process or a GPU in one copy."""

    ids: Tensor
    shapes: list[tuple[int, ...]]  # of each batch's source, then its target
    token_counts: list[int]
    has_source_padding: list[bool]

    def unpack(self, device: torch.device) -> list[Batch]:
        parts = self.ids.to(device).long().split([rows * width for rows, width in self.shapes])
        matrices = [part.view(shape) for part, shape in zip(parts, self.shapes, strict=True)]
        fields = matrices[::2], matrices[1::2], self.token_counts, self.has_source_padding
        return [Batch(*values) for values in zip(*fields, strict=True)]


def pack_batches(sources: RaggedIds, targets: RaggedIds, batch_tokens: int) -> PackedBatches:
    """Rows are sorted by length, so most batches need no source padding and run faster."""
    # Target lengths ascend, then descend, so that a batch of two source lengths pads little.
    order = np.lexsort((targets.lengths * (-1) ** sources.lengths, sources.lengths))
    batch_indices = (targets.lengths[order].cumsum() - 1) // batch_tokens
    groups = np.split(order, np.flatnonzero(np.diff(batch_indices)) + 1)
    pairs = zip(sources.pad_groups(groups), targets.pad_groups(groups), strict=True)
    matrices = list(chain.from_iterable(pairs))
    return PackedBatches(
        torch.from_numpy(np.concatenate(matrices, axis=None, dtype=np.int32)),
        [matrix.shape for matrix in matrices],
        [int(targets.lengths[rows].sum()) for rows in groups],
        [bool(np.ptp(sources.lengths[rows])) for rows in groups],
    )
