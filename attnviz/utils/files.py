"""Reading users' files, with errors that name the file."""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from attnviz.errors import InputError


def read_bytes(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} could not be read: {error.strerror}.") from None


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path), str(path))


def decode_text(content: bytes, name: str) -> str:
    with suppress(UnicodeDecodeError):
        if b"\0" not in content:
            return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    raise InputError(f"{name} is not UTF-8 text. Save it again as UTF-8.")


def check_writable(path: Path) -> None:
    """Call before a long computation, so that an unwritable `path` fails early."""
    if not path.parent.is_dir():
        raise InputError(f"{path} can't be written: the directory {path.parent} does not exist.")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"{path} can't be written: it is a directory, or is read-only.")


def write_atomic(path: Path, content: bytes) -> None:
    """The file is replaced atomically, even if the disk fills or the process is killed."""
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path} could not be written: {error.strerror}.") from None
    finally:
        with suppress(OSError):
            partial.unlink()


def get_cache_path(name: str) -> Path:
    """A path in the hub's assets cache. Callers must tolerate an unwritable directory."""
    from huggingface_hub.constants import HF_ASSETS_CACHE

    directory = Path(HF_ASSETS_CACHE) / "attnviz"
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    return directory / name


@contextmanager
def report_read_errors(
    path: Path, remedy: str = "Copy the whole model directory again."
) -> Iterator[Path]:
    """Convert any exception in the block to an InputError that names `path`."""
    if not path.is_file():
        raise InputError(f"{path} is missing. {remedy}")
    try:
        yield path
    except InputError:
        raise
    except ValidationError as error:
        messages = map(_describe_validation_error, error.errors())
        raise InputError(f"{path} has a bad setting ({'; '.join(messages)}). {remedy}") from None
    except Exception as error:  # each parser has errors of its own
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"{path} can't be read ({cause}). {remedy}") from None


def _describe_validation_error(details: ErrorDetails) -> str:
    key, context = ".".join(map(str, details["loc"])), details.get("ctx", {})
    if details["type"].startswith("union_tag"):
        return f'{key}.family must be "recurrent" or "transformer"'
    if details["type"] in ("missing", "extra_forbidden"):
        return f"{key} is {'missing' if details['type'] == 'missing' else 'not a setting'}"
    if "error" in context:
        return ": ".join(filter(None, [key, str(context["error"])]))
    return f"{key} {details['msg'].removeprefix('Input ')}, not {str(details['input'])[:40]}"
