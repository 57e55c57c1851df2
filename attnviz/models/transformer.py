"""The Transformer of Vaswani et al. 2017. Its shape makes it T5, BART or Marian."""

import math
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnviz.models.config import TransformerConfig
from attnviz.models.hooks import Hooks, Kind, Side
from attnviz.models.interface import Network
from attnviz.models.layers import Layer, make_norm
from attnviz.models.linear import Linear
from attnviz.models.positions import RelativeBias, compute_sinusoids
from attnviz.models.row_layout import RowLayout
from attnviz.models.scores import HEAD_SCORES
from attnviz.models.shape import StackShape, TransformerShape
from attnviz.models.transformer_state import StepInputs, TransformerState
from attnviz.trace.types import Capabilities


def to_additive_mask(mask: Tensor) -> Tensor:
    return torch.where(mask, -math.inf, 0.0)


class Stack(nn.Module):
    """The encoder or the decoder."""

    def __init__(self, shape: StackShape, side: Side) -> None:
        super().__init__()
        self.shape, self.side = shape, side
        self.embedding = nn.Parameter(torch.empty(shape.vocab, shape.hidden))
        if shape.positions == "relative":
            self.relative = RelativeBias(shape, bidirectional=side == "encoder")
        elif shape.positions == "table":
            self.positions = nn.Parameter(torch.empty(shape.max_positions, shape.hidden))
        else:
            table = compute_sinusoids(torch.arange(shape.max_positions), shape.hidden)
            self.register_buffer("positions", table, persistent=False)
        self.embedding_norm = make_norm(shape) if shape.embedding_norm else nn.Identity()
        self.layers = nn.ModuleList(Layer(shape, side, layer) for layer in range(shape.layers))
        self.final_norm = make_norm(shape) if shape.final_norm else nn.Identity()

    def forward(
        self, tokens: Tensor, inputs: StepInputs, hooks: Hooks
    ) -> tuple[Tensor, tuple[Any, ...]]:
        """The last layer's states, and for the decoder each layer's updated cache."""
        shape, positions, key_positions = self.shape, inputs.positions, inputs.key_positions
        bias = inputs.padding if self.side == "encoder" else None
        if inputs.is_causal:
            bias = to_additive_mask(key_positions > positions[:, None])
        x = (
            hooks.on_embeddings(self.side, F.embedding(tokens, self.embedding))
            * shape.embedding_scale
        )
        if shape.positions == "relative":
            relative = self.relative(positions, key_positions)
            bias = relative if bias is None else bias + relative
        else:
            x = x + self.positions.index_select(0, positions)
        x = F.dropout(self.embedding_norm(x), shape.dropout, self.training)

        caches = []
        for index, layer in enumerate(self.layers):
            x, cache = layer(x, bias, inputs, hooks)
            if index == shape.layers - 1:
                x = self.final_norm(x)
            hooks.on_states(self.side, index, x)
            if self.side == "decoder":
                caches.append(cache)
        return x, tuple(caches)


class Transformer(Network):
    """Its weights start unset. Use `from_config`, or fill them from a checkpoint."""

    capabilities = Capabilities(cross_attention=True, self_attention=True, positions=True)

    def __init__(self, shape: TransformerShape) -> None:
        super().__init__()
        self.shape, encoder, decoder = shape, shape.encoder, shape.decoder
        self.trained_scores = (decoder.score,)
        self.untrained_scores = tuple(name for name in HEAD_SCORES if name != decoder.score)
        self.encoder, self.decoder = Stack(encoder, "encoder"), Stack(decoder, "decoder")
        self.output = Linear(decoder.hidden, decoder.vocab, shape.output_bias)

    @classmethod
    def from_config(cls, config: TransformerConfig, max_positions: int) -> "Transformer":
        """As in the paper: sinusoids, and one matrix for both embeddings and the output."""
        encoder = StackShape(
            **config.model_dump(exclude={"family", "encoder_layers", "decoder_layers"}),
            layers=config.encoder_layers,
            head_size=config.hidden // config.heads,
            positions="sinusoidal",
            max_positions=max_positions,
            final_norm=True,
            embedding_scale=math.sqrt(config.hidden),
        )
        network = cls(TransformerShape(encoder, replace(encoder, layers=config.decoder_layers)))
        for module in network.modules():
            if isinstance(module, Linear):
                nn.init.kaiming_uniform_(module.weight, a=math.sqrt(5))  # as torch's own layer
        network.output.weight = network.decoder.embedding = network.encoder.embedding
        nn.init.normal_(network.output.weight, std=config.hidden**-0.5)
        return network

    def encode(self, source: Tensor, padding: Tensor | None, hooks: Hooks) -> TransformerState:
        mask = None if padding is None else to_additive_mask(padding[:, None, None])
        positions = torch.arange(source.shape[1], device=source.device)
        inputs = StepInputs(positions, positions, False, RowLayout.from_count(len(source)), mask)
        x = self.encoder(source, inputs, hooks)[0]
        memories = (
            cast(Layer, layer).cross_attention.project_key_value(x) for layer in self.decoder.layers
        )
        return TransformerState(tuple(memories), mask, inputs.layout)

    def step(
        self, tokens: Tensor, state: TransformerState, hooks: Hooks
    ) -> tuple[Tensor, TransformerState]:
        inputs = state.prepare_step(tokens.shape[1])
        x, kv_cache = self.decoder(tokens, inputs, hooks)
        return self.compute_logits(x), state.advance(inputs, kv_cache)

    def compute_logits(self, x: Tensor) -> Tensor:
        """From decoder states that have passed the final norm."""
        return self.output(x * self.shape.output_scale)

    def compute_lens_logits(self, states: Tensor) -> Tensor:
        return self.compute_logits(self.decoder.final_norm(states))

    def get_formula(self, score: str) -> str:
        return HEAD_SCORES[score][1]

    def count_heads(self, kind: Kind) -> tuple[int, int]:
        stack = self.shape.encoder if kind == "encoder" else self.shape.decoder
        return stack.layers, stack.heads
