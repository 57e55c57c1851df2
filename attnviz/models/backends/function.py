"""A user's own PyTorch function behind the `Network` interface."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import torch
from torch import Tensor, nn

from attnviz.errors import InputError
from attnviz.models.hooks import Hooks, Kind
from attnviz.models.interface import Network
from attnviz.trace.types import Capabilities

# (source_ids [1, source], target_ids [row, target]) to
# (logits [row, target, vocab], attention [row, target, source])
Forward = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
_ROW_SUM_TOLERANCE = 0.02  # allows for 16-bit weights


@dataclass(frozen=True)
class FunctionState:
    sources: tuple[Tensor, ...]  # each [1, source], without padding
    source_indices: tuple[int, ...]  # of each row
    target_ids: Tensor  # [row, target], fed so far

    def select(self, rows: Sequence[int]) -> Self:
        indices = tuple(self.source_indices[row] for row in rows)
        return type(self)(self.sources, indices, self.target_ids[list(rows)])


class FunctionNetwork(Network):
    """The function has no cache, so each step passes it the whole prefixes of one source."""

    capabilities = Capabilities(cross_attention=True, states=False, gradients=False)
    trained_scores = ()

    def __init__(self, function: Forward, vocabulary_size: int, device: torch.device) -> None:
        super().__init__()
        self.function, self._vocabulary_size = function, vocabulary_size
        # `get_device` reads a parameter, and a plain function has none.
        self.device_marker = nn.Parameter(torch.empty(0, device=device), requires_grad=False)

    def encode(self, source: Tensor, padding: Tensor | None, hooks: Hooks) -> FunctionState:
        rows = range(len(source))
        sources = (source[row] if padding is None else source[row, ~padding[row]] for row in rows)
        return FunctionState(tuple(ids[None] for ids in sources), tuple(rows), source[:, :0])

    def step(
        self, tokens: Tensor, state: FunctionState, hooks: Hooks
    ) -> tuple[Tensor, FunctionState]:
        target_ids, count = torch.cat([state.target_ids, tokens], dim=1), tokens.shape[1]
        width = max(source.shape[1] for source in state.sources)
        logits = torch.empty(*tokens.shape, self._vocabulary_size, device=tokens.device)
        attention = torch.zeros(*tokens.shape, width, device=tokens.device)
        for index in dict.fromkeys(state.source_indices):
            rows = [row for row, each in enumerate(state.source_indices) if each == index]
            source = state.sources[index]
            outputs = self.call_function(source, target_ids[rows])
            logits[rows], attention[rows, :, : source.shape[1]] = (o[:, -count:] for o in outputs)
        hooks.on_extra("cross", attention[:, None])  # as one head
        return logits, FunctionState(state.sources, state.source_indices, target_ids)

    def call_function(self, source_ids: Tensor, target_ids: Tensor) -> tuple[Tensor, Tensor]:
        """Its logits and attention, validated and in float32."""
        try:
            outputs: Any = self.function(source_ids, target_ids)
        except RuntimeError as error:
            error.add_note(
                f"forward was called with source_ids {list(source_ids.shape)} and target_ids "
                f"{list(target_ids.shape)}. If it needs equal batch sizes, pass it "
                "source_ids.expand(len(target_ids), -1)."
            )
            raise
        is_pair = isinstance(outputs, tuple | list) and len(outputs) == 2
        if not (is_pair and all(isinstance(each, Tensor) for each in outputs)):
            raise InputError("forward must return two tensors: logits and attention.")
        logits, attention = (each.to(target_ids.device, torch.float32) for each in outputs)
        for name, tensor, axis, size in (
            ("logits", logits, "vocab", self._vocabulary_size),
            ("attention", attention, "source", source_ids.shape[1]),
        ):
            if list(tensor.shape) != (expected := [*target_ids.shape, size]):
                raise InputError(
                    f"forward must return {name} of shape [row, target, {axis}], here {expected}, "
                    f"and returned {list(tensor.shape)}."
                )
        if not logits.amax(dim=-1).isfinite().all():
            raise InputError("forward returned logits that are NaN or infinite.")
        if not (
            (attention >= 0).all() and ((attention.sum(-1) - 1).abs() < _ROW_SUM_TOLERANCE).all()
        ):
            raise InputError(
                "forward must return attention weights after the softmax over the source, so that "
                "each row is nonnegative and sums to 1."
            )
        return logits, attention

    def get_formula(self, score: str) -> str:
        return ""

    def count_heads(self, kind: Kind) -> tuple[int, int]:
        return (1, 1) if kind == "cross" else (0, 0)
