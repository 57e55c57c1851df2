"""The families that run on attnviz's own Transformer. Any other runs on `transformers`."""

from pathlib import Path

from attnviz.models.hub import bart, t5
from attnviz.models.hub.download import read_json
from attnviz.models.hub.mapping import Config, Family
from attnviz.models.layers import ACTIVATIONS

# By the `model_type` in a checkpoint's config.
FAMILIES: dict[str, Family] = {
    "t5": (t5.parse_shape, t5.map_weights),
    "bart": (bart.parse_shape, bart.map_weights),
    "marian": (bart.parse_shape, bart.map_weights),
}
_MARIAN_TOKENIZER_OPTIONS = ("do_lower_case", "split_special_tokens", "sp_model_kwargs")


def find_native_family(directory: Path, config: Config) -> Family | None:
    """None unless the checkpoint is one of `FAMILIES` in its usual form."""
    kind, path = config.get("model_type"), directory / "tokenizer_config.json"
    if kind not in FAMILIES or not config.get("is_encoder_decoder", True):
        return None
    feed_forward = str(config.get("feed_forward_proj", "relu")).removeprefix("gated-")
    activation = config.get("dense_act_fn") or config.get("activation_function") or feed_forward
    tokenizer = read_json(path) if path.is_file() else {}
    has_python_tokenizer = tokenizer.get("tokenizer_class") == "ByT5Tokenizer"
    if kind == "marian":
        added = tokenizer.get("added_tokens_decoder", {}).values()
        has_python_tokenizer = any(map(tokenizer.get, _MARIAN_TOKENIZER_OPTIONS)) or any(
            token.get("single_word") for token in added
        )
    return FAMILIES[kind] if activation in ACTIVATIONS and not has_python_tokenizer else None
