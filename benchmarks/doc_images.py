"""Redraw the pictures in docs/images: `python -m benchmarks.doc_images`."""

import io
from pathlib import Path

from PIL import Image
from playwright.sync_api import Page

import attnviz
from benchmarks.browser import launch_chromium, run_app

DIRECTORY = Path(__file__).parents[1] / "docs/images"
FRAME_MILLISECONDS = 1100
PAIRS = """en\tes
The cat sleeps.\tEl gato duerme.
I am afraid of dogs.\tMe dan miedo los perros.
It is raining cats and dogs.\tLlueve a cántaros.
Where did you put my old shoes?\t¿Dónde pusiste mis zapatos viejos?
Break a leg!\t¡Mucha suerte!
My neighbour fixed the fence after the storm.\tMi vecino arregló la valla tras la tormenta.
We have been waiting for an hour.\tLlevamos una hora esperando.
She sold her bicycle.\tVendió su bicicleta.
The museum closes at six on Sundays.\tEl museo cierra a las seis los domingos.
Turn off the oven before you leave.\tApaga el horno antes de irte.
"""


def take_screenshot(page: Page) -> Image.Image:
    page.wait_for_timeout(1500)
    return Image.open(io.BytesIO(page.screenshot())).convert("RGB")


def draw_pages(page: Page, address: str) -> None:
    page.goto(f"{address}?step=1")
    page.wait_for_selector(".js-plotly-plot")
    take_screenshot(page).quantize().save(DIRECTORY / "page.png")
    page.goto(f"{address}?tab=Dataset")
    upload = {"name": "pairs.tsv", "mimeType": "text/plain", "buffer": PAIRS.encode()}
    page.locator("input[type=file]").set_input_files(upload)  # type: ignore[arg-type]
    page.wait_for_selector(".panel-tab svg.marks")
    take_screenshot(page).quantize().save(DIRECTORY / "dataset.png")
    page.goto(f"{address}?tab=Network")
    page.get_by_role("button", name="Present").click()
    frames = []
    for _ in range(7):
        frames.append(take_screenshot(page).quantize())
        page.keyboard.press("ArrowRight")
    options = {"append_images": frames[1:], "duration": FRAME_MILLISECONDS, "loop": 0}
    frames[0].save(DIRECTORY / "network.gif", "GIF", **options)


def draw_figures(page: Page) -> None:
    """Those of docs/figures.md."""
    weights = [[0.9, 0.1, 0.0], [0.0, 0.2, 0.8], [0.1, 0.8, 0.1]]
    tokens = ["the", "black", "cat"], ["el", "gato", "negro"]
    attnviz.AttentionMap(weights, *tokens).save(DIRECTORY / "map.svg")
    trace = attnviz.decode(attnviz.load("transformer-en-es"), "The cat sees the dog and the bird.")
    page.goto("about:blank")
    page.set_content(attnviz.plot_heads(trace, layer=1).to_html())
    page.locator(".main-svg").first.screenshot(path=DIRECTORY / "heads.png")


if __name__ == "__main__":
    with run_app() as app_address, launch_chromium() as browser:
        browser_page = browser.new_page(viewport={"width": 1366, "height": 768})
        draw_pages(browser_page, app_address)
        draw_figures(browser_page)
