"""Run a network on token ids with hooks. Recording, replay, occlusion and training all use this."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from attnviz.models.hooks import Hooks
from attnviz.models.interface import Network, State


def get_device(network: Network) -> torch.device:
    return next(network.parameters()).device


def shift_right(target_ids: Tensor, start_id: int) -> Tensor:
    """The decoder's input for teacher forcing, from [row, target]."""
    return F.pad(target_ids[:, :-1], (1, 0), value=start_id)


def encode_sources(network: Network, sources: Sequence[Sequence[int]], hooks: Hooks) -> State:
    """Sources of different lengths are padded."""
    ids = pad_sequence([torch.tensor(source) for source in sources], True, -1).to(
        get_device(network)
    )
    padding = ids < 0 if len(set(map(len, sources))) > 1 else None
    return network.encode(ids.clamp_min(0), padding, hooks)


def run_teacher_forced(
    network: Network,
    sources: Sequence[Sequence[int]],
    target: Sequence[int],
    start_id: int,
    hooks: Hooks,
) -> Tensor:
    """The logits for one `target` after each source, [row, target, vocab]."""
    target_ids = torch.tensor([target] * len(sources), device=get_device(network))
    state = encode_sources(network, sources, hooks)
    return network.step(shift_right(target_ids, start_id), state, hooks)[0]
