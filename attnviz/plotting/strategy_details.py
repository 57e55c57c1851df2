"""The tables of strategies that produce several outputs and select one."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from attnviz.analysis.compare import mark_differences
from attnviz.plotting import blocks
from attnviz.plotting.block_types import Action, Block, Inline
from attnviz.text.utility import compute_pairwise_chrf
from attnviz.trace.types import Hypothesis, Result
from attnviz.utils.formatting import format_number


def _render_output(path: Hypothesis, best: Hypothesis) -> list[Inline]:
    words = blocks.mark_words(mark_differences(path.text, best.text))
    words = words or [blocks.style_text("(empty)", "faint")]
    return words if path.finished else [*words, blocks.style_text("cut off", "warning")]


def render_utilities(result: Result, index: int, node: int | None) -> Block:
    """A row and a column for each distinct text among the samples."""
    counts, paths = Counter[str](), dict[str, Hypothesis]()
    for path in result.hypotheses:
        counts[path.text] += 1
        paths.setdefault(path.text, path)
    pairwise, rows = compute_pairwise_chrf(list(paths)), []
    for row, (text, path) in enumerate(paths.items()):
        cells = [format_number(value, 0) for value in pairwise[row]]
        if counts[text] == 1:
            cells[row] = "·"
        leaf = path.choices[-1].node
        rows.append(
            blocks.make_table_row(
                blocks.make_button(f"#{row + 1}", Action(path=(index, leaf))),
                _render_output(path, result.best),
                f"{counts[text]}×",
                format_number(float(path.log_probs.sum())),
                blocks.style_text(format_number(path.score, 1), "strong"),
                *(blocks.style_text(cell, "faint") for cell in cells),
                selected=leaf == node,
                action=Action(path=(index, leaf)),
            )
        )
    numbers = ["drawn", "log-probability", "mean chrF", *(f"#{n + 1}" for n in range(len(paths)))]
    return blocks.make_card(
        "",
        blocks.make_table("utilities", ["", "sample", *numbers], rows, 1, "matrix", len(numbers)),
        blocks.make_note(
            blocks.make_swatch(index),
            "A cell is the chrF of its row against its column. The highest mean over the other "
            f"{counts.total() - 1} samples wins; a text counts as often as it was drawn. "
            "Marked words differ from #1.",
        ),
    )


def render_groups(result: Result, index: int, node: int | None) -> Block:
    rows = [
        blocks.make_table_row(
            blocks.make_button(f"#{rank}", Action(path=(index, path.choices[-1].node))),
            _render_output(path, result.best),
            ", ".join(str(group + 1) for group in path.choices[-1].groups),
            format_number(float(path.log_probs.sum())),
            format_number(path.score),
            selected=path.choices[-1].node == node,
            action=Action(path=(index, path.choices[-1].node)),
        )
        for rank, path in enumerate(result.hypotheses, start=1)
    ]
    header = ["", "output", "groups", "log-probability", "score"]
    return blocks.make_card(
        "",
        blocks.make_table("groups", header, rows, numeric_column_count=3),
        blocks.make_note(
            blocks.make_swatch(index),
            "Each group is penalised for the tokens that earlier groups took at the same step. If "
            "groups find the same output, raise the diversity penalty. Scores have no penalty.",
        ),
    )


class DetailView(NamedTuple):
    title: str
    render: Callable[[Result, int, int | None], Block]  # with its index, and the selected node


DETAIL_VIEWS = {
    "mbr": DetailView("Pairwise utilities", render_utilities),
    "diverse_beam": DetailView("Outputs by group", render_groups),
}
