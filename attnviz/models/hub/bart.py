"""BART and Marian: the paper's layers. BART learns its positions and norms its embeddings."""

import torch

from attnviz.models.hub.mapping import TIED_EMBEDDING_KEYS, Config, WeightMapper
from attnviz.models.positions import compute_sinusoids
from attnviz.models.shape import StackShape, TransformerShape


def parse_shape(config: Config) -> TransformerShape:
    def parse_stack(side: str, vocab: int) -> StackShape:
        hidden, heads = config["d_model"], config[f"{side}_attention_heads"]
        return StackShape(
            vocab=vocab,
            hidden=hidden,
            layers=config[f"{side}_layers"],
            heads=heads,
            head_size=hidden // heads,
            feed_forward=config[f"{side}_ffn_dim"],
            activation=config.get("activation_function", "gelu"),
            positions="table",
            max_positions=config["max_position_embeddings"],
            embedding_norm=config["model_type"] == "bart",
            embedding_scale=hidden**0.5 if config.get("scale_embedding") else 1,
        )

    shared = config.get("share_encoder_decoder_embeddings", True)
    decoder = parse_stack("decoder", config["vocab_size" if shared else "decoder_vocab_size"])
    return TransformerShape(parse_stack("encoder", config["vocab_size"]), decoder, output_bias=True)


def map_weights(weights: WeightMapper, config: Config, shape: TransformerShape) -> None:
    # A checkpoint saved without its output layer has no "model." in its names.
    weights.checkpoint_state = {
        name.removeprefix("model."): weights.checkpoint_state.pop(name)
        for name in list(weights.checkpoint_state)
    }
    for side, stack in (("encoder", shape.encoder), ("decoder", shape.decoder)):
        embedding = weights.get_tied(f"{side}.embed_tokens.weight", *TIED_EMBEDDING_KEYS)
        weights.model_state[f"{side}.embedding"] = embedding
        if stack.embedding_norm:
            weights.move(f"{side}.embedding_norm", f"{side}.layernorm_embedding")
            # BART offsets its positions by 2.
            table = weights.checkpoint_state[f"{side}.embed_positions.weight"][2:]
        else:  # Marian puts all sines before all cosines
            table = compute_sinusoids(torch.arange(stack.max_positions), stack.hidden)
            table = torch.cat([table[:, 0::2], table[:, 1::2]], dim=1)
            table = weights.checkpoint_state.get(f"{side}.embed_positions.weight", table)
        weights.model_state[f"{side}.positions"] = table
        attentions = [("self", "self_attn"), ("cross", "encoder_attn")][: 1 + (side == "decoder")]
        for layer in (f"{side}.layers.{index}" for index in range(stack.layers)):
            for kind, name in attentions:
                parts = (f"{layer}.{name}.{part}_proj" for part in ("q", "k", "v", "out"))
                weights.move_attention(f"{layer}.{kind}_attention", *parts)
                weights.move(f"{layer}.{kind}_norm", f"{layer}.{name}_layer_norm")
            weights.move(f"{layer}.feed_forward.up", f"{layer}.fc1")
            weights.move(f"{layer}.feed_forward.down", f"{layer}.fc2")
            weights.move(f"{layer}.feed_norm", f"{layer}.final_layer_norm")
    weights.model_state["output.weight"] = weights.checkpoint_state.get("lm_head.weight", embedding)
    bias = weights.checkpoint_state.get("final_logits_bias", torch.zeros(len(embedding)))
    weights.model_state["output.bias"] = bias.flatten()
