"""ASGI middleware that lets the page work at any URL that a reverse proxy maps to this server."""

import json
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.middleware.gzip import GZipMiddleware
from starlette.responses import RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Gradio writes its root URL into the page, and behind a proxy only the browser knows that URL. So
# Gradio is given a placeholder, which is replaced with a JavaScript expression.
_PLACEHOLDER = "http://root.invalid"
_REPLACEMENTS = {
    json.dumps(_PLACEHOLDER).encode(): b'new URL(".", location.href).href.slice(0, -1)',
    b'href="/manifest.json"': b'href="manifest.json"',
    # Gradio would request Plotly only after it has drawn the controls.
    b"</head>": b'<link rel="preload" as="script" href="attnviz/static/plotly.js"></head>',
}


class SubPathMiddleware:
    """`root_path` is needed only if the proxy forwards the sub-path instead of removing it."""

    def __init__(self, app: ASGIApp, root_path: str = "") -> None:
        self.app, self.prefix = app, f"/{urlsplit(root_path).path.strip('/')}".rstrip("/")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        if self.prefix and scope["path"] == self.prefix:
            query = scope["query_string"].decode("latin-1")
            redirect = RedirectResponse(f"{self.prefix}/{'?' * bool(query)}{query}")
            return await redirect(scope, receive, send)
        if self.prefix and scope["path"].startswith(f"{self.prefix}/"):
            scope = {**scope, "path": scope["path"].removeprefix(self.prefix)}
        if (scope["method"], scope["path"]) != ("GET", "/"):
            return await self.app(scope, receive, send)
        await GZipMiddleware(self._serve_page, compresslevel=4)(scope, receive, send)

    async def _serve_page(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = MutableHeaders(scope=scope)
        for name in ("accept-encoding", "x-forwarded-host", "x-forwarded-proto"):
            del headers[name]
        headers["x-gradio-server"] = _PLACEHOLDER
        messages: list[Message] = []

        async def buffer_message(message: Message) -> None:
            if message["type"] in ("http.response.start", "http.response.body"):
                messages.append(message)

        await self.app(scope, receive, buffer_message)
        body = b"".join(message.get("body", b"") for message in messages)
        for old, new in _REPLACEMENTS.items():
            body = body.replace(old, new)
        MutableHeaders(scope=messages[0])["content-length"] = str(len(body))
        await send(messages[0])
        await send({"type": "http.response.body", "body": body})
