"""The route for every control and link: derive the next request, and decode it."""

from dataclasses import replace
from typing import Literal, TypedDict
from urllib.parse import parse_qs

from pydantic import BaseModel, Field

from attnviz.errors import InputError
from attnviz.models.catalog import BUNDLED
from attnviz.models.model import Model
from attnviz.models.prefixes import find_language_prefix
from attnviz.plotting.payload_types import TracePayload
from attnviz.plotting.trace_payload import serialize_overview
from attnviz.server import strategy_settings
from attnviz.server.cache import TraceService
from attnviz.server.controls import ControlUpdate, list_control_updates
from attnviz.server.first_part import FirstPart, find_first_part
from attnviz.server.form import ControlValues, Form, apply_defaults, drop_stale_fields
from attnviz.server.link_migration import OpenedLink, add_missing_path, migrate_link
from attnviz.server.links import from_link, to_link
from attnviz.server.panels import PANELS, list_available_panels
from attnviz.server.scheduler import Job
from attnviz.server.source_notices import describe_source
from attnviz.trace.types import Request, Trace


class DecodeRequest(BaseModel):
    job: str = Field("", max_length=80)
    ticket: int = 0
    # "open" decodes `link`. The others apply `changes` to it, and "submit" also drops branches.
    action: Literal["open", "change", "submit"] = "open"
    link: str = ""
    changes: ControlValues = ControlValues()
    example: str = ""
    numbers: list[float | None] | None = None  # the values of the strategy's number inputs
    offered: str = ""  # the model whose tasks and scores the controls list
    shown_ids: tuple[int, ...] = ()  # of the path on screen


class DecodeReply(TypedDict, total=False):
    error: str
    firstPart: FirstPart  # of a source that is over the model's limit
    trace: TracePayload
    link: str  # the canonical link of the decoded request
    selection: str  # the query to read the selection from
    caveat: str
    values: ControlValues
    updates: list[ControlUpdate]
    offered: str


class _DecodeHandler:
    """Stores the form and the model as they are derived, so that an error reply includes them."""

    def __init__(self, service: TraceService, body: DecodeRequest) -> None:
        self.service, self.body = service, body
        self.form: Form | None = None
        self.model: Model | None = None
        self.query, self.notice = body.link, ""

    def run(self, job: Job) -> Trace:
        registry = self.service.registry
        default_model = next(iter(registry.directories))
        if "lesson" in parse_qs(self.body.link) and not registry.configs[default_model].examples:
            default_model = BUNDLED[0]  # a lesson needs a result to start from
        form = from_link(self.body.link, default_model)
        if self.body.action != "open":
            return self.service.get_trace(self._apply_changes(form, job), job)
        self.form = form
        self.model = model = registry.get_model(form.model, job)
        self.form = apply_defaults(form, model)
        if not self.form.text:
            raise InputError(f"Type a source text for {model.name}, and press Decode.")
        link = migrate_link(self.query, self.form, model, registry.directories[model.name])
        trace = self._decode_link(link, model, job)
        extended = add_missing_path(link, trace)
        return self._decode_link(extended, model, job) if extended else trace

    def _decode_link(self, link: OpenedLink, model: Model, job: Job) -> Trace:
        self.query, self.form, self.notice = link
        return self.service.get_trace(link.form.to_request(model), job)

    def _apply_changes(self, base: Form, job: Job) -> Request:
        registry, body = self.service.registry, self.body
        changes = body.changes.model_dump(exclude_unset=True)
        base_model = registry.get_model(base.model, job)
        base = apply_defaults(base, base_model)
        hold = changes.pop("hold", base.hold)
        source_language, target_language = (
            changes.pop(name, getattr(base, name))
            for name in ("source_language", "target_language")
        )
        form = replace(base, **changes)
        model = registry.get_model(form.model, job)
        if model.name != body.offered:
            form = form.with_model(registry.configs.get(body.offered), model)
        elif model.languages and form.model == base.model:
            form = replace(
                form, prefix=find_language_prefix(model, source_language, target_language)
            )
        if body.example:
            form = form.with_example(body.example, model)
        if body.numbers is not None:
            form = replace(
                form, strategy=strategy_settings.apply_numbers(form.strategy, body.numbers)
            )
        held = (body.shown_ids if "score" in changes else ()) or base.held or body.shown_ids
        branches = () if body.action == "submit" or (hold and not base.hold) else base.branches
        form = replace(form, held=held if hold else (), branches=branches)
        self.form, self.model = drop_stale_fields(form, base, base_model, model), model
        return self.form.to_request(model)


def handle_decode(service: TraceService, body: DecodeRequest) -> DecodeReply:
    """The result or an `error`, with the values and choices that the controls should show."""
    handler, reply = _DecodeHandler(service, body), DecodeReply()
    try:
        with service.scheduler.start(body.job, body.ticket) as job:
            trace = handler.run(job)
            model = service.registry.get_model(trace.request.model, job)
            notices = [handler.notice, describe_source(model, trace)]
            options = {name: panel.options for name, panel in PANELS.items()}
            reply["trace"] = serialize_overview(
                trace, list_available_panels(model), options, notices
            )
            reply["link"], reply["selection"] = to_link(trace.request, model), handler.query
            reply["caveat"] = model.config.caveat
    except InputError as error:
        reply["error"] = str(error)
        if (
            first_part := handler.form
            and handler.model
            and find_first_part(handler.form, handler.model)
        ):
            reply["firstPart"] = first_part
    if handler.form:
        offered_model = (
            handler.model if handler.model and handler.model.name != body.offered else None
        )
        form, model_names = handler.form, service.registry.directories
        if form.model not in model_names:
            form = replace(form, model=body.offered or next(iter(model_names)))
        reply["values"] = form.get_control_values()
        reply["updates"] = list_control_updates(handler.form, offered_model, service.registry)
        reply["offered"] = offered_model.name if offered_model else body.offered
    return reply
