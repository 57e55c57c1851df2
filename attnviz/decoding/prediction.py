"""The distribution over the next token. It stays on the device until a strategy reads it."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from attnviz.decoding.recorder import to_readonly_numpy
from attnviz.decoding.topk import blockwise_topk
from attnviz.errors import InputError
from attnviz.trace.pieces import Floats

TOP_COUNT = 16  # for each row; all that greedy search and beams up to width 8 usually read


class Distributions(NamedTuple):
    """Of every row of one pass, on the device."""

    log_probs: Tensor  # [row, vocab]
    offsets: Tensor  # [row]; adding them gives the logits
    top_ids: Tensor  # [row, TOP_COUNT], the most probable first
    top_log_probs: Tensor

    @classmethod
    def from_logits(cls, logits: Tensor) -> "Distributions":
        log_probs = logits.log_softmax(dim=-1)
        values, ids = blockwise_topk(log_probs, TOP_COUNT)
        return cls(log_probs, logits.gather(1, ids[:, :1])[:, 0] - values[:, 0], ids, values)


class Prediction:
    """What follows some prefixes. `log_probs` and `offsets` are copied to the host on first use."""

    def __init__(
        self,
        distributions: Distributions,
        rows: Sequence[int],
        top_ids: NDArray[np.int64],
        top_log_probs: Floats,
        states: Tensor | None,
    ) -> None:
        self._states = states  # [row, layer, 1, hidden]
        self._distributions, self._rows = distributions, rows  # of the whole pass
        self.top_ids, self.top_log_probs = top_ids, top_log_probs

    @classmethod
    def from_distributions(
        cls, distributions: Distributions, states: Tensor | None = None
    ) -> "Prediction":
        top_ids, top_log_probs = distributions.top_ids, distributions.top_log_probs
        return cls(
            distributions,
            range(len(top_ids)),
            top_ids.cpu().numpy(),
            to_readonly_numpy(top_log_probs),
            states,
        )

    @cached_property
    def log_probs(self) -> Floats:
        """[row, vocab]"""
        return to_readonly_numpy(self._distributions.log_probs[_to_index(self._rows)])

    @cached_property
    def offsets(self) -> Floats:
        """[row]; adding them gives the logits."""
        return to_readonly_numpy(self._distributions.offsets[_to_index(self._rows)])

    @cached_property
    def states(self) -> Floats:
        """The decoder's last layer at each prefix's last token, [row, hidden]."""
        if self._states is None:
            raise InputError("This strategy needs hidden states, and the model gives none.")
        return to_readonly_numpy(self._states[_to_index(self._rows), -1, 0])

    def select(self, rows: Sequence[int]) -> "Prediction":
        index = _to_index(rows)
        return Prediction(
            self._distributions,
            [self._rows[row] for row in rows],
            self.top_ids[index],
            self.top_log_probs[index],
            self._states,
        )


def _to_index(rows: Sequence[int]) -> slice | list[int]:
    """A slice if possible, which gives a view instead of a copy."""
    first, listed = rows[0], list(rows)
    is_contiguous = listed == list(range(first, first + len(rows)))
    return slice(first, first + len(rows)) if is_contiguous else listed
