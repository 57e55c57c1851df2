import pytest
from support import load_cached

from attnviz.decoding.plan import read_source
from attnviz.trace.pieces import Piece, group_words, join_pieces

SENTENCES = ["Prof. Lee et al. (2015) show in Fig. 3 that it works.", "Work began in Jan. 2028."]


@pytest.mark.parametrize("name", ["luong-titles", "google-t5/t5-small"])
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A New Method\n" + " ".join(SENTENCES), ["A New Method", *SENTENCES]),
        ("A New Method\r\n\r\n" + " ".join(SENTENCES), ["A New Method", *SENTENCES]),
        ("It was sold in the old town of\nOslo to a man from the north of\nPeru.", None),
    ],
)
def test_sentences_end_at_headlines_and_not_at_abbreviations(name, text, expected):
    groups = read_source(load_cached(name), text).sentences
    assert [group.text for group in groups if not group.special] == (
        expected or [" ".join(text.split())]
    )


def test_japanese_pieces_group_into_phrases_and_join_without_spaces():
    texts = ["黒い", "猫", "が", "台所", "で", "寝て", "います", "。"]
    pieces = [Piece(4, text) for text in texts]
    assert [word.text for word in group_words(pieces)] == ["黒い", "猫が", "台所で", "寝ています。"]
    assert join_pieces(pieces) == "黒い猫が台所で寝ています。"
    assert [piece.axis_label for piece in pieces] == texts
