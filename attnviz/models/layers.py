"""One Transformer layer and its parts."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnviz.models.attention import CrossAttention, SelfAttention
from attnviz.models.hooks import Hooks, Side
from attnviz.models.kv_cache import Cache
from attnviz.models.linear import Linear
from attnviz.models.shape import StackShape
from attnviz.models.transformer_state import StepInputs

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": F.relu,
    "gelu": F.gelu,
    "gelu_new": partial(F.gelu, approximate="tanh"),
    "gelu_pytorch_tanh": partial(F.gelu, approximate="tanh"),
    "swish": F.silu,
    "silu": F.silu,
}


class RMSNorm(nn.Module):
    """w x / √(mean(x²) + ε), Zhang and Sennrich 2019. On one row, twice as fast as torch's own."""

    floor: Tensor

    def __init__(self, hidden: int, eps: float) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(hidden))
        self.register_buffer("floor", torch.tensor(eps), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True)
        scale = torch.addcmul(self.floor, length, length, value=1 / x.shape[-1]).rsqrt_()
        return (x * scale).mul_(self.weight)


def make_norm(shape: StackShape) -> nn.Module:
    return (RMSNorm if shape.norm == "rms" else nn.LayerNorm)(shape.hidden, shape.norm_eps)


class FeedForward(nn.Module):
    """W₂ f(W₁ x), or with a gate W₂ (f(W₁ x) ⊙ V x) (Shazeer 2020)."""

    def __init__(self, shape: StackShape) -> None:
        super().__init__()
        self.activation, self.gated = ACTIVATIONS[shape.activation], shape.gated
        self.up = Linear(shape.hidden, shape.feed_forward * (1 + shape.gated), shape.bias)
        self.down = Linear(shape.feed_forward, shape.hidden, shape.bias)

    def forward(self, x: Tensor) -> Tensor:
        if not self.gated:
            return self.down(self.activation(self.up(x)))
        gate, value = self.up(x).chunk(2, dim=-1)
        return self.down(self.activation(gate) * value)


class Layer(nn.Module):
    """Self-attention, then cross-attention in the decoder, then a feed-forward network.

    Each is wrapped as x + f(norm(x)), or as in the paper, norm(x + f(x)).
    """

    def __init__(self, shape: StackShape, side: Side, layer: int) -> None:
        super().__init__()
        self.shape = shape
        self.self_attention, self.self_norm = SelfAttention(shape, side, layer), make_norm(shape)
        if side == "decoder":
            self.cross_attention, self.cross_norm = CrossAttention(shape, layer), make_norm(shape)
        self.feed_forward, self.feed_norm = FeedForward(shape), make_norm(shape)

    def forward(
        self, x: Tensor, bias: Tensor | None, inputs: StepInputs, hooks: Hooks
    ) -> tuple[Tensor, Cache]:
        update, cache = self.self_attention(self._pre_norm(x, self.self_norm), bias, inputs, hooks)
        x = self._add_residual(x, update, self.self_norm)
        if inputs.source:
            update = self.cross_attention(self._pre_norm(x, self.cross_norm), inputs, hooks)
            x = self._add_residual(x, update, self.cross_norm)
        update = self.feed_forward(self._pre_norm(x, self.feed_norm))
        return self._add_residual(x, update, self.feed_norm), cache

    def _pre_norm(self, x: Tensor, norm: nn.Module) -> Tensor:
        return norm(x) if self.shape.norm_first else x

    def _add_residual(self, x: Tensor, update: Tensor, norm: nn.Module) -> Tensor:
        x = x + (F.dropout(update, self.shape.dropout) if self.training else update)
        return x if self.shape.norm_first else norm(x)
