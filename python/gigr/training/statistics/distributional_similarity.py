"""Statistics of a word's left and right neighbours: similar words, and usual preceding words."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

_MIN_OCCURRENCES = 3
_MAX_ITEMS, _MAX_CONTEXTS = 2000, 1000
_SIMILARITY_THRESHOLD = 0.55  # For the Bhattacharyya coefficient of two context distributions.
_PRECEDING_WORD_FRACTION = 0.4


class LinkOccurrence(NamedTuple):
    """One occurrence of a gloss and its aligned word, with that word's neighbours."""

    gloss_and_word: tuple[str, str]
    previous_word: str
    next_word: str
    is_previous_linked: bool  # Whether `previous_word` is aligned with another gloss.


def find_substitutes[T: Hashable](occurrences: Iterable[tuple[T, str, str]]) -> dict[T, list[T]]:
    """Map each frequent item to the items with similar contexts, such as a weekday to weekdays.

    Each of `occurrences` is (item, previous word, next word).
    """
    # A context is (0, previous word) or (1, next word).
    joint_counts = Counter(
        (item, context) for item, *neighbours in occurrences for context in enumerate(neighbours)
    )
    item_counts, context_counts = Counter[T](), Counter[tuple[int, str]]()
    for (item, context), count in joint_counts.items():
        item_counts[item] += count
        context_counts[context] += count
    items = [
        item for item, count in item_counts.most_common(_MAX_ITEMS) if count >= 2 * _MIN_OCCURRENCES
    ]
    row_by_item = {item: row for row, item in enumerate(items)}
    column_by_context = {
        context: column
        for column, (context, _) in enumerate(context_counts.most_common(_MAX_CONTEXTS))
    }
    vectors = np.zeros((len(row_by_item), len(column_by_context)), np.float32)
    for (item, context), count in joint_counts.items():
        if item in row_by_item and context in column_by_context:
            probability = count / item_counts[item]
            vectors[row_by_item[item], column_by_context[context]] = probability**0.5
    is_similar = vectors @ vectors.T > _SIMILARITY_THRESHOLD
    return {
        item: [items[index] for index in np.flatnonzero(is_similar[row])]
        for item, row in row_by_item.items()
    }


def find_preceding_words(occurrences: Sequence[LinkOccurrence]) -> dict[str, str]:
    """Map each word in `occurrences` to the unaligned word that usually precedes it, if any.

    An example is a noun's article.
    """
    word_counts = Counter(occurrence.gloss_and_word[1].casefold() for occurrence in occurrences)
    bigram_counts = Counter(
        (word.casefold(), previous_word.lower())
        for (_, word), previous_word, _, is_previous_linked in occurrences
        if previous_word.isalpha() and not is_previous_linked
    )
    return {
        word: previous_word
        for (word, previous_word), count in bigram_counts.items()
        if count > 1 and count > _PRECEDING_WORD_FRACTION * word_counts[word]
    }
