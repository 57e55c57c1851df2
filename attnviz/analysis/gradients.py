"""Gradients of each output token's log-probability, along a line to the source's embeddings."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import batched

import numpy as np
import torch
from torch import Tensor

from attnviz.decoding.edits import EditHooks
from attnviz.decoding.plan import DecodingPlan
from attnviz.models.devices import run_inference
from attnviz.models.forward import encode_sources, get_device, shift_right
from attnviz.models.hooks import Side
from attnviz.trace.pieces import Floats

BATCH_TOKENS = 1024  # source and target tokens whose activations are kept for one backward pass
MIN_CHUNK_TOKENS = 16  # of all rows; with fewer, reading the weights costs more than the arithmetic


class _InterpolationHooks(EditHooks):
    """Row `i` reads baseline + alphas[i] × (embeddings − baseline)."""

    alphas: Tensor  # [row, source, 1], so that its gradient is (embeddings − baseline) · gradient

    def __init__(
        self, plan: DecodingPlan, alphas: Sequence[float], baseline: Tensor | None
    ) -> None:
        super().__init__(plan.score, plan.edits)
        self._alphas, self._baseline = alphas, baseline

    def on_embeddings(self, side: Side, embeddings: Tensor) -> Tensor:
        if side != "encoder":
            return embeddings
        self.original = embeddings = embeddings.detach()
        alphas = embeddings.new_tensor(self._alphas)[:, None, None]
        self.alphas = alphas.repeat(1, embeddings.shape[1], 1).requires_grad_()
        baseline = torch.zeros_like(embeddings) if self._baseline is None else self._baseline
        return torch.lerp(baseline, embeddings, self.alphas)


@contextmanager
def _run_with_gradients(device: torch.device) -> Iterator[None]:
    """In float32, whatever the caller's modes."""
    with run_inference(), torch.inference_mode(False), torch.enable_grad():
        if device.type != "cuda":
            yield
            return
        with torch.backends.cudnn.flags(enabled=False):  # its RNNs have no backward in eval mode
            yield


class EmbeddingPath:
    """The line from a baseline, at α = 0, to the source's embeddings, at α = 1.

    The baseline is the embeddings of `baseline_ids`, or else zeros.
    """

    def __init__(
        self, plan: DecodingPlan, output: list[int], baseline_ids: list[int] | None
    ) -> None:
        self._plan, self._output, self._network = plan, output, plan.model.network
        self._device, self._baseline = get_device(self._network), None
        self.batch_size = max(1, BATCH_TOKENS // (len(plan.source.ids) + len(output)))
        if baseline_ids is not None:
            hooks = _InterpolationHooks(plan, [1], None)
            with _run_with_gradients(self._device):
                encode_sources(self._network, [baseline_ids], hooks)
            self._baseline = hooks.original

    def compute_log_probs(self, alphas: Sequence[float]) -> Floats:
        """[alpha, target]"""
        parts: list[Tensor] = []
        with _run_with_gradients(self._device), torch.no_grad():
            for batch in batched(alphas, self.batch_size):
                hooks = _InterpolationHooks(self._plan, batch, self._baseline)
                parts += self._feed_output(hooks, len(batch), len(self._output))
        return torch.cat(parts).cpu().numpy()

    def compute_gradients(
        self, alphas: Sequence[float], progress: Callable[[float], object]
    ) -> Floats:
        """[alpha, target, source]: the log-probability's derivative by each source token's α."""
        parts, target_count = [], len(self._output)
        for start in range(0, len(alphas), self.batch_size):
            batch, gradients = alphas[start : start + self.batch_size], list[Tensor]()
            hooks = _InterpolationHooks(self._plan, batch, self._baseline)
            # A token's backward pass skips the chunks that follow it, so chunks are short.
            chunk_size = math.ceil(MIN_CHUNK_TOKENS / len(batch))
            with _run_with_gradients(self._device):
                for chunk in self._feed_output(hooks, len(batch), chunk_size):
                    for total in chunk.sum(dim=0):
                        progress((start + len(batch) * len(gradients) / target_count) / len(alphas))
                        gradients += torch.autograd.grad(total, hooks.alphas, retain_graph=True)
            parts.append(torch.stack(gradients, dim=1)[..., 0].cpu().numpy())
        return np.concatenate(parts)

    def _feed_output(
        self, hooks: _InterpolationHooks, row_count: int, chunk_size: int
    ) -> Iterator[Tensor]:
        """The log-probabilities of the output's tokens, [row, chunk_size] at a time."""
        targets = torch.tensor([self._output] * row_count, device=self._device)
        inputs = shift_right(targets, self._plan.model.constraints.start)
        state = encode_sources(self._network, [self._plan.source.ids] * row_count, hooks)
        for fed, ids in zip(inputs.split(chunk_size, 1), targets.split(chunk_size, 1), strict=True):
            logits, state = self._network.step(fed, state, hooks)
            yield logits.log_softmax(dim=-1).gather(2, ids[..., None])[..., 0]
