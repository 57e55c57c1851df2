"""Translators that select their languages by tokens: mBART, M2M100 and NLLB.

A request names its languages in a task prefix such as "eng_Latn>fra_Latn: ", so that links, traces
and caches carry them with the text. The model reads the language tokens, and never that prefix.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from attnviz.errors import InputError
from attnviz.models.constraints import GenerationConstraints
from attnviz.models.interface import Tokenizer
from attnviz.text.languages import find_language, get_language_name
from attnviz.trace.pieces import Piece

_PREFIX = re.compile(r"\s*(\w+)>(\w+):\s*")
# NLLB names one variety of these macrolanguages, by a code that CLDR may not map to them.
_VARIETIES = {"arb": "ar", "pes": "fa", "swh": "sw", "zsm": "ms", "lvs": "lv", "npi": "ne"}


def format_language_prefix(source: str, target: str) -> str:
    return f"{source}>{target}: "


def split_language_prefix(text: str) -> tuple[tuple[str, str] | None, str]:
    """The source's and the target's code, if `text` starts with them, and the rest."""
    match = _PREFIX.match(text)
    return ((match[1], match[2]), text[match.end() :]) if match else (None, text)


def to_iso_code(code: str) -> str | None:
    """ "fr" for "fr_XX" or "fra_Latn"."""
    language = code.partition("_")[0]
    return _VARIETIES.get(language) or find_language(language)


def describe_language(code: str) -> str:
    iso_code = to_iso_code(code)
    return f"{get_language_name(iso_code)} ({code})" if iso_code else code


@dataclass(frozen=True)
class FramedTokenizer:
    """Puts special tokens before and after those of `plain`."""

    plain: Tokenizer
    before: tuple[int, ...]
    after: tuple[int, ...]

    def __len__(self) -> int:
        return len(self.plain)

    def encode_ids(self, text: str) -> list[int]:
        return [*self.before, *self.plain.encode_ids(split_language_prefix(text)[1]), *self.after]

    def encode(self, text: str) -> tuple[Piece, ...]:
        pieces = self.plain.encode(split_language_prefix(text)[1])
        return (*map(self.get_piece, self.before), *pieces, *map(self.get_piece, self.after))

    def get_piece(self, id_: int, before: Sequence[int] = ()) -> Piece:
        return self.plain.get_piece(id_, before)


@dataclass(frozen=True)
class Languages:
    ids: Mapping[str, int]  # of each code's token
    plain: Tokenizer  # adds no special tokens
    end_id: int
    is_suffix: bool  # the first mBART ends a source with its language, and starts with the target's

    def find_code(self, name: str) -> str:
        """`name` is one of the model's codes, an ISO 639 code, or a language's name."""
        if name in self.ids:
            return name
        iso_code = find_language(name.strip())
        codes = [code for code in self.ids if iso_code and to_iso_code(code) == iso_code]
        if len(codes) == 1:
            return codes[0]
        cause = "has several codes for the" if codes else "has no"
        raise InputError(
            f"This model {cause} language {name[:40]!r}. "
            f"Choose from {', '.join(codes or self.ids)}."
        )

    def make_source_tokenizer(self, code: str) -> FramedTokenizer:
        if self.is_suffix:
            return FramedTokenizer(self.plain, (), (self.end_id, self.ids[code]))
        return FramedTokenizer(self.plain, (self.ids[code],), (self.end_id,))

    def make_target_tokenizer(self, constraints: GenerationConstraints) -> FramedTokenizer:
        first = constraints.forced_first
        return FramedTokenizer(self.plain, () if first is None else (first,), ())

    def force_language(
        self, constraints: GenerationConstraints, code: str
    ) -> GenerationConstraints:
        if self.is_suffix:
            return replace(constraints, start=self.ids[code])
        return replace(constraints, forced_first=self.ids[code])
