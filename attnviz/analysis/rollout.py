"""Attention rollout, Abnar and Zuidema 2020, extended through the decoder.

Each attention layer is taken to replace half of a state with the mean of its heads; the other half
is the residual connection. Every array is [layer, head, query, key].
"""

from itertools import accumulate

import numpy as np

from attnviz.trace.pieces import Floats


def compute_rollout(
    encoder: Floats, decoder: Floats, cross: Floats, is_decoder_only: bool
) -> Floats:
    """[target, source]: of what reaches a step from the source, each token's fraction."""
    encoder, decoder, cross = (
        weights.mean(axis=1, dtype=np.float32) for weights in (encoder, decoder, cross)
    )
    # The composition of each source position before the first layer, and after each layer.
    identity = np.eye(encoder.shape[-1], dtype=np.float32)
    sources = list(accumulate(encoder, lambda x, weights: (x + weights @ x) / 2, initial=identity))
    targets = np.zeros(cross.shape[1:], np.float32)
    if is_decoder_only:
        targets[0, -1] = 1  # the prompt's last position produces the first token
    for layer, (self_weights, cross_weights) in enumerate(zip(decoder, cross, strict=True)):
        if is_decoder_only:  # one softmax covers the prompt and the output, at the same depth
            from_output = self_weights[:, :-1] @ targets[1:]  # token t is fed at step t + 1
            targets = (targets + from_output + cross_weights @ sources[layer]) / 2
        else:
            targets = (targets + self_weights @ targets) / 2
            targets = (targets + cross_weights @ sources[-1]) / 2
    return targets / targets.sum(axis=1, keepdims=True).clip(np.finfo(np.float32).tiny)
