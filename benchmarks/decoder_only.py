"""Six strategies on distilgpt2 against six `generate()` calls: `python -m benchmarks.decoder_only`.

Both sides record attention, hidden states and scores. It prints median CPU time on one thread.
"""

import time
from collections.abc import Callable
from functools import partial
from random import Random
from statistics import median

import torch

from benchmarks.reference import STRATEGY_SETS, ReferencePair
from benchmarks.timing import generate_sentence, print_header, print_row

MODEL, MAX_LENGTH, RUN_COUNT = "distilbert/distilgpt2", 40, 5


def measure_cpu_time(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def main() -> None:
    torch.set_num_threads(1)
    pair, random = ReferencePair(MODEL, "cpu", MAX_LENGTH), Random(0)
    runners = pair.run_attnviz, pair.run_transformers
    for run in runners:
        run("Warm up", ["greedy"])
    print_header("strategies", "attnviz, s", "transformers, s", "ratio")
    for name, specs in STRATEGY_SETS.items():
        prompts = [f"{generate_sentence(random)} The next day," for _ in range(RUN_COUNT)]
        times = [[measure_cpu_time(partial(run, p, specs)) for run in runners] for p in prompts]
        actual, reference = map(median, zip(*times, strict=True))
        print_row(name, f"{actual:.2f}", f"{reference:.2f}", f"{reference / actual:.1f}")


if __name__ == "__main__":
    main()
