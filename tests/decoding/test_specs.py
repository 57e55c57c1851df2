import pytest
from hypothesis import given
from hypothesis import strategies as st

from attnviz import (
    MBR,
    Beam,
    ConstrainedBeam,
    Contrastive,
    DiverseBeam,
    Forced,
    Greedy,
    InputError,
    Sample,
)
from attnviz.decoding.phrases import format_phrases, parse_phrases
from attnviz.decoding.specs import format_spec, parse_strategy
from attnviz.server.form import STRATEGY_SEPARATOR, split_strategies


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("greedy", Greedy()),
        (" Beam: width = 8 , early_stopping=never ", Beam(8, early_stopping="never")),
        ("beam:length_penalty=-1,early_stopping=True", Beam(4, -1, True)),
        ("sample:top_p=.9,seed=4294967295,top_k=None", Sample(top_p=0.9, seed=2**32 - 1)),
        ("forced:output=Hola, Tom: ven.", Forced("Hola, Tom: ven.")),
        ("forced:output=42", Forced("42")),
        ("greedy:prefix=[5, 6],min_length=2", Greedy(prefix=[5, 6], min_length=2)),
        ("diverse_beam", DiverseBeam(6, 3, 1.0)),
        ("contrastive", Contrastive(4, 0.6)),
        ("MBR", MBR(16, 0.02, 0)),
        ("constrained_beam:phrases=2024", ConstrainedBeam(["2024"], 4)),
        ("constrained_beam:phrases=el gato, no,width=2", ConstrainedBeam(["el gato", "no"], 2)),
        ('constrained_beam:phrases="sí, no"', ConstrainedBeam("sí, no")),
        ('constrained_beam:phrases="a,b=c", "d"', ConstrainedBeam(["a,b=c", "d"])),
        (
            'constrained_beam:phrases=[ "a,b=c" , "d" ] , width=2',
            ConstrainedBeam(["a,b=c", "d"], 2),
        ),
    ],
)
def test_specs_as_people_type_them(spec, expected):
    assert parse_strategy(spec) == expected


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("magic", "Unknown strategy 'magic'.*greedy, beam"),
        ("beam:4", "no setting '4'.*width"),
        ("beam:wide=4", "no setting 'wide'"),
        ("beam:width=four", "width must be a whole number"),
        ("beam:width=0", "not '0'"),
        ("beam:width=2,width=3", "twice"),
        ("sample:top_p=0,9", "top_p must be"),
        ("forced", "needs its output"),
        ("diverse_beam:width=2", "group_count is 3 but width is 2"),
        ("mbr:count=1", "count must be a whole number from 2"),
        ("constrained_beam", "needs its phrases"),
        ("constrained_beam:phrases=", "phrases is empty"),
        ('constrained_beam:phrases=["a"," "]', "blank phrase"),
        ("constrained_beam:phrases=[1]", "must be a string, not int"),
        ("constrained_beam:phrases=['a']", "needs double quotes"),
    ],
)
def test_a_bad_spec_names_the_cause(spec, message):
    with pytest.raises(InputError, match=message):
        parse_strategy(spec)


outputs = st.text(max_size=12) | st.text('a,="+\\[ ]', max_size=12) | st.lists(st.integers(0, 99))
phrases = st.lists(
    (st.text(max_size=8) | st.text('a1,="+\\[ ]', max_size=8)).filter(str.split),
    min_size=1,
    max_size=3,
)


@given(st.builds(ConstrainedBeam, phrases))
def test_phrases_survive_their_input_field(strategy):
    assert tuple(parse_phrases(format_phrases(strategy.phrases))) == strategy.phrases


@given(
    st.lists(
        st.builds(Forced, outputs)
        | st.builds(ConstrainedBeam, phrases, st.integers(1, 64))
        | st.builds(Beam, st.integers(1, 64), st.floats(-10, 10), st.booleans(), prefix=outputs)
    )
)
def test_strategies_survive_the_strategy_box(strategies):
    text = STRATEGY_SEPARATOR.join(map(format_spec, strategies))
    assert [parse_strategy(spec) for spec in split_strategies(text)] == strategies
