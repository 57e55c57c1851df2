"""Lexically constrained beam search with dynamic beam allocation, Post and Vilar 2018."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from attnviz.decoding.candidates import Candidate, rank_all_tokens
from attnviz.decoding.phrases import (
    Phrase,
    Progress,
    encode_phrase,
    measure_progress,
    validate_phrases,
)
from attnviz.decoding.prediction import Prediction
from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategies.beam_search import (
    BeamState,
    make_length_penalty_setting,
    make_width_setting,
)
from attnviz.decoding.strategy import Chooser, Steps
from attnviz.errors import InputError


@dataclass(frozen=True)
class ConstrainedBeam(Chooser):
    """Beam search for an output that contains every phrase.

    A *bank* is the candidates that lack the same number of phrase tokens. The banks share the
    width, so that a prefix with an improbable phrase does not compete with those without it.
    """

    title = "Constrained beam search"

    phrases: Sequence[str] = field(
        metadata={"label": "Must contain", "about": "Words or phrases, separated by commas"}
    )
    width: int = make_width_setting(4)
    length_penalty: float = make_length_penalty_setting()

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "phrases", validate_phrases(self.phrases))

    @property
    def rows(self) -> int:
        return self.width

    @property
    def length_exponent(self) -> float:
        return self.length_penalty

    def steps(self, search: Search) -> Steps:
        outputs = yield from super().steps(search)
        # A prefix that ends the output skips `choose`.
        if not outputs or self._measure_prefix(search, outputs[0]).missing:
            raise InputError(
                "No output that the search reached has every phrase. Shorten the prefix, set "
                "no_repeat_ngram to 0, or raise width or max_length."
            )
        return outputs

    def choose(self, search: Search, start: Branch) -> Steps:
        progress = {start.node: self._measure_prefix(search, start)}
        token_count = len(start.ids) + progress[start.node].remaining_count
        token_count += not start.ids and search.constraints.forced_first is not None
        if token_count > _get_token_budget(search):
            token_count += search.max_length - _get_token_budget(search)
            raise InputError(
                f"An output with these phrases needs {token_count:,} tokens and max_length is "
                f"{search.max_length}. Remove a phrase or raise max_length."
            )
        if start.ids:
            search.update_choice(start, bank=progress[start.node].remaining_count)
        beam = BeamState(search, self.width, self.length_penalty, [start])
        while beam.is_running:
            prediction = yield beam.live
            live_progress = [progress[branch.node] for branch in beam.live]
            candidates = self._propose_candidates(beam, prediction, live_progress)
            ordered = _interleave_banks(candidates)
            for candidate, branch in zip(ordered, beam.advance(ordered), strict=True):
                progress[branch.node] = candidates[candidate]
                search.update_choice(branch, bank=candidates[candidate].remaining_count)
        return beam.finished

    def _measure_prefix(self, search: Search, branch: Branch) -> Progress:
        phrases = [encode_phrase(search.tree_builder.model, text) for text in self.phrases]
        progress = _measure_output(search, phrases, ())
        for length in range(1, len(branch.ids) + 1):
            progress = _measure_output(search, progress.missing, branch.ids[:length])
        return progress

    def _propose_candidates(
        self, beam: BeamState, prediction: Prediction, progress: Sequence[Progress]
    ) -> dict[Candidate, Progress]:
        """The best overall, and each branch's best token and next phrase tokens; best first."""
        search, live = beam.search, beam.live
        scores = self.step_scores(search, live, prediction, on_logits=False)
        for row, state in enumerate(progress):
            if state.missing:
                scores[row, list(search.constraints.ends)] = -np.inf
        totals = np.array([branch.total for branch in live], np.float32)
        candidates = rank_all_tokens(prediction, scores, totals, 2 * self.width)
        candidates += [
            Candidate(row, token, prediction.log_probs.item(row, token), scores.item(row, token))
            for row, state in enumerate(progress)
            for token in (int(scores[row].argmax()), *state.next_ids)
            if scores[row, token] > -np.inf
        ]
        feasible = {}
        for each in sorted(candidates, key=lambda each: -live[each.row].total - each.step_score):
            ids = (*live[each.row].ids, each.token)
            state = _measure_output(search, progress[each.row].missing, ids)
            if not state.missing or len(ids) + state.remaining_count <= _get_token_budget(search):
                feasible[each] = state
        return feasible


def _get_token_budget(search: Search) -> int:
    """The length within which the phrases must be complete."""
    return search.max_length - (search.constraints.forced_last is not None)


def _measure_output(search: Search, phrases: Sequence[Phrase], ids: tuple[int, ...]) -> Progress:
    return measure_progress(phrases, ids[ids[:1] == (search.constraints.forced_first,) :])


def _interleave_banks(candidates: dict[Candidate, Progress]) -> list[Candidate]:
    """Each bank's best, then each bank's second, and so on; the most complete bank goes first."""
    bank_sizes, keys = Counter[int](), {}
    for candidate, progress in candidates.items():
        bank = progress.remaining_count
        keys[candidate] = bank_sizes[bank], bank
        bank_sizes[bank] += 1
    return sorted(candidates, key=keys.__getitem__)
