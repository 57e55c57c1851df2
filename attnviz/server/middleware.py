"""ASGI middleware: basic authentication, the route allowlist, and the body size limit."""

import base64
import re
import secrets
from contextlib import suppress

from starlette.datastructures import Headers
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

MAX_BODY = 2_000_000  # bytes

# Gradio also has routes that store uploads, serve files and fetch other hosts' addresses.
_ALLOWED_PATHS = re.compile(
    r"""/(
        | config/? | theme\.css | favicon\.ico | manifest\.json | robots\.txt
        | (assets|static|svelte|attnviz)/[\w./@-]+
        | gradio_api/(
            app_id | info/? | cancel | heartbeat/[\w-]+ | queue/(join|data|status)
            | run/(predict|decode)/? | call/(v2/)?decode(/[\w-]*)?
        )
    )""",
    re.VERBOSE,
)


class AccessMiddleware:
    def __init__(self, app: ASGIApp, password: str | None) -> None:
        self.app, self.password = app, password

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        rejection = None if scope["type"] == "lifespan" else self._check_request(scope)
        await (rejection or self.app)(scope, receive, send)

    def _check_request(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        if self.password and not self._matches_password(
            self.password, headers.get("authorization", "")
        ):
            challenge = {"WWW-Authenticate": 'Basic realm="attnviz", charset="UTF-8"'}
            return JSONResponse({"error": "Give the password, with any user name."}, 401, challenge)
        if not _ALLOWED_PATHS.fullmatch(scope["path"]) or ".." in scope["path"]:
            return JSONResponse({"error": "There is nothing at this address."}, 404)
        if "transfer-encoding" in headers:
            return JSONResponse({"error": "A request must state its Content-Length."}, 411)
        if (size := int(headers.get("content-length", 0))) > MAX_BODY:
            error = f"The request has {size:,} bytes and the limit is {MAX_BODY:,}. Shorten it."
            return JSONResponse({"error": error}, 413)
        return None

    @staticmethod
    def _matches_password(password: str, authorization: str) -> bool:
        with suppress(ValueError):
            _, _, submitted = base64.b64decode(authorization.partition(" ")[2]).partition(b":")
            return secrets.compare_digest(submitted, password.encode())
        return False
