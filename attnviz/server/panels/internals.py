"""Architecture-specific panels: gates, the logit lens, head roles and positional encodings."""

import math
from itertools import batched, groupby

import numpy as np

from attnviz.analysis.head_roles import MIN_ROLE_FRACTION, ROLES, head_roles
from attnviz.plotting import blocks
from attnviz.plotting.arrays import max_pool_thumbnails
from attnviz.plotting.block_types import Action, PanelReply
from attnviz.plotting.color_scale import GATE_SCALE
from attnviz.plotting.heatmap_data import format_head
from attnviz.plotting.trace_payload import make_label_token, serialize_token
from attnviz.server.panels.context import PanelContext
from attnviz.utils.formatting import format_probability

SIDES = {"encoder": "Encoder", "decoder": "Decoder"}
MAX_LENS_COLUMNS = 8


def render_gates(context: PanelContext) -> PanelReply:
    side, layers = context.get_choice("side", list(SIDES)), range(len(context.trace.encoder_states))
    layer = context.get_choice("layer", layers)
    gates_by_direction = context.get_or_compute(
        ("gates", side, layer), lambda: context.get_inside().gates(side, layer)
    )
    names = list(next(iter(gates_by_direction.values())))
    name = context.get_choice("gate", names)
    state_name = "cell state" if "cell state" in names else "output"
    rows = [
        serialize_token(p)
        for p in (context.trace.source.pieces if side == "encoder" else context.path.pieces)
    ]
    steps = list(range(len(rows))) if side == "decoder" else None
    reading_order = {"forward": "reads from the top down", "backward": "reads from the bottom up"}
    cards = [
        [
            blocks.make_card(
                f"{each.capitalize()}, {direction}: {reading_order[direction]}",
                blocks.make_heatmap(
                    f"{direction}-{slot}",
                    values[each],
                    rows,
                    None,
                    each,
                    scale=GATE_SCALE if "gate" in each else None,
                    row_indices=steps,
                ),
            )
            for slot, each in enumerate(dict.fromkeys([name, state_name]))
        ]
        for direction, values in gates_by_direction.items()
    ]
    description = "A column for each unit. A gate near 1 lets through; near 0 it blocks."
    description += " Each row is the step that produced that token." * (side == "decoder")
    body = (
        blocks.make_row(*(blocks.make_column(*column) for column in cards))
        if len(cards) > 1
        else blocks.make_row(*cards[0])
    )
    return blocks.layout(
        blocks.make_column(body, blocks.make_note(description)),
        context.make_picker("Side", "side", SIDES, side),
        context.make_picker("Layer", "layer", {i: f"Layer {i}" for i in layers}, layer)
        if layers[1:]
        else None,
        context.make_picker("Gate", "gate", {each: each for each in names}, name, dropdown=True),
    )


def _group_lens_layers(layer_count: int) -> dict[str, list[int]]:
    """By label, the sets of layers that fit in the table. The first spans the whole model."""
    layers = range(layer_count)
    if layer_count <= MAX_LENS_COLUMNS:
        return {"All layers": list(layers)}
    spaced = np.linspace(0, layer_count - 1, MAX_LENS_COLUMNS).round().astype(int).tolist()
    batches = batched(layers, MAX_LENS_COLUMNS, strict=False)
    ranges = {f"Layers {each[0]} to {each[-1]}": list(each) for each in batches}
    return {f"{MAX_LENS_COLUMNS} of {layer_count} layers": spaced} | ranges


def render_logit_lens(context: PanelContext) -> PanelReply:
    lens, table_rows = context.get_or_compute("lens", lambda: context.get_inside().logit_lens()), []
    groups = _group_lens_layers(len(lens.best))
    layers = groups[group := context.get_choice("layers", list(groups))]
    for step, piece in enumerate(context.path.pieces):
        cells = [
            blocks.make_bar(
                probability := math.exp(best[step]),
                f"{row[step].axis_label} {format_probability(probability)}",
                row[step].id == piece.id,
            )
            for row, best in ((lens.best[layer], lens.best_log_probs[layer]) for layer in layers)
        ]
        select_step: Action = {"set": {"step": step}}
        table_rows.append(
            blocks.make_table_row(
                blocks.style_text(piece.axis_label, "strong"),
                *cells,
                selected=step == context.step,
                action=select_step,
            )
        )
    description = blocks.make_note(
        "Each layer's state goes through the final norm and the output layer. Orange: the token "
        "that was written. The last layer gives the model's own prediction; the others were "
        "never trained to be read this way."
    )
    header = ["written", *(f"layer {layer}" for layer in layers)]
    title = "What each layer would write next (the logit lens)"
    return blocks.layout(
        blocks.make_card(
            title, blocks.make_table("lens", header, table_rows, style="even"), description
        ),
        context.make_picker("Layers", "layers", {each: each for each in groups}, group)
        if len(groups) > 1
        else None,
        dependencies=["step"],
    )


def render_head_roles(context: PanelContext) -> PanelReply:
    kind, table_rows = context.selection.kind, []
    roles = context.get_or_compute(
        ("roles", kind), lambda: head_roles(context.trace, kind, context.path)
    )
    weights, labels = context.get_thumbnails(), ROLES
    if context.trace.capabilities.decoder_only:
        labels = ROLES | {"parks": "parks on the first token or the template"}
        if kind != "encoder":
            weights = max_pool_thumbnails(context.path.join_attention())
    for role, group in groupby(roles, key=lambda each: each.role):
        cells = [
            blocks.make_thumbnail(
                weights[layer, head],
                f"{format_head(layer, head)}\n{fraction:.0%}",
                {"set": {"tab": "Attention", "head": (layer, head)}},
                f"{format_head(layer, head).capitalize()} {fraction:.0%}: {role}",
            )
            for layer, head, _, fraction in group
        ]
        table_rows.append(blocks.make_table_row(blocks.style_text(labels[role], "strong"), cells))
    description = blocks.make_note(
        f"The percentage is the share of a head's weight that fits. A role takes "
        f"{MIN_ROLE_FRACTION:.0%}. A diffuse head reaches none. This is for this input only. "
        "Click a head to open it.",
        " Each shows whole rows: the prompt, then the output."
        * (context.trace.capabilities.decoder_only and kind != "encoder"),
    )
    body = blocks.make_card(
        "Heads, by what they do", blocks.make_table("roles", [], table_rows), description
    )
    return blocks.layout(body, context.make_kind_picker(), dependencies=["kind"])


def render_positions(context: PanelContext) -> PanelReply:
    side = context.get_choice("side", list(SIDES))
    values, picker = (
        context.get_inside().positions(side),
        context.make_picker("Side", "side", SIDES, side),
    )
    pieces = (
        context.trace.source.pieces
        if side == "encoder"
        else (context.trace.tree.nodes[0].piece, *context.path.pieces[:-1])
    )
    rows = [make_label_token(f"{index} {piece.axis_label}") for index, piece in enumerate(pieces)]
    if values.ndim == 2:
        description = (
            "Attention is blind to order. So each token's embedding has its position's row added."
        )
        body = blocks.make_heatmap("positions", values, rows, None, "value")
        return blocks.layout(
            blocks.make_card("Positional encoding", body, blocks.make_note(description)), picker
        )
    head = context.get_choice("bias", range(len(values)))
    description = (
        "Nothing is added to the embeddings. Each head adds a learned number for the distance to "
        "every self-attention score, the same in all layers. Rows look at columns."
    ) + " Later tokens are masked, whatever their number." * (side == "decoder")
    return blocks.layout(
        blocks.make_card(
            "Relative position bias",
            blocks.make_heatmap("positions", values[head], rows, rows, "bias"),
            blocks.make_note(description),
        ),
        picker,
        context.make_picker(
            "Head", "bias", {i: f"head {i}" for i in range(len(values))}, head, dropdown=True
        ),
    )
