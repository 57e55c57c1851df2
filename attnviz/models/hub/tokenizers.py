"""A checkpoint's own tokenizer, with its exact ids and readable labels."""

import hashlib
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import tokenizers
from sentencepiece import SentencePieceProcessor

from attnviz.errors import InputError
from attnviz.models.hub.download import DOWNLOAD_ADVICE, TOKENIZER_FILES, VOCABULARIES, read_json
from attnviz.models.hub.mapping import Config
from attnviz.trace.pieces import Piece
from attnviz.utils.files import get_cache_path, report_read_errors, write_atomic

_PARTIAL = "\ufffd"  # what some bytes of a character decode to
_PLACEHOLDER = re.compile(r"<extra_id_\d+>|<mask>|\[MASK\]")  # special tokens that stand for words
Span = tuple[int, int, int]  # a token's id, and where its characters start and stop


class HubTokenizer(ABC):
    size: int
    unknown: int | None
    specials: dict[int, str]

    @abstractmethod
    def find_spans(self, text: str) -> Iterator[Span]: ...

    @abstractmethod
    def decode_surface(self, ids: Sequence[int]) -> str:
        """The text that these ids add to a text, with the space before it if there is one."""

    def __len__(self) -> int:
        return self.size

    def encode_ids(self, text: str) -> list[int]:
        return [id_ for id_, _, _ in self.list_spans(text)]

    def list_spans(self, text: str) -> list[Span]:
        return list(self.find_spans(_replace_surrogates(text)))

    def encode(self, text: str) -> tuple[Piece, ...]:
        text, pieces, offset = _replace_surrogates(text), list[Piece](), 0
        for id_, start, stop in self.find_spans(text):
            piece = self.get_piece(id_)
            if piece.text or piece.stand_in:  # not a bare space, whose span is unreliable
                span_text, before = text[max(start, offset) : stop], text[offset:start]
                if not piece.special:
                    starts = offset == 0 or span_text[:1].isspace() or any(map(str.isspace, before))
                    # Later bytes of a character show that character, but add no text.
                    piece = replace(
                        piece,
                        text=span_text.strip(),
                        starts_word=starts,
                        stand_in=text[start:stop].strip(),
                    )
                offset = max(offset, stop)
            pieces.append(piece)
        return tuple(pieces)

    def get_piece(self, id_: int, before: Sequence[int] = ()) -> Piece:
        """With the ids `before` it, the last bytes of a character carry that character."""
        if id_ in self.specials:
            text, unknown = self.specials[id_], id_ == self.unknown
            is_word = unknown or bool(_PLACEHOLDER.fullmatch(text))
            return Piece(id_, text, is_word, special=not is_word, unknown=unknown)
        surface = self.decode_surface([id_])
        if not surface:  # the network's vocabulary may be padded beyond the tokenizer's
            return Piece(id_, f"<unused {id_}>", special=True)
        stand_in, starts = "…" * (_PARTIAL in surface), surface[0].isspace()
        if stand_in:
            earlier = self.decode_surface(before[-3:]).rstrip(_PARTIAL)
            surface = self.decode_surface([*before[-3:], id_])[len(earlier) :].strip(_PARTIAL)
        line_breaks = surface[len(surface.rstrip()) :].count("\n")
        text = " ".join(surface.split())
        return Piece(id_, text, starts, stand_in=stand_in, line_breaks=line_breaks)


def _replace_surrogates(text: str) -> str:
    return text.encode(errors="replace").decode()  # half a surrogate pair becomes "?"


class FastTokenizer(HubTokenizer):
    """Anything that the `tokenizers` library reads."""

    def __init__(self, tokenizer: tokenizers.Tokenizer, add_special_tokens: bool = True) -> None:
        self._add_special_tokens = add_special_tokens
        tokenizer.no_truncation()
        tokenizer.no_padding()
        self.tokenizer, self.size = tokenizer, tokenizer.get_vocab_size()
        added = tokenizer.get_added_tokens_decoder()
        self.specials = {id_: token.content for id_, token in added.items() if token.special}
        self.unknown = next((i for i, t in self.specials.items() if t in ("<unk>", "[UNK]")), None)
        # Decoders treat a text's first token specially, so each is decoded after an ordinary one.
        ordinary = (i for i in range(self.size) if tokenizer.decode([i]).isalnum())
        self._anchor = next(ordinary, 0)
        self._skip = len(tokenizer.decode([self._anchor]))

    def find_spans(self, text: str) -> Iterator[Span]:
        encoding = self.tokenizer.encode(text, add_special_tokens=self._add_special_tokens)
        return ((id_, *span) for id_, span in zip(encoding.ids, encoding.offsets, strict=True))

    def decode_surface(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode([self._anchor, *ids])[self._skip :])


class MarianTokenizer(HubTokenizer):
    """A SentencePiece model, with Marian's own numbering of its pieces."""

    def __init__(self, model: Path, vocabulary_path: Path, added: dict[str, int]) -> None:
        with report_read_errors(model, DOWNLOAD_ADVICE):
            self._processor = SentencePieceProcessor(model_proto=model.read_bytes())
        with report_read_errors(vocabulary_path, DOWNLOAD_ADVICE):
            self._ids: dict[str, int] = read_json(vocabulary_path) | added
            self._end, self.unknown = self._ids["</s>"], self._ids["<unk>"]
        self._pieces = {id_: piece for piece, id_ in self._ids.items()}
        self.size = len(self._ids)
        self.specials = {self._ids[t]: t for t in ("</s>", "<unk>", "<pad>") if t in self._ids}
        self._atomic_tokens = sorted({*self.specials.values(), *added}, key=len, reverse=True)
        # An added token is a word of its own.
        self._pieces |= {id_: f"▁{token}" for token, id_ in added.items()}

    def find_spans(self, text: str) -> Iterator[Span]:
        offset = 0
        for part in filter(
            None, re.split(f"({'|'.join(map(re.escape, self._atomic_tokens))})", text)
        ):
            # A special or added token, or a language code such as >>fra<<, is one token.
            atomic_token = part if part in self._atomic_tokens else re.match(r"(>>.*?<<)?", part)[0]  # type: ignore[index]
            if atomic_token:
                yield self._get_id(atomic_token), offset, offset + len(atomic_token)
            rest = self._processor.encode(part[len(atomic_token) :], return_type="offset_mapping")
            for piece, (start, stop) in zip(rest["pieces"], rest["offsets"], strict=True):
                yield (
                    self._get_id(piece),
                    offset + len(atomic_token) + start,
                    offset + len(atomic_token) + stop,
                )
            offset += len(part)
        yield self._end, offset, offset

    def decode_surface(self, ids: Sequence[int]) -> str:
        return "".join(self._pieces.get(id_, "") for id_ in ids).replace("▁", " ")

    def _get_id(self, piece: str) -> int:
        return self._ids.get(piece, self._ids["<unk>"])


def find_vocabulary(directory: Path) -> Path:
    """The first vocabulary file. A byte-level tokenizer has only its settings."""
    for name in VOCABULARIES:
        if (directory / name).is_file():
            return directory / name
    path = directory / "tokenizer_config.json"
    if path.is_file() and read_json(path).get("tokenizer_class") == "ByT5Tokenizer":
        return path
    raise InputError(
        f"{directory / VOCABULARIES[0]} is missing. Save the model's tokenizer beside it with "
        "tokenizer.save_pretrained(directory)."
    )


def read_tokenizer(directory: Path, kind: str, target: bool = False) -> HubTokenizer:
    """`kind` is the `model_type` of the network that the tokenizer feeds."""
    path = directory / "tokenizer_config.json"
    settings = read_json(path) if path.is_file() else {}
    if kind == "marian":
        separate = target and (directory / "target_vocab.json").is_file()
        vocabulary_path = directory / ("target_vocab.json" if separate else "vocab.json")
        model = directory / ("target.spm" if target else "source.spm")
        return MarianTokenizer(model, vocabulary_path, _read_added_tokens(directory, settings))
    with report_read_errors(find_vocabulary(directory), DOWNLOAD_ADVICE):
        tokenizer = tokenizers.Tokenizer.from_str(_convert_tokenizer(directory, kind))
    tokenizer.encode_special_tokens = bool(settings.get("split_special_tokens"))
    return FastTokenizer(tokenizer)


def _read_added_tokens(directory: Path, settings: Config) -> dict[str, int]:
    path = directory / "added_tokens.json"
    added = settings.get("added_tokens_decoder", {})
    legacy_tokens = read_json(path) if path.is_file() else {}
    return legacy_tokens | {token["content"]: int(id_) for id_, token in added.items()}


def _convert_tokenizer(directory: Path, kind: str) -> str:
    """The tokenizer that `transformers` builds from these files and their settings, as JSON.

    Importing `transformers` takes seconds, so the result is cached.
    """
    paths = sorted(directory / name for name in TOKENIZER_FILES if (directory / name).is_file())
    key = repr((kind, version("transformers"), [path.name for path in paths])).encode()
    digest = hashlib.sha256(b"".join([key, *map(Path.read_bytes, paths)])).hexdigest()
    cached = get_cache_path(f"tokenizer-{digest}.json")
    with suppress(OSError):
        return cached.read_text(encoding="utf-8")
    from transformers import AutoConfig, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(
        directory, config=AutoConfig.for_model(kind), local_files_only=True, trust_remote_code=False
    )
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"The tokenizer_class {type(tokenizer).__name__} is not supported.")
    content: str = tokenizer.backend_tokenizer.to_str()
    with suppress(InputError):
        write_atomic(cached, content.encode())
    return content
