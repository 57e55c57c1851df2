"""A network with its tokenizers and settings."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import torch

from attnviz.errors import InputError
from attnviz.models.backends.base import Backend
from attnviz.models.config import ModelConfig, ModelInfo, RecurrentConfig
from attnviz.models.constraints import GenerationConstraints
from attnviz.models.forward import get_device
from attnviz.models.interface import Network, Tokenizer
from attnviz.models.multilingual import Languages, format_language_prefix, split_language_prefix
from attnviz.models.recurrent import Recurrent
from attnviz.models.tokenizer import DEFAULT_CONSTRAINTS
from attnviz.models.transformer import Transformer
from attnviz.trace.pieces import Piece
from attnviz.trace.types import Capabilities


def build_network(config: ModelConfig) -> Network:
    """With random weights."""
    if isinstance(config.network, RecurrentConfig):
        return Recurrent(config.network)
    return Transformer.from_config(config.network, max(config.max_source, config.length_limit))


@dataclass(frozen=True, repr=False)
class Model:
    """Safe to share between threads: decoding changes nothing here."""

    name: str
    config: ModelInfo
    backend: Backend
    source: Tokenizer
    target: Tokenizer
    constraints: GenerationConstraints = DEFAULT_CONSTRAINTS
    nbytes: int = 0  # of its weights in float32; set when it is loaded
    fingerprint: str = ""  # identifies the stored weights; set when it is loaded
    languages: Languages | None = None  # of a multilingual translator

    @property
    def network(self) -> Network:
        """An ordinary `nn.Module`. Decoding follows its hooks and any update of its weights."""
        return self.backend.network

    @property
    def architecture(self) -> Network:
        """For reading the network's shape, without loading a large model's intact weights."""
        return self.backend.resident_network

    @property
    def capabilities(self) -> Capabilities:
        return self.architecture.capabilities

    @property
    def device(self) -> torch.device:
        return get_device(self.get_inference_network())

    def get_inference_network(self) -> Network:
        return self.backend.select_network()

    @cached_property
    def get_piece(self) -> Callable[[int], Piece]:
        """An output token by its id. Each is made once."""
        return cache(self.target.get_piece)

    @property
    def scores(self) -> tuple[str, ...]:
        """The score functions on offer. The first is the default."""
        return self.architecture.trained_scores + self.architecture.untrained_scores

    def choose_score(self, score: str | None) -> str:
        """The default if `score` is None. A model with no attention has the empty name."""
        if score and score not in self.scores:
            advice = (
                f"Choose from {', '.join(self.scores)}." if self.scores else "It has no attention."
            )
            if not self.scores and self.capabilities.cross_attention:
                advice = "It computes its own attention."
            raise InputError(f"{self.name} has no score function {str(score)[:40]!r}. {advice}")
        return score or next(iter(self.scores), "")

    def split_prefix(self, text: str) -> tuple[str, str]:
        """The task prefix that `text` starts with, if any, and the rest."""
        if self.languages:
            names, rest = split_language_prefix(text)
            codes = names and map(self.languages.find_code, names)
            return format_language_prefix(*codes) if codes else "", rest
        for prefix in self.config.prefixes:
            if text.lstrip().lower().startswith(prefix.rstrip().lower()):
                return prefix, text.lstrip()[len(prefix.rstrip()) :].lstrip()
        return "", text

    def select_languages(self, text: str) -> "Model":
        """With the tokenizers and constraints of the languages that the prefix of `text` names."""
        codes, _ = split_language_prefix(self.split_prefix(text)[0])
        if not (codes and self.languages):
            return self
        constraints = self.languages.force_language(self.constraints, codes[1])
        return replace(
            self,
            source=self.languages.make_source_tokenizer(codes[0]),
            target=self.languages.make_target_tokenizer(constraints),
            constraints=constraints,
        )

    def specialize(self, text: str, source_ids: Sequence[int]) -> "Model":
        """For decoding one source. A decoder-only model starts from its prompt's last token."""
        if not self.capabilities.decoder_only:
            return self.select_languages(text)
        *context, start = source_ids
        constraints = replace(self.constraints, start=start, context=tuple(context))
        return replace(self, constraints=constraints)

    def find_length_error(self, source: str, target: str = "") -> str | None:
        """Why this row of a corpus is beyond the model's limits, if it is."""
        for name, length, limit in (
            ("source", len(self.source.encode_ids(source)), self.config.max_source),
            ("target", len(self.target.encode_ids(target)), self.config.max_length),
        ):
            if length > limit:
                return f"its {name} has {length:,} tokens and the model's limit is {limit:,}"
        return None

    def __repr__(self) -> str:
        return f"<Model {self.name} on {self.device}>"
