"""From a directory that `transformers` saved to a `Model`."""

from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor

from attnviz.errors import InputError
from attnviz.models.backends.base import Backend
from attnviz.models.hub import generation
from attnviz.models.hub.download import DOWNLOAD_ADVICE, Progress, list_weight_files, read_json
from attnviz.models.hub.families import find_native_family
from attnviz.models.hub.mapping import Config, Family, WeightMapper
from attnviz.models.hub.memory import check_memory
from attnviz.models.hub.model_info import build_model_info, compute_fingerprint
from attnviz.models.hub.tokenizers import read_tokenizer
from attnviz.models.model import Model
from attnviz.models.shape import StackShape
from attnviz.models.transformer import Transformer
from attnviz.utils.files import report_read_errors

MAPPED_BYTES = 400_000_000


def validate_checkpoint(name: str, directory: Path) -> Family | None:
    """Refuses a model without reading its weights. Returns its native family, if it has one."""
    config = read_json(directory / "config.json")
    # A classifier or a masked language model has no output layer that was trained to generate.
    for architecture in config.get("architectures") or []:
        if not architecture.endswith(("Generation", "Model", "CausalLM")):
            raise InputError(
                f"The architecture {architecture[:80]!r} is not supported. Choose an "
                "encoder-decoder or decoder-only model that generates text."
            )
    if config.get("quantization_config"):
        raise InputError(f"{name} has a quantization_config. Choose its unquantized checkpoint.")
    if family := find_native_family(directory, config):
        with report_read_errors(directory / "config.json", DOWNLOAD_ADVICE):
            shape = family[0](config)
        check_memory(name, _estimate_bytes(shape.encoder, 1) + _estimate_bytes(shape.decoder, 2))
    else:
        from attnviz.models.hub import auto  # importing `transformers` takes seconds

        check_memory(name, auto.count_weight_bytes(directory))
    return family


def read_checkpoint(name: str, directory: Path, progress: Progress | None = None) -> Model:
    family, config = validate_checkpoint(name, directory), read_json(directory / "config.json")
    # Older checkpoints keep their generation settings in config.json.
    path = directory / "generation_config.json"
    layers = [read_json(path)] if path.is_file() else [config.get("decoder", {}), config]
    settings = {key: value for layer in layers for key, value in layer.items() if value is not None}
    with report_read_errors(path if path.is_file() else directory / "config.json", DOWNLOAD_ADVICE):
        generation.check_supported(settings)
    if family:
        return _read_native_model(name, directory, family, config, settings)
    from attnviz.models.hub import auto, transformers_model

    module = auto.read_module(directory)
    source, target = auto.read_tokenizers(directory, config, module.config, progress)
    return transformers_model.build_model(name, module, source, target, settings)


def _read_native_model(
    name: str, directory: Path, family: Family, config: Config, settings: Config
) -> Model:
    parse_shape, map_weights = family
    with report_read_errors(directory / "config.json", DOWNLOAD_ADVICE):
        network = Transformer(shape := parse_shape(config))
        source_limit, target_limit = (
            None if stack.positions == "relative" else stack.max_positions
            for stack in (shape.encoder, shape.decoder)
        )
        info = build_model_info(config, settings, source_limit, target_limit)
        constraints = generation.parse_constraints(settings)
    source = target = read_tokenizer(directory, config["model_type"])
    if config["model_type"] == "marian":
        target = read_tokenizer(directory, "marian", target=True)
    target.size = shape.decoder.vocab  # the network can choose ids that the tokenizer lacks

    files = list_weight_files(directory)
    weights = WeightMapper(
        {key: value for file in files for key, value in _read_tensors(file).items()}
    )
    with report_read_errors(files[0], "It doesn't match config.json. " + DOWNLOAD_ADVICE):
        map_weights(weights, config, shape)
        network.load_state_dict(weights.model_state, assign=True)
    backend, fingerprint = Backend(network.eval()), compute_fingerprint(network)
    return Model(name, info, backend, source, target, constraints, fingerprint=fingerprint)


def _read_tensors(file: Path) -> dict[str, Tensor]:
    with report_read_errors(file, DOWNLOAD_ADVICE):
        if file.suffix == ".safetensors":
            # mmap is faster, but the file would stay in memory beside the packed weights.
            mapped = file.stat().st_size < MAPPED_BYTES
            tensors = safetensors.torch.load_file(file, backend="mmap" if mapped else "pread")
        else:
            tensors = torch.load(file, map_location="cpu", weights_only=True)
        return {name: tensors.pop(name).float() for name in list(tensors)}


def _estimate_bytes(stack: StackShape, attention_count: int) -> int:
    attention = 4 * attention_count * stack.heads * stack.head_size
    layer = attention + (2 + stack.gated) * stack.feed_forward
    return 4 * stack.hidden * (stack.vocab + stack.layers * layer)
