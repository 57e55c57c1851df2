"""Logits processors: penalties and constraints on one row of scores, applied in place.

`input_ids` are the tokens fed to the decoder so far, beginning with the start token or a prompt.
"""

import numpy as np
import torch

from attnviz.errors import InputError
from attnviz.models.constraints import GenerationConstraints
from attnviz.trace.pieces import Floats


def apply_repetition_penalty(
    scores: Floats, input_ids: tuple[int, ...], penalty: float, offset: float
) -> None:
    """Keskar et al. 2019. The penalty scales `scores + offset`, which may be the logits."""
    if penalty != 1:
        used_ids = list(set(input_ids))
        values = scores[used_ids] + offset
        scores[used_ids] += values * np.where(values < 0, penalty - 1, 1 / penalty - 1)


def get_banned_ids(
    constraints: GenerationConstraints,
    input_ids: tuple[int, ...],
    no_repeat_ngram: int,
    min_length: int,
) -> list[int]:
    """The tokens that may not follow `input_ids`."""
    sequences, length = list(constraints.banned), len(input_ids)
    sequences += zip(*(input_ids[offset:] for offset in range(no_repeat_ngram)), strict=False)
    banned_ids = [ids[-1] for ids in sequences if ids[:-1] == input_ids[length - len(ids) + 1 :]]
    length -= len(constraints.context)
    if length <= min_length:
        banned_ids += constraints.ends
    if length == 1 + (constraints.forced_first is not None):
        banned_ids += constraints.banned_first
    return banned_ids


def apply_token_constraints(scores: Floats, banned_ids: list[int], forced_id: int | None) -> None:
    if forced_id is not None:
        scores[:], scores[forced_id] = -np.inf, 0
    elif banned_ids:
        scores[banned_ids] = -np.inf
        if scores.max() == -np.inf:
            raise InputError("Every token is banned. Lower min_length or raise no_repeat_ngram.")


def renormalize(scores: Floats) -> Floats:
    """[row, vocab] to log-probabilities."""
    return torch.from_numpy(scores).log_softmax(dim=1).numpy()
