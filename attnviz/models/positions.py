"""How a Transformer is told the order of its tokens."""

import math

import torch
from torch import Tensor, nn

from attnviz.models.shape import StackShape


def compute_sinusoids(positions: Tensor, hidden: int) -> Tensor:
    """PE(p, 2i) = sin(p / 10000^(2i/d)), PE(p, 2i+1) = cos of the same. Vaswani et al., 3.5."""
    rates = 10000 ** (-torch.arange(0, hidden, 2, dtype=torch.float64) / hidden)
    angles = positions[:, None] * rates
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1).float()


class RelativeBias(nn.Module):
    """Adds to each score a number learned for that head and distance. Raffel et al. 2020, 2.1."""

    bucket_of: Tensor

    def __init__(self, shape: StackShape, bidirectional: bool) -> None:
        super().__init__()
        self.max_distance = shape.max_positions
        self.weight = nn.Parameter(torch.empty(shape.buckets, shape.heads))
        # Near distances have a bucket each; far ones share buckets that widen logarithmically.
        offset = torch.arange(
            -self.max_distance, self.max_distance + 1
        )  # key position − query position
        count = shape.buckets // 2 if bidirectional else shape.buckets
        distance, near = offset.abs() if bidirectional else (-offset).clamp(min=0), count // 2
        along = (distance.clamp(min=near) / near).log() / math.log(self.max_distance / near)
        far = (near + (along * (count - near)).long()).clamp(max=count - 1)
        buckets = distance.where(distance < near, far) + (offset > 0) * (
            count if bidirectional else 0
        )
        self.register_buffer("bucket_of", buckets, persistent=False)

    def forward(self, queries: Tensor, keys: Tensor) -> Tensor:
        """From positions to [head, target, source]."""
        offsets = (keys - queries[:, None]).clamp(
            -self.max_distance, self.max_distance
        ) + self.max_distance
        by_offset = self.weight.T.index_select(1, self.bucket_of)
        return by_offset.index_select(1, offsets.flatten()).view(-1, *offsets.shape)
