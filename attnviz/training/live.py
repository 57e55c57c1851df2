"""Train a tiny model to reverse words in a few seconds, and watch its attention form."""

from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from attnviz.data.corpus import Corpus
from attnviz.decoding.api import decode
from attnviz.decoding.strategies.teacher_forcing import Forced
from attnviz.trace.types import Trace
from attnviz.training.checkpoint import Checkpoint
from attnviz.training.epochs import EpochDataset, WeightedCorpus
from attnviz.training.job import create_model
from attnviz.training.loop import Trainer
from attnviz.training.recipe import Recipe
from attnviz.training.vocabulary import learn_vocabulary

WORD = "planets"  # watched, and never trained on
LETTERS = "adeilmnoprstu"
UPDATES, SNAPSHOT_INTERVAL = 300, 5


@dataclass(frozen=True)
class TrainingSnapshot:
    losses: list[float]  # of each update so far
    trace: Trace  # of WORD: with the right answer fed in, and then greedily


def watch(cell: str, score: str, pairs: int = 4000) -> Iterator[TrainingSnapshot]:
    """A moment before training and after every few updates."""
    network = {"family": "recurrent", "hidden": 48, "cell": cell, "scores": [score], "window": 4}
    # A forward encoder's state at a letter also holds the letter to write after it, so attention
    # could lag by one and still be right. Dropout makes the decoder look instead of remembering.
    network |= {"bidirectional": False, "reverse_source": True, "dropout": 0.3}
    network["attention"] = "bahdanau" if score == "additive" else "luong"
    schedule = {"updates": UPDATES, "batch_tokens": 300, "batches_per_update": 1}
    recipe = Recipe.model_validate(
        {
            "model": {"unit": "character", "max_length": 12, "network": network},
            "schedule": schedule | {"learning_rate": 0.03, "weight_decay": 0},
        }
    )
    random = Random(0)
    words = ("".join(random.choices(LETTERS, k=random.randint(3, 9))) for _ in range(pairs))
    corpus = [(word, word[::-1]) for word in words if word != WORD]
    checkpoint = Checkpoint("", learn_vocabulary(corpus[:200], recipe), [])
    model = create_model(recipe, checkpoint, "watched")

    def take_snapshot() -> TrainingSnapshot:
        model.network.eval()
        return TrainingSnapshot(list(losses), decode(model, WORD, Forced(WORD[::-1]), "greedy"))

    losses: list[float] = []
    yield take_snapshot()  # at once: the first optimizer takes torch a second of imports
    dataset = EpochDataset(model, recipe, [WeightedCorpus(Corpus.of("reversals", corpus))])
    trainer = Trainer(dataset, checkpoint)
    while len(losses) < UPDATES:
        for _ in range(SNAPSHOT_INTERVAL):
            losses.append(trainer.run_update((len(losses) + 0.5) / UPDATES))
        yield take_snapshot()
