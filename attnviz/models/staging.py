"""Atomic replacement of the files in a model directory, which may hold other files too.

New files are written to a staging subdirectory. Renaming that commits them. They are then moved
into place, and if the process dies meanwhile, the next reader moves the rest.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from attnviz.errors import InputError

STAGING, COMMITTED = ".staging", ".committed"


@contextmanager
def stage_files(directory: Path) -> Iterator[Path]:
    """Yields the directory to write to. After an exception in the block, nothing has changed."""
    apply_committed_files(directory)
    staging = directory / STAGING
    shutil.rmtree(staging, ignore_errors=True)
    try:
        staging.mkdir()
        yield staging
        staging.rename(directory / COMMITTED)
    except OSError as error:
        raise InputError(f"{directory} could not be written: {error.strerror}.") from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        apply_committed_files(directory)


def apply_committed_files(directory: Path) -> None:
    with suppress(FileNotFoundError, NotADirectoryError):
        for path in list((directory / COMMITTED).iterdir()):
            path.replace(directory / path.name)
        (directory / COMMITTED).rmdir()
