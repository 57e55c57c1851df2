"""What a Transformer's decoder needs to continue the prefixes of one or more sources."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from torch import Tensor

from attnviz.models.kv_cache import Cache, KVCache, drop_unused_entries
from attnviz.models.row_layout import RowLayout

# Dropping finished sources copies the memory of the others, so it waits until this few are left.
MAX_LIVE_FRACTION = 0.75


class StepInputs(NamedTuple):
    """All that one pass through a stack reads, besides its tokens."""

    positions: Tensor  # [target], of the tokens being fed
    key_positions: Tensor  # [position], that self-attention covers
    is_causal: bool  # whether some of those lie after a target, and must be masked
    layout: RowLayout
    padding: Tensor | None  # −∞ at a source's padding, [row, 1, 1, source]
    source: Sequence[Tensor] = ()  # for each layer, the sources' keys and values
    kv_cache: Sequence[Cache] = ()  # for each layer; empty in the first pass
    # The cache entry of each position, [row, head, target, position]; None if it is the position.
    paths: Tensor | None = None


@dataclass(frozen=True)
class TransformerState:
    source: tuple[Tensor, ...]
    padding: Tensor | None
    layout: RowLayout
    length: int = 0  # of the prefixes
    kv_cache: tuple[KVCache, ...] = ()
    paths: Tensor | None = None  # [row, position]

    def select(self, rows: Sequence[int]) -> Self:
        device, source, kv_cache = self.source[0].device, self.source, self.kv_cache
        sources = [self.layout.sources[row] for row in rows]
        live, source_count = sorted(set(sources)), self.layout.source_count
        if len(live) <= MAX_LIVE_FRACTION * source_count:
            kept, source_count = torch.tensor(live, device=device), len(live)
            source = tuple(memory.index_select(0, kept) for memory in source)
            kv_cache = tuple(cache.select_sources(kept) for cache in kv_cache)
            sources = [live.index(index) for index in sources]
        indices, layout = (
            torch.tensor(rows, device=device),
            RowLayout.from_sources(sources, source_count, device),
        )
        padding = None if self.padding is None else self.padding.index_select(0, indices)
        paths = None if self.paths is None else self.paths.index_select(0, indices)
        if paths is not None and not kv_cache[0].has_capacity(layout.width):
            kv_cache, paths = drop_unused_entries(kv_cache, paths, layout)
        return type(self)(source, padding, layout, self.length, kv_cache, paths)

    def truncate(self, length: int) -> Self:
        """Back to the first `length` tokens of a prefix that has never forked."""
        assert self.paths is None
        kv_cache = tuple(KVCache(cache.buffer, length) for cache in self.kv_cache)
        return replace(self, length=length, kv_cache=kv_cache)

    def prepare_step(self, token_count: int) -> StepInputs:
        """For feeding `token_count` more tokens to every row."""
        layout, paths, device = self.layout, self.paths, self.source[0].device
        key_positions = torch.arange(self.length + token_count, device=device)
        if paths is not None or layout.width > 1:
            if paths is None:
                paths = key_positions[: self.length].expand(len(layout.slots), -1)
            start = self.kv_cache[0].length if self.kv_cache else 0
            firsts = [start + slot * token_count for slot in layout.slots]
            entries = torch.tensor(firsts, device=device)[:, None] + key_positions[:token_count]
            paths = torch.cat([paths, entries], dim=1)
        return StepInputs(
            key_positions[self.length :],
            key_positions,
            token_count > 1,
            layout,
            self.padding,
            self.source,
            self.kv_cache,
            None if paths is None else expand_paths(paths, self.source[0].shape[1], token_count),
        )

    def advance(self, inputs: StepInputs, kv_cache: tuple[KVCache, ...]) -> Self:
        length = len(inputs.key_positions)
        paths = None if inputs.paths is None else inputs.paths[:, 0, 0]
        return type(self)(self.source, self.padding, self.layout, length, kv_cache, paths)


def expand_paths(paths: Tensor, head_count: int, target_count: int) -> Tensor:
    return paths[:, None, None].expand(-1, head_count, target_count, -1)
