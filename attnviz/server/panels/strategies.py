"""Strategies side by side, with the controls that build them."""

from attnviz.plotting import blocks
from attnviz.plotting.block_types import PanelReply
from attnviz.plotting.strategy_comparison import render_forks, render_outputs
from attnviz.plotting.strategy_details import DETAIL_VIEWS
from attnviz.server.panels import strategy_builder
from attnviz.server.panels.context import PanelContext

OPTIONS = ["reference", "detail", strategy_builder.MORE_OPTION]


def render_strategies(context: PanelContext) -> PanelReply:
    if context.event.name:
        return strategy_builder.handle_builder_event(context)
    trace, selected = context.trace, context.selection.result
    reference, result = context.options.get("reference", ""), trace.results[selected]
    view, picker = DETAIL_VIEWS.get(result.name), None
    detail = context.get_choice("detail", ["table", "forks"]) if view else "forks"
    if view:
        choices = {"table": view.title, "forks": "Forks"}
        picker = context.make_picker("Detail", "detail", choices, detail)
    return blocks.layout(
        blocks.make_column(
            render_outputs(trace, selected, reference),
            view.render(result, selected, context.path.choices[-1].node)
            if view and detail == "table"
            else render_forks(trace),
        ),
        blocks.text(blocks.make_button("Compare six", blocks.make_event("six"))),
        strategy_builder.make_type_picker("Add a strategy", "add"),
        blocks.make_field(
            "text", "Reference", "reference", reference, placeholder="a right answer, then Enter"
        ),
        blocks.text(style="break"),
        *strategy_builder.make_setting_controls(context),
        picker,
    )
