"""t5-small in the page: its tasks, a slow download and decode, Stop, and heads fetched singly."""

import time

import httpx
import numpy as np
import pytest
from mock_hub import MockHub
from pages import (
    assert_draws,
    find_darkest_token,
    fits_viewport,
    press_button,
    read_plot,
    select_option,
    submit_text,
)
from playwright.sync_api import expect
from support import load_cached

from attnviz import coverage, decode
from attnviz.models.hub.download import fetch_snapshot
from attnviz.models.hub.samples import ARTICLE
from attnviz.plotting.trace_payload import describe_prompt_mask
from benchmarks.browser import find_free_port, run_app

T5, CHAT = "google-t5/t5-small", "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(scope="module")
def hub():
    with MockHub({T5: fetch_snapshot(T5)}) as running:
        yield running


@pytest.fixture(scope="module")
def address(hub, tmp_path_factory):
    with run_app(env=hub.make_environment(tmp_path_factory.mktemp("home"))) as found:
        yield found


def test_a_download_reports_progress_is_cancellable_and_blocks_nobody(visit, hub, context, address):
    page = visit()
    hub.unblocked.clear()
    select_option(page, "Model", T5)
    expect(page.get_by_test_id("progress")).to_contain_text("of 242 MB")
    other = context.new_page()
    other.goto(f"{address}?model=toy-reverse&text=stream")
    expect(other.get_by_test_id("output")).to_have_text("maerts")
    other.close()
    press_button(page, "Stop")
    page.wait_for_timeout(500)
    hub.unblocked.set()
    expect(page.locator(".message")).to_contain_text("Stopped")
    press_button(page, "Decode")
    expect(page.get_by_test_id("output")).to_contain_text("Katze")
    select_option(page, "Task", "translate English to French:")
    expect(page.get_by_test_id("output")).to_contain_text("cuisine")
    expect(page.get_by_text("The task prefix and special tokens held")).to_be_visible()
    page.reload()
    expect(page.get_by_label("Task")).to_have_value("translate English to French:")
    expect(page.get_by_test_id("output")).to_contain_text("cuisine")


def test_output_streams_and_stop_keeps_the_last_result(visit):
    page = visit(model=T5)
    before = page.get_by_test_id("output").inner_text()
    submit_text(page, "max_length", "512", settings=True)
    submit_text(page, "Strategy", "beam:width=32,min_length=512")
    expect(page.get_by_test_id("progress")).to_contain_text("Katze")
    press_button(page, "Stop")
    expect(page.locator(".message")).to_contain_text("Stopped")
    expect(page.get_by_test_id("progress")).to_be_hidden()
    expect(page.get_by_test_id("output")).to_have_text(before)


def test_closing_the_tab_stops_its_decode(context, address):
    page = context.new_page()
    with page.expect_request("**/attnviz/progress") as request:
        page.goto(f"{address}?model={T5}&max_length=512&strategy=beam:width=33,min_length=512")
    expect(page.get_by_test_id("progress")).to_contain_text("Decoding step")
    seen = [httpx.post(request.value.url, json=request.value.post_data_json).json()]
    page.goto("about:blank")
    page.close()
    while seen[-1]:
        time.sleep(0.1)
        seen.append(httpx.post(request.value.url, json=request.value.post_data_json).json())
    assert int(seen[-2]["status"].split()[-1]) < 400


def test_an_articles_heads_are_fetched_one_at_a_time(visit):
    text = f"summarize: {ARTICLE} {ARTICLE} {ARTICLE}"
    page, trace = visit(model=T5, text=text), decode(load_cached(T5), text)
    assert fits_viewport(page)
    assert_draws(page, "attention", trace.best.alignment())
    assert find_darkest_token(page, "source") == trace.best.alignment_weights()[0].argmax()
    for name in ("Sentences", "Whole output"):
        press_button(page, name)
    found = coverage(trace.best, "sentences")
    expect(page.get_by_test_id("coverage")).to_contain_text(f"{found.share:.0%} of the source's")
    assert len(read_plot(page, "attention", "data[0].z[0]")) == len(found.labels)
    press_button(page, "Pieces")
    for kind, weights in (("Cross", trace.best.attention()), ("Encoder", trace.encoder_attention)):
        press_button(page, kind)
        expect(page.locator(".waiting")).to_have_count(0)
        press_button(page, "Layer 4, head 6")
        expect(page.locator(".waiting")).to_have_count(0)
        assert_draws(page, "attention", weights[4, 6])
    page.route("**/attnviz/part", lambda route: route.abort())
    press_button(page, "Layer 1, head 2")
    expect(page.locator(".message")).to_contain_text("did not answer")
    expect(page.get_by_title("Layer 4, head 6")).to_have_attribute("aria-pressed", "true")
    page.unroute("**/attnviz/part")
    press_button(page, "States")
    expect(page.locator(".waiting")).to_have_count(0)
    press_button(page, "Layer 0")
    states = trace.encoder_states[0]
    assert_draws(page, "encoder-states", states)
    limit = read_plot(page, "encoder-states", "data[0].zmax")
    assert 0.99 < (np.abs(states) < limit).mean() < 0.999  # a few outliers don't set the scale
    expect(page.get_by_test_id("encoder-states").locator(".legend")).to_contain_text("≥")


@pytest.mark.exhaustive
def test_a_chat_models_default_picture_omits_its_template_and_states_its_weight(context):
    trace, page = decode(load_cached(CHAT), "What is the capital of France?"), context.new_page()
    kept = [not piece.special for piece in trace.source.pieces]
    with run_app("--model", CHAT) as address:
        page.goto(address)
        expect(page.get_by_test_id("output")).to_contain_text("Paris")
        expect(page.get_by_text(describe_prompt_mask(trace, trace.best))).to_be_visible()
        assert_draws(page, "attention", trace.best.alignment_weights()[:, kept])
        press_button(page, "Layer 3, head 2")
        assert_draws(page, "attention", trace.best.attention()[3, 2])
        assert fits_viewport(page)
    page.close()


def test_a_model_outside_the_registry_is_rejected(visit, hub):
    page = visit(model="google/flan-t5-small")
    expect(page.locator(".message")).to_contain_text("Unknown model")
    assert not [path for path in hub.requests if "flan" in path]
    select_option(page, "Model", "toy-add")
    expect(page.get_by_test_id("output")).to_have_text("831")


def test_a_page_survives_a_server_restart_without_the_hub(context, tmp_path):
    port, page = find_free_port(), context.new_page()
    with MockHub({}) as gone:
        env = gone.make_environment(tmp_path)
    with run_app(port=port, env=env) as address:
        page.goto(f"{address}?model=transformer-en-es")
        press_button(page, "Search")
    page.locator(".node.pruned").first.click()
    expect(page.locator(".message")).to_contain_text("did not answer")
    with run_app(port=port, env=env):
        page.locator(".node.pruned").first.click()
        expect(page.get_by_role("heading", name="Pruned:")).to_be_visible()
        press_button(page, "Attention")
        page.get_by_label("cosine", exact=True).click()
        expect(page.locator(".formula b")).to_have_text("cosine")
        select_option(page, "Model", T5)
        expect(page.locator(".message")).to_contain_text("attnviz download")
        select_option(page, "Model", "luong-en-es")
        expect(page.locator(".formula b")).to_have_text("general")
    page.close()
