"""Calibrates the confidence on dev, using the references to label each hypothesis adequate."""

from dataclasses import astuple, replace

import numpy as np

from gigr.adequacy.confidence import compute_risk_score
from gigr.adequacy.coverage import CoverageModel, CoverageReport
from gigr.adequacy.validation import WARNING_THRESHOLD
from gigr.corpus import Split
from gigr.metrics.scores import MAX_TUNING_PAIRS
from gigr.serialization.metadata import Calibration
from gigr.serialization.model_directory import Model
from gigr.translation.translator import Translator

# Omitting a form or adding a word with at most this coverage probability is not an error.
_MAX_IGNORED_PROBABILITY = 0.25
_PRIOR_WEIGHT = 1.0  # The L2 penalty towards the default calibration, for a small dev split.
_MIN_SLOPE, _MAX_RISK_SCORE = 0.5, 20.0
_NEWTON_ITERATIONS = 25


def calibrate_confidence(translator: Translator, dev: Split) -> Model:
    """Return the model of `translator`, with its calibration fitted to a sample of `dev`.

    A model without a coverage table is returned unchanged. Multi-sentence lines are skipped.
    """
    (model,), pairs = translator.models, dev.sample(MAX_TUNING_PAIRS).filter_by_length()
    if not model.coverage:
        return model
    lines = translator.preprocessor.prepare_lines(translator.clean_lines(pairs.glosses))
    sentence_by_index = {index: line[0] for index, line in enumerate(lines) if len(line) == 1}
    sentences, options = list(sentence_by_index.values()), translator.get_decoding_options()
    nbest_lists = translator.decode_sentences(sentences, options)
    risk_scores, labels, validator = [], [], translator.validator
    for (index, sentence), (best, *_) in zip(sentence_by_index.items(), nbest_lists, strict=True):
        report, warnings = validator.check_adequacy(sentence, best)
        reference = translator.preprocessor.format_target(pairs.texts[index])
        is_valid = not (
            best.is_copy_fallback or any(validator.count_violations(sentence, best.text))
        )
        risk_scores.append(min(compute_risk_score(best, report, warnings), _MAX_RISK_SCORE))
        labels.append(
            is_valid and _is_adequate(report, sentence.sources, reference, translator.coverage)
        )
    calibration = _fit_platt_scaling(np.array(risk_scores), np.array(labels))
    return replace(model, metadata=model.metadata.model_copy(update={"calibration": calibration}))


def _is_adequate(
    report: CoverageReport, sources: list[str], reference: str, coverage: CoverageModel
) -> bool:
    """Return whether every omission and addition in `report` has a low enough probability.

    The limit is `WARNING_THRESHOLD` if `reference` has the same omission or word, and
    `_MAX_IGNORED_PROBABILITY` otherwise.
    """
    reference_report = coverage.check_coverage(sources, reference)
    reference_omissions = {omission.form_index for omission in reference_report.omissions}
    reference_words = coverage.split_words(reference)
    violations = [
        (omission.probability, omission.form_index in reference_omissions)
        for omission in report.omissions
    ]
    violations += [
        (addition.probability, addition.word.lower() in reference_words)
        for addition in report.additions
    ]
    return all(
        probability <= (WARNING_THRESHOLD if is_in_reference else _MAX_IGNORED_PROBABILITY)
        for probability, is_in_reference in violations
    )


def _fit_platt_scaling(risk_scores: np.ndarray, labels: np.ndarray) -> Calibration:
    """Fit a logistic regression of `labels` on `risk_scores`, by damped Newton steps."""
    features = np.stack([np.ones_like(risk_scores), -risk_scores], 1)
    prior = np.array(astuple(Calibration()))
    weights, ridge = prior.copy(), _PRIOR_WEIGHT * np.eye(2)
    for _ in range(_NEWTON_ITERATIONS):
        probabilities = (1 + np.tanh(features @ weights / 2)) / 2
        gradient = features.T @ (probabilities - labels) + ridge @ (weights - prior)
        hessian = features.T * (probabilities * (1 - probabilities)) @ features + ridge
        weights -= 0.5 * np.linalg.solve(hessian, gradient)
    intercept, slope = weights.round(3).tolist()
    return Calibration(intercept, max(slope, _MIN_SLOPE))
