"""Links, exports, saved pages and notebooks, in Chromium."""

import base64
import csv
import io
import json
import re
from xml.etree import ElementTree

import nbformat
import numpy as np
import pytest
from nbconvert import HTMLExporter
from nbconvert.preprocessors import ExecutePreprocessor
from numpy.testing import assert_allclose
from pages import (
    assert_draws,
    download_file,
    get_highlighted_row,
    locate_tokens,
    press_button,
    submit_text,
    wait_for_views,
)
from PIL import Image
from playwright.sync_api import expect
from support import assert_same_trace, load_cached

from attnviz import Beam, Forced, Greedy, Sharpen, decode, load_trace
from attnviz.server.panels import list_available_panels

TRANSFORMER, TEXT = "transformer-en-es", "My old dog eats too much."


def test_the_url_holds_the_state_and_back_restores_it(visit, context):
    page = visit(model=TRANSFORMER, text=TEXT, edit="sharpen:temperature=0.5")
    result = decode(load_cached(TRANSFORMER), TEXT, edits=[Sharpen(0.5)]).results[0]
    pruned = result.path(result.steps[3][-1].node)
    press_button(page, "Search")
    page.get_by_role("button", name=re.compile("Step 3,.*pruned")).last.click()
    expect(locate_tokens(page, "output")).to_have_text(pruned.tokens)
    for name in ("Attention", "Decoder", "Layer 1, head 2", "Previous step"):
        press_button(page, name)
    page.get_by_text("Share", exact=True).click()
    expect(page.get_by_label("Link to this view")).to_have_value(link := page.url)

    def check(shown):
        expect(locate_tokens(shown, "output")).to_have_text(pruned.tokens)
        assert_draws(shown, "attention", pruned.attention("decoder")[1, 2])
        assert (get_highlighted_row(shown), shown.url) == (2, link)
        expect(shown.get_by_label("Source text")).to_have_value(TEXT)

    other = context.new_page()
    other.goto(link)
    check(other)
    other.close()
    submit_text(page, "Source text", "Hello.")
    expect(page).to_have_url(re.compile("text=Hello"))
    page.go_back()
    check(page)
    page.go_back()
    expect(page.get_by_test_id("tree")).to_be_visible()
    page.go_forward()
    check(page)


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"tab": "Nope", "step": "99"}, r"tab is “Nope”, but can be Attention.*step is “99”"),
        ({"head": "3,0", "path": "1,2"}, r"path is not one.*head is “3,0”, but can be 0,0 to 0,0"),
        ({"edit": "hide:positions=[99]"}, "source position must be"),
        ({"v": "2"}, "Upgrade attnviz"),
        ({"lesson": "nope"}, "no lesson 'nope'"),
    ],
)
def test_a_malformed_link_is_reported(visit, query, message):
    page = visit(text=TEXT, weights=load_cached("luong-en-es").fingerprint, **query)
    expect(page.locator(".message")).to_contain_text(re.compile(message))


def test_a_bad_setting_in_a_link_can_be_reset(visit):
    page = visit(tab="Compare", part="Sampling", **{"o.top_p": "lots"})
    expect(page.locator(".message")).to_contain_text("top_p must be")
    press_button(page, "Reset the settings")
    expect(page.get_by_test_id("sampling")).to_be_visible()
    expect(page.locator(".message")).to_be_hidden()


def test_a_link_of_format_1_still_opens(page, address):
    page.goto(
        f"{address}?model=transformer-en-es&text=I+am+tired.&strategy=greedy&strategy=beam:width%3D2"
        "&score=dot&max_length=9&edit=hide:positions%3D%5B0%5D&result=1&step=1&kind=cross&head=2,1"
    )
    settings = {"score": "dot", "max_length": 9, "edits": ["hide:positions=[0]"]}
    best = decode(load_cached(TRANSFORMER), "I am tired.", Beam(2), **settings).best
    assert_draws(page, "attention", best.attention()[2, 1])
    assert get_highlighted_row(page) == 1


def test_every_export_downloads_what_is_selected(visit, tmp_path):
    page = visit(model=TRANSFORMER, text=TEXT, head="2,1")
    files = {}
    for suffix in ("svg", "png", "csv", "html", "json", "npz"):
        page.get_by_text("Export", exact=True).click()
        download = download_file(page, f"Export {suffix.upper()}")
        assert download.suggested_filename == f"transformer-en-es-My-old-dog-eats-too.{suffix}"
        download.save_as(files.setdefault(suffix, tmp_path / f"t.{suffix}"))
    assert re.search(r"[Ll]ayer 2,? head 1", files["svg"].read_text("utf-8"))
    assert files["png"].read_bytes().startswith(b"\x89PNG")
    assert (
        json.loads(files["json"].read_bytes())["text"]
        == decode(load_cached(TRANSFORMER), TEXT).best.text
    )
    assert_same_trace(load_trace(files["npz"]), load_trace(files["json"]))


def export_view(page, suffix):
    wait_for_views(page)
    page.get_by_text("Export", exact=True).click()
    return download_file(page, f"Export {suffix.upper()}").path().read_bytes()


def export_rows(page):
    return list(csv.reader(io.StringIO(export_view(page, "csv").decode("utf-8-sig"))))


def export_texts(page):
    found = ElementTree.fromstring(export_view(page, "svg")).findall(".//{*}text")
    return [re.sub("[\u2068\u2069]", "", "".join(each.itertext())) for each in found]


def test_an_export_has_the_zoom_and_the_overlay(visit):
    page = visit(model="toy-reverse", text="stream", truth="true")
    best = decode(load_cached("toy-reverse"), "stream").best
    assert_draws(page, "attention", best.alignment())
    plot = page.get_by_test_id("attention").locator(".js-plotly-plot")
    zoom = {"xaxis.range": [2.5, 5.5], "yaxis.range": [1.5, -0.5]}
    plot.evaluate("async (plot, zoom) => void (await Plotly.relayout(plot, zoom))", zoom)
    header, first, second, _, _, *marked = export_rows(page)
    assert header == ["", "e", "a", "m"]
    values = np.array([first[1:], second[1:]], float)
    assert_allclose(values, best.alignment_weights()[:2, 3:6], atol=1e-3)
    assert [(row[0], row[2]) for row in marked] == [("0", "5"), ("1", "4")]
    texts = export_texts(page)
    assert [text for text in texts if len(text) == 1] == ["e", "a", "m", *best.tokens[:2]]
    assert "zoomed in" in " ".join(texts)
    assert "Drag to zoom" not in " ".join(texts)

    # The PNG contains the pixels of the plot on screen.
    page.mouse.move(0, 0)
    area = Image.open(io.BytesIO(plot.locator(".nsewdrag").screenshot())).convert("RGB")
    image = Image.open(io.BytesIO(export_view(page, "png"))).convert("RGB")
    counts = {color: count for count, color in image.getcolors(2**24)}
    for count, color in sorted(area.getcolors(2**24))[-3:]:
        assert counts[color] >= 3.5 * count  # at twice the resolution


@pytest.mark.exhaustive
def test_the_whole_search_tree_is_exported_though_it_scrolls(visit):
    text, forced = "=1+1 <b>&amp;</b>", 'forced:output="=SUM(A1) <b>x</b> a b c d e f g h i j k"'
    page = visit(text=text, strategy=["beam:width=2", forced], tab="Search", result=1, step=12)
    tokens = [p.axis_label for p in decode(load_cached("luong-en-es"), text, forced).best.pieces]
    tree = page.get_by_test_id("tree")
    scroll_left, scroll_width = tree.evaluate("(tree) => [tree.scrollLeft, tree.scrollWidth]")
    assert scroll_left > 0
    assert int(ElementTree.fromstring(export_view(page, "svg")).get("width")) > scroll_width - 60
    assert {f"Search: “{text}”", "step 0", *tokens} <= set(export_texts(page))
    assert tree.evaluate("(tree) => tree.scrollLeft") == scroll_left
    exported = [row[4] for row in export_rows(page) if row[1].startswith("forced")]
    assert exported == [f"'{each}" if each[0] in "=+-@" else each for each in tokens]


@pytest.mark.exhaustive
def test_two_models_are_exported_side_by_side_and_saved_as_html(visit, offline, tmp_path):
    names = ["luong-en-es", "bahdanau-en-es"]
    page = visit(text=TEXT, tab="Compare", part="Two models or inputs", **{"o.model": names[1]})
    expect(page.get_by_test_id("right-output")).to_be_visible()
    images = ElementTree.fromstring(export_view(page, "svg")).findall(".//{*}image")
    assert len(images) == 2
    bitmap = images[0].get("{http://www.w3.org/1999/xlink}href").partition(",")[2]
    assert Image.open(io.BytesIO(base64.b64decode(bitmap))).width > 200  # so it is not blurred
    assert [row[0].split(" · ")[0] for row in export_rows(page) if len(row) == 1] == names
    (tmp_path / "t.html").write_bytes(export_view(page, "html"))
    offline.goto((tmp_path / "t.html").as_uri())
    expect(offline.get_by_test_id("right-output")).to_have_text(
        page.get_by_test_id("right-output").text_content()
    )
    press_button(offline, "Search")
    offline.get_by_role("button", name=re.compile("Step 2,.*pruned")).last.click()
    press_button(offline, "Compare")
    expect(offline.get_by_text("only for the output, step and head")).to_be_visible()
    press_button(offline, "Go back to it")
    expect(offline.get_by_test_id("right-output")).to_be_visible()


@pytest.mark.exhaustive
def test_a_saved_page_opens_on_its_selection_and_prints_one_page(visit, offline, tmp_path):
    result = decode(load_cached(TRANSFORMER), TEXT).results[0]
    pruned = result.path(result.steps[3][-1].node)
    path = ",".join(map(str, pruned.ids))
    page = visit(model=TRANSFORMER, text=TEXT, path=path, kind="decoder", head="1,2", step=2)
    (tmp_path / "t.html").write_bytes(export_view(page, "html"))
    offline.goto((tmp_path / "t.html").as_uri())
    assert_draws(offline, "attention", pruned.attention("decoder")[1, 2])
    assert get_highlighted_row(offline) == 2
    assert len(re.findall(rb"/Type /Page\b", offline.pdf(prefer_css_page_size=True))) == 1
    expect(offline.locator(".printed")).to_have_count(0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("model", ["luong-en-es", TRANSFORMER, "plain-en-es"])
def test_every_view_exports_an_image_and_its_numbers(visit, model):
    page = visit(model=model, text=TEXT, strategy=["greedy", "sample:top_p=0.9"])
    panels = list_available_panels(load_cached(model))
    views = [(tab, None) for tab in ("Attention", "Search", "States")]
    views += [(tab, name) for tab, names in panels.items() for name in names]
    for tab, name in views:
        if tab in ("Dataset", "Lessons"):  # they show no numbers before a run
            continue
        for label in filter(None, [tab, name]):
            press_button(page, label)
        assert f"{name or tab}: “{TEXT}”" in export_texts(page)
        assert len(export_rows(page)) > 2, name


@pytest.fixture
def offline(context):
    made, faults = context.browser.new_context(offline=True), []
    page = made.new_page()
    page.on("pageerror", lambda error: faults.append(error.stack))
    yield page
    made.close()
    assert not faults


def test_a_saved_page_keeps_the_player_heatmaps_and_tree_offline(offline, tmp_path):
    text = "</script><img src=x> ${1+1} the cat"
    trace = decode(load_cached(TRANSFORMER), text, Beam(3), Greedy(), Forced("<b>x</b>"))
    trace.save(tmp_path / "t.html")
    offline.goto((tmp_path / "t.html").as_uri())
    assert_draws(offline, "attention", trace.best.alignment())
    assert locate_tokens(offline, "source").all_text_contents() == trace.source.tokens
    press_button(offline, "Next step")
    press_button(offline, "Layer 1, head 3")
    assert_draws(offline, "attention", trace.best.attention()[1, 3])
    assert get_highlighted_row(offline) == 1
    press_button(offline, "States")
    dots = offline.get_by_test_id("trajectory").locator(".mark-symbol path")
    expect(dots).to_have_count(len(trace.best.ids))
    press_button(offline, "Compare")
    expect(offline.get_by_test_id("strategies")).to_contain_text("<b>x</b>")
    press_button(offline, "Search")
    offline.get_by_role("button", name=re.compile("Step 2,.*pruned")).last.click()
    pruned = trace.results[0].path(trace.results[0].steps[2][-1].node)
    assert_draws(offline, "path-attention", pruned.alignment())
    for tab in ("Attention", "States"):
        press_button(offline, tab)
    expect(offline.get_by_text("states only for finished outputs")).to_be_visible()


def test_a_real_notebook_shows_the_same_view_offline(offline, tmp_path):
    code = "import attnviz\nattnviz.decode(attnviz.load('toy-reverse'), 'stream')"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)])
    ExecutePreprocessor(timeout=120).preprocess(notebook, {"metadata": {"path": tmp_path}})
    html, _ = HTMLExporter(template_name="basic").from_notebook_node(notebook)
    (tmp_path / "n.html").write_text(html, encoding="utf-8")
    offline.goto((tmp_path / "n.html").as_uri())
    frame = offline.frame_locator("iframe")
    assert_draws(frame, "attention", decode(load_cached("toy-reverse"), "stream").best.alignment())
    press_button(frame, "Next step")
    assert get_highlighted_row(frame) == 1
