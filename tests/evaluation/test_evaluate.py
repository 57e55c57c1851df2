import csv
import io
import re
from functools import cache
from random import Random

import numpy as np
import pytest
import sacrebleu
from numpy.testing import assert_allclose
from sacrebleu.significance import PairedTest
from support import get_test_model, load_cached, make_tiny_model

from attnviz import Beam, Forced, InputError, decode, evaluate_model
from attnviz.evaluation.evaluate import Evaluator
from attnviz.evaluation.flags import find_flags, find_repeated_steps, find_unattended_positions
from attnviz.evaluation.intervals import estimate_figures
from attnviz.evaluation.metrics import Scorer

LUONG = "luong-en-es"
SUBJECTS = {"The doctor": "El médico", "My sister": "Mi hermana", "Our neighbor": "Nuestro vecino"}
PREDICATES = {
    "sleeps.": "duerme.",
    "lost the keys yesterday.": "perdió las llaves ayer.",
    "never eats fish.": "no come pescado nunca.",
    "wants to buy a new house in the city.": "desea comprarse una casa nueva en la ciudad.",
}
SOURCES = [f"{a} {b}" for a in SUBJECTS for b in PREDICATES]
REFERENCES = [f"{a} {b}" for a in SUBJECTS.values() for b in PREDICATES.values()]
STRATEGIES = ["greedy", "beam:width=4", "sample:temperature=2"]


@cache
def get_evaluation():
    return evaluate_model(load_cached(LUONG), SOURCES, REFERENCES, STRATEGIES)


def test_rows_are_those_of_single_decodes_with_sacrebleus_scores():
    rows, model = get_evaluation().rows, load_cached(LUONG)
    assert rows.source.tolist() == [source for source in SOURCES for _ in STRATEGIES]
    for row in rows.itertuples():
        best = decode(model, row.source, row.strategy).best
        assert (row.output, row.length) == (best.text, len(best.ids))
        assert row.output_score == pytest.approx(best.score, abs=1e-3)
        if row.strategy != STRATEGIES[2]:  # whose punctuation the cleaning may change
            assert row.chrf == pytest.approx(
                sacrebleu.sentence_chrf(row.output, [row.reference]).score
            )


def test_the_summary_equals_sacrebleu_and_counts_wins():
    evaluation = get_evaluation()
    greedy, beam, sample = (
        evaluation.rows[evaluation.rows.label == s] for s in evaluation.summary.label
    )
    first, second, third = evaluation.summary.itertuples()
    assert second.bleu == pytest.approx(sacrebleu.corpus_bleu([*beam.output], [REFERENCES]).score)
    assert second.chrf == pytest.approx(sacrebleu.corpus_chrf([*beam.output], [REFERENCES]).score)
    assert second.bleu_low < second.bleu < second.bleu_high
    assert np.isnan(first.bleu_p_value)
    assert third.bleu_p_value < 0.05
    assert third.losses == (sample.chrf.to_numpy() < greedy.chrf.to_numpy()).sum() > third.wins
    assert third.diversity > first.diversity
    assert first.length_ratio == len("".join(greedy.output)) / len("".join(REFERENCES))


def test_an_error_is_the_searchs_only_if_the_model_prefers_the_reference():
    model, rows = load_cached(LUONG), get_evaluation().rows
    for row in rows.itertuples():
        forced = decode(model, row.source, Forced(row.reference)).best
        length = len(forced.ids) if row.strategy.startswith("beam") else 1
        assert row.reference_score == pytest.approx(forced.log_probs.sum() / length, abs=1e-3)
        if row.output == row.reference or "cut off" in row.flags:
            assert row.error == ""
        else:
            assert (row.error == "search error") == (row.reference_score > row.output_score)
    assert set(rows.error) == {"", "search error", "model error"}


def test_intervals_and_p_values_agree_with_sacrebleus_tests():
    random, words = Random(0), "a b c d e f g h i j k l".split()
    references = [" ".join(random.choices(words, k=12)) for _ in range(150)]
    systems = [
        [
            " ".join(w if random.random() > rate else "x" for w in text.split())
            for text in references
        ]
        for rate in (0.2, 0.21, 0.26)
    ]
    scorer = Scorer(["bleu"])
    statistics = [scorer.extract_statistics(outputs, references) for outputs in systems]
    *actual, same = (
        each["BLEU"] for each in estimate_figures(scorer, [*statistics, statistics[0]])
    )
    named, metric = list(enumerate(systems)), {"BLEU": sacrebleu.BLEU(references=[references])}
    bootstrap, randomization = (
        PairedTest(named, metric, None, kind, n_samples=1000)()[1]["BLEU"] for kind in ("bs", "ar")
    )
    assert_allclose([(e.high - e.low) / 2 for e in actual], [r.ci for r in bootstrap], rtol=0.15)
    expected = [result.p_value for result in randomization[1:]]
    assert_allclose([each.p_value for each in actual[1:]], expected, atol=0.06)
    assert same.p_value == 1


def test_a_models_own_outputs_score_100_in_every_band(translator):
    texts = ["I have a dog.", "My brother wants to buy a new house in the city."]
    evaluation = evaluate_model(translator, texts, [decode(translator, t).best.text for t in texts])
    table = evaluation.by_length.set_index("source words")
    assert table["rows"].to_dict() == {"all": 2, "1-5": 1, "11-15": 1}
    assert_allclose(table[["bleu", "chrf"]], 100)
    assert evaluation.summary.bleu_low.isna().all()  # two rows are too few for an interval


def test_the_metric_depends_on_the_model_and_the_texts():
    texts = ["I am here. " * 9], ["Estoy aquí"]
    assert "bleu" in evaluate_model(load_cached(LUONG), *texts).summary
    assert "rouge1" in evaluate_model(load_cached("luong-titles"), *texts).summary
    assert "chrf" in evaluate_model(make_tiny_model("luong"), ["cat"], ["猫在厨房里睡觉。"]).summary


def test_without_references_score_functions_are_ranked_by_log_probability():
    model = load_cached(LUONG)
    evaluation = evaluate_model(model, SOURCES[:3], None, Beam(2), scores=["dot", "local"])
    assert evaluation.summary.label.tolist() == ["beam:width=2 · dot", "beam:width=2 · local"]
    assert evaluation.ranking == "log_prob_per_token"
    for row in evaluation.rows.itertuples():
        best = decode(model, row.source, Beam(2), score=row.score_function).best
        assert row.log_prob_per_token == pytest.approx(best.log_probs.mean(), abs=1e-4)


@pytest.mark.parametrize(
    ("strategy", "expected"),
    [
        (Forced("El gato duerme y mi hermana compró nueve libros."), []),
        (Forced("El gato duerme."), ["source left unattended"]),
        (
            Forced("El gato duerme y mi hermana compró nueve libros nueve libros."),
            ["repeated output"],
        ),
        (Forced([50]), ["source left unattended", "cut off"]),
    ],
)
def test_flags(strategy, expected):
    trace = decode(load_cached(LUONG), "The cat sleeps and my sister bought nine books.", strategy)
    assert find_flags(trace, trace.best) == expected


def test_the_skipped_words_and_the_repeated_tokens_are_located():
    forced = Forced("El gato duerme duerme duerme.")
    trace = decode(load_cached(LUONG), "The cat sleeps and my sister bought nine books.", forced)
    skipped = {trace.source.tokens[index] for index in find_unattended_positions(trace, trace.best)}
    assert "sister" in skipped
    assert "cat" not in skipped
    assert find_repeated_steps(trace, trace.best) == [3, 4]


def test_strategies_disagree_exactly_where_outputs_differ():
    rows = evaluate_model(load_cached(LUONG), SOURCES, None, ["greedy", "sample:seed=1"]).rows
    differs = rows.groupby("source").output.transform("nunique") > 1
    assert rows["flags"].str.contains("strategies disagree").tolist() == differs.tolist()
    assert 0 < differs.mean() < 1


def test_a_stopped_run_keeps_its_rows_and_continues_to_the_same_result(monkeypatch):
    monkeypatch.setattr("attnviz.decoding.batching.MAX_BATCH_ROWS", 21)
    evaluator = Evaluator(load_cached(LUONG), SOURCES, REFERENCES, STRATEGIES)

    def stop_halfway(fraction):
        if fraction >= 0.5:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        evaluator.run(stop_halfway)
    partial, whole = evaluator.build_evaluation(), get_evaluation()
    assert (partial.skipped_count, partial.summary["rows"][0]) == (6, 6)
    assert partial.rows.reference.tolist() == [REFERENCES[i] for i in partial.rows.source_index]
    evaluator.run()
    assert evaluator.build_evaluation().rows.output.tolist() == whole.rows.output.tolist()


def test_saved_files_keep_text_as_text(tmp_path):
    sources = ["=1+1 <script>alert(1)</script>", *SOURCES[:2]]
    evaluation = evaluate_model(load_cached(LUONG), sources, ["<b>x</b>", *REFERENCES[:2]])
    evaluation.save(tmp_path / "rows.CSV")
    evaluation.save(tmp_path / "report.html")
    rows = list(csv.DictReader(io.StringIO((tmp_path / "rows.CSV").read_text("utf-8-sig"))))
    assert [row["source"] for row in rows] == [f"'{sources[0]}", *sources[1:]]
    html = (tmp_path / "report.html").read_text("utf-8")
    assert "&lt;script&gt;" in html
    assert not re.search(r"<script|<b>|https?://", html)
    assert html.count("data:image/svg+xml") == 1 + len(sources)
    with pytest.raises(InputError, match=r"\.html or \.csv"):
        evaluation.save(tmp_path / "rows.xlsx")


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        (([],), {}, "sources is empty"),
        (("Hello.",), {}, "list of strings"),
        ((["Hi.", ""],), {}, r"sources\[1\]"),
        ((["Hi."], ["a", "b"]), {}, "1 sources but 2 references"),
        ((["Hi."], [float("nan")]), {}, "reference at index 0 must be a string"),
        ((["Hi."], [" "]), {}, r"references\[0\] is blank"),
        ((["Hi."],), {"metrics": "bleu"}, "needs references"),
        ((["Hi."], ["Hola."]), {"metrics": "comet"}, "Unknown metric"),
        ((["Hi."], None, STRATEGIES), {"scores": ["dot", "local", "general"]}, "9 combinations"),
    ],
)
def test_bad_input_is_named(arguments, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_model(load_cached(LUONG), *arguments, **options)


def test_a_multilingual_reference_is_scored_in_its_sources_target_language():
    model = get_test_model("nllb")
    for language in "deu_Latn", "fra_Latn":
        forced = decode(model, "bad cafe", Forced("a face"), target_language=language)
        rows = evaluate_model(model, [forced.request.text], ["a face"], "greedy").rows
        assert rows.reference_score[0] == pytest.approx(forced.best.log_probs.sum(), abs=1e-3)
