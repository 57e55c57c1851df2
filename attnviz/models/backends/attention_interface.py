"""The attention function that `transformers` calls in place of its own, and that runs the hooks."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.masking_utils import eager_mask

from attnviz.models.hooks import AttentionOperands, Hooks, Kind, Product
from attnviz.models.scores import HEAD_SCORES, CappedProduct, dot, scaled_dot

IMPLEMENTATION = "attnviz"


class AttentionCall(NamedTuple):
    kind: Kind
    module: nn.Module
    head_count: int
    score: Product


@dataclass
class HookedPass:
    """One call of an encoder or a decoder."""

    hooks: Hooks
    kinds: tuple[Kind, ...]  # of one layer's attention calls, in order
    replace_embeddings: Callable[[Tensor], Tensor] = lambda embeddings: embeddings
    cross_score: Product | None = None  # in place of the model's own
    prompt_width: int = 0  # in a decoder-only model's step, the prompt's columns with padding
    prompt_columns: Tensor | None = None  # [row, prompt_width]: each position's cache entry
    last_layer_output: Tensor | None = None  # in place of the computed one
    calls: list[AttentionCall] = field(default_factory=list)


# Not a keyword of `forward`: some families drop keywords, and modules' hooks receive none.
_current_pass: ContextVar[HookedPass] = ContextVar("current_pass")


@contextmanager
def enter_pass(hooked_pass: HookedPass) -> Iterator[HookedPass]:
    token = _current_pass.set(hooked_pass)
    try:
        yield hooked_pass
    finally:
        _current_pass.reset(token)


def replace_embeddings(module: nn.Module, inputs: Any, output: Tensor) -> Tensor:
    """A forward hook for the token embeddings."""
    current = _current_pass.get(None)
    return current.replace_embeddings(output) if current else output


def replace_last_layer_output(module: nn.Module, inputs: Any, output: Any) -> Any:
    """A forward hook for the decoder's last layer."""
    current = _current_pass.get(None)
    if current is None or current.last_layer_output is None:
        return output
    states = current.last_layer_output
    return (states, *output[1:]) if isinstance(output, tuple) else states


def _select_score(head_size: int, scaling: float | None, softcap: float | None) -> Product:
    scaling = head_size**-0.5 if scaling is None else scaling
    if not softcap and math.isclose(scaling, head_size**-0.5):
        return scaled_dot
    if not softcap and scaling == 1:
        return dot
    return CappedProduct(scaling, softcap)


def describe_scores(scores: set[Product]) -> tuple[str, str]:
    """The name and formula of the score functions of a model's layers."""
    score, *others = scores
    if others:
        return "scaled", "score(q, k) = qᵀk, scaled differently in each layer"
    if isinstance(score, CappedProduct):
        return "scaled", score.formula
    return next((name, formula) for name, (each, formula) in HEAD_SCORES.items() if each is score)


def _attend_prompt_and_output(current: HookedPass, layer: int, scores: Tensor) -> Tensor:
    """The cache pads a prompt on the left, and hooks expect the padding on the right."""
    if current.prompt_columns is None:
        return current.hooks.attend_jointly(layer, scores, current.prompt_width)
    outputs = torch.arange(current.prompt_width, scores.shape[-1], device=scores.device)
    columns = torch.cat([current.prompt_columns, outputs.expand(len(scores), -1)], dim=1)
    columns = columns[:, None, None].expand_as(scores)
    weights = current.hooks.attend_jointly(layer, scores.gather(3, columns), current.prompt_width)
    return torch.zeros_like(weights).scatter(3, columns, weights)


def compute_attention(
    module: nn.Module,
    query: Tensor,
    keys: Tensor,
    values: Tensor,
    attention_mask: Tensor | None,
    scaling: float | None = None,
    softcap: float | None = None,
    position_bias: Tensor | None = None,
    **options: Any,
) -> tuple[Tensor, Tensor]:
    """From [row, head, position, size] to the context, [row, target, head, size], and weights."""
    current = _current_pass.get(None) or HookedPass(Hooks(""), ("encoder",))
    layer, index = divmod(len(current.calls), len(current.kinds))
    kind, score = current.kinds[index], _select_score(query.shape[-1], scaling, softcap)
    current.calls.append(AttentionCall(kind, module, query.shape[1], score))
    if kind == "cross" and current.cross_score:
        score = current.cross_score
    if (group_size := query.shape[1] // keys.shape[1]) > 1:  # grouped-query attention
        keys, values = (each.repeat_interleave(group_size, dim=1) for each in (keys, values))
    bias = position_bias
    if attention_mask is not None:
        is_masked = attention_mask == torch.finfo(attention_mask.dtype).min
        mask = attention_mask.masked_fill(is_masked, -math.inf)
        bias = mask if bias is None else bias + mask
    current.hooks.on_operands(kind, layer, AttentionOperands(score, query, keys, values, bias))
    scores = score(query, keys) if bias is None else score(query, keys) + bias
    if current.prompt_width:
        weights = _attend_prompt_and_output(current, layer, scores)
    else:
        weights = current.hooks.attend(kind, layer, scores)
    return (weights @ values).transpose(1, 2).contiguous(), weights


AttentionInterface.register(IMPLEMENTATION, compute_attention)
AttentionMaskInterface.register(IMPLEMENTATION, eager_mask)
