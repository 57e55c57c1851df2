"""A GPU beside `transformers` and the CPU: `python -m benchmarks.gpu`. Python 3.12 runs it."""

from functools import partial
from random import Random
from statistics import median

import torch
import transformers
import typer

import attnviz
from benchmarks.reference import STRATEGY_SETS, ReferencePair, generate_news_sentence
from benchmarks.timing import T5, generate_sentence, print_header, print_row, time_call


def compare_with_transformers(name: str, repeats: int, max_length: int) -> None:
    pair, random = ReferencePair(name, "cuda", max_length), Random(0)
    runs = pair.run_attnviz, pair.run_transformers
    print_header("median ms", "first call", "attnviz", "transformers", "ratio")
    for label, specs in STRATEGY_SETS.items():
        texts = [generate_news_sentence(random) for _ in range(1 + repeats)]
        first, *times = [[time_call(partial(run, t, specs), 0) for run in runs] for t in texts]
        actual, reference = map(median, zip(*times, strict=True))
        milliseconds = (f"{value:.1f}" for value in (first[0], actual, reference))
        print_row(label, *milliseconds, f"{reference / actual:.1f}×")


def compare_with_cpu(repeats: int) -> None:
    random = Random(0)
    texts = [generate_sentence(random) for _ in range(256)]
    print_header("ms for a sentence, beam 4", "device", "decode", "decode_batch")
    for name in ("luong-en-es", "transformer-en-es"):
        for device in ("cpu", "cuda"):
            model = attnviz.load(name, device)
            calls = [partial(attnviz.decode, model, text) for text in texts[: 1 + repeats]]
            single = median([time_call(call, 0) for call in calls][1:])
            batched = time_call(partial(attnviz.decode_batch, model, texts), 0) / len(texts)
            print_row(name, device, f"{single:.1f}", f"{batched:.1f}")


def main(model: str = T5, repeats: int = 8, max_length: int = 60) -> None:
    transformers.logging.set_verbosity_error()
    print(f"{torch.cuda.get_device_name()}, torch {torch.__version__}")
    compare_with_transformers(model, repeats, max_length)
    compare_with_cpu(repeats)


if __name__ == "__main__":
    typer.run(main)
