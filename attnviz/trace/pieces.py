"""Tokens with their display text, and their grouping into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np
from numpy.typing import NDArray

from attnviz.text.scripts import has_unspaced_script, split_phrases

Floats = NDArray[np.float32]
LINE_BREAK_MARK = "↵"


@dataclass(frozen=True)
class Piece:
    """One token. `text` holds its characters, with no marker for the space before it."""

    id: int
    text: str
    starts_word: bool = False
    special: bool = False
    unknown: bool = False  # the model reads one "unknown" id in place of these characters
    character: bool = False  # from a model that reads one character at a time
    stand_in: str = ""  # shown if `text` is empty because the piece is only part of a character
    line_breaks: int = 0  # after `text`

    @property
    def label(self) -> str:
        """Never empty: a piece that is only the space before a word shows as a space mark."""
        return (self.text or self.stand_in) + LINE_BREAK_MARK * self.line_breaks or "␣"

    @property
    def is_continuation(self) -> bool:
        """It is a later piece of a word, in a script that puts spaces between words."""
        is_spaced = not (self.special or self.character or has_unspaced_script(self.text))
        return is_spaced and not self.starts_word and self.text[:1].isalnum()

    @property
    def axis_label(self) -> str:
        """`label`, with markers for a continuation piece and for an unknown token."""
        unknown = self.unknown and self.text != "<unk>"
        return f"{'·' * self.is_continuation}{self.label}{' (unknown)' * unknown}"


@dataclass(frozen=True)
class Word:
    """Pieces between spaces, a phrase of an unspaced script, a line break or a special token."""

    text: str
    start: int
    stop: int
    special: bool


def group_words(
    pieces: Sequence[Piece], characters: bool = False, split_unspaced: bool = True
) -> list[Word]:
    """Every piece belongs to exactly one word. `characters` keeps single characters apart."""
    if characters and any(piece.character for piece in pieces):
        return [
            Word(piece.label, index, index + 1, piece.special) for index, piece in enumerate(pieces)
        ]
    words: list[Word] = []
    for position, piece in enumerate(pieces):
        last = words[-1] if words else None
        follows_break = position > 0 and pieces[position - 1].line_breaks > 0
        if piece.line_breaks and not piece.text:
            words.append(Word(piece.label, position, position + 1, piece.special))
        elif (
            last is None
            or last.special
            or piece.special
            or follows_break
            or (piece.starts_word and last.text)
        ):
            words.append(Word(piece.text, position, position + 1, piece.special))
        else:
            words[-1] = Word(last.text + piece.text, last.start, position + 1, False)
    return (
        [part for word in words for part in _split_word(word, pieces)] if split_unspaced else words
    )


def _split_word(word: Word, pieces: Sequence[Piece]) -> list[Word]:
    """A boundary inside a piece is skipped, since a piece has one row of attention."""
    if not has_unspaced_script(word.text):
        return [word]
    texts = [piece.text for piece in pieces[word.start : word.stop]]
    starts = set(accumulate(map(len, split_phrases(word.text))))
    offsets = enumerate(accumulate(map(len, texts[:-1])), start=1)
    boundaries = [index for index, offset in offsets if offset in starts and texts[index]]
    return [
        Word("".join(texts[a:b]), word.start + a, word.start + b, False)
        for a, b in pairwise([0, *boundaries, len(texts)])
    ]


def join_pieces(pieces: Sequence[Piece]) -> str:
    """Words are separated by one space, or by their line breaks."""
    text = ""
    for word in group_words(pieces, split_unspaced=False):
        if not word.special:
            if any(piece.text for piece in pieces[word.start : word.stop]):
                text += " " * (text[-1:] not in ("", "\n")) + word.text
            text += "\n" * pieces[word.stop - 1].line_breaks
    return text.strip("\n")


def pool_by_word(weights: Floats, rows: Sequence[Word], columns: Sequence[Word]) -> Floats:
    """Sum over a column word's pieces and average over a row word's, so each row keeps its sum."""
    summed = np.add.reduceat(weights, [word.start for word in columns], axis=-1, dtype=np.float32)
    summed = np.add.reduceat(summed, [word.start for word in rows], axis=-2)
    sizes = np.array([word.stop - word.start for word in rows], dtype=np.float32)
    return np.divide(summed, sizes[:, None], dtype=np.float32)
