"""The few largest of very many scores."""

import math

import torch
from torch import Tensor
from torch.nn import functional as F

BLOCK_SIZE = 64


def blockwise_topk(scores: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Values and indices, [row, count], best first: `topk`, several times faster on the CPU.

    The largest values must lie in the blocks with the largest maxima, so only those are ranked.
    """
    rows, size = scores.shape
    if size <= 4 * BLOCK_SIZE * count:
        return scores.topk(min(count, size))
    if size % BLOCK_SIZE:
        scores = F.pad(scores, (0, -size % BLOCK_SIZE), value=-math.inf)
    blocks = scores.view(rows, -1, BLOCK_SIZE)
    chosen = blocks.amax(dim=-1).topk(count).indices
    indices = (
        chosen[..., None] * BLOCK_SIZE + torch.arange(BLOCK_SIZE, device=scores.device)
    ).flatten(1)
    values, order = scores.gather(1, indices).topk(count)
    return values, indices.gather(1, order)
