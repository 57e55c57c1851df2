"""T5 and flan-T5: RMS norms first, no biases, relative positions and an unscaled dot product."""

from dataclasses import replace

from attnviz.models.hub.mapping import TIED_EMBEDDING_KEYS, Config, WeightMapper
from attnviz.models.shape import StackShape, TransformerShape


def parse_shape(config: Config) -> TransformerShape:
    feed = config.get("feed_forward_proj", "relu")
    default_activation = "gelu_new" if feed == "gated-gelu" else feed.removeprefix("gated-")
    encoder = StackShape(
        vocab=config["vocab_size"],
        hidden=config["d_model"],
        layers=config["num_layers"],
        heads=config["num_heads"],
        head_size=config["d_kv"],
        feed_forward=config["d_ff"],
        activation=config.get("dense_act_fn", default_activation),
        gated=config.get("is_gated_act", feed.startswith("gated-")),
        positions="relative",
        max_positions=config.get("relative_attention_max_distance", 128),
        buckets=config.get("relative_attention_num_buckets", 32),
        bias=False,
        score="dot",
        norm="rms",
        norm_eps=config.get("layer_norm_epsilon", 1e-6),
        norm_first=True,
        final_norm=True,
    )
    decoder = replace(encoder, layers=config.get("num_decoder_layers") or encoder.layers)
    scaled = config.get("scale_decoder_outputs", config.get("tie_word_embeddings", True))
    return TransformerShape(encoder, decoder, output_scale=encoder.hidden**-0.5 if scaled else 1)


def map_weights(weights: WeightMapper, config: Config, shape: TransformerShape) -> None:
    weights.model_state["output.weight"] = weights.get_tied("lm_head.weight", *TIED_EMBEDDING_KEYS)
    for side, stack in (("encoder", shape.encoder), ("decoder", shape.decoder)):
        weights.model_state[f"{side}.embedding"] = weights.get_tied(*TIED_EMBEDDING_KEYS)
        weights.move(
            f"{side}.relative", f"{side}.block.0.layer.0.SelfAttention.relative_attention_bias"
        )
        weights.move(f"{side}.final_norm", f"{side}.final_layer_norm")
        attentions = [("self", "SelfAttention"), ("cross", "EncDecAttention")][
            : 1 + (side == "decoder")
        ]
        for layer in range(stack.layers):
            model_key, block = f"{side}.layers.{layer}", f"{side}.block.{layer}.layer"
            for index, (kind, name) in enumerate(attentions):
                weights.move_attention(
                    f"{model_key}.{kind}_attention",
                    *(f"{block}.{index}.{name}.{p}" for p in "qkvo"),
                )
                weights.move(f"{model_key}.{kind}_norm", f"{block}.{index}.layer_norm")
            feed = f"{block}.{len(attentions)}"
            ups = ("wi_0", "wi_1") if stack.gated else ("wi",)
            weights.move(
                f"{model_key}.feed_forward.up", *(f"{feed}.DenseReluDense.{up}" for up in ups)
            )
            weights.move(f"{model_key}.feed_forward.down", f"{feed}.DenseReluDense.wo")
            weights.move(f"{model_key}.feed_norm", f"{feed}.layer_norm")
