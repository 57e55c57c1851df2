"""Open a link that was made with other weights than the model has now.

A retrained model keeps its former tokenizer in the subdirectory `tokenizer-FINGERPRINT`, and its
vocabulary extends the former one. So token ids stay valid, and source positions can be mapped.
A link that names no weights is as old as that tokenizer.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from attnviz.decoding.edits import Focus, HideSource
from attnviz.decoding.specs import format_spec, parse_edit
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.errors import InputError
from attnviz.limits import check_characters
from attnviz.models.config import read_config
from attnviz.models.interface import Tokenizer
from attnviz.models.model import Model
from attnviz.models.serialization import read_tokenizers
from attnviz.server.form import STRATEGY_SEPARATOR, Form
from attnviz.trace.pieces import Piece
from attnviz.trace.types import Trace


class OpenedLink(NamedTuple):
    query: str
    form: Form
    notice: str = ""  # empty if the link is known to be for the current weights


def migrate_link(query: str, form: Form, model: Model, directory: Path | None) -> OpenedLink:
    """The link's query and form for the weights of `model`, which is stored in `directory`."""
    parameters = dict(parse_qsl(query))
    fingerprint = parameters.get("weights")
    if fingerprint == model.fingerprint:
        return OpenedLink(query, form)
    former = {path.name.removeprefix("tokenizer-"): path for path in _list_tokenizers(directory)}
    if not (fingerprint or former):
        return OpenedLink(query, form)
    notice = f"This link was made with other weights of {model.name}, so the output may differ."
    if fingerprint and fingerprint not in former:
        return _remove_token_references(OpenedLink(query, form, notice), model)
    migrated = form
    if form.edits:  # only they hold source positions
        tokenizer = _load_tokenizer(former[fingerprint or next(iter(former))])
        text = check_characters("source text", form.text)
        positions = _map_positions(tokenizer.encode(text), model.source.encode(text))
        migrated = replace(form, edits=tuple(_migrate_edit(s, positions) for s in form.edits))
    is_old = fingerprint or migrated != form or "path" in parameters
    return OpenedLink(query, migrated, notice if is_old else "")


def add_missing_path(link: OpenedLink, trace: Trace) -> OpenedLink | None:
    """If the new weights no longer take the path that `link` selects, the link with it forced."""
    parameters = dict(parse_qsl(link.query))
    with suppress(KeyError, IndexError, ValueError):  # the page reports an invalid selection
        ids = tuple(map(int, parameters["path"].split(",")))
        result = trace.results[int(parameters.get("result", 0))]
        last_choices = (choice for step in result.steps[len(ids) - 1 :][:1] for choice in step)
        if link.notice and all(tuple(result.path(c.node).ids) != ids for c in last_choices):
            strategy = link.form.strategy + STRATEGY_SEPARATOR + format_spec(Forced(ids))
            query = f"{_remove_parameters(link.query, 'result')}&result={len(trace.results)}"
            notice = f"{link.notice} The path that it selects is forced."
            return OpenedLink(query, replace(link.form, strategy=strategy), notice)
    return None


def _remove_token_references(link: OpenedLink, model: Model) -> OpenedLink:
    form = link.form
    edits = tuple(s for s in form.edits if not isinstance(parse_edit(s), HideSource | Focus))
    migrated = replace(form.without_given_tokens(model), forced=form.forced, edits=edits)
    if migrated == form and "path" not in dict(parse_qsl(link.query)):
        return link
    notice = "Its token ids and source positions could mean other tokens, and are left out."
    query = _remove_parameters(link.query, "path", "result", "step")
    return OpenedLink(query, migrated, f"{link.notice} {notice}")


def _remove_parameters(query: str, *names: str) -> str:
    return urlencode([(name, value) for name, value in parse_qsl(query) if name not in names])


def _list_tokenizers(directory: Path | None) -> list[Path]:
    return list(directory.glob("tokenizer-*/")) if directory else []


@cache
def _load_tokenizer(directory: Path) -> Tokenizer:
    return read_tokenizers(directory, read_config(directory))[0]


def _map_positions(old: Sequence[Piece], new: Sequence[Piece]) -> dict[int, list[int]]:
    """For each old position, the new ones whose characters overlap its own."""
    old_spans, new_spans = (
        list(pairwise(accumulate((len(piece.text) for piece in side), initial=0)))
        for side in (old, new)
    )
    return {
        position: [
            index
            for index, (a, b) in enumerate(new_spans)
            if (a < max(stop, start + 1) and start < b) or (a, b) == (start, stop)
        ]
        for position, (start, stop) in enumerate(old_spans)
    }


def _migrate_edit(spec: str, positions: dict[int, list[int]]) -> str:
    """Words need no migration. Decoding reports an invalid edit."""
    with suppress(InputError):
        edit = original = parse_edit(spec)
        match original:
            case HideSource(positions=hidden):
                edit = HideSource([new for old in hidden for new in positions.get(old, [old])])
            case Focus(step=step, position=old):
                edit = Focus(step, (positions.get(old) or [old])[0])
        return spec if edit == original else format_spec(edit)
    return spec
