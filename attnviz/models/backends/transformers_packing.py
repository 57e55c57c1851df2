"""A `transformers` model whose linear layers decode with packed CPU kernels."""

from torch import nn
from transformers.activations import NewGELUActivation
from transformers.pytorch_utils import Conv1D

from attnviz.models.backends.cpu_kernels import select_kernel_by_rows
from attnviz.models.interface import Network
from attnviz.models.layers import ACTIVATIONS


def pack_transformers_network(network: Network) -> Network:
    """The layers keep their weights, whose dtype and shape some families read."""
    for name, layer in network.named_modules():
        if type(layer) in (nn.Linear, Conv1D):
            assert isinstance(layer, nn.Linear | Conv1D)
            weight = layer.weight.T if isinstance(layer, Conv1D) else layer.weight
            few_rows = "encoder" not in name.split(".")[:3]
            layer.forward = select_kernel_by_rows(weight, layer.bias, few_rows)  # type: ignore[method-assign]
        elif type(layer) is NewGELUActivation:  # the same formula, in one kernel instead of eight
            layer.forward = ACTIVATIONS["gelu_new"]  # type: ignore[method-assign, assignment]
    return network
