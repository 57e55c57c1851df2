"""A diagram of the network at one decoding step, wired as that kind of network is."""

import math

from attnviz.plotting import network_source as source
from attnviz.plotting.block_types import Action, DiagramBlock
from attnviz.plotting.color_scale import compute_signed_scale
from attnviz.plotting.diagram import Box, Diagram
from attnviz.plotting.heatmap_data import format_head
from attnviz.plotting.network_values import AttentionValues, NetworkValues
from attnviz.trace.pieces import Floats
from attnviz.utils.formatting import format_probability

WIDTH, HEIGHT = 1300, 430
ROW_Y, CONTEXT_Y, QUERY_X, QUERY_Y = 384, 296, 172, 262
CANDIDATE_COUNT = 5
CONTEXT = Box(640, CONTEXT_Y, 110, 36)
OUTPUT = Box(800, ROW_Y, 170, 48)
CANDIDATES = Box(1190, 356, 200, 140)
STATES_ACTION: Action = {"set": {"tab": "States"}}


def make_network_diagram(values: NetworkValues) -> DiagramBlock:
    diagram, columns = Diagram(WIDTH, HEIGHT), source.choose_columns(values)
    state_boxes = source.draw_encoder(diagram, values, columns)
    if attention := values.attention:
        score_box = source.draw_attention(diagram, values, attention, columns, CONTEXT.top)
        action = source.make_weight_action(values, int(attention.weights.argmax()))
        _draw_vector(diagram, CONTEXT, attention.context, "The context vector", action)
        summed = "values" if values.has_layers else "states h"
        diagram.add_text((CONTEXT.right[0] + 10, CONTEXT_Y - 8), "Context c", 15, "strong", "start")
        note = f"the {summed}, times their weights, summed"
        diagram.add_text((CONTEXT.right[0] + 10, CONTEXT_Y + 9), note, 13, "faint", "start")
    else:
        _draw_fixed_vector(diagram, values, state_boxes)
    if attention and values.has_layers:
        query, last = _draw_transformer_decoder(diagram, values, attention)
    else:
        query, last = _draw_recurrent_decoder(diagram, values)
    if attention:
        points = query.top, (query.x, QUERY_Y), (QUERY_X, QUERY_Y), (QUERY_X, score_box.y)
        diagram.add_arrow(*points, score_box.left, style="query")
        diagram.add_text((QUERY_X - 8, QUERY_Y - 8), "query", 14, "accent", "end")
    diagram.add_arrow(last.right, (CANDIDATES.left[0], ROW_Y))
    _draw_candidates(diagram, values)
    label = values.path.pieces[values.step].axis_label
    return diagram.to_block("network", f"The network at step {values.step}, which writes “{label}”")


def _draw_vector(diagram: Diagram, box: Box, vector: Floats, title: str, action: Action) -> None:
    with diagram.add_group(f"{title}: {len(vector):,} numbers", action):
        diagram.add_vector(box, vector, compute_signed_scale(vector, clip_outliers=True))


def _draw_caption(diagram: Diagram, box: Box, caption: str) -> None:
    diagram.add_text((box.x, box.bottom[1] + 12), caption, 13, "faint")


def _draw_fixed_vector(diagram: Diagram, values: NetworkValues, state_boxes: list[Box]) -> None:
    assert values.trace.vector is not None
    vector = Box(CONTEXT.x, source.SOFTMAX_Y - 20, 220, 48)
    ends = {"forward": [-1], "backward": [0], "both": [0, -1]}[values.direction]
    for box in (state_boxes[index] for index in ends):
        corners = (box.x, source.SCORE_Y - 16), (vector.x, source.SCORE_Y - 16)
        diagram.add_arrow(box.bottom, *corners, vector.top)
    _draw_vector(diagram, vector, values.trace.vector.flatten(), "The one vector", STATES_ACTION)
    source.add_row_label(diagram, vector.y, "One vector", "the encoder's last state")
    diagram.add_arrow(vector.bottom, CONTEXT.top)
    diagram.add_box(CONTEXT, "Context c")
    note = "the same at every step: there is no attention"
    diagram.add_text((CONTEXT.right[0] + 10, CONTEXT_Y), note, 13, "faint", "start")


def _draw_last_token(diagram: Diagram, values: NetworkValues, box: Box) -> None:
    is_prompt = values.wiring == "decoder-only"
    first = values.trace.source.pieces[-1] if is_prompt else values.trace.tree.nodes[0].piece
    pieces = first, *values.path.pieces
    diagram.add_box(box, pieces[values.step].axis_label, style="outline")
    _draw_caption(diagram, box, "the last token" if values.step or is_prompt else "the start token")


def _draw_recurrent_decoder(diagram: Diagram, values: NetworkValues) -> tuple[Box, Box]:
    """Returns the boxes of the query and of the last operation."""
    token, cell = Box(110, ROW_Y, 130, 36), Box(310, ROW_Y, 130, 48)
    previous, state = Box(cell.x, CONTEXT_Y + 4, 110, 36), Box(490, ROW_Y, 110, 36)
    _draw_last_token(diagram, values, token)
    layer_count = len(values.path.records[0].states)
    with diagram.add_group("The cell's gates", {"set": {"tab": "Inside", "panel": "Gates"}}):
        diagram.add_box(cell, values.cell_name, f"{layer_count} layer{'s' * (layer_count > 1)}")
    if values.step:
        vector = values.get_decoder_state(values.step - 1)
        _draw_vector(diagram, previous, vector, "The state before the step", STATES_ACTION)
    else:
        diagram.add_box(previous, "first state", "from the encoder", style="outline")
    diagram.add_text(
        (previous.left[0] - 8, previous.y), "state before the step", 13, "faint", "end"
    )
    vector = values.get_decoder_state(values.step)
    _draw_vector(diagram, state, vector, "The state after the step", STATES_ACTION)
    _draw_caption(diagram, state, "state after the step")
    diagram.add_box(OUTPUT, "Output layer", "tanh(W [c; s]), softmax")
    for start, end in (token, cell), (cell, state), (state, OUTPUT):
        diagram.add_arrow(start.right, end.left)
    diagram.add_arrow(previous.bottom, cell.top)
    diagram.add_arrow(CONTEXT.bottom, (CONTEXT.x, 338), (OUTPUT.x, 338), OUTPUT.top)
    if values.wiring != "luong":  # the context also enters the cell
        diagram.add_arrow(
            CONTEXT.bottom, (CONTEXT.x, 338), (cell.x + 45, 338), (cell.x + 45, cell.top[1])
        )
    last = OUTPUT
    if (gate := values.path.records[values.step].copy_gate) is not None:
        last = Box(990, ROW_Y, 150, 48)
        diagram.add_box(last, "Copy gate", f"{format_probability(gate)} by attention")
        diagram.add_arrow(OUTPUT.right, last.left)
        diagram.add_arrow((last.x + 50, CONTEXT_Y + 34), (last.x + 50, last.top[1]), style="query")
        diagram.add_text((last.x + 44, CONTEXT_Y + 44), "the weights", 13, "accent", "end")
    return (previous if values.wiring == "bahdanau" else state), last


def _draw_transformer_decoder(
    diagram: Diagram, values: NetworkValues, attention: AttentionValues
) -> tuple[Box, Box]:
    """Returns the boxes of the query and of the last operation."""
    cross = values.path.records[values.step].cross
    assert cross is not None
    (layer_count, head_count), layer = cross.shape[:2], attention.layer
    token, earlier = Box(62, ROW_Y, 116, 36), Box(215, ROW_Y, 130, 48)
    own, query = Box(400, ROW_Y, 180, 48), Box(400, CONTEXT_Y + 4, 110, 36)
    merge, state = Box(CONTEXT.x, ROW_Y, 236, 48), Box(836, ROW_Y, 100, 36)
    later = Box(990, ROW_Y, 150, 48)
    lens: Action = {"set": {"tab": "Inside", "panel": "Layer by layer"}}
    _draw_last_token(diagram, values, token)
    with diagram.add_group("What the earlier layers would predict", lens):
        diagram.add_box(earlier, "Embedding", *_name_layers("then ", 0, layer))
    action: Action = {
        "set": {"tab": "Attention", "kind": "decoder", "head": (layer, attention.head)}
    }
    with diagram.add_group("This layer's attention to the output so far", action):
        if values.wiring == "decoder-only":  # its only attention is the one drawn above
            diagram.add_box(own, f"Layer {layer}", "projects a query")
        else:
            diagram.add_box(own, f"Layer {layer}: self-attention", "over the output so far")
    weight_action = source.make_weight_action(values, int(attention.weights.argmax()))
    _draw_vector(diagram, query, attention.query, "The query", weight_action)
    name = f"query of {format_head(layer, attention.head)}"
    diagram.add_text((query.left[0] - 8, query.y), name, 13, "faint", "end")
    with diagram.add_group("Every head", {"set": {"panel": "Head grid"}}):
        diagram.add_box(merge, f"Add all {head_count} heads' contexts", "then feed-forward")
    vector = values.get_decoder_state(values.step, layer)
    _draw_vector(diagram, state, vector, f"The state after layer {layer}", STATES_ACTION)
    _draw_caption(diagram, state, f"state after layer {layer}")
    with diagram.add_group("What each layer would predict", lens):
        diagram.add_box(later, "Output layer", *_name_layers("after ", layer + 1, layer_count))
    for start, end in (
        (token, earlier),
        (earlier, own),
        (own, merge),
        (merge, state),
        (state, later),
    ):
        diagram.add_arrow(start.right, end.left)
    diagram.add_arrow(own.top, query.bottom)
    diagram.add_arrow(CONTEXT.bottom, merge.top)
    return query, later


def _name_layers(prefix: str, start: int, stop: int) -> list[str]:
    if start == stop:
        return []
    return [f"{prefix}layer {start}" if stop == start + 1 else f"{prefix}layers {start}–{stop - 1}"]


def _draw_candidates(diagram: Diagram, values: NetworkValues) -> None:
    """The most probable tokens, and the one that was taken even if it is not among them."""
    record, taken = values.path.records[values.step], values.path.pieces[values.step]
    rows = list(zip(record.candidates, record.log_probs.tolist(), strict=True))[:CANDIDATE_COUNT]
    if all(piece.id != taken.id for piece, _ in rows):
        rows[-1] = taken, float(values.path.log_probs[values.step])
    left, top = CANDIDATES.left[0], CANDIDATES.top[1]
    diagram.add_text((left, top - 12), "Next token", 15, "strong", "start")
    action: Action = {"set": {"tab": "Compare", "panel": "Sampling"}}
    with diagram.add_group("The whole distribution", action):
        diagram.add_box(CANDIDATES, style="outline")
        for index, (piece, log_prob) in enumerate(rows):
            y, probability, is_taken = (
                top + 16 + 27 * index,
                math.exp(log_prob),
                piece.id == taken.id,
            )
            width = (CANDIDATES.width - 8) * probability
            diagram.add_box(
                Box(left + 4 + width / 2, y, width, 23), style="taken" if is_taken else "candidate"
            )
            style = "strong accent" if is_taken else ""
            diagram.add_text((left + 10, y), piece.axis_label, 16, style, "start", 120)
            diagram.add_text(
                (CANDIDATES.right[0] - 8, y), format_probability(probability), 15, style, "end"
            )
