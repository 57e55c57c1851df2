"""Diverse beam search with the Hamming penalty, Vijayakumar et al. 2016."""

from collections import Counter
from dataclasses import dataclass

from attnviz.decoding.candidates import Candidate
from attnviz.decoding.prediction import Prediction
from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategies.beam_search import (
    BeamState,
    make_length_penalty_setting,
    make_width_setting,
)
from attnviz.decoding.strategy import Chooser, Steps, number
from attnviz.errors import InputError
from attnviz.limits import MAX_WIDTH, Range


@dataclass(frozen=True)
class DiverseBeam(Chooser):
    """Split the beam into groups, each of which avoids the tokens that earlier groups just took.

    The penalty changes one step's ranking and is not added to a branch's total, so totals and
    scores are comparable between groups.
    """

    title = "Diverse beam search"

    width: int = make_width_setting(6)
    group_count: int = number(3, Range(1, MAX_WIDTH, True), "Groups that share the width", "Groups")
    diversity_penalty: float = number(
        1.0, Range(0, 100), "Subtracted for each earlier group's use of a token"
    )
    length_penalty: float = make_length_penalty_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.group_count > self.width:
            raise InputError(
                f"group_count is {self.group_count} but width is {self.width}, and each group "
                "needs a beam. Lower the first or raise the second."
            )

    @property
    def rows(self) -> int:
        return self.width

    @property
    def length_exponent(self) -> float:
        return self.length_penalty

    def choose(self, search: Search, start: Branch) -> Steps:
        width, remainder = divmod(self.width, self.group_count)
        beams = [
            BeamState(search, width + (group < remainder), self.length_penalty, [start])
            for group in range(self.group_count)
        ]
        while running := {group: beam for group, beam in enumerate(beams) if beam.is_running}:
            prediction = yield [branch for beam in running.values() for branch in beam.live]
            first_row, token_counts, groups = 0, Counter[int](), dict[Branch, list[int]]()
            for group, beam in running.items():
                rows = range(first_row, first_row + len(beam.live))
                first_row = rows.stop
                candidates = self._rank_candidates(beam, prediction.select(rows), token_counts)
                for branch in beam.advance(candidates):
                    if branch.fate != "pruned":
                        token_counts[branch.ids[-1]] += 1
                        groups.setdefault(branch, []).append(group)
            # A node has one choice: it counts as pruned only if no group kept it.
            for branch, indices in groups.items():
                search.update_choice(branch, fate=branch.fate, groups=tuple(indices))
        finished = dict.fromkeys(branch for beam in beams for branch in beam.finished)
        return sorted(finished, key=beams[0].compute_score, reverse=True)

    def _rank_candidates(
        self, beam: BeamState, prediction: Prediction, token_counts: Counter[int]
    ) -> list[Candidate]:
        """The best by total less penalty."""

        def compute_penalized_total(candidate: Candidate) -> float:
            total = beam.live[candidate.row].total + candidate.step_score
            return total - self.diversity_penalty * token_counts[candidate.token]

        # Enough that 2 × width of them have no penalty, so that no other token can outrank those.
        count = 2 * beam.width + len(token_counts) * len(beam.live)
        candidates = self.find_candidates(beam.search, beam.live, prediction, count, False)
        return sorted(candidates, key=compute_penalized_total, reverse=True)[: 2 * beam.width]
