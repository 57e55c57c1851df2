"""An evaluation's tables as text, for the page, the report and the command line."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from attnviz.evaluation.result import FIGURE_LABELS, LOG_PROB, Evaluation
from attnviz.utils.formatting import format_number


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def format_summary(evaluation: Evaluation) -> TextTable:
    rows = [
        _format_system(evaluation, system, is_first=index == 0)
        for index, system in enumerate(evaluation.summary.to_dict("records"))
    ]
    return TextTable(list(rows[0]), [list(row.values()) for row in rows])


def _format_system(
    evaluation: Evaluation, system: dict[Any, Any], is_first: bool
) -> dict[str, str]:
    cells = {"strategy": system["label"]}
    for name in evaluation.figure_columns:
        text = format_figure(name, system[name])
        low, high, p_value = (
            system.get(name + end, math.nan) for end in ("_low", "_high", "_p_value")
        )
        if not math.isnan(low):
            text += f" ({low:.1f}–{high:.1f})"
        if not math.isnan(p_value):
            text += " p<0.001" if p_value < 0.001 else f" p={p_value:.{2 + (p_value < 0.1)}f}"
        cells[FIGURE_LABELS[name]] = text
    if len(evaluation.summary) > 1:
        cells["wins : losses"] = "" if is_first else f"{system['wins']:,} : {system['losses']:,}"
    cells["length ratio"] = format_number(system["length_ratio"])
    cells |= {name: f"{system[name]:.1%}" for name in ("repetition", "diversity")}
    for name in "search_errors", "model_errors":
        if name in system:
            cells[name.replace("_", " ")] = f"{system[name]:,}"
    return cells


def format_figure(column: str, value: float) -> str:
    return format_number(value, 2 if column == LOG_PROB else 1)


def describe_summary(evaluation: Evaluation) -> str:
    """How to read the summary."""
    has_references, ranking = evaluation.ranking != LOG_PROB, FIGURE_LABELS[evaluation.ranking]
    notes = []
    if has_references:
        has_intervals = evaluation.summary[f"{evaluation.ranking}_low"].notna().all()
        notes.append("Brackets: 95% interval." if has_intervals else "Too few rows for intervals.")
    else:
        notes.append("With no references, the model is its own judge: likely is not always right.")
    if len(evaluation.summary) > 1:
        subject = "p, wins and losses" if has_references else "Wins and losses"
        notes.append(f"{subject} are against the first strategy; a row wins by its {ranking}.")
    notes.append(f"Length: against the {'references' if has_references else 'sources'}.")
    notes.append("Diversity: the share of word pairs that are distinct.")
    if has_references:
        notes.append(
            "Search error: the model scores the reference above its output. Model error: below, "
            "though the output may be right too."
        )
    return " ".join(notes)


def describe_extent(evaluation: Evaluation) -> str:
    count = int(evaluation.summary["rows"].iloc[0])
    if evaluation.skipped_count:
        return f"Stopped after {count:,} of {count + evaluation.skipped_count:,} rows"
    return f"{count:,} row{'s' * (count != 1)}"


def list_notes(row: Mapping[Any, Any]) -> list[str]:
    """The error type and the flags of one of `Evaluation.rows`."""
    return list(filter(None, [row["error"], row["flags"]]))
