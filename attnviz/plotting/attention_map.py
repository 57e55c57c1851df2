"""Attention weights from any model, with their tokens."""

import html
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from attnviz.errors import InputError
from attnviz.plotting.color_scale import ATTENTION_SCALE, compute_signed_scale
from attnviz.plotting.export import check_size, export_heatmap
from attnviz.plotting.formats import IMAGE_SUFFIXES
from attnviz.plotting.heatmap_data import HeatmapData, format_head
from attnviz.plotting.plotly_heatmaps import draw_head_grid, draw_heatmap
from attnviz.plotting.selection import check_heads
from attnviz.plotting.standalone_html import render_notebook_frame
from attnviz.trace.pieces import Floats
from attnviz.utils.files import write_atomic

SUFFIXES = (".html", *IMAGE_SUFFIXES, ".csv")
MAX_WEIGHT = 1.01  # allows for rounding in bfloat16


def _read_weights(weights: Any) -> Floats:
    """A copy, as [layer, head, target, source]."""
    if hasattr(weights, "detach"):  # a tensor, possibly on a GPU or in bfloat16
        weights = weights.detach().cpu().float().numpy()
    try:
        array = np.array(weights, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"weights must be one array or tensor of numbers: {error}") from None
    if array.ndim not in (2, 4) or not array.size:
        raise InputError(
            "weights must have the shape [target, source] or [layer, head, target, source], not "
            f"{list(array.shape)}. For the heads of one layer, pass weights[None]."
        )
    if not np.isfinite(array).all():
        raise InputError("weights contains NaN or infinity.")
    return array if array.ndim == 4 else array[None, None]


def _read_tokens(name: str, tokens: Iterable[object], count: int) -> list[str]:
    if isinstance(tokens, str | bytes) or not isinstance(tokens, Iterable):
        raise InputError(f"{name}_tokens must be a list of tokens, not {type(tokens).__name__}.")
    labels = list(map(str, tokens))
    if len(labels) != count:
        raise InputError(
            f"{name}_tokens has {len(labels)} tokens, but the {name} axis of weights has length "
            f"{count}. The last two axes must be [target, source]."
        )
    return labels


class AttentionMap:
    """`weights` is [target, source] or [layer, head, target, source], and is never rescaled."""

    def __init__(
        self,
        weights: Any,
        source_tokens: Iterable[object],
        target_tokens: Iterable[object],
        title: str = "",
    ) -> None:
        self.weights, self.title = _read_weights(weights), str(title)
        self.source_tokens = _read_tokens("source", source_tokens, self.weights.shape[3])
        self.target_tokens = _read_tokens("target", target_tokens, self.weights.shape[2])
        is_attention = self.weights.min() >= 0 and self.weights.max() <= MAX_WEIGHT
        self._scale = ATTENTION_SCALE if is_attention else compute_signed_scale(self.weights)

    @property
    def head_count(self) -> int:
        """In all layers."""
        return self.weights.shape[0] * self.weights.shape[1]

    def build_heatmap_data(self, layer: int | None = None, head: int | None = None) -> HeatmapData:
        """One head, or the mean of the heads of `layer`, or of all layers."""
        layer, pair = check_heads(layer, head, self.weights.shape)
        if pair:
            values, note = self.weights[pair], format_head(*pair).capitalize()
        elif layer is None:
            values, note = self.weights.mean(axis=(0, 1)), f"Mean of all {self.head_count} heads"
        else:
            values = self.weights[layer].mean(axis=0)
            note = f"Mean of the {self.weights.shape[1]} heads of layer {layer}"
        labels = self.target_tokens, self.source_tokens
        notes = [note] if self.head_count > 1 else []
        return HeatmapData(values, *labels, ("target", "source"), self._scale, self.title, notes)

    def save(
        self,
        path: str | Path,
        *,
        layer: int | None = None,
        head: int | None = None,
        width: int | None = None,
        height: int | None = None,
    ) -> None:
        """As its suffix says: .html, .svg, .png, .pdf or .csv."""
        suffix, heatmap = Path(path).suffix.lower(), self.build_heatmap_data(layer, head)
        if suffix not in SUFFIXES:
            raise InputError(
                f"An AttentionMap can't be saved as {suffix[:20]!r}. Use {', '.join(SUFFIXES)}."
            )
        size = check_size(suffix, width, height)
        if suffix == ".html":
            content = self._render_page(layer, head).encode(errors="replace")
        else:
            content = export_heatmap(heatmap, suffix, size)
        write_atomic(Path(path).expanduser(), content)

    def _render_page(self, layer: int | None = None, head: int | None = None) -> str:
        """The selected heatmap and, if it is a mean, a grid of its heads. It opens offline."""
        heatmap = self.build_heatmap_data(layer, head)
        figures = [draw_heatmap(heatmap)]
        if head is None and self.head_count > 1:
            figures.append(draw_head_grid(replace(heatmap, notes=[]), self.weights, layer))
        config = {"displaylogo": False, "showSendToCloud": False}
        body = "".join(
            figure.to_html(config, include_plotlyjs=index == 0, full_html=False)
            for index, figure in enumerate(figures)
        )
        title = html.escape(self.title or "attnviz")
        return f'<!doctype html><meta charset="utf-8"><title>{title}</title>{body}'

    def _repr_html_(self) -> str:
        return render_notebook_frame(self._render_page())

    def __repr__(self) -> str:
        return f"<AttentionMap {list(self.weights.shape)}>"
