"""Subword regularization: split random tokens in two, like BPE-dropout (Provilkov et al. 2020).

SentencePiece's own sampling draws from a global generator, so a resumed run could not repeat it.
"""

from collections.abc import Sequence

import numpy as np

from attnviz.models.tokenizer import END, PAD
from attnviz.training.batches import RaggedIds


class PieceDropout:
    def __init__(self, pieces: Sequence[str], probability: float) -> None:
        self.probability = probability
        ids = {piece: id_ for id_, piece in enumerate(pieces) if id_ > END}
        self._halves = np.full((len(pieces), 2), PAD)  # [vocab, 2]; PAD if the piece has no split
        for piece, id_ in ids.items():
            cuts = [i for i in range(1, len(piece)) if piece[:i] in ids and piece[i:] in ids]
            if cuts:
                cut = min(cuts, key=lambda index: abs(2 * index - len(piece)))
                self._halves[id_] = ids[piece[:cut]], ids[piece[cut:]]

    def split_tokens(
        self, rows: RaggedIds, max_length: int, generator: np.random.Generator
    ) -> RaggedIds:
        """A row that would exceed `max_length` stays unchanged."""
        halves, starts = self._halves[rows.ids], rows.lengths.cumsum() - rows.lengths
        is_split = (generator.random(len(rows.ids)) < self.probability) & (halves[:, 0] != PAD)
        lengths = rows.lengths + np.add.reduceat(is_split, starts, dtype=np.int64)
        is_split &= np.repeat(lengths <= max_length, rows.lengths)
        halves[~is_split, 0], halves[~is_split, 1] = rows.ids[~is_split], PAD
        return RaggedIds(
            halves[halves != PAD], np.where(lengths <= max_length, lengths, rows.lengths)
        )
