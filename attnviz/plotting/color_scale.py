"""The range and the legend of a heatmap's colors, for the browser and for exported images."""

import numpy as np

from attnviz.plotting.payload_types import ColorScale, PaletteName
from attnviz.trace.pieces import Floats
from attnviz.utils.formatting import format_number

MIN_LIMIT = 1e-6
SAMPLE_SIZE = 5000
CLIP_QUANTILE = 0.995
OUTLIER_RATIO = 3  # the maximum is an outlier above this multiple of the quantile


def _make_scale(
    palette: PaletteName, low: float, high: float, neutral: float = 0, is_clipped: bool = False
) -> ColorScale:
    digits = 2 if high < 0.5 else 1 if high < 20 else 0
    top, middle, bottom = (format_number(value, digits) for value in (high, (low + high) / 2, low))
    ticks = [f"≥{top}", middle, f"≤{bottom}"] if is_clipped else [top, middle, bottom]
    return {"palette": palette, "min": low, "max": high, "neutral": neutral, "ticks": ticks}


ATTENTION_SCALE = _make_scale("attention", 0, 1)
GATE_SCALE = _make_scale("gate", 0, 1, neutral=0.5)  # pooling keeps closed gates as well as open
SIMILARITY_SCALE = _make_scale("signed", -1, 1)


def compute_signed_scale(values: Floats, clip_outliers: bool = False) -> ColorScale:
    """Symmetric around 0, up to the largest magnitude.

    With `clip_outliers` it may end at `CLIP_QUANTILE` instead: a few of T5's hidden units are so
    large that all others would get the neutral color.
    """
    limit = max(MIN_LIMIT, float(values.max()), -float(values.min()))
    if clip_outliers:
        stride = -(-values.size // SAMPLE_SIZE) | 1  # odd, so coprime with a power-of-two width
        magnitudes = np.sort(np.abs(values.flat[::stride]))
        quantile = float(magnitudes[int(CLIP_QUANTILE * len(magnitudes))])
        if quantile > 0 and limit > OUTLIER_RATIO * quantile:
            return _make_scale("signed", -quantile, quantile, is_clipped=True)
    return _make_scale("signed", -limit, limit)
