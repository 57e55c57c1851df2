"""A panel's request, and the context in which it is rendered."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, TypeVar, cast

import numpy as np
from pydantic import Base64Bytes, BaseModel, Field

from attnviz.analysis.inside import Inside
from attnviz.decoding.plan import DecodingPlan
from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.models.prefixes import add_prefix
from attnviz.plotting import blocks
from attnviz.plotting.arrays import get_kind_labels, max_pool_thumbnails
from attnviz.plotting.block_types import (
    Action,
    ChoiceControl,
    EventReply,
    EventValue,
    SelectionUpdate,
)
from attnviz.plotting.heatmap_data import format_head
from attnviz.plotting.payload_types import AttentionKind
from attnviz.plotting.selection import Selection
from attnviz.server.cache import TraceService
from attnviz.server.form import apply_defaults
from attnviz.server.lessons import Lesson
from attnviz.server.links import from_link, to_link
from attnviz.server.scheduler import Job
from attnviz.trace.pieces import Floats
from attnviz.trace.types import Request, Trace

T = TypeVar("T")
KINDS: tuple[AttentionKind, ...] = ("cross", "encoder", "decoder")


class Event(BaseModel):
    name: str = ""
    value: EventValue = None

    def parse_cell(self, rows: int, columns: int) -> tuple[int, int]:
        match self.value:
            case (row, column) if 0 <= row < rows and 0 <= column < columns:
                return row, column
        raise InputError(f"The clicked cell is outside the {rows} × {columns} heatmap.")


class Upload(BaseModel):
    name: str = Field(max_length=255)
    content: Base64Bytes


class PanelRequest(BaseModel):
    panel: str
    request: Request
    selection: Selection = Selection()
    step: int = Field(0, ge=0)
    options: dict[str, str] = Field(default_factory=dict)  # of all panels
    event: Event = Event()
    latest: str = ""  # the link that an event changes, if it is not that of `request`
    upload: list[Upload] | None = Field(None, max_length=2)
    job: str = Field("", max_length=80)
    ticket: int = 0


class PanelContext:
    def __init__(
        self, service: TraceService, job: Job, request: PanelRequest, lessons: Mapping[str, Lesson]
    ) -> None:
        self.service, self.job, self.lessons = service, job, lessons
        self.options, self.event, self.upload = request.options, request.event, request.upload
        self.selection, self.page_id = request.selection, request.job.partition(" ")[0]
        self.model = service.registry.get_model(request.request.model, job)
        self.trace = service.get_trace(request.request, job)
        self.request, self.path = self.trace.request, request.selection.get_path(self.trace)
        self._latest_link = request.latest
        self.step = min(request.step, len(self.path.ids) - 1)

    @cached_property
    def latest_request(self) -> Request:
        """The request that an event changes. It may be newer than `request`."""
        if not self._latest_link:
            return self.request
        form = apply_defaults(from_link(self._latest_link, self.model.name), self.model)
        if (form.model, form.text) != (
            self.model.name,
            self.model.split_prefix(self.request.text)[1],
        ):
            raise InputError("That click was on the result for another source or model.")
        return form.to_request(self.model)

    def decode(self, **changes: Any) -> Trace:
        """Decode `request` with these fields replaced."""
        return self.service.get_trace(replace(self.request, **changes), self.job)

    def redirect_request(
        self, selection: SelectionUpdate | None = None, **changes: Any
    ) -> EventReply:
        """A reply that makes the page decode the changed request, which is validated here."""
        request = DecodingPlan.from_request(
            self.model, replace(self.latest_request, **changes)
        ).request
        return {"action": {"request": to_link(request, self.model), "set": selection or {}}}

    def get_or_compute(self, name: Hashable, compute: Callable[[], T]) -> T:
        """Cached by the request, the selected path and `name`."""
        key = (self.request, self.path.choices[-1].node, name)
        return self.service.get_or_compute(key, self.job, self.model, compute)

    def get_inside(self) -> Inside:
        return self.get_or_compute("inside", lambda: Inside(self.model, self.trace, self.path))

    def get_thumbnails(self) -> Floats:
        """Every head of the selected kind, max-pooled."""
        kind = self.selection.kind
        return self.get_or_compute(
            ("thumbnails", kind), lambda: max_pool_thumbnails(self.trace.attention(kind, self.path))
        )

    def add_task_prefix(self, text: str) -> str:
        """Prepend the task prefix of `request`, unless `text` already has one."""
        return add_prefix(self.model, self.model.split_prefix(self.request.text)[0], text)

    def make_progress_callback(self, status: str) -> Callable[[float], None]:
        return lambda fraction: self.job.report(status, fraction)

    def get_choice(self, option: str, choices: Sequence[T], default: int = 0) -> T:
        """Options persist across traces, so a value that is not in `choices` gives the default."""
        given = self.options.get(option)
        return next((each for each in choices if str(each) == given), choices[default])

    def get_number(self, option: str, allowed: Range, default: float) -> float:
        return (
            parse_number(option, self.options[option], allowed)
            if self.options.get(option)
            else default
        )

    def make_picker(
        self,
        label: str,
        option: str,
        choices: Mapping[Any, str],
        selected: object,
        dropdown: bool = False,
    ) -> ChoiceControl:
        options: list[tuple[str, Action, bool]] = [
            (text, {"options": {option: str(key)}}, key == selected)
            for key, text in choices.items()
        ]
        return blocks.make_choice(label, options, dropdown)

    def get_head(self) -> tuple[int, int] | None:
        """The selected head of the selected kind, or None for the default alignment."""
        kind, head = self.selection.kind, self.selection.head
        if head and head not in np.ndindex(self.trace.attention(kind, self.path).shape[:2]):
            raise InputError("There is no such layer or head. Choose another.")
        return head or (None if kind == "cross" else (0, 0))

    def make_head_picker(
        self, kind: str, selected: tuple[int, int] | None, has_default: bool = False
    ) -> ChoiceControl | None:
        if not self.trace.capabilities.self_attention:
            return None
        checked = cast(AttentionKind, kind)
        heads = product(*map(range, self.model.architecture.count_heads(checked)))
        options: list[tuple[str, Action, bool]] = [
            (format_head(*head), {"set": {"head": head, "kind": checked}}, head == selected)
            for head in cast(Iterable[tuple[int, int]], heads)
        ]
        if has_default:
            options.insert(0, ("the default heads", {"set": {"head": None}}, selected is None))
        return blocks.make_choice("Head", options, dropdown=True)

    def make_kind_picker(self) -> ChoiceControl | None:
        if not self.trace.capabilities.self_attention:
            return None
        selected = self.selection.kind
        return blocks.make_choice(
            "Kind",
            [(get_kind_labels(self.trace)[k], {"set": {"kind": k}}, k == selected) for k in KINDS],
        )


def parse_number(name: str, text: object, allowed: Range) -> float:
    try:
        value: object = float(str(text))
    except ValueError:
        value = text
    return allowed.check(name, value)
