"""The live diagram of the network."""

from attnviz.models.config import RecurrentConfig
from attnviz.models.model import Model
from attnviz.models.recurrent import Recurrent
from attnviz.plotting import blocks
from attnviz.plotting.block_types import PanelReply
from attnviz.plotting.network_diagram import make_network_diagram
from attnviz.plotting.network_source import choose_columns
from attnviz.plotting.network_values import AttentionValues, NetworkValues, Wiring
from attnviz.server.panels.context import PanelContext
from attnviz.utils.formatting import format_percent


def has_diagram(model: Model) -> bool:
    return isinstance(model.architecture, Recurrent) or model.capabilities.self_attention


def render_network(context: PanelContext) -> PanelReply:
    trace, network = context.trace, context.model.architecture
    attention = _read_attention(context) if trace.capabilities.cross_attention else None
    if isinstance(network, Recurrent):
        values = _describe_recurrent(context, network.config, attention)
    else:
        wiring: Wiring = "decoder-only" if trace.capabilities.decoder_only else "transformer"
        values = NetworkValues(trace, context.path, context.step, wiring, attention)
    note = "Each grid is a vector: purple is negative, green positive."
    columns, length = choose_columns(values), len(values.list_keys())
    if len(columns) < length:
        note += f" Shown: {len(columns)} of the {length:,} tokens"
        fraction = attention and format_percent(float(attention.weights[columns].sum()))
        note += f", with {fraction} of the attention." if attention else "."
    return blocks.layout(
        blocks.make_card("", make_network_diagram(values)),
        context.make_head_picker("cross", (attention.layer, attention.head) if attention else None),
        blocks.make_note(f"{note} Click a part for its numbers."),  # exports drop a final hint
        dependencies=["step", "kind", "head"],
    )


def _read_attention(context: PanelContext) -> AttentionValues:
    selected = context.selection.head if context.selection.kind == "cross" else None
    layer, head = selected or context.trace.tree.alignment_heads[0]
    cell = context.get_inside().cell(context.step, 0, "cross", layer, head)
    # A decoder-only model's row also has the masked output positions after this step.
    count = len(context.trace.source.ids) + context.step * context.trace.capabilities.decoder_only
    return AttentionValues(
        layer, head, cell.query, cell.scores[:count], cell.weights[:count], cell.context
    )


def _describe_recurrent(
    context: PanelContext, config: RecurrentConfig, attention: AttentionValues | None
) -> NetworkValues:
    wiring: Wiring = config.attention if attention else "fixed vector"
    return NetworkValues(
        context.trace,
        context.path,
        context.step,
        wiring,
        attention,
        config.cell.upper(),
        "both" if config.bidirectional else "backward" if config.reverse_source else "forward",
    )
