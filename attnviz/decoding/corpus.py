"""Decode the rows of a file."""

from collections.abc import Iterator, Sequence

from attnviz.data.corpus import Corpus, Row
from attnviz.decoding.batching import decode_plans_in_order
from attnviz.decoding.plan import DecodingPlan, check_sources
from attnviz.models.model import Model
from attnviz.trace.types import Trace


def check_corpus(model: Model, corpus: Corpus) -> None:
    rows = (row for row in corpus.rows if row.source)
    check_sources(model, ((f"{corpus.name}, line {row.line}", row.source) for row in rows))


def decode_rows(
    model: Model,
    rows: Sequence[Row],
    strategies: Sequence[str],
    score: str | None = None,
    edits: Sequence[str] = (),
    max_length: int | None = None,
) -> Iterator[Trace | None]:
    """A trace for each row, or None for a row with no source. Of several rows, each is brief."""
    plans = (
        DecodingPlan.of(model, row.source, strategies, score, edits, max_length)
        for row in rows
        if row.source
    )
    traces = decode_plans_in_order(plans, is_brief=sum(bool(row.source) for row in rows) > 1)
    return (next(traces) if row.source else None for row in rows)
