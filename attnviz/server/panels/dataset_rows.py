"""The Dataset tab's table of rows: sorted, searched, filtered and split into pages."""

import pandas as pd

from attnviz.evaluation.flags import FLAGS
from attnviz.evaluation.measurements import MODEL_ERROR, SEARCH_ERROR
from attnviz.evaluation.result import FIGURE_LABELS, LOG_PROB, Evaluation
from attnviz.limits import Range
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Block, Control, Inline
from attnviz.plotting.evaluation_tables import format_figure, list_notes
from attnviz.server.panels.context import PanelContext
from attnviz.utils.formatting import shorten_text

PAGE_SIZE = 40
MAX_CELL_CHARACTERS = 300
ORDERS = {
    "worst": "Worst first",
    "best": "Best first",
    "gap": "Largest gap first",
    "unlikely": "Least likely first",
    "longest": "Longest source first",
    "file": "As in the file",
}
OPTIONS = ("sort", "flag", "system", "search", "page")


def _sort_rows(rows: pd.DataFrame, order: str, ranking: str) -> pd.DataFrame:
    quality = rows[ranking].groupby(rows.source_index)
    keys = {
        "worst": rows[ranking],
        "best": -rows[ranking],
        "gap": quality.transform("min") - quality.transform("max"),
        "unlikely": rows[LOG_PROB],
        "longest": -rows.source.str.len(),
        "file": rows.source_index,
    }
    return rows.loc[keys[order].sort_values(kind="stable").index]


def render_rows(
    context: PanelContext, evaluation: Evaluation, line_numbers: list[int]
) -> tuple[Block, list[Control]]:
    rows, ranking, labels = evaluation.rows, evaluation.ranking, list(evaluation.summary.label)
    order, system = (
        context.get_choice("sort", list(ORDERS)),
        context.get_choice("system", ["", *labels]),
    )
    rows = _sort_rows(rows, order, ranking)
    if system:
        rows = rows[rows.label == system]
    if query := context.options.get("search", "").strip():
        texts = rows.source + "\n" + rows.output + "\n" + rows.reference.fillna("").astype(str)
        rows = rows[texts.str.casefold().str.contains(query.casefold(), regex=False)]
    masks = {flag: rows["flags"].str.contains(flag, regex=False) for flag in FLAGS}
    if ranking != LOG_PROB:
        masks |= {error: rows.error == error for error in (SEARCH_ERROR, MODEL_ERROR)}
    flag = context.get_choice("flag", ["", *masks])
    flag_labels = {"": "Any flag or none"} | {k: f"{k} ({m.sum():,})" for k, m in masks.items()}
    if flag:
        rows = rows[masks[flag]]
    if not system:  # strategies that agree share one line
        labels_by_output = rows.groupby(["source_index", "output"]).label
        counts = labels_by_output.transform("size")
        shared = counts.astype(str) + " strategies"
        rows = rows.assign(label=rows.label.where(counts == 1, shared))
        rows = rows.drop_duplicates(["source_index", "output"])

    page = int(context.get_number("page", Range(0, 10_000, whole=True), 0))
    start = page * PAGE_SIZE if page * PAGE_SIZE < len(rows) else 0
    table = _render_table(evaluation, rows.iloc[start : start + PAGE_SIZE], line_numbers)
    controls = [
        context.make_picker("Order", "sort", ORDERS, order, True),
        context.make_picker("Flag", "flag", flag_labels, flag, True),
    ]
    if len(labels) > 1:
        names = {"": "All strategies"} | {label: label for label in labels}
        controls.append(context.make_picker("Strategy shown", "system", names, system, True))
    for control in controls:  # a new order or filter starts on the first page
        for _, action, _ in control["options"]:
            action["options"]["page"] = ""
    search = blocks.make_field("text", "Find", "search", query, placeholder="a word or phrase")
    return blocks.make_card("", table, _render_pager(start, len(rows)), size=3), [*controls, search]


def _render_table(evaluation: Evaluation, rows: pd.DataFrame, line_numbers: list[int]) -> Block:
    ranking, has_labels = evaluation.ranking, len(evaluation.summary) > 1
    columns = ["source", "output", "reference"][: 2 + (ranking != LOG_PROB)]
    table_rows = []
    for index, row in zip(rows.index.tolist(), rows.to_dict("records"), strict=True):
        action, line = blocks.make_event("open", index), line_numbers[row["source_index"]]
        notes = [row["label"]] * has_labels + list_notes(row)
        table_rows.append(
            blocks.make_table_row(
                blocks.make_button(str(line), action, name=f"Open line {line}"),
                *(
                    blocks.style_text(shorten_text(row[c], MAX_CELL_CHARACTERS), "")
                    for c in columns
                ),
                blocks.style_text("; ".join(notes), "faint"),
                format_figure(ranking, row[ranking]),
                action=action,
            )
        )
    header = ["line", *columns, "notes", FIGURE_LABELS[ranking]]
    return blocks.make_table(
        "dataset-rows", header, table_rows, style="ruled", numeric_column_count=1
    )


def _render_pager(start: int, row_count: int) -> Block:
    if not row_count:
        return blocks.text("No row matches.", name="dataset-count")
    stop = min(start + PAGE_SIZE, row_count)
    parts: list[Inline] = [
        f"{start + 1:,} to {stop:,} of {row_count:,} outputs. Click one to open it. "
    ]
    for label, offset, is_shown in ("Previous", -1, start > 0), ("Next", 1, stop < row_count):
        if is_shown:
            page = str(start // PAGE_SIZE + offset)
            parts += [blocks.make_button(label, {"options": {"page": page}}), " "]
    return blocks.text(*parts, name="dataset-count")
