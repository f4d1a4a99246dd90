"""Minimum Bayes risk (MBR) selection among candidate translations."""

import re
import string
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gigr._native import count_shared_ngrams
from gigr.errors import GigrError

_CHARACTER_NGRAM_ORDER, _WORD_NGRAM_ORDER = 6, 2
# chrF++ splits one punctuation mark off the end of a word or, if there is none, off its start.
_PUNCTUATION = f"[{re.escape(string.punctuation)}]"
_WORD_PATTERN = re.compile(rf"(\S+)({_PUNCTUATION})(?!\S)|({_PUNCTUATION})?(\S+)")


def consensus(
    candidates: Sequence[str],
    weights: Sequence[float] | None = None,
    among: Sequence[int] | None = None,
) -> int:
    """Return the index of the candidate with the highest mean chrF++ against all `candidates`.

    Ties go to the lowest index.

    Args:
        candidates: The translations to select from, which are also the pseudo-references.
        weights: The unnormalized probability of each candidate. The default is uniform.
        among: The indices that may be selected. The default is all.
    """
    if len(candidates) == 0:
        raise GigrError("candidates is empty: consensus requires at least one candidate")
    if weights is not None and not (
        len(weights) == len(candidates) and min(weights) >= 0 and 0 < sum(weights) < np.inf
    ):
        raise GigrError(
            f"weights must have one value per candidate ({len(candidates)}), all finite and "
            f"non-negative and not all 0, got {weights}"
        )
    utilities = np.average(compute_pairwise_chrf(candidates), axis=1, weights=weights)
    if among is not None:
        utilities[np.setdiff1d(range(len(utilities)), among)] = -1
    # The relative tolerance prevents rounding errors from breaking ties.
    return int(np.argmax(utilities >= utilities.max() * (1 - 1e-12)))


def compute_pairwise_chrf(texts: Sequence[str]) -> NDArray[np.float64]:
    """Return sacreBLEU's sentence chrF++ for every pair of `texts`, as [hypothesis, reference].

    Beta is 1. The default of 2 weights recall higher, which would select the longest candidate.
    """
    words = [
        [word for groups in _WORD_PATTERN.findall(text) for word in groups if word]
        for text in texts
    ]
    matches = count_shared_ngrams(words, _CHARACTER_NGRAM_ORDER, _WORD_NGRAM_ORDER)
    matches = matches.reshape(-1, len(texts), len(texts))  # [order, hypothesis, reference]
    ngram_counts = np.maximum(matches.diagonal(axis1=1, axis2=2), 1)
    has_ngrams = matches.diagonal(axis1=1, axis2=2) > 0
    order_counts = np.maximum((has_ngrams[:, :, None] & has_ngrams[:, None, :]).sum(axis=0), 1)
    precision = (matches / ngram_counts[:, :, None]).sum(axis=0) / order_counts
    recall = precision.T
    return 200 * precision * recall / np.maximum(precision + recall, 1e-16)
