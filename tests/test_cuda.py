"""CUDA gives the CPU's results. Python 3.12 runs this file, and it downloads nothing."""

from functools import cache

import pytest
import torch
from checkpoints import build_checkpoint
from numpy.testing import assert_allclose
from support import NETWORKS, assert_close_traces, make_reversals, make_tiny_model

import attnviz
from attnviz.decoding import graph_stepper

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA device")
TEXTS = ["bad cafe face", "a b", "dead beef cabbage"]
STRATEGY_SETS = [["greedy"], ["beam:width=3"], ["greedy", "beam:width=4", "sample:count=2"]]


@pytest.fixture(scope="module")
def load_pair(tmp_path_factory):
    @cache
    def load_on_both(name):
        directory = tmp_path_factory.mktemp("models") / name
        if name in NETWORKS:
            make_tiny_model(name, directory=directory)
        else:
            directory.mkdir()
            build_checkpoint(name, directory)
        return attnviz.load(directory, "cpu"), attnviz.load(directory, "cuda")

    return load_on_both


@pytest.mark.parametrize("name", [*NETWORKS, "t5", "bart"])
def test_single_and_batched_decodes_equal_the_cpu(load_pair, name):
    cpu, cuda = load_pair(name)
    for specs in [*STRATEGY_SETS, [attnviz.Forced([7, 8, 9])]]:
        batch = attnviz.decode_batch(cuda, TEXTS, *specs, max_length=9)
        for text, batched in zip(TEXTS, batch, strict=True):
            expected = attnviz.decode(cpu, text, *specs, max_length=9)
            assert_close_traces(attnviz.decode(cuda, text, *specs, max_length=9), expected, 1e-3)
            assert_close_traces(batched, expected, 1e-3)


@pytest.mark.parametrize("name", ["transformer", "t5", "bart"])
def test_replayed_graphs_equal_eager_steps(load_pair, monkeypatch, name):
    _, model = load_pair(name)
    requests = [(text, *specs) for specs in STRATEGY_SETS for text in TEXTS]
    monkeypatch.setenv("ATTNVIZ_CUDA_GRAPHS", "0")
    expected = [attnviz.decode(model, *request, max_length=9) for request in requests]
    monkeypatch.setenv("ATTNVIZ_CUDA_GRAPHS", "1")
    for request, trace in zip(requests, expected, strict=True):
        assert_close_traces(attnviz.decode(model, *request, max_length=9), trace)
    steppers = graph_stepper._idle_steppers[model.network]
    assert [stepper._replay is not None for stepper in steppers] == [True] * 3


@pytest.mark.parametrize("name", ["luong", "t5"])
def test_edits_and_analyses_equal_the_cpu(load_pair, name):
    edits = [attnviz.Sharpen(0.5), attnviz.DropHeads([(0, 0)])]
    results = []
    for model in load_pair(name):
        hidden = attnviz.decode(
            model, TEXTS[0], edits=[attnviz.HideSource([0]), attnviz.Focus(1, 1)]
        )
        trace = attnviz.decode(model, TEXTS[0], attnviz.Forced("bad face"), edits=edits)
        results.append(
            (
                hidden.best.attention(),
                attnviz.occlude(model, trace).fall.to_numpy(),
                attnviz.Inside(model, trace).distribution(1, attnviz.Sample(top_k=3)),
            )
        )
    for expected, actual in zip(*results, strict=True):
        assert_allclose(actual, expected, atol=5e-3)


def test_tied_weights_stay_tied(load_pair):
    network = load_pair("t5")[1].network
    assert network.output.weight.is_cuda
    assert network.output.weight is network.encoder.embedding is network.decoder.embedding


@pytest.mark.parametrize("recipe", ["luong-en-es", "bahdanau-en-es", "transformer-en-es"])
def test_training_lowers_the_loss(tmp_path, recipe):
    data = tmp_path / "pairs.tsv"
    data.write_text("".join(f"{a}\t{b}\n" for a, b in make_reversals(2000).pairs))
    output = attnviz.train_model(
        recipe, data, output_directory=tmp_path / "model", minutes=0.2, device="cuda"
    )
    _, first, *_, last = (output / "loss.csv").read_text().splitlines()
    assert float(last.split(",")[-1]) < 0.7 * float(first.split(",")[-1])
