"""Edit attention by clicking on it, and see the heatmap before and after."""

from collections.abc import Sequence
from itertools import product
from typing import cast

from attnviz.analysis.compare import mark_differences
from attnviz.decoding.edits import DropHeads, Edit, Focus, HideSource, Sharpen, Window
from attnviz.decoding.specs import format_spec, parse_edit
from attnviz.limits import MAX_SOURCE, Range
from attnviz.models.hooks import Kind
from attnviz.models.recurrent import Recurrent
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Block, FieldControl, FieldOptions, PanelReply
from attnviz.server.panels.context import PanelContext, parse_number
from attnviz.trace.pieces import group_words
from attnviz.trace.types import Hypothesis
from attnviz.utils.formatting import format_number

TOOLS = {"hide": "Hide a word", "focus": "Focus a step", "drop": "Drop a head"}
HINTS = {
    "hide": "Click a column or a word to hide it from the decoder. The encoder still reads it.",
    "focus": "Click a cell to send all of its step's attention there, or a token for this step.",
    "drop": "Click a head to drop it. It then adds nothing to its layer, and shows as blank.",
}
PROMPT_HIDE_HINT = (
    "Click a column or a word to hide it from the output. Later prompt tokens still read it."
)


def render_edits(context: PanelContext) -> PanelReply:
    edits = [parse_edit(spec) for spec in context.latest_request.edits]
    tools = [tool for tool in TOOLS if tool != "drop" or context.trace.capabilities.self_attention]
    tool = context.get_choice("tool", tools)
    if context.event.name:
        new_edits = _apply_event(context, edits, tool)
        return context.redirect_request(
            {"result": context.selection.result}, edits=tuple(map(format_spec, new_edits))
        )

    unedited = context.decode(edits=())
    before = unedited.results[context.selection.result].best if edits else context.path

    def render_side(name: str, title: str, path: Hypothesis, other: Hypothesis) -> Block:
        total = f"log-probability {format_number(float(path.log_probs.sum()))}"
        output = blocks.mark_words(mark_differences(path.text, other.text))
        event = "cell" if name == "after" and tool != "drop" else ""
        heatmap = blocks.make_alignment(
            name, unedited, path, highlight_step=path is context.path, event=event
        )
        return blocks.make_card(
            title,
            blocks.text(
                *output, blocks.style_text(total, "faint"), style="output", name=f"{name}-output"
            ),
            heatmap,
        )

    title = f"After: {'; '.join(context.trace.edit_notes) or 'no edits yet'}"
    heatmaps = (
        render_side("before", "Before", before, context.path),
        render_side("after", title, context.path, before),
    )
    is_prompt = tool == "hide" and context.trace.capabilities.decoder_only
    hint = blocks.make_note(
        PROMPT_HIDE_HINT if is_prompt else HINTS[tool], blocks.describe_default_heads(context.trace)
    )
    if tool == "drop":
        body = blocks.make_row(
            *heatmaps, blocks.make_card("Heads", _render_head_grid(context, edits), hint, size=0.7)
        )
    else:
        body = blocks.make_column(
            blocks.make_row(*heatmaps), _render_source_buttons(context, edits, tool), hint
        )
    temperature = next((e.temperature for e in edits if isinstance(e, Sharpen)), 1)
    slider: FieldOptions = {"emits": True, "min": 0, "max": max(4, temperature), "step": 0.1}
    return blocks.layout(
        body,
        context.make_picker("Tool", "tool", {each: TOOLS[each] for each in tools}, tool),
        context.make_kind_picker() if tool == "drop" else None,
        blocks.make_field("range", "Sharpen: scores ÷", "sharpen", temperature, **slider),
        _make_window_slider(context, edits),
        blocks.text(blocks.make_button("Clear edits", blocks.make_event("clear")))
        if edits
        else None,
        dependencies=["kind", "step"] if tool == "focus" else ["kind"],
    )


def _get_dropped_kind(context: PanelContext) -> Kind:
    kind = cast(Kind, context.selection.kind)
    return "cross" if kind == "decoder" and context.trace.capabilities.decoder_only else kind


def _apply_event(context: PanelContext, edits: list[Edit], tool: str) -> list[Edit]:
    """A click toggles its edit. A slider or a step's focus replaces the previous value."""
    name, value, source = context.event.name, context.event.value, context.trace.source.pieces
    new_edit: Edit
    if name == "sharpen":
        new_edit = Sharpen(parse_number("temperature", value, Range(0, 100)))
        return [e for e in edits if not isinstance(e, Sharpen)] + [new_edit] * (
            new_edit != Sharpen(1)
        )
    if name == "window":
        new_edit = Window(int(parse_number("size", value, Range(1, MAX_SOURCE, whole=True))))
        return [e for e in edits if not isinstance(e, Window)] + [new_edit]
    if name == "head":
        weights = context.trace.attention(context.selection.kind, context.path)
        new_edit = DropHeads(
            [context.event.parse_cell(*weights.shape[:2])], _get_dropped_kind(context)
        )
    elif name == "cell":
        step, position = context.event.parse_cell(len(context.path.ids), len(source))
        word = next(w for w in group_words(source, characters=True) if position < w.stop)
        new_edit = HideSource(range(word.start, word.stop))
        if tool == "focus":
            new_edit = Focus(step, position)
            edits = [
                e for e in edits if e == new_edit or not (isinstance(e, Focus) and e.step == step)
            ]
    else:
        return []
    return [edit for edit in edits if edit != new_edit] if new_edit in edits else [*edits, new_edit]


def _render_source_buttons(context: PanelContext, edits: Sequence[Edit], tool: str) -> Block:
    """The source as buttons, for keyboard access."""
    pieces, buttons = context.trace.source.pieces, []
    units = [(position, piece.axis_label) for position, piece in enumerate(pieces)]
    if tool == "hide":
        units = [(word.start, word.text or "␣") for word in group_words(pieces, True)]
    for position, label in units:
        is_pressed = any(isinstance(e, HideSource) and position in e.positions for e in edits)
        is_pressed = Focus(context.step, position) in edits if tool == "focus" else is_pressed
        name = f"Hide {label}" if tool == "hide" else f"Focus step {context.step} on {label}"
        buttons.append(
            blocks.make_button(
                label, blocks.make_event("cell", (context.step, position)), is_pressed, name
            )
        )
    return blocks.text(*buttons, style="buttons")


def _render_head_grid(context: PanelContext, edits: Sequence[Edit]) -> Block:
    kind = _get_dropped_kind(context)
    weights = context.get_thumbnails()
    dropped = {h for e in edits if isinstance(e, DropHeads) and e.kind == kind for h in e.heads}
    layers, heads = weights.shape[:2]
    cells = [
        blocks.make_thumbnail(
            weights[h],
            "",
            blocks.make_event("head", h),
            f"Drop layer {h[0]}, head {h[1]}",
            h in dropped,
        )
        for h in product(range(layers), range(heads))
    ]
    rows = (
        blocks.make_table_row(f"layer {layer}", *cells[layer * heads : (layer + 1) * heads])
        for layer in range(layers)
    )
    return blocks.make_table("heads", ["head", *map(str, range(heads))], rows, style="grid")


def _make_window_slider(context: PanelContext, edits: Sequence[Edit]) -> FieldControl | None:
    if not Window.supports_score(context.request.score):
        return None
    default = cast(Recurrent, context.model.architecture).config.window
    size = next((e.size for e in edits if isinstance(e, Window)), default)
    return blocks.make_field(
        "range", "Window", "window", size, emits=True, min=1, max=max(16, size), step=1
    )
