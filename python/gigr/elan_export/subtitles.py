"""Formatting of drafts as SubRip or WebVTT subtitles."""

from collections.abc import Iterator, Sequence
from functools import partial
from html import escape
from itertools import accumulate
from textwrap import wrap

from gigr.elan_export.draft import Draft, format_timestamp
from gigr.elan_export.notes import format_subtitle_warning
from gigr.text.terminal import escape_controls

_MAX_LINE_LENGTH, _MAX_CUE_LINES = 42, 2
# SubRip has no escape syntax, so characters that players parse as markup become full-width forms.
_MARKUP_TO_FULL_WIDTH = {ord(char): ord(char) + 0xFEE0 for char in "<>{}\\"}


def format_srt(drafts: Sequence[Draft], offset: int) -> str:
    """Return `drafts` as SubRip. `offset` is the annotations' time origin in the video, in ms."""
    return "".join(
        f"{cue_number}\n{timing.replace('.', ',')}\n{text.translate(_MARKUP_TO_FULL_WIDTH)}\n\n"
        for cue_number, (timing, text) in enumerate(_generate_cues(drafts, offset), 1)
    )


def format_vtt(drafts: Sequence[Draft], offset: int) -> str:
    """Return `drafts` as WebVTT. `offset` is the annotations' time origin in the video, in ms."""
    cues = (
        f"{timing}\n{escape(text, quote=False)}\n\n"
        for timing, text in _generate_cues(drafts, offset)
    )
    return "WEBVTT\n\nNOTE Machine translation by gigr. It can be wrong.\n\n" + "".join(cues)


def _generate_cues(drafts: Sequence[Draft], offset: int) -> Iterator[tuple[str, str]]:
    """Yield the timing and text of each cue. A draft's last line lists any glosses with warnings.

    A draft with too many lines for one cue divides its time among several, by their lengths.
    """
    has_multiple_signers = len({draft.signer for draft in drafts}) > 1
    cues: list[tuple[int, int, str]] = []
    for draft in drafts:
        text, warning = draft.result.text, format_subtitle_warning(draft.result.warnings)
        paragraphs = list(filter(None, (text, warning)))
        if paragraphs and has_multiple_signers:
            paragraphs[0] = f"{draft.signer}: {paragraphs[0]}"
        lines = [line for part in paragraphs for line in _wrap_evenly(escape_controls(part))]
        texts = [
            "\n".join(lines[i : i + _MAX_CUE_LINES]) for i in range(0, len(lines), _MAX_CUE_LINES)
        ]
        lengths = list(accumulate(map(len, texts), initial=0))
        duration = draft.end - draft.start
        times = [draft.start + duration * length // (lengths[-1] or 1) for length in lengths]
        cues += zip(times, times[1:], texts, strict=False)
    for start, end, text in sorted(cues, key=lambda cue: cue[0]):
        yield " --> ".join(format_timestamp(max(0, time + offset)) for time in (start, end)), text


def _wrap_evenly(text: str) -> list[str]:
    """Return `text` in the fewest lines of `_MAX_LINE_LENGTH`, with similar lengths."""
    wrap_text = partial(wrap, text, break_on_hyphens=False)
    line_count = len(wrap_text(_MAX_LINE_LENGTH))
    longest_word = min(max(map(len, text.split()), default=1), _MAX_LINE_LENGTH)
    widths = range(max(longest_word, len(text) // (line_count + 1)), _MAX_LINE_LENGTH + 1)
    return next(lines for lines in map(wrap_text, widths) if len(lines) <= line_count)
