"""The calculation of one attention weight, step by step."""

import math

import numpy as np

from attnviz.analysis.score_decomposition import Cell
from attnviz.decoding.edits import Sharpen
from attnviz.decoding.specs import parse_edit
from attnviz.plotting import blocks
from attnviz.plotting.arrays import get_axis_pieces
from attnviz.plotting.block_types import PanelReply, TableBlock, TableRow
from attnviz.plotting.trace_payload import serialize_token
from attnviz.server.panels.context import PanelContext
from attnviz.trace.pieces import Floats
from attnviz.utils.formatting import format_number

VISIBLE_ROW_COUNT = 5  # of the softmax table


def render_weight(context: PanelContext) -> PanelReply:
    kind, trace = context.selection.kind, context.trace
    weights = trace.attention(kind, context.path)
    is_joint = trace.capabilities.decoder_only and kind != "encoder"
    if is_joint:  # one softmax covers the prompt and the output, so the whole row is shown
        kind, weights = "cross", context.path.join_attention()
    layer, head = context.get_head() or trace.tree.alignment_heads[0]
    matrix, (rows, columns) = weights[layer, head], get_axis_pieces(trace, context.path, kind)
    if is_joint:
        columns = [*columns, *rows[:-1]]
    if context.event.name:
        row, column = context.event.parse_cell(*matrix.shape)
        options = {"cell": f"{row},{column}"}
        return {"action": {"options": options, "set": {} if kind == "encoder" else {"step": row}}}

    # The `cell` option applies while its row is the current step. The default is the row's argmax.
    selected = [
        int(each) for each in context.options.get("cell", "").split(",") if each.isdecimal()
    ]
    is_in_range = len(selected) == 2 and selected[0] < len(rows) and selected[1] < len(columns)
    row = (selected[0] if is_in_range else 0) if kind == "encoder" else context.step
    column = selected[1] if is_in_range and selected[0] == row else int(matrix[row].argmax())
    cell = context.get_inside().cell(row, column, kind, layer, head)

    labels, keys = (
        [each.axis_label for each in columns],
        [serialize_token(each) for each in columns],
    )
    steps = None if kind == "encoder" else list(range(len(rows)))
    heatmap = blocks.make_heatmap(
        "cell",
        matrix,
        [serialize_token(r) for r in rows],
        keys,
        event="cell",
        markers=[(row, column)],
        row_indices=steps,
    )
    context_card = blocks.make_card(
        "Each value times its weight",
        blocks.make_heatmap("weighted-values", cell.weighted_values, keys, None, "weighted value"),
        blocks.text(
            blocks.style_text("Their sum is the context vector", "strong"),
            blocks.make_strip(cell.context),
        ),
        size=0.8,
    )
    calculation_card = blocks.make_card(
        f"How much “{rows[row].axis_label}” attends to “{labels[column]}”",
        blocks.make_table(
            "calculation",
            [],
            _list_calculation_steps(
                cell, column, trace.formula if kind == "cross" else "", _get_temperature(context)
            ),
            size=0,
        ),
        _render_softmax_table(cell, labels, row, column),
        size=1.3,
    )
    row_options = {
        f"{i},{matrix[i].argmax()}": f"from {each.axis_label}" for i, each in enumerate(rows)
    }
    return blocks.layout(
        blocks.make_row(blocks.make_card("Click a cell", heatmap), calculation_card, context_card),
        context.make_kind_picker(),
        context.make_head_picker(context.selection.kind, (layer, head)),
        context.make_picker("Row", "cell", row_options, list(row_options)[row], True)
        if kind == "encoder"
        else None,
        context.make_picker(
            "Column",
            "cell",
            {f"{row},{i}": f"to {n}" for i, n in enumerate(labels)},
            f"{row},{column}",
            True,
        ),
        dependencies=["step", "kind", "head"],
    )


def _list_calculation_steps(
    cell: Cell, column: int, formula: str, temperature: float
) -> list[TableRow]:
    first, *rest = map(format_number, cell.terms[:3])
    terms = first + "".join(f" − {t[1:]}" if t.startswith("−") else f" + {t}" for t in rest)
    total, size = format_number(float(cell.terms.sum())), len(cell.terms)
    score = total if cell.divisor == 1 else f"{total} / {format_number(cell.divisor)}"
    if cell.bias:
        cause = "masked" if math.isinf(cell.bias) else "for position"
        score += f" {'−' if cell.bias < 0 else '+'} {format_number(abs(cell.bias))} ({cause})"
    score += "" if score == total else f" = {format_number(cell.score)}"
    # The largest score is subtracted first, as every softmax does, so the numbers stay readable.
    visible = cell.scores[np.isfinite(cell.edited_scores)]
    max_score, exponentials = float(visible.max()), _exponentiate(cell.edited_scores)
    shift = f"{'+' if max_score < 0 else '−'} {format_number(abs(max_score))}"
    exponent, steps = f"{format_number(cell.score)} {shift}", []
    if math.isinf(cell.edited_scores[column]) and not math.isinf(cell.score):
        exponent = "−∞"
        steps.append(
            blocks.make_table_row(
                "edited", "this token is hidden" if temperature else "not the largest, so −∞"
            )
        )
    elif temperature not in (0, 1):
        divided = format_number(float(cell.edited_scores[column]))
        steps.append(
            blocks.make_table_row("sharpen", f"({exponent}) / {temperature:g} = {divided}")
        )
        exponent = divided
    probability = exponentials[column] / exponentials.sum()
    softmax = f"exp({exponent}) / {format_number(float(exponentials.sum()), 3)} = "
    is_replaced = not np.isclose(probability, cell.weights[column], atol=2e-3)
    replacement_row = blocks.make_table_row(
        "edited", ["set to ", blocks.style_text(format_number(cell.weights[column], 3), "strong")]
    )
    return [
        *([blocks.make_table_row("", blocks.style_text(formula, "math"))] if formula else []),
        blocks.make_table_row(
            ["query ", blocks.style_text(cell.names[0], "math")], blocks.make_strip(cell.query)
        ),
        blocks.make_table_row(
            ["key ", blocks.style_text(cell.names[1], "math")], blocks.make_strip(cell.key)
        ),
        blocks.make_table_row(f"{len(cell.terms)} terms", blocks.make_strip(cell.terms)),
        blocks.make_table_row("their sum", f"{terms} + … = {total}" if size > 3 else total),
        blocks.make_table_row("score", blocks.style_text(score, "strong")),
        *steps,
        blocks.make_table_row(
            "softmax", [softmax, blocks.style_text(format_number(probability, 3), "strong")]
        ),
        *[replacement_row] * is_replaced,
    ]


def _get_temperature(context: PanelContext) -> float:
    kind = context.selection.kind
    is_edited = kind == "cross" or (kind == "decoder" and context.trace.capabilities.decoder_only)
    edits = map(parse_edit, context.request.edits if is_edited else ())
    return math.prod(edit.temperature for edit in edits if isinstance(edit, Sharpen))


def _exponentiate(scores: Floats) -> Floats:
    return np.exp(scores - scores.max())


def _render_softmax_table(cell: Cell, labels: list[str], row: int, column: int) -> TableBlock:
    """The row's highest scores, and the one at `column`."""
    indices = sorted({*np.argsort(-cell.scores)[: VISIBLE_ROW_COUNT - 1].tolist(), column})
    is_edited = not np.allclose(cell.softmax, cell.weights, atol=2e-3)
    exponentials = _exponentiate(cell.scores)
    table_rows = [
        blocks.make_table_row(
            labels[index],
            format_number(cell.scores[index]),
            format_number(exponentials[index], 3),
            blocks.make_bar(cell.softmax[index], format_number(cell.softmax[index], 3)),
            *[format_number(cell.weights[index], 3)] * is_edited,
            selected=index == column,
            action=blocks.make_event("cell", (row, index)),
        )
        for index in indices
    ]
    header = [
        "highest",
        "score",
        "exp(score − max)",
        *(["before edits", "weight"] if is_edited else ["weight"]),
    ]
    return blocks.make_table("softmax", header, table_rows)
