"""200 things that a visitor might type first, model-labelled with what a translation must contain.

In `required`, " + " separates terms that must all occur, "|" separates alternatives, and "*" ends
a stem. Case and punctuation are ignored.
"""

import csv
import re
from pathlib import Path

PATH = Path(__file__).with_name("first-inputs-en-es.tsv")


def read_first_inputs() -> dict[str, str]:
    with PATH.open(encoding="utf-8") as file:
        return {row["source"]: row["required"] for row in csv.DictReader(file, delimiter="\t")}


def list_words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))


def has_required_words(output: str, required: str) -> bool:
    text = " ".join(list_words(output))
    patterns = (term.replace("*", r"\w*") for term in required.lower().split(" + "))
    return all(re.search(rf"\b(?:{pattern})\b", text) for pattern in patterns)
