"""Sentence boundaries in a tokenized source."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate, pairwise

from attnviz.trace.pieces import Piece, Word, group_words, join_pieces

MAX_HEADLINE_RATIO = 0.8  # of the longest line; a longer line was only wrapped


def find_sentence_ends(text: str) -> list[int]:
    """The offset after each sentence, counting only characters other than spaces."""
    from sentencex import segment

    lengths = (len("".join(sentence.split())) for sentence in segment("en", text))
    return list(accumulate(filter(None, lengths)))


def find_paragraph_starts(lines: Sequence[str], pieces: Sequence[Piece]) -> tuple[int, ...]:
    """The positions of the pieces that start a paragraph, or follow a headline.

    The characters of `lines` are those of `pieces`, apart from spaces.
    """
    offsets = list(accumulate(len("".join(p.text.split())) * (not p.special) for p in pieces))
    ends = accumulate(len("".join(line.split())) for line in lines)
    limit = MAX_HEADLINE_RATIO * max(map(len, lines))
    starts = (
        bisect_right(offsets, end)
        for (line, following), end in zip(pairwise(lines), ends, strict=False)
        if not following.strip()
        or (len(line) <= limit and not following.lstrip()[0].islower())
        or not line.strip()
    )
    return tuple(sorted({start for start in starts if 0 < start < len(pieces)}))


def group_sentences(
    pieces: Sequence[Piece], set_aside: Sequence[int] = (), paragraph_starts: Sequence[int] = ()
) -> list[Word]:
    """Every piece belongs to one group. A special token or a task prefix is one alone."""
    blocks: list[list[Word]] = []
    for word in group_words(pieces):
        last = blocks[-1][-1] if blocks else None
        if (
            last is None
            or last.special
            or word.special
            or (last.start in set_aside) != (word.start in set_aside)
            or any(last.start < start <= word.start for start in paragraph_starts)
        ):
            blocks.append([])
        blocks[-1].append(word)
    return [sentence for words in blocks for sentence in _split_block(pieces, words)]


def _split_block(pieces: Sequence[Piece], words: list[Word]) -> list[Word]:
    if len(words) == 1:
        return words
    ends = set(find_sentence_ends(join_pieces(pieces[words[0].start : words[-1].stop])))
    offsets = accumulate(len("".join(word.text.split())) for word in words)
    stops = {
        word.stop for word, end in zip(words, offsets, strict=True) if end in ends and word.text
    }
    bounds = sorted({words[0].start, *stops, words[-1].stop})
    return [Word(join_pieces(pieces[a:b]), a, b, False) for a, b in pairwise(bounds)]
