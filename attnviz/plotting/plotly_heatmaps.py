"""Heatmaps as one Plotly figure. Axis values are indices, so repeated tokens stay apart."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import plotly.graph_objects as go

from attnviz.plotting.heatmap_data import HeatmapData, format_head
from attnviz.plotting.heatmap_layout import (
    AXIS_TITLE_SIZE,
    LEGEND_WIDTH,
    MIN_TEXT_WIDTH,
    SLANT_DEGREES,
    AxisLayout,
    HeatmapLayout,
    describe_skipped_labels,
    layout_header,
    layout_heatmap,
)
from attnviz.plotting.palette import FAINT, get_palette_colors
from attnviz.plotting.plotly_figure import (
    Properties,
    annotate_header,
    escape_text,
    make_annotation,
    make_figure,
)
from attnviz.plotting.selection import check_index
from attnviz.trace.pieces import Floats

GAP = 18
MAX_HOVER_LABEL_COUNT = 100_000  # a larger figure shows indices on hover


def _make_axis(axis: AxisLayout, domain: list[float], anchor: str) -> Properties:
    return {
        "domain": np.clip(domain, 0, 1).tolist(),
        "anchor": anchor,
        "tickvals": axis.ticks,
        "ticktext": [escape_text(label) for label in axis.labels],
        "tickfont": {"size": axis.font_size},
        "ticks": "",
        "ticklabelstandoff": 3,
        "ticklabeloverflow": "allow",
        "showgrid": False,
        "zeroline": False,
        "automargin": False,
    }


def _make_trace(heatmap: HeatmapData, has_hover_labels: bool) -> Properties:
    scale = heatmap.scale
    rows, columns = (list(map(escape_text, each)) for each in (heatmap.rows, heatmap.columns))
    cell = "%{text}" if has_hover_labels else "row %{y}, column %{x}"
    return {
        "type": "heatmap",
        "z": heatmap.values.astype(np.float32),
        "zmin": scale["min"],
        "zmax": scale["max"],
        "colorscale": get_palette_colors(scale["palette"]),
        "text": [[f"{r} × {c}" for c in columns] for r in rows] if has_hover_labels else None,
        "hovertemplate": f"{cell}<br>{heatmap.value_name} %{{z:.3f}}<extra></extra>",
    }


def _make_color_bar(heatmap: HeatmapData, x: float, y: float, length: float) -> Properties:
    low, high = heatmap.scale["min"], heatmap.scale["max"]
    return {
        **{"x": x, "y": y, "xanchor": "left", "yanchor": "top", "xpad": 0, "ypad": 0},
        "lenmode": "pixels",
        "len": min(220, length),
        "thickness": 12,
        "outlinewidth": 0,
        "tickvals": [high, (low + high) / 2, low],
        "ticktext": list(heatmap.scale["ticks"]),
        "tickfont": {"size": 13},
        "title": {
            "text": heatmap.value_name,
            "side": "right",
            "font": {"color": FAINT, "size": 13},
        },
    }


def draw_heatmaps(
    title: str,
    notes: Sequence[str],
    subplots: Sequence[tuple[HeatmapData, HeatmapLayout]],
    column_count: int = 1,
    shares_axes: bool = False,
    min_subplot_width: float = 0,
) -> go.Figure:
    """Each heatmap's own title and notes go above it.

    With `shares_axes`, only the first column has row labels, and a note names the axes.
    """
    heatmaps, layouts = zip(*subplots, strict=True)
    column_count = min(column_count, len(subplots))
    axis_title_size = 0 if shares_axes else AXIS_TITLE_SIZE
    label_width = max(each.left for each in layouts) + axis_title_size
    outer_left, inner_left = (label_width, 0) if shares_axes else (0, label_width)
    shares_scale = all(each.scale == heatmaps[0].scale for each in heatmaps)
    right = max(each.right for each in layouts)
    cells_width = max(each.columns.length for each in layouts)
    subplot_width = max(
        min_subplot_width, inner_left + cells_width + max(right, LEGEND_WIDTH * (not shares_scale))
    )
    headers = [layout_header(each.title, each.notes, subplot_width, 15) for each in heatmaps]
    has_headers = any(each.title or each.notes for each in heatmaps)
    header_height = max(each.height for each in headers) - 6 if has_headers else 0
    top = header_height + axis_title_size + max(each.top for each in layouts)
    grid_rows = [layouts[i : i + column_count] for i in range(0, len(layouts), column_count)]
    row_heights = [top + max(80, *(each.rows.length for each in row)) + GAP for row in grid_rows]
    grid_width = outer_left + column_count * (subplot_width + GAP)
    width = max(MIN_TEXT_WIDTH, grid_width + (LEGEND_WIDTH - GAP) * shares_scale)
    height = sum(row_heights) - GAP
    has_hover_labels = sum(each.values.size for each in heatmaps) <= MAX_HOVER_LABEL_COUNT

    traces, axes, annotations = [], {}, []
    for index, (heatmap, layout) in enumerate(subplots):
        row, column = divmod(index, column_count)
        x, y = outer_left + column * (subplot_width + GAP), sum(row_heights[:row])
        annotations += annotate_header(headers[index], x, y)
        x, y, suffix = x + inner_left, y + top, str(index + 1) if index else ""
        x_end, y_end = x + layout.columns.length, y + layout.rows.length
        axes[f"xaxis{suffix}"] = {
            **_make_axis(layout.columns, [x / width, x_end / width], f"y{suffix}"),
            "range": [-0.5, len(heatmap.columns) - 0.5],
            "side": "top",
            "tickangle": -SLANT_DEGREES * layout.is_slanted,
        }
        axes[f"yaxis{suffix}"] = {
            **_make_axis(layout.rows, [1 - y_end / height, 1 - y / height], f"x{suffix}"),
            "range": [len(heatmap.rows) - 0.5, -0.5],
            "showticklabels": not (shares_axes and column),
        }
        if not shares_axes:
            row_title, column_title = heatmap.axis_titles
            row_x, column_y = x - layout.left - axis_title_size, y - layout.top - axis_title_size
            annotations += [
                make_annotation(row_title, row_x, (y + y_end) / 2, textangle=-90, yanchor="middle"),
                make_annotation(column_title, (x + x_end) / 2, column_y + 4, xanchor="center"),
            ]
        length = max(80, layout.rows.length)
        traces.append(
            {
                **_make_trace(heatmap, has_hover_labels),
                "xaxis": f"x{suffix}",
                "yaxis": f"y{suffix}",
                "showscale": not shares_scale or index == column_count - 1,
                "colorbar": _make_color_bar(heatmap, (x_end + 14) / width, 1 - y / height, length),
            }
        )
    skipped = dict.fromkeys(note for each in subplots for note in describe_skipped_labels(*each))
    axis_notes = ["Rows: {}. Columns: {}.".format(*heatmaps[0].axis_titles)] * shares_axes
    all_notes = [*notes, *axis_notes, *skipped]
    return make_figure(
        title, all_notes, (width, height), traces, axes | {"annotations": annotations}
    )


def draw_heatmap(heatmap: HeatmapData) -> go.Figure:
    subplot = replace(heatmap, title="", notes=[]), layout_heatmap(heatmap)
    return draw_heatmaps(heatmap.title, heatmap.notes, [subplot])


def draw_head_grid(template: HeatmapData, weights: Floats, layer: int | None) -> go.Figure:
    """Each head of `weights` [layer, head, row, column], with the labels of `template`."""
    layer_count, head_count = weights.shape[:2]
    layers = range(layer_count) if layer is None else [check_index("layer", layer, layer_count)]
    column_count = head_count if len(layers) > 1 else min(4, head_count)
    side = max(150, min(420, 1000 / column_count))
    layout = layout_heatmap(template, (side, side), (600, 600))
    subplots = [
        (replace(template, values=weights[i, j], title=format_head(i, j), notes=[]), layout)
        for i in layers
        for j in range(head_count)
    ]
    return draw_heatmaps(
        template.title, template.notes, subplots, column_count, True, min_subplot_width=140
    )
