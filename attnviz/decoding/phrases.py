"""Required phrases: their text form, their tokens, and a prefix's progress."""

import csv
import json
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from attnviz.errors import InputError
from attnviz.limits import check_characters
from attnviz.models.model import Model
from attnviz.text.scripts import has_unspaced_script
from attnviz.utils.formatting import shorten_text

MAX_PHRASES = 16
Ids = tuple[int, ...]


def validate_phrases(phrases: object) -> tuple[str, ...]:
    """Each distinct phrase, with single spaces. A string is one phrase."""
    listed = [phrases] if isinstance(phrases, str) else phrases
    if not isinstance(listed, Iterable) or isinstance(listed, bytes):
        raise InputError('phrases must be a list of strings, such as ["gato", "la cocina"].')
    texts = [" ".join(check_characters("phrase", phrase).split()) for phrase in listed]
    if not texts or not all(texts):
        raise InputError("phrases is empty or has a blank phrase. Give a word for the output.")
    if len(distinct := tuple(dict.fromkeys(texts))) > MAX_PHRASES:
        raise InputError(f"{len(distinct)} phrases were given and the limit is {MAX_PHRASES}.")
    return distinct


def parse_phrases(text: str) -> list[str]:
    """A JSON list or string, or else one row of CSV."""
    try:
        if isinstance(value := json.loads(text), list | str):
            return list(validate_phrases(value))
    except (json.JSONDecodeError, RecursionError):
        if text.lstrip().startswith("["):
            raise InputError(
                'A list of phrases needs double quotes, such as ["gato", "la cocina"].'
            ) from None
    (row,) = csv.reader([" ".join(text.split())], skipinitialspace=True)
    return [phrase for phrase in row if phrase.strip()]


def format_phrases(phrases: Sequence[str]) -> str:
    """The inverse of `parse_phrases`, without brackets and quotes where that is unambiguous."""
    if set("".join(phrases)).isdisjoint(',"['):
        return ", ".join(phrases)
    return json.dumps(phrases, ensure_ascii=False)


class Phrase(NamedTuple):
    ids: Ids  # after another word
    opening_ids: Ids  # at the start of an output, where some tokenizers use other tokens


def encode_phrase(model: Model, text: str) -> Phrase:
    def encode_text(text: str) -> Ids:
        return tuple(piece.id for piece in model.target.encode(text) if not piece.special)

    pieces = [piece for piece in model.target.encode(text) if not piece.special]
    unknown = [piece.text for piece in pieces if piece.unknown]
    if unknown or not any(piece.text for piece in pieces):
        raise InputError(
            f"{model.name} has no token for {shorten_text(next(iter(unknown), text), 40)!r}, so "
            f"it can't write the phrase {shorten_text(text, 40)!r}. Choose another phrase."
        )
    opening_ids = encode_text(text)
    if pieces[0].character or has_unspaced_script(text[0]) or text[0] in ".,;:!?)":
        has_space = not (pieces[0].text or pieces[0].stand_in)
        return Phrase(opening_ids[has_space:], opening_ids)
    return Phrase(encode_text(f"a {text}")[len(encode_text("a")) :], opening_ids)


class Progress(NamedTuple):
    """How much of the phrases a prefix has."""

    missing: tuple[Phrase, ...]
    remaining_count: int  # of tokens to append, if the most advanced phrase is completed first
    next_ids: Ids  # the tokens that start or continue a missing phrase


def measure_progress(phrases: Iterable[Phrase], ids: Ids) -> Progress:
    """`phrases` are those that `ids[:-1]` lacks. An interrupted phrase starts again."""
    missing = tuple(
        each for each in phrases if ids[-len(each.ids) :] != each.ids and ids != each.opening_ids
    )
    lengths = [_measure_overlap(ids, phrase.ids) for phrase in missing]
    return Progress(
        missing,
        sum(len(phrase.ids) for phrase in missing) - max(lengths, default=0),
        tuple(phrase.ids[length] for phrase, length in zip(missing, lengths, strict=True)),
    )


def _measure_overlap(ids: Ids, phrase_ids: Ids) -> int:
    """The length of the longest proper prefix of `phrase_ids` that ends `ids`."""
    lengths = range(len(phrase_ids) - 1, 0, -1)
    return next((length for length in lengths if ids[-length:] == phrase_ids[:length]), 0)
