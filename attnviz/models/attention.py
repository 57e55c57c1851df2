"""Multi-head attention, Vaswani et al. 2017, section 3.2.

A *memory* is keys and values in one tensor, [source index, head, 2, position, size].
"""

from torch import Tensor, nn

from attnviz.models.hooks import AttentionOperands, Hooks, Kind
from attnviz.models.kv_cache import Cache, KVCache
from attnviz.models.linear import Linear
from attnviz.models.row_layout import RowLayout
from attnviz.models.scores import HEAD_SCORES
from attnviz.models.shape import StackShape
from attnviz.models.transformer_state import StepInputs


class MultiHeadAttention(nn.Module):
    def __init__(self, shape: StackShape, kind: Kind, layer: int) -> None:
        super().__init__()
        self.shape, self.kind, self.layer = shape, kind, layer
        self.output = Linear(shape.heads * shape.head_size, shape.hidden, shape.bias)

    def attend(
        self,
        query: Tensor,
        memory: Tensor,
        bias: Tensor | None,
        hooks: Hooks,
        layout: RowLayout,
        paths: Tensor | None = None,
    ) -> Tensor:
        """softmax(score(Q, K) + bias) V for each head, concatenated and projected.

        With `paths`, each row attends only to those entries of `memory`.
        """
        score, _ = HEAD_SCORES[hooks.score if self.kind == "cross" else self.shape.score]
        keys, values = memory.unbind(2)
        hooks.on_operands(
            self.kind, self.layer, AttentionOperands(score, query, keys, values, bias)
        )
        scores = entries = layout.to_rows(score(layout.to_grid(query), keys))
        if paths is not None:
            scores = entries.gather(3, paths)  # [row, head, target, source]
        weights = hooks.attend(self.kind, self.layer, scores if bias is None else scores.add_(bias))
        if paths is not None:
            weights = weights.new_zeros(entries.shape).scatter_add_(3, paths, weights)
        context = layout.to_rows(layout.to_grid(weights) @ values)  # [row, head, target, size]
        return self.output(context.transpose(1, 2).flatten(2))

    def make_projection(self, count: int) -> Linear:
        """`count` of the Q, K and V matrices, stacked so that one product serves them all."""
        shape = self.shape
        return Linear(shape.hidden, count * shape.heads * shape.head_size, shape.bias)

    def split_heads(self, x: Tensor) -> Tensor:
        """[row, position, count × head × size] to [row, head, count, position, size]."""
        return x.view(*x.shape[:2], -1, self.shape.heads, self.shape.head_size).permute(
            0, 3, 2, 1, 4
        )


class SelfAttention(MultiHeadAttention):
    def __init__(self, shape: StackShape, kind: Kind, layer: int) -> None:
        super().__init__(shape, kind, layer)
        self.query_key_value = self.make_projection(3)

    def forward(
        self, x: Tensor, bias: Tensor | None, inputs: StepInputs, hooks: Hooks
    ) -> tuple[Tensor, Cache]:
        parts, layout = self.split_heads(self.query_key_value(x)), inputs.layout
        query, new = parts.select(2, 0), layout.to_grid(parts.narrow(2, 1, 2))
        caches = inputs.kv_cache
        cache = caches[self.layer].append(new) if caches else KVCache(new, new.shape[3])
        return self.attend(query, cache.keys_values, bias, hooks, layout, inputs.paths), cache


class CrossAttention(MultiHeadAttention):
    def __init__(self, shape: StackShape, layer: int) -> None:
        super().__init__(shape, "cross", layer)
        self.query, self.key_value = self.make_projection(1), self.make_projection(2)

    def project_key_value(self, source: Tensor) -> Tensor:
        return self.split_heads(self.key_value(source)).contiguous()

    def forward(self, x: Tensor, inputs: StepInputs, hooks: Hooks) -> Tensor:
        query = self.split_heads(self.query(x)).squeeze(2)
        return self.attend(query, inputs.source[self.layer], inputs.padding, hooks, inputs.layout)
