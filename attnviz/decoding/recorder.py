"""Records what a network did in one pass, and applies each request's edits to its own rows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from attnviz.decoding.edits import EditHooks
from attnviz.models.hooks import Hooks, Kind, Side
from attnviz.trace.pieces import Floats

RECORDABLE = frozenset({"encoder", "decoder", "cross", "states", "vector", "copy"})


def to_readonly_numpy(tensor: Tensor) -> Floats:
    array: Floats = tensor.cpu().numpy()
    array.flags.writeable = False
    return array


class EditedRows(NamedTuple):
    """The rows of a request that has edits."""

    rows: slice
    source_length: int
    hooks: EditHooks
    report_error: Callable[[Exception], None]


class RecordingHooks(Hooks):
    def __init__(
        self,
        score: str,
        names: Collection[str] = RECORDABLE,
        edited: Sequence[EditedRows] = (),
        encoder_dtype: torch.dtype = torch.float32,
    ) -> None:
        super().__init__(score)
        self._names, self._edited, self._encoder_dtype = names, edited, encoder_dtype
        self.window = edited[0].hooks.window if edited else None  # the same for a whole batch
        # By name, then by layer. A network that takes its tokens one by one gives a part for each.
        self._parts: dict[str, dict[int, list[Tensor]]] = defaultdict(lambda: defaultdict(list))

    def attend(self, kind: Kind, layer: int, scores: Tensor) -> Tensor:
        weights = scores.softmax(dim=-1)
        for rows, source_length, hooks, report_error in self._edited:
            # An edit sees no padding, as if its request were alone.
            source, every = slice(source_length), slice(None)
            axes = {"encoder": (source, source), "cross": (every, source), "decoder": ()}
            index = (rows, every, *axes[kind])
            try:
                weights[index] = hooks.attend(kind, layer, scores[index])
            except Exception as error:
                report_error(error)
        if kind in self._names:
            recorded = weights.to(self._encoder_dtype) if kind == "encoder" else weights
            self._parts[kind][layer].append(recorded)
        return weights

    def attend_jointly(self, layer: int, scores: Tensor, prompt_width: int) -> Tensor:
        weights = scores.softmax(dim=-1)
        for rows, source_length, hooks, report_error in self._edited:
            columns = [*range(source_length), *range(prompt_width, scores.shape[-1])]
            try:
                weights[rows, :, :, columns] = hooks.attend(
                    "cross", layer, scores[rows, :, :, columns]
                )
            except Exception as error:
                report_error(error)
        # The added column is the token being produced, so that a record has one for each step.
        parts = weights[..., :prompt_width], F.pad(weights[..., prompt_width:], (0, 1))
        for kind, part in zip(("cross", "decoder"), parts, strict=True):
            if kind in self._names:
                self._parts[kind][layer].append(part)
        return weights

    def on_states(self, side: Side, layer: int, states: Tensor) -> None:
        if "states" in self._names:
            self._parts["states"][layer].append(states)

    def on_extra(self, name: str, value: Tensor) -> None:
        if name in self._names:
            self._parts[name][0].append(value)

    def collect(self) -> dict[str, Tensor]:
        """The values as the network gave them, with a layer axis second. Empties the recorder."""
        collected = {}
        while self._parts:
            name, layers = self._parts.popitem()
            whole = [p[0] if len(p) == 1 else torch.cat(p, dim=-2) for p in layers.values()]
            collected[name] = torch.stack(whole, dim=1)
        return collected
