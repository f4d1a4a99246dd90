"""Learns the coverage table, which detects omissions and additions in a hypothesis.

After aligning gloss forms with words, it estimates three probabilities from the corpus: that a form
is expressed by one of its words, that this word is in source order, and that a word is signed by
one of its forms.
"""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import quantiles
from typing import Self

import numpy as np

from gigr._native import NEGATION_FORM
from gigr.adequacy.coverage import CoverageModel, CoverageReport
from gigr.corpus import Split
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.training.statistics.distributional_similarity import find_substitutes
from gigr.training.statistics.word_alignment import (
    IMPLIED,
    WHOLE,
    WordLinks,
    is_spelling_match,
    learn_word_links,
)

type Probabilities = tuple[float, float]
"""For the first occurrence of a form or word in a pair, and for its repetitions."""

_MAX_CANDIDATE_LINKS = 4_000_000  # The sum of forms x words over all pairs. Bounds time and memory.
_MAX_SENTENCE_LENGTH = 60  # In forms or words. Longer pairs are expensive and align poorly.
_PRIOR_WEIGHT = 2
_MAX_RARE_COUNT = 6
_FUNCTION_WORD_FRACTION = 0.04  # A word in at least this fraction of the texts is a function word.
_CONTENT_PROBABILITY = 0.6  # A form or word above this probability is a content item.
_REQUIRED_PROBABILITY = 0.95

# For `_propagate_to_similar_words`.
_MAX_SIMILARITY_TEXTS, _MIN_SIMILAR_WORDS, _MAX_PROPAGATED_PROBABILITY = 20_000, 4, 0.65

# For `_adjust_for_rule_glossing`.
_MIN_SIGNING_PROBABILITY = 0.9
_OMITTED_REPETITION_FRACTION, _MAX_REPETITION_PROBABILITY = 0.0002, 0.5


@dataclass
class CoverageStatistics:
    """The contents of a coverage table. `crates/engine/src/coverage/table.rs` defines its JSON."""

    has_word_spaces: bool
    links: WordLinks
    unlisted_probability: float = 1.0  # The probability that a text spells an unlisted form.
    expression_probabilities: dict[str, Probabilities] = field(default_factory=dict)  # By form.
    order_probabilities: dict[str, float] = field(default_factory=dict)  # By form.
    signing_probabilities: dict[str, Probabilities] = field(default_factory=dict)  # By word.

    @classmethod
    def from_json(cls, text: str) -> Self:
        """Parse the coverage table in `text`."""
        table = json.loads(text)
        forms, words = table["forms"], table["words"]
        return cls(
            table["spaced"],
            {
                word: {forms[form_id][0]: relation for form_id, relation in links}
                for word, _, links in words
            },
            table["unlisted"],
            {form: tuple(probabilities) for form, probabilities, _ in forms},
            {form: order_probability for form, _, order_probability in forms},
            {word: tuple(probabilities) for word, probabilities, _ in words},
        )

    @property
    def forms(self) -> list[str]:
        """The sorted forms that are linked to a word."""
        return sorted({form for relations in self.links.values() for form in relations})

    def to_json(self) -> str:
        """Return the table as JSON. A missing expression or signing probability defaults to 1."""
        form_ids = {form: form_id for form_id, form in enumerate(self.forms)}
        forms = [
            [
                form,
                self.expression_probabilities.get(form, (1, 1)),
                self.order_probabilities.get(form, 0),
            ]
            for form in form_ids
        ]
        words = [
            [
                word,
                self.signing_probabilities.get(word, (1, 1)),
                [[form_ids[form], relation] for form, relation in relations.items()],
            ]
            for word, relations in sorted(self.links.items())
        ]
        table = {
            "spaced": self.has_word_spaces,
            "unlisted": self.unlisted_probability,
            "forms": forms,
            "words": words,
        }
        return json.dumps(table, ensure_ascii=False, separators=(",", ":"))


def learn_coverage(
    pairs: Split,
    preprocessor: Preprocessor,
    previous_table: str | None = None,
    is_rule_glossed: bool = False,
) -> str:
    """Return the coverage table of `pairs` as JSON.

    Args:
        pairs: Training pairs that `preprocessor` has already prepared.
        previous_table: The initial model's table. Its links are kept, and its probabilities are
            the priors.
        is_rule_glossed: Whether a glosser generated the glosses of all `pairs`.
    """
    base_model = CoverageModel(preprocessor)
    pairs, form_lines, word_lines = _select_alignable_pairs(pairs, base_model)
    prior_table = (
        CoverageStatistics.from_json(previous_table)
        if previous_table
        else CoverageStatistics(base_model.has_word_spaces, {})
    )
    links = learn_word_links(form_lines, word_lines) if form_lines else {}
    links = {
        word: links.get(word, {}) | prior_table.links.get(word, {})
        for word in links | prior_table.links
    }
    table = CoverageStatistics(base_model.has_word_spaces, _apply_fixed_links(links, base_model))
    counts = _CoverageCounts(set(table.forms))
    linked_model = CoverageModel(preprocessor, table.to_json())
    for line, text in zip(pairs.glosses, pairs.texts, strict=True):
        counts.add_report(linked_model.check_coverage(line.split(), text))

    unlisted_probability = counts.forms.estimate_probability(None, False, 0.0, 1)
    table.unlisted_probability = max(round(unlisted_probability, 2), 0.01)
    table.expression_probabilities = counts.forms.estimate_probabilities(
        table.forms, prior_table.expression_probabilities
    )
    table.signing_probabilities = counts.words.estimate_probabilities(
        table.links, prior_table.signing_probabilities
    )
    content_forms = {
        form
        for form, (probability, _) in table.expression_probabilities.items()
        if probability > _CONTENT_PROBABILITY
    }
    order_probabilities = counts.estimate_order_probabilities(content_forms)
    table.order_probabilities = prior_table.order_probabilities | order_probabilities
    _pool_spelling_variants(table, counts, content_forms)
    if is_rule_glossed:
        _adjust_for_rule_glossing(table, counts, len(pairs))
    else:
        _propagate_to_similar_words(table, word_lines[:_MAX_SIMILARITY_TEXTS])
    _set_required_probabilities(table, base_model.placeholders)
    return table.to_json()


def _select_alignable_pairs(
    pairs: Split, coverage: CoverageModel
) -> tuple[Split, list[list[str]], list[list[str]]]:
    """Return a sample of the distinct `pairs`, the forms of each, and the words of each.

    The sample is limited by `_MAX_SENTENCE_LENGTH` and `_MAX_CANDIDATE_LINKS`.
    """
    index_by_pair = {pair: index for index, pair in enumerate(pairs.normalize_pairs())}
    indices, form_lines, word_lines, link_budget = [], [], [], _MAX_CANDIDATE_LINKS
    for index in np.random.default_rng(0).permutation(list(index_by_pair.values())).tolist():
        forms = coverage.extract_forms(pairs.glosses[index].split()).forms
        words = coverage.split_words(pairs.texts[index])
        if forms and words and max(len(forms), len(words)) <= _MAX_SENTENCE_LENGTH:
            if (link_budget := link_budget - len(forms) * len(words)) < 0:
                break
            indices.append(index)
            form_lines.append(forms)
            word_lines.append(words)
    return pairs.take(indices), form_lines, word_lines


def _apply_fixed_links(links: WordLinks, coverage: CoverageModel) -> WordLinks:
    """Link `NEGATION_FORM` only to the lexicon's negation words, and unlink the placeholders."""
    fixed_forms = {NEGATION_FORM, *coverage.placeholders}
    links = {
        word: {form: relation for form, relation in relations.items() if form not in fixed_forms}
        for word, relations in links.items()
        if word not in fixed_forms
    }
    negation_words = coverage.preprocessor.lexicon.negation_words
    for *stems, last_word in map(coverage.split_words, negation_words):
        # This links the 't of "don't", but not the 's of "nobody's".
        if not any(stem in negation_words for stem in stems):
            links.setdefault(last_word, {})[NEGATION_FORM] = WHOLE
    placeholder_links: WordLinks = {
        placeholder: {} for placeholder in coverage.preprocessor.reserved_placeholders
    }
    return {word: relations for word, relations in links.items() if relations} | placeholder_links


def _pool_spelling_variants(
    table: CoverageStatistics, counts: _CoverageCounts, content_forms: set[str]
) -> None:
    """Pool the signing counts of all words that are spelled like the same one of `content_forms`.

    For example, "west" as a wind direction may be rarely signed, while "westen" usually is.
    """
    matching_forms = {
        word: [
            form
            for form, relation in relations.items()
            if form in content_forms and relation != IMPLIED and is_spelling_match(form, word)
        ]
        for word, relations in table.links.items()
    }
    pooled_counts = _OutcomeCounter()
    for word, forms in matching_forms.items():
        for form in forms:
            for is_satisfied in (False, True):
                pooled_counts[form, False, is_satisfied] += counts.words[word, False, is_satisfied]
    for word, forms in matching_forms.items():
        first_probability, repetition_probability = table.signing_probabilities[word]
        pooled_probabilities = [
            round(pooled_counts.estimate_probability(form, False, 0.0, 1), 2) for form in forms
        ]
        first_probability = max([first_probability, *pooled_probabilities])
        table.signing_probabilities[word] = first_probability, repetition_probability


def _adjust_for_rule_glossing(
    table: CoverageStatistics, counts: _CoverageCounts, pair_count: int
) -> None:
    """Lower the probabilities in `table` that rule-generated glosses overestimate.

    The rules omit some words by design, and a clitic such as 's is ambiguous. Signers also repeat a
    pronoun more often than the rules do, while the text expresses it once.
    """
    for word, (first_probability, _) in table.signing_probabilities.items():
        if first_probability < _MIN_SIGNING_PROBABILITY or word.startswith("'"):
            table.signing_probabilities[word] = 0, 0
    for form, (first_probability, repetition_probability) in table.expression_probabilities.items():
        if counts.forms[form, True, False] > _OMITTED_REPETITION_FRACTION * pair_count:
            repetition_probability = min(repetition_probability, _MAX_REPETITION_PROBABILITY)
            table.expression_probabilities[form] = first_probability, repetition_probability


def _propagate_to_similar_words(table: CoverageStatistics, word_lines: list[list[str]]) -> None:
    """Raise the signing probability of a word whose contexts resemble those of content words.

    For example, an interpreter points to most of the locations in a weather forecast, so their
    names are rarely signed although they are content words.
    """
    occurrences = (
        occurrence
        for words in word_lines
        for occurrence in zip(words, ["", *words], [*words[1:], ""], strict=False)
    )
    text_counts = Counter(word for words in word_lines for word in {*words})
    original_probabilities = dict(table.signing_probabilities)
    for word, similar_words in find_substitutes(occurrences).items():
        probabilities = [
            original_probabilities.get(similar_word, (0, 0))[0]
            for similar_word in similar_words
            if similar_word != word
        ]
        has_enough_samples = len(probabilities) >= _MIN_SIMILAR_WORDS
        upper_quartile = quantiles(probabilities)[2] if has_enough_samples else 0
        if upper_quartile > _CONTENT_PROBABILITY > original_probabilities.get(word, (0, 0))[
            0
        ] and _MAX_RARE_COUNT < text_counts[word] < _FUNCTION_WORD_FRACTION * len(word_lines):
            table.links.setdefault(word, {})
            first_probability = round(min(upper_quartile, _MAX_PROPAGATED_PROBABILITY), 2)
            repetition_probability = original_probabilities.get(word, (0, first_probability))[1]
            table.signing_probabilities[word] = first_probability, repetition_probability


def _set_required_probabilities(table: CoverageStatistics, placeholders: set[str]) -> None:
    """Forbid adding or omitting a negation or one of `placeholders`, regardless of the counts."""
    for word, relations in table.links.items():
        if NEGATION_FORM in relations or word in placeholders:
            table.signing_probabilities[word] = _REQUIRED_PROBABILITY, _REQUIRED_PROBABILITY
    table.order_probabilities[NEGATION_FORM] = _REQUIRED_PROBABILITY
    _, repetition_probability = table.expression_probabilities.get(NEGATION_FORM, (0, 0))
    table.expression_probabilities[NEGATION_FORM] = (
        _REQUIRED_PROBABILITY,
        max(repetition_probability, _CONTENT_PROBABILITY),
    )


class _OutcomeCounter(Counter[tuple[str | None, bool, bool]]):
    """Counts by (form or word, whether it is a repetition, whether its constraint is satisfied)."""

    def estimate_probability(
        self, key: str | None, is_repetition: bool, prior: float, prior_weight: float
    ) -> float:
        """Return the satisfied fraction for `key`, with `prior_weight` pseudocounts of `prior`."""
        satisfied_count = self[key, is_repetition, True]
        violated_count = self[key, is_repetition, False]
        return (satisfied_count + prior_weight * prior) / (
            satisfied_count + violated_count + prior_weight
        )

    def estimate_probabilities(
        self, keys: Iterable[str], priors: dict[str, Probabilities]
    ) -> dict[str, Probabilities]:
        """Return the smoothed probabilities of `keys`.

        A key without an entry in `priors` uses the pooled probability of the rare keys. That
        excludes two satisfied occurrences per key, because a link requires at least two.
        """
        counts = {key: (self[key, False, True], self[key, False, False]) for key in keys}
        rare_counts = [
            (max(satisfied_count - 2, 0), violated_count)
            for key, (satisfied_count, violated_count) in counts.items()
            if satisfied_count + violated_count <= _MAX_RARE_COUNT and key not in priors
        ]
        rare_satisfied_count = sum(satisfied_count for satisfied_count, _ in rare_counts)
        default_prior = (1 + rare_satisfied_count) / (2 + sum(map(sum, rare_counts)))
        probabilities = {}
        for key in counts:
            prior = priors.get(key, (default_prior,))[0]
            first_probability = self.estimate_probability(key, False, prior, _PRIOR_WEIGHT)
            prior = priors.get(key, (0, first_probability))[1]
            repetition_probability = self.estimate_probability(key, True, prior, _PRIOR_WEIGHT)
            probabilities[key] = round(first_probability, 2), round(repetition_probability, 2)
        return probabilities


class _CoverageCounts:
    """Counts expressed forms and signed words. Forms not in `listed_forms` have the key None."""

    def __init__(self, listed_forms: set[str]) -> None:
        self.forms, self.words = _OutcomeCounter(), _OutcomeCounter()
        self._listed_forms = listed_forms
        # For each pair: (word offset, form index, form) of each word that covers a form.
        self._alignments: list[list[tuple[int, int, str]]] = []

    def add_report(self, report: CoverageReport) -> None:
        """Count the forms and words in the `report` of one training pair."""
        forms, omitted_indices = (
            report.forms,
            {omission.form_index for omission in report.omissions},
        )
        for form_index, form in enumerate(forms):
            if form_index not in report.copied_indices:
                key = form if form in self._listed_forms else None
                is_repetition = forms.index(form) < form_index
                self.forms[key, is_repetition, form_index not in omitted_indices] += 1
        alignment, previous_offset = [], -1
        for offset, word, form_index, is_covering in report.links:
            if is_covering:
                alignment.append((offset, form_index, forms[form_index]))
                if offset != previous_offset:
                    is_repetition = forms.index(forms[form_index]) < form_index
                    self.words[word.lower(), is_repetition, True] += 1
                previous_offset = offset
        for _, word, _, is_repetition in report.additions:
            self.words[word.lower(), is_repetition, False] += 1
        self._alignments.append(alignment)

    def estimate_order_probabilities(self, content_forms: set[str]) -> dict[str, float]:
        """Return the probability that each of `content_forms` has no crossing link to another."""
        counts = _OutcomeCounter()
        for alignment in self._alignments:
            links = [link for link in alignment if link[2] in content_forms]
            for offset, form_index, form in links if links[1:] else ():
                is_monotonic = all(
                    (other_offset - offset) * (other_index - form_index) >= 0
                    for other_offset, other_index, _ in links
                )
                counts[form, False, is_monotonic] += 1
        return {
            form: round(counts.estimate_probability(form, False, 0.0, 1), 2)
            for form, _, _ in counts
            if form
        }
