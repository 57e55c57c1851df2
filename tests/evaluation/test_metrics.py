import pytest
import sacrebleu
from rouge_score.rouge_scorer import RougeScorer

from attnviz.evaluation.metrics import score_texts
from attnviz.models.hub.samples import ARTICLE, CALIBRATION_SENTENCES


@pytest.mark.parametrize(
    "text",
    [
        "Er sagte „ja“ – und ging.",
        "猫在厨房里睡觉。",
        "猫は 台所で寝ている。",
        "แมวนอนในครัว",
        "बिल्ली रसोई में सोती है।",
        "Погибли люди",
    ],
)
def test_a_perfect_output_scores_100_in_every_script(text):
    figures = score_texts([text], [text], "bleu", "chrf", "rouge", "exact")
    assert list(figures.values()) == pytest.approx([100] * 6)


def test_an_output_and_its_reference_are_cleaned_alike():
    assert score_texts(['Er sagte "ja" - und ging.'], ["Er sagte „ja“ – und ging."], "exact") == {
        "exact": 100
    }


def test_bleu_uses_the_tokenizer_for_the_script():
    outputs, references = ["猫在厨房里吃饭。"], ["猫在厨房里睡觉。"]
    expected = sacrebleu.corpus_bleu(outputs, [references], tokenize="zh").score
    assert 40 < score_texts(outputs, references, "bleu")["BLEU"] == pytest.approx(expected)


def test_rouge_counts_words_of_other_scripts():
    figures = score_texts(["Погибли 12 человек"], ["Открыто 12 библиотек"], "rouge")
    assert figures["ROUGE-1"] == pytest.approx(100 / 3)


def test_english_scores_equal_the_libraries_defaults():
    output = ARTICLE[100:400] + CALIBRATION_SENTENCES[0]
    figures = score_texts([output], [ARTICLE], "bleu", "rouge")
    rouge = RougeScorer(["rouge2"], use_stemmer=True).score(ARTICLE, output)["rouge2"]
    assert figures["ROUGE-2"] == pytest.approx(100 * rouge.fmeasure)
    assert figures["BLEU"] == pytest.approx(sacrebleu.corpus_bleu([output], [[ARTICLE]]).score)


def test_rouge_is_stemmed_f1():
    figures = score_texts(["cats sleep"], ["the cat sleeps here"], "rouge")
    assert figures["ROUGE-1"] == pytest.approx(100 * 2 / 3)
    assert figures["ROUGE-2"] == pytest.approx(50)
