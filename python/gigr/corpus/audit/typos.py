"""Detection of likely typos: rare glosses that differ minimally from a frequent gloss."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Literal

import numpy as np
from rapidfuzz.distance import OSA, Prefix

from gigr.corpus.audit.counts import group_node_values
from gigr.parsing import GlossBatch
from gigr.text.normalization import get_unaccented_spellings, split_words

_MAX_BACKGROUND_TEXTS = 1000  # Sample size for corpus-wide word frequencies.
_MAX_TEXTS_PER_WORD = 40  # Sample size for the translations of one frequent word.
# Alphabetic scripts only: in Chinese or Korean, changing one character yields a different word.
_WORD = re.compile(r"[^\W\d_\u2e80-\U0010ffff]{3,40}")
# Excludes significant separators: those between digits, and leading or trailing ones (GO++).
_SEPARATOR = re.compile(r"(?<=[^\W_])[-_+.]+(?=[^\W\d_])|(?<=[^\W\d_])[-_+.]+(?=\d)")
_FINGERSPELLING = re.compile(r"\w([-+.]\w)+")

type EditType = Literal["case", "separator", "letter"]
type _Correction = tuple[int, str, int, EditType]  # Type id, correction, its count, edit type.


@dataclass(frozen=True)
class Typo:
    """A rare `gloss` and its `likely` correction.

    `likely_count` is the corpus frequency of the correction, or of its corrected component.
    """

    gloss: str
    count: int
    likely: str
    likely_count: int
    differs_by: EditType
    example: str  # A gloss line that contains `gloss`.


def find_typos(
    batch: GlossBatch, type_counts: Sequence[int], lines: Sequence[str], texts: Sequence[str]
) -> list[Typo]:
    """Return the likely typos in `lines`, in descending order of confidence.

    `batch` is the parse of `lines`, `type_counts` the frequency of each of its gloss types, and
    `texts` the translations of `lines`.
    """
    occurrence_index = _OccurrenceIndex(batch, texts)
    typos = {}
    corrections = chain(
        _find_letter_typos(batch, type_counts, occurrence_index),
        _find_formatting_typos(batch.glosses, type_counts),
    )
    for type_id, correction, correction_count, edit_type in corrections:
        example = lines[occurrence_index.sample_sentences([type_id])[0]]
        gloss, count = batch.glosses[type_id], type_counts[type_id]
        typos[type_id] = Typo(gloss, count, correction, correction_count, edit_type, example)
    return sorted(
        typos.values(),
        key=lambda typo: (typo.differs_by == "letter", -typo.likely_count, typo.gloss),
    )


def _is_rare(count: int, reference_count: int) -> bool:
    return count * (4 if count <= 2 else 50) <= reference_count


def _find_formatting_typos(
    glosses: Sequence[str], type_counts: Sequence[int]
) -> Iterator[_Correction]:
    """Yield corrections for rare `glosses` that differ from a frequent one in case or separator."""
    variants_by_key = defaultdict(list)
    for type_id, gloss in enumerate(glosses):
        key = gloss if _FINGERSPELLING.fullmatch(gloss) else _SEPARATOR.sub("", gloss)
        variants_by_key[key.casefold()].append(type_id)
    for type_ids in (type_ids for type_ids in variants_by_key.values() if len(type_ids) > 1):
        frequent_id = max(type_ids, key=type_counts.__getitem__)
        correction, correction_count = glosses[frequent_id], type_counts[frequent_id]
        for type_id in type_ids:
            if _is_rare(type_counts[type_id], correction_count):
                is_case_only = glosses[type_id].casefold() == correction.casefold()
                yield type_id, correction, correction_count, "case" if is_case_only else "separator"


def _find_letter_typos(
    batch: GlossBatch, type_counts: Sequence[int], occurrence_index: _OccurrenceIndex
) -> Iterator[_Correction]:
    """Yield corrections for rare components in `batch` that are one edit from a frequent one.

    Comparing components makes PAINT in any compound evidence that IX-3P-PAITN is a typo.
    """
    type_ids_by_word = defaultdict(list)
    for type_id, form_ids in enumerate(group_node_values(batch.types, batch.types.node_form)):
        for form in filter(_WORD.fullmatch, map(batch.forms.__getitem__, form_ids)):
            type_ids_by_word[form.upper()].append(type_id)
    word_counts = {
        word: sum(type_counts[type_id] for type_id in type_ids)
        for word, type_ids in type_ids_by_word.items()
    }
    # In a larger vocabulary, longer words are at edit distance 1 by chance.
    min_length = max(4, math.log(len(word_counts) + 1, 3))
    for word, correction in _find_edit_neighbors(word_counts):
        if len(correction) < 6 and word[0] != correction[0] and sorted(word) != sorted(correction):
            continue  # Short words with different initials, such as VOLL and SOLL, are distinct.
        is_confirmed = _compare_translations(word, correction, type_ids_by_word, occurrence_index)
        if _is_typing_error(word, correction, min_length, is_confirmed is None) or is_confirmed:
            for type_id in type_ids_by_word[word]:
                gloss = batch.glosses[type_id]
                replacement = correction.lower() if word.lower() in gloss else correction
                corrected_gloss = re.sub(word, replacement, gloss, flags=re.I)
                yield type_id, corrected_gloss, word_counts[correction], "letter"


def _find_edit_neighbors(word_counts: dict[str, int]) -> Iterator[tuple[str, str]]:
    """Yield each rare word in `word_counts` with its most frequent neighbor at edit distance 1."""
    # Symmetric delete search: words at distance 1 match after at most one deletion from each.
    frequent_words_by_key = defaultdict(list)
    for word, count in word_counts.items():
        if len(word) > 3 and _is_rare(1, count):
            for key in _generate_deletions(word):
                frequent_words_by_key[key].append(word)
    for word, count in word_counts.items():
        neighbors = [
            candidate
            for key in _generate_deletions(word)
            for candidate in frequent_words_by_key.get(key, ())
            if _is_rare(count, word_counts[candidate]) and OSA.distance(word, candidate) == 1
        ]
        if neighbors:
            yield word, max(sorted(neighbors), key=word_counts.__getitem__)


def _generate_deletions(word: str) -> set[str]:
    return {word[:index] + word[index + 1 :] for index in range(len(word) + 1)}


def _compare_translations(
    word: str,
    correction: str,
    type_ids_by_word: dict[str, list[int]],
    occurrence_index: _OccurrenceIndex,
) -> bool | None:
    """Return whether `word` is translated like `correction`, or None if there is no evidence."""
    word_sets = occurrence_index.sample_word_sets(type_ids_by_word[word])
    if not word_sets:
        return None
    if any(_contains_word(word, correction, word_set) for word_set in word_sets):
        return False
    if all(_contains_word(correction, word, word_set) for word_set in word_sets):
        return True
    associated_words = occurrence_index.get_associated_words(
        correction, type_ids_by_word[correction]
    )
    return all(associated_words & word_set for word_set in word_sets) if associated_words else None


def _contains_word(word: str, alternative: str, text_words: set[str]) -> bool:
    """Return whether one of `text_words` matches `word`, with any suffix, over `alternative`."""
    word_spellings = get_unaccented_spellings(word)
    alternative_spellings = get_unaccented_spellings(alternative)

    def get_common_prefix_length(spellings: set[str], text_word: str) -> int:
        return max(Prefix.similarity(spelling, text_word) for spelling in spellings)

    if word_spellings & text_words or alternative_spellings & text_words:
        return bool(word_spellings & text_words)
    return any(
        get_common_prefix_length(word_spellings, text_word)
        > max(get_common_prefix_length(alternative_spellings, text_word), len(word) // 2)
        for text_word in text_words
    )


def _is_typing_error(word: str, correction: str, min_length: float, lacks_evidence: bool) -> bool:
    """Return whether `word` differs from `correction` by a transposition or a doubled letter.

    If `lacks_evidence`, any interior edit in a word of at least `min_length` letters also counts.
    """
    undoubled_forms = {re.sub(r"(.)\1", r"\1", spelling) for spelling in (word, correction)}
    if sorted(word) == sorted(correction) or len(undoubled_forms) == 1:
        return len(correction) >= (min_length - 2 if lacks_evidence else 8)
    is_interior_edit = word[0] == correction[0] and word[-1] == correction[-1]
    # A substitution yields a valid word more often than an insertion or a deletion does.
    return (
        lacks_evidence
        and is_interior_edit
        and min(len(word), len(correction)) >= min_length + (len(word) == len(correction))
    )


class _OccurrenceIndex:
    """An inverted index from gloss types to their sentences and the words of the translations."""

    def __init__(self, batch: GlossBatch, texts: Sequence[str]) -> None:
        self._batch, self._texts = batch, texts
        self._associated_words: dict[str, set[str]] = {}

    def sample_sentences(self, type_ids: list[int]) -> list[int]:
        """Return the indices of a sample of the sentences that contain any of `type_ids`."""
        postings, offsets = self._postings
        token_indices = np.concatenate(
            [postings[offsets[type_id] : offsets[type_id + 1]] for type_id in type_ids]
        )
        sample = token_indices[:: len(token_indices) // _MAX_TEXTS_PER_WORD + 1]
        return (np.searchsorted(self._batch.sentence_ptr, sample, side="right") - 1).tolist()

    def sample_word_sets(self, type_ids: list[int]) -> list[set[str]]:
        """Return the word set of each non-empty translation in the sample for `type_ids`."""
        return [
            _extract_word_set(self._texts[index])
            for index in self.sample_sentences(type_ids)
            if self._texts[index]
        ]

    def get_associated_words(self, word: str, type_ids: list[int]) -> set[str]:
        """Return the text words that strongly co-occur with `type_ids`, cached under `word`."""
        if word not in self._associated_words:
            frequencies = _compute_document_frequencies(self.sample_word_sets(type_ids))
            self._associated_words[word] = {
                text_word
                for text_word, frequency in frequencies.items()
                if frequency >= max(0.25, 4 * self._background_frequencies.get(text_word, 0))
            }
        return self._associated_words[word]

    @cached_property
    def _background_frequencies(self) -> dict[str, float]:
        sample = self._texts[:: len(self._texts) // _MAX_BACKGROUND_TEXTS + 1]
        return _compute_document_frequencies(list(map(_extract_word_set, sample)))

    @cached_property
    def _postings(self) -> tuple[np.ndarray, list[int]]:
        """The token indices of each gloss type, in CSR format."""
        type_ids = self._batch.gloss_type
        return np.argsort(type_ids, kind="stable"), [0, *np.cumsum(np.bincount(type_ids)).tolist()]


def _extract_word_set(text: str) -> set[str]:
    return {word for spelling in get_unaccented_spellings(text) for word in split_words(spelling)}


def _compute_document_frequencies(word_sets: list[set[str]]) -> dict[str, float]:
    counts = Counter(word for word_set in word_sets for word in word_set)
    return {word: count / len(word_sets) for word, count in counts.items()}
