from itertools import accumulate, product

from sentencepiece import SentencePieceProcessor
from support import NETWORKS, make_recipe

from attnviz.training.vocabulary import learn_vocabulary


def test_no_piece_spans_two_japanese_phrases():
    phrases = [("私は", "彼は"), ("図書館へ", "学校へ"), ("行った。", "来ました。")]
    pairs = [(f"row {n}", "".join(parts)) for n in range(300) for parts in product(*phrases)]
    recipe = make_recipe(NETWORKS["luong"], unit="subword", languages=["en", "ja"])
    processor = SentencePieceProcessor(model_proto=learn_vocabulary(pairs, recipe))
    pieces = processor.encode("私は図書館へ行った。", out_type=str)
    assert len(pieces) < 10
    assert {"私は", "私は図書館へ"} <= set(accumulate(pieces))
