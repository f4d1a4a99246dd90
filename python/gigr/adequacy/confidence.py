"""Estimates the probability that a translation has no omission or addition.

Training calibrates the estimate on the dev set.
"""

import math

from gigr.adequacy.candidate import Candidate
from gigr.adequacy.coverage import CoverageReport
from gigr.adequacy.warnings import GlossWarning
from gigr.serialization.metadata import Calibration

_MAX_PROBABILITY = 0.99
# A warning of each kind counts as the violation of a coverage rule with this probability.
_WARNING_PROBABILITIES = {"unknown": 0.5, "dropped": 0.9}


def compute_risk_score(
    candidate: Candidate, report: CoverageReport, warnings: list[GlossWarning]
) -> float:
    """Return the uncalibrated risk of an error in `candidate`, from its `report` and `warnings`.

    The feature weights were tuned on the dev set of PHOENIX-2014T.
    """
    if candidate.is_copy_fallback:
        return math.inf if candidate.text else 0.0
    probabilities = [omission.probability for omission in report.omissions]
    probabilities += [addition.probability for addition in report.additions]
    warning_probabilities = (_WARNING_PROBABILITIES.get(warning.kind, 0.0) for warning in warnings)
    max_probability = max([0.0, *probabilities, *warning_probabilities])
    violation_log_likelihood = sum(
        [math.log(1 - min(probability, _MAX_PROBABILITY)) for probability in probabilities]
    )
    mean_negative_log_likelihood = -candidate.log_probability / (len(candidate.tokens) + 1)
    unaligned_word_count = max(candidate.output.count(" ") + 1 - len(report.links), 0)
    return (
        2.2 * max_probability
        - 0.4 * violation_log_likelihood
        + 0.1 * report.reordering_cost
        + 0.3 * mean_negative_log_likelihood
        + 0.03 * unaligned_word_count
    )


def compute_confidence(risk_score: float, calibration: Calibration) -> float:
    """Map `risk_score` to a probability, by the logistic function that `calibration` defines."""
    return (1 + math.tanh((calibration.intercept - calibration.slope * risk_score) / 2)) / 2
