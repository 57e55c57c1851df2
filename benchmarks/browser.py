"""The real server and a real Chromium, for the benchmarks and the tests."""

import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from playwright.sync_api import Browser, sync_playwright

APP = Path(__file__).parents[1] / "app.py"
CHROMIUM_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",  # a renderer for each window
    "--process-per-site",  # a site's pages share a process, and its compiled scripts
]


def find_free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def run_server(command: Sequence[str | Path], port: int, **options: Any) -> Iterator[int]:
    """Start a server, and yield its process id once it listens on this port of loopback."""
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **options) as server:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(
                        f"The server exited or did not listen on port {port} in 120 s."
                    )
                time.sleep(0.05)
            yield server.pid
        finally:
            server.kill()


@contextmanager
def run_app(
    *options: str, port: int | None = None, env: dict[str, str] | None = None
) -> Iterator[str]:
    """Start `python app.py` on loopback, and yield its URL once it listens."""
    port = port or find_free_port()
    with run_server(build_app_command(port, *options), port, env=env):
        yield f"http://127.0.0.1:{port}/"


def build_app_command(port: int, *options: str) -> list[str]:
    return [sys.executable, str(APP), "--host", "127.0.0.1", "--port", str(port), *options]


def _is_listening(port: int) -> bool:
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def launch_chromium() -> Iterator[Browser]:
    """The one on PATH, or else Playwright's own."""
    executables = filter(None, map(shutil.which, CHROMIUM_NAMES))
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=next(executables, None), args=CHROMIUM_ARGUMENTS
        )
