"""The Dataset tab, in Chromium and through its route."""

import base64

import pandas as pd
import pytest
from fastapi.testclient import TestClient
from pages import download_file, press_button, submit_text
from playwright.sync_api import expect
from support import load_cached

from attnviz import evaluate_model
from attnviz.evaluation.evaluate import Evaluator
from attnviz.plotting.evaluation_tables import format_summary
from attnviz.server.cache import TraceService
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.routes import make_api

LUONG = "luong-en-es"
PAIRS = [(f"I have {count} dogs.", f"Tengo {count} perros.") for count in range(2, 14)]
PAIRS.insert(5, ("The <b>cat</b> sleeps.", "Xyz qqq."))
CONTENT = "English;Spanish\r\n" + "".join(f"{source};{target}\r\n" for source, target in PAIRS)


def test_three_clicks_lead_to_the_worst_row_and_the_table_filters_and_saves(visit, tmp_path):
    (tmp_path / "pairs.csv").write_text(CONTENT, "utf-8-sig", newline="")
    expected = evaluate_model(load_cached(LUONG), *zip(*PAIRS, strict=True), ["greedy", "beam"])
    page = visit(tab="Dataset")
    page.locator("input[type=file]").set_input_files(tmp_path / "pairs.csv")
    summary = page.get_by_test_id("dataset-summary").locator("tbody td")
    expect(summary).to_have_text([cell for row in format_summary(expected).rows for cell in row])
    expect(page.get_by_test_id("dataset-lengths").locator(".mark-line path")).to_have_count(2)
    rows = page.get_by_test_id("dataset-rows").locator("tbody tr")
    expect(rows.first).to_contain_text(PAIRS[5][0])

    rows.first.click()
    expect(page.get_by_label("Source text", exact=True)).to_have_value(PAIRS[5][0])
    expect(page.get_by_test_id("attention")).to_be_visible()
    press_button(page, "Dataset")
    submit_text(page, "Find", "13 PERROS")
    expect(rows.first).to_contain_text("I have 13 dogs.")
    page.get_by_label("Flag").select_option("cut off (0)")
    expect(page.get_by_test_id("dataset-count")).to_have_text("No row matches.")

    saved = pd.read_csv(download_file(page, "Save CSV").path())
    assert saved.output.tolist() == expected.rows.output.tolist()
    assert "&lt;b&gt;cat" in download_file(page, "Save report").path().read_text("utf-8")


@pytest.fixture
def service():
    return TraceService(ModelRegistry([LUONG], "cpu"))


def request_dataset(service, content=CONTENT, page="a", **fields):
    upload = {"name": "pairs.csv", "content": base64.b64encode(content.encode()).decode()}
    body = {"panel": "Dataset", "request": {"model": LUONG, "text": "Hi."}, "upload": [upload]}
    with TestClient(make_api(service, {})) as client:
        return client.post("/attnviz/panel", json=body | {"job": f"{page} panel"} | fields).text


def test_stop_keeps_the_finished_rows_until_continue_and_only_for_its_own_page(
    service, monkeypatch
):
    run = Evaluator.run

    def run_until_half(evaluator, progress):
        def report_progress(fraction):
            service.scheduler.find_job("a panel").is_stopped = fraction > 0.4
            progress(fraction)

        run(evaluator, report_progress)

    monkeypatch.setattr("attnviz.decoding.batching.MAX_BATCH_ROWS", 18)
    with monkeypatch.context() as patch:
        patch.setattr(Evaluator, "run", run_until_half)
        assert "Stopped after 6 of 13 rows" in request_dataset(service)
    assert "Stopped after 6 of 13 rows" in request_dataset(service, options={"sort": "best"})
    assert "Stopped" not in request_dataset(service, page="b")
    continued = request_dataset(service, event={"name": "resume"})
    assert "Stopped" not in continued
    assert continued == request_dataset(service, page="b")


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("Hello.\nWhere is my dog?\n", {"scores": "dot,local"}, "beam:width=4 · local"),
        ("Hello.\n" * 2001, {}, "2,001 rows and the limit is 2,000"),
        ("en,es\nHello.,Hola.\nYes.,\n", {}, "line 3: it has no reference"),
        (CONTENT, {"scores": "dot,local,general,scaled,concat"}, "10 combinations"),
        (CONTENT, {"strategies": "bean"}, "Unknown strategy"),
    ],
    ids=["no references", "too many rows", "blank reference", "too many systems", "bad strategy"],
)
def test_a_file_is_evaluated_or_the_cause_is_named(service, content, options, expected):
    assert expected in request_dataset(service, content, options=options)
