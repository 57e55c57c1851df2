"""Computes several steps in one pass when an output copies its source.

A step is bound by reading the weights, so four tokens cost little more than one. The steps of
correct guesses are returned from that pass, and the rest are discarded: no result changes.
"""

from collections import deque
from collections.abc import Sequence

import torch

from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.prediction import Distributions
from attnviz.decoding.recorder import RecordingHooks
from attnviz.decoding.stepper import EagerStepper, StepOutput
from attnviz.models.interface import Network, State
from attnviz.models.prefixes import is_translation
from attnviz.models.transformer_state import TransformerState

GUESS_COUNT = 3
MIN_SOURCE_LENGTH = 80  # tokens; a shorter source has too little to copy
MAX_MATCH_LENGTH = 3


def can_speculate(state: State, plans: Sequence[DecodingPlan]) -> bool:
    """A guessed step would bypass the edits, so a plan must have none."""
    plan = plans[0]
    is_alone = len(plans) == 1 and not plan.edits and isinstance(state, TransformerState)
    model = plan.model
    can_copy = len(model.source) == len(model.target) and not is_translation(model, plan.text)
    return is_alone and can_copy and len(plan.source.ids) >= MIN_SOURCE_LENGTH


def guess_continuation(source: Sequence[int], fed: Sequence[int]) -> Sequence[int]:
    """What follows the longest suffix of `fed` in `source`, at its first occurrence."""
    ends = [index + 1 for index, token in enumerate(source) if token == fed[-1]]
    for length in range(2, min(MAX_MATCH_LENGTH, len(fed)) + 1):
        longer = [end for end in ends if end >= length and source[end - length] == fed[-length]]
        if not longer:
            break
        ends = longer
    return source[ends[0] : ends[0] + GUESS_COUNT] if ends else ()


class SpeculativeStepper(EagerStepper):
    """Guesses until a step has more than one row."""

    def __init__(self, network: Network, state: State, plan: DecodingPlan) -> None:
        super().__init__(network, state, 1)
        self._source, self._max_length = plan.source.ids, plan.max_length
        self._fed: list[int] | None = []  # None after a fork
        self._guessed: deque[tuple[int, StepOutput]] = deque()

    def step(
        self, parents: Sequence[int], tokens: Sequence[int], recorder: RecordingHooks
    ) -> StepOutput:
        fed = self._fed
        if self._guessed and fed and list(tokens) != [self._guessed[0][0]]:
            assert isinstance(self._state, TransformerState)
            self._state = self._state.truncate(len(fed))
            self._guessed.clear()
        if fed is None or len(tokens) > 1:
            self._fed = None
            return super().step(parents, tokens, recorder)
        fed += tokens
        if not self._guessed:
            guesses = guess_continuation(self._source, fed)[: self._max_length - len(fed)]
            self._feed_tokens([*tokens, *guesses], len(fed), recorder)
        return self._guessed.popleft()[1]

    def _feed_tokens(self, tokens: list[int], first_length: int, recorder: RecordingHooks) -> None:
        assert self._state is not None
        ids = torch.tensor([tokens], device=self._device)
        logits, self._state = self._network.step(ids, self._state, recorder)
        distributions, recorded = StepOutput.from_logits(logits, recorder)
        for index, token in enumerate(tokens):
            values = {name: value.narrow(-2, index, 1) for name, value in recorded.items()}
            if "decoder" in values:
                values["decoder"] = values["decoder"][..., : first_length + index]
            row = Distributions(*(each[index : index + 1] for each in distributions))
            copies = {name: value.clone() for name, value in values.items()}
            self._guessed.append((token, StepOutput(row, copies)))
