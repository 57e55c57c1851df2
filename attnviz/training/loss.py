"""The training loss: cross-entropy against the target, and optionally against a teacher."""

import torch
from torch import Tensor
from torch.nn import functional as F

from attnviz.models.forward import shift_right
from attnviz.models.hooks import Hooks
from attnviz.models.interface import Network
from attnviz.models.tokenizer import PAD, START
from attnviz.training.batches import Batch


def compute_logits(
    network: Network, batch: Batch, hooks: Hooks, teacher_forcing: float = 1.0
) -> Tensor:
    """[row × target, vocab]. A step is fed the true previous token with probability
    `teacher_forcing`, and otherwise the model's own prediction (Bengio et al. 2015)."""
    padding = batch.source == PAD if batch.has_source_padding else None
    state = network.encode(batch.source, padding, hooks)
    inputs = shift_right(batch.target, START)
    steps: list[Tensor] = []
    for tokens in [inputs] if teacher_forcing == 1 else inputs.split(1, dim=1):
        if steps:
            is_forced = torch.rand(tokens.shape, device=tokens.device) < teacher_forcing
            tokens = tokens.where(is_forced, steps[-1].argmax(dim=-1))
        logits, state = network.step(tokens, state, hooks)
        steps.append(logits)
    return (logits if len(steps) == 1 else torch.cat(steps, dim=1)).flatten(0, 1)


def compute_cross_entropy(logits: Tensor, batch: Batch) -> Tensor:
    """Summed over the target's tokens."""
    return F.cross_entropy(logits, batch.target.flatten(), ignore_index=PAD, reduction="sum")


def compute_distillation_loss(
    logits: Tensor, batch: Batch, teacher: Network, fraction: float
) -> Tensor:
    """Cross-entropy against (1 − fraction) × the target + fraction × the teacher's distribution,
    summed over the target's tokens. Word-level distillation, Kim and Rush 2016, section 3.1."""
    targets = batch.target.view(-1, 1)
    with torch.no_grad():
        hooks = Hooks(next(iter(teacher.trained_scores), ""))
        is_token = (targets != PAD).float()
        expected = compute_logits(teacher, batch, hooks).softmax(dim=-1, dtype=torch.float32)
        expected.mul_(fraction * is_token).scatter_add_(1, targets, (1 - fraction) * is_token)
    return F.cross_entropy(logits, expected, reduction="sum")
