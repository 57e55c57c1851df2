"""What decoding and training ask of every model: encode, step, select rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Protocol, Self

from torch import Tensor, nn

from attnviz.models.hooks import Hooks, Kind
from attnviz.trace.pieces import Piece
from attnviz.trace.types import Capabilities


class State(Protocol):
    """All that a network needs to continue some prefixes.

    The one from `encode` can be stepped any number of times. A later one is good for one step.
    """

    def select(self, rows: Sequence[int]) -> Self:
        """These prefixes, in this order. Each keeps its own source."""


class Tokenizer(Protocol):
    """One side of a model. Encoding adds the model's special tokens."""

    def __len__(self) -> int: ...

    def encode_ids(self, text: str) -> list[int]: ...

    def encode(self, text: str) -> tuple[Piece, ...]: ...

    def get_piece(self, id_: int, before: Sequence[int] = ()) -> Piece: ...


class Network(nn.Module, ABC):
    capabilities: Capabilities
    trained_scores: tuple[str, ...]
    untrained_scores: tuple[str, ...] = ()
    copied_bytes_per_token = 0  # of a cache that holds each row's source and prefix separately

    @abstractmethod
    def encode(self, source: Tensor, padding: Tensor | None, hooks: Hooks) -> State:
        """Read `source`, [row, source]. `padding` is true at the padding that ends short rows."""

    @abstractmethod
    def step(self, tokens: Tensor, state: Any, hooks: Hooks) -> tuple[Tensor, State]:
        """Feed `tokens`, [row, n]. Gives the logits of what follows each, [row, n, vocab]."""

    def compute_lens_logits(self, states: Tensor) -> Tensor:
        """The logits if these states, [target, hidden], were the last decoder layer's output.

        Required with `capabilities.self_attention`.
        """
        raise NotImplementedError

    @abstractmethod
    def get_formula(self, score: str) -> str:
        """A score function as the page shows it."""

    @abstractmethod
    def count_heads(self, kind: Kind) -> tuple[int, int]:
        """How many layers have this kind of attention, and how many heads each."""
