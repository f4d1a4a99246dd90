"""Challenge sets: tests that a model preserves negations, names, numbers and content words."""

import random
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from gigr.adequacy.coverage import CoverageModel
from gigr.corpus import Corpus, choose_scheme
from gigr.parsing import load_scheme
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.reports.report import Report, Section
from gigr.serialization.settings import Settings
from gigr.text.normalization import find_word, split_words, to_lowercase
from gigr.training.data.augmentation import Augmenter, is_held_out
from gigr.training.data.sources import preprocess_pairs
from gigr.training.statistics.coverage import learn_coverage
from gigr.training.statistics.lexicon import learn_lexicon
from gigr.translation.results import Result
from gigr.translation.translator import Translator

_MAX_ALIGNED_GLOSSES = 100
_MAX_FREQUENT_GLOSSES = 150
_MAX_FAILURE_EXAMPLES = 5
# Omitting a gloss or adding a word is a failure if its coverage probability exceeds this value.
_COVERAGE_THRESHOLD = 0.75
# The maximum number of words between a negation word and the word that it negates.
_MAX_NEGATION_DISTANCE = 3
# Invented names, so that no corpus contains them.
_NAMES = [
    "BRANDOVIK",
    "QUELLIN",
    "ZAMBRETH",
    "OKONWE",
    "THRALE",
    "MIRZOL",
    "ŁÓDRAŹ",
    "ÅSVIK",
    "ПЕЛЬГА",
    "ÇELMİR",
]
_NUMBERS = ["7", "38", "405", "1000", "2931", "3.5", "12:45", "90210", "0", "66"]


@dataclass(frozen=True)
class ChallengeResult:
    """The result of one challenge set. The field names are keys of `--checks --json`."""

    name: str
    lines: int
    passed: int
    warned: int  # The number of failed lines that have a warning.
    failures: list[tuple[str, str]]  # The first failures, as (gloss line, translation).


class ChallengeCase(NamedTuple):
    """A gloss `line`, and the predicate `is_correct` that its translation must satisfy."""

    line: str
    is_correct: Callable[[str], bool]


class ChallengeSuite:
    """The challenge sets of `corpus`, on lines that are excluded from training.

    The pass criteria are learned from the training split, independently of the model under test.
    """

    def __init__(self, corpus: Corpus) -> None:
        scheme = load_scheme(choose_scheme(corpus.train.glosses))
        pairs = corpus.train.filter_by_length()
        self._lexicon, self._random = learn_lexicon(pairs, scheme), random.Random(0)
        self._augmenter = Augmenter(pairs, scheme, self._lexicon, seed=0)
        self._test = corpus.test.filter_by_length()
        preprocessor = Preprocessor(Settings(copying=True), scheme, self._lexicon)
        table = learn_coverage(preprocess_pairs(pairs, preprocessor), preprocessor)
        self._preprocessor, self._coverage = preprocessor, CoverageModel(preprocessor, table)
        gloss_counts = Counter(gloss for line in pairs.glosses for gloss in line.split())
        self._frequent_glosses = [
            gloss for gloss, _ in gloss_counts.most_common() if self._is_unseen(gloss)
        ][:_MAX_FREQUENT_GLOSSES]
        # For each plain-word gloss, the counts of the target words that are aligned with it.
        self._aligned_words: dict[str, Counter[str]] = defaultdict(Counter)
        for glosses, text, links in self._augmenter.aligned_pairs:
            for index, (start, end) in links.items():
                if self._augmenter.is_plain_word(glosses[index]):
                    self._aligned_words[glosses[index]][text[start:end].casefold()] += 1
        self._aligned_glosses = sorted(
            self._aligned_words, key=lambda gloss: -self._aligned_words[gloss].total()
        )[:_MAX_ALIGNED_GLOSSES]

    def evaluate_model(
        self, translator: Translator, beam: int | None = None, consensus: bool | None = None
    ) -> list[ChallengeResult]:
        """Return the result of `translator` on each challenge set that the corpus supports.

        `beam` and `consensus` override the model's decoding settings.
        """
        challenge_sets = {
            "a negation that stands alone": self._generate_negation_cases(as_marker=False),
            "a negation as a marker": self._generate_negation_cases(as_marker=True),
            "a new fingerspelled name": self._generate_copy_cases(_NAMES, "fs-"),
            "a number": self._generate_copy_cases(_NUMBERS, ""),
            "a common gloss alone, without a loop": (
                ChallengeCase(gloss, self._has_no_repetition) for gloss in self._frequent_glosses
            ),
        }
        challenge_results = []
        for name, case_generator in challenge_sets.items():
            if cases := list(case_generator):
                lines = [case.line for case in cases]
                results = translator.results(lines, beam=beam, consensus=consensus)
                failures = [
                    (case.line, result)
                    for case, result in zip(cases, results, strict=True)
                    if not case.is_correct(result.text)
                ]
                challenge_results.append(_summarize_failures(name, len(cases), failures))
        return challenge_results + self._evaluate_coverage(translator, beam, consensus)

    def _evaluate_coverage(
        self, translator: Translator, beam: int | None, consensus: bool | None
    ) -> list[ChallengeResult]:
        """Count the test lines with omissions and with additions, by the suite's coverage table."""
        lines = self._test.glosses
        results = translator.results(lines, beam=beam, consensus=consensus)
        sources, targets = self._preprocessor.prepare_pairs(
            lines, [result.text for result in results]
        )
        omission_failures, addition_failures = [], []
        for line, result, source, target in zip(lines, results, sources, targets, strict=True):
            report = self._coverage.check_coverage(source.split(), target)
            if any(omission.probability > _COVERAGE_THRESHOLD for omission in report.omissions):
                omission_failures.append((line, result))
            if any(addition.probability > _COVERAGE_THRESHOLD for addition in report.additions):
                addition_failures.append((line, result))
        return [
            _summarize_failures("a test line that drops no fact", len(lines), omission_failures),
            _summarize_failures("a test line that adds no fact", len(lines), addition_failures),
        ]

    def _generate_negation_cases(self, as_marker: bool) -> Iterator[ChallengeCase]:
        """Yield negated glosses, with the negation as a marker if `as_marker`, else as a gloss.

        If training could contain the negated gloss as a whole line, another gloss is prepended.
        """
        augmenter, glosses = self._augmenter, self._aligned_glosses
        negators = [gloss for gloss, _ in augmenter.negators]
        negators = negators or (sorted(augmenter.negation_glosses) if as_marker else [])
        for gloss in glosses if negators else ():
            negator = self._random.choice(negators)
            negated = (
                augmenter.attach_negation_marker(negator, gloss)
                if as_marker
                else f"{negator} {gloss}"
            )
            prefixes = self._random.sample(glosses, len(glosses))
            lines = [negated, *(f"{prefix} {negated}" for prefix in prefixes)] if negated else []
            if line := next(filter(self._is_unseen, lines), None):
                yield ChallengeCase(line, partial(self._is_negated, gloss))

    def _is_unseen(self, line: str) -> bool:
        """Return whether `line` is absent from both the real and the augmented training data."""
        return is_held_out(line) and line not in self._augmenter.real_lines

    def _is_negated(self, gloss: str, text: str) -> bool:
        """Return whether `text` has a negation word near a translation of `gloss`."""
        words = split_words(text.casefold(), self._lexicon.has_word_spaces)
        negation_indices = [
            index for index, word in enumerate(words) if word in self._lexicon.negation_words
        ]
        translation_indices = [
            index for index, word in enumerate(words) if word in self._aligned_words[gloss]
        ]
        return any(
            abs(negation_index - translation_index) <= _MAX_NEGATION_DISTANCE + 1
            for negation_index in negation_indices
            for translation_index in translation_indices
        )

    def _generate_copy_cases(self, words: list[str], marker: str) -> Iterator[ChallengeCase]:
        """Yield, for each of `words`, a training line with `marker + word` substituted into it.

        It replaces a name if `marker` is set, else a number, or a plain word if there is none.
        """
        kind, augmenter = "name" if marker else "number", self._augmenter
        positions = [
            (pair.glosses, index)
            for pair in augmenter.aligned_pairs
            for index in range(len(pair.glosses))
        ]
        same_kind_positions = [
            (glosses, index)
            for glosses, index in positions
            if [span.kind for span in augmenter.gloss_spans[glosses[index]]] == [kind]
        ]
        positions = same_kind_positions or [
            (glosses, index)
            for glosses, index in positions
            if glosses[index] in self._aligned_glosses
        ]
        for word in words if positions else ():
            glosses, index = self._random.choice(positions)
            line = " ".join([*glosses[:index], marker + word, *glosses[index + 1 :]])
            yield ChallengeCase(line, partial(_contains_word, word))

    def _has_no_repetition(self, text: str) -> bool:
        word_counts = Counter(split_words(text.casefold(), self._lexicon.has_word_spaces))
        return max(word_counts.values(), default=0) < 3


def _contains_word(word: str, text: str) -> bool:
    return bool(find_word(to_lowercase(word), text))


def _summarize_failures(
    name: str, line_count: int, failures: list[tuple[str, Result]]
) -> ChallengeResult:
    warned_count = sum(bool(result.warnings) for _, result in failures)
    examples = [(line, result.text) for line, result in failures[:_MAX_FAILURE_EXAMPLES]]
    return ChallengeResult(name, line_count, line_count - len(failures), warned_count, examples)


def build_challenge_report(results: list[ChallengeResult]) -> Report:
    """Return a report of the counts in `results`, with example failures."""
    header = ("check", "lines", "passed", "failed with a warning", "failed in silence")
    rows = []
    for result in results:
        undetected_count = result.lines - result.passed - result.warned
        counts = result.lines, result.passed, result.warned, undetected_count
        rows.append([result.name, *map(str, counts)])
    note = "A negation passes if a negation word occurs near a translation of the negated gloss."
    sections = [Section("Counts", note, header, "lnnnn", rows)]
    if failures := [failure for result in results for failure in result.failures]:
        sections.append(Section("Example failures", "", ("glosses", "text"), "uu", failures))
    return Report("Adequacy checks", [], sections)
