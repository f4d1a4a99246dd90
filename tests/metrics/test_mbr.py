import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sacrebleu import sentence_chrf

from gigr.errors import GigrError
from gigr.evaluation import consensus
from gigr.mbr import compute_pairwise_chrf

CANDIDATES = ["snow in the alps", "rain in the north", "rain in the east", "fog in the north"]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.lists(st.text("ab雨 ,.]\u00a0", max_size=16), min_size=1, max_size=5))
def test_pairwise_chrf_equals_sacrebleu_sentence_chrf(texts):
    expected = [
        [sentence_chrf(hypothesis, [reference], word_order=2, beta=1).score for reference in texts]
        for hypothesis in texts
    ]
    np.testing.assert_allclose(compute_pairwise_chrf(texts), expected, atol=1e-9)


def test_consensus_selects_most_similar_candidate():
    assert consensus(CANDIDATES) == 1


def test_consensus_uses_weights():
    assert consensus(CANDIDATES, [9, 1, 1, 1]) == 0
    assert consensus(CANDIDATES, [0, 0, 0, 1]) == 3


def test_consensus_does_not_select_concatenation_of_candidates():
    assert consensus([" ".join(CANDIDATES[1:]), *CANDIDATES]) == 2


@pytest.mark.parametrize("candidates", [["a"], [""], ["", ""], ["a b", "a b"], ["ab", "cd"]])
def test_consensus_breaks_ties_by_lowest_index(candidates):
    assert consensus(candidates) == 0


@pytest.mark.parametrize("weights", [[1], [0, 0], [-0.1, -5], [1, np.nan], [1, np.inf]])
def test_consensus_rejects_invalid_weights(weights):
    with pytest.raises(GigrError, match="one value per candidate"):
        consensus(["a", "b"], weights)


def test_consensus_rejects_empty_candidates():
    with pytest.raises(GigrError, match="at least one"):
        consensus([])
