"""Rows of source and target text."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from attnviz.data.columns import Column
from attnviz.errors import InputError
from attnviz.utils.formatting import shorten_text

Pair = tuple[str, str]
MAX_UNUSABLE_FRACTION = 0.2  # of the rows; beyond it, the file is probably misread
MAX_REPORTED_ROWS = 10

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Row:
    line: int
    source: str
    target: str
    links: str | None = None  # a word alignment, from a column of that name


@dataclass(frozen=True)
class Corpus:
    name: str
    rows: tuple[Row, ...]
    chosen_columns: tuple[Column, ...] = ()  # the source's, then the target's if there is one
    columns: tuple[Column, ...] = ()  # all of the table's; none for plain text
    line_count: int = 0  # of plain text, with its blank lines

    @classmethod
    def of(cls, name: str, pairs: Iterable[Pair]) -> "Corpus":
        return cls(name, tuple(Row(line, *pair) for line, pair in enumerate(pairs, start=1)))

    @property
    def pairs(self) -> list[Pair]:
        return [(row.source, row.target) for row in self.rows]

    @property
    def languages(self) -> tuple[str, str] | None:
        """The source's and the target's, if the header names them."""
        match [column.name.language for column in self.chosen_columns]:
            case [str(source), str(target)] if source != target:
                return source, target
        return None

    def describe(self) -> str:
        """The row count, the columns that were taken and the first row."""
        titles = [column.title or f"column {column.index + 1}" for column in self.chosen_columns]
        row = next((row for row in self.rows if row.source), self.rows[0])
        first = " → ".join(
            f"“{shorten_text(text, 60)}”" for text in (row.source, row.target) if text
        )
        count = f"{len(self.rows):,} row{'s' * (len(self.rows) != 1)}"
        return f"{self.name}: {count}{', ' * bool(titles)}{' → '.join(titles)}. First: {first}"

    def filter_rows(self, validate_row: Callable[[Row], str | None]) -> "Corpus":
        """Drop and report the rows for which `validate_row` returns an error message."""
        errors = {row.line: reason for row in self.rows if (reason := validate_row(row))}
        report_invalid_rows(self.name, errors, len(self.rows))
        return replace(self, rows=tuple(row for row in self.rows if row.line not in errors))


def report_invalid_rows(name: str, errors: dict[int, str], row_count: int) -> None:
    """Log the reason for each line, or raise InputError if there are too many."""
    if not row_count:
        raise InputError(f"{name} has no rows of text.")
    lines = [f"line {line}: {reason}" for line, reason in errors.items()]
    if len(errors) > max(1, MAX_UNUSABLE_FRACTION * row_count) or len(errors) == row_count:
        raise InputError(
            f"{len(errors):,} of the {row_count:,} rows of {name} can't be used. "
            f"See {'; '.join(lines[:MAX_REPORTED_ROWS])}."
        )
    for line in lines:
        log.warning("%s, %s. It is left out.", name, line)
