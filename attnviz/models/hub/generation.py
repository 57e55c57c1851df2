"""A checkpoint's `generation_config` as constraints, a default strategy and a maximum length."""

from attnviz.errors import InputError
from attnviz.limits import MAX_WIDTH
from attnviz.models.constraints import GenerationConstraints
from attnviz.models.hub.mapping import Config

DEFAULT_LENGTH = 200
# Settings that change `generate()`'s tokens and that attnviz lacks, with their neutral values.
_UNSUPPORTED: Config = {
    "encoder_repetition_penalty": 1,
    "guidance_scale": 1,
    "num_beam_groups": 1,
    **dict.fromkeys(
        "encoder_no_repeat_ngram_size sequence_bias exponential_decay_length_penalty penalty_alpha "
        "top_h dola_layers constraints force_words_ids stop_strings token_healing max_time "
        "watermarking_config".split()
    ),
}
_SAMPLING = ("temperature", "top_p", "min_p", "typical_p", "epsilon_cutoff", "eta_cutoff")


def _to_id_tuple(value: int | list[int] | None) -> tuple[int, ...]:
    return (value,) if isinstance(value, int) else tuple(value or ())


def check_supported(settings: Config) -> None:
    names = [
        key for key, neutral in _UNSUPPORTED.items() if (settings.get(key) or neutral) != neutral
    ]
    if len(set(_to_id_tuple(settings.get("forced_eos_token_id")))) > 1:
        names.append("forced_eos_token_id")
    if settings.get("num_beams", 1) > (1 if settings.get("do_sample") else MAX_WIDTH):
        names += ["num_beams", *["do_sample"] * bool(settings.get("do_sample"))]
    if names:
        described = ", ".join(f"{name} = {str(settings[name])[:40]}" for name in names)
        raise InputError(
            f"This model's generation config has {described}, which attnviz does not support. To "
            "decode without that, remove it from a copy of generation_config.json."
        )


def parse_constraints(settings: Config, is_decoder_only: bool = False) -> GenerationConstraints:
    start = _to_id_tuple(settings.get("decoder_start_token_id", settings.get("bos_token_id")))
    if is_decoder_only:
        start = (0,)  # `Model.specialize` replaces it with each prompt's last token
        if names := [key for key in ("min_length", "forced_bos_token_id") if settings.get(key)]:
            raise InputError(
                f"This decoder-only model's generation config has {names[0]}, which depends on the "
                "prompt's length. Remove it from a copy of generation_config.json."
            )
    if not start:
        raise InputError(
            "The checkpoint names no start token. Set decoder_start_token_id in its "
            "generation_config.json."
        )
    ends = _to_id_tuple(settings.get("eos_token_id"))
    words = [tuple(word) for word in settings.get("bad_words_ids", ())]
    banned = [word for word in words if not (len(word) == 1 and word[0] in ends)]
    # `transformers` applies this older setting only to a config that came from config.json.
    is_derived = settings.get("_from_model_config") or "model_type" in settings
    forces_bos = is_derived and settings.get("force_bos_token_to_be_generated")
    return GenerationConstraints(
        start=start[0],
        ends=ends,
        banned=(*banned, *((id_,) for id_ in _to_id_tuple(settings.get("suppress_tokens")))),
        banned_first=_to_id_tuple(settings.get("begin_suppress_tokens")),
        forced_first=settings.get("bos_token_id" if forces_bos else "forced_bos_token_id"),
        forced_last=next(iter(_to_id_tuple(settings.get("forced_eos_token_id"))), None),
        renormalize_scores=settings.get("renormalize_logits", False),
    )


# `transformers` counts the start token in min_length and max_length; attnviz does not.
def parse_max_length(settings: Config) -> int:
    return int(settings.get("max_new_tokens") or settings.get("max_length", DEFAULT_LENGTH + 1) - 1)


def parse_default_strategy(settings: Config) -> str:
    name, arguments = "greedy", {}
    if settings.get("do_sample"):
        name = "sample"
        arguments = {key: settings.get(key) or None for key in _SAMPLING}
        arguments["top_k"] = settings.get("top_k", 50) or None
    elif settings.get("num_beams", 1) > 1:
        name = "beam"
        arguments = {"width": settings["num_beams"]}
        arguments |= {key: settings.get(key) for key in ("length_penalty", "early_stopping")}
    arguments |= {
        "min_length": settings.get("min_new_tokens")
        or max(0, settings.get("min_length", 0) - 1)
        or None,
        "no_repeat_ngram": settings.get("no_repeat_ngram_size") or None,
        "repetition_penalty": settings.get("repetition_penalty"),
    }
    formatted = ",".join(
        f"{key}={value}".lower() for key, value in arguments.items() if value is not None
    )
    return f"{name}:{formatted}" if formatted else name
