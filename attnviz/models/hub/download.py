"""Fetch a checkpoint into Hugging Face's cache. A complete cache entry is used offline."""

import glob
import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub import constants
from huggingface_hub.errors import GatedRepoError, HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from attnviz.errors import InputError
from attnviz.utils.files import get_cache_path, read_text, report_read_errors

# Called with (label, downloaded bytes, total bytes). It may raise `JobStoppedError` to cancel.
Progress = Callable[[str, int, int], None]

DOWNLOAD_ADVICE = "Download or copy the model again."
VOCABULARIES = (
    "tokenizer.json",
    "spiece.model",
    "source.spm",
    "vocab.txt",
    "merges.txt",
    "sentencepiece.bpe.model",
    "tokenizer.model",
)
TOKENIZER_FILES = (
    *VOCABULARIES,
    "target.spm",
    "vocab.json",
    "target_vocab.json",
    "tokenizer_config.json",
    "added_tokens.json",
    "special_tokens_map.json",
    "chat_template.jinja",
)
_SETTINGS_PATTERNS = [
    "config.json",
    *(
        f"{directory}{name}"
        for directory in ("", "encoder/", "decoder/")
        for name in (*TOKENIZER_FILES, "generation_config.json")
    ),
]
_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # by preference; either may be sharded
_WRITTEN_BYTES_BAR = "huggingface_hub.snapshot_download"


def read_json(path: Path) -> dict[str, Any]:
    with report_read_errors(path, DOWNLOAD_ADVICE):
        return dict(json.loads(read_text(path)))


def list_weight_files(directory: Path) -> list[Path]:
    for name in _WEIGHT_FILES:
        if (directory / name).is_file():
            return [directory / name]
        if (index := directory / f"{name}.index.json").is_file():
            with report_read_errors(index, DOWNLOAD_ADVICE):
                return sorted(
                    {directory / Path(s).name for s in read_json(index)["weight_map"].values()}
                )
    return [directory / _WEIGHT_FILES[0]]


def fetch_snapshot(
    repo: str,
    progress: Progress | None = None,
    weights: bool = True,
    validate: Callable[[Path], object] = str,
) -> Path:
    """The directory of a model on the hub, or with `weights` false, of its tokenizer alone.

    `validate` may refuse the directory before the weights are downloaded into it.
    """
    try:
        cached = huggingface_hub.try_to_load_from_cache(repo, "config.json")
        if isinstance(cached, str) and _is_complete(Path(cached).parent, weights):
            return Path(cached).parent
        return _download_snapshot(repo, progress, weights, validate)
    except InputError:
        raise
    except GatedRepoError:
        raise InputError(
            f"{repo} is gated. Ask for access at huggingface.co/{repo}, then log in with "
            "`hf auth login`."
        ) from None
    except HfHubHTTPError as error:
        if error.response.status_code in (401, 403, 404):
            raise InputError(
                f"The hub has no model {repo!r} that is open to you, and there is no such "
                "directory. Check the id, or for a private model, log in with `hf auth login`."
            ) from None
        raise InputError(f"The hub could not serve {repo}. Try again later.") from None
    except Exception as error:  # the HTTP library's errors, and a full disk
        raise InputError(
            f"{repo} could not be downloaded ({' '.join(str(error).split())[:120]}). Check the "
            f"network and the disk, then run `attnviz download {repo}`. Bundled models still work."
        ) from None


def _is_complete(directory: Path, weights: bool) -> bool:
    is_fetched = _get_marker_path(directory).exists()
    has_vocabulary = is_fetched or any((directory / name).is_file() for name in VOCABULARIES)
    # Another program may have filled the cache without these, which some repositories lack too.
    settings = ("tokenizer_config.json", *["generation_config.json"] * weights)
    has_settings = is_fetched or all((directory / name).is_file() for name in settings)
    return (
        has_vocabulary
        and has_settings
        and (not weights or all(path.is_file() for path in list_weight_files(directory)))
    )


def _get_marker_path(directory: Path) -> Path:
    """The marker exists once every file in `_SETTINGS_PATTERNS` has been downloaded."""
    return get_cache_path(f"fetched-{hashlib.sha256(bytes(directory)).hexdigest()}")


def _make_progress_bar_class(label: str, progress: Progress | None) -> type[tqdm]:
    """`snapshot_download` creates bars for files, for bytes received and for bytes written. Only
    the last is displayed and reported to `progress`, since only its total is exact."""

    class ProgressBar(tqdm):
        def __init__(self, *args: Any, name: str = "", **options: Any) -> None:
            self.is_reported, self.byte_count = name == _WRITTEN_BYTES_BAR, 0
            options |= {"desc": label, "disable": None if self.is_reported else True}
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            super().update(n or 0)
            self.byte_count += int(n or 0)  # a disabled bar does not count
            if progress and self.is_reported:
                progress(label, self.byte_count, int(self.total or 0))

    return ProgressBar


def _download_snapshot(
    repo: str, progress: Progress | None, weights: bool, validate: Callable[[Path], object]
) -> Path:
    def download_files(label: str, patterns: list[str]) -> Path:
        bar_class = _make_progress_bar_class(label, progress)
        return Path(
            huggingface_hub.snapshot_download(
                repo, allow_patterns=patterns, tqdm_class=bar_class, max_workers=1
            )
        )

    # Unlike `snapshot_download`, this raises the hub's error even if a partial snapshot is cached.
    info = huggingface_hub.model_info(repo, timeout=constants.DEFAULT_REQUEST_TIMEOUT)
    filenames = {file.rfilename for file in info.siblings or []}
    if "config.json" not in filenames:
        raise InputError(f"{repo} has no config.json, so it is not a `transformers` checkpoint.")
    directory = download_files("the configuration and tokenizer", _SETTINGS_PATTERNS)
    with suppress(OSError):
        _get_marker_path(directory).touch()
    if not weights:
        return directory
    validate(directory)
    candidates = (each for name in _WEIGHT_FILES for each in (name, f"{name}.index.json"))
    filename = next((name for name in candidates if name in filenames), None)
    if filename is None:
        raise InputError(f"{repo} has no PyTorch weights ({' or '.join(_WEIGHT_FILES)}).")
    download_files(filename, [filename])
    if shards := [glob.escape(f.name) for f in list_weight_files(directory) if not f.is_file()]:
        download_files(filename.removesuffix(".index.json"), shards)
    return directory
