"""The real page in Chromium, with each picture's numbers checked against Python's."""

import re

import numpy as np
import pytest
from gradio_client import Client
from gradio_client.exceptions import AppError
from numpy.testing import assert_allclose
from pages import (
    assert_draws,
    click_cell,
    find_darkest_token,
    fits_viewport,
    get_highlighted_row,
    locate_tokens,
    press_button,
    read_labels,
    read_plot,
    select_option,
    submit_text,
)
from playwright.sync_api import expect
from support import load_cached

from attnviz import Beam, Forced, Greedy, decode
from attnviz.analysis.states import compute_cosine_similarities

LUONG, TRANSFORMER = "luong-en-es", "transformer-en-es"
TEXT = "My old dog eats too much."


def test_it_opens_decoded_and_translates_typed_text_with_both_models(visit):
    page, model = visit(), load_cached(LUONG)
    expect(page.get_by_test_id("output")).to_have_text(
        decode(model, model.config.examples[0]).best.text
    )
    page.get_by_label("Source text").fill(TEXT)
    press_button(page, "Decode")
    for name in (LUONG, TRANSFORMER):
        select_option(page, "Model", name)
        best = decode(load_cached(name), TEXT).best
        expect(page).to_have_url(re.compile(f"model={name}"))
        expect(page.get_by_test_id("output")).to_have_text(best.text)
        assert_draws(page, "attention", best.alignment())
        assert [label.lstrip("·") for label in read_labels(page, "y")] == best.tokens
        for tab in ("Search", "States", "Attention"):
            press_button(page, tab)
            assert fits_viewport(page)
    example = load_cached(TRANSFORMER).config.examples[1]
    page.get_by_label(example).click()
    expect(page.get_by_label("Source text")).to_have_value(example)
    expect(page.get_by_test_id("output")).to_have_text(
        decode(load_cached(TRANSFORMER), example).best.text
    )


def test_a_link_opens_decoded_and_a_reload_loses_nothing(visit):
    page = visit(model=LUONG, text=TEXT, strategy=["greedy", "beam:width=3"], score="dot")
    trace = decode(load_cached(LUONG), TEXT, Greedy(), Beam(3), score="dot")
    assert_draws(page, "attention", trace.best.alignment())
    expect(page.get_by_label("dot", exact=True)).to_be_checked()
    page.get_by_label("Path shown").select_option(index=3)
    third = trace.results[1].hypotheses[2]
    expect(locate_tokens(page, "output")).to_have_text(third.tokens)
    assert_draws(page, "attention", third.alignment())

    submit_text(page, "Teacher forcing", "Mi gato, 1+1 & más.")
    expect(page.get_by_test_id("output")).to_have_text("Mi gato, 1+1 & más.")
    page.reload()
    expect(page.get_by_test_id("output")).to_have_text("Mi gato, 1+1 & más.")
    expect(page.get_by_label("Teacher forcing")).to_have_value("Mi gato, 1+1 & más.")
    expect(page.get_by_label("Strategy", exact=True)).to_have_value("greedy + beam:width=3")
    forced = decode(load_cached(LUONG), TEXT, Forced("Mi gato, 1+1 & más."), score="dot").best
    assert_draws(page, "attention", forced.alignment())


def test_heads_kinds_and_steps_move_with_no_server_call(visit):
    page, trace = visit(model=TRANSFORMER, text=TEXT), decode(load_cached(TRANSFORMER), TEXT)
    page.wait_for_load_state("networkidle")
    page.requests.clear()
    kinds = {
        "Encoder": trace.encoder_attention,
        "Decoder": trace.best.attention("decoder"),
        "Cross": trace.best.attention(),
    }
    for kind, weights in kinds.items():
        press_button(page, kind)
        press_button(page, "Layer 2, head 1")
        assert_draws(page, "attention", weights[2, 1])
        assert page.get_by_test_id("thumbnails").locator("canvas").count() == 12 + (kind == "Cross")
        if kind == "Decoder":
            assert read_labels(page, "x")[:2] == ["<s>", trace.best.tokens[0]]
    press_button(page, "Default picture")
    assert_draws(page, "attention", trace.best.alignment())
    press_button(page, "Words")
    assert read_labels(page, "x") == [*TEXT.split(), "</s>"]
    assert_allclose(np.sum(read_plot(page, "attention", "data[0].z"), axis=1), 1, atol=2e-3)
    press_button(page, "Next step")
    assert not [url for url in page.requests if "/static/" not in url]


def test_the_player_and_the_sentences_share_one_step(visit):
    page, best = visit(text=TEXT), decode(load_cached(LUONG), TEXT).best
    step, weights = page.get_by_test_id("step"), best.alignment().to_numpy()
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    expect(step).to_contain_text("step 2 ")
    assert (get_highlighted_row(page), find_darkest_token(page, "source")) == (
        2,
        weights[2].argmax(),
    )
    taken = page.get_by_test_id("candidates").locator(".taken")
    expect(taken).to_contain_text(best.tokens[2])
    shown = float(re.search(r"([\d.]+)%", taken.inner_text())[1])
    assert shown == pytest.approx(100 * np.exp(best.log_probs[2]), abs=0.11)

    locate_tokens(page, "output").nth(1).hover()
    assert find_darkest_token(page, "source") == weights[1].argmax()
    locate_tokens(page, "source").nth(2).hover()
    assert find_darkest_token(page, "output") == weights[:, 2].argmax()
    locate_tokens(page, "output").nth(3).click()
    assert get_highlighted_row(page) == 3
    page.get_by_label("Source text").press("ArrowLeft")
    assert get_highlighted_row(page) == 3
    page.get_by_role("slider", name="Step").fill("0")
    press_button(page, "Play")
    expect(step).to_contain_text("step 1 ")
    press_button(page, "Pause")
    paused = step.inner_text()
    page.wait_for_timeout(1000)
    assert step.inner_text() == paused


def test_the_score_switch_can_hold_the_output(visit):
    page = visit(text=TEXT, strategy="sample:temperature=2")
    held = decode(load_cached(LUONG), TEXT, "sample:temperature=2").best
    page.get_by_label("Hold output").check()
    page.get_by_label("concat").click()
    expect(page.get_by_test_id("formula")).to_contain_text("tanh")
    expected = decode(load_cached(LUONG), TEXT, Forced(held.ids), score="concat").best
    assert_draws(page, "attention", expected.alignment())
    page.reload()
    expect(locate_tokens(page, "output")).to_have_text(held.tokens)
    expect(page.get_by_label("Hold output")).to_be_checked()
    page.get_by_label("Hold output").uncheck()
    expect(page.get_by_text("Best output of sample")).to_be_visible()

    select_option(page, "Model", TRANSFORMER)
    page.get_by_label("cosine", exact=True).click()
    expect(page.get_by_test_id("notices")).to_contain_text("not trained")


def test_after_rapid_clicks_the_heatmap_matches_the_last_request(visit):
    page = visit(text=TEXT)
    page.locator("#score input").evaluate_all(
        "(all) => all.forEach((each, index) => setTimeout(() => each.click(), 10 * index))"
    )
    expect(page.locator(".formula b")).to_have_text("local")
    page.wait_for_timeout(500)
    assert_draws(
        page, "attention", decode(load_cached(LUONG), TEXT, score="local").best.alignment()
    )


def test_a_pruned_node_shows_its_own_attention(visit):
    page, result = visit(text=TEXT), decode(load_cached(LUONG), TEXT).results[0]
    press_button(page, "Search")
    choices = [choice for step in result.steps for choice in step]
    nodes = page.get_by_test_id("tree").locator(".node")
    assert nodes.evaluate_all("(all) => all.map((n) => n.classList[1])") == [
        c.fate for c in choices
    ]
    pruned = result.steps[3][-1]
    nodes.nth(choices.index(pruned)).click()
    expect(page.get_by_role("heading", name="Pruned:")).to_be_visible()
    assert_draws(page, "path-attention", result.path(pruned.node).alignment())
    assert get_highlighted_row(page, "path-attention") == 3


def test_states_follow_the_layer_and_the_step(visit):
    page, trace = visit(text=TEXT), decode(load_cached(LUONG), TEXT)
    press_button(page, "States")
    states = trace.best.decoder_states
    for layer in (0, 1):
        press_button(page, f"Layer {layer}")
        assert_draws(page, "encoder-states", trace.encoder_states[layer])
        assert_draws(page, "decoder-states", states[layer])
        assert_draws(page, "similarities", compute_cosine_similarities(states, states)[layer])
    press_button(page, "Decoder × encoder")
    assert_draws(
        page, "similarities", compute_cosine_similarities(states[1], trace.encoder_states[1])
    )
    dots = page.get_by_test_id("trajectory").locator(".mark-symbol path")
    expect(dots).to_have_count(len(trace.best.ids))
    press_button(page, "Next step")
    expect(dots.nth(1)).to_have_attribute("fill", "#d55e00")
    assert (
        get_highlighted_row(page, "decoder-states")
        == get_highlighted_row(page, "similarities")
        == 1
    )


def test_settings_rewrite_the_strategy_and_the_score_adds_up(visit):
    page = visit(text=TEXT)
    press_button(page, "Settings")
    submit_text(page, "length_penalty", "2")
    expect(page.get_by_label("Strategy", exact=True)).to_have_value(
        "beam:width=4,length_penalty=2.0"
    )
    best = decode(load_cached(LUONG), TEXT, Beam(4, 2)).best
    expected = f"{best.step_scores.sum():.3f} / {len(best.ids)}2 = {best.score:.3f}"
    expect(page.get_by_test_id("score")).to_contain_text(expected.replace("-", "−"))
    expect(page.get_by_text("A larger length penalty favours longer outputs")).to_be_visible()
    submit_text(page, "width", "500")
    expect(page.locator(".message")).to_contain_text("width must be a whole number from 1 to 64")
    select_option(page, "Strategy", "greedy")
    expect(page.get_by_text("Best output of greedy")).to_be_visible()
    expect(page.get_by_label("width", exact=True)).to_be_hidden()
    submit_text(page, "max_length", "2")
    expect(page.get_by_text("Cut off at the length limit of 2")).to_be_visible()
    submit_text(page, "Strategy", "beam:width=7")
    expect(page.get_by_text("Best output of beam:width=7")).to_be_visible()


def test_bad_input_keeps_what_was_typed_and_the_last_result(visit):
    page, best = visit(text=TEXT), decode(load_cached(LUONG), TEXT).best
    for text, message in (("   ", "blank"), ("I " * 5000, "5,001 tokens")):
        submit_text(page, "Source text", text)
        expect(page.locator(".message")).to_contain_text(message)
        expect(page.get_by_label("Source text")).to_have_value(text)
        expect(page.get_by_test_id("output")).to_have_text(best.text)
    submit_text(page, "Source text", "Hello.")
    expect(page.locator(".message")).to_be_hidden()


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ({"model": "pretrained/luong-en-es"}, "Unknown model 'pretrained/luong-en-es'"),
        ({"score": "<b>x</b>"}, "no score function '<b>x</b>'"),
        ({"strategy": "magic"}, "Unknown strategy 'magic'"),
    ],
)
def test_an_invalid_request_in_a_link_is_reported(visit, query, message):
    page = visit(text=TEXT, **query)
    expect(page.locator(".message")).to_contain_text(message)
    expect(page.get_by_label("Source text")).to_have_value(TEXT)


def test_markup_and_other_scripts_stay_text(visit):
    text = "<s> a <b>b</b> &amp; ${1+1} {{x}} the the 東京 مرحبا"
    page = visit(text=text, strategy=f'forced:output="{text}"')
    expect(page.get_by_test_id("output")).to_have_text(text)
    assert (
        "".join(locate_tokens(page, "source").all_text_contents()).replace("␣", "")
        == text.replace(" ", "") + "</s>"
    )
    page.set_viewport_size({"width": 1366, "height": 900})  # so that no label is shortened
    press_button(page, "Words")
    words = [label.removesuffix(" (unknown)") for label in read_labels(page, "x")]
    assert words == [*text.split(), "</s>"]
    assert "東京 (unknown)" in read_labels(page, "x")
    area = page.get_by_test_id("attention").locator(".nsewdrag").bounding_box()
    centre = 2.5 / len(words)
    page.mouse.move(area["x"] + centre * area["width"], area["y"] + centre * area["height"])
    expect(page.locator(".hovertext")).to_contain_text(re.compile("<b>b</b>.* × .*<b>b</b>"))


def test_a_long_input_fits_and_zooming_restores_its_labels(visit):
    page = visit(model="copier", text="abcdefgha" * 50)
    assert fits_viewport(page)
    assert len(read_plot(page, "attention", "data[0].z[0]")) == 451
    assert len(read_labels(page, "x")) <= 60
    area = page.get_by_test_id("attention").locator(".nsewdrag").bounding_box()
    page.mouse.move(area["x"] + 100, area["y"] + area["height"] / 2)
    page.mouse.down()
    page.mouse.move(area["x"] + 150, area["y"] + area["height"] / 2, steps=4)
    page.mouse.up()
    expect(page.get_by_role("button", name="Show all")).to_be_visible()
    assert set(np.diff(read_plot(page, "attention", "layout.xaxis.tickvals"))) == {1}
    press_button(page, "Show all")
    expect(page.get_by_role("button", name="Show all")).to_be_hidden()
    expect(page.get_by_test_id("candidates")).to_contain_text("Copied · generated")


def test_no_peak_is_lost_when_there_are_more_cells_than_pixels(visit):
    text = " ".join(f"Tom has {count} old books." for count in range(11, 25))
    page, trace = visit(text=text, max_length=90), decode(load_cached(LUONG), text, max_length=90)
    press_button(page, "States")
    states, figure = trace.best.decoder_states[-1], page.get_by_test_id("decoder-states")
    page.set_viewport_size({"width": 1366, "height": 680})
    expect(figure).to_contain_text("Each mark is the strongest of")
    assert_draws(page, "decoder-states", states)
    area = figure.locator(".nsewdrag").bounding_box()
    marks = read_plot(page, "decoder-states", "data[0]")
    assert len(marks["z"]) <= area["height"] < len(states)

    # A mark answers for the cell that it shows.
    click_cell(page, "decoder-states", 9, 20)
    block = np.abs(states[9 * marks["dy"] :, 20 * marks["dx"] :][: marks["dy"], : marks["dx"]])
    down, across = np.unravel_index(block.argmax(), block.shape)
    expect(page.get_by_test_id("step")).to_contain_text(f"step {9 * marks['dy'] + down} ")
    assert marks["customdata"][9][20] == 20 * marks["dx"] + across

    page.mouse.move(area["x"] + 40, area["y"] + 10)
    page.mouse.down()
    page.mouse.move(area["x"] + 70, area["y"] + 38, steps=4)
    page.mouse.up()
    expect(figure).not_to_contain_text("Each mark")
    near = read_plot(page, "decoder-states", "data[0]")
    rows, columns = np.shape(near["z"])
    assert_allclose(near["z"], states[near["y0"] :, near["x0"] :][:rows, :columns], atol=5e-3)
    press_button(page, "Show all")
    assert_draws(page, "decoder-states", states)


def test_a_model_without_attention_shows_its_vector(visit):
    page = visit(model="no-attention", text="abc")
    expect(page.get_by_text("this model has no attention").first).to_be_visible()
    assert np.shape(read_plot(page, "attention", "data[0].z")) == (4, 16)
    for name in ("Next step", "Search", "States"):
        press_button(page, name)
    select_option(page, "Model", LUONG)
    expect(page.get_by_label("general")).to_be_checked()


def test_a_toy_overlays_its_true_alignment_and_shows_its_card(visit):
    page = visit()
    select_option(page, "Model", "toy-reverse")
    expect(page.get_by_test_id("output")).to_have_text("maerts")
    page.get_by_label("True alignment").check()
    assert read_plot(page, "attention", "data[1].x") == [5, 4, 3, 2, 1, 0]
    press_button(page, "Model card")
    expect(page.locator("#about")).to_contain_text("Bad at")
    expect(page.get_by_role("dialog", name="About this model")).to_be_visible()
    expect(page.locator("#about .vega-embed")).to_have_count(0)  # a toy has no chart
    page.keyboard.press("Escape")
    select_option(page, "Model", LUONG)
    press_button(page, "Model card")
    expect(page.locator("#about .vega-embed canvas")).to_have_count(1)


def test_the_gradio_api_returns_the_best_output(address):
    client, trace = Client(address, verbose=False), decode(load_cached(LUONG), TEXT, Beam(2))
    reply = client.predict(LUONG, TEXT, "beam:width=2", api_name="/decode")
    assert (reply["text"], reply["tokens"]) == (trace.best.text, trace.best.tokens)
    assert reply["source"] == trace.source.tokens
    assert_allclose(reply["alignment"], trace.best.alignment(), atol=1e-4)
    assert client.predict("no-attention", "abc", "greedy", api_name="/decode")["alignment"] is None
    with pytest.raises(AppError, match="blank"):
        client.predict(LUONG, " ", "greedy", api_name="/decode")
