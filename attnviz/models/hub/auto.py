"""Loads a checkpoint with the auto classes of `transformers`. No code from it is run."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import transformers

from attnviz.errors import InputError
from attnviz.models.catalog import is_hub_id
from attnviz.models.hub.download import (
    DOWNLOAD_ADVICE,
    Progress,
    fetch_snapshot,
    list_weight_files,
    read_json,
)
from attnviz.models.hub.mapping import Config
from attnviz.models.hub.tokenizers import find_vocabulary
from attnviz.utils.files import report_read_errors

_LOCAL: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
_MAX_VOCABULARY_PADDING = 128  # rows of an embedding beyond its tokenizer's size


def _read_config(directory: Path) -> tuple[Any, Any]:
    """The config, and the class of `transformers` that generates text with it."""
    fields = read_json(directory / "config.json")
    kind = fields.get("model_type")
    if kind not in transformers.CONFIG_MAPPING:
        cause = "needs code from its checkpoint, which attnviz never runs"
        if "auto_map" not in fields:
            cause = f"is unknown to transformers {transformers.__version__}"
        raise InputError(f"The model_type {str(kind)[:40]!r} {cause}.")
    with report_read_errors(directory / "config.json", DOWNLOAD_ADVICE):
        config = transformers.AutoConfig.from_pretrained(
            directory, attn_implementation="eager", experts_implementation="eager", **_LOCAL
        )
    classes = transformers.MODEL_FOR_CAUSAL_LM_MAPPING
    if config.is_encoder_decoder:
        classes = transformers.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING
    if type(config) not in classes:
        raise InputError(
            f"A {kind} model is not supported. Choose an encoder-decoder or decoder-only model "
            "that generates text from text."
        )
    return config, classes[type(config)]


def count_weight_bytes(directory: Path) -> int:
    """In float32, from config.json alone."""
    config, model_class = _read_config(directory)
    with report_read_errors(directory / "config.json", DOWNLOAD_ADVICE), torch.device("meta"):
        return 4 * int(model_class(config).num_parameters())


@contextmanager
def _silence_logging() -> Iterator[None]:
    """What the load report would print becomes an error instead."""
    logging = transformers.utils.logging
    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


def read_module(directory: Path) -> Any:
    config, model_class = _read_config(directory)
    path = list_weight_files(directory)[0]
    with report_read_errors(path, DOWNLOAD_ADVICE), _silence_logging():
        module, report = model_class.from_pretrained(
            directory,
            config=config,
            dtype=torch.float32,
            weights_only=True,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            **_LOCAL,
        )
    # `transformers` fills these with random values.
    if unset := sorted([*report["missing_keys"], *(key for key, *_ in report["mismatched_keys"])]):
        raise InputError(
            f"{path} doesn't match config.json: {len(unset)} weights are missing or have another "
            f"shape, such as {unset[0]}. {DOWNLOAD_ADVICE}"
        )
    return module


def _read_tokenizer(directory: Path, config: Any) -> Any:
    with report_read_errors(find_vocabulary(directory), DOWNLOAD_ADVICE):
        return transformers.AutoTokenizer.from_pretrained(directory, config=config, **_LOCAL)


def read_tokenizers(
    directory: Path, fields: Config, config: Any, progress: Progress | None
) -> tuple[Any, Any]:
    """The source's and the target's. A BERT and GPT-2 pair has two, and a directory holds one."""
    if config.model_type != "encoder-decoder":
        tokenizer = _read_tokenizer(directory, config)
        return tokenizer, tokenizer

    def read_side(side: str) -> Any:
        side_config, origin = getattr(config, side), fields[side].get("_name_or_path", "")
        if (directory / side).is_dir():
            return _read_tokenizer(directory / side, side_config)
        if config.encoder.vocab_size == config.decoder.vocab_size:
            return _read_tokenizer(directory, side_config)
        with suppress(InputError):
            tokenizer = _read_tokenizer(directory, side_config)
            if 0 <= side_config.vocab_size - len(tokenizer) < _MAX_VOCABULARY_PADDING:
                return tokenizer
        if is_hub_id(origin):
            return _read_tokenizer(fetch_snapshot(origin, progress, weights=False), side_config)
        raise InputError(
            f"{directory} has no tokenizer for its {side_config.model_type} {side}. Save one there "
            f"with tokenizer.save_pretrained(directory / {side!r})."
        )

    return read_side("encoder"), read_side("decoder")
