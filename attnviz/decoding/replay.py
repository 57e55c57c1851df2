"""Run one path through the model again, for what is too large to record at every node."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from attnviz.decoding.api import decode_plan
from attnviz.decoding.edits import EditHooks
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.errors import InputError
from attnviz.models.devices import run_inference
from attnviz.models.forward import run_teacher_forced
from attnviz.models.hooks import AttentionOperands, Kind, RecurrentInput, Side
from attnviz.models.model import Model
from attnviz.models.recurrent import Recurrent
from attnviz.models.transformer import Transformer
from attnviz.trace.types import Hypothesis, Trace


def get_replay_plan(
    model: Model, trace: Trace, path: Hypothesis | None
) -> tuple[DecodingPlan, Hypothesis]:
    """How `trace` was made, less its strategies, and `path` or else its best output."""
    if not isinstance(model, Model) or not isinstance(trace, Trace):
        raise InputError("The first arguments must be a model and a trace that it decoded.")
    request = trace.request
    if model.name != request.model and not (
        trace.fingerprint and trace.fingerprint == model.fingerprint
    ):
        raise InputError(f"This trace is from {request.model}, not {model.name}. Load that model.")
    if path is not None and getattr(path, "tree", None) is not trace.tree:
        raise InputError("The hypothesis must be one of this trace's.")
    plan = DecodingPlan.of(
        model, request.text, (), request.score, request.edits, request.max_length
    )
    if not _has_same_weights(plan, trace):
        raise InputError(
            f"This trace was made with other weights than this {model.name} has. Load the model "
            "that made it, or decode the text again."
        )
    return plan, path or trace.best


def _has_same_weights(plan: DecodingPlan, trace: Trace) -> bool:
    """Without both fingerprints, the model must reproduce the trace's encoder states and scores."""
    if plan.model.fingerprint and trace.fingerprint:
        is_same = plan.model.fingerprint == trace.fingerprint
        # A fingerprint also depends on the layout of the weights, which differs between backends.
        if is_same or isinstance(plan.model.architecture, Recurrent | Transformer):
            return is_same
    if plan.source.ids != trace.source.ids or max(trace.best.ids) >= len(plan.model.target):
        return False
    run = decode_plan(replace(plan, strategies=(Forced(trace.best.ids),)))
    pairs = (run.best.log_probs, trace.best.log_probs), (run.encoder_states, trace.encoder_states)
    return all(
        a.shape == b.shape
        and np.allclose(a, b, atol=1e-2 * max(1, float(abs(b).max(initial=0)) / 10))
        for a, b in pairs
    )


class ActivationRecorder(EditHooks):
    """A network that takes its tokens one by one gives a part for each."""

    def __init__(self, plan: DecodingPlan) -> None:
        super().__init__(plan.score, plan.edits)
        self.attended: dict[tuple[str, int], list[AttentionOperands]] = defaultdict(list)
        self.read: dict[tuple[str, int], list[RecurrentInput]] = defaultdict(list)

    def on_operands(self, kind: Kind, layer: int, operands: AttentionOperands) -> None:
        self.attended[kind, layer].append(operands)

    def on_recurrent_input(self, side: Side, layer: int, reading: RecurrentInput) -> None:
        self.read[side, layer].append(reading)


@dataclass(frozen=True, eq=False)
class Replay:
    logits: Tensor  # [target, vocab]
    operands: dict[tuple[str, int], AttentionOperands]  # by kind and layer; [head, position, size]
    readings: dict[tuple[str, int], RecurrentInput]  # by side and layer

    @property
    def nbytes(self) -> int:
        parts = [
            part for each in (*self.operands.values(), *self.readings.values()) for part in each
        ]
        storages = [t.untyped_storage() for t in (self.logits, *parts) if isinstance(t, Tensor)]
        return sum({each.data_ptr(): each.nbytes() for each in storages}.values())


@run_inference()
def replay_path(plan: DecodingPlan, ids: list[int]) -> Replay:
    model, recorder = plan.model, ActivationRecorder(plan)
    logits = run_teacher_forced(
        model.get_inference_network(), [plan.source.ids], ids, model.constraints.start, recorder
    )
    readings = {
        location: parts[0]._replace(inputs=torch.cat([part.inputs for part in parts], dim=1))
        for location, parts in recorder.read.items()
    }
    return Replay(
        logits[0],
        {index: _concatenate_operands(p) for index, p in recorder.attended.items()},
        readings,
    )


def _concatenate_operands(parts: list[AttentionOperands]) -> AttentionOperands:
    def by_head(*tensors: Tensor) -> Tensor:
        whole = tensors[0] if len(tensors) == 1 else torch.cat(tensors, dim=-2)
        return whole[0] if whole.ndim == 4 else whole  # a recurrent model's row is its one head

    score, _, keys, values, bias = parts[0]
    query = by_head(*(part.query for part in parts))
    if bias is not None:
        bias = by_head(*(part.bias for part in parts if part.bias is not None))
        bias = bias.expand(*query.shape[:2], keys.shape[-2])
    return AttentionOperands(score, query, by_head(keys), by_head(values), bias)
