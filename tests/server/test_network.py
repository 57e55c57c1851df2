"""The Network tab, and Present mode."""

import re

import numpy as np
import pytest
from fastapi.testclient import TestClient
from numpy.testing import assert_allclose
from pages import assert_draws, press_button
from playwright.sync_api import expect
from support import get_test_model, load_cached

from attnviz import Inside, decode
from attnviz.plotting import network_diagram
from attnviz.plotting.lines_diagram import make_lines_diagram
from attnviz.plotting.network_values import AttentionValues, NetworkValues
from attnviz.server.cache import TraceService
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.routes import make_api
from attnviz.utils.formatting import format_number, format_percent

CAT = "The black cat sleeps."


def test_the_diagram_shows_the_steps_scores_and_weights_and_opens_their_calculation(visit):
    model, page = load_cached("luong-en-es"), visit(text=CAT, tab="Network", score="dot", step=1)
    trace = decode(model, CAT, score="dot")
    column = page.get_by_role("button", name="How the weight on “black” is computed")
    for step in 1, 2:
        cell = Inside(model, trace).cell(step, 1)
        expected = [format_number(cell.score), format_percent(float(cell.weights[1]))]
        expect(column.locator("text")).to_have_text(expected)
        expect(page.get_by_test_id("network").locator(".strong.accent").first).to_have_text(
            trace.best.pieces[step].axis_label
        )
        press_button(page, "Next step")
    expect(page.get_by_test_id("network")).to_contain_text("score(s, h) = sᵀh")
    column.locator("rect").first.click(force=True)
    expect(page.get_by_role("heading", name=re.compile("attends to “black”"))).to_be_visible()


@pytest.mark.parametrize(
    ("wiring", "query_y", "context_target_count"),
    [("luong", network_diagram.ROW_Y, 1), ("bahdanau", network_diagram.CONTEXT_Y + 4, 2)],
)
def test_the_query_and_the_context_are_wired_as_in_each_paper(
    wiring, query_y, context_target_count
):
    trace = decode(load_cached("luong-en-es"), CAT)
    weights, vector = trace.best.attention()[0, 0, 1], np.ones(4, np.float32)
    attention = AttentionValues(0, 0, vector, weights, weights, vector)
    block = network_diagram.make_network_diagram(
        NetworkValues(trace, trace.best, 1, wiring, attention)
    )
    paths = [s for group in block["groups"] for s in group["shapes"] if s["tag"] == "path"]
    starts = [
        (s["style"], *map(float, re.findall(r"[\d.]+", s["attributes"]["d"])[:2])) for s in paths
    ]
    assert [y + 18 for style, _, y in starts if style == "query"] == [query_y]
    assert starts.count(("wire", *network_diagram.CONTEXT.bottom)) == context_target_count
    widths = [s["attributes"]["stroke-width"] for s in paths if s["style"] == "flow"]
    assert_allclose(np.array(widths) / sum(widths), weights, atol=1e-3)


@pytest.mark.parametrize(
    ("model", "text", "expected"),
    [
        ("no-attention", "abc", "there is no attention"),
        ("copier", "abc " * 20, "Copy gate"),
        ("transformer-en-es", CAT, "query of layer"),
    ],
)
def test_each_kind_of_network_has_its_own_parts(visit, model, text, expected):
    page = visit(model=model, text=text, tab="Network")
    expect(page.get_by_test_id("network")).to_contain_text(expected)
    expect(page.get_by_text(re.compile(r"Shown: 16 of the \d+ tokens"))).to_have_count(
        int(model == "copier")
    )


def test_a_decoder_only_diagram_has_one_softmax_over_the_prompt_and_the_output_so_far():
    model, step = get_test_model("gpt2"), 2
    request = {"model": model.name, "text": "bad cafe", "strategies": ["greedy:min_length=4"]}
    body = {"panel": "Diagram", "request": request, "step": step, "selection": {"head": [1, 0]}}
    with TestClient(make_api(TraceService(ModelRegistry([model], "cpu")), {})) as client:
        (block,) = client.post("/attnviz/panel", json=body).json()["body"]["children"]
    trace = decode(model, "bad cafe", "greedy:min_length=4")
    shapes = [shape for group in block["groups"] for shape in group["shapes"]]
    weights = [s["attributes"]["stroke-width"] / 20 for s in shapes if s["style"] == "flow"]
    expected = trace.best.join_attention()[1, 0, step, : len(trace.source.ids) + step]
    assert_allclose(weights, expected, atol=1e-3)
    assert sum(weights) == pytest.approx(1, abs=1e-2)


def test_lines_are_as_wide_as_their_weights_and_a_long_source_keeps_its_strongest_labels():
    weights = np.zeros((2, 300), np.float32)
    weights[0, 7], weights[1, [150, 290, 5]] = 1, [0.75, 0.24, 0.01]
    block = make_lines_diagram(weights, ["a", "b"], [*map(str, range(300))], ("", ""), 1, [{}, {}])
    shapes = [shape for group in block["groups"] for shape in group["shapes"]]
    lines = [(s["style"], s["attributes"]["stroke-width"]) for s in shapes if s["tag"] == "path"]
    assert lines == [("line", 2), ("line selected", 1.5), ("line selected", 0.48)]
    assert {"150", "290"} <= {shape.get("text") for shape in shapes}


def test_lines_and_the_head_grid_draw_the_chosen_head(visit):
    trace = decode(load_cached("transformer-en-es"), CAT)
    page = visit(model="transformer-en-es", text=CAT, tab="Network", part="Lines", kind="encoder")
    page.get_by_label("Head", exact=True).select_option("layer 1, head 2")
    assert_draws(page, "lines-heatmap", trace.encoder_attention[1, 2])
    press_button(page, "Head grid")
    press_button(page, "Cross")
    page.get_by_test_id("head-grid").get_by_role("button", name="layer 2", exact=True).click()
    assert_draws(page, "head-3", trace.best.attention()[2, 3])
    expect(page.get_by_role("heading", name="layer 2, head 3")).to_be_visible()


def test_present_mode_hides_the_controls_and_steps_with_a_remotes_keys(visit):
    page = visit(text=CAT)
    press_button(page, "Present")
    expect(page.get_by_label("Source text", exact=True)).to_be_hidden()
    for key in "PageDown", "Space", "ArrowRight", "PageUp":
        page.keyboard.press(key)
    expect(page.get_by_test_id("step")).to_contain_text("step 2 of")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Source text", exact=True)).to_be_visible()
