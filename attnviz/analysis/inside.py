"""Replays one output to expose its intermediate values."""

from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import cast

import torch

from attnviz.analysis.score_decomposition import Cell, decompose_attention_score
from attnviz.decoding.edits import AttentionSite, EditHooks
from attnviz.decoding.prediction import Distributions, Prediction
from attnviz.decoding.recorder import to_readonly_numpy
from attnviz.decoding.replay import get_replay_plan, replay_path
from attnviz.decoding.search import Branch, LengthConstraints
from attnviz.decoding.strategies.sampling import Sample
from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.models.devices import run_inference
from attnviz.models.gates import unroll_gates
from attnviz.models.hooks import Kind
from attnviz.models.model import Model
from attnviz.trace.pieces import Floats, Piece
from attnviz.trace.types import Hypothesis, Trace


def _validate_index(name: str, value: int, count: int) -> int:
    return int(Range(0, count - 1, whole=True).check(name, value))


@dataclass(frozen=True, eq=False)
class Lens:
    """Each layer's prediction if it were the last. Arrays are [layer, target]."""

    best: list[list[Piece]]
    best_log_probs: Floats
    log_probs: Floats  # of the generated token


class Inside:
    """Replays `hypothesis`, or the trace's best output, with the trace's score and edits."""

    def __init__(self, model: Model, trace: Trace, hypothesis: Hypothesis | None = None) -> None:
        self._plan, self.path = get_replay_plan(model, trace, hypothesis)
        self._model, self._trace = self._plan.model, trace
        self._replay = replay_path(self._plan, self.path.ids)
        self.nbytes = self._replay.nbytes

    def cell(
        self, row: int, column: int, kind: str = "cross", layer: int = 0, head: int = 0
    ) -> Cell:
        """One cell of one head's attention matrix.

        In a decoder-only model, the cell's row holds the prompt and then the output, and a "cross"
        `column` may index either.
        """
        if not self._plan.score and self._trace.capabilities.cross_attention:
            raise InputError(f"{self._model.name} gives only its weights, and not their scores.")
        weights = self._trace.attention(kind, self.path)
        if self._trace.capabilities.decoder_only and kind != "encoder":
            if kind == "decoder":
                column = _validate_index("column", column, len(self.path.ids) - 1)
                kind, column = "cross", len(self._trace.source.ids) + column
            weights = self.path.join_attention()
        names = ("layer", "head", "row", "column")
        layer, head, row, column = map(
            _validate_index, names, (layer, head, row, column), weights.shape
        )
        operands = self._replay.operands[kind, layer]
        editor = EditHooks(self._plan.score, self._plan.edits)
        edit_scores = partial(editor.edit_scores, site=AttentionSite(cast(Kind, kind), layer, row))
        return decompose_attention_score(
            operands, weights[layer, head, row], head, row, column, edit_scores
        )

    @run_inference()
    def distribution(self, step: int, sample: Sample | None = None) -> Floats:
        """Over the vocabulary: the model's own probabilities, or those that `sample` draws from."""
        logits = self._replay.logits[_validate_index("step", step, len(self.path.ids))][None]
        if sample is None:
            return to_readonly_numpy(logits[0].softmax(dim=-1))
        prediction = Prediction.from_distributions(Distributions.from_logits(logits))
        limits = LengthConstraints(self._model.constraints, self._plan.max_length)
        branch = Branch(ids=tuple(self.path.ids[: int(step)]))
        return sample.distribution(sample.step_scores(limits, [branch], prediction)[0])

    @run_inference()
    def logit_lens(self) -> Lens:
        """Each decoder layer's state, sent through the final norm and the output layer."""
        if not self._model.capabilities.self_attention:
            raise InputError(f"{self._model.name} is not a Transformer, so it has no logit lens.")
        network, ids = self._model.get_inference_network(), self.path.ids
        early = torch.tensor(self.path.decoder_states[:-1], device=self._model.device)
        best, best_log_probs, output_log_probs = [], [], []
        for logits in chain(map(network.compute_lens_logits, early), [self._replay.logits]):
            log_probs = logits.log_softmax(dim=-1)
            values, tokens = log_probs.max(dim=-1)
            piece = self._model.target.get_piece
            best.append([piece(token, ids[:t]) for t, token in enumerate(tokens.tolist())])
            best_log_probs.append(values)
            output_log_probs.append(log_probs[range(len(ids)), ids])
        return Lens(
            best,
            to_readonly_numpy(torch.stack(best_log_probs)),
            to_readonly_numpy(torch.stack(output_log_probs)),
        )

    @run_inference()
    def positions(self, side: str = "encoder") -> Floats:
        """What is added to each embedding, [position, hidden], or for a model with relative
        positions to each score, [head, position, position]."""
        if side not in ("encoder", "decoder"):
            raise InputError(f"side must be encoder or decoder, not {side!r}.")
        if not self._model.capabilities.self_attention:
            raise InputError(
                f"{self._model.name} is not a Transformer, so it has no positional encoding."
            )
        if not self._model.capabilities.positions:
            raise InputError(f"{self._model.name} does not expose its positional encoding.")
        stack = getattr(self._model.get_inference_network(), side)
        length = len(self._trace.source.ids if side == "encoder" else self.path.ids)
        if stack.shape.positions != "relative":
            return to_readonly_numpy(stack.positions[:length].clone())
        positions = torch.arange(length, device=self._model.device)
        return to_readonly_numpy(stack.relative(positions, positions))

    @run_inference()
    def gates(self, side: str = "decoder", layer: int = 0) -> dict[str, dict[str, Floats]]:
        """By direction ("forward", "backward") and then by name, [position, hidden]."""
        if not self._model.capabilities.gates:
            raise InputError(f"{self._model.name} is not recurrent, so it has no gates.")
        if (side, layer) not in self._replay.readings:
            last = len(self._replay.readings) // 2 - 1
            raise InputError(f"Give encoder or decoder, and a layer from 0 to {last}.")
        gates = unroll_gates(self._replay.readings[side, layer])
        return {
            direction: {name: to_readonly_numpy(v) for name, v in gates[direction].items()}
            for direction in gates
        }
