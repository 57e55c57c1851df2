"""From a `transformers` module and its tokenizers to a `Model`."""

import re
from dataclasses import replace
from typing import Any

from attnviz.errors import InputError
from attnviz.limits import MAX_LENGTH, MAX_SOURCE
from attnviz.models.backends.base import Backend
from attnviz.models.backends.packed import PackedBackend
from attnviz.models.backends.transformers_packing import pack_transformers_network
from attnviz.models.backends.transformers_probe import build_network
from attnviz.models.config import DecoderOnlyInfo, ModelInfo
from attnviz.models.hub import generation, samples
from attnviz.models.hub.mapping import Config
from attnviz.models.hub.memory import has_free_memory
from attnviz.models.hub.model_info import build_model_info, compute_fingerprint
from attnviz.models.hub.tokenizer_adapters import ChatTokenizer, adapt_tokenizer
from attnviz.models.hub.tokenizers import HubTokenizer
from attnviz.models.model import Model
from attnviz.models.multilingual import Languages, format_language_prefix, to_iso_code

CONTINUATION_LENGTH, REPLY_LENGTH = 20, 80  # the default max_length of a base and a chat model


def build_model(name: str, module: Any, source: Any, target: Any, settings: Config) -> Model:
    """`source` and `target` are tokenizers, and `settings` is the generation config."""
    is_decoder_only = not module.config.is_encoder_decoder
    constraints = generation.parse_constraints(settings, is_decoder_only)
    network = build_network(name, module)
    language_ids = {} if is_decoder_only else _list_language_ids(source)
    target_tokenizer = adapt_tokenizer(target, True, not (is_decoder_only or language_ids))
    target_tokenizer.size = len(module.get_output_embeddings().weight)  # may exceed the tokenizer's
    is_chat = is_decoder_only and bool(getattr(source, "chat_template", None))
    model = Model(
        name,
        _describe_decoder(module.config, settings, is_chat)
        if is_decoder_only
        else _describe_pair(module.config, settings),
        Backend(network),
        ChatTokenizer(source, target_tokenizer) if is_chat else adapt_tokenizer(source),
        target_tokenizer,
        constraints,
        sum(parameter.nbytes for parameter in network.parameters()),
        compute_fingerprint(network),
    )
    return _add_languages(model, source, target_tokenizer, language_ids) if language_ids else model


def with_packed_backend(model: Model) -> Model:
    """On the CPU, if there is memory for a second copy of the weights."""
    if model.device.type != "cpu" or not has_free_memory(2 * model.nbytes):
        return model
    return replace(model, backend=PackedBackend(model.network, pack=pack_transformers_network))


def _count_positions(config: Any) -> int | None:
    count = getattr(config, "max_position_embeddings", None)
    if (count and "roberta" in config.model_type) or config.model_type == "camembert":
        return count - config.pad_token_id - 1  # its positions start after the padding index
    return count


def _describe_pair(config: Any, settings: Config) -> ModelInfo:
    source_limit, target_limit = (
        _count_positions(getattr(config, side, None) or config) for side in ("encoder", "decoder")
    )
    return build_model_info(config.to_dict(), settings, source_limit, target_limit)


def _describe_decoder(config: Any, settings: Config, is_chat: bool) -> ModelInfo:
    position_count = _count_positions(config.get_text_config())
    limit = min(MAX_LENGTH, position_count or MAX_LENGTH)
    default_length = min(REPLY_LENGTH if is_chat else CONTINUATION_LENGTH, limit // 2)
    return DecoderOnlyInfo(
        description=f"A decoder-only {config.model_type} {'chat' if is_chat else 'base'} model.",
        caveat="A language model makes up facts, and a small one translates badly."
        if is_chat
        else "This model only continues a text. It makes up facts, and may ignore a task.",
        examples=samples.CHAT_PROMPTS if is_chat else samples.CONTINUATION_PROMPTS,
        set_aside=True,
        is_chat=is_chat,
        max_source=min(MAX_SOURCE, position_count or MAX_SOURCE),
        max_length=min(limit, settings.get("max_new_tokens") or default_length),
        length_limit=limit,
        position_count=position_count,
        strategy=generation.parse_default_strategy(settings),
    )


def _list_language_ids(tokenizer: Any) -> dict[str, int]:
    if not getattr(tokenizer, "src_lang", None):
        return {}
    if codes := getattr(tokenizer, "lang_code_to_id", None):
        return dict(codes)
    added = tokenizer.get_added_vocab().items()
    return {code: id_ for code, id_ in added if re.fullmatch(r"[a-z]{2,3}_[A-Z]\w{1,3}", code)}


def _add_languages(model: Model, tokenizer: Any, plain: HubTokenizer, ids: dict[str, int]) -> Model:
    source_code, frame = tokenizer.src_lang, tokenizer("").input_ids
    if source_code not in ids or sorted(frame) != sorted(
        [ids[source_code], tokenizer.eos_token_id]
    ):
        raise InputError(
            f"{model.name}'s tokenizer does not mark a source with its src_lang, {source_code!r}."
        )
    plain.specials |= {id_: code for code, id_ in ids.items()}
    languages = Languages(ids, plain, tokenizer.eos_token_id, frame[0] == tokenizer.eos_token_id)
    constraints = model.constraints
    own_targets = [c for c, i in ids.items() if i in (constraints.forced_first, constraints.start)]
    others = sorted(
        ids.keys() - {source_code}, key=lambda c: (to_iso_code(c) not in ("en", "fr"), c)
    )
    prefix = format_language_prefix(source_code, [*own_targets, *others, source_code][0])
    examples = tuple(prefix + sentence for sentence in samples.SENTENCES)
    return replace(
        model,
        config=model.config.model_copy(update={"prefixes": (prefix,), "examples": examples}),
        source=languages.make_source_tokenizer(source_code),
        target=languages.make_target_tokenizer(constraints),
        languages=languages,
    )
