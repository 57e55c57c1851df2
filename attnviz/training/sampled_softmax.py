"""A softmax over a sample of the vocabulary (Jean et al. 2015), for training on a CPU.

With 16,000 pieces the output layer costs more than the rest of a small network together.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from attnviz.models.linear import Linear
from attnviz.models.tokenizer import PAD
from attnviz.training.batches import Batch


class SampledOutput(nn.Module):
    """The rows `ids` of an output layer. A piece that was drawn with probability q has its logit
    raised by −log q, so that the softmax's denominator is an unbiased estimate of the full one."""

    def __init__(self, output: Linear, ids: Tensor, probabilities: Tensor) -> None:
        super().__init__()
        self._weight = output.weight.index_select(0, ids)
        self._bias = -probabilities.log() + (0 if output.bias is None else output.bias[ids])

    def forward(self, x: Tensor) -> Tensor:
        return F.linear(x, self._weight, self._bias)


class VocabularySampler:
    """Draws about `size` pieces, frequent targets most often, and adds the batch's own."""

    def __init__(self, target_counts: Tensor, size: int) -> None:
        weights = (target_counts + 1.0).sqrt()
        self.probabilities = (size * weights / weights.sum()).clamp(max=1)

    @contextmanager
    def restrict_output(self, network: nn.Module, batch: Batch) -> Iterator[Batch]:
        """In the context, `network` returns logits of the sample. Yields `batch` with its target
        as indices into the sample."""
        probabilities = self.probabilities.clone()
        probabilities[batch.source], probabilities[batch.target], probabilities[PAD] = 1, 1, 1
        is_drawn = torch.rand_like(probabilities) < probabilities
        ids, output = is_drawn.nonzero()[:, 0], network.get_submodule("output")
        assert isinstance(output, Linear)
        network.output = SampledOutput(output, ids, probabilities[ids])
        try:
            yield replace(batch, target=(is_drawn.cumsum(0) - 1)[batch.target])
        finally:
            network.output = output
