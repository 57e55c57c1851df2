"""Compare, What if, Inside and Lessons in Chromium, against Python's numbers."""

import re

import numpy as np
import pandas as pd
import pytest
import sacrebleu
from pages import (
    assert_draws,
    click_cell,
    download_file,
    fits_viewport,
    get_highlighted_row,
    locate_tokens,
    press_button,
    read_plot,
    submit_text,
    wait_for_views,
)
from playwright.sync_api import expect
from support import load_cached

import attnviz
from attnviz import DropHeads, Focus, Forced, HideSource, Inside, Sample, Sharpen, Window, decode
from attnviz.server.lessons import read_lessons
from attnviz.server.strategy_settings import SIX_STRATEGIES
from attnviz.utils.formatting import format_percent

LUONG, TRANSFORMER = "luong-en-es", "transformer-en-es"
CAT, DOGS = "The black cat sleeps in the kitchen.", "I am afraid of dogs."


def locate_rows(page, name):
    return page.get_by_test_id(name).locator("tbody tr")


def test_six_strategies_with_their_forks_settings_and_a_reference(visit):
    page, trace = visit(text=DOGS), decode(load_cached(LUONG), DOGS, *SIX_STRATEGIES)
    press_button(page, "Compare")
    press_button(page, "Compare six")
    expect(locate_rows(page, "strategies")).to_have_count(6)
    for row, result in zip(locate_rows(page, "strategies").all(), trace.results, strict=True):
        assert result.best.text in " ".join(row.inner_text().replace("—", "").split())
    for fork in attnviz.forks(trace)[:1]:
        press_button(page, f"Why they part at step {fork.step}")
        for reason in fork.reasons.values():
            expect(page.get_by_test_id("explanation")).to_contain_text(reason)
    submit_text(page, "Reference", trace.best.text)
    expect(locate_rows(page, "strategies").first).to_contain_text("100.0")
    press_button(page, "beam:width=8")
    expect(locate_tokens(page, "output")).to_have_text(trace.results[2].best.tokens)
    width = page.get_by_test_id("panel").get_by_label("Beam width")
    expect(width).to_have_value("8")
    width.fill("3")
    width.press("Enter")
    expect(locate_rows(page, "strategies").nth(2)).to_contain_text("beam:width=3")
    press_button(page, "Remove")
    expect(locate_rows(page, "strategies")).to_have_count(5)
    page.get_by_label("Add a strategy").select_option("Beam search")
    expect(locate_rows(page, "strategies").nth(5)).to_contain_text("beam:width=4")
    assert fits_viewport(page)


def test_the_builder_makes_each_strategy_without_its_text_form(visit):
    page, model = visit(text=DOGS, strategy="greedy", tab="Compare"), load_cached(LUONG)
    rows = locate_rows(page, "strategies")
    page.get_by_label("Add a strategy").select_option("Constrained beam search")
    submit_text(page, "Must contain", 'gatos, "sí, claro"')
    expect(rows.nth(1)).to_contain_text('phrases=["gatos","sí, claro"]')
    expected = decode(model, DOGS, attnviz.ConstrainedBeam(["gatos", "sí, claro"])).best
    expect(locate_tokens(page, "output")).to_have_text(expected.tokens)
    page.reload()
    expect(page.get_by_label("Must contain")).to_have_value('["gatos", "sí, claro"]')

    page.get_by_label("Type of strategy").select_option("Diverse beam search")
    submit_text(page, "Groups", "7")
    expect(page.locator(".message")).to_contain_text("group_count is 7 but width is 6")
    submit_text(page, "Groups", "2")
    expect(rows.nth(1)).to_contain_text("group_count=2")
    result = decode(model, DOGS, attnviz.DiverseBeam(group_count=2)).results[0]
    expect(locate_rows(page, "groups")).to_contain_text([h.text for h in result.hypotheses])

    page.get_by_label("Type of strategy").select_option("Minimum Bayes risk")
    samples = decode(model, DOGS, attnviz.MBR()).results[0].hypotheses
    scores = {h.text: h.score for h in samples}
    expect(locate_rows(page, "utilities")).to_contain_text(list(scores))
    for row, (text, score) in zip(
        locate_rows(page, "utilities").all(), scores.items(), strict=True
    ):
        mean, *cells = row.locator("td").all_inner_texts()[4:]
        assert mean == f"{score:.1f}"
        for cell, other in zip(cells, scores, strict=True):
            assert other == text or cell == f"{sacrebleu.sentence_chrf(text, [other]).score:.0f}"
    assert fits_viewport(page)


def test_the_sampling_sliders_move_the_distribution(visit):
    page = visit(text=DOGS, tab="Compare", part="Sampling")
    inside = Inside(load_cached(LUONG), decode(load_cached(LUONG), DOGS))
    for name, value in (("temperature", "0.5"), ("top_k", "2")):
        page.get_by_role("slider", name=name).fill(value)
    top = inside.distribution(0, Sample(0.5, top_k=2)).max()
    expect(locate_rows(page, "sampling").first).to_contain_text(format_percent(top))
    expect(locate_rows(page, "sampling").nth(2)).to_contain_text("cut off")
    press_button(page, "Decode with these")
    expect(locate_rows(page, "strategies").last).to_contain_text("temperature=0.5,top_k=2")


def test_a_sweep_over_an_uploaded_file_downloads_as_csv(visit, tmp_path):
    (tmp_path / "two.txt").write_text(f"{DOGS}\n=1+1\n", encoding="utf-8")
    page = visit(tab="Compare", part="Sweeps")
    expect(page.get_by_test_id("sweep").locator(".mark-symbol path")).to_have_count(7)
    press_button(page, "Beam")
    page.locator("input[type=file]").set_input_files(tmp_path / "two.txt")
    expect(page.get_by_text("Means over 2 from two.txt")).to_be_visible()
    table = pd.read_csv(download_file(page, "Download CSV").path())
    assert set(table.text) == {DOGS, "'=1+1"}
    expected = attnviz.sweep(load_cached(LUONG), DOGS, "beam").score
    assert table.score[:16].tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_score_functions_models_and_inputs_side_by_side(visit):
    page, model = visit(text=CAT, tab="Compare", part="Score functions"), load_cached(LUONG)
    held = Forced(decode(model, CAT).best.ids)
    maps = {s: decode(model, CAT, held, score=s).best.alignment_weights() for s in model.scores}
    page.get_by_label("Second score").select_option("concat")
    assert_draws(page, "difference", maps["general"] - maps["concat"])
    for score, weights in maps.items():
        assert_draws(page, f"score-{score}", weights)
    press_button(page, "Two models or inputs")
    page.get_by_label("Other model").select_option(LUONG)
    submit_text(page, "Other input", "The black cat sleeps in the garden.")
    expect(page.get_by_test_id("right-output").locator("mark")).to_have_text(["el", "jardín."])
    page.get_by_label("Other model").select_option("no-attention")
    expect(page.get_by_text("This model has no attention")).to_be_visible()


def test_a_candidate_or_a_typed_word_starts_a_branch_and_the_old_one_stays(visit):
    page, old = (
        visit(text=CAT, strategy="greedy", step=2),
        decode(load_cached(LUONG), CAT, "greedy"),
    )
    other = old.best.records[2].candidates[1]
    page.get_by_role("button", name="Go on from").first.click()
    new = decode(load_cached(LUONG), CAT, attnviz.Greedy(prefix=[*old.best.ids[:2], other.id])).best
    expect(locate_tokens(page, "output")).to_have_text(new.tokens)
    assert_draws(page, "attention", new.alignment())
    submit_text(page, "Go on from a word of your own", "blanco")
    expect(page.get_by_test_id("output")).to_contain_text("El gato blanco")
    page.reload()
    press_button(page, "Search")
    page.get_by_role("button", name=re.compile("Step 8,.*finished")).last.click()
    expect(locate_tokens(page, "output")).to_have_text(old.best.tokens)


def test_click_edits_can_be_undone_and_are_isolated_between_pages(visit, context, address):
    page, model = visit(model=TRANSFORMER, text=CAT, tab="What if"), load_cached(TRANSFORMER)
    edits, plain = [], decode(model, CAT).best

    def now(edit):
        edits.append(edit)
        expect(page.get_by_test_id("notices")).to_contain_text(edit.note(plain.tree.source))
        assert_draws(page, "after", decode(model, CAT, edits=edits).best.alignment())
        assert_draws(page, "before", plain.alignment())
        wait_for_views(page)

    click_cell(page, "after", 0, 1)
    now(HideSource([1]))
    press_button(page, "Focus a step")
    expect(page.get_by_text("Click a cell to send")).to_be_visible()
    click_cell(page, "after", 1, 7)
    now(Focus(1, 7))
    press_button(page, "Drop a head")
    press_button(page, "Drop layer 2, head 1")
    now(DropHeads([(2, 1)]))
    page.get_by_role("slider", name="Sharpen").fill("0.5")
    now(Sharpen(0.5))
    assert fits_viewport(page)

    other = context.new_page()
    other.goto(f"{address}?model={TRANSFORMER}&text={CAT}")
    assert_draws(other, "attention", plain.alignment())
    other.close()
    press_button(page, "Undo")
    assert_draws(page, "after", decode(model, CAT, edits=edits[:-1]).best.alignment())
    submit_text(page, "Source text", DOGS)
    expect(page.get_by_test_id("notices")).to_be_hidden()


def test_the_window_slider_and_occlusion(visit):
    page, model = visit(text=CAT, score="local", tab="What if"), load_cached(LUONG)
    page.get_by_role("slider", name="Window").fill("1")
    trace = decode(model, CAT, score="local", edits=[Window(1)])
    assert_draws(page, "after", trace.best.alignment())
    press_button(page, "Is attention the reason?")
    found = attnviz.occlude(model, trace)
    assert_draws(page, "fall", found.fall)
    attribution = attnviz.compute_attribution(model, trace, "input_x_gradient").to_frame("words")
    assert_draws(page, "attribution", attribution)
    for name, frame in (("occlusion", found.fall), ("input × gradient", attribution)):
        is_shared = frame.to_numpy().argmax(1) == found.attention.to_numpy().argmax(1)
        count = sum(is_shared & (frame.to_numpy().max(1) > 0))
        expect(page.get_by_test_id("agreement")).to_contain_text(
            f"attention and {name} in {count} of {len(frame)} rows"
        )
    expect(page.get_by_role("button", name="Attention rollout")).to_have_count(0)
    page = visit(text=DOGS, tab="What if", part="Is attention the reason?")
    press_button(page, "Integrated gradients")
    expected = attnviz.compute_attribution(model, decode(model, DOGS))
    assert_draws(page, "attribution", expected.to_frame("words"))


def test_inside_follows_the_cell_the_step_and_the_model(visit):
    page, trace = visit(text=CAT, tab="Inside"), decode(load_cached(LUONG), CAT)
    inside = Inside(load_cached(LUONG), trace)
    click_cell(page, "cell", 2, 3)
    cell = inside.cell(2, 3)
    expect(page.get_by_text("How much “negro” attends to “sleep”")).to_be_visible()
    expect(page.get_by_test_id("calculation")).to_contain_text(f"= {cell.weights[3]:.3f}")
    assert_draws(page, "weighted-values", cell.weighted_values)
    press_button(page, "Gates")
    assert_draws(page, "backward-0", inside.gates("encoder", 0)["backward"]["forget gate"])
    press_button(page, "Decoder")
    assert_draws(page, "forward-1", inside.gates()["forward"]["cell state"])
    press_button(page, "Next step")
    assert get_highlighted_row(page, "forward-1") == 3
    press_button(page, "Sentence map")
    submit_text(page, "Add a sentence", "<b>What does it cost?")
    expect(locate_rows(page, "nearest").first).to_contain_text(
        re.compile(r"<b>What does it cost\?")
    )
    page = visit(model=TRANSFORMER, text=CAT, tab="Inside", part="Heads", kind="encoder")
    page.get_by_role("button", name=re.compile(r"Layer 1, head 0 \d+%: previous token")).click()
    assert_draws(page, "attention", decode(load_cached(TRANSFORMER), CAT).encoder_attention[1, 0])


def test_a_lesson_asks_then_shows_and_survives_a_reload(visit):
    page, lesson = visit(), read_lessons()["greedy-and-beam"]
    press_button(page, "Lessons")
    press_button(page, lesson.title)
    expect(page.get_by_label("Source text")).to_have_value("We love cats.")
    strip = page.get_by_test_id("lesson")
    expect(strip).not_to_contain_text("Nos encantan")
    press_button(page, lesson.steps[0].options[0])
    expect(strip).to_contain_text("Not quite.")
    page.reload()
    expect(strip).to_contain_text("Not quite.")
    expect(locate_rows(page, "strategies")).to_have_count(2)
    press_button(page, "Next in the lesson")
    expect(page.get_by_test_id("tree")).to_be_visible()
    page.go_back()
    expect(strip).to_contain_text("1 of 3")


def test_every_link_of_every_lesson_opens_and_fits_a_projector(visit):
    page = visit()
    page.set_viewport_size({"width": 1280, "height": 720})
    for lesson in read_lessons().values():
        press_button(page, "Lessons")
        press_button(page, lesson.title)
        strip = page.get_by_test_id("lesson")
        for step in lesson.steps:
            expect(strip).to_contain_text(step.title)
            assert fits_viewport(page), step.title
            strip.locator(".options button").nth(step.correct_options[0]).click()
            expect(strip).to_contain_text("Right.")
            wait_for_views(page)
            assert fits_viewport(page), step.title
            assert not page.locator(".message").inner_text()
            strip.locator("button.primary").click()


def test_live_training_updates_the_heatmap(visit):
    page = visit(tab="Lessons", part="Watch attention form")
    assert np.max(read_plot(page, "forming", "data[0].z")) < 0.3
    page.get_by_role("button", name="Train", exact=True).dblclick()
    expect(page.get_by_text(re.compile(r"After (\d?\d|[12]\d\d) of 300"))).to_be_visible()
    expect(page.get_by_text("That took")).to_be_visible(timeout=90_000)
    expect(page.get_by_test_id("written")).to_contain_text("stenalp")
    peaks = np.argmax(read_plot(page, "forming", "data[0].z"), axis=1)[:7]
    assert np.abs(peaks - np.arange(6, -1, -1)).max() <= 1
