"""The keys and values of the tokens fed so far, [source, head, 2, entry, size].

A source's cache has an entry for every node of its prefix tree, and each row has a *path*: the
entries of its own prefix. So a beam that forks or is reordered copies no keys.
"""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from attnviz.models.row_layout import RowLayout

GROWTH_STEP = 8  # decoding steps that fit into a buffer's spare capacity


class Cache(Protocol):
    @property
    def keys_values(self) -> Tensor: ...

    def append(self, new: Tensor) -> "Cache": ...


class KVCache(NamedTuple):
    """Has spare capacity, so that most steps do not copy it."""

    buffer: Tensor
    length: int  # entries in use

    @property
    def keys_values(self) -> Tensor:
        return self.buffer.narrow(3, 0, self.length)

    def has_capacity(self, entry_count: int) -> bool:
        return self.length + entry_count <= self.buffer.shape[3]

    def append(self, new: Tensor) -> "KVCache":
        buffer, count = self.buffer, new.shape[3]
        # Autograd needs the old buffer unchanged.
        if buffer.requires_grad or not self.has_capacity(count):
            buffer = _add_capacity(self.keys_values, count)
        buffer.narrow(3, self.length, count).copy_(new)
        return KVCache(buffer, self.length + count)

    def select_sources(self, indices: Tensor) -> "KVCache":
        return KVCache(self.buffer.index_select(0, indices), self.length)


def _add_capacity(keys_values: Tensor, entries_per_step: int) -> Tensor:
    *axes, length, size = keys_values.shape
    buffer = keys_values.new_empty(*axes, length + entries_per_step * GROWTH_STEP, size)
    buffer.narrow(3, 0, length).copy_(keys_values)
    return buffer


def drop_unused_entries(
    caches: Sequence[KVCache], paths: Tensor, layout: RowLayout
) -> tuple[tuple[KVCache, ...], Tensor]:
    """Without the entries of pruned and finished prefixes, which every step would still read."""
    device = paths.device
    sources = torch.tensor(layout.sources, device=device)[:, None]
    is_used = torch.zeros(layout.source_count, caches[0].length, dtype=torch.long, device=device)
    is_used[sources, paths] = 1
    new_indices = is_used.cumsum(dim=1) - 1
    length = int(new_indices.max()) + 1
    kept = is_used.argsort(dim=1, descending=True, stable=True)[:, :length]
    every_source = torch.arange(layout.source_count, device=device)[:, None]
    compacted = (cache.buffer[every_source, :, :, kept].movedim(1, 3) for cache in caches)
    buffers = (_add_capacity(keys_values, layout.width) for keys_values in compacted)
    return tuple(KVCache(buffer, length) for buffer in buffers), new_indices[sources, paths]


class StaticKVCache(NamedTuple):
    """Preallocated, with the write index in a tensor, so that a CUDA graph can replay a step."""

    keys_values: Tensor
    entries: Tensor  # where the next step writes

    def append(self, new: Tensor) -> "StaticKVCache":
        self.keys_values.index_copy_(3, self.entries, new)
        return self
