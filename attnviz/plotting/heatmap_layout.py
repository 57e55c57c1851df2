"""The pixel sizes of a figure's header and of a heatmap, for both Plotly and Vega."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from attnviz.plotting.heatmap_data import HeatmapData
from attnviz.plotting.text_layout import (
    LINE_HEIGHT,
    estimate_width,
    replace_control_characters,
    wrap_text,
)
from attnviz.utils.formatting import shorten_text

MAX_CELL_SIZE, MIN_LABEL_SPACING = 52, 13
MAX_LABEL_LENGTH = 24  # characters
MIN_TEXT_WIDTH = 480
NOTE_FONT_SIZE, AXIS_TITLE_SIZE, LEGEND_WIDTH, PADDING = 13, 24, 90, 16
SLANT_DEGREES = 50


@dataclass(frozen=True)
class Header:
    title_lines: list[str]
    note_lines: list[str]
    title_font_size: int

    @property
    def title_height(self) -> float:
        return LINE_HEIGHT * self.title_font_size * len(self.title_lines)

    @property
    def height(self) -> float:
        return self.title_height + LINE_HEIGHT * NOTE_FONT_SIZE * len(self.note_lines) + 10


def layout_header(title: str, notes: Sequence[str], width: float, font_size: int = 22) -> Header:
    """All of the text, wrapped to `width`. A title of over two lines gets a smaller font."""
    if len(wrap_text(title, font_size, width)) > 2:
        font_size = 15
    note_lines = [line for note in notes for line in wrap_text(note, NOTE_FONT_SIZE, width)]
    return Header(wrap_text(title, font_size, width), note_lines, font_size)


@dataclass(frozen=True)
class AxisLayout:
    length: float
    ticks: list[int]  # the indices that have a label
    labels: list[str]  # by tick
    font_size: float

    @property
    def label_width(self) -> float:
        return max(estimate_width(label, self.font_size) for label in self.labels)


@dataclass(frozen=True)
class HeatmapLayout:
    rows: AxisLayout
    columns: AxisLayout

    @property
    def is_slanted(self) -> bool:
        return self.columns.label_width + 4 > self.columns.length / len(self.columns.ticks)

    @property
    def left(self) -> float:
        """The width of the row labels."""
        return self.rows.label_width + 8

    @property
    def top(self) -> float:
        """The height of the column labels."""
        rise = math.sin(math.radians(SLANT_DEGREES)) * self.columns.label_width
        return self.columns.font_size + 8 + rise * self.is_slanted

    @property
    def right(self) -> float:
        """How far slanted labels extend past the last column."""
        axis, run = self.columns, math.cos(math.radians(SLANT_DEGREES)) * self.is_slanted
        spacing = axis.length / len(axis.ticks)
        ends = (
            spacing * (index + 0.5) + run * (estimate_width(label, axis.font_size) + 12)
            for index, label in enumerate(axis.labels)
        )
        return max(0, max(ends) - axis.length)


def _layout_axis(labels: Sequence[str], cell_size: float, is_numbered: bool = False) -> AxisLayout:
    stride = math.ceil((48 if is_numbered else MIN_LABEL_SPACING) / cell_size - 1e-6)
    if is_numbered:
        stride = 2 ** math.ceil(math.log2(stride))
    ticks = list(range(0, len(labels), stride))
    texts = [replace_control_characters(shorten_text(labels[i], MAX_LABEL_LENGTH)) for i in ticks]
    font_size = 12 if is_numbered else min(17, max(11, 0.55 * cell_size * stride))
    return AxisLayout(cell_size * len(labels), ticks, texts, font_size)


def layout_heatmap(
    heatmap: HeatmapData,
    target_size: tuple[float, float] = (1100, 560),
    max_size: tuple[float, float] = (1500, 1100),
) -> HeatmapLayout:
    """The cells are square and fit `target_size` (width, height), unless that would drop labels.

    Then an axis grows up to `max_size`, and further only to give each cell one pixel.
    """
    counts = heatmap.values.shape[::-1]
    if is_numbered := heatmap.axis_titles[1] == "unit":
        sizes = [target_size[0] / counts[0], min(26, max_size[1] / counts[1])]
    else:
        fitted = min(MAX_CELL_SIZE, *(s / n for s, n in zip(target_size, counts, strict=True)))
        side = max(fitted, MIN_LABEL_SPACING)
        sizes = [min(side, limit / n) for limit, n in zip(max_size, counts, strict=True)]
    cell_width, cell_height = (min(MAX_CELL_SIZE, max(1, size)) for size in sizes)
    return HeatmapLayout(
        _layout_axis(heatmap.rows, cell_height),
        _layout_axis(heatmap.columns, cell_width, is_numbered),
    )


def describe_skipped_labels(heatmap: HeatmapData, layout: HeatmapLayout) -> list[str]:
    """A note for each token axis that has unlabelled cells."""
    axes = [("rows", heatmap.rows, layout.rows), ("columns", heatmap.columns, layout.columns)]
    return [
        f"{len(axis.ticks)} of the {len(labels)} {name} are labelled."
        for (name, labels, axis), title in zip(axes, heatmap.axis_titles, strict=True)
        if len(axis.ticks) < len(labels) and title != "unit"
    ]
