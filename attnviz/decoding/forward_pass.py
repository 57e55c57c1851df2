"""From the tensors of one batched pass to the records of one request."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from attnviz.decoding.prediction import Prediction
from attnviz.decoding.recorder import to_readonly_numpy
from attnviz.trace.pieces import Floats, Piece
from attnviz.trace.types import Record

CANDIDATE_COUNT = 10  # in a record
NO_VALUES = np.empty((0, 0), np.float32)  # in place of states that were not recorded


class RecordedValues:
    """By name, [row, layer, ...]. They stay on the device until a trace needs them."""

    def __init__(self, tensors: dict[str, Tensor]) -> None:
        self._tensors = tensors

    @cached_property
    def _arrays(self) -> dict[str, Floats]:
        return {name: to_readonly_numpy(self._tensors.pop(name)) for name in list(self._tensors)}

    def read(self, name: str, rows: slice, *last_axes: int | None) -> Floats | None:
        """These rows, with the last axes cut to these sizes. A part of the batch is copied, or
        one trace would keep the whole batch in memory."""
        if (array := self._arrays.get(name)) is None:
            return None
        index: Any = (rows, ..., *map(slice, last_axes))
        part: Floats = array[index]
        if part.size < array.size:
            part = part.copy()
            part.flags.writeable = False
        return part


class ForwardPass:
    """One call of the decoder, which fed `token_count` tokens to each row, from `step` on."""

    def __init__(
        self, values: dict[str, Tensor], prediction: Prediction, step: int, token_count: int
    ) -> None:
        self._values, self._step, self._token_count = RecordedValues(values), step, token_count
        # Not the prediction itself, whose [row, vocab] tensor is needed only for one step.
        self._top_ids = prediction.top_ids[:, :CANDIDATE_COUNT]
        self._top_log_probs = prediction.top_log_probs[:, :CANDIDATE_COUNT]

    def make_records(
        self,
        rows: slice,
        indices: Sequence[int],
        source_length: int,
        get_piece: Callable[[int], Piece],
    ) -> Iterator[Record]:
        """`indices` count the tokens fed to `rows`: row by row, and within a row by position."""
        count, read = self._token_count, self._values.read
        cross, decoder = (
            read("cross", rows, source_length),
            read("decoder", rows, self._step + count),
        )
        states, gate = read("states", rows), read("copy", rows)
        tokens = slice(rows.start * count, rows.stop * count)
        top_ids, log_probs = self._top_ids[tokens].tolist(), self._top_log_probs[tokens].copy()
        log_probs.flags.writeable = False
        for index in indices:
            row, t = divmod(index, count)
            yield Record(
                cross=None if cross is None else cross[row, :, :, t],
                decoder=None if decoder is None else decoder[row, :, :, t, : self._step + t + 1],
                copy_gate=None if gate is None else float(gate[row, 0, t, 0]),
                states=NO_VALUES if states is None else states[row, :, t],
                candidates=tuple(map(get_piece, top_ids[index])),
                log_probs=log_probs[index],
            )
