import re
import shlex
import tomllib
from pathlib import Path
from unittest.mock import patch

import pytest
from starlette.testclient import TestClient
from support import load_cached
from typer.main import get_command

from attnviz import decode
from attnviz.cli import app
from attnviz.decoding.edits import EDITS
from attnviz.decoding.specs import STRATEGIES
from attnviz.models.scores import SCORES
from attnviz.server.cache import TraceService
from attnviz.server.lessons import read_lessons
from attnviz.server.links import from_link
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.panels import PANELS
from attnviz.server.routes import make_api
from attnviz.training.recipe import Recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\n```text\n(.*?)```\n)?", re.DOTALL)


def split_output(text):
    """Words, and numbers as floats, since their last digits differ between processors."""
    parts = re.split(r"(-?\d+\.\d*)", text.replace("−", "-"))
    return [w for i, part in enumerate(parts) for w in ([float(part)] if i % 2 else part.split())]


def extract_code_blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if extract_code_blocks(p, "python")], ids=lambda p: p.name
)
def test_python_examples_print_what_the_docs_show(page, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": __name__}
    for code, expected in EXAMPLE.findall(page.read_text(encoding="utf-8")):
        with patch.dict(SCORES), patch.dict(STRATEGIES), patch.dict(EDITS), patch.dict(PANELS):
            exec(code, namespace)
        printed = capsys.readouterr().out
        assert split_output(printed) == pytest.approx(split_output(expected), abs=0.11), printed


def test_the_documented_panel_is_listed_and_rendered():
    code = extract_code_blocks(ROOT / "docs/architecture.md", "python")[-1]
    client = TestClient(make_api(TraceService(ModelRegistry(["toy-reverse"])), {}))
    with patch.dict(EDITS), patch.dict(PANELS):
        exec(code, {"__name__": __name__})
        link = "model=toy-reverse&text=stream"
        trace = client.post("/attnviz/decode", json={"link": link}).json()["trace"]
        reply = client.post("/attnviz/panel", json={"panel": "Length", "request": trace["request"]})
    assert "Length" in trace["panels"]["Inside"]
    assert reply.json()["body"]["parts"] == ["This output has 7 tokens."]


def test_the_documented_lesson_is_one(tmp_path):
    (text,) = extract_code_blocks(ROOT / "docs/teaching.md", "markdown")
    (tmp_path / "carrying.md").write_text(text, encoding="utf-8")
    (step,) = read_lessons(tmp_path)["carrying"].steps
    form = from_link(step.result.link, "")
    assert (
        decode(load_cached(form.model), form.text).best.text
        == step.options[step.correct_options[0]]
    )


def test_every_documented_command_parses():
    commands, found = get_command(app), 0
    for page in PAGES:
        for line in re.findall(
            r"^attnviz (.*)", "".join(extract_code_blocks(page, "sh")), re.MULTILINE
        ):
            name, *words = shlex.split(line, comments=True)
            found += bool(commands.commands[name].make_context(name, words).params)
    assert found >= 6


def test_the_documented_recipe_shows_the_defaults():
    (text,) = extract_code_blocks(ROOT / "docs/training.md", "toml")
    bare = {"model": {"network": {"family": "recurrent"}}}
    assert Recipe.model_validate(tomllib.loads(text)) == Recipe.model_validate(bare)


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(
        r"\]\((?!http|\?)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or f"# {anchor.replace('-', ' ')}\n" in target.read_text(
            "utf-8"
        ).lower().replace(",", "")
