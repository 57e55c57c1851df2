"""Every panel, and the language pickers, for models that `transformers` or a function runs."""

from urllib.parse import parse_qs, urlencode

import pytest
from checkpoints import build_checkpoint
from starlette.testclient import TestClient

from attnviz.server.cache import TraceService
from attnviz.server.model_registry import ModelRegistry
from attnviz.server.routes import make_api

SKIPPED_TABS = ("Lessons", "Dataset")  # they do not render the trace


@pytest.fixture(scope="module")
def post(tmp_path_factory):
    directories = [tmp_path_factory.mktemp(name, False) for name in ("llama-chat", "nllb", "gpt2")]
    for directory in directories:
        build_checkpoint(directory.name, directory)
    client = TestClient(make_api(TraceService(ModelRegistry(list(map(str, directories)))), {}))

    def post_json(route, **body):
        response = client.post(f"/attnviz/{route}", json=body)
        assert response.status_code == 200, response.text
        assert "error" not in response.json(), response.text
        return response.json()

    return post_json


@pytest.mark.parametrize("model", ["llama-chat", "nllb"])
def test_every_listed_panel_renders(post, model):
    link = urlencode(
        {"model": model, "text": "the town", "max_length": 4, "strategy": "greedy:prefix=[20,21]"}
    )
    trace = post("decode", link=link)["trace"]
    names = [n for tab, each in trace["panels"].items() if tab not in SKIPPED_TABS for n in each]
    assert ("One weight" in names, "Positions" in names) == (True, False)
    for name in names:
        for kind in (
            ["cross", "encoder", "decoder"] if name in ("One weight", "Heads") else ["cross"]
        ):
            reply = post("panel", panel=name, request=trace["request"], selection={"kind": kind})
            assert reply["body"], name


def test_a_link_carries_the_languages_and_restores_the_pickers(post):
    link = post("decode", link="model=nllb&text=the+town&max_length=4")["link"]
    for change in {"target_language": "deu_Latn"}, {"source_language": "spa_Latn"}, {"text": "a"}:
        link = post("decode", action="change", link=link, offered="nllb", changes=change)["link"]
    assert parse_qs(link)["text"] == ["spa_Latn>deu_Latn: a"]
    reply = post("decode", link=link)
    values, trace = reply["values"], reply["trace"]
    assert (values["source_language"], values["target_language"], values["text"]) == (
        "spa_Latn",
        "deu_Latn",
        "a",
    )
    assert (trace["source"][0]["text"], trace["path"]["steps"][0]["text"]) == (
        "spa_Latn",
        "deu_Latn",
    )
    reply = post("decode", action="change", link=link, offered="nllb", changes={"model": "gpt2"})
    assert (reply["trace"]["request"]["text"], reply["values"]["source_language"]) == ("a", "")


def test_a_word_typed_for_a_base_model_starts_with_a_space(post):
    link = post("decode", link="model=gpt2&text=a")["link"]
    reply = post("decode", action="submit", link=link, offered="gpt2", changes={"forced": "the"})
    assert reply["trace"]["request"]["strategies"][0] == 'forced:output=" the"'
    assert post("decode", link=reply["link"])["link"] == reply["link"]
