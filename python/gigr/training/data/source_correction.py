"""Edits the glosses of each training pair to match its text (the setting `repair`).

An interpreter omits some of the spoken content, and signs some content that is not spoken. A model
that trains on such pairs learns to hallucinate and to omit content. The texts are not edited, so
they remain fluent.
"""

from gigr._native import NEGATION_FORM
from gigr.adequacy.coverage import CoverageModel, CoverageReport
from gigr.corpus import Split
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.training.statistics.coverage import CoverageStatistics
from gigr.training.statistics.word_alignment import HALF, WHOLE

# Only omissions and additions with a higher coverage probability are corrected.
_CORRECTION_THRESHOLD = 0.55


class SourceCorrector:
    """Removes unexpressed glosses and inserts missing ones, according to `coverage_table`.

    `preprocessor` supplies the spelling of the inserted glosses.
    """

    def __init__(self, preprocessor: Preprocessor, coverage_table: str) -> None:
        self._coverage = CoverageModel(preprocessor, coverage_table)
        spellings = preprocessor.index.forms
        self._glosses_by_word: dict[str, str] = {}  # The most frequent glosses for each word.
        for word, relations in CoverageStatistics.from_json(coverage_table).links.items():
            forms = [form for form in relations if form in spellings]
            compound_forms = [form for form in forms if relations[form] == HALF][:2]
            if forms and relations[forms[0]] == WHOLE:
                self._glosses_by_word[word] = spellings[forms[0]]
            elif len(compound_forms) == 2:
                compound_forms.sort(key=lambda form: word.find(form[-2:]))
                self._glosses_by_word[word] = " ".join(spellings[form] for form in compound_forms)

    def __call__(self, pairs: Split) -> Split:
        """Return the preprocessed `pairs` with corrected glosses."""
        lines = list(map(self._correct_line, pairs.glosses, pairs.texts, strict=True))
        return Split(lines, pairs.texts)

    def _correct_line(self, line: str, text: str) -> str:
        glosses = line.split()
        report = self._coverage.check_coverage(glosses, text)
        if not (report.omissions or report.additions):
            return line
        unaligned_indices = _find_unaligned_glosses(glosses, report)
        positioned_glosses = [
            (float(index), gloss)
            for index, gloss in enumerate(glosses)
            if index not in unaligned_indices
        ]
        anchors = [
            (offset, report.gloss_indices[form_index])
            for offset, _, form_index, is_covering in report.links
            if is_covering
        ]
        for offset, word, probability, _ in report.additions:
            if probability > _CORRECTION_THRESHOLD and (
                missing_gloss := self._glosses_by_word.get(word.lower())
            ):
                # Insert it next to the gloss of the nearest aligned word.
                anchor_offset, anchor_index = min(
                    anchors, key=lambda anchor: abs(anchor[0] - offset), default=(offset, 0)
                )
                position = anchor_index + (offset - anchor_offset) / (2 * len(text))
                positioned_glosses.append((position, missing_gloss))
        return " ".join(gloss for _, gloss in sorted(positioned_glosses)) or line


def _find_unaligned_glosses(glosses: list[str], report: CoverageReport) -> set[int]:
    """Return the indices of the `glosses` that the text in `report` omits.

    Negations are excluded, because a text can express one without a negation word.
    """
    gloss_indices = report.gloss_indices
    unaligned_indices = {
        gloss_indices[omission.form_index]
        for omission in report.omissions
        if omission.probability > _CORRECTION_THRESHOLD
    }
    unaligned_indices -= {
        gloss_indices[link.form_index] for link in report.links if link.is_covering
    }
    unaligned_indices -= {
        gloss_indices[form_index]
        for form_index, form in enumerate(report.forms)
        if form == NEGATION_FORM
    }
    for index in range(1, len(glosses)):
        if index - 1 in unaligned_indices and glosses[index] == glosses[index - 1]:
            unaligned_indices.add(index)
    return unaligned_indices
