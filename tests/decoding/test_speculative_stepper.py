from unittest.mock import patch

import pytest
from support import assert_close_traces, get_test_model

from attnviz import Greedy, decode
from attnviz.decoding import speculative_stepper
from attnviz.decoding.speculative_stepper import SpeculativeStepper, guess_continuation

TEXT = "bad cafe face a dead bee"


def test_the_longest_match_gives_the_guesses():
    source = [1, 5, 6, 2, 5, 7, 8, 9, 4]
    assert guess_continuation(source, [0, 2, 5]) == [7, 8, 9]
    assert guess_continuation(source, [0, 3, 5]) == [6, 2, 5]
    assert not guess_continuation(source, [0, 3])


@pytest.mark.parametrize("name", ["transformer", "t5", "bart"])
@pytest.mark.parametrize("others", [[], ["sample:seed=1"], ["beam:width=3"]])
def test_guessing_changes_no_result_and_saves_passes(monkeypatch, name, others):
    model = get_test_model(name)
    ids = decode(model, TEXT, max_length=1).source.ids
    copied = [id_ for id_ in [*ids[1:7], *ids[2:5]] if id_ not in model.constraints.ends]
    strategies = [Greedy(prefix=copied), *(f"{spec},prefix={copied[:3]}" for spec in others)]
    expected = decode(model, TEXT, *strategies, max_length=14)
    monkeypatch.setattr(speculative_stepper, "MIN_SOURCE_LENGTH", 1)
    feed = SpeculativeStepper._feed_tokens
    with patch.object(SpeculativeStepper, "_feed_tokens", autospec=True, side_effect=feed) as spy:
        assert_close_traces(decode(model, TEXT, *strategies, max_length=14), expected)
    assert 0 < spy.call_count < len(expected.best.ids)
