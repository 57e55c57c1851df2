"""The arrays that the browser draws. Small ones are inlined; large ones are fetched on demand."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np

from attnviz.analysis.states import compute_cosine_similarities
from attnviz.errors import InputError
from attnviz.plotting.payload_types import ArrayLocation, PackedArray
from attnviz.trace.pieces import Floats, Piece, Word, group_words, pool_by_word
from attnviz.trace.types import ROOT, Hypothesis, Trace

MAX_INLINE_VALUES = 120_000
MAX_BULK_FETCH_VALUES = 1_500_000  # a larger stack of heads is fetched one head at a time
THUMBNAIL_SIZE = 32  # cells per side
Grouping = tuple[list[Word], list[Word]]  # rows, columns


def to_bytes(values: Floats) -> bytes:
    """As float16, which keeps the small weights that 8 bits would round to zero.

    T5's states exceed the range of float16. Such arrays are sent as float32.
    """
    fits_float16 = values.dtype == np.float16 or np.abs(values).max(initial=0) < 65_504
    return values.astype("<f2" if fits_float16 else "<f4").tobytes()


def pack_array(values: Floats) -> PackedArray:
    return {"shape": values.shape, "data": base64.b64encode(to_bytes(values)).decode()}


@dataclass(frozen=True)
class MatrixStack:
    """A stack of matrices, each of which is drawn after passing through `transform`."""

    values: Floats
    transform: Callable[[Floats], Floats] = np.asarray
    is_bulk_fetched: bool = False  # fetched all at once, not one matrix at a time

    @property
    def is_large(self) -> bool:
        return self.values.ndim > 2 and self.values.size > MAX_INLINE_VALUES

    def get_matrices(self, index: Sequence[int] = ()) -> Floats:
        stack_shape = self.values.shape[:-2]
        if len(index) > len(stack_shape) or not all(
            0 <= i < n for i, n in zip(index, stack_shape, strict=False)
        ):
            raise InputError("There is no such layer or head. Decode again.")
        return self.transform(self.values[tuple(index)])

    def serialize(self, location: ArrayLocation) -> PackedArray:
        """With its data inline, or if it is large, with the `location` to fetch it from."""
        if not self.is_large:
            return pack_array(self.get_matrices())
        stack_shape = self.values.shape[:-2]
        shape = stack_shape + self.get_matrices((0,) * len(stack_shape)).shape
        return {"shape": shape, "location": location, "isBulkFetched": self.is_bulk_fetched}


def max_pool_thumbnails(weights: Floats) -> Floats:
    """Max-pool to at most `THUMBNAIL_SIZE` per side. Mean pooling would erase sharp peaks."""
    bits = weights.view(f"u{weights.itemsize}")  # same order as nonnegative floats, but faster
    for axis in (-2, -1):
        stride = -(-bits.shape[axis] // THUMBNAIL_SIZE)
        bits = np.maximum.reduceat(bits, range(0, bits.shape[axis], stride), axis=axis)
    return bits.view(weights.dtype)


def get_axis_pieces(
    trace: Trace, path: Hypothesis, kind: str
) -> tuple[Sequence[Piece], Sequence[Piece]]:
    """The tokens of an attention matrix's rows and columns."""
    source, output = trace.source.pieces, path.pieces
    decoder_inputs = [trace.tree.nodes[ROOT].piece, *output[:-1]]
    if trace.capabilities.decoder_only:  # its start token is the prompt's last, a "cross" column
        decoder_inputs = list(output)
    return {"encoder": (source, source), "decoder": (output, decoder_inputs)}.get(
        kind, (output, source)
    )


def get_axis_titles(kind: str) -> tuple[str, str]:
    """The titles of an attention matrix's rows and columns."""
    return {
        "encoder": ("source token that looks", "source token looked at"),
        "decoder": ("output token produced", "tokens fed so far"),
    }.get(kind, ("output", "source"))


def get_kind_labels(trace: Trace) -> dict[str, str]:
    """A decoder-only model has one kind of attention, whose matrix is shown in three parts."""
    if trace.capabilities.decoder_only:
        return {"cross": "Output → prompt", "encoder": "Within prompt", "decoder": "Within output"}
    return {"cross": "Cross", "encoder": "Encoder", "decoder": "Decoder"}


def group_axes(trace: Trace, path: Hypothesis, kind: str) -> dict[str, Grouping]:
    """Rows and columns by word, and if the source has several sentences, columns by sentence."""
    rows, columns = map(group_words, get_axis_pieces(trace, path, kind))
    groupings = {"words": (rows, columns)}
    if kind in ("alignment", "cross"):
        source = trace.source
        sentences = source.sentences
        if sum(not (each.special or each.start in source.set_aside) for each in sentences) > 1:
            groupings["sentences"] = (rows, list(sentences))
    return groupings


def _get_weights(trace: Trace, path: Hypothesis, kind: str) -> Floats:
    return path.alignment_weights() if kind == "alignment" else trace.attention(kind, path)


class PathArrays(Mapping[str, MatrixStack]):
    """A path's arrays, by names such as "cross words". Each is computed on first access."""

    def __init__(self, trace: Trace, path: Hypothesis) -> None:
        self.trace, self.path = trace, path
        self.kinds = ["alignment", "cross"] if trace.capabilities.cross_attention else []
        if trace.capabilities.self_attention:
            self.kinds += ["encoder", "decoder"]
        self.get_groupings = cache(partial(group_axes, trace, path))  # by kind
        self._weights = cache(partial(_get_weights, trace, path))

    def __getitem__(self, name: str) -> MatrixStack:
        kind, _, unit = name.partition(" ")
        if kind not in self.kinds or unit in ("states", "similarities"):
            return self._states[name]
        weights = self._weights(kind)
        if unit == "pieces":
            return MatrixStack(weights, is_bulk_fetched=weights.size <= MAX_BULK_FETCH_VALUES)
        if unit == "thumbnails":
            return MatrixStack(weights, max_pool_thumbnails, is_bulk_fetched=True)
        rows, columns = self.get_groupings(kind)[unit]
        return MatrixStack(weights, partial(pool_by_word, rows=rows, columns=columns))

    def __iter__(self) -> Iterator[str]:
        yield from self._states
        for kind in self.kinds:
            yield from (f"{kind} {u}" for u in ("pieces", "thumbnails", *self.get_groupings(kind)))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    @cached_property
    def _states(self) -> dict[str, MatrixStack]:
        states, source = self.path.decoder_states, self.trace.encoder_states
        if not self.trace.capabilities.states:
            states = source = np.zeros((0, 0, 0), np.float32)
        vector = self.trace.vector
        return {
            "encoder states": MatrixStack(source),
            "decoder states": MatrixStack(states),
            "encoder similarities": MatrixStack(
                source, lambda x: compute_cosine_similarities(x, x)
            ),
            "decoder similarities": MatrixStack(
                states, lambda x: compute_cosine_similarities(x, x)
            ),
            "cross similarities": MatrixStack(
                states, lambda x: compute_cosine_similarities(x, source[-1]) if source.size else x
            ),
        } | ({} if vector is None else {"vector": MatrixStack(vector)})
