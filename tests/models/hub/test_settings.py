"""A checkpoint's settings give what `transformers` gives, or are refused by name."""

import json
import shutil
import subprocess
import sys

import pytest
import safetensors.torch
import torch
import transformers
from checkpoints import build_checkpoint
from mock_hub import MockHub
from numpy.testing import assert_allclose
from support import load_cached

from attnviz import Forced, InputError, decode, load
from attnviz.models.hub.download import fetch_snapshot
from attnviz.models.hub.samples import CALIBRATION_SENTENCES
from attnviz.models.hub.tokenizers import read_tokenizer

T5, BERT = "google-t5/t5-small", "google-bert/bert-base-uncased"
TEXT = "The <extra_id_0> Sleeps in the Café <extra_id_1> . 東京 <mask>"


def edit_json(path, **changes):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | changes))


@pytest.mark.parametrize(
    ("repository", "kind", "names", "settings"),
    [
        (T5, "t5", ["spiece.model"], {}),
        (BERT, "bert", ["tokenizer.json"], {"do_lower_case": False}),
        (BERT, "bert", ["vocab.txt"], {"strip_accents": False}),
        ("FacebookAI/roberta-base", "bart", ["vocab.json", "merges.txt"], {}),
        ("FacebookAI/roberta-base", "bart", ["tokenizer.json"], {"add_prefix_space": True}),
    ],
)
def test_tokenizer_layouts_and_settings(tmp_path, repository, kind, names, settings):
    for name in names:
        shutil.copy(fetch_snapshot(repository, weights=False) / name, tmp_path)
    edit_json(tmp_path / "config.json", model_type=kind)
    read_tokenizer(tmp_path, kind)  # a cached conversion must not outlive a change of settings
    edit_json(tmp_path / "tokenizer_config.json", **settings)
    expected = transformers.AutoTokenizer.from_pretrained(tmp_path)(TEXT).input_ids
    assert read_tokenizer(tmp_path, kind).encode_ids(TEXT) == expected


def test_marians_added_tokens(tmp_path):
    _, tokenizer = build_checkpoint("marian", tmp_path)
    tokenizer.add_tokens(["Eastwick", "[term]"])
    tokenizer.save_pretrained(tmp_path)
    for text in ("The town of Eastwick reopened", "a[term] b [term]."):
        assert read_tokenizer(tmp_path, "marian").encode_ids(text) == tokenizer(text).input_ids


def test_sentinels_are_words():
    trace = decode(
        load_cached(T5), "The <extra_id_0> sleeps in the <extra_id_1> .", Forced("<extra_id_0> cat")
    )
    assert trace.best.text == "<extra_id_0> cat"
    assert trace.best.alignment(words=True)["<extra_id_0>"].min() > 0


def rename_norms(tensors):
    names = (
        n.replace("Norm.weight", "Norm.gamma").replace("Norm.bias", "Norm.beta") for n in tensors
    )
    return dict(zip(names, tensors.values(), strict=True))


@pytest.mark.parametrize("family", ["t5", "marian", "bert-bert", "bart"])
@torch.no_grad()
def test_rare_architecture_settings(tmp_path, family):
    _, tokenizer = build_checkpoint(family, tmp_path)
    if family == "t5":
        edit_json(tmp_path / "config.json", dense_act_fn="silu")
    elif family == "marian":
        tensors = torch.load(tmp_path / "pytorch_model.bin")
        tensors["model.encoder.embed_positions.weight"] *= 3
        torch.save(tensors, tmp_path / "pytorch_model.bin")
    elif family == "bert-bert":
        path = tmp_path / "model.safetensors"
        safetensors.torch.save_file(rename_norms(safetensors.torch.load(path.read_bytes())), path)
    else:
        changes = {"force_bos_token_to_be_generated": True, "forced_bos_token_id": None}
        edit_json(tmp_path / "generation_config.json", **changes, forced_eos_token_id=[2])
    reference = transformers.AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    ids, trace = (
        torch.tensor([tokenizer(CALIBRATION_SENTENCES[0]).input_ids]),
        decode(load(tmp_path), CALIBRATION_SENTENCES[0]),
    )
    assert trace.best.ids == reference.generate(ids)[0, 1:].tolist()
    states = reference.get_encoder()(ids).last_hidden_state[0]
    assert_allclose(trace.encoder_states[-1], states, atol=1e-3)


@pytest.fixture(scope="module")
def bart_directory(tmp_path_factory):
    build_checkpoint("bart", directory := tmp_path_factory.mktemp("bart"))
    return directory


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder_repetition_penalty": 1.5},
        {"encoder_no_repeat_ngram_size": 2},
        {"forced_eos_token_id": [2, 5]},
        {"do_sample": True},
        {"num_beams": 100},
        {"num_beam_groups": 3},
    ],
    ids=str,
)
def test_an_unsupported_generation_setting_is_rejected_by_name(bart_directory, tmp_path, settings):
    directory = shutil.copytree(bart_directory, tmp_path / "bart")
    edit_json(directory / "generation_config.json", **settings)
    with pytest.raises(InputError, match=f"{next(iter(settings))} = "):
        load(directory)


def test_sampling_filters_reach_the_models_strategy(bart_directory, tmp_path):
    directory = shutil.copytree(bart_directory, tmp_path / "bart")
    settings = {"do_sample": True, "num_beams": 1, "typical_p": 0.5, "epsilon_cutoff": 3e-4}
    edit_json(directory / "generation_config.json", **settings)
    assert (
        "typical_p=0.5,epsilon_cutoff=0.0003" in decode(load(directory), "a").request.strategies[0]
    )


def test_a_partial_cache_is_completed_and_a_gated_model_says_how_to_get_access(
    bart_directory, tmp_path
):
    script = """
import attnviz, huggingface_hub
for name in ("config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"):
    huggingface_hub.hf_hub_download("team/bart", name)
print(attnviz.load("team/bart").config.strategy)
try: attnviz.load("team/gated")
except attnviz.InputError as error: print(error)
"""
    with MockHub({"team/bart": bart_directory}) as hub:
        command = [sys.executable, "-c", script]
        output = subprocess.check_output(command, env=hub.make_environment(tmp_path), text=True)
    assert output.startswith("beam:width=3")
    assert "Ask for access at huggingface.co/team/gated" in output
