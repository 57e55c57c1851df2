"""Parses column names into roles and languages, and detects the header row."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from attnviz.data.tables import SENTENCE_PUNCTUATION, TERMINATORS, Record
from attnviz.text.languages import find_language
from attnviz.text.normalization import clean_text

Role = Literal["source", "target", "id", "links"]
MAX_TITLE_ROWS = 6
_ROLE_WORDS: dict[Role, str] = {
    "id": "id ids idx index uid uuid key number num nr row line unnamed",
    "source": "source src input inputs prompt question abstract article document original orig",
    "target": "target targets tgt trg output answer title headline summary highlights translation "
    "translated reference ref completion response",
    "links": "links",
}
_ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in words.split()}
_GENERIC_WORDS = frozenset(
    "text texts sentence sentences sent phrase phrases word words body content segment".split()
)
_LOCALE = re.compile(r"([a-z]{2,3})[-_](?:[a-z]{2}|[a-z]{4}|\d{3})")


@dataclass(frozen=True)
class ColumnName:
    role: Role | None = None
    language: str | None = None
    is_known: bool = False  # it is made of the words that headers use


def parse_column_name(cell: str) -> ColumnName:
    name = clean_text(cell)
    if len(name) > 60 or not name or name.endswith(tuple(".?!")):
        return ColumnName("id" if name.lower() == "no." else None)
    if re.search(r" \d{2,}$", name):  # a title, such as "Spanish 101"
        return ColumnName()
    name = name.rpartition(".")[2]  # translation.en
    parsed = _parse_words(name)
    if parsed.is_known or "(" not in name:
        return parsed
    return _parse_words(name.partition("(")[0].strip())  # English (US)


def _parse_words(name: str) -> ColumnName:
    words = re.findall(r"[^\W_\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    roles = {_ROLES[word] for word in words if word in _ROLES}
    others = [word for word in words if word not in _ROLES and word not in _GENERIC_WORDS]
    if "id" in roles or name == "#":
        return ColumnName("id", is_known=True)
    if len(others) == 2 and (locale := _LOCALE.fullmatch(name.lower())):
        others = [locale[1]]
    language = find_language(" ".join(others)) if others else None
    if not words or (others and not language):
        # As in "Frase en español". A short word such as "en" is no evidence of a language here.
        named = {find_language(word) for word in others if len(word) > 3} - {None}
        return ColumnName(language=named.pop() if len(named) == 1 else None)
    return ColumnName(roles.pop() if len(roles) == 1 else None, language, is_known=True)


def split_header(
    records: list[Record], expected_names: Collection[str]
) -> tuple[list[str], list[Record]]:
    """The header, which is empty if there is none, and the rows below it. Titles are dropped."""
    width = max((sum(map(bool, cells)) for _, cells in records[-20:]), default=0)
    candidates = [
        ([clean_text(cell) for cell in cells], index + 1)
        for index, (_, cells) in enumerate(records[:MAX_TITLE_ROWS])
        if width < 2 or sum(map(bool, cells)) > 1 or (len(cells) == width and not cells[0])
    ]
    for rank, (header, start) in enumerate(candidates):
        filled, below = list(filter(None, header)), records[start : start + 50]
        known = {name for name in map(parse_column_name, filled) if name.is_known}
        is_expected = bool(expected_names) and set(expected_names) <= set(map(str.lower, header))
        # After rows that could be data, two words such as "is" and "it" are too little evidence.
        is_plausible = rank == 0 or (
            len(known) == len(filled) and (rank == 1 or _differs_from_rows(header, below, True))
        )
        if is_expected or (len(known) >= 2 and is_plausible):
            return header, records[start:]
    for header, start in candidates[:1]:
        is_known = any(n.is_known and not n.language for n in map(parse_column_name, header))
        if _differs_from_rows(header, records[start : start + 50], is_known):
            return header, records[start:]
    return [], records


def find_single_column_header(records: Sequence[Record]) -> int:
    """The line of a header that is one known name, or 0. Titles are not sentences."""
    for line, cells in records[:MAX_TITLE_ROWS]:
        if len(cells) == 1 and parse_column_name(cells[0]).is_known:
            # Below the first row, "word" could be an entry of a word list.
            below = [cells[-1] for number, cells in records[:50] if number > line]
            if line == records[0].line or any(cell.endswith(TERMINATORS) for cell in below):
                return line
        if cells[-1].endswith(SENTENCE_PUNCTUATION):
            break
    return 0


def _differs_from_rows(header: list[str], rows: Sequence[Record], is_known: bool) -> bool:
    """Short names above columns of sentences or of numbers."""
    names = list(filter(None, header))
    if not rows or any(
        name.count(" ") > 2 or name.endswith(SENTENCE_PUNCTUATION) for name in names
    ):
        return False
    if len(names) == 1:
        return parse_column_name(names[0]).is_known
    if not is_known and len(rows) < 3:
        return False
    below = [
        cell.strip()
        for _, cells in rows
        for name, cell in zip(header, cells, strict=False)
        if name and cell.strip()
    ]
    has_digits = any(map(str.isdecimal, names))
    unlike = [
        cell.endswith(TERMINATORS) or cell.count(" ") > 2 or (cell.isdecimal() and not has_digits)
        for cell in below
    ]
    return sum(unlike) >= (0.5 if is_known else 0.9) * len(below)
