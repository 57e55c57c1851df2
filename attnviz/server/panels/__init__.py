"""Panels: the views that need a model. Each is a function from a `PanelContext` to blocks.

A panel returns a `PanelLayout`, or an `EventReply` if it handles an event.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from attnviz.models.model import Model
from attnviz.plotting.block_types import PanelReply
from attnviz.server.panels import (
    attention_weight,
    branch,
    dataset,
    edits,
    head_views,
    internals,
    network,
    occlusion,
    sampling,
    sentence_map,
    side_by_side,
    strategies,
    sweeps,
    teaching,
)
from attnviz.server.panels.context import PanelContext


@dataclass(frozen=True)
class Panel:
    tab: str  # empty if it only handles events
    render: Callable[[PanelContext], PanelReply]
    supports: Callable[[Model], object] = bool
    options: Sequence[str] = ()  # the option names that its Reset button clears


def _has_gates(model: Model) -> bool:
    return model.capabilities.gates


def _has_heads(model: Model) -> bool:
    return model.capabilities.self_attention


PANELS = {
    "Diagram": Panel("Network", network.render_network, network.has_diagram),
    "Lines": Panel(
        "Network",
        head_views.render_lines,
        lambda model: model.capabilities.cross_attention,
        options=["row"],
    ),
    "Head grid": Panel("Network", head_views.render_head_grid, _has_heads, options=["heads"]),
    "Strategies": Panel("Compare", strategies.render_strategies, options=strategies.OPTIONS),
    "Sampling": Panel("Compare", sampling.render_sampling, options=list(sampling.SLIDERS)),
    "Sweeps": Panel("Compare", sweeps.render_sweeps, options=["over", "columns"]),
    "Score functions": Panel(
        "Compare",
        side_by_side.render_score_functions,
        lambda model: model.scores[1:],
        options=["first", "second"],
    ),
    "Two models or inputs": Panel(
        "Compare", side_by_side.render_two_runs, options=["model", "input"]
    ),
    "Edit attention": Panel(
        "What if", edits.render_edits, lambda model: model.scores, options=["tool"]
    ),
    "Is attention the reason?": Panel(
        "What if", occlusion.render_occlusion, options=occlusion.OPTIONS
    ),
    "One weight": Panel(
        "Inside", attention_weight.render_weight, lambda model: model.scores, options=["cell"]
    ),
    "Gates": Panel("Inside", internals.render_gates, _has_gates, options=["side", "layer", "gate"]),
    "Layer by layer": Panel("Inside", internals.render_logit_lens, _has_heads),
    "Heads": Panel("Inside", internals.render_head_roles, _has_heads),
    "Positions": Panel(
        "Inside",
        internals.render_positions,
        lambda model: model.capabilities.positions,
        options=["side", "bias"],
    ),
    "Sentence map": Panel(
        "Inside",
        sentence_map.render_sentence_map,
        lambda model: model.capabilities.states,
        options=["sentences"],
    ),
    "Dataset": Panel("Dataset", dataset.render_dataset, options=dataset.OPTIONS),
    "Guided lessons": Panel("Lessons", teaching.render_lessons),
    "Watch attention form": Panel(
        "Lessons", teaching.render_live_training, options=["unit", "trained"]
    ),
    "branch": Panel("", branch.handle_branch),
}


def list_available_panels(model: Model) -> dict[str, list[str]]:
    """The panels that apply to a model, by tab."""
    tabs: dict[str, list[str]] = {}
    for name, panel in PANELS.items():
        if panel.tab and panel.supports(model):
            tabs.setdefault(panel.tab, []).append(name)
    return tabs
