"""A tokenizer object of `transformers` as one side of a model, with any chat template."""

import copy
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from threading import Lock
from typing import Any

import tokenizers

from attnviz.errors import InputError
from attnviz.models.hub.tokenizers import FastTokenizer, HubTokenizer, Span
from attnviz.trace.pieces import Piece

_MARKER = "attnviz-message"  # locates the user's text in a rendered template
_MAX_SKIPPED_CHARACTERS = 8  # between two tokens, besides spaces; a normalizer may drop some


class PythonTokenizer(HubTokenizer):
    """One without a `tokenizers` backend gives no offsets, so each token's text is searched for."""

    def __init__(self, tokenizer: Any, is_target: bool, add_special_tokens: bool) -> None:
        self._tokenizer, self._lock = copy.deepcopy(tokenizer), Lock()
        # A multilingual tokenizer has one vocabulary, and its target mode needs a language.
        has_target_mode = is_target and not hasattr(tokenizer, "src_lang")
        self._argument = "text_target" if has_target_mode else "text"
        self._add_special_tokens = add_special_tokens
        self.size, self.unknown = len(tokenizer), tokenizer.unk_token_id
        self.specials = {i: tokenizer.convert_ids_to_tokens(i) for i in tokenizer.all_special_ids}
        self._is_byte_level = type(tokenizer).__name__ == "ByT5Tokenizer"
        if not (self._is_byte_level or any("▁" in token for token in tokenizer.get_vocab())):
            raise InputError(
                f"The tokenizer_class {type(tokenizer).__name__} is not supported: it has neither "
                "a tokenizer.json nor a SentencePiece model."
            )

    def find_spans(self, text: str) -> Iterator[Span]:
        with self._lock:  # encoding a target switches the tokenizer's mode
            options = {self._argument: text, "add_special_tokens": self._add_special_tokens}
            ids = self._tokenizer(**options, verbose=False).input_ids
        offset = 0
        for id_ in ids:
            surface = self.specials.get(id_) or self.decode_surface([id_]).strip()
            pattern = rf"\s*.{{0,{_MAX_SKIPPED_CHARACTERS * (id_ not in self.specials)}}}?"
            match = re.compile(f"{pattern}({re.escape(surface)})", re.I).match(text, offset)
            start, offset = match.span(1) if match else (offset, offset)
            yield id_, start, offset

    def encode(self, text: str) -> tuple[Piece, ...]:
        """A token that normalization has changed is not found, and keeps its own text."""
        pieces = super().encode(text)
        return tuple(
            p if p.text else self.get_piece(p.id, [q.id for q in pieces[:i][-3:]])
            for i, p in enumerate(pieces)
        )

    def decode_surface(self, ids: Sequence[int]) -> str:
        known_ids = [id_ for id_ in ids if id_ < len(self._tokenizer) and id_ not in self.specials]
        tokens = "".join(self._tokenizer.convert_ids_to_tokens(known_ids))
        if self._is_byte_level:
            return tokens.encode("latin-1", "replace").decode(errors="replace")
        return tokens.replace("▁", " ")


def adapt_tokenizer(
    tokenizer: Any, is_target: bool = False, add_special_tokens: bool = True
) -> HubTokenizer:
    """`tokenizer` is one of `transformers` or of `tokenizers`, and is not modified."""
    backend = getattr(tokenizer, "backend_tokenizer", tokenizer)
    if not isinstance(backend, tokenizers.Tokenizer):
        return PythonTokenizer(tokenizer, is_target, add_special_tokens)
    backend = tokenizers.Tokenizer.from_str(backend.to_str())
    backend.encode_special_tokens = bool(getattr(tokenizer, "split_special_tokens", False))
    return FastTokenizer(backend, add_special_tokens)


class ChatTokenizer:
    """Encodes a text as the user's only message. The template's tokens are marked as special."""

    def __init__(self, tokenizer: Any, plain: HubTokenizer) -> None:
        """`plain` adds no special tokens, since the template holds them."""
        self._tokenizer, self._plain = tokenizer, plain
        if _MARKER not in self._render(_MARKER):
            raise InputError("This model's chat_template leaves out the user's message.")

    def _render(self, text: str) -> str:
        messages = [{"role": "user", "content": text}]
        try:
            return str(
                self._tokenizer.apply_chat_template(
                    messages, tokenize=False, add_generation_prompt=True
                )
            )
        except Exception as error:  # a template may raise anything
            raise InputError(f"This model's chat_template failed: {str(error)[:200]}") from None

    def __len__(self) -> int:
        return len(self._plain)

    def encode_ids(self, text: str) -> list[int]:
        return self._plain.encode_ids(self._render(text))

    def encode(self, text: str) -> tuple[Piece, ...]:
        prompt, (before, _, after) = self._render(text), self._render(_MARKER).partition(_MARKER)
        first, last = len(before), len(prompt) - len(after)
        spans, pieces = self._plain.list_spans(prompt), self._plain.encode(prompt)
        return tuple(
            replace(piece, special=True) if stop <= first or start >= last else piece
            for piece, (_, start, stop) in zip(pieces, spans, strict=True)
        )

    def get_piece(self, id_: int, before: Sequence[int] = ()) -> Piece:
        return self._plain.get_piece(id_, before)
