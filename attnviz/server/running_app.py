"""The web server on a background thread, and its display in a notebook."""

import html
import os
import socket
import sys
from contextlib import suppress
from importlib import import_module
from threading import Thread
from urllib.parse import urlsplit

import uvicorn

from attnviz.server.app import format_url

FRAME_HEIGHT = 760


class RunningApp:
    """A server on a background thread. A notebook displays it as a frame."""

    def __init__(self, server: uvicorn.Server, listener: socket.socket) -> None:
        self._server = server
        self.url = f"{format_url(*listener.getsockname()[:2])}/"
        self._thread = Thread(target=server.run, args=[[listener]], daemon=True)
        self._thread.start()
        while not server.started:
            self._thread.join(0.02)
            if not self._thread.is_alive():
                listener.close()
                raise RuntimeError("The server exited during startup. See the error above.")

    def close(self) -> None:
        """Stop the server and release its port."""
        self._server.should_exit = True
        self._thread.join()

    def wait(self) -> None:
        """Block until the server is closed or the process is interrupted."""
        with suppress(KeyboardInterrupt):
            self._thread.join()
        self.close()

    def _ipython_display_(self) -> None:
        """A hosted kernel's loopback is not the browser's, so the frame uses the host's proxy."""
        port = urlsplit(self.url).port
        if "google.colab" in sys.modules:
            output = import_module("google.colab.output")
            output.serve_kernel_port_as_iframe(port, height=FRAME_HEIGHT)
            return
        hub_prefix = os.environ.get("JUPYTERHUB_SERVICE_PREFIX")
        url = html.escape(f"{hub_prefix}proxy/{port}/" if hub_prefix else self.url)
        style = f"width: 100%; height: {FRAME_HEIGHT}px; border: 0"
        import_module("IPython.display").display_html(
            f'<a href="{url}" target="_blank">Open in a new tab</a>'
            f'<iframe title="attnviz" src="{url}" style="{style}"></iframe>',
            raw=True,
        )

    def __repr__(self) -> str:
        return f"<RunningApp at {self.url}>"
