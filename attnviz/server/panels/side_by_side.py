"""Heatmaps side by side: every score function over one output, and two models or inputs."""

from attnviz.analysis.compare import mark_differences
from attnviz.decoding.specs import filter_edits_for_score, format_spec, get_given_output
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.evaluation.coverage import describe_dropped_source
from attnviz.models.prefixes import add_prefix, choose_default_prefix, is_summary_prefix
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Block, Inline, PanelReply
from attnviz.plotting.trace_payload import serialize_token
from attnviz.server.panels.context import PanelContext
from attnviz.trace.types import Hypothesis, Request, Trace
from attnviz.utils.formatting import format_number


def render_score_functions(context: PanelContext) -> PanelReply:
    names, forced_specs = context.model.scores, (format_spec(Forced(context.path.ids)),)
    traces = {
        name: context.decode(
            strategies=forced_specs,
            score=name,
            edits=filter_edits_for_score(name, context.request.edits),
        )
        for name in names
    }
    first = context.get_choice("first", names, names.index(context.request.score or ""))
    second = context.get_choice("second", names, -1 if first != names[-1] else 0)
    cards = []
    for name, trace in traces.items():
        total = format_number(float(trace.best.log_probs.sum()))
        title = f"{name}{'' if trace.score_trained else ' (not trained)'}"
        heatmap = blocks.make_alignment(
            f"score-{name}", trace, trace.best, highlight_step=True, compact=True
        )
        cards.append(blocks.make_card(title, heatmap, blocks.make_note(f"log-probability {total}")))
    weight_difference = (
        traces[first].best.alignment_weights() - traces[second].best.alignment_weights()
    )
    rows, columns = (
        [serialize_token(p) for p in side]
        for side in (context.path.pieces, context.trace.source.pieces)
    )
    difference = blocks.make_card(
        f"{first} − {second}",
        blocks.make_heatmap(
            "difference",
            weight_difference,
            rows,
            columns,
            "difference",
            row_indices=list(range(len(rows))),
        ),
        blocks.make_note(
            f"Green where {first} attends more, purple where {second} does. Note the scale.",
            blocks.describe_default_heads(context.trace),
        ),
    )
    half = -(-len(cards) // 2)
    filler = [blocks.make_column()] * (len(cards) % 2)
    labels = {name: name for name in names}
    return blocks.layout(
        blocks.make_row(
            blocks.make_column(
                blocks.make_row(*cards[:half]),
                blocks.make_row(*cards[half:], *filler),
                size=1.6,
                style="unstacked",
            ),
            difference,
        ),
        blocks.text("Difference:"),
        context.make_picker("First score", "first", labels, first, dropdown=True),
        blocks.text("minus"),
        context.make_picker("Second score", "second", labels, second, dropdown=True),
    )


def render_two_runs(context: PanelContext) -> PanelReply:
    registry, current_name = context.service.registry, context.model.name
    names = list(registry.directories)
    name = context.get_choice(
        "model", names, names.index(registry.find_comparable_model(current_name))
    )
    other_input = context.options.get("input", "").strip()
    if name == current_name:
        examples = [each for each in context.model.config.examples if each != context.request.text]
        text = (
            context.add_task_prefix(other_input)
            if other_input
            else next(iter(examples), context.request.text)
        )
    else:
        unprefixed = other_input or context.model.split_prefix(context.request.text)[1]
        model = registry.get_model(name, context.job)
        summaries = filter(
            is_summary_prefix, model.config.prefixes * context.model.config.is_summarizer
        )
        text = add_prefix(
            model, next(summaries, choose_default_prefix(model, unprefixed)), unprefixed
        )
    # Given tokens belong to one model and one input.
    unforced_specs = [s for s in context.request.strategies if get_given_output(s) is None]
    selected = context.request.strategies[context.selection.result]
    specs = (selected,) if selected in unforced_specs else tuple(unforced_specs[:1])
    other = context.service.get_trace(
        Request(name, text, specs, context.request.score if name == current_name else None),
        context.job,
    )
    return blocks.layout(
        blocks.make_column(
            blocks.make_row(
                _render_run("left", context.trace, context.path, other.best),
                _render_run("right", other, other.best, context.path),
            ),
            blocks.make_note(
                "By word, since models split words differently. The outputs differ where marked.",
                blocks.describe_default_heads(context.trace, other),
            ),
        ),
        blocks.text("Compare with"),
        context.make_picker(
            "Other model", "model", {each: each for each in names}, name, dropdown=True
        ),
        blocks.make_field(
            "text",
            "on",
            "input",
            other_input,
            placeholder="another input, then Enter",
            description="Other input",
        ),
    )


def _render_run(name: str, trace: Trace, path: Hypothesis, other: Hypothesis) -> Block:
    request = trace.request
    title = " · ".join(
        filter(
            None, [request.model, request.score, "edited" * bool(request.edits), request.text[:300]]
        )
    )
    warning: Inline = (
        "" if path.finished else blocks.style_text("stops before its end token", "warning")
    )
    return blocks.make_card(
        title,
        blocks.text(
            *blocks.mark_words(mark_differences(path.text, other.text)),
            warning,
            style="output",
            name=f"{name}-output",
        ),
        blocks.make_note(blocks.style_text(dropped, "strong"))
        if (dropped := describe_dropped_source(trace))
        else None,
        blocks.make_alignment(name, trace, path, "words", highlight_step=name == "left"),
    )
