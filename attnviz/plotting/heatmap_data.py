"""The values, labels and captions of one heatmap, for Plotly figures and for saved files."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from attnviz.errors import InputError
from attnviz.plotting.arrays import PathArrays, get_axis_pieces, get_axis_titles, get_kind_labels
from attnviz.plotting.color_scale import ATTENTION_SCALE, compute_signed_scale
from attnviz.plotting.payload_types import ColorScale
from attnviz.plotting.selection import Selection
from attnviz.plotting.trace_payload import (
    abbreviate_spec,
    describe_prompt_mask,
    format_masked_fraction,
)
from attnviz.trace.pieces import Floats, Word
from attnviz.trace.types import Hypothesis, Trace
from attnviz.utils.formatting import shorten_text


@dataclass(frozen=True, eq=False)
class HeatmapData:
    values: Floats
    rows: list[str]
    columns: list[str]
    axis_titles: tuple[str, str]
    scale: ColorScale
    title: str
    notes: list[str]  # the model, strategy, score, heads and edits that produced it

    @property
    def value_name(self) -> str:
        return "attention" if self.scale["palette"] == "attention" else "value"


def describe_run(trace: Trace, result: int, path: Hypothesis | None = None) -> list[str]:
    """The model, strategy and score function, then any edits."""
    request = trace.request
    parts = [request.model, abbreviate_spec(trace.results[result].strategy)]
    if path and not path.finished:
        parts.append(f"{path.choices[-1].fate} before the end token")
    if request.score:
        parts.append(f"{request.score} score{' (not trained with it)' * (not trace.score_trained)}")
    edits = [f"Edited: {'; '.join(trace.edit_notes)}"] if trace.edit_notes else []
    return [" · ".join(parts), *edits]


def format_head(layer: int, head: int) -> str:
    return f"layer {layer}, head {head}"


def make_unit_heatmap(
    values: Floats, rows: list[str], row_title: str, title: str, notes: Sequence[str] = ()
) -> HeatmapData:
    """Hidden states, [position, hidden]."""
    columns = [str(index) for index in range(values.shape[1])]
    scale = compute_signed_scale(values, clip_outliers=True)
    return HeatmapData(values, rows, columns, (row_title, "unit"), scale, title, list(notes))


def build_heatmap_data(trace: Trace, selection: Selection, drop_masked: bool = True) -> HeatmapData:
    """`drop_masked` removes the columns that the default alignment sets to zero."""
    path, kind = selection.get_path(trace), selection.kind
    notes = describe_run(trace, selection.result, path)
    if not trace.capabilities.cross_attention:
        assert trace.vector is not None
        notes.append("No attention: this one vector is all that the decoder gets.")
        parts = [str(index) for index in range(len(trace.vector))]
        return make_unit_heatmap(trace.vector, parts, "part", path.text, notes)

    is_default = kind == "cross" and selection.head is None and selection.layer is None
    arrays = PathArrays(trace, path)
    if kind not in arrays.kinds or kind == "alignment":
        raise InputError(f"This model has no {kind[:40]} attention. Choose cross.")
    row_pieces, column_pieces = (
        [Word(p.axis_label, index, index + 1, p.special) for index, p in enumerate(pieces)]
        for pieces in get_axis_pieces(trace, path, kind)
    )
    groupings = {"pieces": (row_pieces, column_pieces), **arrays.get_groupings(kind)}
    unit = selection.unit if selection.unit in groupings else "words"
    rows, columns = groupings[unit]
    stack = arrays[f"{'alignment' if is_default else kind} {unit}"]
    if is_default:
        heads = trace.tree.alignment_heads
        values, names = stack.get_matrices(), "; ".join(format_head(*each) for each in heads)
        head_note = f"{'mean of ' * (len(heads) > 1)}{names}"
    elif selection.head is None and selection.layer is not None:
        weights = stack.get_matrices([selection.layer])
        values = weights.mean(axis=0, dtype="float32")
        head_note = f"mean of the {len(weights)} heads of layer {selection.layer}"
    else:
        head = selection.head or (0, 0)
        values, head_note = stack.get_matrices(head), format_head(*head)
    if trace.capabilities.self_attention:
        notes.append(f"{get_kind_labels(trace)[kind]} attention: {head_note}")
    labels = [[word.text for word in axis] for axis in (rows, columns)]
    title = trace.request.text if kind == "encoder" else path.text
    heatmap = HeatmapData(
        values, labels[0], labels[1], get_axis_titles(kind), ATTENTION_SCALE, title, notes
    )
    if is_default and drop_masked and trace.source.set_aside:
        heatmap = _drop_masked_columns(heatmap, columns, path)
    if is_default and trace.capabilities.decoder_only:  # its note also covers the earlier output
        return replace(heatmap, notes=[*notes, describe_prompt_mask(trace, path)])
    return heatmap


def _drop_masked_columns(
    heatmap: HeatmapData, columns: Sequence[Word], path: Hypothesis
) -> HeatmapData:
    """A word stays if any of its pieces is unmasked."""
    source = path.tree.source
    masked = set(source.set_aside)
    kept = [i for i, w in enumerate(columns) if not masked.issuperset(range(w.start, w.stop))]
    tokens = shorten_text(" ".join(source.pieces[i].label for i in source.set_aside), 60)
    note = (
        f"Left out: {len(masked)} masked source token{'s' * (len(masked) > 1)} ({tokens}), which "
        f"held {format_masked_fraction(path)} of the weight. Rows are rescaled."
    )
    kept = kept or list(range(len(columns)))
    return replace(
        heatmap,
        values=heatmap.values[:, kept],
        columns=[heatmap.columns[index] for index in kept],
        notes=[*heatmap.notes, note],
    )
