"""`plot_attention`, `plot_heads`, `plot_comparison` and `plot_states`."""

from collections.abc import Sequence
from dataclasses import replace

import plotly.graph_objects as go

from attnviz.errors import InputError
from attnviz.plotting.attention_map import AttentionMap
from attnviz.plotting.heatmap_data import (
    HeatmapData,
    build_heatmap_data,
    describe_run,
    make_unit_heatmap,
)
from attnviz.plotting.heatmap_layout import MAX_CELL_SIZE, layout_heatmap
from attnviz.plotting.plotly_heatmaps import draw_head_grid, draw_heatmap, draw_heatmaps
from attnviz.plotting.selection import check_index, make_selection
from attnviz.trace.types import Hypothesis, Trace


def _reject_trace_options(hypothesis: Hypothesis | None, kind: str, words: bool = False) -> None:
    if hypothesis is not None or kind != "cross" or words:
        raise InputError("hypothesis, kind and words apply to a Trace, not to an AttentionMap.")


def _build_heatmap(
    trace: Trace | AttentionMap,
    hypothesis: Hypothesis | None = None,
    kind: str = "cross",
    layer: int | None = None,
    head: int | None = None,
    words: bool = False,
) -> HeatmapData:
    if isinstance(trace, AttentionMap):
        _reject_trace_options(hypothesis, kind, words)
        return trace.build_heatmap_data(layer, head)
    return build_heatmap_data(trace, make_selection(trace, hypothesis, kind, layer, head, words))


def plot_attention(
    trace: Trace | AttentionMap,
    hypothesis: Hypothesis | None = None,
    kind: str = "cross",
    layer: int | None = None,
    head: int | None = None,
    words: bool = False,
) -> go.Figure:
    """The default alignment, or one `head` of `layer`, or the mean of that layer's heads."""
    return draw_heatmap(_build_heatmap(trace, hypothesis, kind, layer, head, words))


def plot_heads(
    trace: Trace | AttentionMap,
    layer: int | None = None,
    kind: str = "cross",
    hypothesis: Hypothesis | None = None,
) -> go.Figure:
    """A labelled grid of the heads of `layer`, or of all layers. No column is masked."""
    template = _build_heatmap(trace, hypothesis, kind, layer=0, head=0)
    if isinstance(trace, AttentionMap):
        return draw_head_grid(replace(template, notes=[]), trace.weights, layer)
    selection = make_selection(trace, hypothesis)
    path = selection.get_path(trace)
    notes = [*describe_run(trace, selection.result, path), f"{kind.capitalize()} attention"]
    return draw_head_grid(replace(template, notes=notes), trace.attention(kind, path), layer)


def plot_comparison(
    traces: Sequence[Trace | AttentionMap] | Trace, words: bool = False
) -> go.Figure:
    """Default alignments side by side: the best output of each strategy of each trace."""
    items = [traces] if isinstance(traces, Trace) else traces
    if not isinstance(items, Sequence) or not items:
        raise InputError("traces must be a list of at least one Trace or AttentionMap.")
    heatmaps = []
    for item in items:
        if not isinstance(item, Trace):
            heatmaps.append(_build_heatmap(item, words=words))
            continue
        for result in item.results:  # the title is what differs: the model and the strategy
            heatmap = _build_heatmap(item, result.best, words=words)
            notes = [f"“{heatmap.title}”", *heatmap.notes[1:]]
            heatmaps.append(replace(heatmap, title=heatmap.notes[0], notes=notes))
    column_count = 2 if len(heatmaps) == 4 else min(3, len(heatmaps))
    # One cell size for all, so that a longer output is visibly longer.
    token_counts = [max(each.values.shape) for each in heatmaps if each.axis_titles[1] != "unit"]
    side = min(420, 900 / column_count)
    cell_size = min(MAX_CELL_SIZE, side / max(token_counts, default=1))
    subplots = []
    for heatmap in heatmaps:
        row_count, source_count = heatmap.values.shape
        target_size = min(side, cell_size * source_count), cell_size * row_count
        subplots.append((heatmap, layout_heatmap(heatmap, target_size, (700, 700))))
    sources = {item.request.text if isinstance(item, Trace) else "" for item in items}
    title = sources.pop() if len(sources) == 1 else ""
    return draw_heatmaps(title, [], subplots, column_count, min_subplot_width=400)


def plot_states(
    trace: Trace, hypothesis: Hypothesis | None = None, layer: int | None = None
) -> go.Figure:
    """The hidden states of the encoder and the decoder, in `layer` or in the last layer of each."""
    selection = make_selection(trace, hypothesis)
    path = selection.get_path(trace)
    sides = [
        ("Encoder", "source", trace.encoder_states, trace.source.pieces),
        ("Decoder", "output", path.decoder_states, path.pieces),
    ]
    if layer is not None:
        layer = check_index("layer", layer, max(len(states) for _, _, states, _ in sides))
    subplots = []
    for name, row_title, states, pieces in sides:
        index = len(states) - 1 if layer is None else min(layer, len(states) - 1)
        labels, title = [piece.axis_label for piece in pieces], f"{name} states, layer {index}"
        heatmap = make_unit_heatmap(states[index], labels, row_title, title)
        subplots.append((heatmap, layout_heatmap(heatmap, (768, 400), (768, 600))))
    notes = describe_run(trace, selection.result, path)
    notes.append("Each decoder row is the state that produced that token.")
    return draw_heatmaps(path.text, notes, subplots)
