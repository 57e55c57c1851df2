"""Serves the views' scripts and Gradio's, gzipped once and cached."""

import gzip
import hashlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from threading import Condition

import gradio
from cachetools import cached
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from attnviz.plotting.assets import FRONTEND, bundle_vega_script, read_plotly_script

MEDIA_TYPES = {".js": "text/javascript", ".css": "text/css", ".json": "application/json"}
Reader = Callable[[], str]


@cached({}, condition=Condition())
def compress_file(read: Reader) -> tuple[bytes, str]:
    text = read().encode()
    return gzip.compress(text, 4), f'"{hashlib.sha256(text).hexdigest()[:20]}"'


def _list_static_files(directory: Path) -> dict[str, Reader]:
    files = (file for file in directory.rglob("*") if file.suffix in MEDIA_TYPES)
    return {
        file.relative_to(directory).as_posix(): partial(file.read_text, encoding="utf-8")
        for file in files
    }


def _serve_static_file(
    files: Mapping[str, Reader], suffix: str, cache_control: str, request: Request
) -> Response:
    if (read := files.get(request.path_params["stem"] + suffix)) is None:
        return Response(status_code=404)
    content, etag = compress_file(read)
    headers = {"ETag": etag, "Cache-Control": cache_control, "Vary": "Accept-Encoding"}
    if request.headers.get("if-none-match") == etag:
        return Response(status_code=304, headers=headers)
    if "gzip" in request.headers.get("accept-encoding", ""):
        headers["Content-Encoding"] = "gzip"
    else:
        content = gzip.decompress(content)
    return Response(content, headers=headers, media_type=MEDIA_TYPES[suffix])


def make_static_routes() -> list[BaseRoute]:
    app_files = _list_static_files(FRONTEND)
    app_files |= {"plotly.js": read_plotly_script, "vega.js": bundle_vega_script}
    # Their names are content hashes. If this directory moves, Gradio's own route serves them.
    gradio_files = _list_static_files(Path(gradio.__file__).parent / "templates/frontend/assets")
    mounts = [
        ("attnviz/static", app_files, "no-cache"),
        ("assets", gradio_files, "private, max-age=604800"),
    ]
    return [
        Route(
            f"/{prefix}/{{stem:path}}{suffix}",
            partial(_serve_static_file, files, suffix, cache_control),
        )
        for prefix, files, cache_control in mounts
        for suffix in MEDIA_TYPES
        if files
    ]
