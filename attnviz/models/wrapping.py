"""A `Model` from objects in memory: a user's function, or a `transformers` model."""

import copy
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import torch
from torch import nn

from attnviz.errors import InputError
from attnviz.limits import MAX_SOURCE, Range
from attnviz.models.backends.base import Backend
from attnviz.models.backends.function import Forward, FunctionNetwork
from attnviz.models.backends.packed import copy_sharing_weights
from attnviz.models.config import ModelInfo
from attnviz.models.constraints import GenerationConstraints
from attnviz.models.devices import choose_device, run_inference
from attnviz.models.hub import generation
from attnviz.models.hub.memory import check_memory
from attnviz.models.interface import Tokenizer
from attnviz.models.model import Model
from attnviz.models.word_tokenizer import WordTokenizer

DEFAULT_MAX_LENGTH = 50


def is_transformers_model(value: object) -> bool:
    return (
        isinstance(value, nn.Module)
        and hasattr(value, "save_pretrained")
        and hasattr(value, "can_generate")
    )


def _is_tokenizer(value: object) -> bool:
    return hasattr(value, "get_vocab") and hasattr(value, "encode")


def _make_tokenizer(
    name: str, vocabulary: Any, special_ids: Collection[int], is_target: bool
) -> Tokenizer:
    if _is_tokenizer(vocabulary):
        from attnviz.models.hub.tokenizer_adapters import adapt_tokenizer

        return adapt_tokenizer(vocabulary, is_target)
    if isinstance(vocabulary, str | Mapping | set) or not isinstance(vocabulary, Iterable):
        raise InputError(
            f"{name} must be a list of tokens in the order of their ids, or a tokenizer of "
            f"transformers or tokenizers, not {type(vocabulary).__name__}."
        )
    return WordTokenizer(name, list(vocabulary), special_ids)


def wrap_function(
    name: str,
    forward: Forward,
    vocabularies: tuple[Any, Any],
    start_id: int,
    end_id: int,
    device: str | None,
) -> Model:
    if not callable(forward):
        raise InputError(
            f"forward must be a function or a transformers model, not {type(forward).__name__}."
        )
    source = _make_tokenizer("source_vocabulary", vocabularies[0], (), False)
    target = _make_tokenizer("target_vocabulary", vocabularies[1], (start_id, end_id), True)
    ids = Range(0, len(target) - 1, whole=True)
    start, end = int(ids.check("start_id", start_id)), int(ids.check("end_id", end_id))
    owner = getattr(forward, "__self__", forward)  # of a bound method
    parameters = list(owner.parameters()) if isinstance(owner, nn.Module) else []
    chosen = parameters[0].device if parameters and not device else choose_device(device or "cpu")
    network = FunctionNetwork(forward, len(target), chosen)
    _check_function(network, len(source), len(target), start)
    info = ModelInfo(
        description="A function that was passed to wrap_model.",
        max_source=MAX_SOURCE,
        max_length=DEFAULT_MAX_LENGTH,
        strategy="greedy",
    )
    constraints, nbytes = GenerationConstraints(start, (end,)), sum(p.nbytes for p in parameters)
    return Model(name, info, Backend(network), source, target, constraints, nbytes)


@run_inference()
def _check_function(
    network: FunctionNetwork, source_size: int, target_size: int, start: int
) -> None:
    """Dropout or a missing causal mask would make a step's picture depend on how it was reached."""
    device = network.device_marker.device
    source = torch.tensor([[source_size - 1, max(0, source_size - 2)]], device=device)
    target = torch.tensor([[start, target_size - 1, max(0, target_size - 2)]] * 2, device=device)
    logits, repeated, shorter = (
        network.call_function(source, ids)[0].softmax(dim=-1)
        for ids in (target, target, target[:, :1])
    )
    if not torch.allclose(logits, repeated, atol=1e-5):
        raise InputError(
            "forward gave two results for one input. Call .eval() on the model, to disable dropout."
        )
    if not torch.allclose(logits[:, :1], shorter, rtol=0.05, atol=1e-4):
        raise InputError(
            "forward's logits at a position depend on later target_ids. Apply a causal mask."
        )


def wrap_transformers_model(name: str, module: Any, tokenizers: tuple[Any, Any]) -> Model:
    """`module` is not modified. Float32 weights are shared, and others are copied."""
    from attnviz.models.hub.transformers_model import build_model

    if not module.can_generate():
        raise InputError(
            f"A {type(module).__name__} does not generate text. Load the model with "
            "AutoModelForCausalLM or AutoModelForSeq2SeqLM."
        )
    if not all(hasattr(each, "all_special_ids") for each in tokenizers):
        raise InputError(
            "Pass a transformers model with its tokenizer: wrap_model(model, tokenizer)."
        )
    if getattr(module, "is_quantized", False):
        raise InputError(f"{name} is quantized. Load it without a quantization_config.")
    settings = {k: v for k, v in module.generation_config.to_diff_dict().items() if v is not None}
    generation.check_supported(settings)
    if all(parameter.dtype == torch.float32 for parameter in module.parameters()):
        return build_model(name, copy_sharing_weights(module), *tokenizers, settings)
    check_memory(name, 4 * module.num_parameters())
    return build_model(name, copy.deepcopy(module).float(), *tokenizers, settings)
