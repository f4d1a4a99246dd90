"""Rescores a recogniser's alternative gloss lines, and selects among their translations."""

import heapq
import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import chain, islice, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from gigr.adequacy.warnings import GlossWarning, build_warning
from gigr.errors import GigrError
from gigr.mbr import consensus
from gigr.preprocessing.bigrams import BOUNDARY, BigramModel
from gigr.preprocessing.normalizer import NormalizedGloss
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.text.clip import Clip
from gigr.text.clip_records import parse_clip_record
from gigr.text.length_limit import MAX_CHARACTERS
from gigr.translation.results import Result, merge_results

Line = str | Clip | Mapping[str, Any]
"""A gloss line, or a record with the key `glosses`, `nbest` or `signs`."""

TRANSLATIONS_PER_SOURCE = 4

_MAX_SOURCE_HYPOTHESES = 4  # The maximum number of source hypotheses to translate.
_MAX_ALTERNATIVES = 10  # Per sign or per line. The rest have negligible probability.
# An alternative is considered only if the first choice is at most this many times as probable.
_MAX_PROBABILITY_RATIO = 5.0
_MAX_RATIO_FOR_UNKNOWN_GLOSS = 2.0  # The limit if the first choice is out of vocabulary.
_REQUIRED_GLOSS_MISMATCH_SCORE = -3.0
_PRUNING_THRESHOLD = 4.0  # A source hypothesis further below the best is not translated.
_MIN_CONFIDENCE = 0.01
_GLOSS_CACHE_SIZE = 100_000


class RescoringWeights(NamedTuple):
    """The terms of a gloss line's score. The recogniser's log-probability has weight 1.

    `benches/recogniser_alternatives.py --tune` chooses them on simulated recogniser output.
    """

    bigram: float = 0.75  # The weight of the bigram association score.
    translation: float = 0.5  # The weight of the best translation's search score.
    confidence: float = 0.25  # The weight of that translation's log confidence.
    unknown_penalty: float = 1.0  # The penalty per out-of-vocabulary gloss.
    override_margin: float = 0.1  # The minimum score gain to override the 1-best line.


DEFAULT_WEIGHTS = RescoringWeights()


class SourceHypothesis(NamedTuple):
    """A candidate gloss line from the recogniser's alternatives, and its score."""

    score: float
    glosses: str
    omits_required_gloss: bool = False  # A negation, a name or a number of the first choice.


def convert_to_clip(line: Line, line_number: int) -> Clip:
    """Return `line` as a `Clip`. Error messages refer to it by `line_number`."""
    if isinstance(line, Mapping):
        return parse_clip_record("the input", line_number, dict(line))
    if isinstance(line, str | Clip):
        return Clip(None, line, line_number) if isinstance(line, str) else line
    raise TypeError(f"line {line_number} must be a string or a record, got {type(line).__name__}")


def translate_by_sentence(
    clips: Sequence[Clip], translate_clips: Callable[[list[Clip]], list[Result]]
) -> list[Result]:
    """Return a result for each of `clips`, by applying `translate_clips` to its sentences."""
    sentences_by_clip = [clip.split_sentences() for clip in clips]
    remaining_results = iter(translate_clips(list(chain.from_iterable(sentences_by_clip))))
    merged_results = []
    for sentences in sentences_by_clip:
        results, offset = [], 0
        for result in islice(remaining_results, len(sentences)):
            links = [link._replace(position=link.position + offset) for link in result.alignment]
            results.append(result._replace(alignment=links))
            offset += len(result.glosses.split())
        glosses = " ".join(result.glosses for result in results)
        merged_results.append(merge_results(results)._replace(glosses=glosses))
    return merged_results


class SourceRescorer:
    """Rescores gloss lines by the lexicon of `preprocessor`, and by any `get_bigram_model()`."""

    def __init__(
        self,
        preprocessor: Preprocessor,
        get_bigram_model: Callable[[], BigramModel | None],
        weights: RescoringWeights = DEFAULT_WEIGHTS,
    ) -> None:
        self._weights = weights
        self._preprocessor, self._get_bigram_model = preprocessor, get_bigram_model
        self._get_bigram_token = lru_cache(_GLOSS_CACHE_SIZE)(self._build_bigram_token)
        self._is_required = lru_cache(_GLOSS_CACHE_SIZE)(self._has_required_span)

    def rank_sources(self, clip: Clip) -> list[SourceHypothesis]:
        """Return the recogniser's 1-best line for `clip`, then the top-scoring alternatives."""
        hypotheses = (
            self._search_confusion_network(clip) if clip.signs else self._rescore_nbest(clip)
        )
        scores: dict[str, float] = {}
        for score, glosses, _ in hypotheses:
            scores[glosses] = float(np.logaddexp(scores.get(glosses, -math.inf), score))
        first_choice = SourceHypothesis(scores.pop(clip.glosses, 0.0), clip.glosses)
        expected_counts = self._count_required_glosses(clip.glosses)
        penalized = (
            self._penalize_mismatch(expected_counts, SourceHypothesis(score, glosses))
            for glosses, score in scores.items()
            if len(glosses) <= MAX_CHARACTERS
        )
        ranked = heapq.nlargest(_MAX_SOURCE_HYPOTHESES - 1, penalized)
        min_score = max([first_choice, *ranked]).score - _PRUNING_THRESHOLD
        return [
            first_choice,
            *(hypothesis for hypothesis in ranked if hypothesis.score > min_score),
        ]

    def _rescore_nbest(self, clip: Clip) -> list[SourceHypothesis]:
        first_glosses, hypotheses = set(clip.glosses.split()), []
        for line, score in clip.nbest[:_MAX_ALTERNATIVES]:
            max_ratio = self._get_max_ratio(first_glosses - set(line.split()))
            if clip.nbest[0][1] - score <= math.log(max_ratio):
                context_score = self._score_glosses([BOUNDARY, *line.split(), BOUNDARY])
                hypotheses.append(SourceHypothesis(score + context_score, line))
        return hypotheses

    def _get_max_ratio(self, replaced_glosses: Iterable[str]) -> float:
        """Return the maximum probability ratio of `replaced_glosses` to an alternative."""
        are_known = all(self._get_bigram_token(gloss)[1] for gloss in replaced_glosses if gloss)
        return _MAX_PROBABILITY_RATIO if are_known else _MAX_RATIO_FOR_UNKNOWN_GLOSS

    def _count_required_glosses(self, line: str) -> Counter[str]:
        return Counter(filter(self._is_required, line.split()))

    def _has_required_span(self, gloss: str) -> bool:
        """Return whether `gloss` contains a negation, a name, a number or a code."""
        signs = self._preprocessor.normalize_glosses(gloss)
        return any(span.kind != "word" for sign in signs for span in sign.required_spans)

    def _penalize_mismatch(
        self, expected_counts: Counter[str], hypothesis: SourceHypothesis
    ) -> SourceHypothesis:
        """Penalize `hypothesis` if its negations, names and numbers differ from `expected_counts`.

        Omitting a negation or a number does not reduce fluency, so the other scores do not detect
        it.
        """
        if (counts := self._count_required_glosses(hypothesis.glosses)) == expected_counts:
            return hypothesis
        score = hypothesis.score + _REQUIRED_GLOSS_MISMATCH_SCORE
        return SourceHypothesis(score, hypothesis.glosses, bool(expected_counts - counts))

    def _search_confusion_network(self, clip: Clip) -> list[SourceHypothesis]:
        """Run a beam search over `clip.signs`, in which the empty gloss means no sign."""
        if len(clip.signs) > MAX_CHARACTERS:
            raise GigrError(
                f"line {clip.line_number} has over {MAX_CHARACTERS:,} signs, "
                f"got {len(clip.signs):,}"
            )
        # The first entry of the beam is always the recogniser's first choice.
        beam: list[tuple[float, tuple[str, ...]]] = [(0.0, (BOUNDARY,))]
        for sign in clip.signs:
            ranked = heapq.nlargest(_MAX_ALTERNATIVES, sign.items(), key=itemgetter(1))
            min_probability = ranked[0][1] / self._get_max_ratio([ranked[0][0]])
            alternatives = [
                (gloss, math.log(probability or 1))
                for gloss, probability in ranked
                if probability >= min_probability
            ]
            first_choice, *extensions = (
                (score + log_probability + self._score_glosses([line[-1], gloss]), (*line, gloss))
                if gloss
                else (score + log_probability, line)
                for gloss, log_probability in alternatives
                for score, line in beam
            )
            beam = [first_choice, *heapq.nlargest(4 * _MAX_SOURCE_HYPOTHESES, extensions)]
        return [
            SourceHypothesis(score + self._score_glosses([line[-1], BOUNDARY]), " ".join(line[1:]))
            for score, line in beam
        ]

    def _score_glosses(self, glosses: Sequence[str]) -> float:
        """Return the lexicon and bigram score of `glosses[1:]`, in the context `glosses[0]`."""
        tokens = [self._get_bigram_token(gloss) if gloss else (BOUNDARY, True) for gloss in glosses]
        score = -self._weights.unknown_penalty * sum(not is_known for _, is_known in tokens[1:])
        if bigram_model := self._get_bigram_model():
            score += self._weights.bigram * sum(
                bigram_model.compute_association(first, second)
                for (first, _), (second, _) in pairwise(tokens)
            )
        return score

    def _build_bigram_token(self, gloss: str) -> tuple[str, bool]:
        """Return the preprocessed `gloss`, and whether all its forms are in the lexicon."""
        normalized = NormalizedGloss.from_signs(gloss, self._preprocessor.normalize_glosses(gloss))
        token = normalized.render_source(lambda _: self._preprocessor.placeholders[0])
        return token or gloss, not normalized.unknown_forms


def select_result(
    clip: Clip,
    sources: Sequence[SourceHypothesis],
    results: Sequence[Result],
    weights: RescoringWeights = DEFAULT_WEIGHTS,
) -> Result:
    """Select by MBR among `results`, the translations of the `sources` of `clip`.

    `sources[0]` is the recogniser's first choice. Another is eligible only if its score under
    `weights` is clearly higher, and then it has warnings. The confidence is multiplied by the
    probability that the correct source has the selected text.
    """
    nbest_lists = [
        [(translation.text, translation.score) for translation in result.nbest] or [("", 0.0)]
        for result in results
    ]
    model_scores = np.array(
        [
            weights.translation * nbest[0][1]
            + weights.confidence * math.log(max(result.confidence, _MIN_CONFIDENCE))
            for nbest, result in zip(nbest_lists, results, strict=True)
        ]
    )
    # An empty line has no translation to score, so its model score is neutral.
    is_empty = np.array([not result.nbest for result in results])
    model_scores[is_empty] = (
        max(model_scores[~is_empty], default=0.0) if is_empty[0] else model_scores[0]
    )
    scores = np.array([source.score for source in sources]) + model_scores
    posteriors = _compute_softmax(scores)
    text_weights = [
        posterior * _compute_softmax(np.array([score for _, score in nbest]))
        for posterior, nbest in zip(posteriors, nbest_lists, strict=True)
    ]
    # Only the first translation of each source is eligible, because only it has warnings.
    offsets = np.cumsum([0, *map(len, nbest_lists[:-1])]).tolist()
    eligible_indices = [
        offset
        for offset, score in zip(offsets, scores, strict=True)
        if score > scores[0] + weights.override_margin
    ]
    texts = [text for nbest in nbest_lists for text, _ in nbest]
    text_index = 0
    if eligible_indices:
        text_index = consensus(texts, np.concatenate(text_weights).tolist(), among=eligible_indices)
    source_index = offsets.index(text_index)
    text_probability = sum(
        posterior
        for posterior, nbest in zip(posteriors, nbest_lists, strict=True)
        if nbest[0][0] == texts[text_index]
    )
    source, result = sources[source_index], results[source_index]
    confidence = result.confidence * float(text_probability) * _compute_probability_mass(clip)
    return result._replace(
        confidence=confidence / (2 if source.omits_required_gloss else 1),
        warnings=result.warnings + _build_override_warnings(sources[0].glosses, source.glosses),
    )


def _build_override_warnings(first_line: str, selected_line: str) -> list[GlossWarning]:
    """Return a warning for each difference of `selected_line` from the first choice."""
    first_glosses, glosses, warnings = first_line.split(), selected_line.split(), []
    matcher = SequenceMatcher(None, first_glosses, glosses, autojunk=False)
    for operation, first_start, first_end, start, end in matcher.get_opcodes():
        replacement = " ".join(glosses[start:end])
        if operation == "insert":
            reason = "occurs in the selected line, but not in the recogniser's first choice"
            warnings.append(build_warning("added", replacement, reason))
        elif operation != "equal":
            reason = "occurs in the recogniser's first choice, but the selected line " + (
                f"replaces it with {replacement}" if replacement else "omits it"
            )
            omitted_glosses = first_glosses[first_start:first_end]
            warnings += [build_warning("dropped", gloss, reason) for gloss in omitted_glosses]
    return warnings


def _compute_probability_mass(clip: Clip) -> float:
    """Return the recogniser's probability that an eligible alternative in `clip` is correct."""

    def sum_eligible(probabilities: list[float]) -> float:
        min_probability = max(probabilities) / _MAX_PROBABILITY_RATIO
        return min(sum(value for value in probabilities if value >= min_probability), 1.0)

    if clip.signs:
        return math.prod(sum_eligible([*sign.values()]) for sign in clip.signs)
    return sum_eligible([math.exp(score) for _, score in clip.nbest])


def _compute_softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max())
    return weights / weights.sum()
