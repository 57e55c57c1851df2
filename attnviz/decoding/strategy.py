"""What all strategies share: validated settings, a forced prefix, and step scores."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterable
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar

import numpy as np

from attnviz.decoding.candidates import Candidate, rank_all_tokens, rank_top_tokens
from attnviz.decoding.logits_processors import (
    apply_repetition_penalty,
    apply_token_constraints,
    get_banned_ids,
    renormalize,
)
from attnviz.decoding.prediction import Prediction
from attnviz.decoding.search import Branch, LengthConstraints, Output, Search
from attnviz.errors import InputError
from attnviz.limits import MAX_LENGTH, Range, check_characters
from attnviz.trace.pieces import Floats

# Yields its live branches and is sent the model's prediction for each. Returns its outputs.
Steps = Generator[list[Branch], Prediction, list[Branch]]


def number(default: float | None, allowed: Range, about: str, label: str = "") -> Any:
    """A setting that is checked when the strategy is made. The page offers a box for it."""
    return field(default=default, metadata={"range": allowed, "about": about, "label": label})


def validate_output(name: str, output: object) -> Output:
    if isinstance(output, str):
        return check_characters(name, output)
    if not isinstance(output, Iterable) or isinstance(output, bytes):
        raise InputError(f"The {name} must be text or a list of token ids.")
    return tuple(int(Range(0, 2**31, whole=True).check("A token id", id_)) for id_ in output)


@dataclass(frozen=True)
class Strategy(ABC):
    title: ClassVar[str] = ""  # its name in the page; by default, its key in `STRATEGIES`

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if "range" in setting.metadata and not (value is None and setting.default is None):
                checked = setting.metadata["range"].check(setting.name, value)
                object.__setattr__(self, setting.name, checked)

    @property
    def rows(self) -> int:
        """How many branches it keeps alive at once."""
        return 1

    @property
    def reads_states(self) -> bool:
        """Whether it reads `Prediction.states`, which a brief run does not otherwise record."""
        return False

    @property
    def length_exponent(self) -> float:
        """Outputs are ranked by their total over their length to this power."""
        return 0.0

    @abstractmethod
    def steps(self, search: Search) -> Steps: ...


@dataclass(frozen=True, kw_only=True)
class Chooser(Strategy):
    """A strategy that picks its own tokens."""

    prefix: Output | None = None
    min_length: int = number(0, Range(0, MAX_LENGTH, True), "Tokens before the end is allowed")
    no_repeat_ngram: int = number(
        0, Range(0, 20, True), "Never repeat a run of this many tokens", "No repeated n-gram"
    )
    repetition_penalty: float = number(1.0, Range(0.1, 10), "Above 1 discourages used tokens")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.prefix is not None:
            object.__setattr__(self, "prefix", validate_output("prefix", self.prefix))

    @abstractmethod
    def choose(self, search: Search, start: Branch) -> Steps:
        """Continue from `start`, which holds the prefix."""

    def steps(self, search: Search) -> Steps:
        if self.min_length > search.max_length:
            raise InputError(
                f"min_length is {self.min_length} but max_length is {search.max_length}. "
                "Lower the first or raise the second."
            )
        branch = Branch()
        for piece in search.encode_output("prefix", self.prefix or (), add_end=False):
            if branch.fate == "finished":
                raise InputError("The prefix goes on after the end token. Stop it there.")
            prediction = yield [branch]
            if self.reads_states:
                search.context_states.append(prediction.states)
            branch = search.extend(branch, piece, prediction.log_probs[0, piece.id], step_score=0)
        return (yield from self.choose(search, branch)) if branch.fate == "kept" else [branch]

    def step_scores(
        self,
        search: LengthConstraints,
        branches: list[Branch],
        prediction: Prediction,
        on_logits: bool = True,
    ) -> Floats:
        """Log-probabilities, [row, vocab], after penalties, with banned tokens at −∞.

        As in `transformers`, beam search penalises log-probabilities and the others logits.
        """
        scores, constraints = prediction.log_probs.copy(), search.constraints
        for row, offset, branch in zip(scores, prediction.offsets, branches, strict=True):
            input_ids = (*constraints.context, constraints.start, *branch.ids)
            apply_repetition_penalty(row, input_ids, self.repetition_penalty, offset * on_logits)
            banned_ids = self._get_banned_ids(search, branch)
            apply_token_constraints(row, banned_ids, search.get_forced_token(branch))
        return renormalize(scores) if constraints.renormalize_scores else scores

    def find_candidates(
        self,
        search: LengthConstraints,
        branches: list[Branch],
        prediction: Prediction,
        count: int,
        on_logits: bool = True,
    ) -> list[Candidate]:
        """The `count` best continuations, by a branch's total plus the step score.

        Usually the device's top-k decides it, and no [row, vocab] array is copied or ranked.
        """
        # One best token needs no total, whose rounding could make a tie.
        is_greedy = count == len(branches) == 1
        totals = np.array([0 if is_greedy else branch.total for branch in branches], np.float32)
        only_bans = self.repetition_penalty == 1 and not search.constraints.renormalize_scores
        if only_bans and search.get_forced_token(branches[0]) is None:
            banned_ids = [self._get_banned_ids(search, branch) for branch in branches]
            if candidates := rank_top_tokens(prediction, banned_ids, totals, count):
                return candidates
        scores = self.step_scores(search, branches, prediction, on_logits)
        return rank_all_tokens(prediction, scores, totals, count)

    def _get_banned_ids(self, search: LengthConstraints, branch: Branch) -> list[int]:
        input_ids = (*search.constraints.context, search.constraints.start, *branch.ids)
        return get_banned_ids(search.constraints, input_ids, self.no_repeat_ngram, self.min_length)
