"""Strategies side by side: aligned outputs, their metrics, and the tree of their forks."""

from collections import Counter

from attnviz.analysis.compare import OMISSION, align_texts, compute_metrics, list_outputs
from attnviz.analysis.forks import Segment, explain_fork, merge_outputs
from attnviz.plotting import block_types, blocks
from attnviz.plotting.block_types import Action, Block, ForksBlock, Inline
from attnviz.plotting.strategy_details import DETAIL_VIEWS
from attnviz.plotting.trace_payload import abbreviate_spec, serialize_token
from attnviz.trace.types import Trace
from attnviz.utils.formatting import format_number, shorten_text

MAX_ALIGNED_CHARACTERS = 110  # a longer output is marked, but not aligned in columns


def render_comparison(trace: Trace) -> Block:
    """Every part at once, for a page that has no controls."""
    details = [
        view.render(result, index, None)
        for index, result in enumerate(trace.results)
        if (view := DETAIL_VIEWS.get(result.name))
    ]
    forks = render_forks(trace) if len(trace.results) > 1 or not details else None
    return blocks.make_column(render_outputs(trace), forks, *details)


def render_outputs(trace: Trace, selected: int | None = None, reference: str = "") -> Block:
    outputs = list_outputs(trace)
    aligned_texts = align_texts([path.text for _, path in outputs])
    columns = zip(*aligned_texts, strict=True)
    width = sum(max(len(" ".join(w for w, _ in span)) for span in column) for column in columns)
    metrics, rows, sample_numbers = compute_metrics(trace, reference), [], Counter[int]()
    for (index, path), spans, values in zip(outputs, aligned_texts, metrics, strict=True):
        result, select = trace.results[index], Action(path=(index, path.choices[-1].node))
        label = shorten_text(abbreviate_spec(result.strategy), 60)
        name: list[Inline] = [blocks.make_swatch(index), blocks.make_button(label, select)]
        sample_numbers[index] += 1
        if (count := len(result.outputs)) > 1:
            name.append(blocks.style_text(f" {sample_numbers[index]} of {count}", "faint"))
        output: list[blocks.TableCell] = [blocks.mark_words(span) for span in spans]
        if width > MAX_ALIGNED_CHARACTERS or not output:
            output = [blocks.mark_words(word for span in spans for word in span)]
        warning: Inline = "" if path.finished else blocks.style_text("cut off", "warning")
        cells = [name, *output, warning, *(_format_metric(*item) for item in values.items())]
        rows.append(blocks.make_table_row(*cells, selected=index == selected, action=select))
    header = ["strategy", "output", *[""] * len(output), *metrics[0]]
    style = "aligned" * (width <= MAX_ALIGNED_CHARACTERS)
    table = blocks.make_table(
        "strategies", header, rows, size=0, style=style, numeric_column_count=len(metrics[0])
    )
    note = blocks.make_note(
        f"Marked words differ from the first output's, and {OMISSION} is an omission. "
        "Log-probability is the model's own. A score is what that strategy ranks by, so scores "
        "don't compare across strategies. Repetition is the share of token pairs used before."
    )
    return blocks.make_card("", table, note, size=0)


def render_forks(trace: Trace) -> ForksBlock:
    root = _serialize_segment(trace, merge_outputs(trace))
    return {"type": "forks", "name": "forks", "root": root, "size": 1}


def _format_metric(name: str, value: float) -> str:
    if name == "repetition":
        return f"{value:.0%}"
    return format_number(value, {"length": 0, "log-probability": 2, "score": 2}.get(name, 1))


def _serialize_segment(trace: Trace, segment: Segment) -> block_types.Segment:
    fork = explain_fork(trace, segment) if len(segment.children) > 1 else None
    return {
        "tokens": [serialize_token(piece) for piece in segment.pieces],
        "results": [index for index, _ in segment.outputs],
        "children": [_serialize_segment(trace, child) for child in segment.children],
        "fork": {"step": fork.step, "reasons": list(fork.reasons.items())} if fork else None,
    }
