"""The JSON types of a panel. `blocks.py` builds them; `make types` generates their declarations."""

from collections.abc import Sequence
from typing import Literal, NotRequired, TypedDict

from attnviz.plotting.payload_types import AttentionKind, ColorScale, PackedArray, Token, VegaSpec

type EventValue = str | int | tuple[int, int] | None
type Inline = str | StyledText | Button | Bar | Swatch | Strip | Download
type Block = (
    GroupBlock | TextBlock | TableBlock | ChartBlock | HeatmapBlock | ForksBlock | DiagramBlock
)
type Control = ChoiceControl | FieldControl | TextBlock
type FieldKind = Literal["text", "number", "range", "file"]
type Dependency = Literal["step", "kind", "head"]
type PanelReply = PanelLayout | EventReply


class PanelEvent(TypedDict):
    name: str
    value: EventValue
    redraws: NotRequired[bool]  # the reply is a `PanelLayout`, not an `EventReply`


class SelectionUpdate(TypedDict, total=False):
    result: int
    step: int
    tab: str
    panel: str
    kind: AttentionKind
    head: tuple[int, int] | None
    options: dict[str, str]  # replaces all options


class Action(TypedDict, total=False):
    """The effect of a click."""

    set: SelectionUpdate
    options: dict[str, str]  # merged into the current options
    path: tuple[int, int]  # (result, node) to select
    event: PanelEvent  # to send to the panel
    request: str  # the query of a link to decode
    lesson: str  # the name of a lesson to start
    download: "Download"  # a file to save
    upload: None  # clears the uploaded files


class StyledText(TypedDict):
    text: str
    style: str


class Button(TypedDict):
    text: str
    action: Action
    name: NotRequired[str]  # the accessible name, if it is not `text`
    pressed: NotRequired[bool | None]
    thumbnail: NotRequired[PackedArray]


class Bar(StyledText):
    bar: float


class Swatch(TypedDict):
    swatch: int


class Strip(TypedDict):
    strip: PackedArray
    scale: ColorScale
    text: str


class Download(TypedDict):
    text: str
    filename: str
    content: str


class _SizedBlock(TypedDict):
    size: float  # flex-grow; with 0 the block has the size of its content


class _NamedBlock(_SizedBlock):
    name: str


class GroupBlock(_SizedBlock):
    type: Literal["row", "column"]
    children: list[Block]
    style: str


class TextBlock(_NamedBlock):
    type: Literal["text"]
    parts: Sequence[Inline]
    style: str


class TableRow(TypedDict):
    cells: list[list[Inline]]
    selected: bool
    action: Action | None


class TableBlock(_NamedBlock):
    type: Literal["table"]
    header: Sequence[str]
    rows: list[TableRow]
    numericColumnCount: int  # counted from the last column
    style: str


class ChartBlock(_NamedBlock):
    type: Literal["chart"]
    spec: VegaSpec


class HeatmapBlock(_NamedBlock):
    type: Literal["heatmap"]
    weights: PackedArray
    rows: Sequence[Token]
    columns: Sequence[Token] | None  # None for hidden units
    valueName: str
    scale: ColorScale
    rowIndices: Sequence[int | None] | None  # for each step, the row to highlight
    event: str  # the name of the event that a click on a cell sends, or ""
    markers: Sequence[tuple[int, int]] | None  # (row, column)
    compact: bool  # with smaller labels and no legend


class Shape(TypedDict):
    tag: Literal["rect", "path", "text", "image"]  # an SVG element
    style: str
    attributes: dict[str, str | float]
    text: NotRequired[str]
    values: NotRequired[PackedArray]  # of an image, which `scale` colors
    scale: NotRequired[ColorScale]


class DiagramGroup(TypedDict):
    title: str
    action: Action | None
    shapes: list[Shape]


class DiagramBlock(_NamedBlock):
    type: Literal["diagram"]
    width: float
    height: float
    description: str
    groups: list[DiagramGroup]


class Fork(TypedDict):
    step: int
    reasons: list[tuple[int, str]]  # (result, explanation)


class Segment(TypedDict):
    tokens: list[Token]
    results: list[int]
    children: list["Segment"]
    fork: Fork | None


class ForksBlock(_NamedBlock):
    type: Literal["forks"]
    root: Segment


class ChoiceControl(TypedDict):
    type: Literal["dropdown", "switcher"]
    label: str
    options: list[tuple[str, Action, bool]]  # (label, action, is selected)


class FieldOptions(TypedDict, total=False):
    emits: bool  # a change sends the event `name` instead of setting the option `name`
    description: str
    off: float | None  # the value at which a slider has no effect
    min: float
    max: float
    step: float
    placeholder: str


class FieldControl(FieldOptions):
    type: Literal["field"]
    kind: FieldKind
    label: str
    name: str
    value: str | float | None


class PanelLayout(TypedDict):
    body: Block
    controls: list[Control]
    dependencies: Sequence[Dependency]


class EventReply(TypedDict):
    action: Action
