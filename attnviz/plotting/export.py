"""Exports a trace as an image, a table, a standalone page or a data file."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from operator import call
from pathlib import Path
from typing import Any

from attnviz.errors import InputError
from attnviz.limits import Range
from attnviz.plotting.csv_writer import to_csv
from attnviz.plotting.formats import IMAGE_SUFFIXES, SUFFIXES
from attnviz.plotting.heatmap_data import HeatmapData, build_heatmap_data
from attnviz.plotting.images import render_image
from attnviz.plotting.selection import Selection, make_selection
from attnviz.plotting.standalone_html import to_html
from attnviz.plotting.vega_heatmap import make_heatmap_spec
from attnviz.trace.serialization import to_json, to_npz
from attnviz.trace.types import Trace
from attnviz.utils.files import write_atomic

Runner = Callable[[Callable[[], Any]], Any]
Size = tuple[int | None, int | None]  # width, height
TRACE_SERIALIZERS = {".json": to_json, ".npz": to_npz}
_SIDE = Range(200, 4000, whole=True)


def check_size(suffix: str, width: int | None, height: int | None) -> Size:
    if (width, height) != (None, None) and suffix not in IMAGE_SUFFIXES:
        raise InputError(f"width and height apply only to {', '.join(IMAGE_SUFFIXES)} files.")
    return (
        None if width is None else int(_SIDE.check("width", width)),
        None if height is None else int(_SIDE.check("height", height)),
    )


def export_heatmap(
    heatmap: HeatmapData, suffix: str, size: Size = (None, None), run: Runner = call
) -> bytes:
    """Rendering an image holds the GIL, so the server passes a `run` that uses a subprocess."""
    if suffix in IMAGE_SUFFIXES:
        return run(partial(render_image, make_heatmap_spec(heatmap, *size), suffix, *size))
    labels = [
        [each.removeprefix("·") or each for each in s] for s in (heatmap.rows, heatmap.columns)
    ]
    values = heatmap.values.astype(float).round(7).tolist()
    rows = ([label, *line] for label, line in zip(labels[0], values, strict=True))
    return to_csv([["", *labels[1]], *rows]).encode(errors="replace")


def export_trace(trace: Trace, suffix: str, selection: Selection, run: Runner = call) -> bytes:
    """Images and tables hold the selected heatmap; the other formats hold the whole trace."""
    if suffix not in SUFFIXES:
        raise InputError(f"A trace can't be saved as {suffix[:20]!r}. Use {', '.join(SUFFIXES)}.")
    if suffix in TRACE_SERIALIZERS:
        return TRACE_SERIALIZERS[suffix](trace)
    if suffix == ".html":
        return to_html(trace, selection)
    if suffix == ".csv" and not trace.capabilities.cross_attention:
        raise InputError("This model has no attention to put in a CSV file. Save .json or .npz.")
    # A CSV file has no caption to name dropped columns, so it keeps them.
    heatmap = build_heatmap_data(trace, selection, drop_masked=suffix != ".csv")
    return export_heatmap(heatmap, suffix, run=run)


def save_trace(
    trace: Trace,
    path: Path,
    width: int | None = None,
    height: int | None = None,
    title: str | None = None,
    caption: str | None = None,
    **options: Any,
) -> None:
    """`options` are those of `make_selection`."""
    suffix, selection = path.suffix.lower(), make_selection(trace, **options)
    if suffix in TRACE_SERIALIZERS and selection != make_selection(trace):
        raise InputError(f"A {suffix} file holds the whole trace, so it takes no options.")
    size = check_size(suffix, width, height)
    if suffix in IMAGE_SUFFIXES:
        heatmap = build_heatmap_data(trace, selection)
        title = heatmap.title if title is None else str(title)
        notes = heatmap.notes if caption is None else str(caption).splitlines()
        content = export_heatmap(replace(heatmap, title=title, notes=notes), suffix, size)
    elif (title, caption) == (None, None):
        content = export_trace(trace, suffix, selection)
    else:
        raise InputError(f"title and caption apply only to {', '.join(IMAGE_SUFFIXES)} files.")
    write_atomic(path.expanduser(), content)
