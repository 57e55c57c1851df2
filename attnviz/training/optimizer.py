"""Muon for weight matrices and AdamW for the rest.

`torch.optim.Muon` always works in bfloat16, which most processors emulate many times slower.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from attnviz.training.recipe import Schedule


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push every singular value of [count, rows, columns] towards 1 by Newton-Schulz iteration
    (Jordan et al. 2024)."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x = (matrices.mT if is_tall else matrices) / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.mT if is_tall else x


class Muon(Optimizer):
    """Nesterov momentum, orthogonalised, and scaled to the size of an AdamW update."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        # Matrices of one shape are stacked, since kernel launches set the time on a GPU.
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
                if not self.state[matrix]:
                    self.state[matrix]["average"] = torch.zeros_like(matrix)
        for shape, matrices in by_shape.items():
            gradients = [matrix.grad for matrix in matrices]
            averages = [self.state[matrix]["average"] for matrix in matrices]
            torch._foreach_lerp_(averages, gradients, 1 - group["momentum"])
            nesterov = torch.stack(gradients).lerp_(torch.stack(averages), group["momentum"])
            updates = orthogonalize(nesterov).float().contiguous().unbind()
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_sub_(matrices, updates, alpha=group["lr"] * 0.2 * math.sqrt(max(shape)))


def make_optimizers(network: nn.Module, schedule: Schedule) -> list[Optimizer]:
    matrices, embeddings, vectors = list[Tensor](), list[Tensor](), list[Tensor]()
    for name, parameter in network.named_parameters():
        if parameter.ndim == 1 or min(parameter.shape) == 1:
            vectors.append(parameter)
        else:
            (embeddings if "embedding" in name else matrices).append(parameter)
    rate, decay = schedule.learning_rate, schedule.weight_decay
    groups: list[dict[str, Any]] = [
        {"params": embeddings},
        {"params": vectors, "weight_decay": 0.0},
    ]
    return [
        Muon(matrices, rate, decay),
        AdamW(groups, rate, betas=(0.9, 0.98), weight_decay=decay, fused=True),
    ]
