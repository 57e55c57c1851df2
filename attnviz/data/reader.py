"""The one reader for `train`, `evaluate`, `decode --input` and uploads."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from attnviz.data.columns import (
    Column,
    ColumnChoiceError,
    Expectation,
    choose_columns,
    find_columns,
    list_columns,
)
from attnviz.data.corpus import Corpus, Row, report_invalid_rows
from attnviz.data.headers import find_single_column_header, parse_column_name, split_header
from attnviz.data.parallel import find_parallel_files, join_parallel_files
from attnviz.data.tables import (
    TERMINATORS,
    Record,
    Table,
    parse_delimited,
    parse_lines,
    parse_table,
)
from attnviz.data.tasks import TASKS, Split
from attnviz.errors import InputError
from attnviz.models.config import ModelInfo
from attnviz.text.normalization import clean_text
from attnviz.utils.files import read_bytes

WHOLE_LINE = "line"  # in place of column names: each line is one source
_ANY_MODEL = Expectation()


def read_corpus(
    paths: Path | Sequence[Path], columns: Sequence[str] = (), expected: Expectation = _ANY_MODEL
) -> Corpus:
    """From one table, or parallel files. `columns` are names, or numbers from 1."""
    paths = [paths] if isinstance(paths, Path) else paths
    files = {str(path): read_bytes(path) for path in paths}
    if len(paths) == 1 and expected.needs_target:
        siblings = find_parallel_files(paths[0])
        if len(siblings) > 1 and parse_table(files[str(paths[0])], str(paths[0])).is_plain_text:
            files = {str(path): read_bytes(path) for path in siblings}
    return parse_corpus(files, columns, expected)


def generate_corpus(config: ModelInfo, split: Split) -> Corpus:
    if not config.task:
        raise InputError("This needs a file of source and target texts; see --help.")
    return Corpus.of(f"the generated {config.task} task", TASKS[config.task].pairs(split))


def parse_corpus(
    files: Mapping[str, bytes],
    columns: Sequence[str] = (),
    expected: Expectation = _ANY_MODEL,
    max_bytes: int | None = None,
) -> Corpus:
    """`files` maps names to contents. If no target is needed, no row is left out."""
    if len(files) > 1:
        table = join_parallel_files({n: parse_lines(c, n, max_bytes) for n, c in files.items()})
    else:
        ((name, content),) = files.items()
        table = parse_table(content, name, max_bytes)
    keys = [key.strip().lower() for key in columns]
    if keys and not 1 + expected.needs_target <= len(keys) <= 2:
        raise InputError(f"Give two columns, the source and the target, not {len(keys)}.")
    if (
        table.is_plain_text
        and keys != [WHOLE_LINE]
        and (keys or expected.needs_target or _has_header(table))
    ):
        table = parse_delimited(table.lines or [], table.name)
    if not table.records:
        raise InputError(f"{table.name} has no rows of text.")
    if table.is_plain_text or (keys == [WHOLE_LINE] and table.lines):
        return _read_lines(table)

    header, records = table.header or [], table.records
    if table.header is None:
        numbered = any(key.isdecimal() for key in keys)
        header, records = split_header(records, () if numbered else keys or expected.names)
    available = list_columns(header, records)
    if not (keys or expected.needs_target or table.header or len(header) > 1):
        header_line = find_single_column_header(table.records)
        if header_line or (table.may_be_prose and _is_prose(table.name, records, available)):
            return _read_single_column(table, header_line)
    if not records:
        raise InputError(f"{table.name} has a header and no rows of text.")
    if keys:
        chosen = find_columns(table.name, available, keys)
    elif table.may_be_prose and not header and _has_split_sentences(records):
        raise ColumnChoiceError(f"The commas in {table.name} seem to be in sentences.", available)
    else:
        chosen = choose_columns(table.name, available, expected)
    corpus = Corpus(table.name, (), tuple(chosen), tuple(available))
    return replace(corpus, rows=_extract_rows(corpus, header, records, expected.needs_target))


def _has_header(table: Table) -> bool:
    """Whether a file that is named as plain text starts with a header such as en,es."""
    names = re.split(r"[,;](?! )", table.records[0].cells[0]) if table.records else []
    return sum(parse_column_name(name.strip('"')).is_known for name in names) >= 2


def _read_lines(table: Table) -> Corpus:
    lines = table.lines or []
    numbered = enumerate(lines, start=1)
    rows = tuple(Row(line, text.strip(), "") for line, text in numbered if clean_text(text))
    numbers = [f"{number}" for number in range(1, len(rows) + 1)]
    matches = [re.fullmatch(r"(\d+)[.)] +(.+)", row.source) for row in rows]
    if len(rows) > 1 and [match and match[1] for match in matches] == numbers:  # a numbered list
        rows = tuple(replace(row, source=row.source.split(maxsplit=1)[1]) for row in rows)
    return Corpus(table.name, rows, line_count=len(lines))


def _read_single_column(table: Table, header_line: int) -> Corpus:
    """Each row after `header_line` is one source, even if it has delimiters that are not quoted."""
    rows = tuple(
        Row(
            line,
            " ".join(
                (table.lines[line - 1] if table.lines and cells[1:] else " ".join(cells)).split()
            ),
            "",
        )
        for line, cells in table.records
        if line > header_line
    )
    if not rows:
        raise InputError(f"{table.name} has a header and no rows of text.")
    return Corpus(table.name, rows)


def _has_split_sentences(records: Sequence[Record]) -> bool:
    """Most rows of several cells end with terminal punctuation, and their first cells do not."""
    ends = [
        [cell.strip().endswith(TERMINATORS) for cell in cells] for _, cells in records if cells[1:]
    ]
    numbered = all(cells[0].isdecimal() for _, cells in records)
    return not numbered and 2 * sum(row[-1] and not row[0] for row in ends) > len(ends)


def _is_prose(name: str, records: Sequence[Record], columns: list[Column]) -> bool:
    """For a file with no header in which a space follows every delimiter."""
    widths = {len(cells) for _, cells in records}
    if len(widths) > 1 or _has_split_sentences(records):
        return True
    if widths == {1} or all(
        cells[0].endswith(TERMINATORS) or cells[0].isdecimal() for _, cells in records
    ):
        return False
    raise ColumnChoiceError(f"Each line of {name} may be one text, or several columns.", columns)


def _extract_rows(
    corpus: Corpus, header: list[str], records: Sequence[Record], needs_target: bool
) -> tuple[Row, ...]:
    indices = [column.index for column in corpus.chosen_columns]
    known = {column.index for column in corpus.columns}
    links = next((column.index for column in corpus.columns if column.name.role == "links"), None)
    rows, errors = [], {}
    for line, cells in records:
        if cells == header:  # files that were concatenated
            continue
        filled = {
            index: " ".join(cell.split()) for index, cell in enumerate(cells) if clean_text(cell)
        }
        source, target, *_ = [*(filled.get(index, "") for index in indices), ""]
        if not filled.keys() <= known:
            errors[line] = f"it has {len(filled)} cells where {len(known)} were expected"
        elif needs_target and not (source and target):
            errors[line] = f"it has no {'target' if source else 'source'}"
        else:
            rows.append(Row(line, source, target, None if links is None else filled.get(links, "")))
    if errors and not needs_target:
        line, reason = next(iter(errors.items()))
        raise InputError(f"{corpus.name}, line {line}: {reason}. Check its quotes.")
    report_invalid_rows(corpus.name, errors, len(rows) + len(errors))
    return tuple(rows)
