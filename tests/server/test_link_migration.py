from dataclasses import replace
from urllib.parse import parse_qs, urlencode

import pytest
from support import load_cached

from attnviz.decoding.specs import parse_edit
from attnviz.models.catalog import PRETRAINED, SPANISH_TRANSLATORS
from attnviz.models.config import read_config
from attnviz.models.serialization import read_tokenizers
from attnviz.server.cache import TraceService
from attnviz.server.decode_route import DecodeRequest, handle_decode
from attnviz.server.form import apply_defaults
from attnviz.server.link_migration import migrate_link
from attnviz.server.links import from_link
from attnviz.server.model_registry import ModelRegistry

LINK = (
    "model=luong-en-es&text=The+cat+sleeps.&strategy=forced:output=[9,8]&strategy=greedy"
    "&edit=hide:positions=[1]&edit=sharpen:temperature=2&path=9,8&tab=Search"
)


def migrate(query):
    form = from_link(query, "")
    model = load_cached(form.model)
    form = apply_defaults(form, model)
    return form, *migrate_link(query, form, model, PRETRAINED / model.name)


def read_former_tokenizers(name):
    (directory,) = (PRETRAINED / name).glob("tokenizer-*")
    return directory.name.partition("-")[2], *read_tokenizers(directory, read_config(directory))


def test_a_link_with_the_current_weights_is_unchanged():
    link = f"{LINK}&weights={load_cached('luong-en-es').fingerprint}"
    form, *migrated = migrate(link)
    assert migrated == [link, form, ""]


def test_ids_and_positions_made_with_unknown_weights_are_left_out():
    form, query, migrated, notice = migrate(f"{LINK}&weights=0123456789ab")
    assert migrated == replace(form, held=(), edits=("sharpen:temperature=2",))
    assert ("path=" in query, "tab=Search" in query) == (False, True)
    assert "other weights" in notice


@pytest.mark.parametrize("name", SPANISH_TRANSLATORS)
def test_former_token_ids_mean_the_same_pieces(name):
    pieces = read_former_tokenizers(name)[2].list_pieces()
    assert load_cached(name).target.list_pieces()[: len(pieces)] == pieces


@pytest.mark.parametrize("names_weights", [False, True])
@pytest.mark.parametrize(
    "text", ["My hungry cat sleeps in the kitchen.", "ZOË  owes 1,047 € ( 猫 ) , ok ?", "Hello"]
)
def test_former_positions_move_to_the_same_characters(text, names_weights):
    fingerprint, tokenizer, _ = read_former_tokenizers("luong-en-es")
    old, new = tokenizer.encode(text), load_cached("luong-en-es").source.encode(text)
    assert [piece.text for piece in old] != [piece.text for piece in new]
    for position, piece in enumerate(old):
        edits = [f"hide:positions=[{position}]", f"focus:step=0,position={position}"]
        query = {"model": "luong-en-es", "text": text, "edit": edits}
        query |= {"weights": fingerprint} if names_weights else {}
        hide, focus = map(parse_edit, migrate(urlencode(query, doseq=True))[2].edits)
        assert piece.text in "".join(new[index].text for index in hide.positions)
        assert (focus.position, new[focus.position].special) == (hide.positions[0], piece.special)


def test_a_link_that_names_words_and_no_weights_opens_without_a_notice():
    link = "model=luong-en-es&text=My+cat+sleeps.&edit=hide:positions=cat&step=1"
    form, *migrated = migrate(link)
    assert migrated == [link, form, ""]


def test_a_former_path_that_the_search_no_longer_takes_is_forced():
    ids = read_former_tokenizers("luong-en-es")[2].encode_ids("El perro se duerme")[:-1]
    link = f"model=luong-en-es&text=The+cat+sleeps.&strategy=greedy&path={','.join(map(str, ids))}"
    reply = handle_decode(TraceService(ModelRegistry()), DecodeRequest(link=link))
    selected = reply["trace"]["results"][int(parse_qs(reply["selection"])["result"][0])]
    assert selected["outputs"][0]["text"] == "El perro se duerme"
    assert "other weights" in reply["trace"]["notices"][0]
