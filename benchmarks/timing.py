"""Clocks, a table of timings, and inputs that nothing was tuned on."""

import time
from collections.abc import Callable, Iterable
from random import Random
from statistics import median

from attnviz.data.tasks import TASKS
from attnviz.models.hub.samples import ARTICLE, CALIBRATION_SENTENCES

T5 = "google-t5/t5-small"
_WHO = (
    "My neighbor",
    "The old doctor",
    "Her little brother",
    "Our new teacher",
    "The driver",
    "Tom",
    "Mary",
    "His wife",
    "That student",
    "Your uncle",
)
_WHAT = (
    "lost the keys",
    "wants to learn French",
    "never eats fish",
    "sold his car",
    "was late",
    "slept",
    "reads the paper",
    "cooked dinner",
    "plays the piano",
    "met a stranger",
    "cried",
    "works",
)
_WITH = ("", "with a friend ", "at home ", "in town ", "at school ", "at work ", "here ", "there ")
_WHEN = (
    "last night",
    "on Mondays",
    "this year",
    "again",
    "after the war",
    "in the winter",
    "today",
    "once",
)
_ABSTRACT = (
    "We study how {} models fail on {} data and propose a simple remedy based on {}. "
    "Experiments on {} benchmarks show consistent gains over strong baselines."
)
_FILLS = (
    ("diffusion", "language", "graph", "speech"),
    ("noisy", "scarce", "multilingual", "tabular"),
    ("distillation", "retrieval", "pruning", "calibration"),
    ("three", "five", "twelve", "twenty"),
)


def generate_sentence(random: Random) -> str:
    return "{} {} {}{}.".format(*map(random.choice, (_WHO, _WHAT, _WITH, _WHEN)))


def generate_text(model: str, random: Random, large: bool = False) -> str:
    """A large input has about ten times the tokens of a small one; for t5-small, about 450."""
    count = 10 if large else 1
    if model.startswith("toy"):
        task = {"toy-reverse": "reverse", "toy-dates": "dates", "toy-add": "add"}[model]
        return random.choice(TASKS[task].pairs("dev"))[0]
    if model == "luong-titles":
        return " ".join(_ABSTRACT.format(*map(random.choice, _FILLS)) for _ in range(count))
    if model != T5:
        return " ".join(generate_sentence(random) for _ in range(count))
    if large:
        shuffled = random.sample(CALIBRATION_SENTENCES, len(CALIBRATION_SENTENCES))
        return f"summarize: {ARTICLE} {' '.join(shuffled)} {ARTICLE[:540]}."
    return f"translate English to German: {generate_sentence(random)}"


def time_call(call: Callable[[], object], pause_seconds: float = 0.15) -> float:
    time.sleep(pause_seconds)  # the last call's worker threads spin for a while before they sleep
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def print_row(*cells: object) -> None:
    """A line of a Markdown table."""
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def format_milliseconds(times: Iterable[float]) -> str:
    return f"{median(times):,.0f}"
