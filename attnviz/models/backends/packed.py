"""The fast CPU backend: a copy of a network whose linear layers and cells use packed kernels."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import chain
from typing import cast

from torch import Tensor, nn

from attnviz.models.backends.base import Backend
from attnviz.models.backends.cpu_kernels import select_kernel
from attnviz.models.gates import CELL_EQUATIONS, STATE_NAMES
from attnviz.models.interface import Network
from attnviz.models.linear import Linear
from attnviz.models.recurrent import Recurrent


class PackedLinear(nn.Module):
    def __init__(self, layer: Linear, few_rows: bool) -> None:
        super().__init__()
        self.forward = select_kernel(layer.weight, layer.bias, few_rows)


class PackedCell:
    """One step of a one-way layer, with its weights laid out for decoding on the CPU."""

    def __init__(self, rnn: nn.RNNBase) -> None:
        w_x, w_h, b_x, b_h = rnn.all_weights[0]
        self._equations = CELL_EQUATIONS[type(rnn)]
        self._from_input = select_kernel(w_x, b_x, few_rows=True)
        self._from_state = select_kernel(w_h, b_h, few_rows=True)

    def __call__(self, x: Tensor, cell: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """From [row, 1, size] and [h and an LSTM's c, 1, row, hidden], the output and state."""
        last = dict(zip(STATE_NAMES, cell, strict=False))
        now = self._equations(self._from_input(x[:, 0]), self._from_state(last["output"]), last)
        return now["output"].transpose(0, 1), tuple(now[name] for name in last)


def pack_in_place(network: Network) -> Network:
    """Afterwards `network` can only run inference, and its modules' hooks do not fire."""

    def pack_layer(name: str) -> None:
        reads_source = name.startswith("encoder") or name.endswith(".key_value")
        layer = cast(Linear, network.get_submodule(name))
        network.set_submodule(name, PackedLinear(layer, few_rows=not reads_source))

    names = [name for name, module in network.named_modules() if isinstance(module, Linear)]
    with ThreadPoolExecutor(2) as pool:  # the output layer, which is the largest, goes first
        list(pool.map(pack_layer, reversed(names)))
    if isinstance(network, Recurrent):
        network.packed_cells = [PackedCell(cast(nn.RNNBase, rnn)) for rnn in network.decoder]
        return network
    # A step makes hundreds of small calls, and nn.Module's lookups and hooks slow each one.
    # Instance attributes are found first, so they skip both.
    for module in network.modules():
        own = module.named_parameters(recurse=False), module.named_buffers(recurse=False)
        vars(module).update(chain(*own))
        for name, child in module.named_children():
            vars(module)[name] = child if any(child.children()) else child.forward
    return network


def copy_sharing_weights[T: nn.Module](module: T) -> T:
    shared = {id(tensor): tensor for tensor in chain(module.parameters(), module.buffers())}
    return copy.deepcopy(module, shared)


def _iterate_state(module: nn.Module) -> Iterator[object]:
    """Changes if a module gains a hook or is replaced, or if a parameter is updated or moved."""
    yield id(module), module.training, len(module._forward_hooks), len(module._forward_pre_hooks)
    for parameter in module._parameters.values():
        yield parameter is not None and (parameter.data_ptr(), parameter._version)
    for child in module._modules.values():
        if child is not None:
            yield from _iterate_state(child)


class PackedBackend(Backend):
    """Decodes with the packed copy for as long as the intact network is unchanged.

    With `reload`, `network` itself is packed, and the intact one is read again on first access.
    That halves the memory of a large model.
    """

    def __init__(
        self,
        network: Network,
        reload: Callable[[], Network] | None = None,
        pack: Callable[[Network], Network] = pack_in_place,
    ) -> None:
        self._load = reload or (lambda: network)
        self._state: list[object] | None = None
        super().__init__(pack(network if reload else copy_sharing_weights(network)))

    @cached_property
    def network(self) -> Network:
        network = self._load()
        self._state = list(_iterate_state(network))
        return network

    def select_network(self) -> Network:
        is_changed = self._state is not None and self._state != list(_iterate_state(self.network))
        return self.network if is_changed else self.resident_network
