"""Greedy decoding."""

from dataclasses import dataclass

from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategy import Chooser, Steps


@dataclass(frozen=True)
class Greedy(Chooser):
    """Take the best token at every step, and never look back."""

    title = "Greedy"

    def choose(self, search: Search, start: Branch) -> Steps:
        branch = start
        while branch.fate == "kept":
            prediction = yield [branch]
            (best,) = self.find_candidates(search, [branch], prediction, 1)
            branch = search.extend(branch, best.token, best.log_prob, best.step_score)
        return [branch]
