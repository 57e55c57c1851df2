"""What-if edits: changes to attention, made inside the model while it decodes.

Scores and weights are [row, head, target, source]. Edits are applied by the run's own `Hooks`, so
they modify neither the model nor any other run.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from torch import Tensor
from torch.nn import functional as F

from attnviz.decoding.source_words import find_word_spans
from attnviz.errors import InputError
from attnviz.limits import MAX_LENGTH, MAX_SOURCE, Range
from attnviz.models.hooks import Hooks, Kind
from attnviz.models.model import Model
from attnviz.trace.pieces import join_pieces
from attnviz.trace.types import Source

_INDEX = Range(0, MAX_SOURCE, whole=True)


class EditScope(NamedTuple):
    """The run that an edit must fit."""

    model: Model
    source: Source
    score: str
    max_length: int

    def check_position(self, position: int) -> None:
        Range(0, len(self.source.pieces) - 1, whole=True).check("A source position", position)


class AttentionSite(NamedTuple):
    kind: Kind
    layer: int
    step: int  # of the first target


def _validate_list(name: str, values: Any, example: str) -> list[Any]:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list such as {example}.")
    return list(values)


def _validate_position(name: str, value: object) -> int | str:
    if not isinstance(value, str):
        return int(_INDEX.check(name, value))
    if not value.strip():
        raise InputError(f"{name} must be an index or a word, not a blank string.")
    return value


@dataclass(frozen=True)
class Edit(ABC):
    @classmethod
    def supports_score(cls, score: str | None) -> bool:
        """Whether it means anything with this score function."""
        return True

    def resolve_words(self, source: Source) -> "Edit":
        """This edit with each word replaced by its positions in `source`."""
        return self

    def check(self, scope: EditScope) -> None:  # noqa: B027
        """Raise an `InputError` if the edit doesn't fit."""

    def scores(self, scores: Tensor, site: AttentionSite) -> Tensor:
        return scores

    def weights(self, weights: Tensor, site: AttentionSite) -> Tensor:
        return weights

    @abstractmethod
    def note(self, source: Source) -> str:
        """The edit in a few words."""

    def _set(self, **values: object) -> None:
        vars(self).update(values)


@dataclass(frozen=True)
class HideSource(Edit):
    """Cross-attention gives these source tokens no weight. The encoder still reads them.

    A word stands for all of its pieces, in every occurrence.
    """

    positions: Sequence[Any]  # indices and words; only indices after `resolve_words`

    def __post_init__(self) -> None:
        listed = [self.positions] if isinstance(self.positions, str) else self.positions
        given = _validate_list("positions", listed, '[1, 2] or ["cat"]')
        unique = {_validate_position("A source position", each) for each in given}
        self._set(positions=tuple(sorted(unique, key=lambda each: (isinstance(each, str), each))))

    def resolve_words(self, source: Source) -> Edit:
        positions = [each for each in self.positions if not isinstance(each, str)]
        for word in self.positions[len(positions) :]:
            positions += [index for span in find_word_spans(source.pieces, word) for index in span]
        return replace(self, positions=positions)

    def check(self, scope: EditScope) -> None:
        scope.check_position(max(self.positions, default=0))

    def scores(self, scores: Tensor, site: AttentionSite) -> Tensor:
        if site.kind != "cross":
            return scores
        # If all of a local window is hidden, the tokens outside it share the weight.
        scores = scores.clamp_min(-1e30)
        scores[..., list(self.positions)] = -math.inf
        return scores

    def note(self, source: Source) -> str:
        pieces = [source.pieces[position] for position in self.positions]
        return f"hide “{join_pieces(pieces) or ' '.join(piece.label for piece in pieces)}”"


@dataclass(frozen=True)
class Sharpen(Edit):
    """Divide the cross-attention scores before the softmax. 0 is hard attention."""

    temperature: float

    def __post_init__(self) -> None:
        self._set(temperature=Range(0, 100).check("temperature", self.temperature))

    def scores(self, scores: Tensor, site: AttentionSite) -> Tensor:
        if site.kind != "cross":
            return scores
        if self.temperature < 1e-30:
            return F.one_hot(scores.argmax(dim=-1), scores.shape[-1]).float().log()
        return (scores - scores.amax(dim=-1, keepdim=True)) / self.temperature

    def note(self, source: Source) -> str:
        return f"scores ÷ {self.temperature:g}" if self.temperature else "hard attention"


@dataclass(frozen=True)
class Focus(Edit):
    """At this step, all cross-attention goes to one source token, or a word's first piece."""

    step: int
    position: Any  # an index or a word; an index after `resolve_words`

    def __post_init__(self) -> None:
        step = Range(0, MAX_LENGTH, whole=True).check("step", self.step)
        self._set(step=step, position=_validate_position("position", self.position))

    def resolve_words(self, source: Source) -> Edit:
        if not isinstance(self.position, str):
            return self
        spans = find_word_spans(source.pieces, self.position)
        starts = [next(index for index in span if source.pieces[index].text) for span in spans]
        if len(starts) > 1:
            raise InputError(
                f"The source has {self.position[:40]!r} at positions "
                f"{', '.join(map(str, starts))}. Give one of those as position."
            )
        return replace(self, position=starts[0])

    def check(self, scope: EditScope) -> None:
        scope.check_position(self.position)
        Range(0, scope.max_length - 1, whole=True).check("The step to focus", self.step)

    def weights(self, weights: Tensor, site: AttentionSite) -> Tensor:
        target = self.step - site.step
        if site.kind == "cross" and 0 <= target < weights.shape[2]:
            weights[:, :, target] = 0
            weights[:, :, target, self.position] = 1
        return weights

    def note(self, source: Source) -> str:
        return f"focus step {self.step} on “{source.pieces[self.position].label}”"


@dataclass(frozen=True)
class DropHeads(Edit):
    """These (layer, head) pairs add nothing to their layer's output. Their weights become 0."""

    heads: Sequence[tuple[int, int]]
    kind: Kind = "cross"

    def __post_init__(self) -> None:
        example = "[(0, 1), (2, 3)]"
        pairs = [
            _validate_list("heads", each, example)
            for each in _validate_list("heads", self.heads, example)
        ]
        if any(len(pair) != 2 for pair in pairs):
            raise InputError(f"heads must be (layer, head) pairs, such as {example}.")
        if self.kind not in ("cross", "encoder", "decoder"):
            raise InputError(
                f"kind must be cross, encoder or decoder, not {str(self.kind)[:40]!r}."
            )
        checked = {
            (_INDEX.check("A layer", index), _INDEX.check("A head", h)) for index, h in pairs
        }
        self._set(heads=tuple(sorted(checked)))

    def check(self, scope: EditScope) -> None:
        layers, heads = scope.model.architecture.count_heads(self.kind)
        if not layers:
            raise InputError(f"{scope.model.name} has no {self.kind} attention. Choose cross.")
        for layer, head in self.heads:
            Range(0, layers - 1, whole=True).check("A layer", layer)
            Range(0, heads - 1, whole=True).check("A head", head)

    def weights(self, weights: Tensor, site: AttentionSite) -> Tensor:
        for layer, head in self.heads:
            if (self.kind, layer) == (site.kind, site.layer):
                weights[:, head] = 0
        return weights

    def note(self, source: Source) -> str:
        if len(self.heads) != 1:
            return f"drop {len(self.heads)} {self.kind} heads"
        return "drop {} layer {} head {}".format(self.kind, *self.heads[0])


@dataclass(frozen=True)
class Window(Edit):
    """The `local` score looks this many tokens to each side."""

    size: int

    def __post_init__(self) -> None:
        self._set(size=Range(1, MAX_SOURCE, whole=True).check("size", self.size))

    @classmethod
    def supports_score(cls, score: str | None) -> bool:
        return score == "local"

    def check(self, scope: EditScope) -> None:
        if not self.supports_score(scope.score):
            raise InputError("Only the local score has a window. Choose it, or remove that edit.")

    def note(self, source: Source) -> str:
        return f"window of {self.size}"


# In the order in which they act, whatever order they are given in.
EDITS: dict[str, type[Edit]] = {
    "window": Window,
    "hide": HideSource,
    "sharpen": Sharpen,
    "focus": Focus,
    "drop": DropHeads,
}


def get_hidden_positions(edits: Iterable[Edit]) -> list[int]:
    return sorted(
        {index for edit in edits if isinstance(edit, HideSource) for index in edit.positions}
    )


def get_window_size(edits: Sequence[Edit]) -> int | None:
    return next((edit.size for edit in reversed(edits) if isinstance(edit, Window)), None)


class EditHooks(Hooks):
    """Applies edits during one pass, whose first token is fed at `step`."""

    def __init__(self, score: str, edits: Sequence[Edit] = (), step: int = 0) -> None:
        super().__init__(score)
        self._step, self._seen = step, Counter[tuple[Kind, int]]()
        order = {kind: rank for rank, kind in enumerate(EDITS.values())}
        self._edits = [edit for edit in edits if not isinstance(edit, HideSource)]
        if hidden := get_hidden_positions(edits):
            self._edits.append(HideSource(hidden))
        self._edits.sort(key=lambda edit: order.get(type(edit), len(order)))
        self.window = get_window_size(edits)

    def edit_scores(self, scores: Tensor, site: AttentionSite) -> Tensor:
        for edit in self._edits:
            scores = edit.scores(scores, site)
        return scores

    def attend(self, kind: Kind, layer: int, scores: Tensor) -> Tensor:
        if not self._edits:
            return scores.softmax(dim=-1)
        site = AttentionSite(kind, layer, self._step + self._seen[kind, layer])
        self._seen[kind, layer] += scores.shape[2]
        weights = self.edit_scores(scores, site).softmax(dim=-1)
        if weights.requires_grad:  # edits write in place, and autograd saves the softmax's output
            weights = weights.clone()
        for edit in self._edits:
            weights = edit.weights(weights, site)
        return weights
