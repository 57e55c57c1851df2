import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from support import load_cached, make_reversals, make_tiny_model

from attnviz import Beam, Greedy, InputError, decode, load
from attnviz.cli import main
from attnviz.decoding import batching
from attnviz.decoding.engine import DecodingBatch
from attnviz.models.catalog import BUNDLED, HUB_MODELS, locate_model


@pytest.fixture
def run(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(each) for each in arguments])
        return stop.value.code, *capsys.readouterr()

    return call


def test_models_lists_every_bundled_model(run):
    assert [line.split()[0] for line in run("models")[1].splitlines()] == [*BUNDLED, *HUB_MODELS]


def test_version_is_that_of_the_latest_changelog_entry(run):
    changelog = (Path(__file__).parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")
    assert changelog.startswith(f"# Changelog\n\n## {run('--version')[1]}")


def test_listing_models_does_not_import_torch():
    code = "import sys, attnviz.cli as c; c.models(); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_decode_prints_a_line_for_each_input_line_and_strategy(run, tmp_path):
    (tmp_path / "in.txt").write_bytes("\ufeffI am tired.\r\n\r\nWhere is Tom?\r\n".encode())
    expected = [
        [
            r.best.text
            for r in decode(
                load_cached("luong-en-es"), text, Greedy(), Beam(2), score="dot"
            ).results
        ]
        for text in ("I am tired.", "Where is Tom?")
    ]
    command = ["decode", "luong-en-es", "--input", tmp_path / "in.txt", "--score", "dot"]
    command += ["--strategy", "greedy", "--strategy", "beam:width=2"]
    code, out, _ = run(*command)
    assert (code, out.splitlines()) == (0, [*expected[0], "", "", *expected[1]])
    assert run(*command, "--output", tmp_path / "out.txt")[1] == ""
    assert (tmp_path / "out.txt").read_text(encoding="utf-8") == out


def test_decode_saves_an_edited_trace_that_export_turns_into_a_table(run, tmp_path):
    saved, edit = tmp_path / "t.json", "hide:positions=[1]"
    done = run("decode", "luong-en-es", "The black cat sleeps.", "--edit", edit, "--output", saved)
    assert done[:2] == (0, "El gato duerme.\n")
    assert run("export", saved, tmp_path / "t.csv")[0] == 0
    table = pd.read_csv(tmp_path / "t.csv", index_col=0)
    assert (table["black"].max(), table.loc["gato"].idxmax()) == (0, "cat")


def test_an_output_that_was_cut_is_reported(run):
    assert "stops before" in run("decode", "luong-en-es", "I am tired.", "--max-length", 1)[2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["decode", "luong-en-es", "  "], "blank"),
        (["decode", "luong-en-es"], "TEXT or with --input"),
        (["decode", "nope", "Hi"], "Unknown model"),
        (["decode", "luong-en-es", "Hi", "--score", "nope"], "no score function"),
        (["decode", "luong-en-es", "Hi", "--strategy", "beam:width=999"], "1 to 64"),
        (["decode", "luong-en-es", "Hi", "--device", "abacus"], "no device"),
        (["decode", "luong-en-es", "--input", "missing.txt"], "missing.txt"),
        (["serve", "--model", "nope"], "Unknown model"),
        (["train", "nope", "--output", "out"], "Unknown recipe"),
        (["train", "luong-en-es", "--output", "out"], "needs a file"),
    ],
)
def test_bad_input_prints_one_message_and_exits_with_2(run, arguments, message):
    code, out, error = run(*arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error


def test_a_long_line_is_named_before_any_output(run, tmp_path):
    (tmp_path / "in.txt").write_text("Hi.\n" + "I " * 200)
    code, out, error = run("decode", "luong-en-es", "--input", tmp_path / "in.txt")
    assert (code, out) == (2, "")
    assert "in.txt, line 2: The source text has 201 tokens" in error


def test_train_then_evaluate_on_a_spreadsheets_file(run, tmp_path):
    rows = "".join(f"{source};{target}\r\n" for source, target in make_reversals(400).pairs)
    data, recipe, output = tmp_path / "words.csv", tmp_path / "recipe.toml", tmp_path / "mine"
    data.write_bytes(f"\ufeffsource;target\r\n{rows}".encode())
    recipe.write_text(
        '[model]\nunit = "character"\n[model.network]\nfamily = "recurrent"\nhidden = 32\n'
        "[schedule]\nlearning_rate = 0.02\nbatches_per_update = 1\n"
    )
    assert run("train", recipe, "--data", data, "--output", output)[0] == 0
    header, overall, *_ = run("evaluate", output, data, "--strategy", "greedy")[1].splitlines()
    assert header.split()[-2:] == ["rows", "exact"]
    assert overall.split()[:2] == ["all", "400"]
    assert float(overall.split()[2]) > 90
    saved = b"".join(path.read_bytes() for path in output.glob("*.json"))
    assert not [
        source for source, _ in make_reversals(400).pairs if f'"{source}"'.encode() in saved
    ]


def test_evaluate_follows_the_models_languages_and_prints_its_columns_and_signature(run, tmp_path):
    output = decode(load_cached("luong-en-es"), "The cat sleeps in the kitchen.").best.text
    (tmp_path / "a.csv").write_text(
        f"Spanish,English\n{output},The cat sleeps in the kitchen.", "utf-8"
    )
    code, out, error = run("evaluate", "luong-en-es", tmp_path / "a.csv")
    assert (code, out.splitlines()[1].split()) == (0, ["all", "1", "100.0", "100.0"])
    assert "BLEU signature: nrefs:1|" in out
    assert "1 row, English → Spanish. First: “The cat" in error
    assert "ROUGE-1" in run("evaluate", "luong-en-es", tmp_path / "a.csv", "--metric", "rouge")[1]
    (tmp_path / "a.csv").write_text("en,fr\nHi.,Salut.")
    assert "with --columns" in run("evaluate", "luong-en-es", tmp_path / "a.csv")[2]


def test_t5_gets_its_task_from_the_header_or_the_option_or_asks(run, tmp_path):
    path, row = tmp_path / "a.csv", "The house is very small.,Das Haus ist sehr klein."
    for header, options in (("en,de", []), ("source,target", ["--task", "en-de"])):
        path.write_text(f"{header}\n{row}")
        assert "100.0" in run("evaluate", "google-t5/t5-small", path, *options)[1].splitlines()[1]
    code, _, error = run("evaluate", "google-t5/t5-small", path)
    assert code == 2
    assert 'Give --task with one of "translate English to German:"' in error


def test_decode_reads_a_tables_source_column(run, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"id": 7, "text": "1+2"}\n{"id": 8, "text": "20+2"}\n')
    assert run("decode", "toy-add", "--input", tmp_path / "a.jsonl")[:2] == (0, "3\n22\n")


def test_decoded_lines_survive_an_interrupt_and_the_path_is_checked_first(
    run, tmp_path, monkeypatch
):
    def interrupt_third(plans, is_brief):
        if plans[0].text == "3+3":
            assert (tmp_path / "out.txt").read_text() == "2\n4\n"
            raise KeyboardInterrupt
        return DecodingBatch(plans, is_brief)

    monkeypatch.setattr(batching, "SORT_WINDOW_TOKENS", 8)
    monkeypatch.setattr(batching, "DecodingBatch", interrupt_third)
    (tmp_path / "in.txt").write_text("1+1\n2+2\n3+3\n")
    command = ["decode", "toy-add", "--input", tmp_path / "in.txt", "--output"]
    code, _, error = run(*command, tmp_path / "out.txt")
    assert (code, (tmp_path / "out.txt").read_text()) == (130, "2\n4\n")
    assert "/3 [" in error
    assert "does not exist" in run(*command, tmp_path / "missing/out.txt")[2]


def test_a_directory_with_a_bundled_name_is_never_passed_over(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_tiny_model("luong", directory=tmp_path / "toy-add")
    with pytest.raises(InputError, match=r"both a bundled model and a directory.*\./toy-add"):
        load("toy-add")
    assert load("./toy-add").config.task is None
    (tmp_path / "google-t5").mkdir()
    assert locate_model("google-t5/t5-small") == ("google-t5/t5-small", None)


def test_evaluate_compares_strategies_with_or_without_references_and_saves(run, tmp_path):
    pairs, sources, rows = tmp_path / "a.csv", tmp_path / "a.txt", tmp_path / "rows.csv"
    pairs.write_text("en,es\nI have a dog.,Tengo un perro.\nThe cat sleeps.,Xyz qqq.")
    options = "--strategy", "greedy", "--strategy", "beam:width=2", "--output", rows
    code, out, _ = run("evaluate", "luong-en-es", pairs, *options)
    assert code == 0
    assert "wins : losses" in out
    assert out.split("The worst rows, by chrF:\n")[1].startswith("line 3:")
    assert len(rows.read_text("utf-8").splitlines()) == 1 + 2 * 2
    sources.write_text("Hello, my friend.\n\nThe cat sleeps.\n")
    assert "log-probability per token" in run("evaluate", "luong-en-es", sources)[1]
    for name, message in ("a.csv", "would overwrite"), ("a.pdf", ".html or .csv"):
        assert message in run("evaluate", "luong-en-es", pairs, "--output", tmp_path / name)[2]
