"""Contrastive search, Su et al. 2022."""

from dataclasses import dataclass

import numpy as np

from attnviz.decoding.candidates import Candidate, rank_all_tokens
from attnviz.decoding.logits_processors import renormalize
from attnviz.decoding.prediction import Prediction
from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategy import Chooser, Steps, number
from attnviz.limits import MAX_WIDTH, Range
from attnviz.trace.pieces import Floats
from attnviz.trace.types import Fate


def _normalize_states(states: Floats) -> Floats:
    return states / np.linalg.norm(states, axis=-1, keepdims=True).clip(1e-12)


@dataclass(frozen=True)
class Contrastive(Chooser):
    """Take a probable token whose hidden state is unlike those of the earlier tokens.

    step score = (1 − α) p(token) − α max cos(state after the token, an earlier state)
    """

    title = "Contrastive search"

    top_k: int = number(4, Range(1, MAX_WIDTH, True), "Keep this many tokens", "Top-k")
    penalty_alpha: float = number(
        0.6, Range(0, 1), "Weight of similarity to earlier states; 0 is greedy", "Penalty α"
    )

    @property
    def rows(self) -> int:
        return self.top_k

    @property
    def reads_states(self) -> bool:
        return True

    def choose(self, search: Search, start: Branch) -> Steps:
        branch, prediction = start, (yield [start])
        context = _normalize_states(np.concatenate([*search.context_states, prediction.states]))
        position_count = search.tree_builder.model.config.length_limit
        while branch.fate == "kept":
            candidates = self._find_top_tokens(search, branch, prediction)
            similarities: list[float | None] = [None] * len(candidates)
            # A forced token needs no state, and past the last position none can be computed.
            is_forced = search.get_forced_token(branch) is not None
            if len(branch.ids) + 1 < position_count:
                # The candidates are fed together, and the winner's row predicts the next step.
                prediction = yield [
                    search.extend(branch, each.token, each.log_prob, 0, "kept")
                    for each in candidates
                ]
                states = _normalize_states(prediction.states)
                if not is_forced:
                    similarities = (states @ context.T).max(axis=1).tolist()
            scores = [
                0.0 if is_forced else self._compute_step_score(each, similarity)
                for each, similarity in zip(candidates, similarities, strict=True)
            ]
            winner, parent = int(np.argmax(scores)), branch
            for row, (_, token, log_prob, _) in enumerate(candidates):
                fate: Fate | None = None if row == winner else "pruned"
                child = search.extend(parent, token, log_prob, scores[row], fate)
                search.update_choice(child, similarity=similarities[row])
                branch = child if row == winner else branch
            if branch.fate == "kept":
                prediction = prediction.select([winner])
                context = np.concatenate([context, states[winner : winner + 1]])
        return [branch]

    def _find_top_tokens(
        self, search: Search, branch: Branch, prediction: Prediction
    ) -> list[Candidate]:
        """Their step scores are log-probabilities, after penalties and bans."""
        scores = renormalize(self.step_scores(search, [branch], prediction))
        return rank_all_tokens(prediction, scores, np.zeros(1, np.float32), self.top_k)

    def _compute_step_score(self, candidate: Candidate, similarity: float | None) -> float:
        probability = float(np.exp(candidate.step_score))
        if similarity is None:
            return probability
        return (1 - self.penalty_alpha) * probability - self.penalty_alpha * similarity
