"""Playwright helpers that operate the page and read its plots."""

import re
import time

import numpy as np
from numpy.testing import assert_allclose
from playwright.sync_api import expect

from attnviz.server.controls import label_model


def press_button(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def submit_text(page, label, text, settings=False):
    if settings:
        press_button(page, "Settings")
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).press("Enter")


def select_option(page, label, option):
    option = label_model(option) if label == "Model" else option
    page.get_by_label(label, exact=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def read_plot(page, name, expression):
    plot = page.get_by_test_id(name).locator(".js-plotly-plot")
    return plot.evaluate(f"(plot) => plot.{expression}")


def max_pool(values, row_stride, column_stride):
    """The largest magnitude in each block."""
    magnitudes = np.maximum.reduceat(np.abs(values), range(0, len(values), row_stride), axis=0)
    return np.maximum.reduceat(magnitudes, range(0, magnitudes.shape[1], column_stride), axis=1)


def assert_draws(page, name, expected):
    """Retries until the plot matches `expected`, for up to 15 s."""
    deadline = time.monotonic() + 15
    while True:
        try:
            z, row_stride, column_stride = read_plot(
                page, name, "data.map((t) => [t.z, t.dy, t.dx])[0]"
            )
            pair = (
                (np.abs(z), max_pool(np.asarray(expected), row_stride, column_stride))
                if row_stride
                else (z, expected)
            )
            return assert_allclose(*pair, atol=2e-3, rtol=2e-3)
        except AssertionError:
            if time.monotonic() > deadline:
                raise


def get_highlighted_row(page, name="attention"):
    return read_plot(page, name, "layout.shapes[0].y0") + 0.5


def read_labels(page, axis):
    ticks = page.get_by_test_id("attention").locator(f".{axis}tick text").all_text_contents()
    return [tick.strip("\u2068\u2069") for tick in ticks]


def locate_tokens(page, side):
    return page.get_by_test_id(f"{side}-tokens").locator(".token")


def find_darkest_token(page, side):
    colors = locate_tokens(page, side).evaluate_all(
        "(all) => all.map((each) => each.style.background)"
    )
    return np.argmin([sum(map(int, re.findall(r"\d+", color or "999"))) for color in colors])


def wait_for_views(page):
    """Until no view is waiting for the server."""
    expect(page.locator(".waiting:visible")).to_have_count(0)


def click_cell(page, name, row, column):
    """`row` and `column` index the drawn matrix, which may be pooled."""
    area = page.get_by_test_id(name).locator(".nsewdrag")
    trace = "plot._fullData[0]"
    x, y = (
        read_plot(page, name, f"_fullLayout.{a}axis.d2p({trace}.{a}0 + {index} * {trace}.d{a})")
        for a, index in (("x", column), ("y", row))
    )
    area.hover(position={"x": x, "y": y})
    page.locator(".hovertext").wait_for()
    area.click(position={"x": x, "y": y})


def download_file(page, name):
    with page.expect_download() as download:
        page.get_by_title(name, exact=True).click()
    return download.value


def fits_viewport(page):
    return page.evaluate(
        "document.documentElement.scrollHeight <= innerHeight"
        " && document.documentElement.scrollWidth <= innerWidth"
    )
