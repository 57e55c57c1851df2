import numpy as np

from attnviz.plotting.color_scale import compute_signed_scale


def test_a_signed_scale_is_symmetric_up_to_the_largest_magnitude() -> None:
    scale = compute_signed_scale(np.array([[0.5, -2.5]], np.float32), clip_outliers=True)
    assert (scale["min"], scale["max"], scale["ticks"]) == (-2.5, 2.5, ["2.5", "0.0", "−2.5"])


def test_an_all_zero_matrix_gets_a_nonempty_range() -> None:
    scale = compute_signed_scale(np.zeros((2, 3), np.float32), clip_outliers=True)
    assert scale["min"] < 0 < scale["max"]


def test_outliers_are_clipped_only_on_request_and_the_legend_says_so() -> None:
    values = np.random.default_rng(0).normal(size=(100, 512)).astype(np.float32)
    values[:, 7] = 900
    scale = compute_signed_scale(values, clip_outliers=True)
    assert 0.99 < (np.abs(values) < scale["max"]).mean() < 0.999
    assert [tick[0] for tick in scale["ticks"]] == ["≥", "0", "≤"]
    assert compute_signed_scale(values)["ticks"] == ["900", "0", "−900"]
