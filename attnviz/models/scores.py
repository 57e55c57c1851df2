"""Score functions: how well a decoder state s matches an encoder state h.

Queries are [..., target, hidden], keys [..., source, hidden] and scores [..., target, source].
"""

import math
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnviz.models.config import RecurrentConfig
from attnviz.models.hooks import Hooks, Product


def dot(query: Tensor, keys: Tensor) -> Tensor:
    return query @ keys.mT


def scaled_dot(query: Tensor, keys: Tensor) -> Tensor:
    """Vaswani et al. 2017, equation 1."""
    return dot(query / math.sqrt(query.shape[-1]), keys)


def cosine(query: Tensor, keys: Tensor) -> Tensor:
    return dot(F.normalize(query, dim=-1), F.normalize(keys, dim=-1))


@dataclass(frozen=True)
class CappedProduct:
    """score(q, k) = scaling qᵀk, or with a soft cap c, c tanh(scaling qᵀk / c)."""

    scaling: float
    softcap: float | None

    def __call__(self, query: Tensor, keys: Tensor) -> Tensor:
        scores = dot(query, keys) * self.scaling
        return self.softcap * (scores / self.softcap).tanh() if self.softcap else scores

    @property
    def formula(self) -> str:
        product, cap = f"{self.scaling:.3g} qᵀk", self.softcap
        return f"score(q, k) = {f'{cap:g} tanh({product} / {cap:g})' if cap else product}"


# A Transformer head brings its own projections, so its scores have no weights: (function, formula).
HEAD_SCORES: dict[str, tuple[Product, str]] = {
    "scaled": (scaled_dot, "score(q, k) = qᵀk / √d"),
    "dot": (dot, "score(q, k) = qᵀk"),
    "cosine": (cosine, "score(q, k) = qᵀk / (‖q‖ ‖k‖)"),
}


class Score(nn.Module):
    """A recurrent model's score function: forward(query(s), keys(h)), plus any bias."""

    formula: ClassVar[str]
    operands = ("s", "h")  # the query and a key, as the formula writes them

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__()

    def query(self, s: Tensor) -> Tensor:
        return s

    def keys(self, h: Tensor) -> Tensor:
        """Computed once for each source."""
        return h

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return dot(query, keys)

    def bias(self, s: Tensor, positions: Tensor, lengths: Tensor, hooks: Hooks) -> Tensor | None:
        return None


class Dot(Score):
    """Luong et al. 2015, section 3.1."""

    formula = "score(s, h) = sᵀh"


class General(Score):
    """Luong et al. 2015, section 3.1."""

    formula = "score(s, h) = sᵀ W h"
    operands = ("s", "W h")

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.W = nn.Linear(config.hidden, config.hidden, bias=False)

    def keys(self, h: Tensor) -> Tensor:
        return self.W(h) / 4  # W is stored 4 times too large, so that it learns gently


class Scaled(Score):
    """One Transformer head. Without the projections, dividing by √d leaves attention flat."""

    formula = "score(s, h) = (Q s)ᵀ (K h) / √d"
    operands = ("Q s", "K h")

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.Q = nn.Linear(config.hidden, config.hidden, bias=False)
        self.K = nn.Linear(config.hidden, config.hidden, bias=False)

    def query(self, s: Tensor) -> Tensor:
        return self.Q(s)

    def keys(self, h: Tensor) -> Tensor:
        return self.K(h)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        return scaled_dot(query, keys)


class Additive(Score):
    """Bahdanau et al. 2015, appendix A.1.2."""

    formula = "score(s, h) = vᵀ tanh(W s + U h)"
    operands = ("W s", "U h")

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.W_s = nn.Linear(config.hidden, config.hidden // 2, bias=False)
        self.W_h = nn.Linear(config.hidden, config.hidden // 2, bias=False)  # the formula's U
        self.v = nn.Linear(config.hidden // 2, 1, bias=False)

    def query(self, s: Tensor) -> Tensor:
        return self.W_s(s)

    def keys(self, h: Tensor) -> Tensor:
        return self.W_h(h)

    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        pairs = query[..., :, None, :] + keys[..., None, :, :]  # [..., target, source, hidden]
        return self.v(torch.tanh(pairs)).squeeze(-1)


class Concat(Additive):
    """Luong et al. 2015, section 3.1. With W split into [W₁ W₂] it is the additive sum; which
    state s is, before or after the step, is what differs."""

    formula = "score(s, h) = vᵀ tanh(W [s; h])"
    operands = ("W₁ s", "W₂ h")


class Local(General):
    """Luong et al. 2015, equations 9 and 10: a window of D tokens each side of a position p.

    The paper multiplies the weights by a Gaussian after the softmax. Adding its logarithm before
    the softmax gives those same weights, normalised to sum to 1.
    """

    formula = "score(s, hᵢ) = sᵀ W hᵢ − 2 (i − p)² / D², within D of a position p predicted from s"

    def __init__(self, config: RecurrentConfig) -> None:
        super().__init__(config)
        self.U = nn.Linear(config.hidden, config.hidden // 2)
        self.v = nn.Linear(config.hidden // 2, 1)
        self.window = config.window

    def bias(self, s: Tensor, positions: Tensor, lengths: Tensor, hooks: Hooks) -> Tensor:
        p = lengths[:, None, None] * torch.sigmoid(self.v(torch.tanh(self.U(s))).float())
        distance = (positions - p) / (hooks.window or self.window)
        return (-2 * distance**2).masked_fill(distance.abs() > 1, -math.inf)


SCORES: dict[str, type[Score]] = {
    "dot": Dot,
    "general": General,
    "scaled": Scaled,
    "concat": Concat,
    "additive": Additive,
    "local": Local,
}
