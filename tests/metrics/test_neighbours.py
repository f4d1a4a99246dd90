import math
import random
from collections import Counter

import pytest

from gigr.metrics.neighbours import NeighbourIndex


def extract_ngrams(line, order):
    words = line.lower().split()
    spans = (
        (start, start + length)
        for length in range(1, order + 1)
        for start in range(len(words) - length + 1)
    )
    return {tuple(words[start:end]) for start, end in spans}


@pytest.mark.parametrize("idf", [False, True])
@pytest.mark.parametrize("order", [1, 2, 3])
def test_index_equals_brute_force_search(order, idf):
    rng = random.Random(order)
    words = [f"{letter}{rank}" for letter in "Ww" for rank in range(40)]
    zipf_weights = 2 * [1 / (rank + 1) for rank in range(40)]
    lines = [" ".join(rng.choices(words, zipf_weights, k=rng.randint(1, 8))) for _ in range(240)]
    documents, queries = [extract_ngrams(line, order) for line in lines[:200]], lines[200:]
    document_frequency = Counter(ngram for ngrams in documents for ngram in ngrams)

    def sum_weights(ngrams):
        return sum(
            (1 + idf * math.log(201 / (1 + document_frequency[ngram]))) ** 2 for ngram in ngrams
        )

    nearest_indices = NeighbourIndex(lines[:200], queries).find_nearest(range(40), order, idf)
    for query, index in zip(queries, nearest_indices, strict=True):
        query_ngrams = extract_ngrams(query, order)
        cosines = [
            sum_weights(ngrams & query_ngrams) / math.sqrt(sum_weights(ngrams))
            for ngrams in documents
        ]
        assert cosines[index] == pytest.approx(max(cosines), rel=1e-5)


def test_index_handles_short_lines_and_unknown_glosses():
    assert NeighbourIndex(["A"], ["B"]).find_nearest(range(1), 3, True) == [0]
    assert NeighbourIndex(["A", "", "B"], ["b", "", "C"]).find_nearest(range(3), 3, True) == [
        2,
        0,
        0,
    ]
