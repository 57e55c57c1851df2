"""Feeds one token to each row of a batch, and keeps the network's state between steps."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import torch
from torch import Tensor

from attnviz.decoding.prediction import Distributions
from attnviz.decoding.recorder import RecordingHooks
from attnviz.models.forward import get_device
from attnviz.models.interface import Network, State


class StepOutput(NamedTuple):
    distributions: Distributions
    recorded: dict[str, Tensor]

    @classmethod
    def from_logits(cls, logits: Tensor, recorder: RecordingHooks) -> "StepOutput":
        return cls(Distributions.from_logits(logits.flatten(0, 1)), recorder.collect())


class Stepper(Protocol):
    def step(
        self, parents: Sequence[int], tokens: Sequence[int], recorder: RecordingHooks
    ) -> StepOutput:
        """Row `i` continues row `parents[i]` of the last step, or that source at first."""

    def close(self) -> None:
        """After the last step."""


class EagerStepper:
    def __init__(self, network: Network, state: State, source_count: int) -> None:
        self._network, self._device = network, get_device(network)
        self._state: State | None = state
        self._row_count = source_count

    def step(
        self, parents: Sequence[int], tokens: Sequence[int], recorder: RecordingHooks
    ) -> StepOutput:
        assert self._state is not None
        if list(parents) != list(range(self._row_count)):
            self._state = self._state.select(parents)
        ids = torch.tensor(tokens, device=self._device)[:, None]
        logits, self._state = self._network.step(ids, self._state, recorder)
        self._row_count = len(parents)
        return StepOutput.from_logits(logits, recorder)

    def close(self) -> None:
        self._state = None
