"""Stage 5: adds the warnings, alignment and confidence to the selected candidate."""

from itertools import islice

from gigr.adequacy.alignment import build_alignment
from gigr.adequacy.confidence import compute_confidence, compute_risk_score
from gigr.adequacy.validation import HypothesisValidator
from gigr.preprocessing.preprocessor import Preprocessor, Sentence
from gigr.serialization.metadata import Calibration
from gigr.translation.candidates import DecodingOptions, NBestList
from gigr.translation.results import Result, Translation


class ResultBuilder:
    """Builds results with a model's `preprocessor`, `validator` and confidence `calibration`."""

    def __init__(
        self, preprocessor: Preprocessor, validator: HypothesisValidator, calibration: Calibration
    ) -> None:
        self._preprocessor, self._validator = preprocessor, validator
        self._calibration = calibration

    def build_result(
        self, sentence: Sentence, candidates: NBestList, options: DecodingOptions
    ) -> Result:
        """Return the result for `sentence`, with up to `options.nbest` of its `candidates`.

        An alternative is excluded if it has more violations or warnings than the first candidate.
        """
        best, validator = candidates[0], self._validator
        report, warnings = validator.check_adequacy(sentence, best)
        nbest = [best]
        if options.nbest > 1:
            violations = validator.count_violations(sentence, best.text)
            valid_alternatives = (
                candidate
                for candidate in candidates[1:]
                if validator.count_violations(sentence, candidate.text) <= violations
                and len(validator.check_adequacy(sentence, candidate)[1]) <= len(warnings)
            )
            nbest += islice(valid_alternatives, options.nbest - 1)
        return Result(
            [Translation(candidate.text, options.compute_score(candidate)) for candidate in nbest],
            warnings,
            compute_confidence(compute_risk_score(best, report, warnings), self._calibration),
            build_alignment(self._preprocessor, sentence, best, report),
            best.is_copy_fallback,
        )
