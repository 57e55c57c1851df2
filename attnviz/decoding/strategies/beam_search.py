"""Beam search, with the ranking and stopping rules of `transformers`."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from attnviz.decoding.candidates import Candidate
from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategy import Chooser, Steps, number
from attnviz.errors import InputError
from attnviz.limits import MAX_WIDTH, Range
from attnviz.trace.types import Fate, apply_length_penalty

EarlyStopping = bool | Literal["never"]


def make_width_setting(default: int) -> Any:
    return number(default, Range(1, MAX_WIDTH, True), "Prefixes kept at each step", "Beam width")


def make_length_penalty_setting() -> Any:
    return number(1.0, Range(-10, 10), "Larger favours longer outputs")


@dataclass
class BeamState:
    """The live and the finished branches of one beam."""

    search: Search
    width: int
    length_penalty: float
    live: list[Branch]
    early_stopping: EarlyStopping = False
    finished: list[Branch] = field(default_factory=list)  # best first

    @property
    def is_running(self) -> bool:
        """False once the live branches are discarded. Only "never" proves that none could win."""
        if not self.live or len(self.finished) < self.width:
            return bool(self.live)
        if self.early_stopping and self.early_stopping != "never":
            return False
        length = len(self.live[0].ids)
        if self.early_stopping == "never" and self.length_penalty > 0:
            length = self.search.max_length
        total = max(branch.total for branch in self.live)
        best_score = apply_length_penalty(total, length, self.length_penalty)
        return best_score > self.compute_score(self.finished[-1])

    def compute_score(self, branch: Branch) -> float:
        return apply_length_penalty(branch.total, len(branch.ids), self.length_penalty)

    def advance(self, candidates: Iterable[Candidate], records_pruned: bool = True) -> list[Branch]:
        """Extend `live` by `candidates`, which are best first. Returns the recorded branches."""
        parents, self.live, branches = self.live, [], []
        for rank, (row, token, log_prob, step_score) in enumerate(candidates):
            fate: Fate = self.search.get_fate(parents[row], token)
            # Keep a branch until the beam is full. It may end only from the top `width` ranks.
            if (len(self.live) if fate == "kept" else rank) >= self.width:
                if not records_pruned:
                    continue
                fate = "pruned"
            branches.append(self.search.extend(parents[row], token, log_prob, step_score, fate))
            if fate != "pruned":
                (self.live if fate == "kept" else self.finished).append(branches[-1])
        self.finished = sorted(self.finished, key=self.compute_score, reverse=True)[: self.width]
        return branches


@dataclass(frozen=True)
class Beam(Chooser):
    """Keep the `width` best prefixes at every step."""

    title = "Beam search"

    width: int = make_width_setting(4)
    length_penalty: float = make_length_penalty_setting()
    early_stopping: EarlyStopping = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.early_stopping not in (True, False, "never"):
            raise InputError(
                f"early_stopping must be true, false or 'never', not {self.early_stopping!r}."
            )

    @property
    def rows(self) -> int:
        return self.width

    @property
    def length_exponent(self) -> float:
        return self.length_penalty

    def choose(self, search: Search, start: Branch) -> Steps:
        beam = BeamState(search, self.width, self.length_penalty, [start], self.early_stopping)
        while beam.is_running:
            prediction = yield beam.live
            # Twice the width, so that enough continue if half of them end.
            candidates = self.find_candidates(search, beam.live, prediction, 2 * self.width, False)
            beam.advance(candidates, search.records_pruned)
        return beam.finished
