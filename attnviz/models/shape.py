"""The choices that set one Transformer's encoder or decoder apart from another's."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class StackShape:
    vocab: int
    hidden: int
    layers: int
    heads: int
    head_size: int
    feed_forward: int
    activation: str
    positions: Literal["sinusoidal", "table", "relative"]
    max_positions: int  # a table's rows, or the distance at which relative positions stop differing
    buckets: int = 32  # of relative positions
    gated: bool = False  # the feed-forward network multiplies two projections
    bias: bool = True
    score: str = "scaled"
    norm: Literal["layer", "rms"] = "layer"
    norm_eps: float = 1e-5
    norm_first: bool = False
    final_norm: bool = False
    embedding_norm: bool = False
    embedding_scale: float = 1.0
    dropout: float = 0.0


@dataclass(frozen=True)
class TransformerShape:
    encoder: StackShape
    decoder: StackShape
    output_scale: float = 1.0
    output_bias: bool = False
