"""Serialization of a network's parameters, as float16 or as int8 with a scale for each row."""

from typing import Literal

import safetensors.torch
import torch
from torch import Tensor, nn

SCALE_SUFFIX = ":scale"


def serialize_weights(network: nn.Module, storage: Literal["float16", "int8"]) -> bytes:
    """A tied weight is stored once, under its first name."""
    tensors = {}
    for name, parameter in network.named_parameters():
        value = parameter.data.cpu()
        if storage == "int8" and value.ndim == 2:
            scale = (value.abs().amax(dim=1, keepdim=True) / 127).clamp_min(1e-12)
            tensors[name] = (value / scale).round().to(torch.int8)
            tensors[name + SCALE_SUFFIX] = scale
        else:
            tensors[name] = value.half()
    return safetensors.torch.save(tensors)


def deserialize_weights(content: bytes) -> dict[str, Tensor]:
    """Every value is float16, which the CPU's fastest matrix kernel requires."""
    tensors = safetensors.torch.load(content)
    for name in [name for name, value in tensors.items() if value.dtype == torch.int8]:
        tensors[name] = (tensors[name] * tensors.pop(name + SCALE_SUFFIX)).half()
    return tensors
