import pytest
import torch

from attnviz.decoding.topk import blockwise_topk


@pytest.mark.parametrize("size", [5, 6000, 32128, 50265])
def test_equals_topk_even_when_the_best_are_side_by_side(size):
    scores = torch.randn(3, size, generator=torch.Generator().manual_seed(size))
    scores[0, -4:] += 10
    values, indices = blockwise_topk(scores, 10)
    expected = scores.topk(min(10, size))
    assert torch.equal(values, expected.values)
    assert torch.equal(indices, expected.indices)
