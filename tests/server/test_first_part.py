import pytest
from support import load_cached

from attnviz import InputError, decode
from attnviz.server.first_part import find_first_part
from attnviz.server.form import Form


@pytest.mark.parametrize(
    ("unit", "label"),
    [
        ("Dr. Lee came.\r\n\r\n", "sentences"),
        ("  and then  ", "words"),
    ],
)
def test_the_first_part_is_the_longest_that_fits(unit, label):
    model = load_cached("luong-en-es")
    first_part = find_first_part(Form(text=unit * 30_000), model)
    assert first_part["label"].endswith(label)
    assert (unit * 200).startswith(first_part["text"])
    decode(model, first_part["text"], "greedy", max_length=2)
    with pytest.raises(InputError, match="reads at most"):
        decode(model, f"{first_part['text']} {unit}")


@pytest.mark.parametrize("text", ["The cat sleeps.", "", "7" * 500])
def test_nothing_is_offered_if_all_or_none_of_the_text_fits(text):
    assert find_first_part(Form(text=text), load_cached("luong-en-es")) is None
