"""From a file's bytes to rows of cells, for every table format."""

__lazy_modules__ = ["pandas"]

import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import PurePath
from typing import NamedTuple

import pandas as pd

from attnviz.errors import InputError
from attnviz.text.normalization import clean_text
from attnviz.utils.files import decode_text

SENTENCE_PUNCTUATION = tuple(".!?…。！？؟")
TERMINATORS = (*SENTENCE_PUNCTUATION, *"।\"'”’»)")
csv.field_size_limit(2**31 - 1)  # a long cell is one row over a model's limit, not a bad file


class Record(NamedTuple):
    line: int  # on which it starts, from 1
    cells: list[str]


@dataclass(frozen=True)
class Table:
    name: str
    records: list[Record]  # the rows that are not empty
    header: list[str] | None = None  # if the format stores one apart from the rows
    lines: list[str] | None = None  # of a text file, for reading it one text a line
    is_plain_text: bool = False
    may_be_prose: bool = False  # every delimiter is followed by a space, as in a sentence


def parse_table(content: bytes, name: str, max_bytes: int | None = None) -> Table:
    """The suffix of `name` selects the format. `max_bytes` limits the decompressed size."""
    path, content = (
        PurePath(name.lower().removesuffix(".gz")),
        _decompress(content, name, max_bytes),
    )
    if path.suffix in _BINARY_PARSERS:
        with _report_parse_errors(name):
            return _BINARY_PARSERS[path.suffix](content, name, max_bytes)
    if path.suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{name}: {path.suffix} is not supported. Save it as .xlsx or .csv.")
    text = decode_text(content, name)
    if path.suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\{"\w+": ?.*\}(\n|$)', text):
        return _parse_json(text, name)
    return _parse_text(text, name, path.suffix)


def parse_lines(content: bytes, name: str, max_bytes: int | None = None) -> list[str]:
    """The lines of a text file, whatever its format."""
    return _split_lines(decode_text(_decompress(content, name, max_bytes), name))


def _split_lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n")


@contextmanager
def _report_parse_errors(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # each library has exceptions of its own
        cause = " ".join(str(error).split())[:120]
        raise InputError(f"{name} is damaged ({cause}). Save or download it again.") from None


def _decompress(content: bytes, name: str, max_bytes: int | None) -> bytes:
    if name.lower().endswith(".gz"):
        with _report_parse_errors(name):
            content = gzip.GzipFile(fileobj=io.BytesIO(content)).read(max_bytes and max_bytes + 1)
        _check_size(name, len(content), max_bytes)
    return content


def _check_size(name: str, size: int, max_bytes: int | None) -> None:
    if max_bytes and size > max_bytes:
        raise InputError(f"{name} decompresses to over {max_bytes:,} bytes, the limit. Split it.")


def _format_cell(value: object) -> str:
    if isinstance(value, list) and len(value) == 1:
        return _format_cell(value[0])
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if value is None or value != value:
        return ""
    if isinstance(value, datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _to_records(rows: Iterable[tuple[int, Iterable[object]]]) -> list[Record]:
    records = (Record(line, [*map(_format_cell, values)]) for line, values in rows)
    return [record for record in records if clean_text("".join(record.cells))]


def _parse_workbook(content: bytes, name: str, max_bytes: int | None) -> Table:
    import openpyxl

    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    _check_size(name, sum(member.file_size for member in members), max_bytes)
    sheets = {}
    for sheet in openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True):
        sheet.reset_dimensions()  # some programs store wrong ones
        if records := _to_records(enumerate(sheet.values, start=1)):
            sheets[sheet.title] = records
    if len(sheets) > 1:
        raise InputError(f"{name} has data in the sheets {', '.join(sheets)}. Keep only one.")
    return Table(name, next(iter(sheets.values()), []))


def _parse_parquet(content: bytes, name: str, max_bytes: int | None) -> Table:
    from pyarrow.parquet import ParquetFile

    file = ParquetFile(io.BytesIO(content))
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    _check_size(name, sum(group.total_byte_size + group.num_rows for group in groups), max_bytes)
    rows, size = [], 0
    for batch in file.iter_batches(batch_size=64):  # a repeated cell is stored only once
        _check_size(name, size := size + batch.nbytes, max_bytes)
        rows += batch.to_pylist()
    return _flatten_objects(name, list(enumerate(rows, start=1)))


def _parse_json(text: str, name: str) -> Table:
    """JSON Lines, or one JSON array."""
    line = 1
    try:
        if name.lower().removesuffix(".gz").endswith(".json") and text.lstrip().startswith("["):
            return _flatten_objects(name, list(enumerate(json.loads(text), start=1)))
        values = []
        for line, source in enumerate(text.split("\n"), start=1):
            if source.strip():
                values.append((line, json.loads(source)))
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise InputError(f"{name}, line {line}: it is not valid JSON.") from None
    return _flatten_objects(name, values)


def _flatten_objects(name: str, values: Sequence[tuple[int, object]]) -> Table:
    """A nested key such as translation.en is one column."""
    objects = [value for _, value in values if isinstance(value, dict)]
    if len(objects) < len(values):
        rows = ((line, value if isinstance(value, list) else [value]) for line, value in values)
        return Table(name, _to_records(rows))
    frame = pd.json_normalize(objects)
    records = _to_records(zip((line for line, _ in values), frame.to_numpy(object), strict=True))
    return Table(name, records, header=list(map(str, frame.columns)))


_BINARY_PARSERS: dict[str, Callable[[bytes, str, int | None], Table]] = {
    ".xlsx": _parse_workbook,
    ".parquet": _parse_parquet,
}


def _parse_text(text: str, name: str, suffix: str) -> Table:
    lines = _split_lines(text)
    is_plain_text = suffix not in (".csv", ".tsv")
    tabbed_count = sum(bool(re.search(r"\S *\t", line)) for line in lines)
    if 2 * tabbed_count > sum(bool(line.strip()) for line in lines):
        # Spreadsheets quote every cell that holds a quote. In any other TSV, quotes are text.
        rest = re.sub(r'(?:^|(?<=\t))"(?:[^"\t]|"")*"(?=\t|$)', "", text, flags=re.MULTILINE)
        return Table(name, _split_rows(text, name, "\t", is_quoted='"' not in rest), lines=lines)
    if is_plain_text or suffix == ".tsv":
        records = _to_records((line, [cell]) for line, cell in enumerate(lines, start=1))
        return Table(name, records, lines=lines, is_plain_text=is_plain_text)
    return parse_delimited(lines, name)


def parse_delimited(lines: list[str], name: str) -> Table:
    """Split at the comma or the semicolon, whichever divides the most rows alike."""
    text = re.sub(r"\Asep=.\n", "\n", "\n".join(lines))  # Excel's hint
    semicolons, commas = (_measure_regularity(text, name, delimiter) for delimiter in ";,")
    if semicolons == commas > (0, 0):
        raise InputError(f"{name} splits as well at commas as at semicolons. Save it with tabs.")
    delimiter = ";" if semicolons > commas else ","
    may_be_prose = not re.search(
        rf'{delimiter}(?! |\d{{3}}\b)|^"[^"\n]*{delimiter}[^"\n]*"(?:$|{delimiter})', text, re.M
    )
    records = _split_rows(text, name, delimiter, is_strict=not may_be_prose)
    return Table(name, records, lines=lines, may_be_prose=may_be_prose)


def _measure_regularity(text: str, name: str, delimiter: str) -> tuple[int, int]:
    """How many rows have the commonest number of cells; fewer cells break a tie."""
    records = _split_rows(text, name, delimiter, is_strict=False)
    widths = [len(cells) for _, cells in records if len(cells) > 1]
    return max(((widths.count(width), -width) for width in set(widths)), default=(0, 0))


def _split_rows(
    text: str, name: str, delimiter: str, is_quoted: bool = True, is_strict: bool = True
) -> list[Record]:
    reader = csv.reader(
        io.StringIO(text),
        delimiter=delimiter,
        quoting=csv.QUOTE_MINIMAL if is_quoted else csv.QUOTE_NONE,
        skipinitialspace=True,
        strict=is_strict,  # or one unclosed quote would take in all the rows after it
    )
    records, line = [], 1
    try:
        for cells in reader:
            if clean_text("".join(cells)):
                records.append(Record(line, cells))
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. Check its quotes.") from None
    return records
