"""One step's distribution before and after temperature and the sampling filters."""

from dataclasses import replace

import numpy as np

from attnviz.decoding.specs import format_spec, parse_strategy
from attnviz.decoding.strategies.mbr import MBR
from attnviz.decoding.strategies.sampling import Sample
from attnviz.limits import Range
from attnviz.plotting import blocks
from attnviz.plotting.block_types import FieldOptions, Inline, PanelReply, SelectionUpdate, TableRow
from attnviz.server.panels.context import PanelContext
from attnviz.utils.formatting import format_percent

VISIBLE_ROW_COUNT = 10
# (min, max, step, the value at which the setting has no effect)
SLIDERS = {
    "temperature": (0.05, 3, 0.05, 1),
    "top_k": (0, 50, 1, 0),
    "top_p": (0.05, 1, 0.01, 1),
    "min_p": (0, 1, 0.01, 0),
    "typical_p": (0.05, 1, 0.01, 1),
    "epsilon_cutoff": (0, 0.2, 0.001, 0),
    "eta_cutoff": (0, 0.2, 0.001, 0),
}


def render_sampling(context: PanelContext) -> PanelReply:
    strategy = parse_strategy(context.request.strategies[context.selection.result])
    if isinstance(strategy, MBR):
        strategy = strategy.make_sampler()
    base_sample = strategy if isinstance(strategy, Sample) else Sample(count=4)
    sample, sliders = base_sample, []
    for name, (low, high, step, off) in SLIDERS.items():
        start = getattr(base_sample, name) or off
        low, high = min(low, start), max(high, start)
        value = context.get_number(name, Range(0, 1_000_000), start)
        setting = None if value == off and name != "temperature" else value
        sample = replace(sample, **{name: setting})  # type: ignore[arg-type]
        options: FieldOptions = {
            "min": low,
            "max": high,
            "step": min(step, start or step),  # or a small cutoff would round to "off"
            "off": None if name == "temperature" else off,
        }
        sliders.append(blocks.make_field("range", name, name, value, **options))
    if context.event.name:
        selection = SelectionUpdate(
            result=len(context.latest_request.strategies), panel="Strategies"
        )
        return context.redirect_request(
            selection, strategies=(*context.latest_request.strategies, format_spec(sample))
        )

    inside, output_id = context.get_inside(), context.path.ids[context.step]
    before, after = inside.distribution(context.step), inside.distribution(context.step, sample)
    top = np.argpartition(-before, min(VISIBLE_ROW_COUNT, len(before)) - 1)[:VISIBLE_ROW_COUNT]
    visible_ids = list(dict.fromkeys([*top[np.argsort(-before[top])].tolist(), output_id]))

    def make_probability_row(
        label: Inline, old: float, new: float, selected: bool = False
    ) -> TableRow:
        after_cell: Inline = (
            blocks.make_bar(new, format_percent(new), accent=True)
            if new
            else blocks.style_text("cut off", "faint")
        )
        return blocks.make_table_row(
            label, blocks.make_bar(old, format_percent(old)), after_cell, selected=selected
        )

    piece = context.model.target.get_piece
    rows = [
        make_probability_row(
            piece(i, context.path.ids[: context.step]).axis_label,
            before[i],
            after[i],
            i == output_id,
        )
        for i in visible_ids
    ]
    if len(visible_ids) < len(before):
        old, new = (float(np.delete(each, visible_ids).sum()) for each in (before, after))
        rows.append(
            make_probability_row(
                blocks.style_text(f"the other {len(before) - len(visible_ids):,}", "faint"),
                old,
                new,
            )
        )
    kept_count, kept_mass = np.count_nonzero(after), min(1.0, float(before[after > 0].sum()))
    description = blocks.make_note(
        f"{kept_count:,} of {len(before):,} tokens can be drawn, and they hold "
        f"{format_percent(kept_mass)} of the model's probability. Temperature acts first, then "
        "each filter from left to right. The shaded row is the token in the output above."
    )
    header = ["token", "the model's probability", "chance of being drawn"]
    return blocks.layout(
        blocks.make_card(
            f"Step {context.step}",
            blocks.make_table("sampling", header, rows, style="even"),
            description,
        ),
        blocks.text(style="break"),
        *sliders,
        blocks.text(blocks.make_button("Decode with these", blocks.make_event("use"))),
        dependencies=["step"],
    )
