"""Work that holds the GIL, such as rendering an image, runs in a worker process."""

from collections.abc import Callable
from typing import Any

from anyio import from_thread, to_process


def run_in_subprocess(function: Callable[[], Any]) -> Any:
    """Call this from one of the server's request threads."""
    return from_thread.run(lambda: to_process.run_sync(function))
