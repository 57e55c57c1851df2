"""Attention as lines beside its heatmap, and as a grid of heads."""

from itertools import batched

from attnviz.limits import Range
from attnviz.plotting import blocks
from attnviz.plotting.arrays import get_axis_pieces, get_axis_titles
from attnviz.plotting.block_types import Action, Block, PanelReply
from attnviz.plotting.heatmap_data import format_head
from attnviz.plotting.lines_diagram import find_min_weight, make_lines_diagram
from attnviz.plotting.trace_payload import describe_prompt_mask, serialize_token
from attnviz.server.panels.context import PanelContext

MAX_HEATMAP_CELLS = 60_000  # in one reply; larger matrices are sent as thumbnails
HEATMAPS_PER_ROW = 4


def render_lines(context: PanelContext) -> PanelReply:
    trace, path, kind = context.trace, context.path, context.selection.kind
    head = context.get_head()
    weights = trace.attention(kind, path)[head] if head else path.alignment_weights()
    rows, columns = get_axis_pieces(trace, path, kind)
    actions: list[Action]
    if kind == "encoder":  # its rows are not steps
        row = int(context.get_number("row", Range(0, 10_000, whole=True), 0))
        row, steps = min(row, len(rows) - 1), None
        actions = [{"options": {"row": str(index)}} for index in range(len(rows))]
    else:
        row, steps = context.step, list(range(len(rows)))
        actions = [{"set": {"step": step}} for step in steps]
    row_labels, column_labels = ([piece.axis_label for piece in axis] for axis in (rows, columns))
    lines = make_lines_diagram(
        weights, row_labels, column_labels, get_axis_titles(kind), row, actions
    )
    note = (
        f"A line is as wide as its weight. Those under {find_min_weight(weights):.2f} are left out."
    )
    default_note = f"{blocks.describe_default_heads(trace)} {describe_prompt_mask(trace, path)}"
    cards = [blocks.make_card("", lines)]
    if weights.size <= MAX_HEATMAP_CELLS:
        row_tokens, column_tokens = (list(map(serialize_token, axis)) for axis in (rows, columns))
        heatmap = blocks.make_heatmap(
            "lines-heatmap", weights, row_tokens, column_tokens, row_indices=steps
        )
        cards.append(blocks.make_card("", heatmap))
    return blocks.layout(
        blocks.make_row(*cards),
        context.make_kind_picker(),
        context.make_head_picker(kind, head, has_default=kind == "cross"),
        blocks.make_note(note + ("" if head else default_note)),
        dependencies=["step", "kind", "head"],
    )


def render_head_grid(context: PanelContext) -> PanelReply:
    trace, path, kind = context.trace, context.path, context.selection.kind
    weights = trace.attention(kind, path)
    layers = {"all": "All layers"} | {str(index): f"layer {index}" for index in range(len(weights))}
    choice = context.get_choice("heads", list(layers))
    body: Block
    if choice == "all" or weights[0].size > MAX_HEATMAP_CELLS:
        body = _render_thumbnails(
            context, list(range(len(weights))) if choice == "all" else [int(choice)]
        )
    else:
        rows, columns = (
            list(map(serialize_token, axis)) for axis in get_axis_pieces(trace, path, kind)
        )
        steps = None if kind == "encoder" else list(range(len(rows)))
        cards = (
            blocks.make_card(
                format_head(int(choice), head),
                blocks.make_heatmap(
                    f"head-{head}", matrix, rows, columns, row_indices=steps, compact=True
                ),
            )
            for head, matrix in enumerate(weights[int(choice)])
        )
        grid_rows = (
            blocks.make_row(*each) for each in batched(cards, HEATMAPS_PER_ROW, strict=False)
        )
        body = blocks.make_column(*grid_rows, style="scrolling")
    return blocks.layout(
        body,
        context.make_kind_picker(),
        context.make_picker("Layer", "heads", layers, choice, dropdown=len(layers) > 7),
        dependencies=["kind"],
    )


def _render_thumbnails(context: PanelContext, layers: list[int]) -> Block:
    thumbnails = context.get_thumbnails()
    rows = (
        blocks.make_table_row(
            blocks.make_button(f"layer {layer}", {"options": {"heads": str(layer)}}),
            *(
                blocks.make_thumbnail(
                    matrix,
                    "",
                    {"set": {"tab": "Attention", "head": (layer, head)}},
                    format_head(layer, head),
                )
                for head, matrix in enumerate(thumbnails[layer])
            ),
        )
        for layer in layers
    )
    header = ["", *(f"head {head}" for head in range(thumbnails.shape[1]))]
    return blocks.make_card("", blocks.make_table("head-grid", header, rows, style="head-grid"))
