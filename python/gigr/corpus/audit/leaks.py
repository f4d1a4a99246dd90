"""Detection of data leakage: pairs, gloss lines and texts that occur in two splits."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from gigr.corpus.audit.counts import MAX_EXAMPLES
from gigr.corpus.data import Split
from gigr.corpus.splits import combine_hashes, hash_lines

type SplitHashes = NDArray[np.int64]
"""Shape [3, pair count]: the hashes of a split's pairs, gloss lines and texts."""


@dataclass(frozen=True)
class Leak:
    """The number of pairs of `split` that match in `other`: exactly, by gloss line, and by text."""

    split: str
    other: str
    pairs: int
    gloss_lines: int
    texts: int
    examples: list[tuple[str, str]]


def hash_split(split: Split) -> SplitHashes:
    """Return the case-insensitive hashes of the pairs, gloss lines and texts of `split`."""
    gloss_hashes, text_hashes = hash_lines(split.glosses), hash_lines(split.texts)
    return np.stack([combine_hashes(gloss_hashes, text_hashes), gloss_hashes, text_hashes])


def _compute_membership_mask(
    values: NDArray[np.int64], reference_values: NDArray[np.int64]
) -> NDArray[np.bool_]:
    """Return `np.isin(values, reference_values)`, several times faster on a large corpus.

    It uses binary search instead of a hash table.
    """
    sorted_values = np.sort(reference_values)
    return sorted_values.take(np.searchsorted(sorted_values, values), mode="clip") == values


def find_leaks(splits: dict[str, Split], hashes: dict[str, SplitHashes]) -> list[Leak]:
    """Return a `Leak` for each combination of two `splits`, given their `hashes` by name."""
    leaks = []
    for other_name, name in combinations(splits, 2):
        pair_mask, gloss_mask, text_mask = map(
            _compute_membership_mask, hashes[name], hashes[other_name], strict=True
        )
        split = splits[name]
        if "" in split.texts:  # Two empty texts do not count as a match.
            has_text = np.array(split.texts, object) != ""
            pair_mask, text_mask = pair_mask & has_text, text_mask & has_text
        leaked_pairs = Counter(
            (split.glosses[index], split.texts[index]) for index in np.flatnonzero(pair_mask)
        )
        examples = [pair for pair, _ in leaked_pairs.most_common(MAX_EXAMPLES)]
        match_counts = int(pair_mask.sum()), int(gloss_mask.sum()), int(text_mask.sum())
        leaks.append(Leak(name, other_name, *match_counts, examples))
    return leaks
