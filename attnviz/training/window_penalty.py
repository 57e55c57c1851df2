"""Keeps the `local` score's window over the tokens that it attends to.

In the paper, a window that drifts off them shrinks the context, and the loss pulls it back. Our
rows are normalised, which removes that pull: the position runs to an end of the source, and the
tokens that fall outside the window pass no gradient to recall it. This penalty restores the pull.
"""

import torch
from torch import Tensor

from attnviz.models.hooks import AttentionOperands, Hooks, Kind
from attnviz.models.scores import Local

PENALTY_WEIGHT = 0.05  # beside the cross-entropy of a token


class WindowPenaltyHooks(Hooks):
    def __init__(self, score: str) -> None:
        super().__init__(score)
        self._gaussian: Tensor | None = None
        self._drifts: list[Tensor] = []

    def on_operands(self, kind: Kind, layer: int, operands: AttentionOperands) -> None:
        self._gaussian = operands.bias if isinstance(operands.score, Local) else None

    def attend(self, kind: Kind, layer: int, scores: Tensor) -> Tensor:
        weights = super().attend(kind, layer, scores)
        if self._gaussian is not None:  # only the window moves: the weights are detached
            distances = -self._gaussian.nan_to_num(neginf=0)
            self._drifts.append((weights[:, 0].detach() * distances).sum(dim=-1))
        return weights

    def compute_penalty(self, is_token: Tensor) -> Tensor | float:
        """Summed over the steps where `is_token`, [row, target], is true."""
        return (
            PENALTY_WEIGHT * (torch.cat(self._drifts, dim=1) * is_token).sum()
            if self._drifts
            else 0.0
        )
