"""Draft translations: a sentence with its time span, translation and warnings."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gigr.adequacy.warnings import GlossWarning
from gigr.elan_export.notes import summarize_warnings, truncate_text
from gigr.readers.elan.sentences import Sentence
from gigr.text.length_limit import get_length_error
from gigr.translation.results import Result


class Draft(NamedTuple):
    """The translation `result` of `sentence`, from `start` to `end`.

    As ELAN requires, times are integer milliseconds, and one signer's drafts do not overlap.
    """

    sentence: Sentence
    start: int
    end: int
    result: Result

    @property
    def signer(self) -> str:
        """The name of the sentence's signer."""
        return self.sentence.signer

    @property
    def warning_summary(self) -> str:
        """A short summary of the result's warnings."""
        warnings = self.result.warnings
        if _get_skip_reason(self.sentence):
            return warnings[0].message
        return summarize_warnings(warnings)


def create_drafts(
    sentences: Sequence[Sentence], translate_lines: Callable[[list[str]], list[Result]]
) -> list[Draft]:
    """Return a draft for each of `sentences`, which must be sorted by time.

    `translate_lines` is called once, with a gloss line per sentence.
    """
    results = translate_lines(
        ["" if _get_skip_reason(sentence) else sentence.glosses for sentence in sentences]
    )
    drafts = []
    last_end_by_signer: dict[str, int] = {}
    for sentence, result in zip(sentences, results, strict=True):
        if reason := _get_skip_reason(sentence):
            glosses = truncate_text(sentence.glosses)
            message = f"{glosses}: not translated, as {reason}"
            result = Result([], [GlossWarning("dropped", glosses, message)], confidence=0.0)
        start = max(round(sentence.start), last_end_by_signer.get(sentence.signer, 0))
        end = last_end_by_signer[sentence.signer] = max(round(sentence.end), start + 1)
        drafts.append(Draft(sentence, start, end, result))
    return drafts


def _get_skip_reason(sentence: Sentence) -> str | None:
    if sentence.is_isolated_sign:
        return "the sign overlaps no sentence annotation"
    length_error = get_length_error(sentence.glosses)
    return length_error and f"the sentence {length_error}"


def format_timestamp(milliseconds: int) -> str:
    """Return `milliseconds` formatted as HH:MM:SS.mmm."""
    minutes, remainder = divmod(milliseconds, 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{remainder / 1000:06.3f}"
