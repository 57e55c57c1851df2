"""Minimum Bayes risk decoding over samples, Eikema and Aziz 2020."""

from dataclasses import dataclass, fields

from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategies.sampling import Sample, make_epsilon_setting, make_seed_setting
from attnviz.decoding.strategy import Chooser, Steps, number
from attnviz.limits import MAX_SAMPLES, Range
from attnviz.text.utility import compute_expected_utilities, compute_pairwise_chrf


@dataclass(frozen=True)
class MBR(Chooser):
    """Draw samples, and take the one that is most like the others."""

    title = "Minimum Bayes risk"

    count: int = number(16, Range(2, MAX_SAMPLES, True), "Outputs to draw", "Samples")
    epsilon_cutoff: float = make_epsilon_setting(0.02)
    seed: int = make_seed_setting()

    @property
    def rows(self) -> int:
        return self.count

    def make_sampler(self) -> Sample:
        return Sample(**{setting.name: getattr(self, setting.name) for setting in fields(self)})

    def choose(self, search: Search, start: Branch) -> Steps:
        samples = yield from self.make_sampler().choose(search, start)
        texts = [search.get_text(sample) for sample in samples]
        expected = compute_expected_utilities(compute_pairwise_chrf(texts))
        utilities = dict(zip(samples, expected, strict=True))
        for sample, utility in utilities.items():
            search.update_choice(sample, utility=utility)
        # The sort is stable, so of equal utilities the more probable sample is first.
        return sorted(samples, key=utilities.__getitem__, reverse=True)
