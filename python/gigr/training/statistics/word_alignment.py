"""Links words to gloss forms by alignment, co-occurrence and spelling, in any language."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from gigr.corpus.alignment import build_vocabulary, compute_links
from gigr.parsing.ragged import IntArray, Ragged, get_row_indices
from gigr.text.normalization import get_unaccented_spellings

# The relations of a word to a form, as `crates/engine/src/coverage/table.rs` defines them.
WHOLE, HALF, IMPLIED = "=", "+", "~"

type WordLinks = dict[str, dict[str, str]]
"""The relation by word and form. Each word's most frequently aligned form comes first."""
type Mask = NDArray[np.bool_]

_MIN_PAIR_COUNT = 2  # Excludes from the table every word that occurs in only one pair.
_MIN_STEM_LENGTH = 3


def learn_word_links(form_lines: Iterable[list[str]], word_lines: Iterable[list[str]]) -> WordLinks:
    """Return the links between the forms in `form_lines` and the words in parallel `word_lines`."""
    counts = _CooccurrenceCounts(form_lines, word_lines)
    is_linked = counts.find_aligned_cells()
    is_linked |= counts.find_spelling_cells(is_linked)
    is_linked |= counts.find_residual_cells(is_linked)
    masks = {
        WHOLE: is_linked,
        HALF: counts.find_compound_cells(is_linked),
        IMPLIED: counts.find_implied_cells(is_linked),
    }
    links: WordLinks = defaultdict(dict)
    for relation, mask in masks.items():
        cells = np.flatnonzero(mask).tolist()
        for cell in sorted(cells, key=lambda cell: -counts.alignment_counts[cell]):
            form, word = counts.get_form_and_word(cell)
            links[word][form] = relation
    stems = {
        form for relations in links.values() for form in relations if len(form) >= _MIN_STEM_LENGTH
    }
    # For example, NORD is half of "nordosten" if NORDOST and OST are forms too.
    for word, relations in links.items():
        matching_forms = [
            form
            for form in relations
            if relations[form] != IMPLIED and is_spelling_match(form, word)
        ]
        for form in matching_forms:
            if any(
                form in compound and compound.replace(form, "") in stems
                for compound in matching_forms
            ):
                relations[form] = HALF
    return links


def is_spelling_match(form: str, word: str) -> bool:
    """Return whether `word` contains `form`, ignoring accents and a long form's last letter."""
    if len(form) < _MIN_STEM_LENGTH:
        return form == word
    stems = (
        spelling if len(spelling) <= _MIN_STEM_LENGTH + 1 else spelling[:-1]
        for spelling in get_unaccented_spellings(form)
    )
    return any(stem in spelling for stem in stems for spelling in get_unaccented_spellings(word))


class _CooccurrenceCounts:
    """Sentence pair counts for each nonzero cell of the form-by-word co-occurrence matrix.

    Each `find_*` method returns a mask over the cells, for one kind of evidence. Its parameter
    `is_linked` is the mask of the cells that are linked already.
    """

    def __init__(self, form_lines: Iterable[list[str]], word_lines: Iterable[list[str]]) -> None:
        self._form_vocabulary, self._form_tokens = build_vocabulary(form_lines)
        self._word_vocabulary, self._word_tokens = build_vocabulary(word_lines)
        links = compute_links(self._form_tokens, self._word_tokens)
        self._pair_count, self._cell_count = len(self._form_tokens), links.type_pair_id.max() + 1
        # [cells]
        self._form_ids, self._word_ids = np.zeros((2, self._cell_count), np.int64)
        self._form_ids[links.type_pair_id] = self._form_tokens.values[links.gloss_index]
        self._word_ids[links.type_pair_id] = self._word_tokens.values[links.word_index]
        self.alignment_counts = np.bincount(
            links.type_pair_id[links.is_confident], minlength=self._cell_count
        )
        # [tokens]. The remaining counts include each form and word at most once per pair.
        self._is_first_form = _mark_first_occurrences(self._form_tokens)
        self._is_first_word = _mark_first_occurrences(self._word_tokens)
        # [co-occurrences]
        is_counted = self._is_first_form[links.gloss_index] & self._is_first_word[links.word_index]
        self._form_indices = links.gloss_index[is_counted]
        self._word_indices = links.word_index[is_counted]
        self._cells = links.type_pair_id[is_counted]
        # [cells]
        self._joint_counts = np.bincount(self._cells)
        self._form_counts = self._count_forms(self._is_first_form)
        self._word_counts = self._count_words(self._is_first_word)
        self._min_counts = np.minimum(self._form_counts, self._word_counts)
        self._is_frequent = self._min_counts >= _MIN_PAIR_COUNT
        self._lift = self._joint_counts * self._pair_count / (self._form_counts * self._word_counts)

    def get_form_and_word(self, cell: int) -> tuple[str, str]:
        """Return the form and the word of `cell`."""
        form_id, word_id = self._form_ids[cell], self._word_ids[cell]
        return self._form_vocabulary[form_id], self._word_vocabulary[word_id]

    def find_aligned_cells(self) -> Mask:
        """Select the cells aligned in at least a quarter of the word's or the form's pairs."""
        is_aligned = 4 * self.alignment_counts >= self._min_counts
        is_aligned &= self.alignment_counts >= _MIN_PAIR_COUNT
        return is_aligned & self._is_frequent & (self._lift > 1.2)

    def find_spelling_cells(self, is_linked: Mask) -> Mask:
        """Select identical spellings, and similar spellings that co-occur frequently.

        The frequency is relative to all pairs, or to those where the word has no linked form.
        """
        is_unlinked_word = self._count_linked_forms(is_linked) == 0
        unlinked_joint_counts = self._count_cooccurrences(is_unlinked_word[self._word_indices])
        unlinked_word_counts = self._count_words(self._is_first_word & is_unlinked_word)
        is_associated = 2 * self._joint_counts >= self._min_counts
        is_associated |= unlinked_joint_counts >= np.maximum(0.3 * unlinked_word_counts, 2)
        form_id_by_spelling = {
            spelling: form_id
            for form_id, form in enumerate(self._form_vocabulary)
            for spelling in get_unaccented_spellings(form)
        }
        identical_form_ids = [
            max(
                form_id_by_spelling.get(spelling, -1) for spelling in get_unaccented_spellings(word)
            )
            for word in self._word_vocabulary
        ]
        mask = (np.array(identical_form_ids)[self._word_ids] == self._form_ids) & self._is_frequent
        is_candidate = is_associated & self._is_frequent & (self._lift >= 2) & ~is_linked
        for cell in np.flatnonzero(is_candidate).tolist():
            mask[cell] = is_spelling_match(*self.get_form_and_word(cell))
        return mask

    def find_residual_cells(self, is_linked: Mask) -> Mask:
        """Select a usually expressed form and a word that often co-occur with both unlinked."""
        is_unlinked_word = self._is_first_word & (self._count_linked_forms(is_linked) == 0)
        is_unlinked_form = self._is_first_form.copy()
        is_unlinked_form[self._form_indices[is_linked[self._cells]]] = False
        joint_counts = self._count_cooccurrences(
            is_unlinked_word[self._word_indices] & is_unlinked_form[self._form_indices]
        )
        word_counts = self._count_words(is_unlinked_word)
        form_counts = self._count_forms(is_unlinked_form)
        is_associated = joint_counts >= np.maximum.reduce(
            [0.4 * word_counts, 0.08 * form_counts, 0.4 * self._joint_counts]
        )
        has_high_lift = joint_counts * self._pair_count >= 5 * word_counts * form_counts
        has_high_lift &= self._lift >= 1.5
        is_usually_expressed = form_counts < 0.6 * self._form_counts
        return (
            is_associated & has_high_lift & (joint_counts > _MIN_PAIR_COUNT) & is_usually_expressed
        )

    def find_compound_cells(self, is_linked: Mask) -> Mask:
        """Select the linked cells whose form rarely has the word without another of its forms."""
        has_single_form = self._count_linked_forms(is_linked) == 1
        single_counts = self._count_cooccurrences(has_single_form[self._word_indices])
        mask = is_linked & (single_counts < 0.1 * self._form_counts)
        mask &= single_counts <= 0.6 * self._joint_counts
        mask &= self._joint_counts - single_counts >= _MIN_PAIR_COUNT
        forms_per_word = np.bincount(self._word_ids[mask], minlength=len(self._word_vocabulary))
        return mask & (forms_per_word > 1)[self._word_ids]

    def find_implied_cells(self, is_linked: Mask) -> Mask:
        """Select the cells whose form predicts an unsigned word, as a number predicts "degrees"."""
        is_unlinked_word = self._count_linked_forms(is_linked) == 0
        unsigned_counts = self._count_cooccurrences(is_unlinked_word[self._word_indices])
        eligible_counts = self._form_counts - self._joint_counts + unsigned_counts
        is_associated = unsigned_counts >= np.maximum(0.4 * eligible_counts, 6)
        return is_associated & (self._lift >= 2) & ~is_linked

    def _count_linked_forms(self, is_linked: Mask) -> IntArray:
        """Return, for each word token, the number of forms in its pair that are linked to it."""
        linked_word_indices = self._word_indices[is_linked[self._cells]]
        return np.bincount(linked_word_indices, minlength=len(self._word_tokens.values))

    def _count_cooccurrences(self, mask: Mask) -> IntArray:
        """Return, for each cell, the number of its co-occurrences that `mask` selects."""
        return np.bincount(self._cells[mask], minlength=self._cell_count)

    def _count_forms(self, mask: Mask) -> IntArray:
        """Return, for each cell, the number of its form's tokens that `mask` selects."""
        counts = np.bincount(self._form_tokens.values[mask], minlength=len(self._form_vocabulary))
        return counts[self._form_ids]

    def _count_words(self, mask: Mask) -> IntArray:
        """Return, for each cell, the number of its word's tokens that `mask` selects."""
        counts = np.bincount(self._word_tokens.values[mask], minlength=len(self._word_vocabulary))
        return counts[self._word_ids]


def _mark_first_occurrences(rows: Ragged) -> Mask:
    """Return, for each value in `rows`, whether it is the first occurrence in its row."""
    keys = get_row_indices(rows.lengths) * (rows.values.max() + 1) + rows.values
    is_first = np.zeros(len(keys), bool)
    is_first[np.unique(keys, return_index=True)[1]] = True
    return is_first
