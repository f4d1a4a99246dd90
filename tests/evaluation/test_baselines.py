import pytest

from gigr.corpus import Corpus, Split
from gigr.evaluation.baselines import (
    build_copy_baseline,
    build_retrieval_baseline,
    build_reverse_copy_baseline,
)

LINE = "X-WE BE DESC-NOT WELL-KNOWN HERE"
EMPTY_SPLIT = Split([], [])


@pytest.mark.parametrize(
    ("dev_text", "expected"),
    [
        ("we be not well known here", "they like ice cream"),
        ("We be not well-known here", "They like ice-cream"),
        ("we be not wellknown here", "they like icecream"),
        (LINE, "X-THEY LIKE ICE-CREAM"),
    ],
)
def test_copy_baseline_selects_format_on_dev(dev_text, expected):
    dev = Split([LINE], [dev_text])
    system = build_copy_baseline(
        Corpus("toy", dev, dev, EMPTY_SPLIT), ["X-THEY LIKE ICE-CREAM", ""], "13a"
    )
    assert system.hypotheses == [expected, ""]


def test_retrieval_baseline_selects_ngram_order_on_dev():
    texts = ["the dog bites the man", "the man bites the dog", "it will rain all day"]
    train = Split(["DOG BITE MAN", "MAN BITE DOG", "RAIN"], texts)
    dev = Split(["NOW MAN BITE DOG"], [texts[1]])
    lines = ["rain today", "OLD MAN BITE DOG", "DOG BITE"]
    system = build_retrieval_baseline(Corpus("toy", train, dev, EMPTY_SPLIT), lines, "13a")
    assert system.hypotheses == [texts[2], texts[1], texts[0]]
    assert system.settings == "gloss n-grams up to 2, unweighted"


@pytest.mark.parametrize(
    ("dev_glosses", "expected"),
    [
        ("WE ARE NOT HERE", "DO THEY LIKE ICE-CREAM"),
        ("WE ARE NOT HERE .", "DO THEY LIKE ICE-CREAM ?"),
        ("we are not here", "do they like ice-cream"),
    ],
)
def test_reverse_copy_baseline_selects_format_on_dev(dev_glosses, expected):
    dev = Split(["We are not here."], [dev_glosses])
    corpus = Corpus("toy", dev, dev, EMPTY_SPLIT)
    assert build_reverse_copy_baseline(
        corpus, ["Do they like ice-cream?", ""], "13a"
    ).hypotheses == [expected, ""]


def test_reverse_retrieval_baseline_supports_script_without_spaces():
    train = Split(["今天很热。", "明天会下雨。"], ["TODAY HOT", "TOMORROW RAIN"])
    system = build_retrieval_baseline(
        Corpus("toy", train, train, EMPTY_SPLIT), ["会下雨吗"], "13a", True
    )
    assert system.hypotheses == ["TOMORROW RAIN"]


def test_overlap_requires_matching_source_and_target():
    train = Split(["RAIN", "SNOW"], ["it rains", "it snows"])
    test = Split(["rain", "RAIN", "SUN", "SNOW"], ["It rains", "it snows", "it rains", "it snows"])
    assert test.compute_overlap_mask(train).tolist() == [True, False, False, True]
