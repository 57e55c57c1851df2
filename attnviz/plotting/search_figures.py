"""`plot_search_tree` and `plot_candidates`, drawn from the payloads that the page draws."""

import plotly.graph_objects as go

from attnviz.plotting.heatmap_data import describe_run
from attnviz.plotting.heatmap_layout import MIN_TEXT_WIDTH
from attnviz.plotting.palette import ACCENT, FAINT, GREY, INK
from attnviz.plotting.plotly_figure import Properties, escape_text, make_figure
from attnviz.plotting.selection import check_index, make_selection
from attnviz.plotting.text_layout import estimate_width
from attnviz.plotting.trace_payload import (
    serialize_candidates,
    serialize_result,
    serialize_step_summary,
)
from attnviz.trace.pieces import join_pieces
from attnviz.trace.types import ROOT, Hypothesis, Trace

ROW_HEIGHT, NODE_HEIGHT, EDGE_WIDTH, TOP = 48, 38, 34, 24
# By fate: the legend's label, the fill color, and the border.
NODE_STYLES: dict[str, tuple[str, str, Properties]] = {
    "kept": ("kept", "white", {"color": INK, "width": 1}),
    "pruned": ("pruned", "#f3f5f8", {"color": FAINT, "width": 1, "dash": "dot"}),
    "finished": ("finished", "#e2f5ee", {"color": "#007a5a", "width": 2}),
    "cut": ("cut off", "#fdecec", {"color": "#9f1d1d", "width": 2, "dash": "dash"}),
}
EDGE_STYLES: dict[str, Properties] = {
    "pruned": {"color": GREY, "width": 1, "dash": "dot"},
    "kept": {"color": FAINT, "width": 1.3},
    "best": {"color": ACCENT, "width": 3},
}
Point = tuple[float, float] | tuple[None, None]  # None separates two polylines


def _make_lines(points: list[Point], **properties: object) -> Properties:
    x, y = zip(*points, strict=True)
    return {"type": "scatter", "mode": "lines", "x": x, "y": y, "hoverinfo": "skip", **properties}


def _sample_edge(x: float, parent_y: float, y: float) -> list[Point]:
    """A smoothstep curve that ends at (x, y)."""
    fractions = [index / 8 for index in range(9)]
    return [
        (x - EDGE_WIDTH * (1 - t), parent_y + (y - parent_y) * t * t * (3 - 2 * t))
        for t in fractions
    ]


def plot_search_tree(trace: Trace, result_index: int = 0) -> go.Figure:
    """A column for each step, with the candidates that the strategy scored, in rank order."""
    make_selection(trace)
    result_index = check_index("result_index", result_index, len(trace.results))
    result = trace.results[result_index]
    payload, best_nodes = serialize_result(result), {choice.node for choice in result.best.choices}
    edges: dict[str, list[Point]] = {name: [] for name in EDGE_STYLES}
    boxes: dict[str, list[Point]] = {fate: [] for fate in NODE_STYLES}
    labels, step_centers = [], []
    x, node_y = float(EDGE_WIDTH), {ROOT: TOP + NODE_HEIGHT / 2}
    for choices in payload["steps"]:
        width = 14 + max(
            max(estimate_width(each["label"], 15), estimate_width(each["caption"], 11))
            for each in choices
        )
        for rank, choice in enumerate(choices):
            top, fate = TOP + ROW_HEIGHT * rank, choice["fate"]
            y = node_y[choice["node"]] = top + NODE_HEIGHT / 2
            is_best, bottom = choice["node"] in best_nodes, top + NODE_HEIGHT
            style = "best" if is_best else "pruned" if fate == "pruned" else "kept"
            edges[style] += [*_sample_edge(x, node_y[choice["parent"]], y), (None, None)]
            corners = [(x, top), (x + width, top), (x + width, bottom), (x, bottom), (x, top)]
            boxes[fate] += [*corners, (None, None)]
            token = escape_text(choice["label"])
            caption = f'<span style="font-size:11px;color:{FAINT}">{choice["caption"]}</span>'
            text = f"{f'<b>{token}</b>' if is_best else token}<br>{caption}"
            hover_text = f"{token}: {fate}, probability {escape_text(choice['percent'])}"
            labels.append((x + width / 2, y, text, hover_text))
        step_centers.append(x + width / 2)
        x += width + EDGE_WIDTH
    size = max(MIN_TEXT_WIDTH, x - EDGE_WIDTH + 4), max(node_y.values()) + NODE_HEIGHT / 2 + 6

    traces = [
        _make_lines(points, line=EDGE_STYLES[name], name="best output", showlegend=name == "best")
        for name, points in edges.items()
        if points
    ]
    traces += [
        _make_lines(boxes[fate], name=name, fill="toself", fillcolor=fill, line=border)
        for fate, (name, fill, border) in NODE_STYLES.items()
        if boxes[fate]
    ]
    columns = dict(zip(("x", "y", "text", "hovertext"), zip(*labels, strict=True), strict=True))
    text_style = {"type": "scatter", "mode": "text", "hoverinfo": "text", "showlegend": False}
    traces.append(text_style | columns)
    note = "Under each token is the sum of step scores so far."
    if payload["lengthPenalty"]:
        note += " After → is the final score, with the length penalty."
    layout = {
        "xaxis": {"range": [0, size[0]], "visible": False},
        "yaxis": {"range": [size[1], 0], "visible": False},
        "annotations": [
            {"x": center, "y": 10, "text": f"step {step}", "showarrow": False, "font_color": FAINT}
            for step, center in enumerate(step_centers)
        ],
        "showlegend": True,
        "legend": {"orientation": "h", "x": 0, "y": 0, "yanchor": "top", "traceorder": "normal"},
    }
    notes = [*describe_run(trace, result_index, result.best), note]
    return make_figure(trace.request.text, notes, size, traces, layout, bottom=24)


def plot_candidates(trace: Trace, step: int, hypothesis: Hypothesis | None = None) -> go.Figure:
    """The most probable tokens at `step`, and the output's token if it is not among them."""
    selection = make_selection(trace, hypothesis)
    path = selection.get_path(trace)
    step = check_index("step", step, len(path.choices))
    chosen = serialize_step_summary(path.tree, path.choices[step])
    candidates = serialize_candidates(path.records[step])
    notes = describe_run(trace, selection.result)
    notes.append("The model's own probabilities, before any temperature, filter or penalty.")
    notes.append(f"The orange token was {'given' if chosen['given'] else 'chosen'}.")
    if all(each["id"] != chosen["id"] for each in candidates):
        notes.append(f"That token ranks below the top {len(candidates)}.")
        candidates.append(chosen)
    is_chosen = [each["id"] == chosen["id"] for each in candidates]
    indices = list(range(len(candidates)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [each["probability"] for each in candidates],
        "y": indices,
        "text": [escape_text(each["percent"]) for each in candidates],
        "textposition": "outside",
        "textfont": {"color": [ACCENT if each else INK for each in is_chosen]},
        "cliponaxis": False,
        "marker": {"color": [ACCENT if each else GREY for each in is_chosen]},
        "hoverinfo": "skip",
    }
    labels = [escape_text(each["label"]) for each in candidates]
    axis_title = {"text": "probability", "standoff": 6, "font": {"size": 14, "color": FAINT}}
    layout = {
        "xaxis": {"range": [0, 1.14], "tickformat": ".0%", "dtick": 0.25, "title": axis_title},
        "yaxis": {
            "range": [len(indices) - 0.5, -0.5],
            "tickvals": indices,
            "ticktext": [
                f'<span style="color:{ACCENT}"><b>{label}</b></span>' if is_marked else label
                for label, is_marked in zip(labels, is_chosen, strict=True)
            ],
            "ticklabelstandoff": 6,
            "tickfont": {"size": 16},
        },
    }
    prefix = join_pieces(path.pieces[:step])
    title = f"Step {step}: after “{prefix}”" if prefix else f"Step {step}"
    left = 12 + max(estimate_width(each["label"], 17) for each in candidates)
    return make_figure(title, notes, (520, 30 * len(indices)), [bars], layout, round(left), 44)
