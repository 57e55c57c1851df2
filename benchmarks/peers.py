"""t5-small beside `transformers` and CTranslate2: `python -m benchmarks.peers`.

All compute in float32 on the same threads, take turns on each input, and see no input twice.
We and `transformers` record all attention, states and candidates. CTranslate2 can give only one
attention map and the scores.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from statistics import median

import ctranslate2
import torch
import transformers
import typer

from attnviz.models.hub.samples import CALIBRATION_SENTENCES
from benchmarks.reference import (
    MAX_LENGTH,
    OPTIONS,
    STRATEGY_SETS,
    ReferencePair,
    generate_article,
    generate_news_sentence,
)
from benchmarks.timing import time_call

MODEL = "google-t5/t5-small"
FIRST_TEXT = f"translate English to German: {CALIBRATION_SENTENCES[0]}"
COLD_STARTS = {
    "attnviz": f"import attnviz; attnviz.decode(attnviz.load({MODEL!r}), {FIRST_TEXT!r})",
    "transformers": (
        "from transformers import AutoModelForSeq2SeqLM as M, AutoTokenizer as T;"
        f"t, m = (c.from_pretrained({MODEL!r}, local_files_only=True) for c in (T, M));"
        f"m.generate(**t({FIRST_TEXT!r}, return_tensors='pt'), max_new_tokens=200)"
    ),
}


class Implementations(ReferencePair):
    def __init__(self, device: str) -> None:
        super().__init__(MODEL, device)
        with tempfile.TemporaryDirectory() as directory:
            ctranslate2.converters.TransformersConverter(MODEL).convert(directory, force=True)
            self.translator = ctranslate2.Translator(
                directory,
                self.model.device.type,
                compute_type="float32",
                intra_threads=torch.get_num_threads(),
            )

    def run_ctranslate2(self, text: str, specs: Sequence[str]) -> None:
        tokens = self.tokenizer.convert_ids_to_tokens(self.tokenizer(text).input_ids)
        record = {
            "return_attention": True,
            "return_scores": True,
            "max_decoding_length": MAX_LENGTH,
        }
        for spec in specs:
            self.translator.translate_batch(
                [tokens], **{"beam_size": 1} | record | OPTIONS[spec][1]
            )


def main(device: str = "cpu", repeats: int = 5) -> None:
    transformers.logging.set_verbosity_error()
    implementations, random = Implementations(device), Random(0)
    runs: list[Callable[[str, Sequence[str]], None]]
    runs = [
        implementations.run_attnviz,
        implementations.run_transformers,
        implementations.run_ctranslate2,
    ]
    for run in runs:
        run("translate English to French: Warm up.", ["greedy", "beam:width=4"])
    print(f"{'median ms':28}{'attnviz':>9}{'transformers':>20}{'CTranslate2':>20}")
    for make in (generate_news_sentence, generate_article):
        for name, specs in STRATEGY_SETS.items():
            texts = [
                make(random) for _ in range(repeats * (2 if make is generate_news_sentence else 1))
            ]
            times = [[time_call(partial(run, text, specs)) for run in runs] for text in texts]
            actual, *peers = map(median, zip(*times, strict=True))
            label = f"{len(implementations.model.source.encode_ids(texts[0]))} tokens, {name}"
            print(
                f"{label:28}{actual:9.0f}",
                *(f"{t:12.0f} {t / actual:5.2f}×" for t in peers),
                flush=True,
            )

    starts = [
        partial(
            subprocess.run,
            [sys.executable, "-c", f"{code}; import os; os._exit(0)"],
            check=True,
            capture_output=True,
        )
        for code in COLD_STARTS.values()
    ]
    actual, reference = map(
        median, zip(*([time_call(start) for start in starts] for _ in range(3)), strict=True)
    )
    print(f"{'start to first result':28}{actual:9.0f} {reference:12.0f} {reference / actual:5.2f}×")


if __name__ == "__main__":
    typer.run(main)
