"""From a name to a model on its device, with the fastest backend there."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from attnviz.errors import InputError
from attnviz.models.backends.packed import PackedBackend
from attnviz.models.catalog import locate_model
from attnviz.models.config import CONFIG
from attnviz.models.devices import choose_device
from attnviz.models.hub.checkpoint import MAPPED_BYTES, read_checkpoint, validate_checkpoint
from attnviz.models.hub.download import Progress, fetch_snapshot, read_json
from attnviz.models.interface import Network
from attnviz.models.model import Model
from attnviz.models.serialization import read_model
from attnviz.models.transformer import Transformer

# With "auto", a model up to this size stays on the CPU. There its step takes about a millisecond,
# which leaves a GPU little to gain over the time that it takes to launch the step's kernels.
MAX_CPU_MODEL_BYTES = 50_000_000


def tie_shared_parameters(network: Network) -> Network:
    """Parameters over the same memory become one, which `to` moves once and gradients sum into."""
    tied: dict[object, torch.nn.Parameter] = {}
    for module in network.modules():
        for name, parameter in list(module.named_parameters(recurse=False)):
            key = parameter.data_ptr(), parameter.shape, parameter.stride()
            setattr(module, name, tied.setdefault(key, parameter))
    return network


def load_model(name: str | Path, device: str, progress: Progress | None) -> tuple[Model, Path]:
    """The model and the directory that it was read from."""
    (label, directory), chosen_device = locate_model(name), choose_device(device)
    directory = directory or fetch_snapshot(
        label, progress, validate=partial(validate_checkpoint, label)
    )
    is_checkpoint = "model_type" in read_json(directory / CONFIG)
    model = read_checkpoint(label, directory, progress) if is_checkpoint else read_model(directory)
    tie_shared_parameters(model.network)
    nbytes = sum(parameter.nbytes for parameter in model.network.parameters())
    if device == "auto" and nbytes <= MAX_CPU_MODEL_BYTES:
        chosen_device = torch.device("cpu")
    try:
        model.network.to(chosen_device)
    except torch.OutOfMemoryError:
        raise InputError(f"{label} doesn't fit on {chosen_device}. Use the device cpu.") from None
    model, fingerprint = replace(model, nbytes=nbytes), model.fingerprint

    def reload_network() -> Network:
        reloaded = read_checkpoint(label, directory)
        if reloaded.fingerprint != fingerprint:
            raise InputError(f"The weights in {directory} have changed. Load the model again.")
        return tie_shared_parameters(reloaded.network)

    if is_checkpoint and not isinstance(model.network, Transformer):
        from attnviz.models.hub.transformers_model import with_packed_backend

        model = with_packed_backend(model)
    elif chosen_device.type == "cpu":
        reload = reload_network if is_checkpoint and nbytes > MAPPED_BYTES else None
        model = replace(model, backend=PackedBackend(model.network, reload))
    return model, directory
