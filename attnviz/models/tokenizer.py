"""Text to pieces and back, with SentencePiece."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import accumulate, pairwise

from sentencepiece import SentencePieceProcessor

from attnviz.models.config import ModelConfig
from attnviz.models.constraints import GenerationConstraints
from attnviz.text.casing import Truecaser, lowercase, titlecase
from attnviz.text.normalization import clean_text, fold_text, remove_stray_spaces
from attnviz.text.scripts import UNSPACED_LANGUAGES
from attnviz.trace.pieces import Piece

PAD, UNKNOWN, START, END = range(4)
DEFAULT_CONSTRAINTS = GenerationConstraints(START, (END,), banned=((PAD,), (START,)))
_SPACE = "▁"
Normalizer = Callable[[str], str]


class SentencePieceTokenizer:
    """One side of a model that attnviz trained. Every encoded text ends with the end token."""

    def __init__(
        self,
        vocabulary: bytes,
        config: ModelConfig,
        normalizer: Normalizer,
        side: int,
        spellings: Sequence[str] = (),
    ) -> None:
        """`side` is 0 for the source and 1 for the target. `normalizer` may change the case of
        letters and drop spaces, and nothing else."""
        self._processor = SentencePieceProcessor(model_proto=vocabulary)
        self._normalizer, self._characters = normalizer, config.unit == "character"
        self.clean = fold_text if config.format_version == 1 else clean_text
        self._spellings = spellings
        self._prefix = get_text_prefixes(config)[side]

    def __len__(self) -> int:
        return int(self._processor.get_piece_size())

    def encode_ids(self, text: str) -> list[int]:
        return [*self._processor.encode(self._prefix + self.normalize(text)), END]

    def normalize(self, text: str) -> str:
        return self._normalizer(self.clean(text))

    def encode_normalized(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids of many results of `normalize`, in one call."""
        return self._processor.encode([self._prefix + text for text in texts], add_eos=True)

    @cached_property
    def _known_words(self) -> frozenset[str]:
        return frozenset(map(str.lower, self._spellings))

    def has_spelling(self, word: str) -> bool:
        """Whether the corpus had every run of letters in `word`. True if it is not recorded."""
        parts = re.findall(r"[^\W\d_]+", word.lower())
        return not self._spellings or self._known_words.issuperset(parts)

    def list_pieces(self) -> list[str]:
        """Each id's piece, with SentencePiece's mark for a space."""
        return self._processor.id_to_piece(list(range(len(self))))

    def encode(self, text: str) -> tuple[Piece, ...]:
        """The pieces that the model reads, each labelled with the characters that were typed."""
        words = self.clean(text).split()
        # Offsets count only characters other than spaces, which are the same typed and as read.
        typed, word_starts = "".join(words), set(accumulate(map(len, words), initial=0))
        read = self._prefix + self._normalizer(" ".join(words))
        surfaces = self._processor.encode(read, out_type=str)
        offsets = accumulate((len(surface.replace(_SPACE, "")) for surface in surfaces), initial=0)
        pieces = []
        for id_, (start, end) in zip(self._processor.encode(read), pairwise(offsets), strict=True):
            pieces.append(
                replace(
                    self.get_piece(id_), text=typed[start:end], starts_word=start in word_starts
                )
            )
            word_starts.discard(start)
        return (*pieces, self.get_piece(END))

    def get_piece(self, id_: int, before: Sequence[int] = ()) -> Piece:
        surface: str = self._processor.id_to_piece(id_)
        return Piece(
            id_,
            surface.lstrip(_SPACE),
            starts_word=surface.startswith(_SPACE),
            special=self._processor.is_control(id_),
            unknown=id_ == UNKNOWN,
            character=self._characters,
        )


def make_normalizers(
    config: ModelConfig, spellings: Sequence[str]
) -> tuple[Normalizer, Normalizer]:
    """How the model reads a clean source and a clean target."""
    truecaser = Truecaser(spellings, capitalize_first=config.normalise != "usualcase")
    normalizers: dict[str, tuple[Normalizer, Normalizer]] = {
        "clean": (str, str),
        "lowercase": (lowercase, str),
        "truecase": (lambda text: truecaser(remove_stray_spaces(text)), remove_stray_spaces),
        "usualcase": (lambda text: truecaser(remove_stray_spaces(text)), str),
        # A copy gate copies pieces as they are, so the source must be capitalised like a title.
        "titlecase": (lambda text: titlecase(truecaser(remove_stray_spaces(text))), titlecase),
    }
    return normalizers[config.normalise]


def make_tokenizers(
    config: ModelConfig, vocabulary: bytes, spellings: Sequence[str]
) -> tuple[SentencePieceTokenizer, SentencePieceTokenizer]:
    """The source's and the target's."""
    source, target = (
        SentencePieceTokenizer(vocabulary, config, reader, side, () if side else spellings)
        for side, reader in enumerate(make_normalizers(config, spellings))
    )
    return source, target


def has_dummy_prefix(config: ModelConfig) -> bool:
    """Whether SentencePiece itself puts a space before each text."""
    return config.unit == "subword" and UNSPACED_LANGUAGES.isdisjoint(config.languages or ())


def get_text_prefixes(config: ModelConfig) -> list[str]:
    """A space for a side that needs one and gets no dummy prefix. An unspaced language gets none,
    or its outputs would start with a token that is only a space."""
    if config.unit == "character" or has_dummy_prefix(config):
        return ["", ""]
    return ["" if language in UNSPACED_LANGUAGES else " " for language in config.languages or ()]
