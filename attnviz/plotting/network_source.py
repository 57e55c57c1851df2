"""The upper half of the network diagram: the encoder, the scores and the softmax."""

import numpy as np

from attnviz.plotting.block_types import Action
from attnviz.plotting.color_scale import compute_signed_scale
from attnviz.plotting.diagram import Box, Diagram, Point
from attnviz.plotting.network_values import AttentionValues, NetworkValues
from attnviz.utils.formatting import format_number, format_percent

LEFT, RIGHT = 190, 1290
MAX_COLUMNS, MAX_COLUMN_WIDTH = 16, 120
TOKEN_Y, STATE_Y, SCORE_Y, SOFTMAX_Y = 14, 62, 136, 204
MAX_FLOW_WIDTH = 20


def choose_columns(values: NetworkValues) -> list[int]:
    """Source positions. Of a long source, those with the most attention, or else its two ends."""
    length = len(values.list_keys())
    if values.attention:
        priorities = -values.attention.weights
    else:
        priorities = np.minimum(np.arange(length), np.arange(length)[::-1]).astype(np.float32)
    return sorted(np.argsort(priorities, kind="stable")[:MAX_COLUMNS].tolist())


def locate_columns(columns: list[int]) -> tuple[list[float], float]:
    """The center of each, and their width."""
    width = min(MAX_COLUMN_WIDTH, (RIGHT - LEFT) / len(columns))
    return [LEFT + width * (index + 0.5) for index in range(len(columns))], width


def add_row_label(diagram: Diagram, y: float, title: str, note: str = "") -> None:
    diagram.add_text((4, y - 8 * bool(note)), title, 15, "strong", "start")
    diagram.add_text((4, y + 9), note, 13, "faint", "start")


def draw_encoder(diagram: Diagram, values: NetworkValues, columns: list[int]) -> list[Box]:
    """Returns the box of each column's state."""
    (centers, width), states = locate_columns(columns), values.get_key_states()
    scale = None if states is None else compute_signed_scale(states, clip_outliers=True)
    if values.wiring == "decoder-only" and values.attention:
        layer = values.attention.layer
        add_row_label(diagram, TOKEN_Y, "Prompt, then output")
        add_row_label(
            diagram, STATE_Y, "States", f"after layer {layer - 1}" if layer else "the embeddings"
        )
    else:
        layer_count = len(values.trace.encoder_states)
        kind = "self-attention" if values.has_layers else values.cell_name
        add_row_label(diagram, TOKEN_Y, "Source")
        add_row_label(
            diagram,
            STATE_Y,
            "Encoder states h",
            f"{kind}, {layer_count} layer{'s' * (layer_count > 1)}",
        )
    links = {"both": "⇄", "forward": "→", "backward": "←"}
    link = "" if values.has_layers else links[values.direction]
    boxes = [Box(x, STATE_Y, width - 20, 32) for x in centers]
    for index, (position, box) in enumerate(zip(columns, boxes, strict=True)):
        label = values.list_keys()[position].axis_label
        action: Action = {"set": {"tab": "States"}}
        with diagram.add_group(f"The state for “{label}”", action):
            diagram.add_text((box.x, TOKEN_Y), label, 18, max_width=width - 4)
            if states is None or scale is None:
                diagram.add_box(box)
            else:
                diagram.add_vector(box, states[position], scale)
        diagram.add_arrow((box.x, TOKEN_Y + 13), box.top)
        if index:
            is_adjacent = columns[index - 1] == position - 1
            diagram.add_text(
                (box.x - width / 2, STATE_Y), link if is_adjacent else "…", 15, "faint"
            )
    return boxes


def draw_attention(
    diagram: Diagram,
    values: NetworkValues,
    attention: AttentionValues,
    columns: list[int],
    context_point: Point,
) -> Box:
    """Returns the box of the score function."""
    (centers, width), trace = locate_columns(columns), values.trace
    total_width = max(width * len(columns), 560)
    score_box = Box(LEFT + total_width / 2, SCORE_Y, total_width, 58)
    diagram.add_box(score_box)
    formula = f"{trace.request.score}:  {trace.formula}"
    diagram.add_text((LEFT + 8, SCORE_Y - 15), formula, 15, "math", "start", total_width + 60)
    add_row_label(diagram, SCORE_Y, "Scores", "" if trace.score_trained else "not trained with it")
    add_row_label(
        diagram, SOFTMAX_Y, "Softmax", "then edited" if trace.request.edits else "the attention"
    )
    for x, position in zip(centers, columns, strict=True):
        weight, label = float(attention.weights[position]), values.list_keys()[position].axis_label
        diagram.add_arrow((x, STATE_Y + 16), (x, score_box.top[1]))
        diagram.add_arrow((x, score_box.bottom[1]), (x, SOFTMAX_Y - 14))
        diagram.add_flow((x, SOFTMAX_Y + 13), context_point, weight, MAX_FLOW_WIDTH)
        action = make_weight_action(values, position)
        with diagram.add_group(f"How the weight on “{label}” is computed", action):
            diagram.add_text((x, SCORE_Y + 13), format_number(attention.scores[position]), 16)
            bar = Box(x, SOFTMAX_Y, width - 12, 26)
            diagram.add_box(bar)
            filled = Box(
                bar.left[0] + bar.width * weight / 2, bar.y, bar.width * weight, bar.height
            )
            diagram.add_box(filled, style="weight")
            diagram.add_text((x, SOFTMAX_Y), format_percent(weight), 15, "strong" * (weight > 0.1))
    return score_box


def make_weight_action(values: NetworkValues, position: int) -> Action:
    action: Action = {"set": {"tab": "Inside", "panel": "One weight", "kind": "cross"}}
    if values.attention and values.has_layers:
        action["set"]["head"] = values.attention.layer, values.attention.head
    return action | {"options": {"cell": f"{values.step},{position}"}}
