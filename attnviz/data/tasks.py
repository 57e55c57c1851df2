"""Character-level tasks with a computable target and alignment."""

import re
import string
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from random import Random
from typing import Literal

from attnviz.trace.pieces import Piece

# Each character of the answer, with the positions in the source that it comes from.
Solution = list[tuple[str, list[int]]]
Split = Literal["train", "dev", "test"]

SIZES = {"train": 200_000, "dev": 1000, "test": 2000}
_MONTHS = (
    "january february march april may june july august september october november december"
).split()


@dataclass(frozen=True)
class Task:
    generate: Callable[[Random], str]
    solve: Callable[[str], Solution | None]  # None if the text is not a problem of this kind

    def pairs(self, split: Split) -> list[tuple[str, str]]:
        """A checksum of its text puts each problem in one split only."""
        random, pairs = Random(split), list[tuple[str, str]]()
        while len(pairs) < SIZES[split]:
            text = self.generate(random)
            if {0: "test", 1: "dev"}.get(
                zlib.crc32(text.replace(" ", "").encode()) % 40, "train"
            ) == split:
                pairs.append((text, "".join(character for character, _ in self.solve(text) or [])))
        return pairs


def _generate_word(random: Random) -> str:
    # Small alphabets give repeated letters, which are the hard case.
    letters = random.sample(string.ascii_lowercase, random.choice((2, 4, 8, 26, 26, 26)))
    return "".join(random.choices(letters, k=random.randint(1, 20)))


def _solve_reverse(text: str) -> Solution | None:
    if not re.fullmatch("[a-z]+", text):
        return None
    return [(text[position], [position]) for position in reversed(range(len(text)))]


def _generate_date(random: Random) -> str:
    day, month, year = random.randint(1, 31), random.choice(_MONTHS), random.randint(1000, 2999)
    suffix = "th" if day in (11, 12, 13) else {1: "st", 2: "nd", 3: "rd"}.get(day % 10, "th")
    d = random.choice((f"{day}", f"{day}", f"{day:02}", f"{day}{suffix}"))
    m = random.choice((month, month, month[:3]))
    forms = (f"{d} {m} {year}", f"{d} of {m} {year}", f"{m} {d}, {year}", f"{m} {d} {year}")
    return random.choices(forms, weights=(4, 1, 2, 1))[0]


def _solve_date(text: str) -> Solution | None:
    day = re.search(r"(?<!\d)\d\d?(?!\d)", text)
    month = re.search(rf"\b({'|'.join(name[:3] for name in _MONTHS)})[a-z]*", text)
    year = re.search(r"(?<!\d)\d{4}(?!\d)", text)
    if not (day and month and year):
        return None
    number = [name[:3] for name in _MONTHS].index(month[1]) + 1
    return [
        *((text[position], [position]) for position in range(*year.span())),
        ("-", []),
        *((digit, list(range(*month.span()))) for digit in f"{number:02}"),
        ("-", []),
        *zip(day[0].zfill(2), ([day.start()], [day.end() - 1]), strict=True),
    ]


def _generate_sum(random: Random) -> str:
    a, b = (random.randrange(10 ** random.choices((1, 2, 3), (1, 3, 10))[0]) for _ in range(2))
    return f"{a} + {b}" if random.random() < 0.25 else f"{a}+{b}"


def _solve_sum(text: str) -> Solution | None:
    """A digit comes from the two in its column, and from a carry, which is not marked."""
    match = re.fullmatch(r"([0-9]+) ?\+ ?([0-9]+)", text)
    if not match:
        return None
    total = str(int(match[1]) + int(match[2]))
    return [
        (
            total[-digit_index],
            [match.end(n) - digit_index for n in (1, 2) if digit_index <= len(match[n])],
        )
        for digit_index in range(len(total), 0, -1)
    ]


TASKS = {
    "reverse": Task(_generate_word, _solve_reverse),
    "dates": Task(_generate_date, _solve_date),
    "add": Task(_generate_sum, _solve_sum),
}


def compute_true_alignment(
    task: str, source: Sequence[Piece], output: Sequence[Piece]
) -> list[tuple[int, int]]:
    """(step, source position) pairs, up to the output's first wrong character."""
    if any(piece.unknown for piece in source):
        return []
    text = "".join(piece.text.lower() or " " for piece in source if not piece.special)
    correct = takewhile(
        lambda pair: pair[0].text == pair[1][0],
        zip(output, TASKS[task].solve(text) or [], strict=False),
    )
    return [
        (step, index) for step, (_, (_, positions)) in enumerate(correct) for index in positions
    ]
