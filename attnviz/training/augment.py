"""Data augmentation for a translation corpus, towards the text that people really type."""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from random import Random

from attnviz.data.corpus import Pair
from attnviz.text.scripts import UNSPACED_CHARACTER
from attnviz.training.recipe import Augmentation

RARE_LETTERS = "áàâäãåçčéèêëíïłñóôöõøšúüýž"
MAX_JOINED_CHARACTERS = 100  # a longer source is not joined to others
_UNKNOWN_NAME = "\U000f0000"  # private use, so no vocabulary has it
# `\b` finds no boundary between a Latin word and the Japanese text around it.
_WHOLE_WORD = r"(?<![0-9A-Za-zÀ-ɏ])(?:{})(?![0-9A-Za-zÀ-ɏ])"
_NAME = re.compile(_WHOLE_WORD.format("[A-Z][a-z]{2,}"))
_UNSPACED = re.compile(UNSPACED_CHARACTER)
_TERMINATORS = tuple('.!?"。！？」')


@lru_cache(maxsize=20_000)
def _compile_word(word: str) -> re.Pattern[str]:
    is_unspaced = _UNSPACED.match(word)
    return re.compile(re.escape(word) if is_unspaced else _WHOLE_WORD.format(re.escape(word)))


def _compile_alternatives(words: Iterable[str], *patterns: str) -> re.Pattern[str]:
    alternatives = [*map(re.escape, sorted(words, key=len, reverse=True)), *patterns]
    return re.compile(_WHOLE_WORD.format("|".join(alternatives) or "(?!)"))


def _invent_word(random: Random, words: Sequence[str]) -> str:
    """Parts of real words with a few letters changed: name-like, and never seen before."""
    word = random.choice(words)[: random.randint(2, 5)]
    for _ in range(random.choice((0, 1, 1, 1, 2, 2))):
        word += random.choice(words)[-random.randint(2, 4) :]
    letters = list(word)
    for index in range(len(letters)):
        if random.random() < (0.15 if index else 0.4):
            rare = random.random() < 0.1
            letters[index] = random.choice(RARE_LETTERS if rare else string.ascii_lowercase)
        if random.random() < 0.05:  # a doubled letter is the easiest one to drop
            letters[index] *= 2
    return "".join(letters).capitalize()


def _invent_name(random: Random, words: Sequence[str]) -> str:
    """Never a whole real word, which would teach the model to copy any capitalised word."""
    form = random.choices(range(5), weights=[80, 13, 2, 3, 2])[0]
    first = _invent_word(random, words)
    if form in (1, 2):
        return first + " -"[form - 1] + _invent_word(random, words)
    return {0: first, 3: first[:4].upper(), 4: _UNKNOWN_NAME}[form]


def _invent_number(random: Random) -> str:
    digits = random.choices(range(1, 8), weights=[1, 6, 6, 6, 3, 1, 1])[0]
    number = str(random.randrange(max(2, 10 ** (digits - 1)), 10**digits))
    return f"{number[:3]}.{random.randrange(100)}" if random.random() < 0.06 else number


def _replace_matches(
    pair: Pair, pattern: re.Pattern[str], translations: dict[str, str], invent: Callable[[], str]
) -> Pair:
    """Each match in the source whose translation is in the target gets one invented value."""
    source, target = pair
    for word in dict.fromkeys(pattern.findall(source)):
        translation = translations.get(word, word)
        if translation in target and _compile_word(translation).search(target):
            invented = invent()
            source = _compile_word(word).sub(invented, source)
            target = _compile_word(translation).sub(invented, target)
    return source, target


def _to_clause(text: str, translation: str) -> str:
    opening = re.split(r"\W", text)[0]
    is_name = opening == "I" or (len(opening) > 2 and opening in translation)
    return text if is_name else text[0].lower() + text[1:]


def _is_sentence(pair: Pair) -> bool:
    return pair[0].endswith(_TERMINATORS) and pair[1].endswith(_TERMINATORS)


def _is_phrase(pair: Pair) -> bool:
    return pair[0].count(" ") < 3 and pair[0][-1].isalpha() and pair[1][-1].isalpha()


class Augmenter:
    """Works on normalized text, so that an epoch normalizes only the sources that it changes."""

    def __init__(
        self, pairs: Iterable[Pair], settings: Augmentation, normalize_source: Callable[[str], str]
    ) -> None:
        self.settings, self._normalize_source = settings, normalize_source
        texts = (text for pair in pairs for text in pair) if settings.names else ()
        words = set(" ".join(texts).lower().split())
        self._words = sorted(w for w in words if w.isalpha() and len(w) > 2 and max(w) < "ɐ")
        self._number = _compile_alternatives(settings.number_words, r"\d+")
        self._variants = {b: a for a, b in settings.variant_words.items()} | settings.variant_words
        self._variant = _compile_alternatives(self._variants)

    def augment(self, pairs: Sequence[Pair], random: Random) -> list[Pair]:
        """One epoch's pairs, in a new order."""
        varied = [self._vary_words(p, random) for p in [*pairs, *self._copy_numbers(pairs, random)]]
        random.shuffle(varied)
        return [self._vary_typing(pair, random) for pair in self._join_pairs(varied, random)]

    def _copy_numbers(self, pairs: Sequence[Pair], random: Random) -> Iterable[Pair]:
        settings = self.settings
        for pair in pairs if settings.numbers else ():
            if len(pair[0]) <= MAX_JOINED_CHARACTERS and random.random() < settings.numbers:
                copy = _replace_matches(
                    pair, self._number, settings.number_words, lambda: _invent_number(random)
                )
                if copy != pair:
                    yield copy

    def _vary_words(self, pair: Pair, random: Random) -> Pair:
        settings, words = self.settings, self._words or ["name"]
        if random.random() < settings.names:
            pair = _replace_matches(
                pair, _NAME, settings.name_words, lambda: _invent_name(random, words)
            )
        source, target = pair
        if random.random() < settings.variants:
            source = self._variant.sub(lambda match: self._variants[match[0]], source)
        if random.random() < settings.punctuate and _is_phrase(pair):
            templates = random.choice(settings.templates)
            source = templates[0].replace("{}", source)
            target = templates[1].replace("{}", target[0].upper() + target[1:])
        return source, target

    def _join_pairs(self, pairs: list[Pair], random: Random) -> Iterable[Pair]:
        """Sentences are joined to sentences, and phrases to phrases."""
        sentences, phrases = list[Pair](), list[Pair]()
        for pair in pairs:
            if len(pair[0]) <= MAX_JOINED_CHARACTERS and _is_sentence(pair):
                sentences.append(pair)
            elif _is_phrase(pair):
                phrases.append(pair)
            else:
                yield pair
        for group in (sentences, phrases):
            while group:
                is_joined = random.random() < self.settings.join
                count = random.choice((2, 2, 3, 3, 3, 4, 5)) if is_joined else 1
                pair = group.pop()
                for _ in range(min(count - 1, len(group))):
                    pair = self._join_pair(pair, group.pop(), random, group is phrases)
                yield pair

    def _join_pair(self, first: Pair, second: Pair, random: Random, are_phrases: bool) -> Pair:
        """Two statements may become clauses, since the corpus has few long sentences of its own."""
        connectives = list(self.settings.connectives.items())
        are_statements = all(text.endswith(".") for text in (*first, *second))
        if connectives and are_statements and random.random() < 0.6:
            source, target = random.choice(connectives)
            return (
                first[0][:-1] + source + _to_clause(*second),
                first[1][:-1] + target + _to_clause(*second[::-1]),
            )
        separators = ((" ", ""), (", ", "、"))[are_phrases]
        source, target = (
            a + separators[bool(_UNSPACED.search(a))] + b
            for a, b in zip(first, second, strict=True)
        )
        return source, target

    def _vary_typing(self, pair: Pair, random: Random) -> Pair:
        source, target = pair
        if random.random() < self.settings.careless:
            source = source.rstrip(".!?") or source
        if random.random() < self.settings.careless / 2:
            source = self._normalize_source(source.lower())
        return source, target
