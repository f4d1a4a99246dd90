"""Finds the glosses that a translation omits, and the words that it adds.

The scorer in `crates/engine/src/coverage` runs both during and after the search. This module
supplies a sentence's forms: the components of its preprocessed glosses.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from gigr import _native
from gigr.parsing.graph import build_graph
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.preprocessing.spans import GlossSpan, classify_spans

_GLOSS_CACHE_SIZE = 100_000


class SourceForms(NamedTuple):
    """The forms of a source sentence."""

    forms: list[str]
    gloss_indices: list[int]  # The index of each form's gloss.
    copied_indices: list[int]  # The indices of the forms that the translation must have verbatim.
    # The indices of the optional forms: alternative labels and descriptions.
    optional_indices: list[int]


class CoverageReport(NamedTuple):
    """The fields of a sentence's `SourceForms`, and those of `_native.CoverageReport`."""

    forms: list[str]
    gloss_indices: list[int]
    copied_indices: list[int]
    optional_indices: list[int]
    links: list[_native.WordLink]
    omissions: list[_native.Omission]
    additions: list[_native.Addition]
    reordering_cost: float


class CoverageModel:
    """A coverage table, applied to the sources that `preprocessor` produces.

    Args:
        table: The table as JSON. Without one, words match forms by spelling only.
        token_strings: The text of each token id, which a search needs.
    """

    def __init__(
        self,
        preprocessor: Preprocessor,
        table: str | None = None,
        token_strings: Sequence[str] = (),
    ) -> None:
        self.preprocessor, self.has_word_spaces = preprocessor, preprocessor.lexicon.has_word_spaces
        empty_table = {"spaced": self.has_word_spaces, "unlisted": 0, "forms": [], "words": []}
        self._table = _native.CoverageTable(table or json.dumps(empty_table), list(token_strings))
        self.placeholders = set(map(str.casefold, preprocessor.placeholders))
        self._get_gloss_forms = lru_cache(_GLOSS_CACHE_SIZE)(self._extract_gloss_forms)

    def build_scorer(self, sources: Sequence[str]) -> _native.CoverageScorer:
        """Return the search's coverage scorer for a sentence's preprocessed glosses, `sources`."""
        forms, _, copied_indices, optional_indices = self.extract_forms(sources)
        return self._table.build_scorer(forms, copied_indices, optional_indices)

    def check_coverage(self, sources: Sequence[str], output: str) -> CoverageReport:
        """Return how the model's `output` covers the preprocessed glosses `sources`."""
        forms, gloss_indices, *index_lists = self.extract_forms(sources)
        report = self._table.build_scorer(forms, *index_lists).build_report(output)
        return CoverageReport._make([forms, gloss_indices, *index_lists, *report])

    def extract_forms(self, sources: Sequence[str]) -> SourceForms:
        """Return the forms of `sources`. A gloss repeated in a row counts once, unless copied."""
        forms: list[str] = []
        gloss_indices, copied_indices, optional_indices, previous_source = [], [], [], ""
        for gloss_index, source in enumerate(sources):
            gloss_forms, copied_offsets = self._get_gloss_forms(source)
            if copied_offsets:
                copied_indices += [len(forms) + offset for offset in copied_offsets]
            elif source == previous_source:
                continue
            if " / " in source or source.startswith("CL-"):
                optional_indices += [
                    len(forms) + offset
                    for offset, form in enumerate(gloss_forms)
                    if offset not in copied_offsets and form != _native.NEGATION_FORM
                ]
            forms += gloss_forms
            gloss_indices += [gloss_index] * len(gloss_forms)
            previous_source = source
        return SourceForms(forms, gloss_indices, copied_indices, optional_indices)

    def split_words(self, text: str) -> list[str]:
        """Return the lower-case words and punctuation marks of `text`, as the scorer splits it."""
        words = _native.split_words(text.lower().replace("\u2019", "'"), self.has_word_spaces)
        return [word for _, word in words]

    def _extract_gloss_forms(self, source: str) -> tuple[list[str], list[int]]:
        """Return the forms of one gloss's `source`, and the indices of the copied ones."""
        index = self.preprocessor.index
        forms: list[str] = []
        copied_indices: list[int] = []
        for span in (span for gloss in source.split() for span in self._classify_spans(gloss)):
            key = index.fold_case(span.word)
            is_copied = span.kind in ("name", "number") and key not in index.uncopied_entities
            if is_copied or key in self.placeholders:
                words = [word for word in self.split_words(span.word) if word not in "-.,:/'"]
                copied_indices += range(len(forms), len(forms) + len(words))
                forms += words
            else:
                forms.append(_native.NEGATION_FORM if span.kind == "negation" else key)
        return forms, copied_indices

    def _classify_spans(self, gloss: str) -> list[GlossSpan]:
        """Return the spans of `gloss`, with each person marker merged into the preceding marker.

        The two determine one word together: POSS-1P is "my", and IX-1P is "I".
        """
        scheme = self.preprocessor.scheme
        if len(spans := classify_spans(scheme, gloss)) < 2:
            return spans
        nodes = build_graph(scheme, gloss).nodes
        person_markers = {node.text for node in nodes if node.role == "agreement"} | {"PL", "pl"}
        merged = spans[:1]
        for span in spans[1:]:
            if merged[-1].kind == "marker" and span.word in person_markers:
                merged[-1] = merged[-1]._replace(word=f"{merged[-1].word}-{span.word}")
            else:
                merged.append(span)
        return merged
