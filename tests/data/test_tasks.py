import pytest

from attnviz.data.tasks import SIZES, TASKS, compute_true_alignment
from attnviz.trace.pieces import Piece


def make_pieces(text):
    return [Piece(0, character.strip()) for character in text]


@pytest.mark.parametrize(
    ("task", "text", "answer"),
    [
        ("reverse", "stream", "maerts"),
        ("dates", "3 march 1999", "1999-03-03"),
        ("dates", "dec 21st, 2004", "2004-12-21"),
        ("add", "958 + 67", "1025"),
    ],
)
def test_tasks_compute_the_expected_targets(task, text, answer):
    assert "".join(character for character, _ in TASKS[task].solve(text)) == answer


def test_the_true_alignment_stops_at_the_first_mistake():
    assert compute_true_alignment("reverse", make_pieces("abc"), make_pieces("cxa")) == [(0, 2)]
    assert compute_true_alignment("add", make_pieces("12+5"), make_pieces("17")) == [
        (0, 0),
        (1, 1),
        (1, 3),
    ]
    assert compute_true_alignment("add", make_pieces("cat"), make_pieces("1")) == []


@pytest.mark.parametrize("task", TASKS)
def test_no_problem_is_in_two_splits(monkeypatch, task):
    for split, size in {"train": 5000, "dev": 100, "test": 100}.items():
        monkeypatch.setitem(SIZES, split, size)
    train, dev, test = (
        {s.replace(" ", "") for s, _ in TASKS[task].pairs(split)} for split in SIZES
    )
    assert len(train | dev | test) == len(train) + len(dev) + len(test)
