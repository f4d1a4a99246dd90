"""Gloss-to-word alignment: IBM Model 1, trained in both directions with agreement."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gigr.parsing.ragged import IntArray, Ragged, get_positions, get_row_indices, get_row_starts

_EM_ITERATIONS = 8
_NULL_WEIGHT = 0.02  # The weight of aligning to the null token.
_DIAGONAL_TENSION = 2.0  # The strength of the prior for links between similar relative positions.
_MIN_CONFIDENT_POSTERIOR = 0.6


class Links(NamedTuple):
    """Candidate links: one entry per combination of a gloss and a word in the same pair.

    `gloss_index` and `word_index` index the flattened tokens of all pairs.
    """

    gloss_index: IntArray
    word_index: IntArray
    type_pair_id: IntArray  # Equal for links with the same gloss type and word type.
    is_confident: NDArray[np.bool_]


def align_words(lines: Sequence[Sequence[str]], texts: Sequence[Sequence[str]]) -> list[list[int]]:
    """Return, for each gloss of `lines`, the position of its aligned word in `texts`, or -1.

    Both arguments are tokenized. Only confident links are used.
    """
    glosses, words = (
        build_vocabulary([*map(str.casefold, tokens)] for tokens in side)[1]
        for side in (lines, texts)
    )
    links, aligned_positions = compute_links(glosses, words), np.full(len(glosses.values), -1)
    aligned_positions[links.gloss_index[links.is_confident]] = get_positions(words.lengths)[
        links.word_index[links.is_confident]
    ]
    return [row.tolist() for row in np.split(aligned_positions, np.cumsum(glosses.lengths)[:-1])]


def compute_links(glosses: Ragged, words: Ragged) -> Links:
    """Run EM on the parallel rows of token ids in `glosses` and `words`, and return all links."""
    link_counts = glosses.lengths * words.lengths
    pair_index = get_row_indices(link_counts)
    row, column = np.divmod(get_positions(link_counts), words.lengths[pair_index])
    gloss_index = get_row_starts(glosses.lengths)[pair_index] + row
    word_index = get_row_starts(words.lengths)[pair_index] + column
    offset = (row + 0.5) / glosses.lengths[pair_index] - (column + 0.5) / words.lengths[pair_index]
    prior = np.exp(-_DIAGONAL_TENSION * np.abs(offset, dtype=np.float32))
    word_type_count = words.values.max(initial=0) + 1
    type_pairs, type_pair_id = np.unique(
        glosses.values[gloss_index] * word_type_count + words.values[word_index],
        return_inverse=True,
    )
    gloss_type, word_type = np.divmod(type_pairs, word_type_count)

    weight = np.ones(len(type_pair_id), np.float32)
    for _ in range(_EM_ITERATIONS):
        counts = np.bincount(type_pair_id, weight)
        forward = _compute_posterior(
            prior * _compute_conditional(counts, gloss_type)[type_pair_id], word_index
        )
        backward = _compute_posterior(
            prior * _compute_conditional(counts, word_type)[type_pair_id], gloss_index
        )
        weight = np.sqrt(forward * backward) + 1e-9
    # The forward threshold is halved because two glosses may align to one compound word.
    is_confident = (backward > _MIN_CONFIDENT_POSTERIOR) & (forward > _MIN_CONFIDENT_POSTERIOR / 2)
    return Links(gloss_index, word_index, type_pair_id, is_confident)


def build_vocabulary(rows: Iterable[Iterable[str]]) -> tuple[list[str], Ragged]:
    """Return the distinct tokens of `rows`, and each row as indices into that list."""
    token_ids: dict[str, int] = defaultdict(count().__next__)
    encoded_rows = Ragged.from_rows([[*map(token_ids.__getitem__, row)] for row in rows])
    return list(token_ids), encoded_rows


def _compute_conditional(counts: np.ndarray, condition_ids: IntArray) -> np.ndarray:
    return (counts / np.bincount(condition_ids, counts)[condition_ids]).astype(np.float32)


def _compute_posterior(likelihood: np.ndarray, token_index: IntArray) -> np.ndarray:
    normalizers = (np.bincount(token_index, likelihood) + _NULL_WEIGHT).astype(np.float32)
    return likelihood / normalizers[token_index]
