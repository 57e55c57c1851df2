import html
import re
from dataclasses import replace

import numpy as np
import plotly.express as px
import pytest
import torch
from numpy.testing import assert_allclose
from support import get_test_model

import attnviz
from attnviz import AttentionMap, Beam, Forced, Greedy, InputError, decode
from attnviz.plotting.assets import read_plotly_script

TEXT = "badcafe"


@pytest.fixture(scope="module")
def trace():
    return decode(get_test_model("transformer"), TEXT, Beam(3), Forced("abba"), max_length=6)


def read_text(figure):
    parts = [figure.layout.title.text, *(each.text for each in figure.layout.annotations)]
    return html.unescape(" ".join(parts).replace("<br>", " "))


def read_labels(axis):
    return [html.unescape(label) for label in axis.ticktext]


def test_plot_attention_draws_the_selected_weights(trace):
    forced = trace.results[1].best
    for options, expected in [
        ({}, trace.best.alignment()),
        ({"hypothesis": forced, "layer": 1, "head": 0}, forced.attention()[1, 0]),
        ({"layer": 1}, trace.best.attention()[1].mean(axis=0)),
        ({"kind": "encoder", "layer": 0, "head": 1}, trace.encoder_attention[0, 1]),
    ]:
        assert_allclose(attnviz.plot_attention(trace, **options).data[0].z, expected, atol=1e-6)


def test_repeated_tokens_stay_apart(trace):
    forced = trace.results[1].best
    layout = attnviz.plot_attention(trace, forced).layout
    assert read_labels(layout.yaxis) == ["a", "b", "b", "a", "</s>"]
    assert list(layout.yaxis.tickvals) == [0, 1, 2, 3, 4]
    (image,) = px.imshow(forced.alignment(unique=True)).data
    assert list(image.y) == ["a", "b", "b (2)", "a (2)", "</s>"]
    assert len(set(image.x)) == len(trace.source.ids)
    assert_allclose(image.z, forced.alignment())


def test_masked_columns_are_dropped_and_named():
    model = get_test_model("transformer")
    model = replace(model, config=model.config.model_copy(update={"set_aside": True}))
    trace = decode(model, TEXT, Forced("ab"))
    figure = attnviz.plot_attention(trace)
    assert read_labels(figure.layout.xaxis) == trace.source.tokens[:-1]
    assert_allclose(figure.data[0].z.sum(axis=1), 1, atol=1e-5)
    share = trace.tree.average_heads(trace.best.records)[:, -1].mean()
    assert f"1 masked source token (</s>), which held {share:.1%}" in read_text(figure)
    one_head = attnviz.plot_attention(trace, layer=0, head=0)
    assert read_labels(one_head.layout.xaxis) == trace.source.tokens


def test_plot_heads_labels_every_head(trace):
    weights = trace.best.attention("decoder")
    figure = attnviz.plot_heads(trace, kind="decoder")
    assert_allclose([each.z for each in figure.data], weights.reshape(-1, *weights.shape[2:]))
    figure = attnviz.plot_heads(trace, layer=1, kind="decoder")
    assert_allclose([each.z for each in figure.data], weights[1])
    assert re.findall(r"layer \d, head \d", read_text(figure)) == [
        "layer 1, head 0",
        "layer 1, head 1",
    ]


def test_plot_search_tree_has_every_choice(trace):
    labels = attnviz.plot_search_tree(trace).data[-1]
    choices = [choice for step in trace.results[0].steps for choice in step]
    for choice, text, hover_text in zip(choices, labels.text, labels.hovertext, strict=True):
        assert f"{choice.total:.2f}".replace("-", "−") in text
        assert html.unescape(hover_text).startswith(f"{choice.piece.axis_label}: {choice.fate}")


def test_plot_candidates_shows_a_token_below_the_top_ten():
    model = attnviz.load("luong-en-es", "cpu")
    trace = decode(model, "The cat sleeps.", Forced("El agua"))
    (bars,) = attnviz.plot_candidates(trace, 0).data
    assert_allclose(bars.x[:10], np.exp(trace.best.records[0].log_probs), rtol=1e-5)
    trace = decode(model, "The cat sleeps.", Forced([trace.best.ids[-1]]))  # only the end token
    figure = attnviz.plot_candidates(trace, 0)
    assert_allclose(figure.data[0].x[10], np.exp(trace.best.log_probs[0]), rtol=1e-5)
    assert "ranks below the top 10" in read_text(figure)


def test_plot_states_and_plot_comparison_draw_their_arrays(trace):
    encoder, decoder = attnviz.plot_states(trace, layer=0).data
    assert_allclose(encoder.z, trace.encoder_states[0])
    assert_allclose(decoder.z, trace.best.decoder_states[0])
    plain = decode(get_test_model("plain"), TEXT, Greedy())
    expected = [*(result.best.alignment() for result in trace.results), plain.vector]
    for actual, values in zip(attnviz.plot_comparison([trace, plain]).data, expected, strict=True):
        assert_allclose(actual.z, values)


@pytest.mark.parametrize("kind", ["cross", "decoder"])
def test_to_frame_has_one_row_for_each_weight(trace, kind):
    best = trace.results[1].best
    frame = best.to_frame(kind)
    indices = frame[["layer", "head", "target_position", "source_position"]].to_numpy().T
    assert len(frame) == best.attention(kind).size
    assert_allclose(frame.weight, best.attention(kind)[tuple(indices)])
    sources = trace.source.tokens if kind == "cross" else ["<s>", *best.tokens]
    assert list(frame.source_token) == [sources[index] for index in frame.source_position]
    assert list(frame.target_token) == [best.tokens[index] for index in frame.target_position]


def test_an_attention_map_takes_a_tensor_of_heads(tmp_path):
    weights = torch.rand(2, 3, 2, 4, requires_grad=True).softmax(dim=-1).bfloat16()
    attention_map, values = (
        AttentionMap(weights, list("abca"), ["=x", "y"]),
        weights.detach().float(),
    )
    assert_allclose(attnviz.plot_attention(attention_map).data[0].z, values.mean((0, 1)), 1e-6)
    assert "Mean of all 6 heads" in read_text(attnviz.plot_attention(attention_map))
    assert_allclose([each.z for each in attnviz.plot_heads(attention_map, 1).data], values[1])
    attention_map.save(tmp_path / "m.csv", layer=1, head=2)
    header, first, _ = (tmp_path / "m.csv").read_text("utf-8-sig").splitlines()
    assert header == '"","a","b","c","a"'
    assert first.startswith(f'"\'=x",{round(values[1, 2, 0, 0].item(), 7)},')


def test_values_that_are_not_weights_get_their_own_scale():
    (heatmap,) = attnviz.plot_attention(AttentionMap([[-2, 5]], ["a", "b"], ["x"])).data
    assert (heatmap.zmin, heatmap.zmax) == (-5, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: attnviz.plot_attention(t, head=0), "head needs a layer from 0 to 1"),
        (lambda t: attnviz.plot_attention(t, layer=0, head=2), "head must be .* 0 to 1"),
        (lambda t: attnviz.plot_attention(t, kind="self"), "kind must be cross"),
        (lambda t: attnviz.plot_attention(t.best), "must be a Trace"),
        (lambda t: attnviz.plot_attention(t, decode(get_test_model("luong"), "a").best), "belong"),
        (lambda t: attnviz.plot_heads(t, layer=9), "layer must be"),
        (lambda t: attnviz.plot_heads(decode(get_test_model("plain"), "a")), "no attention"),
        (lambda t: attnviz.plot_search_tree(t, 2), "result_index must be"),
        (lambda t: attnviz.plot_candidates(t, 99), "step must be"),
        (lambda t: attnviz.plot_comparison([]), "at least one"),
        (lambda t: AttentionMap(np.ones((2, 3)), ["a", "b"], list("xyz")), "source_tokens has 2"),
        (lambda t: AttentionMap(np.ones((1, 1, 1)), ["a"], ["x"]), r"not \[1, 1, 1\]"),
        (lambda t: AttentionMap([[np.nan]], ["a"], ["x"]), "NaN"),
        (lambda t: AttentionMap([[1]], "a", ["x"]), "list of tokens"),
    ],
)
def test_the_error_names_a_bad_argument(trace, call, message):
    with pytest.raises(InputError, match=message):
        call(trace)


MEASURE_FIGURE = """async (json) => {
  const { data, layout } = JSON.parse(json);
  const plot = await Plotly.newPlot(document.querySelector("div"), data, layout);
  const bounds = plot.querySelector("svg").getBoundingClientRect();
  const texts = [...plot.querySelectorAll("text")].filter((each) => each.textContent);
  const isCut = (box) => box.left < bounds.left || box.right > bounds.right
    || box.top < bounds.top || box.bottom > bounds.bottom;
  const { xaxis, yaxis } = plot._fullLayout;
  return {
    texts: texts.map((each) => each.textContent),
    cut: texts.filter((each) => isCut(each.getBoundingClientRect())).map((t) => t.textContent),
    cell: [xaxis._m, yaxis._m],
  };
}"""


def test_in_a_browser_no_text_is_cut_and_cells_are_square(trace, tmp_path, browser):
    tokens = ["<b>x</b>", "$a$", "&amp;", "WWWWWWWWWWWWWWWW", *map(str, range(26))]
    attention_map = AttentionMap(np.eye(30)[:7], tokens, tokens[:7], "A WIDE MMM title " * 30)
    figures = [
        attnviz.plot_heads(trace),
        attnviz.plot_search_tree(trace),
        attnviz.plot_candidates(trace, 2),
        attnviz.plot_states(trace),
        attnviz.plot_comparison([trace, attention_map]),
        attnviz.plot_attention(attention_map),
    ]
    with browser.new_page(offline=True) as page:
        page.set_content("<div></div>")
        page.add_script_tag(content=read_plotly_script())
        for figure in figures:
            drawn = page.evaluate(MEASURE_FIGURE, figure.to_json())
            assert drawn["cut"] == []
        assert set(tokens) <= set(drawn["texts"])
        assert drawn["cell"][0] == pytest.approx(drawn["cell"][1], rel=0.01)
        attention_map.save(tmp_path / "m.html")
        page.goto((tmp_path / "m.html").as_uri())
        page.locator(".xtick").first.wait_for()
        assert page.locator(".xtick").all_text_contents() == tokens
