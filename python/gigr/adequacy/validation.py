"""Checks a translation for omissions, additions and repetition, and builds its warnings."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from gigr import _native
from gigr.adequacy.candidate import Candidate
from gigr.adequacy.coverage import CoverageModel, CoverageReport
from gigr.adequacy.warnings import GlossWarning, build_warning
from gigr.preprocessing.normalizer import NormalizedGloss
from gigr.preprocessing.preprocessor import Sentence
from gigr.preprocessing.spans import SpanKind, is_negation
from gigr.text.normalization import find_occurrences
from gigr.text.terminal import escape_controls

WARNING_THRESHOLD = 0.6  # Violating a coverage rule of a higher probability causes a warning.

_REQUIRED_PROBABILITY = 0.97  # A form that is expressed at least this often is required.
# Rounded down, to allow for float error in the search's sums.
_MIN_REQUIRED_COST = math.floor(10 * _native.compute_violation_cost(_REQUIRED_PROBABILITY)) / 10
_TRIPLE_REPEAT = re.compile(r"([^\W\d].{1,24}?)\1\1")
_MAX_COVERAGE_WARNINGS = 6  # The limit per warning kind and sentence.
_MAX_UNKNOWN_WARNINGS = 4  # The limit per gloss, because each warning repeats the gloss.
_MAX_LISTED_MARKUP = 6
_LONG_WORD_LENGTH = 20
_MAX_GLOSSES_PER_WORD = 4  # A translation with fewer words omits most of its sentence.
_WORD_CACHE_SIZE = 100_000


class Violations(NamedTuple):
    """A translation's violation counts, in descending severity so that tuples compare."""

    repetition_count: int
    omission_count: int


class HypothesisValidator:
    """Checks candidate translations against their sentences, using the model's `coverage`."""

    def __init__(self, coverage: CoverageModel) -> None:
        self._coverage, self._preprocessor = coverage, coverage.preprocessor
        self._index, self._lexicon = self._preprocessor.index, self._preprocessor.lexicon
        self._is_negation_word = lru_cache(_WORD_CACHE_SIZE)(self._look_up_negation)

    def count_violations(self, sentence: Sentence, text: str) -> Violations:
        """Count the repetitions in `text`, and the required spans of `sentence` that it omits."""
        # An open-vocabulary model cannot copy, so no search could repair its omissions.
        can_copy = not self._lexicon.is_open_vocabulary
        omission_count = len(self._find_required_omissions(sentence, text)) if can_copy else 0
        if self._is_too_short(sentence, text):
            omission_count += len(sentence.glosses)
        return Violations(self._count_repetitions(sentence, text), omission_count)

    def check_adequacy(
        self, sentence: Sentence, candidate: Candidate
    ) -> tuple[CoverageReport, list[GlossWarning]]:
        """Return the coverage report and the warnings for `candidate`, translating `sentence`."""
        report = self._coverage.check_coverage(sentence.sources, candidate.output)
        warnings = [
            warning
            for gloss in sentence.glosses
            if gloss.unknown_forms or gloss.corrected_spelling
            for warning in self._build_vocabulary_warnings(gloss)
        ]
        if not candidate.is_copy_fallback:
            warnings += self._build_omission_warnings(sentence, candidate.text, report)
            addition_warnings = dict.fromkeys(self._build_addition_warnings(report))
            warnings += islice(addition_warnings, _MAX_COVERAGE_WARNINGS)
        elif sentence.source and not warnings:
            reason = "the search found no hypothesis, so the glosses are copied verbatim"
            warnings.append(build_warning("unknown", sentence.surface, reason))
        return report, list(dict.fromkeys(warnings))

    def omits_required_gloss(self, sentence: Sentence, candidate: Candidate) -> bool:
        """Return whether `candidate` omits a form of `sentence` that is almost always expressed."""
        if candidate.coverage_cost < _MIN_REQUIRED_COST:
            return False
        omissions = self._coverage.check_coverage(sentence.sources, candidate.output).omissions
        return any(omission.probability >= _REQUIRED_PROBABILITY for omission in omissions)

    def find_omitted_glosses(self, sentence: Sentence, candidate: Candidate) -> list[int]:
        """Return the indices of the glosses of `sentence` whose omission would cause a warning."""
        if not candidate.coverage_cost or candidate.is_copy_fallback:
            return []
        report = self._coverage.check_coverage(sentence.sources, candidate.output)
        omissions = (
            index for index, probability in report.omissions if probability > WARNING_THRESHOLD
        )
        return sorted({report.gloss_indices[form_index] for form_index in omissions})

    def contains_negation(self, text: str) -> bool:
        """Return whether `text` has a word that expresses negation."""
        words = self._coverage.split_words(text)
        contractions = [stem + word for stem, word in pairwise(words) if word[0] == "'"]
        return any(self._is_negation_word(word.lstrip("'")) for word in words + contractions)

    def _build_vocabulary_warnings(self, gloss: NormalizedGloss) -> Iterator[GlossWarning]:
        for form in gloss.unknown_forms[:_MAX_UNKNOWN_WARNINGS]:
            nearest_form = self._index.find_nearest_form(form)
            suggestion = f"; the nearest form is {nearest_form}" if nearest_form else ""
            reason = f"the model's vocabulary does not contain {form}{suggestion}"
            yield build_warning("unknown", gloss.surface, reason, nearest_form)
        if spelling := gloss.corrected_spelling:
            yield build_warning("respelled", gloss.surface, f"read as {spelling}", spelling)

    def _build_omission_warnings(
        self, sentence: Sentence, text: str, report: CoverageReport
    ) -> Iterator[GlossWarning]:
        """Yield one warning per gloss that `text` omits, those with a required span first."""
        kinds_by_gloss: dict[str, list[SpanKind]] = {}
        for gloss, kind in self._find_required_omissions(sentence, text):
            if kind != "word":  # A copied word already has the warning `unknown`.
                kinds_by_gloss.setdefault(gloss.surface, []).append(kind)
        max_warning_count = len(kinds_by_gloss) + _MAX_COVERAGE_WARNINGS
        is_too_short = self._is_too_short(sentence, text)
        for form_index, probability in report.omissions:
            if probability > WARNING_THRESHOLD and not is_too_short:
                gloss = sentence.glosses[report.gloss_indices[form_index]]
                kind = "negation" if report.forms[form_index] == _native.NEGATION_FORM else "word"
                kinds_by_gloss.setdefault(gloss.surface, []).append(kind)
        for surface, kinds in islice(kinds_by_gloss.items(), max_warning_count):
            subject = " or ".join(f"this {kind}" for kind in dict.fromkeys(kinds) if kind != "word")
            reason = f"the translation does not express {subject or 'it'}"
            yield build_warning("dropped", surface, reason)
        if is_too_short:
            reason = "the translation is too short to express this line"
            yield build_warning("dropped", sentence.surface, reason)

    def _build_addition_warnings(self, report: CoverageReport) -> Iterator[GlossWarning]:
        for addition in report.additions:
            is_placeholder = addition.word.casefold() in self._coverage.placeholders
            if addition.probability > WARNING_THRESHOLD and not is_placeholder:
                reason = (
                    "occurs more often in the translation than in the glosses"
                    if addition.is_repeated
                    else "no gloss corresponds to this word"
                )
                word = self._preprocessor.format_target(addition.word)
                yield build_warning("added", word, reason)

    def _is_too_short(self, sentence: Sentence, text: str) -> bool:
        """Return whether `text` has too few words for the gloss count of `sentence`."""
        # Beam search can score one or two words higher than any complete translation.
        glosses = [gloss for gloss in sentence.glosses if gloss.source]
        if text.count(" ") >= len(glosses):
            return False
        max_gloss_count = _MAX_GLOSSES_PER_WORD * len(self._extract_words(text))
        return len(glosses) > max_gloss_count and max_gloss_count < len(
            {span.word for gloss in glosses for span in gloss.spans if span.kind == "word"}
        )

    def _count_repetitions(self, sentence: Sentence, text: str) -> int:
        """Count the occurrences of each word in `text` beyond the gloss count of `sentence`.

        If there are none, return 1 if a substring occurs three times in a row in `text` only.
        """
        words, gloss_count = self._extract_words(text), len(sentence.glosses)
        counts = Counter(words).values() if len(words) - len(set(words)) > 1 else ()
        if excess := sum(count - gloss_count for count in counts if count > max(2, gloss_count)):
            return excess
        may_repeat = (
            max(counts, default=0) > 2 or max(map(len, words), default=0) > _LONG_WORD_LENGTH
        )
        if not (may_repeat and _TRIPLE_REPEAT.search(text.casefold() + " ")):
            return 0
        return not _TRIPLE_REPEAT.search(sentence.surface.casefold() + " ")

    def _find_required_omissions(
        self, sentence: Sentence, text: str
    ) -> list[tuple[NormalizedGloss, SpanKind]]:
        """Return the negations, names, numbers and copied words of `sentence` that `text` omits.

        Unlike a coverage report, this needs no table, and does not accept 2.5 as a copy of 5.
        """
        source_counts, omissions = Counter[str](), []
        for gloss in sentence.glosses:
            for span in gloss.required_spans:
                source_counts[span.word] += 1
                # A pronoun may replace a repeated name, but not a repeated number.
                required_count = source_counts[span.word] if span.kind == "number" else 1
                if span.kind == "negation":
                    count = int(self.contains_negation(text))
                elif self._index.fold_case(span.word) in self._index.uncopied_entities:
                    continue  # The model translates it, so only the coverage table can check it.
                else:
                    word = self._preprocessor.format_copied_word(span)
                    count = len(list(find_occurrences(word, text)))
                if count < required_count:
                    omissions.append((gloss, span.kind))
        return omissions

    def _extract_words(self, text: str) -> list[str]:
        """Return the scorer's words of `text`, without punctuation and clitics such as 't."""
        return [word for word in self._coverage.split_words(text) if word[0].isalnum()]

    def _look_up_negation(self, word: str) -> bool:
        is_listed = self._index.fold_case(word) in self._lexicon.negation_words
        return is_listed or is_negation(self._preprocessor.scheme, word)


def build_ignored_warnings(sentences: Sequence[Sentence]) -> list[GlossWarning]:
    """Return at most one warning, which lists the markup stripped from a line's `sentences`."""
    glosses = [
        gloss for sentence in sentences for gloss in sentence.glosses if gloss.ignored_markup
    ]
    if not glosses:
        return []
    markup = list(
        dict.fromkeys(
            text[:_LONG_WORD_LENGTH] for gloss in glosses for text in gloss.ignored_markup
        )
    )
    ellipsis = ", …" if markup[_MAX_LISTED_MARKUP:] else ""
    message = escape_controls(f"ignored markup: {', '.join(markup[:_MAX_LISTED_MARKUP])}{ellipsis}")
    return [GlossWarning("ignored", glosses[0].surface, message)]
