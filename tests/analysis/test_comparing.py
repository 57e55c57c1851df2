import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import sacrebleu
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support import FAMILIES, NETWORKS, get_test_model, load_cached, make_tiny_model

import attnviz
from attnviz import Beam, Forced, Greedy, HideSource, InputError, Sample, decode
from attnviz.analysis import occlusion
from attnviz.analysis.compare import align_texts
from attnviz.server.panels.sentence_map import PARAPHRASES
from attnviz.trace.pieces import group_words

LUONG, DOGS = "luong-en-es", "I am afraid of dogs."


@given(st.lists(st.lists(st.sampled_from("abcd"), max_size=6).map(" ".join), min_size=1))
def test_aligned_outputs_keep_every_word_and_mark_only_what_differs(texts):
    rows = align_texts(texts)
    assert [[word for span in row for word, _ in span if word != "—"] for row in rows] == [
        text.split() for text in texts
    ]
    for text, row in zip(texts, rows, strict=True):
        assert any(is_marked for span in row for _, is_marked in span) == (text != texts[0])
    for first, *spans in zip(*rows, strict=True):
        assert not any(is_marked for _, is_marked in first)
        for span in spans:
            assert {word for word, is_marked in span if not is_marked} <= dict(first).keys()


def test_words_shared_with_the_first_output_are_unmarked_whatever_a_third_output_has():
    _, second, third, fourth = align_texts(["a b c d", "a b c x", "a y z", "a b d"])
    assert fourth == [[("a", False)], [("b", False), ("—", True), ("d", False)]]
    assert second == [[("a", False)], [("b", False), ("c", False), ("x", True)]]
    assert third == [[("a", False)], [("y", True), ("z", True)]]


def test_compare_reports_each_strategys_metrics():
    trace = decode(load_cached(LUONG), DOGS, Greedy(), Beam(4), Forced("no no no no"))
    table, reference = attnviz.compare(trace, "Me dan miedo los gatos."), "Me dan miedo los gatos."
    for row, best in zip(table.to_dict("records"), (r.best for r in trace.results), strict=True):
        assert row["chrF"] == pytest.approx(sacrebleu.sentence_chrf(best.text, [reference]).score)
        assert (row["score"], row["length"]) == (best.score, len(best.ids))
    assert table.repetition.tolist() == [
        0,
        0,
        1 - len(set(pairwise(best.ids))) / (len(best.ids) - 1),
    ]
    assert table.repetition[2] > 0


def test_forks_explain_greedy_beam_and_top_p_choices():
    text = "She is interested in music."  # beam search prefers the second most probable start
    trace = decode(load_cached(LUONG), text, Greedy(), Beam(4), Sample(top_p=0.1), Beam(1))
    (fork,) = attnviz.forks(trace)
    greedy, beam = trace.best, trace.results[1].best
    me, le = (f"“{h.tokens[0]}” ({np.exp(h.log_probs[0]):.1%})" for h in (greedy, beam))
    (kept,) = (h for h in trace.results[1].hypotheses if h.ids == greedy.ids)
    assert fork.step == 0
    assert f"Took {me}, the most probable" in fork.reasons[0]
    assert f"kept {me} to the end, which scored −{-kept.score:.2f}" in fork.reasons[1]
    assert f"top_p kept 1 token and cut off {le}" in fork.reasons[2]
    assert f"dropped {le} at once" in fork.reasons[3]
    assert not attnviz.forks(decode(load_cached(LUONG), text, Greedy(), Beam(1)))


@pytest.mark.parametrize("name", [*NETWORKS, *FAMILIES])
def test_occlusion_in_a_batch_equals_decoding_without_each_word(name, monkeypatch):
    model, tiny = get_test_model(name), name in NETWORKS
    parts, glue = (list("badc"), "") if tiny else (["the", "council", "said", "no"], " ")
    trace = decode(model, glue.join(parts), Forced("face" if tiny else "a to"))
    found, words = attnviz.occlude(model, trace), group_words(trace.best.pieces, True)
    for at in range(1, len(parts)):  # a first word can split differently from the same word later
        without = decode(model, glue.join(parts[:at] + parts[at + 1 :]), Forced(trace.best.ids))
        fall = trace.best.log_probs - without.best.log_probs
        expected = [fall[word.start : word.stop].sum() for word in words if not word.special]
        assert_allclose(found.fall.iloc[:, at], expected, atol=1e-3)
    monkeypatch.setattr(occlusion, "BATCH_TOKENS", 1)
    assert_allclose(attnviz.occlude(model, trace).fall, found.fall, atol=1e-3)


def test_the_correlation_is_spearmans_for_each_output_word():
    found = attnviz.occlude(load_cached(LUONG), decode(load_cached(LUONG), DOGS))
    each = found.fall.rank(axis=1).corrwith(found.attention.rank(axis=1), axis=1)
    assert found.correlation == pytest.approx(each.mean())
    with pytest.raises(InputError, match="Undo it first"):
        attnviz.occlude(
            load_cached(LUONG), decode(load_cached(LUONG), DOGS, edits=[HideSource([0])])
        )


def test_a_sweeps_rows_are_those_of_single_decodes():
    model, texts = load_cached(LUONG), [DOGS, "Thank you very much for your help."]
    table = attnviz.sweep(model, texts, "beam", ["Temo a los perros.", "Gracias."])
    assert len(table) == 32
    for row in table.iloc[::5].to_dict("records"):
        best = decode(model, row["text"], Beam(row["width"], row["length_penalty"])).best
        assert (row["best output"], row["length"]) == (best.text, len(best.ids))
        assert row["score"] == pytest.approx(best.score, abs=1e-3)
    assert table.chrF.between(0, 100).all()


def test_paraphrases_are_nearest_to_each_other(translator):
    groups = {text: group for group, texts in PARAPHRASES.items() for text in texts}
    table = attnviz.sentence_map(translator, list(groups))
    names = np.array(list(groups.values()))
    assert (names[table.nearest] == names).mean() >= 0.8


def test_coverage_finds_the_sentence_that_was_never_attended_to():
    model, text = load_cached(LUONG), "The cat sleeps. My sister bought nine books."
    found = attnviz.coverage(decode(model, text, Forced("El gato duerme")).best, "sentences")
    assert found.labels == ["The cat sleeps.", "My sister bought nine books.", "</s>"]
    assert found.peaks[0] > 0.9
    short, whole = (decode(model, text, max_length=n).best for n in (2, 40))
    assert attnviz.coverage(short, "sentences").share == 0.5
    assert attnviz.coverage(short).share < 0.5 < 0.8 < attnviz.coverage(whole).share


def test_head_roles_agree_with_the_weights():
    trace = decode(load_cached("google-t5/t5-small"), "translate English to German: " + DOGS)
    roles = attnviz.head_roles(trace, "encoder")
    assert sorted((each.layer, each.head) for each in roles) == list(np.ndindex(6, 8))
    assert {"previous token", "parks", "diffuse"} <= {each.role for each in roles}
    for layer, head, role, _ in roles:
        weights = trace.encoder_attention[layer, head].astype(float)
        if role == "previous token":
            assert weights.trace(-1) >= 0.4 * len(weights)
        if role == "parks":
            assert weights[:, list(trace.source.set_aside)].sum() >= 0.39 * len(weights)


def test_every_sample_is_listed_and_forks_count_them():
    trace = decode(load_cached(LUONG), DOGS, Greedy(), Sample(temperature=1.2, count=4))
    samples = [h.text for h in trace.results[1].hypotheses]
    assert len(set(samples)) > 1
    assert attnviz.compare(trace).output.tolist() == [trace.best.text, *samples]
    counts = re.findall(r"(\d) of 4 samples", attnviz.forks(trace)[0].reasons[1])
    assert sum(map(int, counts)) == 4


@pytest.mark.parametrize("has_fingerprint", [True, False])
def test_a_trace_is_not_replayed_on_other_weights_of_the_same_name(tmp_path, has_fingerprint):
    models = []
    for name, cell in (("a", "lstm"), ("b", "gru")):
        (tmp_path / name).mkdir()
        make_tiny_model("luong", directory=tmp_path / name / "final", cell=cell)
        models.append(attnviz.load(tmp_path / name / "final"))
    trace = decode(models[0], "abc")
    trace = trace if has_fingerprint else replace(trace, fingerprint="")
    assert attnviz.Inside(models[0], trace).path.ids == trace.best.ids
    with pytest.raises(InputError, match="other weights"):
        attnviz.Inside(models[1], trace)


def test_autocast_around_a_call_changes_nothing(translator):
    expected = decode(translator, DOGS).best
    with torch.autocast("cpu"):
        trace = decode(translator, DOGS)
        assert attnviz.occlude(translator, trace).fall.to_numpy().dtype == np.float32
    assert_allclose(trace.best.attention(), expected.attention(), atol=1e-6)
