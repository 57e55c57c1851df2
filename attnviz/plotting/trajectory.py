"""The Altair chart of the decoder's states in two dimensions.

It is drawn by Vega in the browser, so a step change needs no request.
"""

from functools import cache

import altair as alt

from attnviz.plotting.palette import ACCENT, GREY
from attnviz.plotting.payload_types import VegaSpec


@cache
def make_trajectory_chart() -> VegaSpec:
    """The browser supplies the dataset `points` and the parameters."""
    step, ink = alt.param(name="step", value=0), alt.param(name="ink", value="black")
    # The browser picks the ranges so that a unit is as long on one axis as on the other.
    x_range, y_range = (alt.param(name=name, value=[-1, 1]) for name in ("xRange", "yRange"))
    base = alt.Chart(alt.NamedData("points")).encode(
        alt.X("x:Q", axis=None, scale=alt.Scale(domain=x_range, nice=False, zero=False)),
        alt.Y("y:Q", axis=None, scale=alt.Scale(domain=y_range, nice=False, zero=False)),
    )
    is_current = alt.datum.step == step
    line = base.mark_line(color=GREY, strokeWidth=1.2).encode(order="step:Q")
    dots = base.mark_circle(cursor="pointer", opacity=1).encode(
        color=alt.when(is_current).then(alt.value(ACCENT)).otherwise(alt.value(GREY)),
        size=alt.when(is_current).then(alt.value(170)).otherwise(alt.value(55)),
        tooltip=["step:Q", "token:N"],
    )
    labels = base.mark_text(dy=-12, fontSize=13, color=ink).encode(text="token:N")
    chart = (line + dots + labels.transform_filter(is_current | alt.datum.labelled)).add_params(
        step, ink, x_range, y_range
    )
    chart = chart.properties(background="transparent", padding=0, autosize="none")
    return chart.configure_view(stroke=None).to_dict()
