"""The header, style and text escaping that all Plotly figures share."""

import html
from collections.abc import Sequence
from typing import Any

import plotly.graph_objects as go

from attnviz.plotting.heatmap_layout import NOTE_FONT_SIZE, PADDING, Header, layout_header
from attnviz.plotting.palette import FAINT, INK
from attnviz.plotting.text_layout import FONT_FAMILY

Properties = dict[str, Any]


def escape_text(text: str) -> str:
    """Plotly parses a subset of HTML, and MathJax in a notebook parses dollar signs."""
    return html.escape(text, quote=False).replace("$", "&#36;")


def join_lines(lines: Sequence[str]) -> str:
    return "<br>".join(map(escape_text, lines))


def make_annotation(text: str, x: float, y: float, **properties: Any) -> Properties:
    """`text` is escaped already. (x, y) is in pixels from the top left of the plot area."""
    position = {"xref": "paper", "yref": "paper", "x": 0, "y": 1, "xshift": x, "yshift": -y}
    style = {"xanchor": "left", "yanchor": "top", "align": "left", "borderpad": 0, "borderwidth": 0}
    font = {"size": NOTE_FONT_SIZE, "color": FAINT}
    return {"text": text, "showarrow": False, "font": font, **position, **style, **properties}


def annotate_header(header: Header, x: float, y: float) -> list[Properties]:
    """The header of one subplot."""
    font = {"size": header.title_font_size, "color": INK, "weight": "bold"}
    annotations = [
        make_annotation(join_lines(header.title_lines), x, y, font=font),
        make_annotation(join_lines(header.note_lines), x, y + header.title_height + 2),
    ]
    return [each for each in annotations if each["text"]]


def make_figure(
    title: str,
    notes: Sequence[str],
    size: tuple[float, float],
    traces: Sequence[Properties],
    layout: Properties,
    left: float = 0,
    bottom: float = 0,
) -> go.Figure:
    """`size` is that of the plot area. `left` and `bottom` are margins for axis labels."""
    header = layout_header(title, notes, size[0] + left)
    top = round(PADDING + header.height)
    note = make_annotation(
        join_lines(header.note_lines), -left, header.title_height - header.height + 2
    )
    margin = {"l": PADDING + left, "r": PADDING, "t": top, "b": PADDING + bottom}
    base = {
        "template": "none",
        "width": round(size[0] + left + 2 * PADDING),
        "height": round(size[1] + top + PADDING + bottom),
        "margin": {**margin, "autoexpand": False},
        "font": {"family": FONT_FAMILY, "color": INK, "size": 14},
        "title": {
            "text": join_lines(header.title_lines),
            "font": {"size": header.title_font_size, "weight": "bold"},
            "x": 0,
            # Plotly anchors the baseline of the first line.
            "y": 1 - (PADDING + header.title_font_size) / (size[1] + top + PADDING + bottom),
            "yanchor": "bottom",
            "xanchor": "left",
            "pad": {"l": PADDING},
        },
        "showlegend": False,
        "paper_bgcolor": "white",
        "plot_bgcolor": "white",
    }
    annotations = [*([note] if header.note_lines else []), *layout.get("annotations", [])]
    return go.Figure(list(traces), base | layout | {"annotations": annotations})
