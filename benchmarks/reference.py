"""The same decodes in attnviz and in `transformers`, both recording all that they can."""

from collections.abc import Sequence
from random import Random
from typing import Any

import transformers

import attnviz
from attnviz.models.hub.samples import ARTICLE, CALIBRATION_SENTENCES

MAX_LENGTH = 60
# Each strategy's options in `transformers` and in CTranslate2.
OPTIONS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "greedy": ({}, {}),
    "beam:width=4": ({"num_beams": 4}, {"beam_size": 4}),
    "beam:width=8": ({"num_beams": 8}, {"beam_size": 8}),
    "sample:temperature=0.7": (
        {"do_sample": True, "temperature": 0.7, "top_k": 0},
        {"sampling_topk": 0, "sampling_temperature": 0.7},
    ),
    "sample:top_k=10": ({"do_sample": True, "top_k": 10}, {"sampling_topk": 10}),
    "sample:top_p=0.9": (
        {"do_sample": True, "top_p": 0.9, "top_k": 0},
        {"sampling_topk": 0, "sampling_topp": 0.9},
    ),
}
STRATEGY_SETS = {"greedy": ["greedy"], "beam 4": ["beam:width=4"], "six": list(OPTIONS)}
RECORDED = ("output_attentions", "output_hidden_states", "output_scores", "return_dict_in_generate")


class ReferencePair:
    def __init__(self, name: str, device: str, max_length: int = MAX_LENGTH) -> None:
        self.model, self.max_length = attnviz.load(name, device), max_length
        self.tokenizer: Any = transformers.AutoTokenizer.from_pretrained(name)
        auto_class: Any = transformers.AutoModelForSeq2SeqLM
        if self.model.capabilities.decoder_only:
            auto_class = transformers.AutoModelForCausalLM
        reference = auto_class.from_pretrained(name, attn_implementation="eager")
        self.reference: Any = reference.to(self.model.device)

    def run_attnviz(self, text: str, specs: Sequence[str]) -> None:
        seed = f",seed={len(text)}"  # the peers draw new samples for each text too
        seeded = (spec + seed * spec.startswith("sample") for spec in specs)
        attnviz.decode(self.model, text, *seeded, max_length=self.max_length)

    def run_transformers(self, text: str, specs: Sequence[str]) -> None:
        inputs = self.tokenizer(text, return_tensors="pt").to(self.model.device)
        for spec in specs:
            options = OPTIONS[spec][0] | dict.fromkeys(RECORDED, True)
            self.reference.generate(**inputs, **options, max_new_tokens=self.max_length)


def generate_news_sentence(random: Random) -> str:
    who = random.choice(("The council", "A spokesman for the bank", "The new mayor", "Our teacher"))
    what = random.choice(("move into new homes", "lose their jobs", "travel to the coast"))
    return (
        f"translate English to German: {who} said on Friday that {random.randrange(11, 999)} "
        f"people would {what} before the winter."
    )


def generate_article(random: Random) -> str:
    """About 400 tokens."""
    shuffled = random.sample(CALIBRATION_SENTENCES, len(CALIBRATION_SENTENCES))
    return f"summarize: {ARTICLE} {' '.join(shuffled)} {ARTICLE[:330]}."
