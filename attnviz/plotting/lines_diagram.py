"""Attention as lines between two columns of tokens."""

from collections.abc import Sequence

import numpy as np

from attnviz.plotting.block_types import Action, DiagramBlock
from attnviz.plotting.diagram import Box, Diagram
from attnviz.trace.pieces import Floats

WIDTH, HEIGHT, TOP = 620, 400, 24
LEFT_X, RIGHT_X = 150, 470
MIN_WEIGHT = 0.02  # a weaker line would be invisible
MAX_LINE_COUNT = 1500
MIN_LABEL_HEIGHT, MAX_ROW_HEIGHT = 11, 34


def find_min_weight(weights: Floats) -> float:
    """Of the lines that are drawn."""
    if weights.size <= MAX_LINE_COUNT:
        return MIN_WEIGHT
    return max(
        MIN_WEIGHT, float(np.partition(weights, -MAX_LINE_COUNT, axis=None)[-MAX_LINE_COUNT])
    )


def make_lines_diagram(
    weights: Floats,
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    titles: tuple[str, str],
    selected_row: int,
    row_actions: Sequence[Action],
) -> DiagramBlock:
    """Columns of `weights` are on the left and rows on the right. `titles` are (rows, columns)."""
    diagram = Diagram(WIDTH, HEIGHT)
    row_ys, column_ys = (_locate_labels(count) for count in weights.shape)
    max_width = max(2.0, min(10.0, HEIGHT / 2 / max(weights.shape)))
    diagram.add_text((LEFT_X - 6, 9), titles[1], 13, "faint", "end")
    diagram.add_text((RIGHT_X + 6, 9), titles[0], 13, "faint", "start")
    cells = np.argwhere(weights >= find_min_weight(weights)).tolist()
    for row, column in sorted(cells, key=lambda cell: cell[0] == selected_row):
        style = "line selected" if row == selected_row else "line"
        points = (LEFT_X, column_ys[column]), (RIGHT_X, row_ys[row])
        diagram.add_flow(*points, float(weights[row, column]), max_width, style)
    for column in _choose_labels(column_ys, np.argsort(-weights[selected_row]).tolist()):
        size = _get_font_size(len(column_ys))
        diagram.add_text(
            (LEFT_X - 6, column_ys[column]), column_labels[column], size, "", "end", 140
        )
    for row in _choose_labels(row_ys, [selected_row, *range(len(row_ys))]):
        size, style = _get_font_size(len(row_ys)), "strong accent" * (row == selected_row)
        with diagram.add_group(f"Select “{row_labels[row]}”", row_actions[row]):
            diagram.add_box(Box(RIGHT_X + 75, row_ys[row], 146, size + 1), style="target")
            diagram.add_text((RIGHT_X + 6, row_ys[row]), row_labels[row], size, style, "start", 140)
    return diagram.to_block("lines", "Attention as lines. The heatmap beside it has the same.")


def _locate_labels(count: int) -> list[float]:
    height = min(MAX_ROW_HEIGHT, (HEIGHT - TOP - 4) / count)
    return [(TOP + HEIGHT - 4) / 2 + height * (index - (count - 1) / 2) for index in range(count)]


def _get_font_size(count: int) -> float:
    return max(MIN_LABEL_HEIGHT, min(18, 0.85 * (HEIGHT - TOP) / count))


def _choose_labels(ys: Sequence[float], priorities: Sequence[int]) -> list[int]:
    """In order of priority, those that overlap no other."""
    chosen: list[int] = []
    for index in priorities:
        if all(abs(ys[index] - ys[other]) >= MIN_LABEL_HEIGHT for other in chosen):
            chosen.append(index)
    return sorted(chosen)
