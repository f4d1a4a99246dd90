"""NIST's time-marked formats.

CTM has a row per sign: `id channel start duration gloss [confidence [type [speaker]]]`. Many sign
recognisers write an end time instead of the duration.
STM has a row per sentence: `id channel speaker start end [<labels>] glosses`.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.readers.formats import Format
from gigr.readers.ids import is_likely_id
from gigr.readers.timed_signs import build_timed_signs, find_sentence_lengths
from gigr.text.cleaning import clean_text
from gigr.text.clip import Clip, parse_finite_number, parse_probability, validate_clip_ids

COMMENT_PREFIXES = (";;", "# ")

_ID_AND_CHANNEL = r"\s*(?P<id>\S+)\s+(\w|ch\w*\d)\s+"
_TIMES = r"(?P<times>\d+(\.\d*)?\s+\d+(\.\d*)?(e\+?\d+)?)"
_ROW_PATTERNS = {
    Format.CTM: re.compile(
        rf"{_ID_AND_CHANNEL}{_TIMES}\s+\S+(\s+([-+.\de]+|NA)(\s+\S+){{0,2}})?\s*$"
    ),
    Format.STM: re.compile(rf"{_ID_AND_CHANNEL}\S+\s+{_TIMES}(\s|$)"),
}
# The blank and silence labels of NIST, PHOENIX's scoring scripts, RETURNN and CTC decoders.
_NULL_GLOSSES = ("@", "[empty]", "<empty-sequence>", "<blank>", "<eps>")
_NON_SIGN_TYPES = ("non-lex", "misc")
_STM_MARKUP = re.compile(r"^<\S*,\S*>|^<[a-z]\d*>(?= )|(?i:ignore_time_segment_in_scoring)")


class _Row(NamedTuple):
    line_number: int
    id: str
    channel: str
    start: float
    duration_or_end: float
    glosses: str
    score: float | None = None


def detect_nist_format(line: str) -> Format | None:
    """Return `Format.CTM` or `Format.STM` if `line` has the form of such a row."""
    for file_format, pattern in _ROW_PATTERNS.items():
        if match := pattern.match(line):
            # Integers also occur in gloss lines, which do not start with an id.
            has_id = is_likely_id(match["id"]) and not match["id"].isdecimal()
            if has_id or match["times"].count(".") == 2:
                return file_format
    return None


def parse_ctm_clips(
    source: str, lines: Iterable[str], streaming: bool = False, pause: float | None = None
) -> Iterator[Clip]:
    """Return the clips in the CTM `lines` of `source`, in the order of their first rows.

    If `streaming`, a clip is yielded when the next one starts, so its rows must be consecutive.
    `pause` is as in `SentenceSegmenter`.
    """
    row_groups = _group_rows(_parse_ctm_rows(source, lines), streaming)
    return validate_clip_ids(source, (_build_ctm_clip(source, rows, pause) for rows in row_groups))


def parse_stm_clips(source: str, lines: Iterable[str], streaming: bool = False) -> Iterator[Clip]:
    """Return the clips in the STM `lines` of `source`, with a sentence per row.

    If `streaming`, a clip is yielded when the next one starts, so its rows must be consecutive.
    """
    row_groups = _group_rows(_parse_stm_rows(source, lines), streaming)
    return validate_clip_ids(source, map(_build_stm_clip, row_groups))


def _split_rows(lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
    for line_number, line in enumerate(map(clean_text, lines), 1):
        if line and not line.startswith(COMMENT_PREFIXES):
            yield line_number, line.split()


def _group_rows(rows: Iterable[_Row], streaming: bool) -> Iterable[list[_Row]]:
    if streaming:
        return (list(clip_rows) for _, clip_rows in groupby(rows, lambda row: row.id))
    rows_by_id = defaultdict(list)
    for row in rows:
        rows_by_id[row.id].append(row)
    return rows_by_id.values()


def _parse_ctm_rows(source: str, lines: Iterable[str]) -> Iterator[_Row]:
    """Yield the rows in `lines`. Of NIST's alternatives, only the first is read."""
    is_later_alternative = False
    for line_number, cells in _split_rows(lines):
        location = f"{source}, line {line_number}"
        if not 5 <= len(cells) <= 8:
            raise GigrError(
                f"{location}: a CTM row has an id, a channel, a start, a duration or end, one "
                "gloss, and optionally a confidence, a type and a speaker, but found "
                f"{' '.join(cells)[:80]!r}"
            )
        clip_id, channel, start, duration, gloss, score, token_type = [*cells, "NA", ""][:7]
        if gloss.upper() in ("<ALT_BEGIN>", "<ALT>", "<ALT_END>"):
            is_later_alternative = gloss.upper() == "<ALT>"
        elif not is_later_alternative:
            is_sign = gloss.lower() not in _NULL_GLOSSES and token_type not in _NON_SIGN_TYPES
            yield _Row(
                line_number,
                clip_id,
                channel,
                parse_finite_number(start, location, "the start"),
                parse_finite_number(duration, location, "the duration or end"),
                gloss if is_sign else "",
                None if score == "NA" else _parse_score(score, location),
            )


def _parse_score(cell: str, location: str) -> float:
    """Return the log-probability or the probability in `cell`."""
    score = parse_finite_number(cell, location, "the confidence")
    return score if score < 0 else parse_probability(score, location, "the confidence")


def _parse_stm_rows(source: str, lines: Iterable[str]) -> Iterator[_Row]:
    for line_number, cells in _split_rows(lines):
        location = f"{source}, line {line_number}"
        if len(cells) < 5:
            raise GigrError(
                f"{location}: an STM row has an id, a channel, a speaker, a start, an end and "
                f"the glosses, but found {' '.join(cells)[:80]!r}"
            )
        start = parse_finite_number(cells[3], location, "the start")
        end = parse_finite_number(cells[4], location, "the end")
        glosses = clean_text(_STM_MARKUP.sub("", " ".join(cells[5:])))
        yield _Row(line_number, cells[0], cells[1], start, end, glosses)


def _sort_rows(rows: list[_Row]) -> list[_Row]:
    """Return the `rows` that have glosses, by start time."""
    return sorted((row for row in rows if row.glosses), key=lambda row: row.start)


def _build_stm_clip(rows: list[_Row]) -> Clip:
    lines = [row.glosses for row in _sort_rows(rows)]
    lengths = [len(line.split()) for line in lines]
    return Clip(rows[0].id, " ".join(lines), rows[0].line_number, sentence_lengths=lengths)


def _build_ctm_clip(source: str, rows: list[_Row], pause: float | None) -> Clip:
    first_row = rows[0]
    if conflicting_row := next((row for row in rows if row.channel != first_row.channel), None):
        raise GigrError(
            f"{source}, line {conflicting_row.line_number}: the clip {first_row.id[:80]!r} has a "
            "second channel, whose signs would be interleaved with those of the first. Use a "
            "separate id for each signer's clip."
        )
    rows = _sort_rows(rows)
    has_end_times = all(row.duration_or_end >= row.start for row in rows)
    signs = build_timed_signs(
        (row.start, row.duration_or_end + (0 if has_end_times else row.start), row.glosses)
        for row in rows
    )
    clip = Clip(
        first_row.id,
        " ".join(row.glosses for row in rows),
        first_row.line_number,
        sentence_lengths=find_sentence_lengths(signs, pause),
    )
    scores = [row.score for row in rows if row.score is not None]
    if not scores or len(scores) < len(rows):
        return clip
    if min(scores) < 0:
        scores = [math.exp(min(score, 0)) for score in scores]
    return clip._replace(signs=[{row.glosses: s} for row, s in zip(rows, scores, strict=True)])
