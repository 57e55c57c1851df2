"""Measure a bundled translator: `python -m benchmarks.quality MODEL DATA [--split dev]`.

docs/models.md says what the directory DATA holds.
"""

import json
import re
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path
from random import Random
from statistics import fmean

import pandas as pd
import typer

import attnviz
from attnviz.data.columns import Expectation
from attnviz.data.corpus import Pair
from attnviz.data.reader import read_corpus
from attnviz.evaluation.alignment_error import evaluate_alignment
from attnviz.evaluation.metrics import score_texts
from attnviz.models.catalog import BY_LENGTH, PRETRAINED
from attnviz.text.scripts import has_unspaced_script
from benchmarks.first_inputs import has_required_words, list_words, read_first_inputs

# The second list was never looked at while the models were being developed.
NAMES = (
    "Okonkwo Siobhan Thaddeus Xiomara Fyodor Ingeborg Rajesh Kwame Gwendolyn Bartholomew Yevgenia "
    "Hamid Leocadia Zbigniew Anneliese Tariq Oluwaseun Marguerite Dmitri Priyanka Cormac Nguyen "
    "Wolfgang Esperanza Jamal Svetlana Quentin Ximena Björn Mbappé"
).split()
FRESH_NAMES = (
    "Nadezhda Ignatius Chiamaka Lorcan Takeshi Annika Rashid Philippa Evander Guadalupe Mirela "
    "Kazimierz Odette Sanjay Tobias Wanjiru Fenwick Isolde Matteo Yusuf Brunhilde Desmond Haruki "
    "Lucinda Pernille Ravindra Giuseppe Solveig Emmett Zoë"
).split()
# By source language.
NAME_FRAMES = {
    "en": ("{} is my friend.", "I saw {} at the station.", "Have you met {}?", "We live in {}."),
    "de": ("{} ist mein Freund.", "Ich sah {} am Bahnhof.", "Kennst du {}?", "Wir wohnen in {}."),
}
NUMBER_FRAMES = {
    "en": ("I have {} books.", "It costs {} dollars.", "My room number is {}.", "{} people came."),
    "de": (
        "Ich habe {} Bücher.",
        "Es kostet {} Dollar.",
        "Meine Nummer ist {}.",
        "{} Leute kamen.",
    ),
}
TYPINGS: dict[str, Callable[[str], str]] = {
    "lower case": str.lower,
    "capitals": str.upper,
    "no full stop": lambda text: text.removesuffix("."),
    "curly quotes": lambda text: re.sub(r'"(.*?)"', r"“\1”", text).replace("'", "’"),
}
LENGTHS = (5, 10, 20, 30, 40)
ROWS_PER_LENGTH = 200


def read_pairs(languages: tuple[str, str], *paths: Path) -> list[Pair]:
    expectation = Expectation(languages, languages)
    return [pair for path in paths for pair in read_corpus(path, (), expectation).pairs]


def join_pairs(pairs: Sequence[Pair]) -> Pair:
    sources, targets = zip(*pairs, strict=True)
    return " ".join(sources), ("" if has_unspaced_script(targets[0]) else " ").join(targets)


def sample_by_length(pairs: Sequence[Pair], words: int) -> list[Pair]:
    """Random sentences joined to exactly this many source words."""
    random, rows = Random(words), list[Pair]()
    while len(rows) < ROWS_PER_LENGTH:
        chosen: list[Pair] = []
        while (length := sum(len(source.split()) for source, _ in chosen)) < words:
            chosen.append(random.choice(pairs))
        if length == words:
            rows.append(join_pairs(chosen))
    return rows


class Translator:
    def __init__(self, model: attnviz.Model, score: str | None) -> None:
        self.model, self.score = model, score
        self._outputs: dict[tuple[int, ...], str] = {}

    def translate_texts(self, texts: Sequence[str]) -> list[str]:
        """Texts that are read alike are decoded once."""
        keys = [tuple(self.model.source.encode_ids(text)) for text in texts]
        pending = {k: text for k, text in zip(keys, texts, strict=True) if k not in self._outputs}
        if pending:
            evaluation = attnviz.evaluate_model(
                self.model, pending.values(), None, attnviz.Beam(4), scores=self.score or ()
            )
            self._outputs |= zip(pending, evaluation.rows.output, strict=True)
        return [self._outputs[key] for key in keys]

    def score_pairs(
        self, pairs: Sequence[Pair], typing: Callable[[str], str] = str
    ) -> dict[str, float]:
        outputs = self.translate_texts([typing(source) for source, _ in pairs])
        return score_texts(outputs, [target for _, target in pairs], "bleu", "chrf")

    def measure_copy_rate(self, frames: Sequence[str], fillers: Sequence[str]) -> float:
        cases = list(product(frames, fillers))
        outputs = self.translate_texts([frame.format(filler) for frame, filler in cases])
        return 100 * fmean(
            bool(re.search(rf"(?<![a-z\d]){filler}(?![a-z\d])", output))
            for (_, filler), output in zip(cases, outputs, strict=True)
        )


def main(name: str, data: Path, split: str = "test", save_lengths: bool = False) -> None:
    """Print one line of figures for each trained score function."""
    model = attnviz.load(name)
    languages = model.config.language_pair
    assert languages, f"{name} is not a translator"
    (language,) = set(languages) - {"en"}
    directory = data / f"tatoeba-en-{language}"

    pairs, harder_sets = read_pairs(languages, directory / f"{split}.tsv"), {}
    # Every translator learned from the Spanish data, or started from a model that did.
    spanish_paths = [*data.glob("tatoeba-en-es/train*"), *data.glob("general-en-es/*.gz")]
    sources = [source for source, _ in read_pairs(("en", "es"), *spanish_paths)]
    if language == "es":
        harder_sets["recent"] = read_pairs(languages, directory / f"{split}-recent.tsv.gz")
        harder_sets["general"] = read_pairs(languages, data / "general-en-es" / f"{split}.tsv")
    else:
        known, side = set(map(list_words, sources)), languages.index("en")
        harder_sets["new English"] = [p for p in pairs if list_words(p[side]) not in known]
        sources += [source for source, _ in read_pairs(languages, *directory.glob("train*"))]
    seen = {word for source in sources for word in re.findall(r"\w+", source)}
    names, fresh = ([each for each in both if each not in seen] for both in (NAMES, FRESH_NAMES))
    numbers = [
        str(n)
        for digits in (3, 4, 5)
        for n in Random(0).sample(range(10 ** (digits - 1), 10**digits), 10)
    ]
    numbers = [each for each in numbers if each not in seen]
    metric = "chrF" if language == "ja" else "BLEU"
    shuffled = Random(0).sample(pairs, len(pairs))
    threes = [join_pairs(shuffled[start : start + 3]) for start in range(0, len(pairs), 3)]

    for index, score in enumerate(model.network.trained_scores or [None]):
        translator = Translator(model, score)
        figures = translator.score_pairs(pairs) | {
            "three at once": translator.score_pairs(threes)[metric],
            "names": translator.measure_copy_rate(NAME_FRAMES[languages[0]], names),
            "fresh names": translator.measure_copy_rate(NAME_FRAMES[languages[0]], fresh),
            "numbers": translator.measure_copy_rate(NUMBER_FRAMES[languages[0]], numbers),
        }
        figures |= {key: translator.score_pairs(rows)[metric] for key, rows in harder_sets.items()}
        if language == "es" and split == "test":
            cases = read_first_inputs()
            outputs = translator.translate_texts(list(cases))
            figures["first inputs"] = 100 * fmean(
                map(has_required_words, outputs, cases.values(), strict=True)
            )
        if score and language == "es":
            links = evaluate_alignment(
                model, read_corpus(data / "xlwa-en-es" / "dev.tsv"), score=score
            )
            figures["alignment error"] = links["alignment error"].iloc[0]
        if index == 0:
            figures |= {
                key: translator.score_pairs(pairs, typing)[metric]
                for key, typing in TYPINGS.items()
            }
        print(
            score, json.dumps({key: round(value, 1) for key, value in figures.items()}), flush=True
        )

    if save_lengths:
        translator = Translator(model, None)
        bleu = [translator.score_pairs(sample_by_length(pairs, words))["BLEU"] for words in LENGTHS]
        table = pd.DataFrame({"words": LENGTHS, "rows": ROWS_PER_LENGTH, "BLEU": bleu})
        table.round(1).to_csv(PRETRAINED / name / BY_LENGTH, index=False)


if __name__ == "__main__":
    typer.run(main)
