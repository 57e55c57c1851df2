"""The views as one offline HTML file, which is also a trace's notebook representation."""

import base64
import gzip
import html
import json
import re
from dataclasses import asdict, dataclass, replace
from functools import cache
from string import Template
from typing import TypedDict

from attnviz.errors import InputError
from attnviz.plotting import blocks
from attnviz.plotting.arrays import PathArrays, pack_array
from attnviz.plotting.assets import FRONTEND, bundle_vega_script, read_plotly_script
from attnviz.plotting.block_types import PanelLayout
from attnviz.plotting.payload_types import (
    Candidate,
    PackedArray,
    Path,
    PathScores,
    StepSummary,
    TracePayload,
    VegaSpec,
)
from attnviz.plotting.selection import Selection
from attnviz.plotting.strategy_comparison import render_comparison
from attnviz.plotting.trace_payload import (
    serialize_candidates,
    serialize_overview,
    serialize_path,
    serialize_path_scores,
    serialize_step_summary,
)
from attnviz.plotting.trajectory import make_trajectory_chart
from attnviz.trace.types import Result, Trace

STYLES = ("explorer.css", "panels.css", "print.css")
MAX_EMBEDDED_VALUES = 12_000_000  # further arrays and paths are omitted


class EmbeddedChoice(TypedDict):
    step: StepSummary
    scores: PathScores  # of the path that ends with this choice


class EmbeddedRecord(TypedDict):
    candidates: list[Candidate]
    row: PackedArray | None  # of the default alignment


@dataclass(frozen=True)
class SavedPanel:
    """The panel that was open, rendered for the saved selection."""

    tab: str
    name: str
    layout: PanelLayout


class StandalonePayload(TypedDict):
    trace: TracePayload
    selection: Selection
    query: str  # the rest of the page's selection, as in a link
    savedPanel: SavedPanel | None
    paths: dict[str, Path]  # by "result node"
    arrays: dict[str, str]  # base64, by "result node name"
    choices: list[dict[int, EmbeddedChoice]]  # by result, then by node
    records: dict[int, EmbeddedRecord]  # by node
    chart: VegaSpec
    panel: PanelLayout


def _compress_to_base64(text: str) -> str:
    """Base64 contains no markup, so user text cannot close the enclosing <script>."""
    return base64.b64encode(gzip.compress(text.encode(), 4, mtime=0)).decode()


@cache
def _bundle_frontend() -> dict[str, str]:
    """Rewrites relative imports to bare specifiers, which an import map resolves to data URLs."""
    modules = {}
    for file in sorted(FRONTEND.rglob("*.js")):  # file names are unique across its directories
        code = re.sub(r'from "\.[./\w]*/', 'from "attnviz/', file.read_text(encoding="utf-8"))
        url = f"data:text/javascript;base64,{base64.b64encode(code.encode()).decode()}"
        modules[f"attnviz/{file.name}"] = url
    palette = base64.b64encode((FRONTEND / "styles/palette.json").read_bytes()).decode()
    modules["attnviz/palette.json"] = f"data:application/json;base64,{palette}"
    return {
        "modules": json.dumps({"imports": modules}),
        "style": "".join(
            (FRONTEND / "styles" / name).read_text(encoding="utf-8") for name in STYLES
        ),
        "plotly": _compress_to_base64(read_plotly_script()),
        "vega": _compress_to_base64(bundle_vega_script()),
    }


def _build_payload(
    trace: Trace, selection: Selection, query: str, panel: SavedPanel | None
) -> StandalonePayload:
    """Complete paths for the selection, then the outputs by rank, up to `MAX_EMBEDDED_VALUES`.

    The browser reconstructs any other path from `choices` and `records`.
    """
    leaves = [
        (rank, index, leaf)
        for index, result in enumerate(trace.results)
        for rank, leaf in enumerate(result.leaves)
    ]
    paths, embedded_arrays, remaining = dict[str, Path](), dict[str, str](), MAX_EMBEDDED_VALUES
    selected = selection.result, selection.get_path(trace).choices[-1].node
    best = 0, trace.results[0].leaves[0]  # the overview holds it, and refers to its arrays
    for index, node in dict.fromkeys([best, selected, *(leaf[1:] for leaf in sorted(leaves))]):
        key, arrays = f"{index} {node}", PathArrays(trace, trace.results[index].path(node))
        shared = [name for name in arrays if name.startswith("encoder")]
        for name in [*(name for name in arrays if name not in shared), *(() if paths else shared)]:
            array = arrays[name]
            if array.is_large and (array.values.size <= remaining or name.endswith("thumbnails")):
                data = embedded_arrays[f"{key} {name}"] = pack_array(array.get_matrices())["data"]
                remaining -= len(data) * 3 // 8
        paths[key] = serialize_path(trace, index, node)
        remaining -= len(json.dumps(paths[key])) * 3 // 8
        if remaining < 0 and "{} {}".format(*selected) in paths:
            break
    panels = {"Compare": ["Strategies"]}
    if panel:
        panels[panel.tab] = list(dict.fromkeys([panel.name, *panels.get(panel.tab, [])]))
    return {
        "trace": serialize_overview(trace, panels, {}),
        "selection": replace(selection, node=selected[1]),
        "query": query,
        "savedPanel": panel,
        "paths": paths,
        "arrays": embedded_arrays,
        "choices": [_serialize_choices(result) for result in trace.results],
        "records": {
            node: {
                "candidates": serialize_candidates(record),
                "row": None if record.cross is None else pack_array(trace.tree.alignment([record])),
            }
            for node, record in trace.tree.records.items()
        },
        "chart": make_trajectory_chart(),
        "panel": blocks.layout(render_comparison(trace)),
    }


def _serialize_choices(result: Result) -> dict[int, EmbeddedChoice]:
    return {
        choice.node: {
            "step": serialize_step_summary(result.tree, choice),
            "scores": serialize_path_scores(choice, length, result.length_penalty),
        }
        for length, choices in enumerate(result.steps, start=1)
        for choice in choices
    }


def to_html(
    trace: Trace,
    selection: Selection | None = None,
    query: str = "",
    panel: SavedPanel | None = None,
) -> bytes:
    """The file opens on `selection`, and on the tab and step in `query`."""
    selection = selection or Selection()
    if selection.layer is not None and selection.head is None:
        raise InputError("An .html file opens on one head. Give head with layer, or neither.")
    payload = _build_payload(trace, selection, query, panel)
    page = Template((FRONTEND / "standalone.html").read_text(encoding="utf-8"))
    title = html.escape(f"{trace.request.text[:80]} · attnviz")
    text = page.substitute(
        _bundle_frontend(),
        title=title,
        contents=_compress_to_base64(json.dumps(payload, default=asdict)),
    )
    return text.encode(errors="replace")


def render_notebook_frame(page: str) -> str:
    """An iframe isolates the views' styles and key handlers from the notebook's."""
    page = html.escape(page)
    style = "width: 100%; min-width: 960px; height: 640px; border: 0"
    sandbox = "allow-scripts allow-downloads"
    return f'<iframe title="attnviz" sandbox="{sandbox}" style="{style}" srcdoc="{page}"></iframe>'
