"""Exports an evaluation as CSV, or as one HTML file with no scripts."""

from base64 import b64encode
from functools import partial
from operator import call
from pathlib import Path

import jinja2

from attnviz.errors import InputError
from attnviz.evaluation.result import FIGURE_LABELS, Evaluation
from attnviz.plotting import evaluation_tables as tables
from attnviz.plotting.assets import FRONTEND
from attnviz.plotting.charts import make_length_chart
from attnviz.plotting.csv_writer import to_csv
from attnviz.plotting.export import Runner
from attnviz.plotting.formats import check_report_suffix
from attnviz.plotting.heatmap_data import build_heatmap_data
from attnviz.plotting.images import render_image
from attnviz.plotting.payload_types import VegaSpec
from attnviz.plotting.selection import Selection
from attnviz.plotting.vega_heatmap import make_heatmap_spec
from attnviz.trace.types import Trace
from attnviz.utils.files import write_atomic


def export_evaluation(evaluation: Evaluation, suffix: str, run: Runner = call) -> str:
    if check_report_suffix(suffix) == ".csv":
        rows = evaluation.rows.round(4).astype(object).fillna("")
        return to_csv([list(rows), *rows.to_numpy().tolist()])

    def render_data_url(spec: VegaSpec) -> str:
        svg = run(partial(render_image, spec, ".svg"))
        return f"data:image/svg+xml;base64,{b64encode(svg).decode()}"

    def render_heatmap(trace: Trace) -> str:
        if not trace.capabilities.cross_attention:
            return ""
        try:
            return render_data_url(make_heatmap_spec(build_heatmap_data(trace, Selection())))
        except InputError:  # too many cells for an image
            selection = Selection(unit="sentences")
            return render_data_url(make_heatmap_spec(build_heatmap_data(trace, selection)))

    template = (FRONTEND / "evaluation_report.html").read_text(encoding="utf-8")
    rows = evaluation.rows.sort_values(evaluation.ranking, kind="stable")
    return jinja2.Template(template, autoescape=True).render(
        evaluation=evaluation,
        tables=tables,
        ranking_label=FIGURE_LABELS[evaluation.ranking],
        chart=render_data_url(make_length_chart(evaluation) | {"width": 560, "height": 260}),
        examples=[
            (evaluation.rows.loc[index], render_heatmap(trace))
            for index, trace in evaluation.worst_examples
        ],
        rows=rows.to_dict("records"),
    )


def save_evaluation(evaluation: Evaluation, path: Path) -> None:
    content = export_evaluation(evaluation, path.suffix)
    write_atomic(path.expanduser(), content.encode(errors="replace"))
