import json
import shutil
from pathlib import Path

import pytest
import torch
from numpy.testing import assert_allclose
from support import NETWORKS, make_tiny_model

from attnviz import Forced, InputError, decode, load, load_trace
from attnviz.models import loading
from attnviz.models.catalog import PRETRAINED
from attnviz.models.devices import choose_device

FILES = ["config.json", "pieces.model", "spellings.json", "weights.safetensors"]


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(PRETRAINED / "transformer-en-es", tmp_path / "my model")


@pytest.mark.parametrize("name", NETWORKS)
def test_a_saved_model_gives_the_same_probabilities(tmp_path, name):
    saved = make_tiny_model(name, directory=tmp_path / name)
    a, b = (decode(m, "abc", Forced("cba")).best for m in (saved, load(tmp_path / name, "cpu")))
    assert_allclose(a.log_probs, b.log_probs, atol=0.02)


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("damage", ["missing", "empty", "halved"])
def test_a_damaged_file_is_named(directory, name, damage):
    content = (directory / name).read_bytes()
    (directory / name).unlink()
    if damage != "missing":
        (directory / name).write_bytes(content[: len(content) // 2 if damage == "halved" else 0])
    with pytest.raises(InputError, match=name):
        load(directory)


def test_a_newer_format_asks_for_an_upgrade(directory):
    (directory / "config.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match=r"version 99.*Upgrade"):
        load(directory)


def test_text_files_saved_on_windows_still_load(directory):
    for path in (directory / "config.json", directory / "spellings.json"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert load(directory).source.encode_ids("i see tom") == load(
        "transformer-en-es"
    ).source.encode_ids("I see Tom")


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(InputError, match=r"Unknown model 'nope'.*luong-en-es"):
        load("nope")


@pytest.mark.parametrize(
    ("gpus", "mps", "expected"), [(2, True, "cuda:0"), (0, True, "mps"), (0, False, "cpu")]
)
def test_auto_prefers_cuda_then_mps(monkeypatch, gpus, mps, expected):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: mps)
    assert str(choose_device("auto")) == expected
    with pytest.raises(InputError, match="no device 'cuda:7'"):
        choose_device("cuda:7")


def test_auto_keeps_only_a_small_model_on_the_cpu(monkeypatch):
    monkeypatch.setattr(loading, "choose_device", lambda name: torch.device("meta"))
    assert load("toy-add").device.type == "cpu"
    monkeypatch.setattr(loading, "MAX_CPU_MODEL_BYTES", 1000)
    assert load("toy-add").device.type == "meta"


@pytest.mark.skipif(not torch.mps.is_available(), reason="no MPS device")
def test_mps_agrees_with_the_cpu(translator):
    here, there = (
        decode(m, "I am tired.").best for m in (translator, load(translator.name, "mps"))
    )
    assert here.ids == there.ids
    assert_allclose(here.attention(), there.attention(), atol=5e-3)


def test_bundled_models_are_small():
    sizes = [path.stat().st_size for path in PRETRAINED.glob("*/*")]
    assert max(sizes) < 10_000_000
    assert sum(sizes) < 90_000_000


def test_a_folder_of_format_1_gives_the_trace_that_its_release_saved():
    stored = Path(__file__).parents[1] / "stored"
    expected = load_trace(stored / "model-1-trace.npz")
    trace = decode(load(stored / "model-1", "cpu"), expected.request.text, "beam:width=2")
    assert (trace.source, trace.best.ids) == (expected.source, expected.best.ids)
    assert_allclose(trace.best.attention(), expected.best.attention(), atol=1e-4)


def test_zeroed_weights_are_named_as_damaged(tmp_path):
    make_tiny_model("luong", directory=tmp_path / "m")
    path = tmp_path / "m/weights.safetensors"
    content = path.read_bytes()
    path.write_bytes(content[: len(content) // 2].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match=r"weights\.safetensors.*damaged"):
        load(tmp_path / "m")
