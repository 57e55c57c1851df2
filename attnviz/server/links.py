"""Links: a request as a URL's query. `frontend/state/link.js` adds and reads the selection."""

from urllib.parse import parse_qs, urlencode

from attnviz.decoding.specs import parse_strategy
from attnviz.errors import InputError
from attnviz.models.model import Model
from attnviz.server.form import STRATEGY_SEPARATOR, Form
from attnviz.trace.types import Request

VERSION = 1


def to_link(request: Request, model: Model) -> str:
    query = {"model": request.model, "text": request.text, "strategy": request.strategies}
    if request.score:
        query["score"] = request.score
    if request.max_length not in (None, model.config.max_length):
        query["max_length"] = str(request.max_length)
    rest = {"edit": request.edits, "weights": model.fingerprint}
    return urlencode(query | rest, doseq=True, safe=":,")


def from_link(query: str, default_model: str) -> Form:
    """What the link gets wrong about the request stays as it is, to be reported."""
    try:
        values = parse_qs(query, errors="strict")
    except UnicodeDecodeError:
        raise InputError("This link is cut off or damaged. Ask for it again.") from None
    last = {key: each[-1] for key, each in values.items()}
    if last.get("v", str(VERSION)) != str(VERSION):
        raise InputError(
            f"This link has format version {last['v'][:10]!r}, and this attnviz reads up to "
            f"{VERSION}. Upgrade attnviz."
        )
    specs, branches, limit = values.get("strategy", []), [], last.get("max_length")
    while len(specs) > 1 and isinstance(_get_strategy_setting(specs[0], "prefix"), tuple):
        branches.append(specs.pop(0))
    output = _get_strategy_setting(specs[0], "output") if len(specs) > 1 else None
    return Form(
        model=last.get("model", default_model),
        text=last.get("text", ""),
        strategy=STRATEGY_SEPARATOR.join(specs[1:] if output else specs),
        score=last.get("score", ""),
        forced=output.strip() if isinstance(output, str) else "",
        max_length=float(limit) if limit and limit.isdecimal() else limit,
        held=output if isinstance(output, tuple) else (),
        branches=tuple(branches),
        edits=tuple(values.get("edit", ())),
    )


def _get_strategy_setting(spec: str, setting: str) -> str | tuple[int, ...] | None:
    try:
        return getattr(parse_strategy(spec), setting, None)
    except InputError:
        return None
