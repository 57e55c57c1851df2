"""Which source each row of a batch reads.

The rows of one source share its keys and values. Copying those for every row would cost more than
the attention, so the rows are moved into a [source, slot] grid and attend as extra targets.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor


class RowLayout(NamedTuple):
    source_count: int
    width: int  # slots for each source
    sources: Sequence[int]  # of each row
    slots: Sequence[int]  # of each row, within its source
    cells: Tensor | None = None  # [row]: source × width + slot; None if the rows fill the grid

    @classmethod
    def from_count(cls, source_count: int) -> "RowLayout":
        """One row for each source."""
        return cls(source_count, 1, range(source_count), [0] * source_count)

    @classmethod
    def from_sources(
        cls, sources: Sequence[int], source_count: int, device: torch.device
    ) -> "RowLayout":
        counts, slots = [0] * source_count, []
        for source in sources:
            slots.append(counts[source])
            counts[source] += 1
        width = max(counts)
        cells = [source * width + slot for source, slot in zip(sources, slots, strict=True)]
        is_full = cells == list(range(source_count * width))
        indices = None if is_full else torch.tensor(cells, device=device)
        return cls(source_count, width, sources, slots, indices)

    def to_grid(self, rows: Tensor) -> Tensor:
        """[row, head, ..., n, size] to [source, head, ..., slot × n, size]."""
        if self.width == 1 and self.cells is None:
            return rows
        if self.source_count == 1 == rows.shape[-2]:  # the usual step, as one view
            return rows.transpose(0, -2)
        shape = rows.shape[1:]
        if self.cells is not None:
            grid = rows.new_zeros(self.source_count * self.width, *shape)
            rows = grid.index_copy_(0, self.cells, rows)
        if self.width == 1:
            return rows
        return rows.view(-1, self.width, *shape).movedim(1, -3).flatten(-3, -2)

    def to_rows(self, grid: Tensor) -> Tensor:
        """[source, head, slot × n, size] to [row, head, n, size]."""
        if self.source_count == 1 and grid.shape[2] == self.width > 1:
            return grid.transpose(0, 2)
        if self.width > 1:
            source_count, head_count, _, size = grid.shape
            grid = grid.view(source_count, head_count, self.width, -1, size)
            grid = grid.transpose(1, 2).flatten(0, 1)
        return grid if self.cells is None else grid.index_select(0, self.cells)
