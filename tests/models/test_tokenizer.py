import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import load_cached, make_tiny_model

from attnviz import decode
from attnviz.models.tokenizer import UNKNOWN
from attnviz.text.casing import Truecaser, learn_spellings
from attnviz.text.normalization import clean_text, fold_text
from attnviz.trace.pieces import join_pieces

TIDY = 'Tom said, "I don\'t live in Boston."'


@pytest.mark.parametrize(
    "typed",
    [
        TIDY.upper(),
        TIDY.lower().replace('"i', '"I'),
        "Tom said, “I don’t live in Boston.”",
        ' \ufeffTom\u00a0said ,  "I don\'t li\u200bve\tin\nBos\u00adton."\r\n',
        'Ｔｏｍ said, "I DON\'T live in boston."',
    ],
)
def test_text_as_people_type_it_is_read_as_the_tidy_text(translator, typed):
    assert translator.source.encode_ids(typed) == translator.source.encode_ids(TIDY)


@pytest.mark.parametrize("change", [str.lower, str.upper, str.title])
def test_case_is_restored_for_words_and_for_unseen_names(translator, change):
    tidy = "Where did Okonkwo and I put the book?"
    assert translator.source.encode_ids(change(tidy)) == translator.source.encode_ids(tidy)


def test_a_capital_inside_a_sentence_is_kept(translator):
    assert translator.source.encode_ids("I met Rose.") != translator.source.encode_ids(
        "I met rose."
    )


def test_composed_and_decomposed_accents_are_read_alike(translator):
    assert translator.target.encode_ids("Jose\u0301") == translator.target.encode_ids("José")


@pytest.mark.parametrize(
    ("text", "unknown"), [("東京 is big 🙂", ["東京", "🙂"]), ("مرحبا Tom", ["مرحبا"])]
)
def test_other_scripts_keep_their_characters_and_are_marked_unknown(translator, text, unknown):
    pieces = decode(translator, text).source.pieces
    assert [piece.text for piece in pieces if piece.unknown] == unknown
    assert join_pieces(pieces) == text


def test_a_typed_end_token_is_ordinary_text(translator):
    pieces = translator.source.encode("a </s> <pad> b")
    assert [piece.special for piece in pieces] == [False] * (len(pieces) - 1) + [True]


@given(st.text(max_size=40) | st.text(" aİßŉ.,¿(▁\u0301\u200b´Σ", max_size=12))
def test_labels_spell_the_typed_text_and_ids_agree(text):
    for tokenizer in (load_cached("luong-en-es").source, load_cached("luong-en-es").target):
        pieces = tokenizer.encode(text)
        is_format_1 = load_cached("luong-en-es").config.format_version == 1
        assert join_pieces(pieces) == (fold_text if is_format_1 else clean_text)(text)
        assert [piece.id for piece in pieces] == tokenizer.encode_ids(text)


@pytest.mark.parametrize("text", ["10² of H₂O", "½ cup", "1.º", "می\u200cخواهم", "元気？"])
def test_cleaning_keeps_characters_that_carry_meaning(text):
    tokenizer = make_tiny_model("luong", letters=text).source
    assert join_pieces(tokenizer.encode(text)) == text
    assert UNKNOWN not in tokenizer.encode_ids(text)


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("Hello. The cat met Rose.", "hello. the cat met Rose."),
        ("Hello Tom", "hello Tom"),
        ("HELLO", "hello"),
        ('Tom said, "Hello."', 'Tom said, "hello."'),
        ("Okonkwo met the cat.", "Okonkwo met the cat."),
    ],
)
def test_a_first_word_gets_its_usual_spelling(typed, expected):
    spellings = learn_spellings(["hello", "I said hello to the cat and met Tom by a rose."])
    assert Truecaser(spellings, capitalize_first=False)(typed) == expected
