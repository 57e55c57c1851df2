"""The `transformers` backend gives the model's own answers, or refuses it by the cause."""

import json
import re
import shutil
from functools import cache
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
import transformers
from checkpoints import DECODER_ONLY, ENCODER_DECODER, MULTILINGUAL, build_checkpoint, byte_pairs
from numpy.testing import assert_allclose
from parity import CONSTRAINT_SETTINGS, Pair
from support import (
    assert_close_traces,
    assert_equals_teacher_forcing,
    assert_same_trace,
    load_cached,
)

import attnviz
from attnviz import Beam, DropHeads, Focus, Forced, HideSource, InputError, Inside, Sharpen, decode
from attnviz.cli import main
from attnviz.models.forward import run_teacher_forced
from attnviz.models.hooks import Hooks
from attnviz.models.hub.samples import CALIBRATION_SENTENCES, CHAT_PROMPTS
from attnviz.plotting.trace_payload import describe_prompt_mask

TEXT = "The town reopened its library."
COMMON = ["gpt2", "llama-chat", "gemma2", "nllb", "m2m100"]


def mark_rare(families):
    return [f if f in COMMON else pytest.param(f, marks=pytest.mark.exhaustive) for f in families]


@pytest.fixture(scope="module")
def get_pair(tmp_path_factory):
    @cache
    def build_pair(family):
        directory = tmp_path_factory.mktemp(family)
        reference, _ = build_checkpoint(family, directory)
        tokenizer = transformers.AutoTokenizer.from_pretrained(directory)
        pair = Pair(attnviz.load(directory, "cpu"), reference, tokenizer)
        pair.directory = directory
        return pair

    return build_pair


@pytest.mark.parametrize("family", mark_rare(DECODER_ONLY | ENCODER_DECODER))
def test_tokens_and_activations_equal_those_of_transformers(get_pair, family):
    pair = get_pair(family)
    for settings in CONSTRAINT_SETTINGS:
        pair.assert_same_search(TEXT, settings, 7)
        pair.assert_same_search(TEXT, {"width": 3, **settings}, 7)
    for strategy in Beam(3, min_length=9), Forced("the town"):
        pair.assert_same_activations(TEXT, strategy)
    texts, options = [TEXT, "a", "Flight 508"], {"max_length": 8}
    for text, trace in zip(
        texts, attnviz.decode_batch(pair.actual, texts, Beam(2), **options), strict=True
    ):
        assert_close_traces(trace, decode(pair.actual, text, Beam(2), **options))


@pytest.mark.parametrize(
    "name",
    [
        "distilbert/distilgpt2",
        pytest.param("HuggingFaceTB/SmolLM2-135M-Instruct", marks=pytest.mark.exhaustive),
    ],
)
def test_published_weights(name):
    reference = transformers.AutoModelForCausalLM.from_pretrained(
        name, attn_implementation="eager", dtype=torch.float32
    )
    pair = Pair(load_cached(name), reference, transformers.AutoTokenizer.from_pretrained(name))
    (greedy,) = pair.assert_same_search(CHAT_PROMPTS[1], {"repetition_penalty": 1.2}, 10)
    assert greedy.text == pair.tokenizer.decode(greedy.ids, skip_special_tokens=True).strip()
    pair.assert_same_search(CALIBRATION_SENTENCES[0], {"width": 3, "no_repeat_ngram": 2}, 6)
    pair.assert_same_activations(CHAT_PROMPTS[0], Forced(" Le chat noir dort."))


@pytest.mark.parametrize("family", ["gemma2", "nllb"])
def test_gradients_reach_the_embeddings_that_the_hook_returns(get_pair, family):
    class GradientHooks(Hooks):
        def on_embeddings(self, side, embeddings):
            if side == "decoder":
                return embeddings
            self.leaf = embeddings.detach().requires_grad_()
            return self.leaf

    pair, sources, target = get_pair(family), [[9, 8, 7, 6], [5, 9]], [7, 8, 9]
    hooks, start = GradientHooks(pair.actual.scores[0]), pair.actual.constraints.start
    logits = run_teacher_forced(pair.actual.network, sources, target, start, hooks)
    (actual,) = torch.autograd.grad(logits[1, range(3), target].sum(), hooks.leaf)

    embed = pair.reference.get_input_embeddings()
    leaf = embed(torch.tensor(sources[1:])).detach().requires_grad_()
    inputs = {"inputs_embeds": leaf, "decoder_input_ids": torch.tensor([[start, *target[:-1]]])}
    if family in DECODER_ONLY:
        inputs = {"inputs_embeds": torch.cat([leaf, embed(torch.tensor([target[:-1]]))], dim=1)}
    logits = pair.reference(**inputs).logits[0, -3:]
    (expected,) = torch.autograd.grad(logits[range(3), target].sum(), leaf)
    assert expected.abs().amax(dim=-1).min() > 1e-3
    assert_allclose(actual[1, :2], expected[0], atol=1e-3)
    assert not actual[0].any()


def test_edits_act_on_a_decoder_only_models_whole_row(get_pair):
    model, output = get_pair("gpt2").actual, Forced([7, 8, 9, 10])

    def get_rows(*edits):
        return decode(model, TEXT, output, edits=edits).best.join_attention()

    rows = get_rows()[0]  # the first layer's scores do not depend on any edit
    hidden = rows * (np.arange(rows.shape[-1]) != 1)
    for edit, expected in (HideSource([1]), hidden), (Sharpen(0.5), rows**2):
        assert_allclose(get_rows(edit)[0], expected / expected.sum(-1, keepdims=True), atol=1e-5)
    focused = get_rows(Focus(2, 1))[:, :, 2]
    assert focused[..., 1].min() == focused.sum(-1).max() == 1
    for kind in "cross", "decoder":
        assert get_rows(DropHeads([(1, 2)], kind)).any(axis=(2, 3)).sum() == 7


def test_one_weight_is_a_softmax_over_the_prompt_and_the_output(get_pair):
    model = get_pair("gemma2").actual
    trace = decode(model, TEXT, Forced([7, 8, 9, 10]))
    cell = Inside(model, trace).cell(3, 1, "decoder", layer=1, head=3)
    assert_allclose(cell.softmax, trace.best.join_attention()[1, 3, 3], atol=1e-5)
    assert cell.score == pytest.approx(cell.scores[len(trace.source.ids) + 1], abs=1e-5)
    assert "0.5 tanh" in trace.formula


@torch.no_grad()
def test_the_logit_lens_applies_the_final_norm_and_the_output_layer(get_pair):
    pair = get_pair("gpt2")
    trace = decode(pair.actual, TEXT, Forced([7, 8, 9]))
    states = pair.reference.transformer.ln_f(torch.tensor(trace.best.decoder_states[0]))
    expected = pair.reference.lm_head(states).log_softmax(-1)[range(3), [7, 8, 9]]
    lens = Inside(pair.actual, trace).logit_lens()
    assert_allclose(lens.log_probs, [expected, trace.best.log_probs], atol=1e-4)


def test_the_default_picture_masks_the_template_and_states_its_weight(get_pair, tmp_path):
    model = get_pair("llama-chat").actual
    trace = decode(model, "the town\nof Eastwick", Forced("a flood\n\nbooks"), max_length=20)
    best = trace.best
    assert list(best.alignment(words=True).columns) == ["the", "town", "↵", "of", "Eastwick"]
    assert best.text == "a flood\n\nbooks"
    assert not best.alignment_weights()[:, trace.source.set_aside].any()
    weights = np.mean([best.attention()[head] for head in trace.tree.alignment_heads], axis=0)
    masked, output = weights[:, trace.source.set_aside].sum(1).mean(), 1 - weights.sum(1).mean()
    smallest = (weights.sum(1) - weights[:, trace.source.set_aside].sum(1)).min()
    note = describe_prompt_mask(trace, best)
    assert_allclose(
        [float(n) / 100 for n in re.findall(r"([\d.]+)%", note)],
        [masked, output, smallest],
        atol=0.006,
    )
    trace.save(tmp_path / "trace.json")
    assert_same_trace(attnviz.load_trace(tmp_path / "trace.json"), trace)


def test_the_first_token_is_masked_unless_it_is_the_whole_prompt(get_pair):
    model = get_pair("gpt2").actual
    assert [decode(model, text).source.set_aside for text in ("a", "a b")] == [(), (0,)]
    assert_equals_teacher_forcing(model, "a", decode(model, "a", Beam(2)).best)


def test_a_prompt_and_its_output_must_fit_the_positions(get_pair):
    model = get_pair("gpt2").actual
    with pytest.raises(InputError, match=r"250 tokens.*256 positions.*max_length to 7"):
        decode(model, "#" * 250)
    assert len(decode(model, "#" * 250, "greedy:min_length=7", max_length=7).best.ids) == 7


@pytest.mark.parametrize("family", mark_rare(MULTILINGUAL))
def test_languages_select_the_tokens_that_transformers_uses(get_pair, family, capsys):
    pair = get_pair(family)
    model, tokenizer = pair.actual, transformers.AutoTokenizer.from_pretrained(pair.directory)
    source, target = map(model.languages.find_code, ("de", "French"))
    assert (source[:2], target[:2]) == ("de", "fr")
    tokenizer.src_lang = source
    target_id = tokenizer.convert_tokens_to_ids(f"__{target}__" if family == "m2m100" else target)
    setting = "decoder_start_token_id" if family == "mbart" else "forced_bos_token_id"
    expected, _ = Pair(model, pair.reference, tokenizer).generate(TEXT, **{setting: target_id})
    trace = decode(model, TEXT, source_language="German", target_language="fr")
    assert (trace.source.ids, [trace.best.ids]) == (tokenizer(TEXT).input_ids, expected)
    assert (
        list(decode(model, trace.request.text, Forced("a")).best.alignment(words=True))
        == TEXT.split()
    )
    assert_allclose(
        Inside(model, trace).logit_lens().log_probs[-1], trace.best.log_probs, atol=1e-3
    )
    with pytest.raises(SystemExit):
        main(["decode", str(pair.directory), TEXT, "--task", "de-fr"])
    assert capsys.readouterr().out == f"{trace.best.text}\n"
    with pytest.raises(InputError, match="no language 'Klingon'"):
        decode(model, TEXT, target_language="Klingon")


def test_an_ambiguous_or_needless_language_is_rejected(get_pair):
    with pytest.raises(InputError, match=r"several codes.*zho_Hans, zho_Hant"):
        decode(get_pair("nllb").actual, TEXT, target_language="Chinese")
    with pytest.raises(InputError, match="not multilingual"):
        decode(get_pair("gpt2").actual, TEXT, target_language="fr")


def copy_checkpoint(pair, directory, **changes):
    shutil.copytree(pair.directory, directory, dirs_exist_ok=True)
    path = directory / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))
    return directory


def test_a_model_too_large_for_the_memory_is_refused_without_its_weights(
    get_pair, tmp_path, monkeypatch
):
    copy_checkpoint(get_pair("gpt2"), tmp_path, n_embd=8192, n_layer=10)
    (tmp_path / "model.safetensors").unlink()
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=16e9))
    with pytest.raises(InputError, match=r"about 41\.9 GB of memory and 16\.0 GB is free"):
        attnviz.load(tmp_path)


def test_code_in_a_checkpoint_is_not_run(get_pair, tmp_path):
    (tmp_path / "custom.py").write_text(f"open({str(tmp_path / 'touched')!r}, 'w')")
    auto_map = {"AutoConfig": "custom.Config", "AutoModelForCausalLM": "custom.Model"}
    assert attnviz.load(copy_checkpoint(get_pair("gpt2"), tmp_path, auto_map=auto_map)).nbytes
    with pytest.raises(InputError, match="needs code from its checkpoint"):
        attnviz.load(copy_checkpoint(get_pair("gpt2"), tmp_path, auto_map=auto_map, model_type="x"))
    assert not (tmp_path / "touched").exists()


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("bloom", {}, "bypasses the attention interface"),
        (
            "gpt_oss",
            {"num_local_experts": 4, "intermediate_size": 8, "num_key_value_heads": 2},
            "logits differ",
        ),
    ],
)
def test_a_model_that_would_be_shown_inexactly_is_refused(kind, options, message):
    sizes = {"vocab_size": 300, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = transformers.AutoConfig.for_model(kind, **sizes, **options)
    with pytest.raises(InputError, match=message):
        attnviz.wrap_model(transformers.AutoModelForCausalLM.from_config(config), byte_pairs())


@pytest.mark.parametrize("family", ["llama-chat", "nllb"])
def test_a_model_in_memory_is_wrapped_without_being_modified(get_pair, family):
    pair = get_pair(family)
    model = attnviz.wrap_model(pair.reference, pair.tokenizer, name=pair.actual.name)
    assert_close_traces(decode(model, TEXT, Beam(2)), decode(pair.actual, TEXT, Beam(2)))
    assert pair.reference.config._attn_implementation == "eager"
    assert not pair.reference.get_input_embeddings()._forward_hooks
