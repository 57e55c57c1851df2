"""What fits on a laptop, a projector and a phone."""

import pytest
from pages import fits_viewport, press_button, read_labels, read_plot, submit_text
from playwright.sync_api import expect
from support import load_cached

from attnviz import decode

LUONG = "luong-en-es"
LONG_SENTENCE = (
    "My brother, who lives in a small town near the mountains, told me yesterday that he wants to "
    "buy a new house because the old one is too small for his family."
)


@pytest.mark.parametrize("name", [LUONG, "transformer-en-es"])
def test_a_sentence_of_30_words_keeps_all_its_labels(visit, name):
    page, trace = visit(model=name, text=LONG_SENTENCE), decode(load_cached(name), LONG_SENTENCE)
    page.get_by_test_id("attention").locator(".ytick").first.wait_for()
    assert len(read_labels(page, "x")) == len(trace.source.tokens) > 30
    assert len(read_labels(page, "y")) == len(trace.best.tokens) > 30
    assert page.get_by_role("group", name="View").bounding_box()["y"] <= 150
    assert fits_viewport(page)


def test_the_score_maps_keep_their_labels_in_a_short_window(visit, page):
    page.set_viewport_size({"width": 1366, "height": 650})
    visit(model=LUONG, tab="Compare", part="Score functions")
    for score in load_cached(LUONG).scores:
        rows = read_plot(page, f"score-{score}", "data[0].z.length")
        assert read_plot(page, f"score-{score}", "layout.yaxis.tickvals.length") == rows
        assert read_plot(page, f"score-{score}", "_fullLayout._size.h") > 150


def test_the_tabs_and_the_player_fit_one_row_of_a_projector(visit, page):
    page.set_viewport_size({"width": 1280, "height": 720})
    visit(model=LUONG, text=LONG_SENTENCE, step=20)
    assert page.locator(".middle").bounding_box()["height"] < 45


def test_present_mode_enlarges_the_heatmap_labels(visit):
    page = visit(model=LUONG)
    label = page.get_by_test_id("attention").locator(".ytick text").first
    expect(label).to_have_css("font-size", "13px")
    press_button(page, "Present")
    expect(label).to_have_css("font-size", "18px")


def test_a_phone_shows_the_picture_first_and_a_swipe_over_it_scrolls(context, address):
    size = {"width": 390, "height": 740}
    with context.browser.new_context(viewport=size, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        page.goto(address)
        box = page.get_by_test_id("attention").locator(".nsewdrag").bounding_box()
        assert box["y"] + box["height"] <= size["height"]
        session, x = phone.new_cdp_session(page), box["x"] + box["width"] / 2
        points = [[{"x": x, "y": box["y"] + box["height"] - 20 * step}] for step in range(1, 9)]
        kinds = ["touchStart", *["touchMove"] * 7, "touchEnd"]
        for kind, touches in zip(kinds, [*points, []], strict=True):
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": touches})
        page.wait_for_function("scrollY > 50")


def test_the_source_box_grows_and_offers_the_first_part_of_a_long_text(visit):
    page, sentences = visit(model=LUONG), [f"I have {count} books." for count in range(100, 140)]
    box = page.get_by_label("Source text")
    box.fill(" ".join(sentences))
    assert box.bounding_box()["height"] > 100
    submit_text(page, "Source text", " ".join(sentences))
    model = load_cached(LUONG)
    count = (model.config.max_source - 1) // (len(model.source.encode(sentences[0])) - 1)
    press_button(page, f"Use the first {count} sentences")
    expect(box).to_have_value(" ".join(sentences[:count]))
    expect(page.get_by_role("alert")).to_be_hidden()
    expect(page.get_by_test_id("source-tokens")).to_contain_text(str(99 + count))
