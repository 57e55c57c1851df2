"""Compares a model with the `transformers` model that it was loaded from."""

import torch
from numpy.testing import assert_allclose

from attnviz import Beam, Greedy, decode

NEUTRAL = {
    "num_beams": 1,
    "min_length": 0,
    "no_repeat_ngram_size": 0,
    "length_penalty": 1.0,
    "early_stopping": False,
}
TRANSFORMERS_NAMES = {
    "min_length": "min_new_tokens",
    "no_repeat_ngram": "no_repeat_ngram_size",
    "width": "num_beams",
}
CONSTRAINT_SETTINGS = [{}, {"min_length": 6}, {"no_repeat_ngram": 2}, {"repetition_penalty": 1.6}]


class Pair:
    def __init__(self, actual, reference, tokenizer):
        self.actual, self.reference, self.tokenizer = actual, reference, tokenizer

    def encode_ids(self, text):
        ids = self.tokenizer(text).input_ids
        if self.tokenizer.chat_template:
            messages = [{"role": "user", "content": text}]
            ids = self.tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids
        return torch.tensor([ids], device=self.reference.device)

    def generate(self, text, **settings):
        ids = self.encode_ids(text)
        start = 1 if self.reference.config.is_encoder_decoder else ids.shape[1]
        result = self.reference.generate(
            ids,
            attention_mask=torch.ones_like(ids),
            return_dict_in_generate=True,
            output_scores=True,
            **settings,
        )
        end = self.reference.generation_config.eos_token_id
        rows = [row[start:] for row in result.sequences.tolist()]
        return [row[: row.index(end) + 1] if end in row else row for row in rows], result

    def assert_same_search(self, text, settings, length=12):
        """Gives our hypotheses."""
        strategy = (Beam if "width" in settings else Greedy)(**settings)
        actual = decode(self.actual, text, strategy, max_length=length).results[0].hypotheses
        named = NEUTRAL | {
            TRANSFORMERS_NAMES.get(name, name): value for name, value in settings.items()
        }
        ids, result = self.generate(
            text, max_new_tokens=length, num_return_sequences=len(actual), **named
        )
        assert [h.ids for h in actual] == ids
        if "width" in settings:
            assert len(actual) == settings["width"]
            assert_allclose(
                [h.score for h in actual], result.sequences_scores.cpu(), rtol=1e-3, atol=1e-3
            )
        return actual

    @torch.no_grad()
    def assert_same_activations(self, text, strategy):
        trace = decode(self.actual, text, strategy, max_length=20)
        actual = trace.results[0].hypotheses[-1]
        if not self.reference.config.is_encoder_decoder:
            return self.assert_same_causal_activations(trace, actual)
        input_ids = [self.reference.generation_config.decoder_start_token_id, *actual.ids[:-1]]
        reference = self.reference(
            input_ids=self.encode_ids(text),
            decoder_input_ids=torch.tensor([input_ids], device=self.reference.device),
            attention_mask=torch.ones_like(self.encode_ids(text)),
            output_attentions=True,
            output_hidden_states=True,
        )
        for mine, layers in (
            (trace.encoder_attention, reference.encoder_attentions),
            (actual.attention(), reference.cross_attentions),
            (actual.attention("decoder"), reference.decoder_attentions),
        ):
            assert_allclose(mine, torch.cat(layers).cpu(), atol=1e-3)
        log_probs = reference.logits[0].log_softmax(-1)[range(len(input_ids)), actual.ids]
        assert_allclose(actual.log_probs, log_probs.cpu(), atol=1e-3)
        for mine, layers in (
            (trace.encoder_states, reference.encoder_hidden_states),
            (actual.decoder_states, reference.decoder_hidden_states),
        ):
            for layer, (expected,) in zip(mine, layers[1:], strict=True):
                assert_allclose(layer, expected.cpu(), atol=1e-4 * float(expected.abs().max()))

    def assert_same_causal_activations(self, trace, actual):
        prompt = self.encode_ids(trace.request.text)
        length = prompt.shape[1]
        reference = self.reference(
            torch.cat([prompt, prompt.new_tensor([actual.ids[:-1]])], dim=1),
            output_attentions=True,
            output_hidden_states=True,
        )
        weights, states = torch.cat(reference.attentions), torch.cat(reference.hidden_states[1:])
        weights, states, steps = weights.cpu(), states.cpu(), slice(length - 1, None)
        assert_allclose(trace.encoder_attention, weights[:, :, :length, :length], atol=1e-3)
        assert_allclose(actual.attention(), weights[:, :, steps, :length], atol=1e-3)
        own = actual.attention("decoder")
        assert_allclose(own[..., :-1], weights[:, :, steps, length:], atol=1e-3)
        assert_allclose(actual.attention().sum(-1) + own.sum(-1), 1, atol=1e-4)
        log_probs = reference.logits[0, steps].log_softmax(-1)[range(len(actual.ids)), actual.ids]
        assert_allclose(actual.log_probs, log_probs.cpu(), atol=1e-3)
        tolerance = 1e-4 * float(states.abs().max())
        assert_allclose(trace.encoder_states, states[:, :length], atol=tolerance)
        assert_allclose(actual.decoder_states, states[:, steps], atol=tolerance)
