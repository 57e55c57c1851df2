"""Case normalization. Every function preserves the length of its text, and so its offsets."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

MAX_SPELLING_COUNT = 60_000
MIN_LOWERCASE_RATIO = 0.03  # below this, a lower-case spelling such as "monday" is a typo

_SENTENCE_START = r"""(?:^|[.!?]["')]* )["'(¿¡]*"""
_CLAUSE_START = rf"""{_SENTENCE_START}|: "?|(?<= )\""""
# An "ending" is as in DON'T, whose last letter alone would match a capitalised word.
_WORD = r"(?P<opening>{})?(?P<ending>(?<=[A-Z])'(?=[A-Z]\b))?(?P<word>[^\W\d_]+)"
_SENTENCE_WORD = re.compile(_WORD.format(_SENTENCE_START))
_CLAUSE_WORD = re.compile(_WORD.format(_CLAUSE_START))
_TITLE_WORD = re.compile(r"(?P<opening>(?:^|[:.!?] )[\"'(]*)?(?<!\w)(?<!\w')(?P<word>[^\W\d_]+)")
_MINOR_WORDS = frozenset(
    "a an and as at but by for from in into nor of on or the to via vs with".split()
)


def lowercase(text: str) -> str:
    """Of the same length: the rare letter that would become two stays as it is."""
    return "".join(c.lower() if len(c.lower()) == 1 else c for c in text)


def titlecase(text: str) -> str:
    """English headline style, of the same length. Words like BERT and iPhone stay as they are."""

    def recase(match: re.Match[str]) -> str:
        original = word = match["word"]
        if original.islower() or original.istitle():
            minor = match["opening"] is None and original.lower() in _MINOR_WORDS
            word = original.lower() if minor else original.capitalize()
        return (match["opening"] or "") + (word if len(word) == len(original) else original)

    return _TITLE_WORD.sub(recase, text)


def learn_spellings(texts: Iterable[str]) -> list[str]:
    """Words as they are written inside sentences, the most frequent first."""
    matches = (match.groups() for text in texts for match in _CLAUSE_WORD.finditer(text))
    counts = Counter(word for opening, _, word in matches if opening is None or word.islower())
    spellings = (
        word
        for word, count in counts.most_common()
        if not word.islower() or count >= MIN_LOWERCASE_RATIO * counts[word.capitalize()]
    )
    return list(spellings)[:MAX_SPELLING_COUNT]


class Truecaser:
    """Restores ordinary capitals, so that "WHERE IS TOM" and "where is tom" give the same ids.

    Without `capitalize_first`, a sentence's first word gets its usual spelling too. "Elephant" is
    then the same token as "elephant", and a capital is evidence of a name.
    """

    def __init__(self, spellings: Sequence[str], capitalize_first: bool = True) -> None:
        self._seen = set(spellings)
        self._most_frequent = {word.lower(): word for word in reversed(spellings)}
        self._capitalize_first = capitalize_first
        self._pattern = _SENTENCE_WORD if capitalize_first else _CLAUSE_WORD
        self._min_headline_words = 4 if capitalize_first else 2

    def __call__(self, text: str) -> str:
        words = text.split()
        is_headline = len(words) >= self._min_headline_words and not any(
            word[0].islower() for word in words
        )
        is_cased = not (text.islower() or text.isupper() or is_headline)

        def recase(match: re.Match[str]) -> str:
            opening, ending, original = match.groups()
            word = original
            if not is_cased:
                # A word that the corpus never used is most likely a name.
                name = (
                    original.capitalize() if original.islower() or original.isupper() else original
                )
                word = self._most_frequent.get(original.lower(), name)
            elif (
                ending
                or (original not in self._seen and not original.istitle())
                or (opening is not None and not self._capitalize_first and original.istitle())
            ):
                word = self._most_frequent.get(original.lower(), original)
            if opening is not None and self._capitalize_first and word.islower():
                word = word.capitalize()
            return match[0].removesuffix(original) + (
                word if len(word) == len(original) else original
            )

        return self._pattern.sub(recase, text)
