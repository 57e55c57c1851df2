"""Find models by name, without loading them or torch."""

import os
import re
from pathlib import Path

from attnviz.errors import InputError
from attnviz.models.staging import apply_committed_files

_PACKAGE = Path(__file__).resolve().parents[1]
# The wheel has the models inside the package; a checkout has them beside it.
PRETRAINED = _PACKAGE / "pretrained"
if not PRETRAINED.is_dir():
    PRETRAINED = _PACKAGE.parent / "pretrained"

SPANISH_TRANSLATORS = ("luong-en-es", "transformer-en-es", "bahdanau-en-es", "plain-en-es")
# The page opens on the first.
BUNDLED = (
    *SPANISH_TRANSLATORS,
    "transformer-de-en",
    "luong-en-fr",
    "transformer-en-ja",
    "luong-titles",
    "toy-reverse",
    "toy-dates",
    "toy-add",
)
HUB_MODELS = {
    "google-t5/t5-small": "Summaries; English to German, French or Romanian. A 242 MB download.",
    "distilbert/distilgpt2": "A decoder-only model that continues a text. A 353 MB download.",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "A decoder-only chat model. A 269 MB download.",
}
# What to type and what comes out, for the page's list of models.
TASK_LABELS = {
    **dict.fromkeys(SPANISH_TRANSLATORS, "English → Spanish"),
    "transformer-de-en": "German → English",
    "luong-en-fr": "English → French",
    "transformer-en-ja": "English → Japanese",
    "luong-titles": "Abstract → title",
    "toy-reverse": "Word → its reverse",
    "toy-dates": "Date → ISO date",
    "toy-add": "Sum → result",
    "google-t5/t5-small": "Translate or summarize",
    "distilbert/distilgpt2": "Continue a text",
    "HuggingFaceTB/SmolLM2-135M-Instruct": "Chat",
}
# The translator to suggest for a source in each language.
TRANSLATOR_BY_SOURCE = {"en": "luong-en-es", "de": "transformer-de-en"}

CARD = "card.md"
BY_LENGTH = "by-length.csv"  # BLEU against source length, from benchmarks/quality.py


def is_hub_id(name: str) -> bool:
    return bool(re.fullmatch(r"\w[\w.-]{0,94}/\w[\w.-]{0,95}", name, re.ASCII))


def locate_model(name: str | Path) -> tuple[str, Path | None]:
    """A model's own name and its directory. A model on the hub has its id and no directory."""
    if name in BUNDLED:
        if Path(name, "config.json").is_file() and Path(name).resolve() != PRETRAINED / name:
            raise InputError(
                f"{name} is both a bundled model and a directory here. Give ./{name} for the "
                f"directory, or {PRETRAINED / name} for the bundled model."
            )
        return str(name), PRETRAINED / name
    if name and isinstance(name, str | Path) and os.path.isdir(os.path.expanduser(name)):
        directory = Path(name).expanduser().resolve()
        apply_committed_files(directory)
        return directory.name, directory
    if isinstance(name, str) and is_hub_id(name):
        return name, None
    raise InputError(
        f"Unknown model {str(name)[:200]!r}. Choose from {', '.join(BUNDLED)}, or give a model "
        f"directory or a Hugging Face id such as {next(iter(HUB_MODELS))}."
    )
