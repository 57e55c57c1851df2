"""Builds a diagram from boxes, labels, lines and vectors. `components/diagram.js` draws it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, NamedTuple

import numpy as np

from attnviz.plotting.arrays import pack_array
from attnviz.plotting.block_types import Action, DiagramBlock, DiagramGroup, Shape
from attnviz.plotting.payload_types import ColorScale
from attnviz.trace.pieces import Floats
from attnviz.utils.formatting import shorten_text

Point = tuple[float, float]
CHARACTER_WIDTH = 0.58  # of the font size, on average
MIN_FONT_SIZE, ARROW_SIZE = 10, 6


class Box(NamedTuple):
    """By its center."""

    x: float
    y: float
    width: float
    height: float

    @property
    def left(self) -> Point:
        return self.x - self.width / 2, self.y

    @property
    def right(self) -> Point:
        return self.x + self.width / 2, self.y

    @property
    def top(self) -> Point:
        return self.x, self.y - self.height / 2

    @property
    def bottom(self) -> Point:
        return self.x, self.y + self.height / 2

    def to_attributes(self) -> dict[str, str | float]:
        return {"x": self.left[0], "y": self.top[1], "width": self.width, "height": self.height}


class Diagram:
    def __init__(self, width: float, height: float) -> None:
        self.width, self.height = width, height
        self._groups: list[DiagramGroup] = [{"title": "", "action": None, "shapes": []}]

    @contextmanager
    def add_group(self, title: str, action: Action | None = None) -> Iterator[None]:
        """The shapes added inside share a tooltip and a click."""
        self._groups.append({"title": title, "action": action, "shapes": []})
        yield
        self._groups.append({"title": "", "action": None, "shapes": []})

    def add_box(self, box: Box, *lines: str, style: str = "box") -> None:
        """The first line is its title, and the others are notes."""
        self._add({"tag": "rect", "style": style, "attributes": box.to_attributes() | {"rx": 5}})
        for index, line in enumerate(lines):
            y = box.y + 16 * (index - (len(lines) - 1) / 2)
            style, size = ("faint", 13) if index else ("strong", 15)
            self.add_text((box.x, y), line, size, style, max_width=box.width - 8)

    def add_text(
        self,
        point: Point,
        text: str,
        size: float = 15,
        style: str = "",
        anchor: Literal["start", "middle", "end"] = "middle",
        max_width: float | None = None,
    ) -> None:
        """A text wider than `max_width` is set smaller, and then shortened."""
        if max_width and text:
            units = sum(1.7 if ord(character) > 0x2E80 else 1 for character in text)
            size = max(min(size, MIN_FONT_SIZE), min(size, max_width / CHARACTER_WIDTH / units))
            text = shorten_text(text, round(max_width / CHARACTER_WIDTH / size * len(text) / units))
        attributes: dict[str, str | float] = {"x": point[0], "y": point[1], "font-size": size}
        attributes["text-anchor"] = anchor
        self._add({"tag": "text", "style": style, "attributes": attributes, "text": text})

    def add_arrow(self, *points: Point, style: str = "wire") -> None:
        (x0, y0), (x, y) = points[-2:]
        dx, dy = ARROW_SIZE * np.array([x - x0, y - y0]) / max(1e-6, np.hypot(x - x0, y - y0))
        left, right = (x - dx - dy * 0.6, y - dy + dx * 0.6), (x - dx + dy * 0.6, y - dy - dx * 0.6)
        path = f"M{_format_points(*points)}M{_format_points(left, (x, y), right)}"
        self._add({"tag": "path", "style": style, "attributes": {"d": path}})

    def add_flow(
        self, start: Point, end: Point, weight: float, max_width: float, style: str = "flow"
    ) -> None:
        """A curve whose width is in proportion to `weight`. It leaves along the longer side of
        a diagram's columns: vertically for "flow", and otherwise horizontally."""
        middle = (start[0] + end[0]) / 2, (start[1] + end[1]) / 2
        is_vertical = style == "flow"
        controls = [(x, middle[1]) if is_vertical else (middle[0], y) for x, y in (start, end)]
        path = f"M{_format_points(start)}C{_format_points(*controls, end)}"
        attributes: dict[str, str | float] = {
            "d": path,
            "stroke-width": round(weight * max_width, 3),
        }
        self._add({"tag": "path", "style": style, "attributes": attributes})

    def add_vector(self, box: Box, values: Floats, scale: ColorScale) -> None:
        """Every unit, row by row, as a grid of nearly square cells."""
        ideal = (len(values) * box.height / box.width) ** 0.5
        divisors = (count for count in range(1, len(values) + 1) if len(values) % count == 0)
        grid = values.reshape(min(divisors, key=lambda count: abs(count - ideal)), -1)
        attributes = box.to_attributes()
        self._add(
            {
                "tag": "image",
                "style": "",
                "attributes": attributes,
                "values": pack_array(grid),
                "scale": scale,
            }
        )
        self._add({"tag": "rect", "style": "outline", "attributes": attributes})

    def to_block(self, name: str, description: str) -> DiagramBlock:
        """`description` is for screen readers."""
        return {
            "type": "diagram",
            "name": name,
            "size": 1,
            "width": self.width,
            "height": self.height,
            "description": description,
            "groups": [group for group in self._groups if group["shapes"]],
        }

    def _add(self, shape: Shape) -> None:
        self._groups[-1]["shapes"].append(shape)


def _format_points(*points: Point) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
