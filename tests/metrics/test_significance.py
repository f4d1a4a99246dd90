import random

import pytest

from gigr.evaluation import System, compare, score
from gigr.metrics.scores import SentenceStatistics
from gigr.metrics.significance import Bootstrap


def compute_p_values(first, second, references):
    systems = [System("first", first), System("second", second)]
    return compare(systems, references, "13a").systems[1].p_values


def test_intervals_equal_sacrebleu_command_output(references, corrupt_lines, run_sacrebleu):
    hypotheses = corrupt_lines(references, 0.3, seed=1)
    (result,) = compare([System("a", hypotheses)], references, "13a").systems
    expected_scores = run_sacrebleu(hypotheses, references, "--confidence")
    for metric, expected in zip(("BLEU-4", "chrF++"), expected_scores, strict=True):
        low, high = result.intervals[metric]
        assert low < result.scores[metric].value < high
        assert (high - low) / 2 == pytest.approx(expected["confidence_var"], abs=1e-4)


def test_identical_systems_have_p_value_of_one(references, corrupt_lines):
    hypotheses = corrupt_lines(references, 0.3, seed=1)
    assert set(compute_p_values(hypotheses, list(hypotheses), references).values()) == {1.0}


def test_one_changed_sentence_is_not_significant(references, corrupt_lines):
    hypotheses = corrupt_lines(references, 0.3, seed=1)
    assert min(compute_p_values(hypotheses, ["", *hypotheses[1:]], references).values()) > 0.2


def test_p_values_are_symmetric(references, corrupt_lines):
    better, worse = corrupt_lines(references, 0.2, seed=1), corrupt_lines(references, 0.4, seed=2)
    assert compute_p_values(better, worse, references) == compute_p_values(
        worse, better, references
    )
    assert max(compute_p_values(better, worse, references).values()) < 0.002


def test_paired_test_detects_difference_within_confidence_interval(references, corrupt_lines):
    first = corrupt_lines(references, 0.3, seed=1)
    second = corrupt_lines(first, 0.015, seed=2)
    first_result, second_result = compare(
        [System("a", first), System("b", second)], references, "13a"
    ).systems
    assert first_result.intervals["BLEU-4"][0] < second_result.scores["BLEU-4"].value
    assert second_result.p_values["BLEU-4"] < 0.01


def test_each_metric_has_separate_p_value(references):
    sample_words = random.Random(0).sample
    shuffled_lines = [
        " ".join(sample_words(words, len(words))) for words in map(str.split, references)
    ]
    p_values = compute_p_values(references, shuffled_lines, references)
    assert p_values["BLEU-1"] == 1.0
    assert p_values["BLEU-2"] < 0.002


def test_unseen_scores_equal_scores_of_subset(references, corrupt_lines):
    hypotheses = corrupt_lines(references, 0.3, seed=1)
    comparison = compare([System("a", hypotheses)], references, "13a", range(0, 300, 3))
    assert comparison.unseen_sentences == 100
    assert comparison.systems[0].unseen_scores == score(hypotheses[::3], references[::3], "13a")


def test_seed_variance_reduces_significance(references, corrupt_lines):
    def build_bootstrap(*probabilities):
        hypotheses_by_seed = (
            corrupt_lines(references, probability, seed)
            for seed, probability in enumerate(probabilities)
        )
        return Bootstrap(
            *(
                SentenceStatistics(hypotheses, references, "13a")
                for hypotheses in hypotheses_by_seed
            )
        )

    baseline = build_bootstrap(0.2, 0.2, 0.2)
    assert build_bootstrap(0.3, 0.3, 0.3).compute_p_values(baseline)["BLEU-4"] < 0.02
    assert build_bootstrap(0.25, 0.3, 0.7).compute_p_values(baseline)["BLEU-4"] > 0.1
