"""Read a file for a loaded model: in its languages, and with its task prefix."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from attnviz.data.columns import Expectation
from attnviz.data.corpus import Corpus
from attnviz.data.reader import read_corpus
from attnviz.errors import InputError
from attnviz.models.model import Model
from attnviz.models.prefixes import add_prefix, find_prefix, infer_prefix, parse_prefix_languages


def get_expectation(model: Model, prefix: str, needs_target: bool) -> Expectation:
    languages = parse_prefix_languages(prefix) or model.config.language_pair
    return Expectation(model.config.columns, languages, needs_target)


def add_prefixes(model: Model, prefix: str, corpus: Corpus) -> Corpus:
    rows = (
        replace(r, source=r.source and add_prefix(model, prefix, r.source)) for r in corpus.rows
    )
    return replace(corpus, rows=tuple(rows)) if prefix else corpus


def read_model_input(
    model: Model,
    paths: Sequence[Path],
    columns: Sequence[str],
    task: str | None,
    needs_target: bool,
) -> Corpus:
    """With no `task`, a model that needs one infers it from the file's languages, or raises."""
    prefix = "" if task is None else find_prefix(model, task)
    corpus = read_corpus(paths, columns, get_expectation(model, prefix, needs_target))
    if task is None:
        supported_pairs = set(map(parse_prefix_languages, model.config.prefixes))
        if not columns and corpus.languages and corpus.languages[::-1] in supported_pairs:
            corpus = read_corpus(paths, (), Expectation((), corpus.languages[::-1], needs_target))
        sources = [row.source for row in corpus.rows if row.source]
        prefix = infer_prefix(model, sources, corpus.languages)
    return add_prefixes(model, prefix, corpus)


def read_evaluation_input(
    model: Model, paths: Sequence[Path], columns: Sequence[str], task: str | None
) -> Corpus:
    """With references, unless the file has none or `columns` names only the source."""
    try:
        return read_model_input(model, paths, columns, task, needs_target=True)
    except InputError:
        with suppress(InputError):
            corpus = read_model_input(model, paths, columns, task, needs_target=False)
            if len(corpus.chosen_columns) < 2:
                return corpus
        raise
