"""Constructors for the blocks of a panel. `frontend/components/blocks.js` renders them."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from attnviz.plotting.arrays import PathArrays, pack_array
from attnviz.plotting.block_types import (
    Action,
    Bar,
    Block,
    Button,
    ChartBlock,
    ChoiceControl,
    Control,
    Dependency,
    Download,
    EventValue,
    FieldControl,
    FieldKind,
    FieldOptions,
    GroupBlock,
    HeatmapBlock,
    Inline,
    PanelLayout,
    Strip,
    StyledText,
    Swatch,
    TableBlock,
    TableRow,
    TextBlock,
)
from attnviz.plotting.color_scale import ATTENTION_SCALE, compute_signed_scale
from attnviz.plotting.payload_types import ColorScale, Token, VegaSpec
from attnviz.plotting.trace_payload import get_word_indices, serialize_token, serialize_words
from attnviz.trace.pieces import Floats, group_words
from attnviz.trace.types import Hypothesis, Trace
from attnviz.utils.formatting import format_number

type TableCell = Inline | Sequence[Inline]


def make_event(name: str, value: EventValue = None, redraws: bool = False) -> Action:
    """The panel replies with an action, or with a new layout if `redraws` is true."""
    return {"event": {"name": name, "value": value, "redraws": redraws}}


# Inline elements, for a text block or a table cell.


def style_text(text: str, style: str) -> StyledText:
    """`style` is "marked", "strong", "faint", "math" or "warning"."""
    return {"text": text, "style": style}


def mark_words(words: Iterable[tuple[str, bool]]) -> list[Inline]:
    parts = list[Inline]()
    for word, is_marked in words:
        parts += [style_text(word, "marked" * is_marked), " "]
    return parts


def make_button(label: str, action: Action, pressed: bool | None = None, name: str = "") -> Button:
    return {"text": label, "action": action, "pressed": pressed, "name": name or label}


def make_bar(fraction: float, label: str, accent: bool = False) -> Bar:
    return {"bar": float(fraction), "text": label, "style": "taken" * accent}


def make_swatch(index: int) -> Swatch:
    """A strategy's number, in its color."""
    return {"swatch": index}


def make_strip(values: Floats) -> Strip:
    """A vector as one row of colors, scaled to its largest magnitude."""
    scale = compute_signed_scale(values)
    label = f"±{format_number(scale['max'])}"
    return {"strip": pack_array(values[None]), "scale": scale, "text": label}


def make_thumbnail(
    weights: Floats, label: str, action: Action, name: str, pressed: bool | None = None
) -> Button:
    return {**make_button(label, action, pressed, name), "thumbnail": pack_array(weights)}


def make_download(label: str, filename: str, content: str) -> Download:
    return {"text": label, "filename": filename, "content": content}


# Blocks. `size` is the flex-grow factor; with 0 a block has the size of its content.


def make_row(*children: Block | None, size: float = 1) -> GroupBlock:
    return {"type": "row", "children": list(filter(None, children)), "size": size, "style": ""}


def make_column(*children: Block | None, size: float = 1, style: str = "") -> GroupBlock:
    return {**make_row(*children, size=size), "type": "column", "style": style}


def make_card(title: str, *children: Block | None, size: float = 1) -> GroupBlock:
    """A column with a border and an optional heading."""
    heading = text(title, style="heading") if title else None
    return make_column(heading, *children, size=size, style="card")


def text(*parts: Inline, style: str = "body", name: str = "") -> TextBlock:
    return {"type": "text", "parts": parts, "style": style, "size": 0, "name": name}


def make_note(*parts: Inline) -> TextBlock:
    return text(*parts, style="note")


def make_table_row(
    *cells: TableCell, selected: bool = False, action: Action | None = None
) -> TableRow:
    parts: list[list[Inline]] = [
        list(cell) if isinstance(cell, Sequence) and not isinstance(cell, str) else [cell]
        for cell in cells
    ]
    return {"cells": parts, "selected": selected, "action": action}


def make_table(
    name: str,
    header: Sequence[str],
    rows: Iterable[TableRow],
    size: float = 1,
    style: str = "",
    numeric_column_count: int = 0,
) -> TableBlock:
    return {
        "type": "table",
        "name": name,
        "header": header,
        "rows": list(rows),
        "size": size,
        "style": style,
        "numericColumnCount": numeric_column_count,
    }


def make_chart(name: str, spec: VegaSpec) -> ChartBlock:
    """`spec` is from `charts.py`. The browser sizes the chart to its container."""
    return {"type": "chart", "name": name, "spec": spec, "size": 1}


def make_heatmap(
    name: str,
    values: Floats,
    rows: Sequence[Token],
    columns: Sequence[Token] | None,
    value_name: str = "attention",
    *,
    scale: ColorScale | None = None,
    row_indices: Sequence[int | None] | None = None,
    event: str = "",
    markers: Sequence[tuple[int, int]] | None = None,
    compact: bool = False,
) -> HeatmapBlock:
    """`scale` defaults to a signed scale, unless `value_name` is "attention"."""
    if scale is None:
        scale = ATTENTION_SCALE if value_name == "attention" else compute_signed_scale(values)
    return {
        "type": "heatmap",
        "name": name,
        "size": 1,
        "weights": pack_array(values),
        "rows": rows,
        "columns": columns,
        "valueName": value_name,
        "scale": scale,
        "rowIndices": row_indices,
        "event": event,
        "markers": markers,
        "compact": compact,
    }


def make_alignment(
    name: str,
    trace: Trace,
    path: Hypothesis,
    unit: str = "pieces",
    *,
    highlight_step: bool = False,
    event: str = "",
    compact: bool = False,
) -> Block:
    """The heatmap of the default alignment of `path`."""
    if not trace.capabilities.cross_attention:
        return make_note("This model has no attention, so there is no heatmap.")
    weights = PathArrays(trace, path)[f"alignment {unit}"].get_matrices()
    rows, columns = (
        serialize_words(group_words(pieces), pieces)
        if unit == "words"
        else list(map(serialize_token, pieces))
        for pieces in (path.pieces, trace.source.pieces)
    )
    indices = get_word_indices(group_words(path.pieces)) if unit == "words" else range(len(rows))
    row_indices = list(indices) if highlight_step else None
    return make_heatmap(
        name, weights, rows, columns, row_indices=row_indices, event=event, compact=compact
    )


def describe_default_heads(*traces: Trace) -> str:
    """A note that a Transformer's default alignment averages only some heads, or else ""."""
    if all(not trace.capabilities.self_attention for trace in traces):
        return ""
    masking = ", less special tokens and any prefix" * any(t.source.set_aside for t in traces)
    if any(trace.capabilities.decoder_only for trace in traces):
        masking = ", rescaled without a prompt's first token, its template and earlier output"
    return f" A Transformer's map is the mean of its default heads{masking}."


# Controls, for the toolbar above a panel.


def make_choice(
    label: str, options: Iterable[tuple[str, Action, bool]], dropdown: bool = False
) -> ChoiceControl:
    """Each option is (label, action, is selected)."""
    return {
        "type": "dropdown" if dropdown else "switcher",
        "label": label,
        "options": list(options),
    }


def make_field(
    kind: FieldKind,
    label: str,
    name: str,
    value: str | float | None = "",
    **options: Unpack[FieldOptions],
) -> FieldControl:
    """An <input> that sets the option `name`, or sends the event `name` if `emits` is true."""
    return {**options, "type": "field", "kind": kind, "label": label, "name": name, "value": value}


def layout(
    body: Block, *controls: Control | None, dependencies: Sequence[Dependency] = ()
) -> PanelLayout:
    """The panel is rendered again when the path or one of `dependencies` changes."""
    return {"body": body, "controls": list(filter(None, controls)), "dependencies": dependencies}
