"""What a hub model says of itself, whichever backend runs it."""

import hashlib
from operator import add

from torch import nn

from attnviz.limits import MAX_LENGTH, MAX_SOURCE
from attnviz.models.config import ModelInfo
from attnviz.models.hub import generation
from attnviz.models.hub.mapping import Config
from attnviz.models.hub.samples import ARTICLE, SENTENCES


def compute_fingerprint(network: nn.Module) -> str:
    """Of a sample of every tensor: hashing all of a large model would take seconds."""
    digest = hashlib.sha256()
    for parameter in network.parameters():
        values = parameter.detach().flatten()
        digest.update(values[:: 1 + len(values) // 61].contiguous().cpu().numpy().tobytes())
    return digest.hexdigest()[:12]


def build_model_info(
    config: Config, settings: Config, source_limit: int | None, target_limit: int | None
) -> ModelInfo:
    """For an encoder-decoder. A limit is a side's number of positions, if that is finite."""
    tasks = (config.get("task_specific_params") or {}).values()
    prefixes = [task["prefix"] for task in tasks if task.get("prefix", "").strip()]
    translate = [prefix for prefix in prefixes if prefix.startswith("translate")]
    others = [prefix for prefix in prefixes if prefix not in translate]
    examples = [*map(add, translate, SENTENCES), *(prefix + ARTICLE for prefix in others)]
    is_summarizer = config["model_type"] in ("bart", "encoder-decoder", "pegasus")
    length_limit = min(MAX_LENGTH, target_limit or MAX_LENGTH)
    return ModelInfo(
        description=f"A {config['model_type']} checkpoint.",
        examples=tuple(examples) or ((ARTICLE,) if is_summarizer else SENTENCES),
        prefixes=(*translate, *others),
        set_aside=True,
        max_source=min(MAX_SOURCE, source_limit or MAX_SOURCE),
        max_length=min(length_limit, generation.parse_max_length(settings)),
        length_limit=length_limit,
        strategy=generation.parse_default_strategy(settings),
    )
