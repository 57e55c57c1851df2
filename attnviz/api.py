"""`attnviz.load` and `wrap_model`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from attnviz.analysis.head_calibration import calibrate_heads, with_calibrated_heads
from attnviz.models.config import ModelConfig
from attnviz.models.hub.download import Progress
from attnviz.models.loading import load_model
from attnviz.models.model import Model
from attnviz.models.wrapping import is_transformers_model, wrap_function, wrap_transformers_model


def load(name: str | Path, device: str = "auto", progress: Progress | None = None) -> Model:
    """Load a bundled model by name, a directory by path, or a Hugging Face model by id."""
    model, directory = load_model(name, device, progress)
    has_heads = isinstance(model.config, ModelConfig)  # the trainer stores them
    return model if has_heads else with_calibrated_heads(model, directory)


def wrap_model(
    forward: Any,
    source_vocabulary: Any = None,
    target_vocabulary: Any = None,
    start_id: int = 1,
    end_id: int = 2,
    *,
    name: str = "wrapped",
    device: str | None = None,
) -> Model:
    """A model from a function, or from a `transformers` model and its tokenizer.

    `forward(source_ids [1, source], target_ids [row, target])` returns logits, [row, target,
    vocab], and attention, [row, target, source]. A vocabulary is a list of tokens or a tokenizer;
    the target's defaults to the source's. `start_id`, `end_id` and `device`, which receives the
    ids, apply only to a function.
    """
    pair = source_vocabulary, source_vocabulary if target_vocabulary is None else target_vocabulary
    if not is_transformers_model(forward):
        return wrap_function(name, forward, pair, start_id, end_id, device)
    model = wrap_transformers_model(name, forward, pair)
    return replace(model, config=calibrate_heads(model))
