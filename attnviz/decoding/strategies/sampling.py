"""Sampling, with temperature and the filters of `transformers`."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from attnviz.decoding.search import Branch, Search
from attnviz.decoding.strategy import Chooser, Steps, number
from attnviz.limits import MAX_SAMPLES, Range
from attnviz.trace.pieces import Floats
from attnviz.trace.types import Draw

BLOCK_SIZE = 256


def make_seed_setting() -> Any:
    return number(0, Range(0, 2**32 - 1, True), "The same seed draws the same outputs")


def make_epsilon_setting(default: float | None) -> Any:
    return number(default, Range(0, 1), "Drop tokens below this probability", "Epsilon")


def _sample_token(probabilities: Floats, random: np.random.Generator) -> int:
    """First a block of tokens, then a token in it, which spares a running sum over them all."""

    def pick(weights: Floats) -> int:
        mass = weights.cumsum(dtype=np.float64)
        return int(mass.searchsorted(random.random() * mass[-1], side="right"))

    start = BLOCK_SIZE * pick(
        np.add.reduceat(probabilities, np.arange(0, len(probabilities), BLOCK_SIZE))
    )
    return start + pick(probabilities[start : start + BLOCK_SIZE])


def _measure_surprisals(weights: Floats) -> tuple[Floats, float]:
    """−log p of each token, and its expectation: the entropy."""
    probabilities = weights / weights.sum()
    with np.errstate(divide="ignore"):
        surprisals = -np.log(probabilities)
    return surprisals, float(probabilities[probabilities > 0] @ surprisals[probabilities > 0])


@dataclass(frozen=True)
class Sample(Chooser):
    """Draw each token at random, in proportion to its probability."""

    title = "Sampling"

    temperature: float = number(1.0, Range(0.001, 100), "Above 1 flattens, below 1 sharpens")
    top_k: int | None = number(None, Range(1, 1_000_000, True), "Keep this many tokens", "Top-k")
    top_p: float | None = number(
        None, Range(0.001, 1), "Keep the fewest tokens that sum to this", "Top-p"
    )
    min_p: float | None = number(
        None, Range(0, 1), "Drop tokens below this share of the best", "Min-p"
    )
    count: int = number(1, Range(1, MAX_SAMPLES, True), "Outputs to draw", "Samples")
    seed: int = make_seed_setting()
    typical_p: float | None = number(
        None, Range(0.001, 1), "Keep typical tokens that sum to this", "Typical-p"
    )
    epsilon_cutoff: float | None = make_epsilon_setting(None)
    eta_cutoff: float | None = number(
        None, Range(0, 1), "Like epsilon, but lower at an uncertain step", "Eta"
    )

    @property
    def rows(self) -> int:
        return self.count

    def distribution(self, scores: Floats) -> Floats:
        """After temperature, top-k, top-p, min-p, typical, epsilon and eta, in that order."""
        weights = np.exp((scores - scores.max()) / self.temperature)
        if self.top_k is not None and self.top_k < len(weights):
            weights *= weights >= np.partition(weights, -self.top_k)[-self.top_k]
        if self.top_p is not None:  # Holtzman et al. 2020, equation 2
            descending = np.sort(weights)[::-1]
            mass = descending.cumsum(dtype=np.float64)
            weights *= weights >= descending[np.searchsorted(mass, self.top_p * mass[-1])]
        if self.min_p is not None:
            weights *= weights >= self.min_p  # the best token's weight is 1
        if self.typical_p is not None and self.typical_p < 1:  # Meister et al. 2023
            surprisals, entropy = _measure_surprisals(weights)
            distances = np.abs(surprisals - entropy)
            order = distances.argsort()
            mass = weights[order].cumsum(dtype=np.float64)
            weights *= (
                distances <= distances[order[np.searchsorted(mass, self.typical_p * mass[-1])]]
            )
        if self.epsilon_cutoff:  # Hewitt et al. 2022, as is eta
            weights *= weights >= min(self.epsilon_cutoff * weights.sum(), weights.max())
        if self.eta_cutoff:
            cutoff = min(
                self.eta_cutoff, self.eta_cutoff**0.5 * np.exp(-_measure_surprisals(weights)[1])
            )
            weights *= weights >= min(cutoff * weights.sum(), weights.max())
        return weights / weights.sum()

    def choose(self, search: Search, start: Branch) -> Steps:
        # Each sample has its own generator, so nothing else in the run can change its draws.
        randoms = np.random.default_rng(self.seed).spawn(self.count)
        samples = [start] * self.count
        while live := [index for index, branch in enumerate(samples) if branch.fate == "kept"]:
            branches = [samples[index] for index in live]
            prediction = yield branches
            scores = self.step_scores(search, branches, prediction)
            for row, index in enumerate(live):
                probabilities = self.distribution(scores[row])
                token = _sample_token(probabilities, randoms[index])
                log_prob, score = prediction.log_probs[row, token], scores[row, token]
                kept = scores[row, probabilities > 0]
                bounds = float(kept.min()), float(kept.max())
                draw = Draw(float(probabilities[token]), len(kept), *bounds)
                samples[index] = search.extend(samples[index], token, log_prob, score, draw=draw)
        return sorted(samples, key=lambda branch: branch.total, reverse=True)
