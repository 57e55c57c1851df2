"""A file of sentences on t5-small, beside batched peers: `python -m benchmarks.files FILE`.

FILE has an `en` column, as NTREX does. All compute in float32 on the same threads. Each peer sorts
by length and gets the batch size that is fastest for it, of those in `BATCH_SIZES`.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import batched
from pathlib import Path
from random import Random

import pandas as pd
import transformers
import typer

import attnviz
from attnviz.decoding.batching import decode_plans_in_order
from attnviz.decoding.plan import DecodingPlan
from benchmarks.peers import Implementations
from benchmarks.reference import OPTIONS, STRATEGY_SETS
from benchmarks.timing import time_call

MAX_LENGTH = 128
BATCH_SIZES = (16, 32)


def decode_brief(peers: Implementations, texts: list[str], specs: Sequence[str]) -> list[str]:
    """As `attnviz evaluate` and `attnviz decode --input` do."""
    plans = (DecodingPlan.of(peers.model, text, specs, None, (), MAX_LENGTH) for text in texts)
    return [trace.best.text for trace in decode_plans_in_order(plans, is_brief=True)]


def run_ctranslate2(
    peers: Implementations, texts: list[str], specs: Sequence[str], batch_size: int
) -> None:
    tokens = list(map(peers.tokenizer.convert_ids_to_tokens, peers.tokenizer(texts).input_ids))
    for spec in specs:
        options = {"beam_size": 1, "max_decoding_length": MAX_LENGTH} | OPTIONS[spec][1]
        peers.translator.translate_batch(tokens, max_batch_size=batch_size, **options)


def run_transformers(
    peers: Implementations, texts: list[str], batch_size: int, outputs: dict[str, str]
) -> None:
    ordered = sorted(texts, key=lambda text: len(peers.tokenizer(text).input_ids))
    for batch in batched(ordered, batch_size, strict=False):
        inputs = peers.tokenizer(list(batch), return_tensors="pt", padding=True)
        ids = peers.reference.generate(
            **inputs.to(peers.model.device), num_beams=4, max_new_tokens=MAX_LENGTH
        )
        decoded = peers.tokenizer.batch_decode(ids, skip_special_tokens=True)
        outputs.update(zip(batch, decoded, strict=True))


def main(file: Path, row_count: int = 96, seed: int = 0, device: str = "cpu") -> None:
    transformers.logging.set_verbosity_error()
    peers = Implementations(device)
    sentences = list(pd.read_csv(file, sep="\t", quoting=3)["en"])
    texts = [f"translate English to German: {s}" for s in Random(seed).sample(sentences, row_count)]
    beam, six, expected = STRATEGY_SETS["beam 4"], STRATEGY_SETS["six"], dict[str, str]()
    outputs = decode_brief(peers, texts, beam)  # also the warm-up
    run_ctranslate2(peers, texts[:4], beam, 4)

    baselines: dict[str, float] = {}

    def print_time(name: str, strategies: str, *calls: Callable[[], object]) -> None:
        seconds = min(map(time_call, calls)) / 1000
        ratio = seconds / baselines.setdefault(strategies, seconds)
        print(f"{name:14}{strategies:8}{seconds:7.1f} s {ratio:6.2f}×", flush=True)

    print_time("attnviz", "beam 4", partial(decode_brief, peers, texts, beam))
    decode_batch = partial(attnviz.decode_batch, peers.model, texts, *beam, max_length=MAX_LENGTH)
    print_time("decode_batch", "beam 4", decode_batch)
    calls = [partial(run_ctranslate2, peers, texts, beam, size) for size in BATCH_SIZES]
    print_time("CTranslate2", "beam 4", *calls)
    calls = [partial(run_transformers, peers, texts, size, expected) for size in BATCH_SIZES]
    print_time("transformers", "beam 4", *calls)
    print_time("attnviz", "six", partial(decode_brief, peers, texts, six))
    print_time("CTranslate2", "six", partial(run_ctranslate2, peers, texts, six, max(BATCH_SIZES)))
    # `transformers` omits the unknown token, which attnviz shows.
    same_count = sum(
        a.replace("<unk>", "") == expected[text] for a, text in zip(outputs, texts, strict=True)
    )
    print(f"{same_count} of {row_count} outputs equal those of transformers")


if __name__ == "__main__":
    typer.run(main)
