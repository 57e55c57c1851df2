"""Start the web server."""

import gc
import ipaddress
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from threading import Thread

import gradio as gr
import psutil
import uvicorn
from starlette.types import ASGIApp

from attnviz.errors import InputError
from attnviz.models.model import Model
from attnviz.plotting.assets import FRONTEND, bundle_vega_script, read_plotly_script
from attnviz.plotting.trajectory import make_trajectory_chart
from attnviz.server.cache import TraceService
from attnviz.server.lessons import read_lessons
from attnviz.server.middleware import AccessMiddleware
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.page import Page
from attnviz.server.routes import make_api
from attnviz.server.static_routes import compress_file
from attnviz.server.sub_path import SubPathMiddleware
from attnviz.trace.types import Request
from attnviz.utils.gc import disable_gc

DEFAULT_PORTS = range(7860, 7960)


def make_app(
    service: TraceService, lessons: Path | None = None, password: str | None = None
) -> ASGIApp:
    """System fonts only, so that the page makes no third-party requests."""
    theme = gr.themes.Default(font=["system-ui", "sans-serif"], font_mono=["monospace"])
    button_colors = {"": "#b84a00", "_hover": "#963c00"}  # dark enough for white text
    theme.set(
        **{
            f"button_primary_background_fill{state}{mode}": color
            for state, color in button_colors.items()
            for mode in ("", "_dark")
        },
        input_placeholder_color="*neutral_500",
        input_placeholder_color_dark="*neutral_400",
    )
    blocks = Page(service).blocks
    blocks.space_id = None  # on a Space, Gradio would load a header and fonts from other hosts
    app = gr.mount_gradio_app(
        make_api(service, read_lessons(lessons, service.registry.directories)),
        blocks,
        "/",
        theme=theme,
        css_paths=FRONTEND / "styles/gradio.css",
        footer_links=[],
        run_history=False,
        ssr_mode=False,
        show_error=False,
        enable_monitoring=False,
        mcp_server=False,
        root_path="",  # SubPathMiddleware handles GRADIO_ROOT_PATH
    )
    return SubPathMiddleware(
        AccessMiddleware(app, password), os.environ.get("GRADIO_ROOT_PATH", "")
    )


def create_server(
    host: str | None,
    port: int | None,
    device: str,
    models: Sequence[str | Path | Model],
    lessons: Path | None,
    password: str | None,
) -> tuple[uvicorn.Server, socket.socket]:
    """A server that is not running yet, and its listening socket."""
    with disable_gc():
        service = TraceService(ModelRegistry(models, device))
        app = make_app(service, lessons, password)
    host = (host or os.environ.get("GRADIO_SERVER_NAME") or "127.0.0.1").strip("[]")
    listener = _open_listener(host, port or os.environ.get("GRADIO_SERVER_PORT"))
    Thread(target=_warm_up, args=[service], daemon=True).start()
    config = uvicorn.Config(
        app, log_level="warning", ws="none", timeout_graceful_shutdown=1, timeout_keep_alive=75
    )
    return uvicorn.Server(config), listener


def run_server(server: uvicorn.Server, listener: socket.socket) -> None:
    """Runs until interrupted."""
    gc.freeze()  # so that full collections, which pause all threads, skip these objects
    print(*describe_addresses(*listener.getsockname()[:2]), sep="\n", flush=True)
    with suppress(KeyboardInterrupt):
        server.run([listener])


def _warm_up(service: TraceService) -> None:
    """Precompute what the first page load requests, and import what later clicks need."""
    compress_file(read_plotly_script)
    with suppress(InputError), service.scheduler.start() as job:
        model = service.registry.get_model(next(iter(service.registry.directories)), job)
        service.get_trace(Request(model.name, next(iter(model.config.examples), "")), job)
    compress_file(bundle_vega_script)
    make_trajectory_chart()
    import_module("pandas")


def _open_listener(host: str, port: int | str | None) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for each in [port] if port else DEFAULT_PORTS:
        try:
            listener = socket.create_server((host, int(each)), family=family, backlog=2048)
        except (OSError, ValueError, OverflowError) as error:
            last_error = error
        else:
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            return listener
    raise InputError(f"The server could not start; try another --port or --host. {last_error}")


def format_url(host: str, port: int) -> str:
    """An unspecified `host`, such as 0.0.0.0, is reached through loopback."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://{f'[{host}]' if ':' in host else host}:{port}"


def describe_addresses(host: str, port: int) -> list[str]:
    """The lines to print at startup."""
    bind_address = ipaddress.ip_address(host)
    public_hosts = [] if bind_address.is_loopback else [host]
    if bind_address.is_unspecified:
        interfaces = [each for addresses in psutil.net_if_addrs().values() for each in addresses]
        ipv4_hosts = [each.address for each in interfaces if each.family == socket.AF_INET]
        public_hosts = [each for each in ipv4_hosts if not ipaddress.ip_address(each).is_loopback]
    lines = [
        f"Open {format_url(host, port)}",
        *(f"Students open {format_url(each, port)}" for each in public_hosts),
    ]
    if bind_address.is_loopback:
        lines.append("Only this computer can reach it. For a class, add --host 0.0.0.0")
    return lines
