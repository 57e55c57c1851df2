"""A vocabulary that is a list of tokens, for text that is split at spaces."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from attnviz.errors import InputError
from attnviz.trace.pieces import Piece

_UNKNOWN_TOKENS = ("<unk>", "[unk]")
_PADDING_TOKENS = ("<pad>", "[pad]")


class WordTokenizer:
    """Adds no start or end token."""

    def __init__(self, name: str, tokens: Sequence[str], special_ids: Collection[int]) -> None:
        self._name, self._tokens, self._special_ids = name, list(tokens), special_ids
        if not self._tokens or not all(isinstance(token, str) for token in self._tokens):
            raise InputError(f"{name} must be a list of strings, one for each token id.")
        self._ids = {token: id_ for id_, token in reversed(list(enumerate(self._tokens)))}
        unknown_ids = (id_ for token, id_ in self._ids.items() if token.lower() in _UNKNOWN_TOKENS)
        self._unknown_id = next(unknown_ids, None)

    def __len__(self) -> int:
        return len(self._tokens)

    def encode_ids(self, text: str) -> list[int]:
        return [piece.id for piece in self.encode(text)]

    def encode(self, text: str) -> tuple[Piece, ...]:
        pieces = []
        for word in text.split():
            if (id_ := self._ids.get(word, self._unknown_id)) is None:
                raise InputError(
                    f"{word[:40]!r} is not in {self._name}, which has no <unk> token. Text is "
                    "split at spaces."
                )
            pieces.append(replace(self.get_piece(id_), text=word))
        return tuple(pieces)

    def get_piece(self, id_: int, before: Sequence[int] = ()) -> Piece:
        token = self._tokens[id_]
        is_special = id_ in self._special_ids or token.lower() in _PADDING_TOKENS
        return Piece(id_, token.strip(), True, is_special, unknown=id_ == self._unknown_id)
