"""Learn a model's vocabulary from its corpus, or extend an existing one."""

import io
import string
from collections.abc import Sequence

from sentencepiece import SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]

from attnviz.data.corpus import Pair
from attnviz.models.tokenizer import (
    END,
    PAD,
    START,
    UNKNOWN,
    get_text_prefixes,
    has_dummy_prefix,
    make_normalizers,
)
from attnviz.text.casing import learn_spellings
from attnviz.text.normalization import clean_text
from attnviz.text.scripts import split_phrases
from attnviz.training.augment import RARE_LETTERS
from attnviz.training.recipe import Recipe

CHARACTERS_PER_PIECE = 100  # of corpus, so that a small one still sees each piece often
MAX_CHARACTERS = 40_000_000  # a larger corpus is sampled


def collect_spellings(pairs: Sequence[Pair], recipe: Recipe) -> list[str]:
    """The source's usual spellings, if the model's normalization uses them."""
    if not recipe.model.has_spellings:
        return []
    variants = [word for pair in recipe.augmentation.variant_words.items() for word in pair]
    return learn_spellings([*(source for source, _ in pairs), *variants * 3])


def learn_vocabulary(pairs: Sequence[Pair], recipe: Recipe, spellings: Sequence[str] = ()) -> bytes:
    """A SentencePiece model. Both sides share it, so a name can be copied piece by piece."""
    config = recipe.model
    sides = enumerate(
        zip(get_text_prefixes(config), make_normalizers(config, spellings), strict=True)
    )
    characters = sum(len(source) + len(target) for source, target in pairs)
    sample = pairs[:: 1 + characters // MAX_CHARACTERS]
    texts = [
        prefix + read(clean_text(pair[side])) for side, (prefix, read) in sides for pair in sample
    ]
    required = ""
    if recipe.augmentation.names or recipe.augmentation.numbers:
        required = string.ascii_letters + string.digits + RARE_LETTERS + RARE_LETTERS.upper()
        texts.append(required)
    whole = "".join(texts)
    size = min(config.network.vocab, len(whole) // CHARACTERS_PER_PIECE)
    written = io.BytesIO()
    SentencePieceTrainer.train(
        # A piece that spanned two Japanese phrases would merge their rows in the word view.
        sentence_iterator=(phrase for text in texts for phrase in split_phrases(text)),
        model_writer=written,
        model_type="unigram" if config.unit == "subword" else "char",
        add_dummy_prefix=has_dummy_prefix(config),
        remove_extra_whitespaces=not any(get_text_prefixes(config)),
        vocab_size=max(size, len(set(whole)) + 16),
        hard_vocab_limit=False,
        character_coverage=recipe.character_coverage,
        required_chars=required,
        max_sentence_length=2**16,
        normalization_rule_name="identity",
        split_digits=True,
        pad_id=PAD,
        unk_id=UNKNOWN,
        bos_id=START,
        eos_id=END,
        minloglevel=2,
    )
    return written.getvalue()


def count_pieces(vocabulary: bytes) -> int:
    return len(ModelProto.FromString(vocabulary).pieces)


def extend_vocabulary(base: bytes, learned: bytes, size: int) -> bytes:
    """`base` with its ids unchanged, then every character of `learned` that it lacks, then the
    most probable other pieces, up to `size` pieces in all.

    If only characters are added, `base` keeps its scores, and so splits known text as before.
    """
    extended, candidates = ModelProto.FromString(base), ModelProto.FromString(learned).pieces
    known = {piece.piece for piece in extended.pieces}
    missing = [piece for piece in candidates if piece.piece not in known]
    characters = [piece for piece in missing if len(piece.piece) == 1]
    free_count = max(0, size - len(known) - len(characters))
    longer = sorted((p for p in missing if len(p.piece) > 1), key=lambda p: -p.score)[:free_count]
    if longer:
        scores = {piece.piece: piece.score for piece in candidates}
        lowest = min(scores.values())
        for piece in extended.pieces:
            piece.score = scores.get(piece.piece, lowest)
    extended.pieces.extend([*characters, *longer])
    return bytes(extended.SerializeToString())
