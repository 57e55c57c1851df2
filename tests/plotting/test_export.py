import csv
import io
import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from support import assert_same_trace, load_cached

from attnviz import AttentionMap, Beam, Forced, InputError, Sample, Sharpen, decode, load_trace
from attnviz.plotting.export import export_trace
from attnviz.plotting.selection import Selection

STORED = Path(__file__).parents[1] / "stored"
MARKUP = "<s> a <b>b</b> &amp; ${1+1} {{x}} the the 東京"


def extract_svg_text(content):
    found = ElementTree.fromstring(content).iter("{http://www.w3.org/2000/svg}text")
    return [" ".join(each.itertext()).strip("\u2068\u2069") for each in found]


def parse_csv(content):
    return list(csv.reader(io.StringIO(content.decode("utf-8-sig"))))


@pytest.mark.parametrize("suffix", [".json", ".NPZ"])
@pytest.mark.parametrize("name", ["transformer-en-es", "toy-dates", "google-t5/t5-small"])
def test_a_trace_round_trips_through_save_and_load(tmp_path, name, suffix):
    model = load_cached(name)
    trace = decode(model, model.config.examples[0], Beam(2), Sample(), edits=[Sharpen(0.5)])
    trace.save(tmp_path / f"t{suffix}")
    assert_same_trace(load_trace(tmp_path / f"t{suffix}"), trace)
    assert [path.name for path in tmp_path.iterdir()] == [f"t{suffix}"]


@pytest.mark.parametrize("name", ["trace-1.json", "trace-1.npz"])
def test_traces_saved_in_format_1_still_open(name):
    trace, plain = load_trace(STORED / name), json.loads((STORED / "trace-1.json").read_bytes())
    assert (trace.best.text, trace.source.tokens) == (plain["text"], plain["source"])
    assert_allclose(trace.best.alignment(), plain["alignment"], atol=1e-6)
    assert trace.request.edits == ("sharpen:temperature=0.5",)
    assert trace.results[1].best.choices[0].draw.kept == 3
    assert_allclose(trace.best.attention("decoder").sum(axis=-1), 1, atol=1e-5)
    assert export_trace(trace, ".html", Selection()).startswith(b"<!doctype html>")


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("trace-1.json", lambda data: data[: len(data) // 2], "can't be read"),
        ("trace-1.npz", lambda data: data[: len(data) // 2], "can't be read"),
        ("trace-1.json", lambda data: b"[1]", "not a trace"),
        ("trace-1.json", lambda data: data.replace(b'"version": 1', b'"version": 2'), "Upgrade"),
        ("trace-1.json", lambda data: data.replace(b'"nodes"', b'"n"'), "nodes"),
    ],
)
def test_the_error_names_a_corrupt_trace_file(tmp_path, name, damage, message):
    (tmp_path / name).write_bytes(damage((STORED / name).read_bytes()))
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        load_trace(tmp_path / name)


def test_csv_has_the_selected_heatmap_and_no_formulas():
    trace = decode(
        load_cached("transformer-en-es"), "=1+1 @cat -2 the the", Forced("=SUM(A1) gato")
    )
    head, *rows = parse_csv(export_trace(trace, ".csv", Selection(unit="words")))
    assert head == ["", "'=1+1", "'@cat", "'-2", "the", "the", "</s>"]
    assert [row[0] for row in rows] == ["'=SUM(A1)", "gato", "</s>"]
    _, *rows = parse_csv(export_trace(trace, ".csv", Selection(kind="decoder", head=(1, 2))))
    values = np.array([row[1:] for row in rows], float)
    assert_allclose(values, trace.best.attention("decoder")[1, 2], atol=1e-6)


def test_svg_escapes_markup_and_lists_the_heatmaps_settings():
    trace = decode(
        load_cached("transformer-en-es"), MARKUP, Forced(MARKUP), score="dot", edits=[Sharpen(0)]
    )
    texts = extract_svg_text(export_trace(trace, ".svg", Selection(unit="words", head=(2, 1))))
    assert "\n".join(texts).count("\n".join(MARKUP.split())) == 2  # once on each axis
    for fact in ("not trained", "layer 2, head 1", "Edited: hard attention", MARKUP):
        assert any(fact in text for text in texts), fact


def test_a_pngs_dark_cells_are_where_the_weights_are(tmp_path):
    trace = decode(load_cached("toy-reverse"), "stream", edits=[Sharpen(0)])
    trace.save(tmp_path / "t.png")
    pixels = np.asarray(Image.open(tmp_path / "t.png").convert("RGB"))
    blank = np.argwhere((pixels == (0xF3, 0xF7, 0xFC)).all(axis=-1)[:, :-200])
    (top, left), side = blank.min(axis=0), 104
    centres = pixels[top + side // 2 :: side, left + side // 2 :: side][:7, :7]
    assert ((centres[..., 0] < 50) == trace.best.alignment().to_numpy()).all()


def test_a_model_without_attention_exports_all_but_csv(tmp_path):
    trace = decode(load_cached("plain-en-es"), "I am tired.")
    for suffix in (".json", ".npz", ".html", ".svg"):
        trace.save(tmp_path / f"t{suffix}")
    assert_same_trace(load_trace(tmp_path / "t.npz"), trace)
    assert any(
        "No attention" in text for text in extract_svg_text((tmp_path / "t.svg").read_bytes())
    )
    with pytest.raises(InputError, match="no attention"):
        trace.save(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("name", "message"), [("t.gif", "can't be saved as '.gif'"), ("no/t.csv", "not be written")]
)
def test_the_error_names_an_invalid_output_path(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        decode(load_cached("toy-add"), "1+1").save(tmp_path / name)


@pytest.fixture(scope="module")
def trace():
    return decode(load_cached("transformer-en-es"), "The cat sees the dog.", Beam(2))


def test_save_takes_the_options_of_plot_attention(trace, tmp_path):
    second = trace.results[0].hypotheses[1]
    trace.save(tmp_path / "t.csv", hypothesis=second, kind="decoder", layer=1, head=2)
    _, *rows = parse_csv((tmp_path / "t.csv").read_bytes())
    values = np.array([row[1:] for row in rows], float)
    assert_allclose(values, second.attention("decoder")[1, 2], atol=1e-6)


def test_an_image_has_the_requested_size(trace, tmp_path):
    trace.save(tmp_path / "t.png", width=640, height=360)
    image = Image.open(tmp_path / "t.png")
    assert image.size == (1280, 720)
    assert image.convert("RGBA").getpixel((0, 0)) == (255, 255, 255, 255)
    trace.save(tmp_path / "t.svg", height=300)
    assert ElementTree.parse(tmp_path / "t.svg").getroot().get("height") == "300"


def test_a_long_title_is_wrapped_and_complete():
    text = " ".join(f"palabra{index}" for index in range(20))
    trace = decode(load_cached("transformer-en-es"), "Hi.", Forced(text))
    assert text in extract_svg_text(export_trace(trace, ".svg", Selection(unit="words")))


def test_japanese_labels_have_glyphs_in_png_and_pdf(tmp_path):
    images = []
    for label in "猫犬":  # without a font, both would be the same missing-glyph box
        attention_map = AttentionMap([[1.0]], ["cat"], [label])
        attention_map.save(tmp_path / "m.png")
        images.append(Image.open(tmp_path / "m.png").tobytes())
    assert images[0] != images[1]
    attention_map.save(tmp_path / "m.pdf")
    content = (tmp_path / "m.pdf").read_bytes()
    assert content.startswith(b"%PDF")
    assert b"CJK" in content  # the name of the embedded font


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.csv", {"width": 500}, "apply only to .svg"),
        ("t.png", {"width": 5}, "width must be a whole number from 200"),
        ("t.npz", {"words": True}, "takes no options"),
        ("t.html", {"layer": 1}, "Give head with layer"),
        ("t.csv", {"title": "Figure 1"}, "title and caption apply only to"),
    ],
)
def test_an_option_that_does_not_apply_is_an_error(trace, tmp_path, name, options, message):
    with pytest.raises(InputError, match=message):
        trace.save(tmp_path / name, **options)


def test_an_images_title_and_caption_can_be_replaced_or_removed(tmp_path):
    trace, path = decode(load_cached("toy-reverse"), "stream"), tmp_path / "t.svg"
    for options, expected in [
        ({}, {"maerts", "toy-reverse"}),
        ({"title": "Figure 1"}, {"Figure 1", "toy-reverse"}),
        ({"title": "", "caption": ""}, set()),
    ]:
        trace.save(path, **options)
        text = path.read_text(encoding="utf-8")
        assert {each for each in ("maerts", "toy-reverse", "Figure 1") if each in text} == expected
