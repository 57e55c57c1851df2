"""Classifies each attention head by its pattern on one input."""

from typing import NamedTuple

import numpy as np

from attnviz.trace.pieces import Floats
from attnviz.trace.types import Hypothesis, Trace

MIN_ROLE_FRACTION = 0.4  # the fraction of a head's weight that must match a role
ROLES = {
    "aligns": "aligns",
    "previous token": "previous token",
    "next token": "next token",
    "same token": "same token",
    "other tokens": "picks other tokens",
    "stays": "stays on a few words",
    "parks": "parks on a special token",
    "diffuse": "diffuse",
    "dropped": "dropped",
}


class Role(NamedTuple):
    layer: int
    head: int
    role: str
    share: (
        float  # the fraction of its weight that matches the role, or if diffuse, the closest role
    )


def head_roles(
    trace: Trace, kind: str = "cross", hypothesis: Hypothesis | None = None
) -> list[Role]:
    """Sorted by role, and within a role the clearest first.

    A head parks on special tokens or a task prefix. It aligns if it peaks on other tokens, and
    moves among them. Previous, same and next are counted from the token that is being read.
    """
    weights, source = trace.attention(kind, hypothesis), trace.source
    masked_positions = [
        index for index, p in enumerate(source.pieces) if p.special or index in source.set_aside
    ]
    is_joint = trace.capabilities.decoder_only and kind != "encoder"
    if is_joint:  # a part of a row would exaggerate a head that spends its weight elsewhere
        weights = (hypothesis or trace.best).join_attention()
    roles = []
    for layer, head in np.ndindex(weights.shape[:2]):
        each = weights[layer, head].astype(np.float32)
        if is_joint:
            role = _classify_head(each, "decoder", masked_positions, len(source.pieces))
            roles.append(Role(layer, head, *role))
            continue
        if kind == "decoder" and len(each) > 1:
            each[0] = 0  # the first row has only the start token to look at
        role = _classify_head(each, kind, [0] if kind == "decoder" else masked_positions)
        roles.append(Role(layer, head, *role))
    return sorted(roles, key=lambda each: (list(ROLES).index(each.role), -each.share))


def _classify_head(
    weights: Floats, kind: str, masked_positions: list[int], prompt_length: int = 0
) -> tuple[str, float]:
    """With `prompt_length`, the columns are a decoder-only model's prompt and then its output."""
    if not (total := float(weights.sum())):
        return "dropped", 0.0
    offsets = {} if kind == "cross" else {"previous token": -1, "same token": 0, "next token": 1}
    diagonal = max(0, prompt_length - 1)
    fractions = {
        name: float(weights.trace(diagonal + offset)) / total for name, offset in offsets.items()
    }
    # With a long prefix, even a uniform head puts much of its weight there.
    masked_fraction, uniform_fraction = (
        float(weights[:, masked_positions].sum()) / total,
        len(masked_positions) / weights.shape[1],
    )
    if masked_fraction - uniform_fraction >= MIN_ROLE_FRACTION * (1 - uniform_fraction):
        fractions["parks"] = masked_fraction
    if kind == "cross" or max(fractions.values()) < MIN_ROLE_FRACTION:
        weights[:, masked_positions] = 0
        has_varied_peaks = 3 * len(set(weights.argmax(axis=1))) > min(weights.shape)
        is_on_source = kind == "cross" or 2 * weights[:, :prompt_length].sum() > weights.sum()
        name = "stays" if not has_varied_peaks else "aligns" if is_on_source else "other tokens"
        fractions[name] = float(weights.max(axis=1).sum()) / total
    role = max(fractions, key=fractions.__getitem__)
    return role if fractions[role] >= MIN_ROLE_FRACTION else "diffuse", fractions[role]
