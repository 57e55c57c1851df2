"""The page's one state: after any actions, a result is what Python gives for its request."""

import re
from random import Random
from urllib.parse import urlsplit

import numpy as np
import pytest
from pages import (
    assert_draws,
    locate_tokens,
    press_button,
    select_option,
    submit_text,
    wait_for_views,
)
from playwright.sync_api import expect
from support import load_cached

from attnviz import Forced, Inside, Sharpen, decode
from attnviz.models.hub.samples import ARTICLE
from attnviz.server.controls import label_model
from attnviz.server.form import apply_defaults
from attnviz.server.links import from_link

LUONG, TRANSFORMER, T5 = "luong-en-es", "transformer-en-es", "google-t5/t5-small"
CAT, HAPPY = "The black cat sleeps in the kitchen.", "We are happy."


def wait_until_idle(page):
    """Gradio calls a control's handler, and applies updates, a few frames after the event."""
    page.wait_for_timeout(120)
    page.wait_for_function("!window.attnviz.isBusy()")
    page.wait_for_timeout(120)
    wait_for_views(page)


def get_request(page):
    form = from_link(urlsplit(page.url).query, "")
    return apply_defaults(form, load_cached(form.model)).to_request(load_cached(form.model))


def get_edits(page):
    wait_until_idle(page)
    return list(get_request(page).edits)


def delay_decodes(page, milliseconds):
    page.evaluate(
        """(delay) => {
          const original = window.fetch;
          window.fetch = async (url, options) => {
            if (String(url).endsWith("/decode")) await new Promise((f) => setTimeout(f, delay));
            return original(url, options);
          };
        }""",
        milliseconds,
    )


def assert_consistent(page):
    """The picture, its caption and the address agree, and any other control is flagged."""
    wait_until_idle(page)
    request = get_request(page)
    options = {"score": request.score, "edits": request.edits, "max_length": request.max_length}
    trace = decode(load_cached(request.model), request.text, *request.strategies, **options)
    expect(page.get_by_test_id("origin")).to_have_text(f"{request.model} · {request.score}")
    expect(page.get_by_test_id("output")).to_have_text(trace.best.text)
    expect(locate_tokens(page, "source")).to_have_text(trace.source.tokens)
    assert_draws(page, "after", trace.best.alignment())
    assert all(note in page.get_by_test_id("notices").text_content() for note in trace.edit_notes)
    if "Still shown" not in page.locator(".message").text_content():
        expect(page.get_by_label("Model", exact=True)).to_have_value(label_model(request.model))
        expect(page.get_by_label("Source text")).to_have_value(request.text)
        expect(page.get_by_label(request.score, exact=True)).to_be_checked()


def click_any(page, random, selector):
    script = "(all, fraction) => all[Math.floor(fraction * all.length)]?.click()"
    page.locator(selector).evaluate_all(script, random.random())


ACTIONS = [
    lambda page, random: submit_text(
        page, "Source text", random.choice([CAT, HAPPY, " ", "I " * 200])
    ),
    lambda page, random: select_option(page, "Model", random.choice([LUONG, TRANSFORMER])),
    lambda page, random: submit_text(
        page, "Strategy", random.choice(["greedy", "beam:width=2", "x"])
    ),
    lambda page, random: submit_text(page, "Teacher forcing", random.choice(["El perro.", ""])),
    lambda page, random: click_any(page, random, "#score input"),
    lambda page, random: click_any(page, random, "#hold input"),
    lambda page, random: click_any(page, random, ".text-buttons button"),
    lambda page, random: click_any(page, random, ".text-buttons button"),
    lambda page, random: click_any(page, random, ".notices button"),
    lambda page, random: click_any(page, random, ".root > .progress button"),
    lambda page, random: press_button(page, "Decode"),
]


@pytest.mark.parametrize("seed", range(3))
def test_after_random_bursts_of_actions_the_result_is_that_of_its_request(visit, seed):
    page, random, requests = visit(text=CAT, tab="What if"), Random(seed), set()
    delay_decodes(page, 150 * (seed % 2))
    for _ in range(10):
        for action in random.choices(ACTIONS, k=random.randint(1, 4)):
            action(page, random)
        assert_consistent(page)
        requests.add(get_request(page))
    assert len(requests) > 2


def test_an_error_persists_across_tabs_and_names_the_displayed_result(visit):
    page = visit(text=CAT)
    page.get_by_label("Source text").fill(" ")
    page.get_by_label("dot", exact=True).click()
    expect(page.locator(".message")).to_contain_text("blank")
    press_button(page, "Search")
    expect(page.locator(".message")).to_contain_text(f"Still shown: {LUONG} · general")
    submit_text(page, "Source text", HAPPY)
    expect(page.get_by_test_id("origin")).to_have_text(f"{LUONG} · dot")
    expect(page.locator(".message")).to_be_hidden()


@pytest.mark.parametrize(
    "given", ["greedy:prefix=La", "forced:output=La gata", "greedy:prefix=[9]"]
)
def test_a_new_source_gets_the_models_own_output(visit, given):
    page = visit(text=CAT, strategy=[given, "greedy"])
    submit_text(page, "Source text", HAPPY)
    expect(page.get_by_test_id("output")).to_have_text(
        decode(load_cached(LUONG), HAPPY, "greedy").best.text
    )
    expect(page.get_by_label("Teacher forcing")).to_have_value("")
    expect(page.get_by_label("Strategy", exact=True)).to_have_value("greedy")


def test_a_held_output_survives_decode(visit):
    page = visit(text=CAT, strategy="sample:temperature=3", max_length=9)
    held = Forced(decode(load_cached(LUONG), CAT, "sample:temperature=3", max_length=9).best.ids)
    page.get_by_label("Hold output").check()
    page.get_by_label("dot", exact=True).click()
    press_button(page, "Decode")
    wait_until_idle(page)
    assert_draws(
        page, "attention", decode(load_cached(LUONG), CAT, held, score="dot").best.alignment()
    )
    expect(page.get_by_label("Hold output")).to_be_checked()
    submit_text(page, "Source text", HAPPY)
    expect(page.get_by_label("Hold output")).not_to_be_checked()


def test_fast_clicks_compose_and_undo_steps_back_through_them(visit):
    page = visit(text=CAT, tab="What if")
    delay_decodes(page, 600)
    for word in ("The", "black", "cat", "The"):
        press_button(page, f"Hide {word}")
    page.get_by_label("dot", exact=True).click()
    first, second, third = (f"hide:positions=[{index}]" for index in range(3))
    assert (get_edits(page), get_request(page).score) == ([second, third], "dot")
    page.reload()
    for _ in range(2):
        press_button(page, "Undo")
    assert (get_edits(page), get_request(page).score) == ([first, second, third], "general")
    for value in ("2", "4"):
        page.get_by_role("slider", name="Sharpen").fill(value)
    press_button(page, "Undo")
    assert get_edits(page)[-1] == "sharpen:temperature=2.0"


def test_a_failed_file_sweep_offers_no_old_data_and_resets_only_itself(visit, tmp_path):
    options = {"o.sentences": HAPPY, "o.reference": "Hola."}
    page = visit(text=HAPPY, tab="Compare", part="Sweeps", **options)
    expect(page.get_by_title("Download CSV")).to_be_enabled()
    (tmp_path / "long.txt").write_text("I " * 200)
    page.locator("input[type=file]").set_input_files(tmp_path / "long.txt")
    expect(page.locator(".message")).to_contain_text("long.txt, line 1")
    expect(page.get_by_title("Download CSV")).to_have_count(0)
    press_button(page, "Reset the settings")
    expect(page.get_by_label("Reference")).to_have_value("Hola.")
    assert "o.sentences=" in page.url


def test_an_ambiguous_upload_gets_a_preview_and_column_pickers(visit, tmp_path):
    (tmp_path / "a.tsv").write_text("Hello there.\tHola.\tSalut.\nGo away.\tVete.\tVa-t'en.\n")
    page = visit(text=HAPPY, tab="Compare", part="Sweeps", **{"o.over": "beam"})
    page.locator("input[type=file]").set_input_files(tmp_path / "a.tsv")
    expect(page.get_by_test_id("preview")).to_contain_text("Salut.")
    expect(page.get_by_test_id("choice")).not_to_contain_text("--")
    page.get_by_label("Source column").select_option(index=1)
    page.get_by_label("Reference column").select_option(index=1)
    expect(page.get_by_test_id("preview")).to_contain_text(
        "2 rows, column 1 → column 2. First: “Hello there.” → “Hola.”"
    )


def test_the_selection_is_kept_and_an_open_share_menu_follows_it(visit):
    page = visit(model=TRANSFORMER, text=CAT, head="2,1")
    press_button(page, "Encoder")
    assert_draws(page, "attention", decode(load_cached(TRANSFORMER), CAT).encoder_attention[2, 1])
    page.get_by_label("Path shown").select_option(index=2)
    expect(page).to_have_url(re.compile("path="))
    page.get_by_label("Model", exact=True).click()
    page.get_by_role("heading", name="attnviz").click()
    wait_until_idle(page)
    page.get_by_text("Share", exact=True).click()
    page.get_by_title("Next step").evaluate("(button) => button.dispatchEvent(new Event('click'))")
    expect(page.get_by_label("Link to this view")).to_have_value(re.compile("step=1.*path="))


def test_the_sampling_sliders_follow_the_selected_strategy(visit):
    page = visit(text=CAT, strategy=["greedy", "sample:top_k=7"], tab="Compare", part="Sampling")
    page.get_by_role("slider", name="top_k").fill("2")
    page.get_by_label("Path shown").select_option(index=1)
    expect(page.get_by_role("slider", name="top_k")).to_have_value("7")


def test_an_article_is_summarized_and_a_translation_that_drops_it_says_so(visit):
    page = visit(model=T5, strategy="greedy", max_length=150)
    submit_text(page, "Source text", ARTICLE)
    expect(page.get_by_label("Task")).to_have_value("summarize:")
    expect(page.get_by_test_id("notices")).to_be_hidden()
    submit_text(page, "Source text", f"translate English to German: {ARTICLE} {ARTICLE}")
    expect(page.get_by_test_id("notices")).to_contain_text("seems to leave out")


def test_an_added_sentence_that_does_not_fit_another_model_is_named(visit):
    page = visit(model="toy-reverse", tab="Inside", part="Sentence map", **{"o.sentences": CAT})
    expect(page.locator(".message")).to_contain_text(f"added sentence “{CAT}” has")


def test_the_calculation_of_a_sharpened_weight_ends_on_that_weight(visit):
    page = visit(text=CAT, tab="Inside", step=1, edit="sharpen:temperature=4")
    trace = decode(load_cached(LUONG), CAT, edits=[Sharpen(4)])
    cell = Inside(load_cached(LUONG), trace).cell(
        1, int(np.argmax(trace.best.attention()[0, 0, 1]))
    )
    assert cell.softmax.max() - cell.weights.max() > 0.1
    rows = page.get_by_test_id("calculation").locator("tr")
    expect(rows.nth(-2)).to_contain_text("/ 4 =")
    expect(rows.last).to_contain_text(f"= {cell.weights.max():.3f}")


@pytest.mark.parametrize(
    ("query", "notice"),
    [
        (
            {"text": "El gato negro duerme en la cocina."},
            "looks like Spanish, and luong-en-es reads English",
        ),
        ({"text": "Die Katze schläft in der Küche."}, "transformer-de-en reads German"),
        ({"model": "transformer-de-en", "text": CAT}, "luong-en-es reads English"),
        ({"text": "猫が寝ています。"}, "looks like Japanese"),
        ({"text": "the blorft snarbled wuggily"}, "never saw “blorft”"),
        ({"text": CAT, "weights": "0123456789ab"}, "made with other weights"),
        ({"text": "Katarzyna Okonkwo sleeps."}, None),
    ],
)
def test_notices_about_the_source_and_the_weights(visit, query, notice):
    page = visit(**query)
    notices = expect(page.get_by_test_id("notices"))
    notices.to_contain_text(notice) if notice else notices.to_be_hidden()
    fingerprint = load_cached(query.get("model", LUONG)).fingerprint
    expect(page).to_have_url(re.compile(f"weights={fingerprint}"))


def test_a_model_without_examples_asks_for_a_text(visit):
    page = visit(model="no-attention")
    expect(page.locator(".message")).to_have_text(
        "Type a source text for no-attention, and press Decode."
    )
    submit_text(page, "Source text", "abc")
    expect(page.get_by_test_id("origin")).to_have_text("no-attention")


def test_a_lesson_continues_when_a_steps_link_is_rejected(visit):
    page = visit(lesson="alignment")
    expect(page.get_by_test_id("lesson")).to_contain_text("1 of 3")
    page.route("**/attnviz/decode", lambda route: route.fulfill(json={"error": "Refused."}))
    press_button(page, "Next in the lesson")
    expect(page.get_by_test_id("lesson")).to_contain_text("2 of 3")
    expect(page.locator(".message")).to_contain_text("Refused. Still shown")
