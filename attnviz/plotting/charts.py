"""The Altair charts of the panels."""

from collections.abc import Sequence
from functools import cache, lru_cache

import altair as alt
import pandas as pd

from attnviz.evaluation.result import FIGURE_LABELS, Evaluation
from attnviz.plotting.palette import ACCENT, CATEGORY_COLORS, GREY
from attnviz.plotting.payload_types import VegaSpec


def _to_spec(chart: alt.TopLevelMixin, description: str) -> VegaSpec:
    """`description` is for screen readers."""
    return chart.to_dict(validate=False) | {"description": description}


def _attach_rows(spec: VegaSpec, table: pd.DataFrame) -> VegaSpec:
    """Attach data to a cached spec, which is much faster than building the Altair chart again."""
    return spec | {"datasets": {"rows": table.to_dict("records")}}


_ROWS = alt.NamedData("rows")
_SETTING_SYMBOLS = {"temperature": "T", "top_p": "p", "top_k": "k"}


@cache
def _build_sampling_spec(setting: str, quality: str) -> VegaSpec:
    base = alt.Chart(_ROWS).encode(
        alt.X("diversity:Q").scale(domain=[0, 1]).axis(tickCount=10),
        alt.Y(f"{quality}:Q").scale(zero=False, padding=24, nice=False),
        order=f"{setting}:Q",
        tooltip=[
            f"{setting}:Q",
            *(alt.Tooltip(f"{n}:Q", format=".2f") for n in ("diversity", quality)),
        ],
    )
    labels = base.encode(text="label:N")
    line = base.mark_line(color=ACCENT, point=alt.OverlayMarkDef(color=ACCENT, size=70))
    return _to_spec(
        line + labels.mark_text(align="left", dx=6, dy=-10), f"{quality} against diversity"
    )


def make_sampling_chart(means: pd.DataFrame, setting: str, quality: str) -> VegaSpec:
    """Adjacent points whose labels would overlap share one label."""
    cluster_ids = (means.diversity.diff().abs() > 0.04).cumsum()
    labels = means[setting].groupby(cluster_ids).transform(lambda t: ", ".join(f"{x:g}" for x in t))
    labels = (f"{_SETTING_SYMBOLS[setting]} = " + labels).where(~cluster_ids.duplicated(), "")
    return _attach_rows(_build_sampling_spec(setting, quality), means.assign(label=labels))


@cache
def _build_beam_spec(metric: str) -> VegaSpec:
    penalty = {"shorthand": "length_penalty:N", "title": "length penalty"}
    return _to_spec(
        alt.Chart(_ROWS)
        .mark_line(point=alt.OverlayMarkDef(size=80))
        .encode(
            alt.X("width:O", title="beam width").axis(labelAngle=0),
            alt.XOffset("length_penalty:N").scale(paddingOuter=4),  # separates equal values
            alt.Y(f"{metric}:Q").scale(zero=False, padding=12),
            alt.Color(**penalty).scale(range=CATEGORY_COLORS),  # type: ignore[arg-type]
            tooltip=["width:O", "length_penalty:N", alt.Tooltip(f"{metric}:Q", format=".3f")],
        ),
        f"The best output's {metric} against beam width, for each length penalty",
    )


def make_beam_chart(means: pd.DataFrame, metric: str) -> VegaSpec:
    return _attach_rows(_build_beam_spec(metric), means)


@lru_cache(maxsize=32)
def _build_length_spec(unit: str, figure: str, labels: tuple[str, ...]) -> VegaSpec:
    x = alt.X("band:O", title=f"{unit} (rows)", sort=alt.EncodingSortField("order", op="min"))
    colors = alt.Scale(domain=labels, range=[*CATEGORY_COLORS, "#d55e00", ACCENT])
    legend = alt.Legend(orient="top", direction="vertical", labelLimit=260, symbolType="stroke")
    base = alt.Chart(_ROWS).encode(
        x.axis(labelAngle=0, labelOverlap=True, labelExpr="split(datum.label, ' ')"),
        alt.Y("value:Q", title=figure).scale(zero=True),  # or a difference within noise looks large
        alt.Color("label:N", title=None, scale=colors, legend=legend),
    )
    # A point's area shows its row count, so that a band of two rows does not look certain.
    points = base.mark_circle(opacity=0.85).encode(
        alt.Size("rows:Q", legend=None).scale(range=[12, 160]),
        tooltip=["label:N", "band:O", "rows:Q", alt.Tooltip("value:Q", format=".2f")],
    )
    return _to_spec(base.mark_line(strokeWidth=1.5) + points, f"{figure} by number of {unit}")


def make_length_chart(evaluation: Evaluation) -> VegaSpec:
    table, figure = evaluation.by_length, evaluation.figure_columns[0]
    unit = table.columns[1]
    bands = table[table[unit] != "all"].rename(columns={unit: "band", figure: "value"})
    bands["band"] += " (" + bands["rows"].astype(str) + ")"
    spec = _build_length_spec(unit, FIGURE_LABELS[figure], tuple(evaluation.summary.label))
    return _attach_rows(spec, bands[["label", "band", "rows", "value"]].assign(order=bands.index))


@cache
def _build_loss_spec(updates: int) -> VegaSpec:
    x, y = alt.X("update:Q").scale(domain=[0, updates]), alt.Y("loss:Q").scale(domain=[0, 3.5])
    return _to_spec(
        alt.Chart(_ROWS).mark_line(color=ACCENT, clip=True).encode(x, y), "Loss by update"
    )


def make_loss_chart(losses: Sequence[float], updates: int) -> VegaSpec:
    return _attach_rows(
        _build_loss_spec(updates), pd.DataFrame({"update": range(len(losses)), "loss": losses})
    )


@cache
def _build_map_spec(groups: tuple[str, ...]) -> VegaSpec:
    base = alt.Chart(_ROWS).encode(
        alt.X("x:Q", axis=None).scale(zero=False, padding=90),
        alt.Y("y:Q", axis=None).scale(zero=False, padding=20),
    )
    scale = alt.Scale(domain=[*groups, "yours"], range=[*CATEGORY_COLORS[: len(groups)], ACCENT])
    color = alt.Color("group:N", scale=scale, title=None).legend(orient="bottom")
    links = base.mark_rule(color=GREY).encode(x2="x2:Q", y2="y2:Q")
    dots = base.mark_circle(size=130, opacity=1).encode(color, tooltip="text:N")
    labels = (
        base.transform_filter(alt.datum.labelled).mark_text(dy=-13, limit=190).encode(text="text:N")
    )
    return _to_spec(links + dots + labels, "A map of sentences. The table beside it has the same.")


def make_map_chart(table: pd.DataFrame) -> VegaSpec:
    """One sentence of each group is labelled, and all of the user's."""
    neighbors = table.iloc[table.nearest.to_numpy()]
    table = table.assign(x2=neighbors.x.to_numpy(), y2=neighbors.y.to_numpy())
    table["labelled"] = table.group.isin(["yours", "examples"]) | ~table.group.duplicated()
    return _attach_rows(
        _build_map_spec(tuple(each for each in table.group.unique() if each != "yours")), table
    )
