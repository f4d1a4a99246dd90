"""Plain text: one gloss line per line, optionally after an id."""

import logging
from collections.abc import Iterable, Iterator
from itertools import chain

from gigr.readers.ids import may_start_with_id, parse_id_list, parse_id_list_entry, starts_with_id
from gigr.text.clip import Clip, validate_clip_ids

log = logging.getLogger(__name__)


def parse_text_clips(source: str, lines: Iterator[str]) -> Iterator[Clip]:
    """Return the clips in the `lines` of the file `source`, with ids if they are an id list."""
    buffered_lines = []  # Buffering stops at the first line that is not an id list entry.
    for line in lines:
        buffered_lines.append(line)
        if line.strip() and parse_id_list_entry(line) is None:
            break
    if rows := parse_id_list(buffered_lines):
        clips = (Clip(clip_id, glosses, line_number) for line_number, (clip_id, glosses) in rows)
        return validate_clip_ids(source, clips)
    return _parse_gloss_lines(source, chain(buffered_lines, lines))


def stream_text_clips(source: str, first_line: str, lines: Iterable[str]) -> Iterator[Clip]:
    """Yield the clips in the `lines` of the pipe `source`, without reading ahead.

    `first_line`, which `lines` includes, determines whether the clips have ids.
    """
    if starts_with_id(first_line):
        return validate_clip_ids(source, _stream_id_list(lines))
    return _parse_gloss_lines(source, lines)


def _stream_id_list(lines: Iterable[str]) -> Iterator[Clip]:
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            if entry := parse_id_list_entry(line):
                yield Clip(entry.id, entry.glosses, line_number)
            else:
                yield Clip(None, line, line_number)


def _parse_gloss_lines(source: str, lines: Iterable[str]) -> Iterator[Clip]:
    """Yield a clip without an id for each of the `lines` of `source`.

    Log a warning for the first line that has an id prefix: a title or one malformed line prevents
    the detection of an id list.
    """
    has_warned = False
    for line_number, line in enumerate(lines, 1):
        if not has_warned and may_start_with_id(line):
            has_warned = True
            log.warning(
                f"{source}, line {line_number} has a possible id prefix, but the input is not an "
                "id list, so whole lines are read as glosses. To read ids, add the header line "
                "`id<TAB>gloss`."
            )
        yield Clip(None, line, line_number)
