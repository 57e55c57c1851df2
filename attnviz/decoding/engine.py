"""The one loop: gather the prefixes that every request asks for, and compute them in one pass."""

from collections.abc import Sequence
from functools import partial
from weakref import proxy

import numpy as np
import torch

from attnviz.decoding.forward_pass import NO_VALUES, ForwardPass, RecordedValues
from attnviz.decoding.graph_stepper import acquire_graph_stepper
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.prediction import Prediction
from attnviz.decoding.recorder import RECORDABLE, EditedRows, RecordingHooks
from attnviz.decoding.run import DecodingRun, EncoderRecord
from attnviz.decoding.speculative_stepper import SpeculativeStepper, can_speculate
from attnviz.decoding.stepper import EagerStepper, StepOutput, Stepper
from attnviz.models.devices import run_inference
from attnviz.models.forward import encode_sources, get_device, shift_right
from attnviz.trace.types import ROOT

# The encoder's weights grow with the square of the source: 800 MB for BART in float32. Those of a
# longer source are stored in float16.
MAX_FLOAT32_SOURCE_LENGTH = 256


class DecodingBatch:
    """Decodes plans that have the same `batch_key`. Each gets the result that it would get alone.

    With `is_brief`, a trace has only what scoring needs: the cross-attention along its outputs.

    Grad mode belongs to a thread, and a caller may resume a stream on another one. So each method
    enters inference mode for itself.
    """

    @run_inference()
    def __init__(self, plans: Sequence[DecodingPlan], is_brief: bool = False) -> None:
        assert len({plan.batch_key for plan in plans}) == 1
        self.runs = [DecodingRun(plan, index, is_brief) for index, plan in enumerate(plans)]
        self.step_count = 0
        self._network, self._score = plans[0].model.get_inference_network(), plans[0].score
        self._recorded_names = {"cross"} if is_brief else RECORDABLE
        if any(strategy.reads_states for plan in plans for strategy in plan.strategies):
            self._recorded_names = {*self._recorded_names, "states"}
        self._encode()
        # Weak references, since a cycle would keep the batch's tensors until a garbage collection.
        for run in self.runs:
            run.start(partial(DecodingBatch._force, proxy(self), proxy(run)))
        self._live = [run for run in self.runs if run.is_running]
        self._stepper = self._make_stepper(plans) if self._live else None

    @run_inference()
    def step(self) -> bool:
        """Feed one token to every live prefix. Returns whether any run needs another step."""
        fed: list[tuple[DecodingRun, slice, list[int]]] = []
        parents, tokens, edited = list[int](), list[int](), list[EditedRows]()
        for run in self._live:
            if run.is_running:  # its owner may have stopped it since the last step
                nodes, tree_nodes = run.list_live_nodes(), run.tree_builder.nodes
                rows = slice(len(parents), len(parents) + len(nodes))
                parents += [run.rows[tree_nodes[node].parent] for node in nodes]
                tokens += [tree_nodes[node].piece.id for node in nodes]
                run.rows = {node: row for row, node in enumerate(nodes, rows.start)}
                edited += run.list_edited_rows(rows, self.step_count)
                fed.append((run, rows, nodes))
        if fed and self._stepper:
            recorder = RecordingHooks(self._score, self._recorded_names, edited)
            distributions, recorded = self._stepper.step(parents, tokens, recorder)
            prediction = Prediction.from_distributions(distributions, recorded.get("states"))
            forward_pass = ForwardPass(recorded, prediction, self.step_count, 1)
            self.step_count += 1
            for run, rows, nodes in fed:
                run.tree_builder.add_pass(forward_pass, rows, nodes)
                run.resume(prediction)
        self._live = [run for run in self._live if run.is_running]
        if not self._live and self._stepper:
            self._stepper.close()
            self._stepper = None
        return bool(self._live)

    def _make_stepper(self, plans: Sequence[DecodingPlan]) -> Stepper:
        network, state = self._network, self._start
        if stepper := acquire_graph_stepper(network, state, plans, self._recorded_names):
            return stepper
        if can_speculate(state, plans):
            return SpeculativeStepper(network, state, plans[0])
        return EagerStepper(network, state, len(plans))

    def _encode(self) -> None:
        sources = [run.plan.source.ids for run in self.runs]
        edited = [
            rows
            for index, run in enumerate(self.runs)
            for rows in run.list_edited_rows(slice(index, index + 1), 0)
        ]
        are_long = min(map(len, sources)) > MAX_FLOAT32_SOURCE_LENGTH
        dtype = torch.float16 if are_long else torch.float32
        recorder = RecordingHooks(self._score, self._recorded_names, edited, dtype)
        self._start = encode_sources(self._network, sources, recorder)
        values = RecordedValues(recorder.collect())
        for index, (run, length) in enumerate(zip(self.runs, map(len, sources), strict=True)):
            row = slice(index, index + 1)
            attention = values.read("encoder", row, length, length)
            if attention is not None and length > MAX_FLOAT32_SOURCE_LENGTH and not are_long:
                attention = attention.astype(np.float16)
                attention.flags.writeable = False
            states, vector = values.read("states", row, length, None), values.read("vector", row)
            run.encoder = EncoderRecord(
                None if attention is None else attention[0],
                NO_VALUES if states is None else states[0],
                None if vector is None else vector[0, 0],
            )

    @run_inference()
    def _force(self, run: DecodingRun, ids: Sequence[int]) -> list[float]:
        """Add a whole path to a run's tree in one pass. Returns each token's log-probability."""
        state = self._start.select([run.source_index]) if len(self.runs) > 1 else self._start
        target = torch.tensor([ids], device=get_device(self._network))
        recorder = RecordingHooks(
            self._score, self._recorded_names, run.list_edited_rows(slice(0, 1), 0)
        )
        tokens = shift_right(target, run.plan.model.constraints.start)
        logits, _ = self._network.step(tokens, state, recorder)
        distributions, recorded = StepOutput.from_logits(logits, recorder)
        log_probs: list[float] = distributions.log_probs.gather(1, target.T)[:, 0].tolist()
        nodes = [ROOT]
        for token, log_prob in zip(ids[:-1], log_probs, strict=False):
            nodes.append(run.tree_builder.add_child(nodes[-1], token, log_prob))
        prediction = Prediction.from_distributions(distributions)
        run.tree_builder.add_pass(
            ForwardPass(recorded, prediction, 0, len(ids)), slice(0, 1), nodes
        )
        return log_probs
