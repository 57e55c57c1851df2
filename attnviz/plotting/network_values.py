"""The values that the network diagram shows for one step."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from attnviz.trace.pieces import Floats, Piece
from attnviz.trace.types import Hypothesis, Trace

Wiring = Literal["fixed vector", "bahdanau", "luong", "transformer", "decoder-only"]


@dataclass(frozen=True, eq=False)
class AttentionValues:
    """Of one head."""

    layer: int
    head: int
    query: Floats  # [size]
    scores: Floats  # [source]
    weights: Floats  # [source], after any edits
    context: Floats  # [size]


@dataclass(frozen=True, eq=False)
class NetworkValues:
    trace: Trace
    path: Hypothesis
    step: int
    wiring: Wiring
    attention: AttentionValues | None  # None for a fixed vector
    cell_name: str = ""  # of a recurrent network: LSTM, GRU or RNN
    direction: Literal["forward", "backward", "both"] = "both"  # in which its encoder reads

    @property
    def has_layers(self) -> bool:
        return self.wiring in ("transformer", "decoder-only")

    def list_keys(self) -> tuple[Piece, ...]:
        """The tokens that the step attends to. A decoder-only model also reads its own output."""
        outputs = self.path.pieces[: self.step] if self.wiring == "decoder-only" else ()
        return *self.trace.source.pieces, *outputs

    def get_key_states(self) -> Floats | None:
        """The states from which the keys are computed, [key, hidden]. A decoder-only model's first
        layer reads the embeddings, which are not recorded."""
        if self.wiring != "decoder-only" or not self.attention:
            return self.trace.encoder_states[-1]
        if (layer := self.attention.layer - 1) < 0:
            return None
        outputs = self.path.decoder_states[layer, 1 : self.step + 1]
        return np.concatenate([self.trace.encoder_states[layer], outputs])

    def get_decoder_state(self, step: int, layer: int = -1) -> Floats:
        return self.path.records[step].states[layer]
