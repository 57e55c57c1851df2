"""One request in progress: its tree, its strategies, and in the end its trace or its error."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from attnviz.decoding.edits import EditHooks
from attnviz.decoding.plan import DecodingPlan
from attnviz.decoding.prediction import Prediction
from attnviz.decoding.prefix_tree import PrefixTreeBuilder
from attnviz.decoding.recorder import EditedRows
from attnviz.decoding.search import Branch, Search
from attnviz.decoding.specs import format_spec, get_name, get_settings
from attnviz.decoding.strategy import Strategy
from attnviz.models.prefixes import is_translation
from attnviz.trace.pieces import Floats
from attnviz.trace.types import Result, Trace, Tree


class EncoderRecord(NamedTuple):
    attention: Floats | None
    states: Floats
    vector: Floats | None


class _StrategyRunner:
    def __init__(self, strategy: Strategy, search: Search) -> None:
        self.strategy, self.search = strategy, search
        self.branches: list[Branch] = []  # the live ones, and in the end the outputs
        self.is_running = True
        self._steps = strategy.steps(search)
        self.resume(None)

    def resume(self, prediction: Prediction | None) -> None:
        try:
            self.branches = (
                next(self._steps) if prediction is None else self._steps.send(prediction)
            )
        except StopIteration as stop:
            self.branches, self.is_running = stop.value, False

    def build_result(self, tree: Tree) -> Result:
        return Result(
            format_spec(self.strategy),
            get_name(self.strategy),
            get_settings(self.strategy),
            tree,
            dict(self.search.choices),
            tuple(branch.node for branch in self.branches),
            self.strategy.length_exponent,
        )


class DecodingRun:
    """An exception in a strategy or an edit ends this run alone, and `build_trace` raises it."""

    encoder: EncoderRecord  # set by the batch

    def __init__(self, plan: DecodingPlan, source_index: int, is_brief: bool) -> None:
        self.plan, self.source_index, self.is_brief = plan, source_index, is_brief
        self.tree_builder = PrefixTreeBuilder(plan.model, plan.source)
        self.error: Exception | None = None
        self.rows = {-1: source_index}  # each node of the last step, to its row of the batch
        self._runners: list[_StrategyRunner] = []

    @property
    def is_running(self) -> bool:
        return self.error is None and any(runner.is_running for runner in self._runners)

    def fail(self, error: Exception) -> None:
        self.error = self.error or error

    def start(self, force: Callable[[Sequence[int]], list[float]]) -> None:
        try:
            settings = self.tree_builder, self.plan.max_length, force, not self.is_brief
            self._runners = [
                _StrategyRunner(strategy, Search(*settings)) for strategy in self.plan.strategies
            ]
            for runner in self._runners:
                if runner.strategy.reads_states and self.plan.model.capabilities.decoder_only:
                    runner.search.context_states.append(self.encoder.states[-1])  # the prompt's
        except Exception as error:
            self.fail(error)

    def list_live_nodes(self) -> list[int]:
        """Each once, though several strategies may have reached it."""
        runners = (runner for runner in self._runners if runner.is_running)
        return list(dict.fromkeys(branch.node for runner in runners for branch in runner.branches))

    def list_edited_rows(self, rows: slice, step: int) -> list[EditedRows]:
        plan = self.plan
        if not plan.edits:
            return []
        hooks = EditHooks(plan.score, plan.edits, step)
        return [EditedRows(rows, len(plan.source.pieces), hooks, self.fail)]

    def resume(self, prediction: Prediction) -> None:
        """Send each strategy its own rows of the batch's prediction."""
        try:
            for runner in self._runners:
                if runner.is_running and self.error is None:
                    rows = [self.rows[branch.node] for branch in runner.branches]
                    runner.resume(prediction.select(rows))
        except Exception as error:
            self.fail(error)

    def get_best_text(self) -> str:
        """Of the first strategy's leading branch, without building a trace."""
        runner = self._runners[0]
        return runner.search.get_text(runner.branches[0])

    def build_trace(self) -> Trace:
        """While the run goes on, a strategy shows its live branches."""
        if self.error is not None:
            raise self.error
        plan, model, builder = self.plan, self.plan.model, self.tree_builder
        leaves = (branch.node for runner in self._runners for branch in runner.branches)
        tree = builder.build_tree(builder.find_ancestors(leaves) if self.is_brief else None)
        return Trace(
            request=plan.request,
            capabilities=model.capabilities,
            formula=model.architecture.get_formula(plan.score),
            score_trained=plan.score not in model.architecture.untrained_scores,
            alignment_note=model.config.alignment_note,
            edit_notes=tuple(edit.note(plan.source) for edit in plan.edits),
            fingerprint=model.fingerprint,
            is_translation=is_translation(model, plan.text),
            task=model.config.task,
            tree=tree,
            encoder_attention=self.encoder.attention,
            encoder_states=self.encoder.states,
            vector=self.encoder.vector,
            results=tuple(runner.build_result(tree) for runner in self._runners),
        )
