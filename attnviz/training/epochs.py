"""From weighted corpora to epochs of batches."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from random import Random
from typing import Any, cast

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from attnviz.data.corpus import Corpus, Pair
from attnviz.models.model import Model
from attnviz.models.tokenizer import SentencePieceTokenizer
from attnviz.training.augment import Augmenter
from attnviz.training.batches import Batch, PackedBatches, RaggedIds, pack_batches
from attnviz.training.piece_dropout import PieceDropout
from attnviz.training.recipe import Recipe

WORKER_COUNT = 2  # processes that build epochs while a GPU trains


@dataclass(frozen=True)
class WeightedCorpus:
    corpus: Corpus
    weights: tuple[float, float] = (1.0, 1.0)  # passes per epoch: main phase, final phase


class EpochDataset(Dataset[PackedBatches]):
    """Indexed by (phase, epoch). An epoch depends only on those and the seed, so a run resumes."""

    def __init__(self, model: Model, recipe: Recipe, corpora: Sequence[WeightedCorpus]) -> None:
        self.model, self.corpora = model, corpora
        self._source, self._target = (
            cast(SentencePieceTokenizer, t) for t in (model.source, model.target)
        )
        self._pairs: list[list[Pair]] = []
        seen, token_count = set[Pair](), 0.0
        for weighted in corpora:
            lengths = self.normalize_corpus(weighted.corpus)
            pairs = [(pair, length) for pair, length in lengths if pair not in seen]
            seen.update(pair for pair, _ in pairs)
            self._pairs.append([pair for pair, _ in pairs])
            token_count += weighted.weights[0] * sum(length for _, length in pairs)
        self.pair_count = sum(map(len, self._pairs))
        self.schedule = recipe.schedule.fit_to_corpus(int(token_count), model.device.type == "cuda")
        self._augmenter = Augmenter(seen, recipe.augmentation, self._source.normalize)
        self._dropout = PieceDropout(self._source.list_pieces(), recipe.augmentation.piece_dropout)

    def normalize_corpus(self, corpus: Corpus) -> list[tuple[Pair, int]]:
        """Each pair with its target's token count. Rows over the model's limits are reported."""
        pairs = [(self._source.normalize(s), self._target.normalize(t)) for s, t in corpus.pairs]
        sources, targets = self._encode_pairs(pairs)
        fits = self._check_lengths(sources, targets)
        long_lines = {row.line for row, fit in zip(corpus.rows, fits, strict=True) if not fit}
        corpus.filter_rows(
            lambda row: (
                self.model.find_length_error(row.source, row.target)
                if row.line in long_lines
                else None
            )
        )
        return list(compress(zip(pairs, map(len, targets), strict=True), fits))

    def count_target_pieces(self) -> Tensor:
        """[vocab]: how often each piece occurs in the corpora's targets."""
        targets = self._target.encode_normalized([t for pairs in self._pairs for _, t in pairs])
        ids = torch.from_numpy(RaggedIds.from_rows(targets).ids)
        return ids.bincount(minlength=len(self._target)).to(self.model.device)

    def make_dev_batches(self, dev: Sequence[Corpus]) -> list[Batch]:
        pairs = [pair for corpus in dev for pair, _ in self.normalize_corpus(corpus)]
        sources, targets = map(RaggedIds.from_rows, self._encode_pairs(pairs))
        return pack_batches(sources, targets, self.schedule.batch_tokens).unpack(self.model.device)

    def __getitem__(self, key: tuple[int, int]) -> PackedBatches:
        phase, epoch = key
        random, selected = Random(f"{self.schedule.seed} {phase} {epoch}"), list[Pair]()
        for weighted, pairs in zip(self.corpora, self._pairs, strict=True):
            passes, remainder = divmod(round(weighted.weights[phase] * len(pairs)), len(pairs) or 1)
            selected += pairs * passes + random.sample(pairs, remainder)
        rows = self._encode_pairs(self._augmenter.augment(selected, random))
        fits = self._check_lengths(*rows)  # joined pairs can exceed the limits
        if not any(fits):
            rows, fits = self._encode_pairs(selected), [True] * len(selected)
        sources, targets = (RaggedIds.from_rows(list(compress(side, fits))) for side in rows)
        generator = np.random.default_rng(random.getrandbits(64))
        sources = self._dropout.split_tokens(sources, self.model.config.max_source, generator)
        return pack_batches(sources, targets, self.schedule.batch_tokens)

    def iterate_epochs(self, phase: int, first_epoch: int) -> Iterator[list[Batch]]:
        """Endless, with each epoch's batches shuffled. For a GPU, prefetching starts at once."""
        keys = ((phase, epoch) for epoch in count(first_epoch))
        packed: Iterator[PackedBatches] = map(self.__getitem__, keys)
        # Only a forked worker needs no `if __name__ == "__main__"` in the caller's script.
        if self.model.device.type == "cuda" and sys.platform == "linux":
            options: dict[str, Any] = {"multiprocessing_context": "fork", "prefetch_factor": 1}
            options |= {"num_workers": WORKER_COUNT, "collate_fn": lambda epoch: epoch}
            packed = iter(DataLoader(self, batch_size=None, sampler=keys, **options))

        def shuffle_batches(epoch: int, batches: PackedBatches) -> list[Batch]:
            unpacked = batches.unpack(self.model.device)
            return Random(f"{self.schedule.seed} {epoch}").sample(unpacked, len(unpacked))

        return map(shuffle_batches, count(first_epoch), packed)

    def _encode_pairs(self, pairs: Sequence[Pair]) -> tuple[list[list[int]], list[list[int]]]:
        sources, targets = zip(*pairs, strict=True)
        return self._source.encode_normalized(sources), self._target.encode_normalized(targets)

    def _check_lengths(self, sources: list[list[int]], targets: list[list[int]]) -> list[bool]:
        config = self.model.config
        return [
            len(source) <= config.max_source and len(target) <= config.max_length
            for source, target in zip(sources, targets, strict=True)
        ]
