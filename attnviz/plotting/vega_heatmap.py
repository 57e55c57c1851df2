"""A heatmap as a Vega-Lite chart, for SVG, PNG and PDF files."""

import altair as alt

from attnviz.errors import InputError
from attnviz.plotting.heatmap_data import HeatmapData
from attnviz.plotting.heatmap_layout import (
    AXIS_TITLE_SIZE,
    LEGEND_WIDTH,
    MIN_TEXT_WIDTH,
    NOTE_FONT_SIZE,
    PADDING,
    SLANT_DEGREES,
    Header,
    HeatmapLayout,
    describe_skipped_labels,
    layout_header,
    layout_heatmap,
)
from attnviz.plotting.palette import FAINT, INK, get_palette_colors
from attnviz.plotting.payload_types import VegaSpec
from attnviz.plotting.text_layout import FONT_FAMILY

MAX_CELL_COUNT = 120_000


def _layout_chart(
    heatmap: HeatmapData, width: int | None, height: int | None
) -> tuple[Header, HeatmapLayout]:
    """The cells take the part of `width` and `height` that the text leaves."""
    layout = layout_heatmap(heatmap)
    side_width = layout.left + AXIS_TITLE_SIZE + LEGEND_WIDTH

    def wrap_header(cells: HeatmapLayout) -> Header:
        natural_width = max(MIN_TEXT_WIDTH, side_width + cells.columns.length)
        notes = [*heatmap.notes, *describe_skipped_labels(heatmap, cells)]
        return layout_header(heatmap.title, notes, width - 2 * PADDING if width else natural_width)

    if width or height:
        top_height = wrap_header(layout).height + layout.top + AXIS_TITLE_SIZE
        cells_size = (
            max(100, width - side_width - 2 * PADDING) if width else 1500,
            max(100, height - top_height - 2 * PADDING) if height else 1100,
        )
        layout = layout_heatmap(heatmap, cells_size, cells_size)
    return wrap_header(layout), layout


def make_heatmap_spec(
    heatmap: HeatmapData, width: int | None = None, height: int | None = None
) -> VegaSpec:
    """Axis values are indices, so repeated tokens stay distinct. Labels are looked up in a
    parameter, so user text is never part of a Vega expression."""
    values = heatmap.values.astype(float)
    if values.size > MAX_CELL_COUNT:
        raise InputError(
            f"This picture has {values.size:,} cells and the limit for an image is "
            f"{MAX_CELL_COUNT:,}. Choose words or cross-attention, or save it as CSV."
        )
    header, layout = _layout_chart(heatmap, width, height)
    channels, params = [], []
    for index, (name, axis) in enumerate((("row", layout.rows), ("column", layout.columns))):
        labels = [f"\u2068{label}\u2069" for label in axis.labels]
        params.append(alt.param(name=f"{name}Labels", value=labels))
        is_slanted = index == 1 and layout.is_slanted
        axis_spec = alt.Axis(
            values=axis.ticks,
            labelExpr=f"{name}Labels[indexof({axis.ticks}, datum.value)]",
            title=heatmap.axis_titles[index],
            orient="top" if index else "left",
            labelAngle=-SLANT_DEGREES * is_slanted,
            labelAlign=("left" if is_slanted else "center") if index else "right",
            labelBaseline="bottom" if index and not is_slanted else "middle",
            labelFontSize=axis.font_size,
            labelLimit=0,
        )
        channels.append((alt.X if index else alt.Y)(f"{name}:O", axis=axis_spec))
    scale = heatmap.scale
    stops = [scale["min"], (scale["min"] + scale["max"]) / 2, scale["max"]]
    params.append(alt.param(name="legendLabels", value=scale["ticks"][::-1]))
    legend = alt.Legend(
        values=stops,
        labelExpr="legendLabels[datum.index]",
        gradientLength=min(200, max(80, layout.rows.length - 24)),
        gradientThickness=12,
    )
    color = alt.Color("value:Q", title=heatmap.value_name, legend=legend).scale(
        domain=stops, range=get_palette_colors(scale["palette"]), interpolate="rgb", clamp=True
    )
    title = alt.Title(
        header.title_lines or [" "], subtitle=header.note_lines, anchor="start", offset=14
    )
    chart = alt.Chart(
        alt.NamedData("cells"),
        width=layout.columns.length,
        height=layout.rows.length,
        title=title if header.title_lines or header.note_lines else alt.Undefined,
        padding=PADDING,
    )
    chart = chart.mark_rect(aria=False).encode(*channels, color).add_params(*params)
    chart = chart.configure(font=FONT_FAMILY).configure_title(
        fontSize=header.title_font_size,
        color=INK,
        subtitleFontSize=NOTE_FONT_SIZE,
        subtitleColor=FAINT,
        subtitlePadding=6,
    )
    text_style = {"labelColor": INK, "titleColor": FAINT, "titleFontWeight": "normal"}
    chart = chart.configure_axis(
        ticks=False, domain=False, labelPadding=6, titleFontSize=14, **text_style
    )
    chart = chart.configure_legend(labelFontSize=13, titleFontSize=14, **text_style)
    cells = [
        {"row": row, "column": column, "value": round(value, 4)}
        for row, line in enumerate(values.tolist())
        for column, value in enumerate(line)
    ]
    return chart.to_dict(validate=False) | {"datasets": {"cells": cells}}
