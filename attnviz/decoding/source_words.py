"""Finds the positions of a word in a tokenized source."""

from collections.abc import Callable, Iterator, Sequence

from attnviz.errors import InputError
from attnviz.text.scripts import has_unspaced_script
from attnviz.trace.pieces import Piece
from attnviz.utils.formatting import shorten_text


def _is_boundary(pieces: Sequence[Piece], position: int) -> bool:
    """Whether a word can start at `position`, so that "cat" is not found in "category"."""
    if position in (0, len(pieces)) or not pieces[position].is_continuation:
        return True
    previous = pieces[position - 1]
    is_letter = previous.text[-1:].isalnum() and not has_unspaced_script(previous.text[-1:])
    return previous.special or not is_letter


def _find_spans(
    pieces: Sequence[Piece], word: str, normalize: Callable[[str], str]
) -> Iterator[range]:
    target = normalize("".join(word.split()))
    for start, first in enumerate(pieces):
        if not first.text or not _is_boundary(pieces, start):
            continue
        text = ""
        for stop in range(start + 1, len(pieces) + 1):
            text += normalize("".join(pieces[stop - 1].text.split()))
            is_complete = stop == len(pieces) or pieces[stop].text or pieces[stop].starts_word
            if text == target and is_complete and _is_boundary(pieces, stop):
                has_space_piece = start and not pieces[start - 1].text and not first.starts_word
                yield range(start - bool(has_space_piece and pieces[start - 1].starts_word), stop)
                break
            if not target.startswith(text):
                break


def find_word_spans(pieces: Sequence[Piece], word: str) -> list[range]:
    """The positions of each occurrence of a word or phrase. Case is ignored if none is exact."""
    if spans := list(_find_spans(pieces, word, str)) or list(
        _find_spans(pieces, word, str.casefold)
    ):
        return spans
    tokens = shorten_text(" ".join(piece.axis_label for piece in pieces), 200)
    raise InputError(f"The source has no word {word[:40]!r}. Its tokens are: {tokens}")
