"""Signs with times, from CTM and from tables with a row for each sign, and their sentences."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median_low

from gigr.parsing.segmentation import TimedSign, split_sentences
from gigr.readers.options import ReadOptions
from gigr.readers.tables.table import Row, Table, find_candidate_columns
from gigr.text.cleaning import clean_text
from gigr.text.clip import Clip
from gigr.text.field_names import find_id_fields, tokenize_name

log = logging.getLogger(__name__)

_START_NAME = re.compile(r"\b(frame|time)?(start|begin|onset)(frame|time)?\b")
_END_NAME = re.compile(r"\b(frame|time)?(end|stop|offset)(frame|time)?\b")
_SIGNER_NAME = re.compile(r"\b(signer|speaker|participant)\b")
_TIME = re.compile(r"(\d{1,9}:){0,2}(\d{1,15}([.,]\d*)?|\.\d+)([eE][-+]?\d\d?)?")
# A sign lasts about half a second, so the median duration determines the time unit.
_MAX_DURATION_IN_SECONDS, _MAX_DURATION_IN_FRAMES = 4, 100
_FRAMES_PER_SECOND = 25


def build_timed_signs(rows: Iterable[tuple[float, float, str]]) -> list[TimedSign]:
    """Return the (start, end, gloss) `rows` in seconds. They may be in frames or milliseconds."""
    rows = list(rows)
    durations = [end - start for start, end, _ in rows if end > start]
    durations = durations or [second[0] - first[0] for first, second in pairwise(rows)]
    duration, units_per_second = median_low(durations or [0]), 1
    if duration > _MAX_DURATION_IN_SECONDS:
        units_per_second = 1000 if duration > _MAX_DURATION_IN_FRAMES else _FRAMES_PER_SECOND
    return [
        TimedSign(start / units_per_second, end / units_per_second, gloss)
        for start, end, gloss in rows
    ]


def find_sentence_lengths(signs: Sequence[TimedSign], pause: float | None) -> list[int]:
    """Return the sign count of each sentence of `signs`. `pause` is as in `SentenceSegmenter`."""
    return list(map(len, split_sentences(signs, signs, pause)))


def convert_sign_table(
    table: Table, options: ReadOptions, pause: float | None = None
) -> list[Clip] | None:
    """Return the clips of `table` if it has a row for each sign, and otherwise None.

    Such a table has no text, one gloss per row, and start times that increase within each clip.
    With ids, there is a clip for each id, and otherwise for each sentence.
    """
    starts = _find_times(table, _START_NAME)
    if not starts or options.requires_text(text_found=False):
        return None
    gloss_column, _ = table.select_columns(options)
    rows = [row for row in table.rows if row[1][gloss_column].strip()]
    text_columns = find_candidate_columns(table.header, options)[1]
    if (
        any(cells[column].strip() for column in text_columns for _, cells in rows)
        or 2 * sum(" " in cells[gloss_column].strip() for _, cells in rows) > len(rows)
        or 2 * len(starts) < len(rows)
    ):
        return None
    untimed_numbers = [row_number for row_number, _ in rows if row_number not in starts]
    rows = [row for row in rows if row[0] in starts]
    id_column = next(iter(_find_clip_id_columns(table, rows)), None)
    key_columns = _find_columns(table, _SIGNER_NAME) if id_column is None else [id_column]
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[clean_text(row[1][key_columns[0]]) if key_columns else ""].append(row)
    row_pairs = [pair for group in groups.values() for pair in pairwise(group)]
    if not row_pairs or any(
        starts[first] >= starts[second] for (first, _), (second, _) in row_pairs
    ):
        return None
    if untimed_numbers:
        raise table.build_row_error(untimed_numbers[0], "this sign has no valid start time")
    log.info(f"{table.source}: each row is one sign, and pauses delimit the sentences")
    ends, clips = _find_times(table, _END_NAME), []
    for key, group in groups.items():
        signs = build_timed_signs(
            (
                starts[number],
                ends.get(number, starts[number]),
                "_".join(cells[gloss_column].split()),
            )
            for number, cells in group
        )
        line = clean_text(" ".join(sign.gloss for sign in signs))
        clip = Clip(key, line, group[0][0], sentence_lengths=find_sentence_lengths(signs, pause))
        if id_column is None:
            clips += [sentence._replace(id=None) for sentence in clip.split_sentences()]
        else:
            clips.append(clip)
    return clips


def _find_clip_id_columns(table: Table, rows: list[Row]) -> list[int]:
    """Return the id columns of `table`, those that repeat in `rows` first."""
    cells_by_column = {
        column: [cells[column].strip() for _, cells in rows]
        for column in find_id_fields(table.header)
    }
    columns = [column for column, cells in cells_by_column.items() if all(cells)]
    return sorted(columns, key=lambda column: len(set(cells_by_column[column])) == len(rows))


def _find_columns(table: Table, name_pattern: re.Pattern[str]) -> list[int]:
    names = (" ".join(tokenize_name(name)) for name in table.header)
    return [column for column, name in enumerate(names) if name_pattern.search(name)]


def _find_times(table: Table, name_pattern: re.Pattern[str]) -> dict[int, float]:
    """Return the valid times, by row number, of the first column that matches `name_pattern`."""
    return {
        row_number: math.fsum(
            float(part) * 60**power
            for power, part in enumerate(reversed(cell.replace(",", ".").split(":")))
        )
        for column in _find_columns(table, name_pattern)[:1]
        for row_number, cells in table.rows
        if _TIME.fullmatch(cell := cells[column].strip())
    }
