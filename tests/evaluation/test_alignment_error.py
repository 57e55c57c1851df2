from support import load_cached

from attnviz.data.corpus import Corpus, Row
from attnviz.evaluation.alignment_error import compute_alignment_error, evaluate_alignment


def test_alignment_error_pools_the_links_of_all_rows():
    found, gold = [{(0, 0), (1, 1)}, {(0, 0)}], [{(0, 0), (2, 1), (1, 2)}, {(0, 0), (1, 1)}]
    assert compute_alignment_error(found, gold) == 50


def test_attention_finds_the_links_of_a_reordered_phrase():
    row = Row(1, "I have a black cat", "Tengo un gato negro", "1-0 2-1 4-2 3-3")
    table = evaluate_alignment(load_cached("luong-en-es"), Corpus("links", (row,)))
    assert table["source words"].tolist() == ["all", "1-5"]
    assert table["alignment error"][0] <= 25
