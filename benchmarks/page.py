"""The page's part of `benchmarks.speed`: real clicks in Chromium, timed to the frame after."""

import time
from collections import defaultdict
from pathlib import Path
from random import Random

from playwright.sync_api import Page

from attnviz.models.catalog import BUNDLED
from attnviz.server.lessons import read_lessons
from benchmarks.browser import launch_chromium, run_app
from benchmarks.timing import T5, format_milliseconds, generate_text, print_header, print_row

SCENARIOS = [(BUNDLED[0], False), (BUNDLED[0], True), (BUNDLED[1], False), (T5, True)]
RUN_COUNT = 3


class PageTimer:
    def __init__(self, page: Page) -> None:
        self.page, self.random = page, Random(1)
        self.times: dict[str, list[float]] = defaultdict(list)

    def record_latency(self, feature: str) -> float:
        """Record the last action's latency. Returns the time from the response to the render."""
        timing = self.page.evaluate("waitUntilIdle()")
        self.times[feature].append(timing["ms"])
        return float(timing["afterResponse"])

    def press_buttons(self, feature: str, *names: str) -> None:
        for name in names:
            if (button := self.page.locator(f'button[aria-label^="{name}"]:visible')).count():
                button.first.click()
                self.record_latency(feature)

    def measure_views(self, model: str, large: bool) -> None:
        page, text = self.page, generate_text(model, self.random, large)
        page.get_by_label("Source text").fill(text)
        page.evaluate("performance.clearResourceTimings()")
        page.get_by_role("button", name="Decode", exact=True).click()
        render_ms = self.record_latency("Decode")
        self.times["from the answer to the picture"].append(render_ms)
        page.wait_for_timeout(1000 * large)  # for the prefetch
        sizes = "performance.getEntriesByType('resource').map((each) => each.decodedBodySize)"
        self.times["sent for that picture, kB"].append(sum(page.evaluate(sizes)) / 1000)
        self.press_buttons("step", "Next step", "Next step")
        self.press_buttons("pieces or words", "Words", "Pieces")
        self.press_buttons("layer or head", "Layer 0, head 1", "Layer 2, head 3")
        self.press_buttons("encoder attention", "Encoder", "Layer 1, head 1")
        self.press_buttons("decoder or cross-attention", "Decoder", "Cross")
        self.press_buttons("open Search or States", "Search", "States")
        self.press_buttons("layer in States", "Layer 0", "Layer 1")
        self.press_buttons("open Compare", "Compare")
        self.press_buttons("Sampling", "Sampling")
        page.get_by_role("slider", name="temperature").fill(f"{self.random.randint(2, 9) / 10}")
        self.record_latency("a sampling slider")
        for name in ("Score functions", "Two models"):
            self.press_buttons(name, name)
        self.press_buttons("open What if", "What if")
        self.press_buttons("hide a word, and undo", f"Hide {text.split()[2]}", "Undo")
        self.press_buttons("occlusion", "Is attention")
        self.press_buttons("One weight", "Inside")
        self.press_buttons("step in One weight", "Next step")
        self.press_buttons(
            "Gates, lens, heads, positions", "Gates", "Layer by layer", "Heads", "Positions"
        )
        self.press_buttons("Sentence map", "Sentence map")
        self.press_buttons("open Attention", "Attention")
        for index in (1, 0):
            page.locator("#score input").nth(index).click()
            self.record_latency("score switch")
        self.press_buttons("go on from a candidate", "Go on from")

    def measure_lessons(self) -> None:
        for lesson in read_lessons().values():
            self.press_buttons("the list of lessons", "Lessons")
            self.press_buttons("a lesson's step", lesson.title)
            for step in lesson.steps:
                self.page.locator(".lesson .options button").nth(step.correct_options[0]).click()
                self.record_latency("a lesson's result")
                self.press_buttons("a lesson's step", "Next in the lesson")
        self.press_buttons("the list of lessons", "Finish the lesson", "Watch attention form")
        self.press_buttons("watch attention form", "Train")


def main() -> None:
    with launch_chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.add_init_script(path=Path(__file__).with_name("clicks.js"))
        page.set_default_timeout(120_000)
        start = time.perf_counter()
        with run_app() as address:
            page.goto(address)
            page.wait_for_selector(".js-plotly-plot")
            startup_ms, timers = 1000 * (time.perf_counter() - start), []
            for name, large in SCENARIOS:
                page.goto(f"{address}?model={name}")
                page.wait_for_function(
                    "window.vegaEmbed && document.querySelector('.js-plotly-plot')"
                )
                timers.append(PageTimer(page))
                for _ in range(1 if name == T5 else RUN_COUNT):
                    timers[-1].measure_views(name, large)
            page.goto(address)
            page.wait_for_function("!!window.vegaEmbed")
            (lesson_timer := PageTimer(page)).measure_lessons()
    print_header("page", *(f"{name}{', large' * large}" for name, large in SCENARIOS))
    for feature in timers[-1].times:
        print_row(
            feature,
            *(format_milliseconds(v.times[feature]) if v.times[feature] else "" for v in timers),
        )
    print_header("page", "median", "slowest")
    for feature, times in (
        {"`python app.py` to the first picture": [startup_ms]} | lesson_timer.times
    ).items():
        print_row(feature, format_milliseconds(times), format_milliseconds([max(times)]))
