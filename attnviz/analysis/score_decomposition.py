"""Decomposes one attention score into its per-unit terms."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from attnviz.decoding.recorder import to_readonly_numpy
from attnviz.models.devices import run_inference
from attnviz.models.hooks import AttentionOperands
from attnviz.models.scores import CappedProduct, Scaled, Score, cosine, scaled_dot
from attnviz.trace.pieces import Floats


@dataclass(frozen=True, eq=False)
class Cell:
    """score = sum(terms) / divisor + bias, and the row's softmax gives its weights."""

    names: tuple[str, str]  # of the query and the key in the formula
    query: Floats  # [size]
    key: Floats
    terms: Floats  # each unit's contribution
    divisor: float
    bias: float  # of a relative position, a local window or the causal mask
    scores: Floats  # [source], the whole row
    edited_scores: Floats  # [source], as the softmax received them
    weights: Floats  # [source], as recorded, so after any edits
    values: Floats  # [source, size]

    @property
    def score(self) -> float:
        return float(self.terms.sum()) / self.divisor + self.bias

    @property
    def softmax(self) -> Floats:
        """The weights before any edits."""
        exponentials = np.exp(self.scores - self.scores.max())
        return exponentials / exponentials.sum()

    @property
    def weighted_values(self) -> Floats:
        return self.weights[:, None] * self.values

    @property
    def context(self) -> Floats:
        return self.weighted_values.sum(axis=0)


@run_inference()
def decompose_attention_score(
    operands: AttentionOperands,
    weights: Floats,
    head: int,
    row: int,
    column: int,
    edit_scores: Callable[[Tensor], Tensor],
) -> Cell:
    score, query, keys = operands.score, operands.query[head, row], operands.keys[head]
    key, divisor = keys[column], 1.0
    bias = torch.zeros_like(keys[:, 0]) if operands.bias is None else operands.bias[head, row]
    if score is cosine:
        terms, divisor = query * key, float(query.norm() * key.norm()) or 1.0
    elif score is scaled_dot or isinstance(score, Scaled):
        terms, divisor = query * key, math.sqrt(len(key))
    elif isinstance(score, CappedProduct) and score.softcap:
        terms = score(query[None], key[None])[0]
    else:  # the score of each unit alone, with the others at zero
        terms = score(query.diag()[:, None], key.diag()[:, None]).flatten()
    scores = score(query[None], keys)[0] + bias
    # A score that is no sum over units is shown as a single term.
    if not torch.isclose(terms.sum() / divisor + bias[column], scores[column], 1e-3, 1e-3):
        terms = score(query[None], key[None])[0]
    names = score.operands if isinstance(score, Score) else ("q", "k")
    return Cell(
        names,
        to_readonly_numpy(query),
        to_readonly_numpy(key),
        to_readonly_numpy(terms),
        divisor,
        float(bias[column]),
        to_readonly_numpy(scores),
        to_readonly_numpy(edit_scores(scores)),
        weights.astype(np.float32),
        to_readonly_numpy(operands.values[head]),
    )
