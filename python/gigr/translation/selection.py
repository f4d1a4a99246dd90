"""Stage 4: selects among the candidates with the fewest violations, by score or by MBR."""

import numpy as np

from gigr.adequacy.candidate import Candidate
from gigr.adequacy.validation import HypothesisValidator, Violations
from gigr.mbr import consensus
from gigr.preprocessing.preprocessor import Sentence
from gigr.translation.candidates import DecodingOptions, NBestList

_COVERAGE_COST_TOLERANCE = 1.0  # Below the cost of any violation that causes a warning.
_MBR_SCORE_SCALE = 3  # A candidate's MBR weight is exp(_MBR_SCORE_SCALE * score).


def select_candidate(
    sentence: Sentence,
    candidates: NBestList,
    options: DecodingOptions,
    validator: HypothesisValidator,
) -> tuple[NBestList, Violations]:
    """Return the `candidates` of `sentence` with the selected one first, and its violations.

    Of those for which `validator` counts the fewest violations, select the MBR candidate if
    `options.consensus` is set, and otherwise the first.
    """
    violations = [validator.count_violations(sentence, candidate.text) for candidate in candidates]
    min_violations = min(violations)
    eligible = [
        candidate
        for candidate, candidate_violations in zip(candidates, violations, strict=True)
        if candidate_violations == min_violations
    ]
    best = _select_mbr(eligible, options) if options.consensus else eligible[0]
    return move_to_front(best, candidates), min_violations


def move_to_front(best: Candidate, candidates: NBestList) -> NBestList:
    """Return `best`, followed by the `candidates` that have a different text."""
    return [best, *(candidate for candidate in candidates if candidate.text != best.text)]


def _select_mbr(candidates: NBestList, options: DecodingOptions) -> Candidate:
    """Select by MBR among the `candidates` whose coverage cost is close to or below the first's."""
    max_cost = candidates[0].coverage_cost + _COVERAGE_COST_TOLERANCE
    candidates = [candidate for candidate in candidates if candidate.coverage_cost <= max_cost]
    scores = np.array(list(map(options.compute_score, candidates)))
    weights = np.exp(_MBR_SCORE_SCALE * (scores - scores.max()))
    return candidates[consensus([candidate.text for candidate in candidates], weights.tolist())]
