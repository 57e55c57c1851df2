"""CPU time of attribution on t5-small with one thread, against Inseq, which must be importable."""

import time
from collections.abc import Callable
from functools import partial
from importlib import import_module

import torch

import attnviz

MODEL, STEP_COUNT, REPEAT_COUNT = "google-t5/t5-small", 32, 3
TEXT = "translate English to German: The black cat sleeps in the kitchen."


def measure_cpu_seconds(run: Callable[[], object]) -> float:
    """The least of `REPEAT_COUNT` runs."""
    seconds = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        run()
        seconds.append(time.process_time() - start)
    return min(seconds)


def main() -> None:
    torch.set_num_threads(1)
    model, inseq = attnviz.load(MODEL, device="cpu"), import_module("inseq")
    trace = attnviz.decode(model, TEXT, "greedy")
    print(f"{len(trace.source.ids)} source tokens, {len(trace.best.ids)} output tokens")
    for method, step_count in (("input_x_gradient", None), ("integrated_gradients", STEP_COUNT)):
        peer = inseq.load_model(MODEL, method, device="cpu")
        options = {"n_steps": step_count} if step_count else {}
        run_peer = partial(peer.attribute, TEXT, trace.best.text, show_progress=False, **options)
        run = partial(attnviz.compute_attribution, model, trace, method, step_count=step_count)
        seconds, peer_seconds = measure_cpu_seconds(run), measure_cpu_seconds(run_peer)
        print(
            f"{method}: {seconds:.2f} s, Inseq {peer_seconds:.2f} s, "
            f"ratio {seconds / peer_seconds:.2f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
