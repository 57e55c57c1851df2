"""The recurrent encoder-decoder. What sets its forms apart is the context, and where it enters.

- No attention (Sutskever et al. 2014, Cho et al. 2014): the context is one fixed vector.
- Bahdanau et al. 2015: the query is the state before the step, and the context enters the cell.
- Luong et al. 2015: the query is the state after the step, and the context enters only the output.
  Nothing is fed back, so every score function sees the very same states.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from attnviz.models.config import RecurrentConfig
from attnviz.models.hooks import AttentionOperands, Hooks, Kind, RecurrentInput, Side
from attnviz.models.interface import Network
from attnviz.models.linear import Linear
from attnviz.models.scores import SCORES
from attnviz.trace.types import Capabilities

CELLS = {"rnn": nn.RNN, "gru": nn.GRU, "lstm": nn.LSTM}


@dataclass(frozen=True)
class RecurrentState:
    # The sources. If there is only one, it is broadcast to all rows.
    ids: Tensor  # [row, source]
    values: Tensor  # [row, source, hidden]; with no attention, [row, 1, hidden]
    keys: Tensor
    lengths: Tensor
    padding: Tensor | None
    # The decoder.
    cells: tuple[Tensor, ...]  # for each layer, [h and an LSTM's c, 1, row, hidden]
    last: Tensor  # the top layer's latest output, [row, 1, hidden]

    def select(self, rows: Sequence[int]) -> Self:
        indices = torch.tensor(rows, device=self.last.device)
        ids, values, keys, lengths, padding = (
            self.ids, self.values, self.keys, self.lengths, self.padding,
        )  # fmt: skip
        if len(ids) > 1:
            ids, values, keys, lengths = (
                each.index_select(0, indices) for each in (ids, values, keys, lengths)
            )
            padding = None if padding is None else padding.index_select(0, indices)
        cells = tuple(cell.index_select(2, indices) for cell in self.cells)
        last = self.last.index_select(0, indices)
        return type(self)(ids, values, keys, lengths, padding, cells, last)


def _stack_state(last: Tensor | tuple[Tensor, ...]) -> Tensor:
    """An LSTM's state is a pair and the others' is one tensor. This gives all the same form."""
    return torch.stack(last) if isinstance(last, tuple) else last[None]


def _run_layer(rnn: nn.Module, x: Any, *start: Any) -> tuple[Any, Any]:
    """cuDNN's layers autocast to float16, whose gradients underflow, so they run in float32."""
    if not x.is_cuda:
        return rnn(x, *start)
    with torch.autocast("cuda", enabled=False):
        return rnn(x.float(), *start)


def _encode_padded(rnn: nn.Module, x: Tensor, lengths: Tensor) -> tuple[Tensor, Any]:
    """Each row must end, and its backward direction start, at its own last token."""
    if x.is_cuda:
        packed = pack_padded_sequence(x, lengths.cpu(), batch_first=True, enforce_sorted=False)
        output, last = _run_layer(rnn, packed)
        return pad_packed_sequence(output, batch_first=True, total_length=x.shape[1])[0], last
    # On the CPU a packed sequence's gradient costs its length squared, so group rows by length.
    outputs, lasts = [], []
    for length in lengths.unique().tolist():
        output, last = rnn(x[lengths == length, :length])
        outputs.append(F.pad(output, (0, 0, 0, x.shape[1] - length)))
        lasts.append(_stack_state(last))
    rows = lengths.argsort(stable=True).argsort()
    return torch.cat(outputs)[rows], torch.cat(lasts, dim=2)[:, :, rows].unbind()


def _step_layer(rnn: nn.Module, x: Tensor, cell: Tensor) -> tuple[Tensor, Any]:
    # For one token, call the cell: the module would lay out its weights again at each step.
    is_direct = x.shape[1] == 1 and not (rnn._forward_hooks or rnn._forward_pre_hooks)
    if isinstance(rnn, nn.LSTM) and is_direct:
        h, c = torch.lstm_cell(x.squeeze(1), cell.squeeze(1).unbind(), *rnn.all_weights[0])
        return h[:, None], (h[None], c[None])
    if isinstance(rnn, nn.GRU) and is_direct:
        h = torch.gru_cell(x.squeeze(1), cell.flatten(0, 2), *rnn.all_weights[0])
        return h[:, None], h[None]
    return _run_layer(rnn, x, cell.unbind() if len(cell) == 2 else cell[0])


class Attention(nn.Module):
    """One score function with its own output projection."""

    def __init__(self, score: str, config: RecurrentConfig) -> None:
        super().__init__()
        self.score = SCORES[score](config)
        self.combine = nn.Linear(2 * config.hidden, config.hidden)

    def forward(self, s: Tensor, state: RecurrentState, hooks: Hooks) -> Tensor:
        """The weights, [row, target, source]."""
        query, positions = self.score.query(s), torch.arange(state.ids.shape[1], device=s.device)
        bias = self.score.bias(s, positions, state.lengths, hooks)
        hooks.on_operands(
            "cross", 0, AttentionOperands(self.score, query, state.keys, state.values, bias)
        )
        scores = self.score(query, state.keys)
        if bias is not None:
            scores = scores + bias
        if state.padding is not None:
            scores = scores.masked_fill(state.padding[:, None], -math.inf)
        return hooks.attend("cross", 0, scores[:, None])[:, 0]


class Recurrent(Network):
    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()
        self.config, self.trained_scores = config, config.scores
        self.capabilities = Capabilities(cross_attention=bool(config.scores), gates=True)
        hidden, cell, both = config.hidden, CELLS[config.cell], config.bidirectional
        input_size = 2 * hidden if config.attention == "bahdanau" or not config.scores else hidden
        self.embedding = nn.Embedding(config.vocab, hidden)
        self.embedding_norm = nn.LayerNorm(hidden)
        self.encoder = nn.ModuleList(
            cell(hidden, hidden // 2 if both else hidden, batch_first=True, bidirectional=both)
            for _ in range(config.layers)
        )
        self.decoder = nn.ModuleList(
            cell(hidden if layer else input_size, hidden, batch_first=True)
            for layer in range(config.layers)
        )
        self.packed_cells: Sequence[
            Callable[[Tensor, Tensor], tuple[Tensor, Any]]
        ] = ()  # see backends/packed.py
        self.output = Linear(hidden, config.vocab)
        self.output.weight = cast(nn.Parameter, self.embedding.weight)
        self.dropout = nn.Dropout(config.dropout)
        nn.init.normal_(self.embedding.weight, std=hidden**-0.5)
        nn.init.constant_(self.embedding_norm.weight, 0.5)  # about the size of a cell's output
        if config.scores:
            self.attention = nn.ModuleDict({s: Attention(s, config) for s in config.scores})
            self.encoder_norm = nn.LayerNorm(hidden)
            nn.init.constant_(self.encoder_norm.weight, 0.25)  # or sᵀh would saturate the softmax
        else:
            parts = config.layers * (2 if config.cell == "lstm" else 1)
            self.summarise = nn.Linear(parts * hidden, hidden)
            self.combine = nn.Linear(2 * hidden, hidden)
        if config.copy_gate:
            self.gate = nn.Linear(3 * hidden, 1)

    def encode(self, source: Tensor, padding: Tensor | None, hooks: Hooks) -> RecurrentState:
        lengths = (torch.ones_like(source) if padding is None else ~padding).sum(dim=1)
        x = self._embed(source, "encoder", hooks)
        cells = []
        for layer, rnn in enumerate(self.encoder):
            hooks.on_recurrent_input(
                "encoder", layer, RecurrentInput(rnn, x, backwards=self.config.reverse_source)
            )
            output, last = self._run_encoder_layer(rnn, x, lengths, padding)
            # The residual keeps each state about its own word, so that attention aligns.
            x = x + self.dropout(output)
            if rnn is self.encoder[-1] and self.config.scores:
                x = self.encoder_norm(x)
            hooks.on_states("encoder", layer, x)
            cells.append(torch.cat(last.split(1, dim=1), dim=-1))  # the directions side by side
        if self.config.scores:
            values, keys = x, self._get_attention(hooks).score.keys(x)
        else:
            vector = torch.cat(cells)[:, 0].transpose(0, 1)  # [row, part, hidden]
            hooks.on_extra("vector", vector)
            values = keys = torch.tanh(self.summarise(vector.flatten(1)))[:, None]
        top = cells[-1][0].transpose(0, 1)
        return RecurrentState(source, values, keys, lengths, padding, tuple(cells), top)

    def step(
        self, tokens: Tensor, state: RecurrentState, hooks: Hooks
    ) -> tuple[Tensor, RecurrentState]:
        x = self._embed(tokens, "decoder", hooks)
        if not self.config.scores:
            context = state.values.expand_as(x)
            s, state = self._run_decoder_layers(torch.cat([x, context], dim=-1), state, hooks)
            return self._compute_logits(self.combine, context, s), state

        attention = self._get_attention(hooks)
        if self.config.attention == "luong":
            s, state = self._run_decoder_layers(x, state, hooks)
            weights = attention(s, state, hooks)
            context = weights @ state.values
        else:
            steps = []
            for token in x.split(1, dim=1):
                weights = attention(state.last, state, hooks)
                context = weights @ state.values
                s, state = self._run_decoder_layers(
                    torch.cat([token, context], dim=-1), state, hooks
                )
                steps.append((weights, context, s))
            weights, context, s = (torch.cat(each, dim=1) for each in zip(*steps, strict=True))
        logits = self._compute_logits(attention.combine, context, s)
        if self.config.copy_gate:
            gate = torch.sigmoid(self.gate(torch.cat([context, s, x], dim=-1)))
            hooks.on_extra("copy", gate)
            logits = _mix_copy_distribution(logits, gate, weights, state.ids)
        return logits, state

    def get_formula(self, score: str) -> str:
        if not score:
            return "no attention, so no score function"
        when = "before" if self.config.attention == "bahdanau" else "after"
        return f"{SCORES[score].formula};  s: the state {when} the step"

    def count_heads(self, kind: Kind) -> tuple[int, int]:
        return (1, 1) if kind == "cross" and self.config.scores else (0, 0)

    def _run_encoder_layer(
        self, rnn: nn.Module, x: Tensor, lengths: Tensor, padding: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """One encoder layer. Its outputs keep the source's order, whichever way it reads."""
        if self.config.reverse_source:
            order = (lengths[:, None] - 1 - torch.arange(x.shape[1], device=x.device)) % x.shape[1]
            x = x.take_along_dim(order[..., None], dim=1)
        output, last = _run_layer(rnn, x) if padding is None else _encode_padded(rnn, x, lengths)
        if self.config.reverse_source:
            output = output.take_along_dim(order[..., None], dim=1)
        return output, _stack_state(last)

    def _run_decoder_layers(
        self, x: Tensor, state: RecurrentState, hooks: Hooks
    ) -> tuple[Tensor, RecurrentState]:
        cells = []
        for layer, (rnn, cell) in enumerate(zip(self.decoder, state.cells, strict=True)):
            hooks.on_recurrent_input("decoder", layer, RecurrentInput(rnn, x, cell))
            packed = self.packed_cells and x.shape[1] == 1
            output, last = (
                self.packed_cells[layer](x, cell) if packed else _step_layer(rnn, x, cell)
            )
            x = x + output if layer else output
            hooks.on_states("decoder", layer, x)
            cells.append(_stack_state(last))
        return x, replace(state, cells=tuple(cells), last=x[:, -1:])

    def _compute_logits(self, combine: nn.Linear, context: Tensor, s: Tensor) -> Tensor:
        """Luong et al. 2015, equations 5 and 6."""
        attended = torch.tanh(combine(self.dropout(torch.cat([context, s], dim=-1))))
        return self.output(self.dropout(attended))

    def _get_attention(self, hooks: Hooks) -> Attention:
        return cast(Attention, self.attention[hooks.score])

    def _embed(self, tokens: Tensor, side: Side, hooks: Hooks) -> Tensor:
        # The hook follows the norm, which ignores scale: before it, input × gradient is always 0.
        return self.dropout(hooks.on_embeddings(side, self.embedding_norm(self.embedding(tokens))))


def _mix_copy_distribution(logits: Tensor, gate: Tensor, weights: Tensor, source: Tensor) -> Tensor:
    """log[(1 − g) P(w) + g Σ of the attention on w]. See et al. 2017, equation 9."""
    logits, gate, weights = logits.float(), gate.float(), weights.float()
    generated = (1 - gate) * logits.softmax(dim=-1)
    mixed = generated.scatter_add(-1, source[:, None].expand_as(weights), gate * weights)
    return mixed.clamp_min(1e-30).log()
