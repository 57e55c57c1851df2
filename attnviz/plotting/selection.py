"""Which path, attention kind, head and unit of a trace to draw."""

from dataclasses import dataclass

from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.trace.types import Hypothesis, Trace

KINDS = ("cross", "encoder", "decoder")


@dataclass(frozen=True)
class Selection:
    """By default, the best output's default alignment."""

    result: int = 0
    node: int | None = None
    kind: str = "cross"
    head: tuple[int, int] | None = None
    unit: str = "pieces"
    layer: int | None = None  # without `head`, the mean of this layer's heads

    def get_path(self, trace: Trace) -> Hypothesis:
        if not 0 <= self.result < len(trace.results):
            raise InputError(f"This trace has no strategy {self.result}. Decode again.")
        result = trace.results[self.result]
        return result.best if self.node is None else result.path(self.node)


def check_index(name: str, index: object, count: int) -> int:
    return int(Range(0, count - 1, whole=True).check(name, index))


def check_heads(
    layer: int | None, head: int | None, shape: tuple[int, ...]
) -> tuple[int | None, tuple[int, int] | None]:
    """`Selection.layer` and `Selection.head` for weights of `shape` [layer, head, ...]."""
    if layer is not None:
        layer = check_index("layer", layer, shape[0])
    if head is None:
        return layer, None
    if layer is None and shape[0] > 1:
        raise InputError(f"head needs a layer from 0 to {shape[0] - 1}.")
    return None, (layer or 0, check_index("head", head, shape[1]))


def make_selection(
    trace: Trace,
    hypothesis: Hypothesis | None = None,
    kind: str = "cross",
    layer: int | None = None,
    head: int | None = None,
    words: bool = False,
) -> Selection:
    """Validates the options of `plot_attention` and `Trace.save`."""
    if not isinstance(trace, Trace):
        raise InputError(f"trace must be a Trace from attnviz.decode, not {type(trace).__name__}.")
    if kind not in KINDS:
        raise InputError(f"kind must be cross, encoder or decoder, not {str(kind)[:40]!r}.")
    path = trace.best if hypothesis is None else hypothesis
    result, pair = _find_result_index(trace, path), None
    if (kind, layer, head) != ("cross", None, None):
        layer, pair = check_heads(layer, head, trace.attention(kind, path).shape)
    unit = "words" if words else "pieces"
    return Selection(result, path.choices[-1].node, kind, pair, unit, layer)


def _find_result_index(trace: Trace, hypothesis: Hypothesis) -> int:
    if isinstance(hypothesis, Hypothesis):
        last = hypothesis.choices[-1]
        for index, result in enumerate(trace.results):
            if result.choices.get(last.node) is last:
                return index
    raise InputError(
        "hypothesis must belong to this trace, such as trace.results[0].hypotheses[1]."
    )
