"""Screen readers, keyboards, dark mode, projectors and phones."""

from pathlib import Path
from pprint import pformat

import pytest
from pages import fits_viewport, get_highlighted_row, press_button, wait_for_views
from playwright.sync_api import expect

AXE = Path(__file__).parents[2] / "node_modules/axe-core/axe.min.js"
DEFAULT_CONSTRAINTS = {
    "runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"],
    "resultTypes": ["violations"],
}


def visit_views(page):
    """Opens each tab, and each panel in it."""
    for tab in page.get_by_role("group", name="View").get_by_role("button").all_inner_texts():
        press_button(page, tab)
        parts = page.get_by_role("group", name="Panel").get_by_role("button").all_inner_texts()
        for part in parts or [tab]:
            press_button(page, part)
            wait_for_views(page)
            assert not page.locator(".message").inner_text()
            yield part


@pytest.mark.parametrize(
    ("model", "theme"), [("luong-en-es", "light"), ("transformer-en-es", "dark")]
)
def test_every_view_passes_axe_and_fits_a_projector(visit, page, model, theme):
    page.set_viewport_size({"width": 1280, "height": 720})
    visit(model=model, strategy=["beam", "sample:temperature=2"], max_length=12, __theme=theme)
    page.add_script_tag(path=AXE)
    faults = {}
    for index, view in enumerate(visit_views(page)):
        assert fits_viewport(page), view
        scope = ".stage" if index else "html"
        found = page.evaluate(
            "([scope, rules]) => axe.run(scope, rules)", [scope, DEFAULT_CONSTRAINTS]
        )
        for each in found["violations"]:
            faults[view, each["id"]] = [node["html"][:150] for node in each["nodes"][:4]]
    assert not faults, pformat(faults)


def test_no_view_is_wider_than_a_phone(visit, page):
    page.set_viewport_size({"width": 390, "height": 800})
    visit(model="transformer-en-es", strategy=["greedy", "sample:temperature=2"], max_length=12)
    for view in visit_views(page):
        assert page.evaluate("document.documentElement.scrollWidth") == 390, view


def test_the_keyboard_alone_decodes_steps_and_edits(visit):
    page = visit()

    def tab_to(name):
        for _ in range(90):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.ariaLabel") == name:
                return page.keyboard.press("Enter")
        pytest.fail(f"Tab never reaches {name}")

    page.get_by_label("Source text").focus()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type("The black cat sleeps.\n")
    expect(page.get_by_test_id("output")).to_have_text("El gato negro duerme.")
    tab_to("What if")
    wait_for_views(page)
    page.keyboard.press("ArrowRight")
    assert get_highlighted_row(page, "after") == 1
    tab_to("Hide black")
    expect(page.get_by_test_id("output")).to_have_text("El gato duerme.")
    expect(page.get_by_role("button", name="Hide black", pressed=True)).to_be_focused()
