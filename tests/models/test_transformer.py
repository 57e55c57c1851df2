import math

import pytest
import torch
from support import make_tiny_model
from torch import nn

from attnviz.decoding.recorder import RecordingHooks
from attnviz.models.positions import compute_sinusoids


def copy_into_torch(actual, reference):
    def attention(other, output, *projections):
        other.in_proj_weight.copy_(torch.cat([each.weight for each in projections]))
        other.in_proj_bias.copy_(torch.cat([each.bias for each in projections]))
        other.out_proj.load_state_dict(output.state_dict())

    for stack, other_stack in (
        (actual.encoder, reference.encoder),
        (actual.decoder, reference.decoder),
    ):
        other_stack.norm = stack.final_norm
        for mine, other in zip(stack.layers, other_stack.layers, strict=True):
            own = mine.self_attention
            attention(other.self_attn, own.output, own.query_key_value)
            other.linear1.load_state_dict(mine.feed_forward.up.state_dict())
            other.linear2.load_state_dict(mine.feed_forward.down.state_dict())
            other.norm1, other.norm2 = mine.self_norm, mine.feed_norm
            if stack is actual.decoder:
                cross = mine.cross_attention
                attention(other.multihead_attn, cross.output, cross.query, cross.key_value)
                other.norm2, other.norm3 = mine.cross_norm, mine.feed_norm


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
@pytest.mark.parametrize("activation", ["relu", "gelu"])
@pytest.mark.parametrize("norm_first", [True, False])
@torch.no_grad()
def test_equals_torch_transformer_with_the_same_weights(norm_first, activation):
    actual = make_tiny_model("transformer", norm_first=norm_first, activation=activation).network
    for parameter in actual.parameters():
        parameter.add_(0.2 * torch.randn_like(parameter))  # so that no two norms are alike
    reference = nn.Transformer(
        16, 2, 2, 2, 24, 0.0, activation, batch_first=True, norm_first=norm_first
    )
    copy_into_torch(actual, reference)
    source, input_ids = (
        torch.tensor([[4, 5, 6, 3], [7, 3, 0, 0]]),
        torch.tensor([[2, 8, 9], [2, 5, 5]]),
    )
    padding = source == 0
    cross = reference.decoder.layers[-1].multihead_attn
    calls = []
    cross.register_forward_hook(lambda _, inputs, __: calls.append(inputs))

    def embed(ids):
        return actual.encoder.embedding[ids] * 4 + compute_sinusoids(torch.arange(ids.shape[1]), 16)

    expected = reference(
        embed(source),
        embed(input_ids),
        tgt_mask=nn.Transformer.generate_square_subsequent_mask(3),
        src_key_padding_mask=padding,
        memory_key_padding_mask=padding,
    )
    _, weights = cross(*calls[0], key_padding_mask=padding, average_attn_weights=False)
    recorder = RecordingHooks("scaled")
    logits, _ = actual.step(
        input_ids, actual.encode(source, padding, RecordingHooks("scaled")), recorder
    )
    torch.testing.assert_close(logits, expected @ actual.encoder.embedding.T, atol=1e-4, rtol=0)
    torch.testing.assert_close(recorder.collect()["cross"][:, -1], weights, atol=1e-5, rtol=0)


def test_positions_follow_the_papers_formula():
    table = compute_sinusoids(torch.arange(9), 6)
    assert table[7, 4] == pytest.approx(math.sin(7 / 10000 ** (4 / 6)))
    assert table[7, 3] == pytest.approx(math.cos(7 / 10000 ** (2 / 6)))
