import re
from random import Random

from attnviz.training.augment import Augmenter
from attnviz.training.recipe import Augmentation


def augment(pairs, settings, random):
    return Augmenter(pairs, settings, str).augment(pairs, random)


def test_augmentation_is_off_unless_asked_for():
    pairs = [("Tom has 2 cats.", "Tom tiene 2 gatos."), ("Go.", "Ve.")]
    assert sorted(augment(pairs, Augmentation(), Random(0))) == sorted(pairs)


def test_joined_statements_can_become_clauses():
    probabilities = Augmentation(join=1, connectives={" and ": " y "})
    pairs = [("We see Tom.", "Vemos a Tom."), ("Tom runs.", "Tom corre.")]
    assert {pair for seed in range(40) for pair in augment(pairs, probabilities, Random(seed))} == {
        ("We see Tom. Tom runs.", "Vemos a Tom. Tom corre."),
        ("We see Tom and Tom runs.", "Vemos a Tom y Tom corre."),
        ("Tom runs. We see Tom.", "Tom corre. Vemos a Tom."),
        ("Tom runs and we see Tom.", "Tom corre y vemos a Tom."),
    }


def test_names_and_numbers_change_alike_on_both_sides():
    probabilities = Augmentation(names=1, numbers=1, number_words={"two": "dos"})
    varied = augment([("Tom has two cats", "Tom tiene dos gatos")] * 20, probabilities, Random(0))
    assert len(set(varied)) > 30
    for source, target in varied:
        english = target.replace(" tiene ", " has ").replace(" dos ", " two ")
        assert source == english.replace(" gatos", " cats")


def test_names_and_numbers_are_found_in_japanese_text():
    settings = Augmentation(names=1, numbers=1, name_words={"Tom": "トム"})
    pairs = augment([("Tom has 2 cats.", "トムは猫を2匹飼っている。")] * 20, settings, Random(0))
    assert len(set(pairs)) > 30
    for source, target in pairs:
        name, number = re.fullmatch(r"(.*) has (.*) cats\.", source).groups()
        assert target == f"{name}は猫を{number}匹飼っている。"


def test_japanese_sentences_are_joined_without_a_space():
    assert augment([("Go.", "行け。")] * 2, Augmentation(join=1), Random(0)) == [
        ("Go. Go.", "行け。行け。")
    ]


def test_a_word_becomes_a_sentence_and_gets_its_other_spelling():
    settings = Augmentation(
        variants=1, variant_words={"gray": "grey"}, punctuate=1, templates=[("{}!", "¡{}!")]
    )
    pairs = augment([("gray", "gris"), ("it is grey.", "Es gris.")], settings, Random(0))
    assert sorted(pairs) == [("grey!", "¡Gris!"), ("it is gray.", "Es gris.")]
