"""Hooks: the sites at which a run reads or replaces a network's values."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from torch import Tensor, nn

Kind = Literal["encoder", "decoder", "cross"]
Side = Literal["encoder", "decoder"]
Product = Callable[[Tensor, Tensor], Tensor]


class AttentionOperands(NamedTuple):
    """weights = softmax(score(query, keys) + bias), and the context is weights @ values."""

    score: Product
    query: Tensor  # [row, head, target, size]; a recurrent model has no head axis
    keys: Tensor  # [row, head, source, size]
    values: Tensor
    bias: Tensor | None


class RecurrentInput(NamedTuple):
    """What a recurrent layer is about to read."""

    rnn: nn.Module
    inputs: Tensor  # [row, position, size], in the text's order
    start: Tensor | None = None  # [h and an LSTM's c, 1, row, hidden]; zeros if None
    backwards: bool = False


class Hooks:
    """Travels through one run. A network hands it every value worth seeing.

    This one keeps nothing, which suits training; decoding passes a subclass that records.
    """

    window: int | None = None  # in place of the `local` score's own

    def __init__(self, score: str) -> None:
        self.score = score

    def on_embeddings(self, side: Side, embeddings: Tensor) -> Tensor:
        """The tokens' embeddings, [row, position, hidden], before any scale or position."""
        return embeddings

    def on_operands(self, kind: Kind, layer: int, operands: AttentionOperands) -> None:
        """What an attention layer is about to work with."""

    def on_recurrent_input(self, side: Side, layer: int, reading: RecurrentInput) -> None:
        """Enough to work out a recurrent layer's gates."""

    def attend(self, kind: Kind, layer: int, scores: Tensor) -> Tensor:
        """Scores to weights, both [row, head, target, source]."""
        return scores.softmax(dim=-1)

    def attend_jointly(self, layer: int, scores: Tensor, prompt_width: int) -> Tensor:
        """A decoder-only model's one softmax: `prompt_width` columns, then the output so far."""
        return self.attend("cross", layer, scores)

    def on_states(self, side: Side, layer: int, states: Tensor) -> None:
        """A layer's output, [row, position, hidden]."""

    def on_extra(self, name: str, value: Tensor) -> None:
        """Something that only some networks have, [row, position, size]."""
