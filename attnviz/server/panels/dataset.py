"""The Dataset tab: evaluate an uploaded file with several strategies, and find its worst rows."""

from collections.abc import Sequence

from attnviz.data.columns import ColumnChoiceError
from attnviz.decoding.specs import format_spec, parse_strategy
from attnviz.errors import InputError
from attnviz.evaluation.result import Evaluation
from attnviz.limits import MAX_STRATEGIES
from attnviz.plotting import blocks, evaluation_tables
from attnviz.plotting.block_types import Block, Control, EventReply, PanelReply
from attnviz.plotting.charts import make_length_chart
from attnviz.plotting.evaluation_report import export_evaluation
from attnviz.server.form import STRATEGY_SEPARATOR, split_strategies
from attnviz.server.panels import dataset_rows
from attnviz.server.panels.context import PanelContext
from attnviz.server.panels.dataset_run import UPLOAD, run_dataset
from attnviz.server.panels.uploads import (
    make_column_pickers,
    make_file_field,
    render_column_preview,
)
from attnviz.server.strategy_settings import SIX_STRATEGIES
from attnviz.server.worker_process import run_in_subprocess

DEFAULT_STRATEGIES = SIX_STRATEGIES[:2]
OPTIONS = ("strategies", "scores", UPLOAD.columns_option, *dataset_rows.OPTIONS)
INSTRUCTIONS = (
    f"Choose a file of up to {UPLOAD.max_rows:,} rows: one source on each line, a table of sources "
    "and references (CSV, TSV, Excel, JSON Lines or Parquet), or two parallel files. Each strategy "
    "decodes every row. You get their scores side by side, and the rows with the worst first."
)


def render_dataset(context: PanelContext) -> PanelReply:
    model, event = context.model, context.event
    specs = split_strategies(context.options.get("strategies", "")) or DEFAULT_STRATEGIES
    strategies = list(dict.fromkeys(format_spec(parse_strategy(spec)) for spec in specs))
    given_scores = context.options.get("scores", "").split(",")
    scores = [score for score in model.scores if score in given_scores] or list(model.scores[:1])
    controls = [
        make_file_field("File", UPLOAD),
        *_make_system_controls(context, strategies, scores),
    ]
    if not context.upload:
        card = blocks.make_card("Evaluate a file", blocks.text(INSTRUCTIONS, name="dataset-help"))
        return blocks.layout(card, *controls)
    try:
        run = run_dataset(context, context.upload, strategies, scores, event.name == "resume")
    except ColumnChoiceError as error:
        pickers = make_column_pickers(context, error.columns, (), UPLOAD)
        return blocks.layout(render_column_preview(error), *controls, *pickers)

    evaluation, corpus = run.evaluation, run.corpus
    pickers = make_column_pickers(context, corpus.columns, corpus.chosen_columns, UPLOAD)
    controls += [blocks.text(style="break"), *pickers]
    resume = blocks.make_button("Continue", blocks.make_event("resume", redraws=True))
    if evaluation is None:
        if event.name in ("open", "export"):
            raise InputError("No row is done yet. Press Continue.")
        message = blocks.text("Stopped before any row was done. ", resume, name="dataset-stopped")
        return blocks.layout(message, *controls)
    if event.name == "open":
        return _open_row(context, evaluation, strategies)
    if event.name == "export":
        content = export_evaluation(evaluation, str(event.value), run_in_subprocess)
        return {
            "action": {"download": blocks.make_download("", f"evaluation{event.value}", content)}
        }

    status = None
    if evaluation.skipped_count:
        extent = f"{evaluation_tables.describe_extent(evaluation)}. The figures are for those. "
        status = blocks.text(blocks.style_text(extent, "strong"), resume, name="dataset-stopped")
    lines = [row.line for row in corpus.rows]
    table, row_controls = dataset_rows.render_rows(context, evaluation, lines)
    chart = blocks.make_chart("dataset-lengths", make_length_chart(evaluation))
    exports = blocks.text(
        blocks.make_button("Save CSV", blocks.make_event("export", ".csv")),
        " ",
        blocks.make_button("Save report", blocks.make_event("export", ".html")),
    )
    body = blocks.make_column(
        status,
        _render_summary(evaluation, corpus.describe()),
        blocks.make_row(table, blocks.make_card("", chart)),
    )
    return blocks.layout(body, *controls, *row_controls, exports)


def _make_system_controls(
    context: PanelContext, strategies: Sequence[str], scores: Sequence[str]
) -> list[Control]:
    """Toggles for the usual strategies and for those in the controls above, and for the scores."""
    offered = list(dict.fromkeys([*SIX_STRATEGIES, *context.request.strategies, *strategies]))
    offered = [spec for spec in offered if spec in strategies or not spec.startswith("forced")]
    controls = [_make_toggles("Strategies", "strategies", offered, strategies, STRATEGY_SEPARATOR)]
    if context.model.scores[1:]:
        controls.append(
            _make_toggles("Score functions", "scores", context.model.scores, scores, ",")
        )
    if len(strategies) * len(scores) > MAX_STRATEGIES and not context.upload:
        warning = f"Choose at most {MAX_STRATEGIES} combinations."
        controls.append(blocks.text(blocks.style_text(warning, "warning")))
    return controls


def _make_toggles(
    label: str, option: str, offered: Sequence[str], selected: Sequence[str], separator: str
) -> Control:
    def toggle_value(name: str) -> str:
        others = [each for each in selected if each != name]
        return separator.join((others or selected) if name in selected else [*selected, name])

    return blocks.make_choice(
        label,
        [
            (name[:40], {"options": {option: toggle_value(name)}}, name in selected)
            for name in offered
        ],
    )


def _render_summary(evaluation: Evaluation, description: str) -> Block:
    header, rows = evaluation_tables.format_summary(evaluation)
    table_rows = (blocks.make_table_row(*cells) for cells in rows)
    return blocks.make_card(
        "",
        blocks.text(description, style="note", name="preview"),
        blocks.make_table("dataset-summary", header, table_rows, size=0),
        blocks.make_note(evaluation_tables.describe_summary(evaluation)),
        size=0,
    )


def _open_row(context: PanelContext, evaluation: Evaluation, strategies: list[str]) -> EventReply:
    """With all the strategies, so that Compare shows where they part."""
    if not isinstance(index := context.event.value, int) or index not in evaluation.rows.index:
        raise InputError("That row is not in the table.")
    row = evaluation.rows.iloc[index]
    options = context.options | {"reference": row["reference"] or ""}
    return context.redirect_request(
        {"tab": "Attention", "result": strategies.index(row["strategy"]), "options": options},
        text=row["source"],
        strategies=tuple(strategies),
        score=row["score_function"] or None,
        edits=(),
    )
