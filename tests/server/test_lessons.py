"""Every step of every bundled lesson, checked against the traces that its own links open."""

import re
from functools import cache
from urllib.parse import parse_qsl

import numpy as np
import pytest
from numpy.testing import assert_allclose
from support import load_cached

from attnviz import Forced, InputError, Inside, Sample, decode, head_roles, occlude, sweep
from attnviz.server.form import apply_defaults
from attnviz.server.lessons import read_lessons
from attnviz.server.links import from_link

LESSONS = read_lessons()
STEPS = {step.title: step for lesson in LESSONS.values() for step in lesson.steps}
CLAIMS = {}


class OpenedLink:
    def __init__(self, link):
        form, self.query = from_link(link, ""), dict(parse_qsl(link))
        self.model = load_cached(form.model)
        request = apply_defaults(form, self.model).to_request(self.model)
        self.text, self.step = request.text, int(self.query.get("step", 0))
        self.trace = decode(
            self.model, request.text, *request.strategies, score=request.score, edits=request.edits
        )
        self.best, self.others = self.trace.best, [r.best for r in self.trace.results[1:]]
        self.token, self.chance = (
            self.best.tokens[self.step],
            np.exp(self.best.log_probs[self.step]),
        )

    def row(self, step=None):
        return self.best.alignment().iloc[self.step if step is None else step]

    def head(self):
        layer, head = map(int, self.query["head"].split(","))
        return self.trace.attention(self.query["kind"])[layer, head].astype(float)

    def chances(self, **settings):
        inside = Inside(self.model, self.trace)
        return inside.distribution(self.step, Sample(**settings) if settings else None)


opened = cache(OpenedLink)


def claim(title):
    return lambda check: CLAIMS.setdefault(title, check)


@claim("One vector")
def _(before, after):
    assert before.trace.vector.size == after.trace.vector.size == 1024
    assert after.text.count(".") == 5
    assert after.best.text.startswith("El gato duerme. Mi coche compró un coche nuevo.")
    assert not re.search("hermano|playa|sopa|trabajo|empleo", after.best.text)


@claim("Which state asks")
def _(before, after):
    # Only a query from after the step can depend on the token that the step reads.
    for link, depends_on_token in (before, True), (after, False):
        rows = [
            decode(link.model, link.text, Forced([token, token])).best.alignment_weights()[1]
            for token in link.best.ids[:2]
        ]
        assert np.allclose(*rows, atol=1e-5) != depends_on_token


@claim("Looking back")
def _(before, after):
    other = load_cached(after.query["o.model"])
    best = decode(other, after.text).best
    assert other.nbytes < before.model.nbytes
    assert re.fullmatch(
        r"El gato duerme\. Mi hermano compró un \w+ rojo\. Vamos a (ir a )?la playa mañana\. "
        r"La sopa está fría\. Necesito un nuevo trabajo\.",
        best.text,
    )
    peaks = best.alignment_weights().argmax(axis=1)
    assert np.corrcoef(peaks, range(len(peaks)))[0, 1] > 0.9


@claim("Names and numbers")
def _(before, after):
    assert (before.text, len(after.text.split())) == (after.text, 6)
    assert not re.search("Katarzyna|147|Oslo", after.best.text)


@claim("Reading the map")
def _(before, after):
    assert (before.token, before.row().idxmax()) == ("El", "The")
    assert (after.token, after.row().idxmax()) == ("gato", "cat")
    assert (after.best.tokens[2], after.row(2).idxmax()) == ("negro", "black")


@claim("Two words in one")
def _(before, after):
    assert (before.best.tokens, before.row().idxmax()) == (["Vivi"], "live")
    assert (after.best.tokens[:2], after.row().idxmax()) == (["Vivi", "mos"], "We")


@claim("A known answer")
def _(before, after):
    assert after.best.alignment().to_numpy().argmax(axis=1)[:6].tolist() == [5, 4, 3, 2, 1, 0]


@claim("From scores to weights")
def _(before, after):
    cell = Inside(before.model, before.trace).cell(before.step, 2)
    assert before.trace.source.tokens[1:3] == ["black", "cat"]
    assert cell.scores[2] - cell.scores[1] == pytest.approx(2, abs=0.2)
    assert after.row()["cat"] > 0.8
    assert after.row()["cat"] / after.row()["black"] == pytest.approx(7, abs=0.5)


@claim("Five formulas")
def _(before, after):
    held = Forced(after.best.ids)
    maps = {
        score: decode(after.model, after.text, held, score=score).best.alignment_weights()
        for score in after.model.scores
    }
    assert (len(maps), before.trace.request.score) == (5, "general")
    assert np.count_nonzero(np.ptp([each.argmax(axis=1) for each in maps.values()], axis=0)) == 1
    assert max(maps, key=lambda score: maps[score].max(axis=1).mean()) == "dot"


@claim("A formula that it never learned")
def _(before, after):
    assert (before.trace.score_trained, after.trace.score_trained) == (True, False)
    assert after.best.alignment_weights().max() < 0.2
    assert ("cocina" in before.best.text, "cocin" in after.best.text) == (True, False)


@claim("A wrong word")
def _(before, after):
    assert (before.token, after.token) == ("gato", "perro")
    assert_allclose(after.row(), before.row(), atol=1e-5)
    assert after.chance < 0.001


@claim("After the mistake")
def _(before, after):
    assert (before.token, after.token) == ("perro", "duerme")
    assert after.chance > 0.8


@claim("Without a teacher")
def _(before, after):
    assert after.others[0].text == before.best.text
    assert after.best.text.split()[1:] != before.best.text.split()[1:]


@claim("The best first token")
def _(before, after):
    assert [piece.text for piece in before.best.records[0].candidates[:2]] == ["A", "No"]
    assert after.others[0].log_probs.sum() - after.best.log_probs.sum() > np.log(5)
    first = after.trace.results[1].steps[0]
    assert {"A", "No"} <= {choice.piece.text for choice in first if choice.fate == "kept"}


@claim("Kept and pruned")
def _(before, after):
    assert before.best.ids == decode(before.model, before.text, "greedy").best.ids
    assert after.best.text == "Nos encantan los gatos." != before.best.text


@claim("The length penalty")
def _(before, after):
    (short,) = after.others
    assert short.text == "Gracias por tu ayuda."
    assert len(short.ids) < len(before.best.ids)
    assert short.log_probs.sum() < before.best.log_probs.sum()


@claim("Temperature")
def _(before, after):
    cooled = after.chances(temperature=float(after.query["o.temperature"]))
    assert before.chances().max() < min(1 / 3, cooled.max() / 2)


@claim("Top-p")
def _(before, after):
    assert 24 <= np.count_nonzero(before.chances(top_p=0.9)) < 150
    assert (after.token, np.count_nonzero(after.chances(top_p=0.9))) == ("¿", 1)


@claim("The price of variety")
def _(before, after):
    assert len({each.text for each in before.trace.results[0].hypotheses}) <= 2
    table = sweep(after.model, after.text).set_index("temperature")
    assert table.diversity[2.0] > table.diversity[1.0] > table.diversity[0.2]
    quality = table["log-probability per token"]
    assert quality[2.0] + 2 < quality[1.0] < quality[0.2]


@claim("The decoder's own past")
def _(before, after):
    assert before.head().min() > 0
    assert not np.triu(after.head(), 1).any()


@claim("Heads take roles")
def _(before, after):
    roles = {(each.layer, each.head): each.role for each in head_roles(before.trace, "encoder")}
    assert (len(roles), roles[0, 2], before.query["head"]) == (12, "diffuse", "0,2")
    assert after.head().trace(-1) > after.head().sum() / 2


@claim("Layer by layer")
def _(before, after):
    lens = Inside(after.model, after.trace).logit_lens()
    first, middle, last = (layer[after.step].text for layer in lens.best)
    assert (first, last) == ("El", "gato") != (first, middle)


@claim("Cutting the cord")
def _(before, after):
    assert np.prod(before.best.attention().shape[:2]) == 12
    other = decode(after.model, "We speak English.", edits=after.trace.request.edits)
    assert other.best.ids == after.best.ids
    assert "gat" not in after.best.text


@claim("Looking and needing")
def _(before, after):
    found = occlude(after.model, after.trace)
    assert before.token == "roja"
    assert found.attention.loc["roja", "red"] > 0.9
    assert found.attention.loc["roja", "apple"] < 0.05
    assert found.fall.loc["roja", "apple"] > np.log(1000)


@claim("Hiding a word")
def _(before, after):
    assert (before.token, before.row().idxmax()) == ("en", "in")
    assert (after.best.ids, after.row()["in"]) == (before.best.ids, 0)


@claim("But it does steer")
def _(before, after):
    assert before.row().idxmax() == "cat"
    assert (after.token, after.row()["kitchen"]) == ("cocina", 1)


@claim("A wider search")
def _(before, after):
    (beam,) = after.others
    assert beam.log_probs.sum() - before.best.log_probs.sum() > np.log(10)
    assert len(beam.ids) < len(before.best.ids) > 10
    assert ("Translation" in before.best.text, "Translat" in beam.text) == (True, False)


@claim("Saying nothing")
def _(before, after):
    (empty,) = after.others
    assert (empty.tokens, empty.finished) == (["</s>"], True)
    assert empty.log_probs.sum() - before.best.log_probs.sum() > np.log(100)


@claim("The consensus")
def _(before, after):
    samples, ranked = (each.trace.results[0].hypotheses for each in (before, after))
    assert sorted(h.ids for h in samples) == sorted(h.ids for h in ranked)
    assert len(samples) == 16
    assert before.best.log_probs.sum() - after.best.log_probs.sum() > np.log(10)
    assert len(after.best.ids) > len(before.best.ids)


@claim("One sequence")
def _(before, after):
    assert not np.triu(after.trace.encoder_attention, 1).any()
    assert_allclose(before.best.join_attention().sum(axis=-1), 1, atol=1e-4)


@claim("Copying a name")
def _(before, after):
    assert before.token == "K"
    assert [after.row(step).idxmax() for step in range(5)] == ["K", "ow", "al", "c", "zyk"]


@claim("The first token")
def _(before, after):
    assert not before.best.alignment_weights()[:, 0].any()
    for text in after.text, after.text.replace("Yesterday", "Once"):
        weights = decode(after.model, text).best.attention()[-1, :, :, 0].mean(axis=1)
        assert (len(weights), weights.mean()) == (12, pytest.approx(0.5, abs=0.1))
        assert min(weights[1], np.median(weights)) > 0.5


@claim("Hiding one piece")
def _(before, after):
    assert after.trace.edit_notes == ("hide “K”",)
    assert ("owal" in before.best.text, "owal" in after.best.text) == (True, False)


@claim("Continuing is not answering")
def _(before, after):
    (paris,) = after.model.target.encode_ids(" Paris")
    assert after.chances()[paris] < 0.01
    assert "Paris" not in after.best.text


def test_there_are_ten_lessons_and_every_step_has_a_question_and_a_check():
    assert len(LESSONS) == 10
    assert sorted(CLAIMS) == sorted(s.title for each in LESSONS.values() for s in each.steps)
    assert all(len(step.options) > len(step.correct_options) == 1 for step in STEPS.values())


@pytest.mark.parametrize("title", STEPS)
def test_what_a_step_says_is_so(title):
    """Italics quote what a model writes in the picture that the passage opens."""
    passages = STEPS[title].setup, STEPS[title].result
    for passage in passages:
        shown = opened(passage.link)
        written = " ".join(each.text for each in (shown.best, *shown.others))
        assert [q for q in re.findall("<em>(.*?)</em>", passage.html) if q not in written] == []
    CLAIMS[title](*(opened(passage.link) for passage in passages))


OWN = """# Añadir <b>x</b>

Sums.

## Carry

Try [this](http://10.0.0.7:7860/?model=toy-add&text=9%2B1) <script>1</script> ![](http://h/x.png)

* [X] 10
* [ ] 91

### Result

[Ten](javascript:alert(1)).
"""


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_teachers_lesson_comes_first_and_its_markup_stays_text(tmp_path, encoding, ending):
    (tmp_path / "1 sums.MD").write_bytes(OWN.replace("\n", ending).encode(encoding))
    (name, lesson), *rest = read_lessons(tmp_path).items()
    (step,) = lesson.steps
    assert (name, lesson.title, len(rest)) == ("sums", "Añadir <b>x</b>", len(LESSONS))
    assert (step.setup.link, step.options, step.correct_options) == (
        "model=toy-add&text=9%2B1",
        ["10", "91"],
        [0],
    )
    assert not re.search('<script|<img|href="javascript', step.setup.html + step.result.html)


@pytest.mark.parametrize(
    ("text", "message"),
    [("Just notes.", "one '# Title'"), (f"{OWN}\n### Result\n", "more than one '### Result'")],
)
def test_a_malformed_lesson_is_named(tmp_path, text, message):
    (tmp_path / "mine.md").write_text(text, encoding="utf-8")
    with pytest.raises(InputError, match=f"mine.md.*{message}"):
        read_lessons(tmp_path)


ORDINARY = """---
author: a teacher
---
# Adding *two* numbers

With `carry`.

## The *first* step

http://localhost:7860/?text=Hello&tab=Search

### Background

Some history.

1. [x] 10
2. [ ] 91

### Hint

Count.

### Result

[Ten](?model=toy-add&text=9%2B1).

## Alone

[Only this](?text=Hi)

### Hint

No result.
"""


def test_ordinary_markdown_works_in_a_lesson(tmp_path):
    (tmp_path / "a.md").write_text(ORDINARY)
    lesson = read_lessons(tmp_path)["a"]
    first, second = lesson.steps
    assert (lesson.title, lesson.summary) == ("Adding two numbers", "With carry.")
    assert (first.title, first.options, first.correct_options) == (
        "The first step",
        ["10", "91"],
        [0],
    )
    assert (first.setup.link, first.result.link) == (
        "text=Hello&tab=Search",
        "model=toy-add&text=9%2B1",
    )
    assert all(text in first.setup.html for text in ("Some history.", "Count."))
    assert "[x]" not in first.setup.html
    assert (second.setup.link, second.result) == ("text=Hi", None)
    with pytest.raises(InputError, match=r"a\.md: the step 'The first step'.*'toy-add'"):
        read_lessons(tmp_path, ["luong-en-es"])
