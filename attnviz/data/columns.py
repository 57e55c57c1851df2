"""Which columns of a table hold the source and the target."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from attnviz.data.headers import ColumnName, parse_column_name
from attnviz.data.tables import Record
from attnviz.errors import InputError
from attnviz.text.languages import find_language, get_language_name, identify_language

SAMPLE_ROWS = 200
_ORDINAL = re.compile(r"#?\d+[.):]?")
_JSON = re.compile(r'\[[{"].*[}"]\]|\{".*\}')
_CODE = re.compile(r"[-+]?[\d.,%]+|(?=\S*\d)[\w.:/#-]+|https?://\S+", re.ASCII)


@dataclass(frozen=True)
class Column:
    index: int
    title: str  # from the header, or empty
    name: ColumnName
    sample: list[str]  # of its cells that are not empty

    @property
    def label(self) -> str:
        return self.title or f"{self.index + 1} (“{next(iter(self.sample), '')[:24]}”)"


class ColumnChoiceError(InputError):
    """The source and target columns are ambiguous. The caller adds how to select them."""

    def __init__(self, message: str, columns: Sequence[Column]) -> None:
        labels = ", ".join(column.label for column in columns)
        super().__init__(f"{message} Its columns are {labels}. Choose the source and the target.")
        self.columns = columns


@dataclass(frozen=True)
class Expectation:
    """The column names and languages that the model expects in a table."""

    names: tuple[str, ...] = ()  # of the source and target columns in its own corpus
    languages: tuple[str, str] | None = None
    needs_target: bool = True


def list_columns(header: list[str], records: Sequence[Record]) -> list[Column]:
    """Those with a name, or with a cell in most rows."""
    rows = [cells for _, cells in records[:: 1 + len(records) // SAMPLE_ROWS]]
    columns = []
    for index in range(max([len(header), *map(len, rows)])):
        sample = [cells[index].strip() for cells in rows if "".join(cells[index:][:1]).strip()]
        title = header[index] if index < len(header) else ""
        if title or 2 * len(sample) >= len(rows):
            columns.append(Column(index, title, parse_column_name(title), sample))
    return columns


def find_columns(table_name: str, columns: list[Column], keys: Sequence[str]) -> list[Column]:
    """Each key is a column's name, or its number from 1."""
    by_key = {str(column.index + 1): column for column in columns}
    by_key |= {column.title.lower().rpartition(".")[2]: column for column in reversed(columns)}
    by_key |= {column.title.lower(): column for column in reversed(columns)}
    for key in keys:
        if not key or key not in by_key:
            raise ColumnChoiceError(f"{table_name} has no column {key[:40]!r}.", columns)
    return [by_key[key] for key in keys]


def choose_columns(table_name: str, columns: list[Column], expected: Expectation) -> list[Column]:
    """The source, and the target if there is one."""
    texts = _select_text_columns(columns, 1 + expected.needs_target)
    if len(texts) < 1 + expected.needs_target:
        count = "only one column" if texts else "no column"
        raise ColumnChoiceError(f"{table_name} has {count} of text.", columns)
    sides = [_match_side(texts, side, expected) for side in (0, 1)]
    named = [column for column in texts if column.name.is_known]
    # Beside named columns, the others are notes and the like.
    rest = (
        named if len(named) > 1 or (named and not expected.needs_target and not sides[0]) else texts
    )
    rest = [column for column in rest if not any(column in side for side in sides)]
    if not any(sides) and len(rest) <= 2:
        sides = [rest[:1], rest[1:]]
    elif not sides[0]:
        sides[0] = rest
    elif not sides[1] and (expected.needs_target or (len(rest) == 1 and rest[0].name.is_known)):
        sides[1] = rest
    chosen = [*sides[0], *sides[1]]
    # In english,translation,source the last column may say where the row comes from.
    is_ambiguous = not any(c.name.language for c in chosen) and any(c.name.language for c in texts)
    if (
        is_ambiguous
        or len(sides[0]) != 1
        or len(sides[1]) > 1
        or len(chosen) < 1 + expected.needs_target
    ):
        raise ColumnChoiceError(f"{table_name} can be read in several ways.", columns)
    if sides[0] == sides[1]:
        raise ColumnChoiceError(f"{table_name} names a column as both source and target.", columns)
    return _check_languages(table_name, chosen, columns, expected.languages)


def _match_side(columns: list[Column], side: int, expected: Expectation) -> list[Column]:
    """The columns whose names mark them as the source (`side` 0) or the target (1)."""

    def match_model(side: int) -> list[Column]:
        language = expected.languages[side] if expected.languages else "none"
        name = expected.names[side] if expected.names else "none"
        return [c for c in columns if c.name.language == language or c.title.lower() == name]

    if len(match_model(0)) == len(match_model(1)) == 1:
        return match_model(side)
    role = ("source", "target")[side]
    return [c for c in columns if c.name.role == role or c in match_model(side)]


def _select_text_columns(columns: list[Column], min_count: int) -> list[Column]:
    """Ids, lists and constants are never text. Numbers and labels are, if nothing else is."""
    texts = [c for c in columns if c.sample and not _is_id(c, columns) and c.name.role != "links"]
    texts = [c for c in texts if not all(map(_JSON.fullmatch, c.sample))]
    if any(len(set(column.sample)) > 1 for column in texts):
        min_rows = 2 if len(texts) > min_count else 4  # two rows may well share a translation
        texts = [c for c in texts if len(c.sample) < min_rows or len(set(c.sample)) > 1]
    prose = [column for column in texts if not _is_metadata(column)]
    return prose if len(prose) >= min_count else texts


def _is_id(column: Column, columns: list[Column]) -> bool:
    if column.name.role == "id":  # "id" is also the code of Indonesian
        return 2 * sum(cell.count(" ") > 1 for cell in column.sample) <= len(column.sample)
    is_ordinal = all(map(_ORDINAL.fullmatch, column.sample))
    return is_ordinal and column is columns[0] and not column.name.is_known and len(columns) > 1


def _is_metadata(column: Column) -> bool:
    """Numbers, codes, language names, or a few one-word labels."""
    values = set(column.sample)
    if all(map(_CODE.fullmatch, values)):
        return True
    if column.name.language or any(" " in value or len(value) > 24 for value in values):
        return False
    return 4 * len(values) <= len(column.sample) or all(map(find_language, values))


def _check_languages(
    table_name: str, chosen: list[Column], columns: list[Column], languages: tuple[str, str] | None
) -> list[Column]:
    """Unnamed columns are put in the model's order. Columns in other languages are rejected."""
    if not languages:
        return chosen
    direction = " to ".join(map(get_language_name, languages))
    for column, language in zip(chosen, languages, strict=False):
        if column.name.language not in (None, language):
            cause = f"{table_name} has a column {column.title}, and the model is for {direction}."
            raise ColumnChoiceError(cause, columns)
    if len(chosen) < 2 or all(column.name.language for column in chosen):
        return chosen
    detected = tuple(identify_language(" ".join(c.sample[:30]), languages, 0.8) for c in chosen)
    if detected != languages[::-1]:
        return chosen
    if any(column.name.role or column.name.language for column in chosen):
        source = get_language_name(languages[1])
        cause = f"{table_name} has {source} sources, and the model is for {direction}."
        raise ColumnChoiceError(cause, columns)
    return chosen[::-1]
