import json
import pickle
import shutil
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from checkpoints import build_checkpoint
from mock_hub import MockHub
from support import load_cached

from attnviz import Forced, Greedy, InputError, decode, load
from attnviz.models.backends.packed import PackedLinear
from attnviz.models.hub.download import fetch_snapshot
from attnviz.models.hub.samples import CALIBRATION_SENTENCES
from attnviz.models.hub.tokenizers import read_tokenizer
from attnviz.models.linear import Linear

T5, TO_GERMAN = "google-t5/t5-small", "translate English to German: "


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    directories = {name: tmp_path_factory.mktemp(name) for name in ("bart", "marian", "bert-gpt2")}
    return {
        name: (directory, *build_checkpoint(name, directory))
        for name, directory in directories.items()
    }


@pytest.fixture
def copy(saved, tmp_path):
    return lambda family: shutil.copytree(saved[family][0], tmp_path / family)


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def test_the_default_alignment_masks_the_prefix_and_aligns():
    trace = decode(load_cached(T5), TO_GERMAN + "Yesterday Peter bought 27 apples in Hamburg.")
    heatmap, words = trace.best.alignment(), trace.best.alignment(words=True)
    assert [trace.source.tokens[i] for i in trace.source.set_aside] == [
        *TO_GERMAN.replace(":", " :").split(),
        "</s>",
    ]
    assert not heatmap.iloc[:, list(trace.source.set_aside)].to_numpy().any()
    assert np.allclose(heatmap.sum(axis=1), 1, atol=1e-5)
    assert words.idxmax(axis=1)[["Peter", "27"]].tolist() == ["Peter", "27"]
    assert (
        decode(load_cached(T5), "summarize: Other text.").tree.alignment_heads
        == trace.tree.alignment_heads
    )


@pytest.mark.parametrize(
    ("text", "message"), [(TO_GERMAN, "blank"), ("a cat " * 2000, "at most 1,024")]
)
def test_a_prefix_alone_and_too_many_tokens_are_rejected(text, message):
    with pytest.raises(InputError, match=message):
        decode(load_cached(T5), text)


def test_lengths_stop_at_the_models_last_position(saved):
    with pytest.raises(InputError, match=r"max_length.*1 to 128"):
        decode(load(saved["bart"][0]), "town", max_length=129)


def test_forced_text_is_the_tokenizers_own_target(saved):
    for family, (directory, _, tokenizer) in list(saved.items())[:2]:
        forced = decode(load(directory), "town", Forced("the town"), max_length=30).best
        assert forced.ids == tokenizer(text_target="the town").input_ids, family


def test_an_end_token_forced_at_the_limit_counts_as_cut_off(saved):
    best = decode(load(saved["bart"][0]), "town", Greedy(min_length=4), max_length=4).best
    assert (best.tokens[0], best.tokens[-1], best.finished) == ("<s>", "</s>", False)
    assert best.step_scores[[0, -1]].tolist() == [0, 0]


def test_bytes_of_one_character_are_written_as_that_character(saved):
    directory, _, tokenizer = saved["bart"]
    model, ids = load(directory), tokenizer("a 東京 🙂b").input_ids
    for strategy in (Forced(ids), Greedy(prefix=ids)):
        assert decode(model, "town", strategy, max_length=30).best.text == "a 東京 🙂b"


def test_shards_and_settings_kept_in_config_json_load(saved, copy):
    directory, expected = (
        copy("bart"),
        decode(load(saved["bart"][0]), CALIBRATION_SENTENCES[0]).best.ids,
    )
    (directory / "model.safetensors").unlink()
    saved["bart"][1].save_pretrained(directory, max_shard_size="20KB")
    edit_json(
        directory / "config.json", **json.loads((directory / "generation_config.json").read_text())
    )
    (directory / "generation_config.json").unlink()
    assert len(list(directory.glob("*.safetensors"))) > 1
    assert decode(load(directory), CALIBRATION_SENTENCES[0]).best.ids == expected


def test_older_tokenizer_files_give_the_same_ids(tmp_path):
    for repo, kind, name in (
        (T5, "t5", "spiece.model"),
        ("google-bert/bert-base-uncased", "bert", "vocab.txt"),
    ):
        directory = fetch_snapshot(repo, weights=False)
        shutil.copy(directory / name, tmp_path)
        assert read_tokenizer(tmp_path, kind).encode_ids(
            CALIBRATION_SENTENCES[3]
        ) == read_tokenizer(directory, kind).encode_ids(CALIBRATION_SENTENCES[3])


def test_a_pair_never_labels_its_output_with_the_wrong_tokenizer(copy):
    directory = copy("bert-gpt2")
    shutil.rmtree(directory / "decoder")
    with pytest.raises(InputError, match="no tokenizer for its gpt2 decoder"):
        load(directory)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_type": "whisper"}, "whisper model is not supported"),
        ({"model_type": "novel"}, "'novel' is unknown to transformers"),
        ({"quantization_config": {"bits": 4}}, "quantization_config"),
        ({"architectures": ["BartForSequenceClassification"]}, "Classification' is not supported"),
        ({"activation_function": "mish", "decoder_layers": 3}, "model.safetensors.*doesn't match"),
        ({"decoder_layers": 3}, "model.safetensors.*doesn't match"),
        ({"decoder_ffn_dim": 8}, "model.safetensors.*doesn't match"),
    ],
)
def test_an_unsupported_config_is_rejected(copy, changes, message):
    directory = copy("bart")
    edit_json(directory / "config.json", **changes)
    with pytest.raises(InputError, match=message):
        load(directory)


@pytest.mark.parametrize(
    "name",
    ["config.json", "generation_config.json", "source.spm", "vocab.json", "pytorch_model.bin"],
)
def test_the_error_names_a_truncated_file(copy, name):
    directory = copy("marian")
    (directory / name).write_bytes((directory / name).read_bytes()[:60])
    with pytest.raises(InputError, match=name):
        load(directory)


def test_code_in_a_checkpoint_is_not_run(copy, tmp_path):
    class Toucher:
        def __reduce__(self):
            return (tmp_path / "touched").touch, ()

    directory = copy("marian")
    (directory / "pytorch_model.bin").write_bytes(pickle.dumps(Toucher(), protocol=2))
    with pytest.raises(InputError, match=r"pytorch_model\.bin"):
        load(directory)
    assert not (tmp_path / "touched").exists()


def test_too_little_memory_is_reported_before_loading(saved, monkeypatch):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=1000))
    with pytest.raises(InputError, match="GB of memory"):
        load(saved["bart"][0])


@pytest.mark.parametrize("exact_in_16_bits", [True, False])
@torch.no_grad()
def test_packing_never_rounds_a_layers_weights(exact_in_16_bits):
    layer, x = Linear(64, 40), torch.randn(3, 2, 64)
    layer.weight.copy_(torch.randn(40, 64).half() if exact_in_16_bits else torch.randn(40, 64))
    layer.bias.normal_()
    expected = layer(x)
    torch.testing.assert_close(PackedLinear(layer, few_rows=True)(x), expected, atol=2e-5, rtol=0)


@pytest.mark.skipif("fbgemm" not in torch.backends.quantized.supported_engines, reason="not x86")
def test_16_bit_weights_get_the_faster_kernel(monkeypatch):
    monkeypatch.setattr(
        "attnviz.models.backends.cpu_kernels._make_onednn_kernel",
        lambda *_: pytest.fail("It fell back."),
    )
    layer = Linear(8, 4)
    torch.nn.init.ones_(layer.weight)
    assert PackedLinear(layer, few_rows=True)(torch.ones(1, 1, 8)).tolist() == [[[8, 8, 8, 8]]]


def test_download_errors_retry_and_offline_loading(saved, tmp_path):
    """One process, since the hub's address is read when its library is imported."""
    script = (
        "import sys, attnviz\n"
        "for line in sys.stdin:\n"
        "    try: print(attnviz.load(line.strip()).name, 'loaded', flush=True)\n"
        "    except attnviz.InputError as error: print(error, flush=True)\n"
    )
    with MockHub({"team/bart": saved["bart"][0], "team/other": saved["marian"][0]}) as hub:
        options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(
            [sys.executable, "-c", script], env=hub.make_environment(tmp_path), **options
        ) as child:

            def ask(name):
                print(name, file=child.stdin, flush=True)
                return child.stdout.readline()

            assert "no model 'team/typo'" in ask("team/typo")
            hub.truncate_weights = True
            assert "could not be downloaded" in ask("team/bart")
            hub.truncate_weights = False
            assert ask("team/bart") == "team/bart loaded\n"
            hub.requests.clear()
            assert ask("team/bart") == "team/bart loaded\n"
            assert not hub.requests
            hub.close()
            assert ask("team/bart") == "team/bart loaded\n"
            assert "attnviz download team/other" in ask("team/other")
            assert ask("toy-add") == "toy-add loaded\n"


def test_download_fetches_shards_and_tokenizer_subdirectories_with_progress(saved, copy, tmp_path):
    directory = copy("bert-gpt2")
    for path in [*directory.glob("*.safetensors"), *directory.glob("*.bin")]:
        path.unlink()
    saved["bert-gpt2"][1].save_pretrained(directory, max_shard_size="20KB")
    (directory / "tf_model.h5").write_bytes(b"unused")
    shard_sizes = [path.stat().st_size for path in directory.glob("*.safetensors")]
    script = "import attnviz; attnviz.load('team/pair', progress=print)"
    with MockHub({"team/pair": directory}) as hub:
        environment = hub.make_environment(tmp_path / "home")
        output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    assert len(shard_sizes) > 1
    assert output.splitlines()[-1] == f"model.safetensors {sum(shard_sizes)} {sum(shard_sizes)}"
    assert any("/decoder/" in path for path in hub.requests)
    assert not any(path.endswith(".h5") for path in hub.requests)
