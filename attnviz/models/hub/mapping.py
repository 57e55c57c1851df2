"""Helpers shared by the weight mappings of all families."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attnviz.models.shape import TransformerShape

Config = dict[str, Any]  # a checkpoint's config.json
TIED_EMBEDDING_KEYS = (
    "shared.weight",
    "encoder.embed_tokens.weight",
    "decoder.embed_tokens.weight",
    "lm_head.weight",
)


class WeightMapper:
    """Moves tensors from `checkpoint_state` to `model_state`, renaming their keys."""

    def __init__(self, checkpoint_state: dict[str, Tensor]) -> None:
        self.checkpoint_state, self.model_state = checkpoint_state, dict[str, Tensor]()

    def get_tied(self, *names: str) -> Tensor:
        """Tied weights are saved under only one of their names."""
        return self.checkpoint_state[
            next((name for name in names if name in self.checkpoint_state), names[0])
        ]

    def move(self, model_key: str, *checkpoint_keys: str) -> None:
        """A layer's weight and any bias. Several layers are stacked into one."""
        for part in ("weight", "bias"):
            if part == "weight" or f"{checkpoint_keys[0]}.bias" in self.checkpoint_state:
                tensors = [self.checkpoint_state.pop(f"{name}.{part}") for name in checkpoint_keys]
                self.model_state[f"{model_key}.{part}"] = (
                    torch.cat(tensors) if len(tensors) > 1 else tensors[0]
                )

    def move_attention(self, model_key: str, query: str, key: str, value: str, output: str) -> None:
        if model_key.endswith("self_attention"):
            self.move(f"{model_key}.query_key_value", query, key, value)
        else:
            self.move(f"{model_key}.query", query)
            self.move(f"{model_key}.key_value", key, value)
        self.move(f"{model_key}.output", output)


# (parse_shape, map_weights)
Family = tuple[
    Callable[[Config], TransformerShape], Callable[[WeightMapper, Config, TransformerShape], None]
]
