"""Read and write model directories. They hold data only, so opening one runs no code from it."""

import hashlib
from pathlib import Path

from pydantic import TypeAdapter

from attnviz.models.backends.base import Backend
from attnviz.models.config import CONFIG, ModelConfig, read_config
from attnviz.models.model import Model, build_network
from attnviz.models.tokenizer import SentencePieceTokenizer, make_tokenizers
from attnviz.models.weights import deserialize_weights, serialize_weights
from attnviz.utils.files import read_text, report_read_errors, write_atomic

WEIGHTS = "weights.safetensors"
VOCABULARY = "pieces.model"
SPELLINGS = "spellings.json"


def read_model(directory: Path) -> Model:
    config = read_config(directory)
    with report_read_errors(directory / CONFIG):
        network = build_network(config)
    source, target = read_tokenizers(directory, config)
    with report_read_errors(directory / WEIGHTS) as path:
        content = path.read_bytes()
        digest, weights = hashlib.sha256(content).hexdigest(), deserialize_weights(content)
        if not all(value.isfinite().all() for value in weights.values()):
            raise ValueError("some weights are not numbers")
        # A tied weight is stored once, under its first name.
        if weights.keys() != dict(network.named_parameters()).keys():
            raise ValueError(f"its weights are not those that {CONFIG} describes")
        if config.weights_sha256 not in ("", digest):
            raise ValueError(f"it is damaged: its SHA-256 differs from the one in {CONFIG}")
        network.load_state_dict(weights, strict=False)
    name = directory.resolve().name
    return Model(name, config, Backend(network.eval()), source, target, fingerprint=digest[:12])


def read_tokenizers(
    directory: Path, config: ModelConfig
) -> tuple[SentencePieceTokenizer, SentencePieceTokenizer]:
    spellings = read_spellings(directory, config)
    with report_read_errors(directory / VOCABULARY) as path:
        source, target = make_tokenizers(config, path.read_bytes(), spellings)
        if len(target) != config.network.vocab:
            raise ValueError(
                f"it has {len(target)} pieces and {CONFIG} says {config.network.vocab}"
            )
    return source, target


def read_spellings(directory: Path, config: ModelConfig) -> list[str]:
    if not config.has_spellings:
        return []
    with report_read_errors(directory / SPELLINGS) as path:
        return TypeAdapter(list[str]).validate_json(read_text(path))


def write_model(model: Model, vocabulary: bytes, spellings: list[str], directory: Path) -> None:
    assert isinstance(model.config, ModelConfig)
    weights = serialize_weights(model.network, model.config.storage)
    config = model.config.model_copy(update={"weights_sha256": hashlib.sha256(weights).hexdigest()})
    write_atomic(directory / VOCABULARY, vocabulary)
    if config.has_spellings:
        write_atomic(directory / SPELLINGS, TypeAdapter(list[str]).dump_json(spellings))
    write_atomic(directory / CONFIG, f"{config.model_dump_json(indent=2)}\n".encode())
    write_atomic(directory / WEIGHTS, weights)
