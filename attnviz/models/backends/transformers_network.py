"""A `transformers` model behind the `Network` interface."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F
from transformers import DynamicCache, EncoderDecoderCache
from transformers.cache_utils import DynamicLayer
from transformers.modeling_outputs import BaseModelOutput

from attnviz.models.backends.attention_interface import HookedPass, enter_pass
from attnviz.models.hooks import Hooks, Kind, Side
from attnviz.models.interface import Network
from attnviz.models.scores import HEAD_SCORES
from attnviz.trace.types import Capabilities

KeysValues = tuple[tuple[Tensor, Tensor], ...]  # for each layer, [row, head, position, size]


def _build_cache(layers: KeysValues) -> DynamicCache:
    """A new one for each pass, since `transformers` updates it in place. Every layer keeps all of
    its positions: a sliding window is applied by the mask."""
    cache = DynamicCache()
    for keys, values in layers:
        layer = DynamicLayer()
        layer.lazy_initialization(keys, values)
        layer.keys, layer.values = keys, values
        cache.layers.append(layer)
    return cache


def _read_cache(cache: Any) -> KeysValues:
    return tuple((layer.keys, layer.values) for layer in cache.layers)


def _select_rows(layers: KeysValues, rows: Tensor) -> KeysValues:
    return tuple((k.index_select(0, rows), v.index_select(0, rows)) for k, v in layers)


def _report_states(hooks: Hooks, side: Side, hidden_states: Sequence[Tensor]) -> None:
    for layer, states in enumerate(hidden_states[1:]):  # the first is the embeddings
        hooks.on_states(side, layer, states)


@dataclass(frozen=True)
class CachedState:
    source: Tensor  # the encoder's output, or the embedding of a prompt's last token
    mask: Tensor  # [row, source]; false at padding
    source_indices: tuple[int, ...]  # of each row
    self_cache: KeysValues = ()
    cross_cache: KeysValues = ()
    length: int = 0  # tokens fed by `step`

    def select(self, rows: Sequence[int]) -> Self:
        indices = torch.tensor(rows, device=self.mask.device)
        source_indices = tuple(self.source_indices[row] for row in rows)
        state = replace(self, self_cache=_select_rows(self.self_cache, indices))
        if source_indices == self.source_indices:
            return state
        return replace(
            state,
            source=self.source[indices],
            mask=self.mask[indices],
            source_indices=source_indices,
            cross_cache=_select_rows(self.cross_cache, indices),
        )


class TransformersNetwork(Network):
    """`build_network` in `transformers_probe.py` measures the attributes that are declared here."""

    head_counts: dict[Kind, tuple[int, int]]
    trained_formula: str

    def __init__(self, module: Any) -> None:
        super().__init__()
        self.module = module

    @abstractmethod
    def run_decoder_once(self, hooked_pass: HookedPass) -> Tensor:
        """The logits for one arbitrary token."""

    def get_formula(self, score: str) -> str:
        return self.trained_formula if score in self.trained_scores else HEAD_SCORES[score][1]

    def count_heads(self, kind: Kind) -> tuple[int, int]:
        return self.head_counts[kind]

    def compute_lens_logits(self, states: Tensor) -> Tensor:
        """Each family has its own final norm, scale and cap, so the model itself applies them."""
        hooked_pass = HookedPass(Hooks(""), ("decoder",), last_layer_output=states[:, None])
        return self.run_decoder_once(hooked_pass)[:, 0]

    def _make_token(self) -> Tensor:
        return torch.zeros(1, 1, dtype=torch.long, device=self.module.device)


class EncoderDecoderNetwork(TransformersNetwork):
    capabilities = Capabilities(cross_attention=True, self_attention=True)

    def encode(self, source: Tensor, padding: Tensor | None, hooks: Hooks) -> CachedState:
        mask = torch.ones_like(source, dtype=torch.bool) if padding is None else ~padding
        with enter_pass(HookedPass(hooks, ("encoder",), partial(hooks.on_embeddings, "encoder"))):
            output = self.module.get_encoder()(
                input_ids=source, attention_mask=mask.long(), output_hidden_states=True
            )
        _report_states(hooks, "encoder", output.hidden_states)
        return CachedState(output.last_hidden_state, mask, tuple(range(len(source))))

    def step(self, tokens: Tensor, state: CachedState, hooks: Hooks) -> tuple[Tensor, CachedState]:
        cache = EncoderDecoderCache(_build_cache(state.self_cache), _build_cache(state.cross_cache))
        score = HEAD_SCORES[hooks.score][0] if hooks.score in self.untrained_scores else None
        embed = partial(hooks.on_embeddings, "decoder")
        with enter_pass(HookedPass(hooks, ("decoder", "cross"), embed, score)):
            output = self.module(
                encoder_outputs=BaseModelOutput(state.source),
                attention_mask=state.mask.long(),
                decoder_input_ids=tokens,
                cache=cache,
                use_cache=True,
                output_hidden_states=True,
            )
        _report_states(hooks, "decoder", output.decoder_hidden_states)
        return output.logits, replace(
            state,
            self_cache=_read_cache(cache.self_attention_cache),
            cross_cache=_read_cache(cache.cross_attention_cache),
            length=state.length + tokens.shape[1],
        )

    def run_decoder_once(self, hooked_pass: HookedPass) -> Tensor:
        token = self._make_token()
        encoded = BaseModelOutput(self.module.get_encoder()(input_ids=token).last_hidden_state)
        with enter_pass(hooked_pass):
            return self.module(encoder_outputs=encoded, decoder_input_ids=token).logits


class DecoderOnlyNetwork(TransformersNetwork):
    """The prompt is the source. Its last token produces the first output token, so the first step
    feeds that token again, in place of whichever start token it is given."""

    capabilities = Capabilities(cross_attention=True, self_attention=True, decoder_only=True)

    def encode(self, source: Tensor, padding: Tensor | None, hooks: Hooks) -> CachedState:
        embeddings: list[Tensor] = []

        def keep_embeddings(computed: Tensor) -> Tensor:
            embeddings.append(hooks.on_embeddings("encoder", computed))
            return embeddings[0]

        cache = DynamicCache()
        # No mask is needed: no token of a prompt attends to the padding that follows it.
        with enter_pass(HookedPass(hooks, ("encoder",), keep_embeddings)):
            output = self.module.base_model(
                input_ids=source,
                attention_mask=torch.ones_like(source),
                cache=cache,
                use_cache=True,
                output_hidden_states=True,
            )
        _report_states(hooks, "encoder", output.hidden_states)

        # Move the padding to the left, so that a sliding window covers no gap before the output.
        (row_count, width), device = source.shape, source.device
        shifts = source.new_zeros(row_count) if padding is None else padding.sum(dim=1)
        positions = torch.arange(width, device=device) - shifts[:, None]
        rows, kept = torch.arange(row_count, device=device), positions[:, :-1] % width
        self_cache = tuple(
            (k[rows[:, None], :, kept].transpose(1, 2), v[rows[:, None], :, kept].transpose(1, 2))
            for k, v in _read_cache(cache)
        )
        last_embedding = embeddings[0][rows, positions[:, -1], None]
        return CachedState(last_embedding, positions >= 0, tuple(range(row_count)), self_cache)

    def step(self, tokens: Tensor, state: CachedState, hooks: Hooks) -> tuple[Tensor, CachedState]:
        def embed_tokens(computed: Tensor) -> Tensor:
            fed = hooks.on_embeddings("decoder", computed)
            return fed if state.length else torch.cat([state.source, fed[:, 1:]], dim=1)

        width, length = state.mask.shape[1], state.length + tokens.shape[1]
        arange = partial(torch.arange, device=tokens.device)
        prompt_lengths = state.mask.sum(dim=1, keepdim=True)
        columns = None if state.mask.all() else (arange(width) - prompt_lengths) % width
        cache = _build_cache(state.self_cache)
        with enter_pass(HookedPass(hooks, ("cross",), embed_tokens, None, width, columns)):
            output = self.module(
                input_ids=tokens,
                attention_mask=F.pad(state.mask.long(), (0, length - 1), value=1),
                position_ids=prompt_lengths - 1 + arange(state.length, length),
                cache=cache,
                use_cache=True,
                output_hidden_states=True,
            )
        _report_states(hooks, "decoder", output.hidden_states)
        return output.logits, replace(state, self_cache=_read_cache(cache), length=length)

    def run_decoder_once(self, hooked_pass: HookedPass) -> Tensor:
        token = self._make_token()
        with enter_pass(hooked_pass):
            return self.module(input_ids=token, attention_mask=torch.ones_like(token)).logits
