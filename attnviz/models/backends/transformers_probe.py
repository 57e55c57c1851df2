"""Measures a `transformers` model's attention, and refuses one that would be shown inexactly."""

from collections import Counter
from typing import Any

import torch
from torch import Tensor, nn

from attnviz.errors import InputError
from attnviz.models.backends import attention_interface
from attnviz.models.backends.attention_interface import HookedPass, describe_scores, enter_pass
from attnviz.models.backends.transformers_network import (
    DecoderOnlyNetwork,
    EncoderDecoderNetwork,
    TransformersNetwork,
)
from attnviz.models.forward import encode_sources
from attnviz.models.hooks import Hooks, Kind, Side
from attnviz.models.scores import HEAD_SCORES

# Sources of two lengths, so that padding is checked too. Smaller ids are often special tokens.
_SOURCES, _TARGET = ([4, 6, 5], [7, 5, 4, 6]), [6, 5, 7]
_TOLERANCE = 1e-3  # of the largest logit


class _ShapeRecorder(Hooks):
    def __init__(self) -> None:
        super().__init__("")
        self.layer_counts, self.widths = Counter[Side](), set[tuple[Side, int]]()

    def on_states(self, side: Side, layer: int, states: Tensor) -> None:
        self.layer_counts[side] = layer + 1
        self.widths.add((side, states.shape[-1]))


@torch.no_grad()
def build_network(name: str, module: Any) -> TransformersNetwork:
    """Takes ownership of `module`, whose attention implementation is replaced."""
    is_pair = module.config.is_encoder_decoder
    network = (EncoderDecoderNetwork if is_pair else DecoderOnlyNetwork)(module).eval()
    try:
        _set_implementation(module, "eager")
        expected = _compute_reference_logits(module)
        _set_implementation(module, attention_interface.IMPLEMENTATION)
        stacks = (module.get_encoder(), module.get_decoder()) if is_pair else (module,)
        for embedding in {stack.get_input_embeddings() for stack in stacks}:
            embedding.register_forward_hook(attention_interface.replace_embeddings)
        layer_counts = _measure_attention(network)
        _check_steps(network, expected, layer_counts)
    except torch.OutOfMemoryError:
        raise
    except Exception as error:  # each family fails in its own way
        cause = " ".join(str(error).split())[:200].rstrip(".")
        raise InputError(
            f"{name} is a {module.config.model_type} model, which attnviz can't run: {cause}."
        ) from error
    return network


def _set_implementation(module: Any, implementation: str) -> None:
    """T5's encoder and decoder hold copies of the config, which the model's own setter skips."""
    for each in module.modules():
        if hasattr(getattr(each, "config", None), "_attn_implementation"):
            each.config._attn_implementation = implementation


def _compute_reference_logits(module: Any) -> Tensor:
    """With the model's own attention, and without padding or a cache."""
    rows = []
    for source in _SOURCES:
        inputs = {"input_ids": source + _TARGET[1:]}
        if module.config.is_encoder_decoder:
            inputs = {"input_ids": source, "decoder_input_ids": _TARGET}
        tensors = {key: torch.tensor([ids], device=module.device) for key, ids in inputs.items()}
        mask = torch.ones_like(tensors["input_ids"])
        rows.append(module(**tensors, attention_mask=mask).logits[0, -len(_TARGET) :])
    return torch.stack(rows)


def _measure_attention(network: TransformersNetwork) -> Counter[Side]:
    """Sets the network's head counts and scores. Returns each side's number of layers."""
    module, is_decoder_only = network.module, network.capabilities.decoder_only
    kinds: tuple[Kind, ...] = ("cross",) if is_decoder_only else ("decoder", "cross")
    network.run_decoder_once(decoder := HookedPass(Hooks(""), kinds))
    encoder = decoder
    if not is_decoder_only:
        with enter_pass(HookedPass(Hooks(""), ("encoder",))) as encoder:
            module.get_encoder()(input_ids=torch.tensor(_SOURCES[:1], device=module.device))
    cross_calls = [call for call in decoder.calls if call.kind == "cross"]
    calls = {
        "encoder": encoder.calls,
        "decoder": decoder.calls[:: len(kinds)],
        "cross": cross_calls,
    }
    if not all(calls.values()):
        raise ValueError("its attention bypasses the attention interface of transformers")
    if any(len({call.head_count for call in each}) > 1 for each in calls.values()):
        raise ValueError("its layers have different numbers of heads")
    network.head_counts = {
        kind: (len(calls[kind]), calls[kind][0].head_count)
        for kind in ("encoder", *kinds, "decoder")
    }
    score, network.trained_formula = describe_scores({call.score for call in cross_calls})
    network.trained_scores = (score,)
    if not is_decoder_only:  # whose prompt has no score function of its own to replace
        network.untrained_scores = tuple(each for each in HEAD_SCORES if each != score)
    last_layer = _find_layer(module, cross_calls[-1].module)
    last_layer.register_forward_hook(attention_interface.replace_last_layer_output)
    return Counter({"encoder": len(encoder.calls), "decoder": len(cross_calls)})


def _find_layer(module: nn.Module, attention: nn.Module) -> nn.Module:
    """The outermost element of a `ModuleList` that contains `attention`."""
    lists = (each for each in module.modules() if isinstance(each, nn.ModuleList))
    return next(layer for layers in lists for layer in layers if attention in layer.modules())


def _check_steps(network: TransformersNetwork, expected: Tensor, counts: Counter[Side]) -> None:
    hooks, tokens = _ShapeRecorder(), torch.tensor([_TARGET] * 2, device=expected.device)
    state = encode_sources(network, _SOURCES, hooks)
    first, state = network.step(tokens[:, :1], state, hooks)
    rest, last_state = network.step(tokens[:, 1:], state, hooks)
    if hooks.layer_counts != counts:
        raise ValueError("not every layer calls the attention interface of transformers once")
    if len(hooks.widths) > len(counts):
        raise ValueError("its layers have different widths")
    difference = (torch.cat([first, rest], dim=1) - expected).abs().max()
    if not difference <= _TOLERANCE * max(1, float(expected.abs().max())):
        raise ValueError("step by step, its logits differ from those of its own forward pass")
    caches = (*last_state.self_cache, *last_state.cross_cache)  # type: ignore[attr-defined]
    network.copied_bytes_per_token = sum(each[0, :, 0].nbytes for pair in caches for each in pair)
