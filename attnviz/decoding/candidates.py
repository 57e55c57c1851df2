"""The best continuations of some branches, from the device's top-k or else from whole rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from attnviz.decoding.prediction import Prediction
from attnviz.decoding.topk import blockwise_topk
from attnviz.trace.pieces import Floats


class Candidate(NamedTuple):
    row: int
    token: int
    log_prob: float
    step_score: float


def rank_top_tokens(
    prediction: Prediction, banned_ids: Sequence[Sequence[int]], totals: Floats, count: int
) -> list[Candidate] | None:
    """The `count` best by total, or None if a token outside a row's top-k could be among them."""
    ids, log_probs = prediction.top_ids, prediction.top_log_probs
    values, width = log_probs + totals[:, None], ids.shape[1]
    bound = values[:, -1].max()
    for row, banned in enumerate(banned_ids):
        for token in banned:
            values[row, ids[row] == token] = -np.inf
    order = np.argsort(-values, axis=None, kind="stable")[:count]
    last = values.item(order[-1])
    if len(order) < count or not last >= bound or last == -np.inf:
        return None
    chosen = zip(
        order.tolist(), ids.take(order).tolist(), log_probs.take(order).tolist(), strict=True
    )
    return [Candidate(index // width, token, value, value) for index, token, value in chosen]


def rank_all_tokens(
    prediction: Prediction, scores: Floats, totals: Floats, count: int
) -> list[Candidate]:
    """The `count` best by total, from step scores [row, vocab]. Fewer if the rest are banned."""
    values, indices = blockwise_topk(torch.from_numpy(scores + totals[:, None]).view(1, -1), count)
    pairs = (divmod(index, scores.shape[1]) for index in indices[values.isfinite()].tolist())
    return [
        Candidate(row, token, prediction.log_probs.item(row, token), scores.item(row, token))
        for row, token in pairs
    ]
