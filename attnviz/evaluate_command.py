"""What `attnviz evaluate` runs and prints."""

import sys
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from tabulate import tabulate
from tqdm import tqdm

from attnviz.data.corpus import Corpus, Row
from attnviz.decoding.plan import read_source
from attnviz.errors import InputError
from attnviz.evaluation.alignment_error import evaluate_alignment
from attnviz.evaluation.evaluate import Evaluator
from attnviz.evaluation.result import FIGURE_LABELS, Evaluation
from attnviz.models.model import Model
from attnviz.plotting import evaluation_tables
from attnviz.text.normalization import clean_text
from attnviz.utils.formatting import shorten_text

WORST_ROW_COUNT = 3
INTERRUPTED_EXIT_CODE = 130


def run_evaluation(
    model: Model,
    corpus: Corpus,
    strategies: Sequence[str],
    scores: Sequence[str],
    metrics: Sequence[str],
    max_length: int | None,
    output: Path | None,
) -> None:
    """After Ctrl+C, it prints and saves the rows that are done."""
    if corpus.rows[0].links is not None and not metrics:
        if output or scores[1:]:
            raise InputError("Alignment error takes one --score and no --output. Or add --metric.")
        _print_table(evaluate_alignment(model, corpus, next(iter(scores), None)))
        return
    has_references = any(row.target for row in corpus.rows)
    rows = corpus.filter_rows(lambda row: _find_fault(model, row, has_references)).rows
    sources, references = [row.source for row in rows], [row.target for row in rows]
    evaluator = Evaluator(
        model,
        sources,
        references if has_references else None,
        strategies,
        scores,
        metrics,
        max_length,
    )
    with tqdm(total=len(rows), unit="row", leave=False, disable=None) as bar:
        try:
            evaluator.run(lambda fraction: bar.update(int(fraction * len(rows)) - bar.n))
        except KeyboardInterrupt:
            if not evaluator.list_finished_indices():
                raise
    evaluation = evaluator.build_evaluation()
    _print_evaluation(evaluation, rows)
    if output:
        evaluation.save(output)
    if evaluation.skipped_count:
        print(f"{evaluation_tables.describe_extent(evaluation)}.", file=sys.stderr)
        sys.exit(INTERRUPTED_EXIT_CODE)


def _find_fault(model: Model, row: Row, has_references: bool) -> str | None:
    if has_references and not clean_text(row.target):
        return "it has no reference"
    if not clean_text(model.split_prefix(row.source)[1]):
        return "it has no source"
    try:
        read_source(model, row.source)
    except InputError as error:
        return model.find_length_error(row.source) or str(error)
    return None


def _print_table(table: pd.DataFrame) -> None:
    print(table.to_string(index=False, float_format="{:.1f}".format))


def _print_evaluation(evaluation: Evaluation, rows: Sequence[Row]) -> None:
    table, ranking = evaluation.by_length.copy(), evaluation.ranking
    for name in evaluation.figure_columns:
        table[name] = [evaluation_tables.format_figure(name, value) for value in table[name]]
    table = table.drop(columns=["label"] * (len(evaluation.summary) == 1))
    _print_table(table.rename(columns=FIGURE_LABELS | {"label": "strategy"}))
    for name, signature in evaluation.signatures.items():
        print(f"{name} signature: {signature}")
    header, cells = evaluation_tables.format_summary(evaluation)
    print(f"\n{tabulate(cells, header, 'plain', disable_numparse=True)}")
    print(f"\nThe worst rows, by {FIGURE_LABELS[ranking]}:")
    for index, _ in evaluation.worst_examples[:WORST_ROW_COUNT]:
        row = evaluation.rows.iloc[index].to_dict()
        notes = [evaluation_tables.format_figure(ranking, row[ranking]), row["label"]]
        print(
            f"line {rows[row['source_index']].line}:",
            *notes,
            *evaluation_tables.list_notes(row),
            sep="  ",
        )
        for name in filter(row.get, ("source", "output", "reference")):
            print(f"  {name:10}{shorten_text(' '.join(row[name].split()), 200)}")
