"""Reading of references, and of hypotheses and recogniser output that are joined to them."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.readers.system_output import read_recogniser_output, read_translations
from gigr.text.clip import Clip
from gigr.text.messages import format_list

log = logging.getLogger(__name__)

_ENCODING_OPTION = "--hyp-encoding"


class References(NamedTuple):
    """The reference `texts` and their optional `ids`. `source` names their origin in messages.

    Several references for one clip have the same id.
    """

    source: str
    texts: list[str]
    ids: list[str] | None = None


def read_references(path: Path, encoding: str) -> References:
    """Return the references in `path`, decoded with `encoding`, without trailing blank lines."""
    clips, is_plain_text = read_translations(path, encoding, "--encoding")
    while is_plain_text and clips and not clips[-1].glosses:
        clips.pop()
    if not clips:
        raise GigrError(f"{path} is empty: there are no sentences to score")
    ids = [clip.id for clip in clips if clip.id is not None]
    return References(str(path), [clip.glosses for clip in clips], ids or None)


def read_hypotheses(path: Path, encoding: str, references: References) -> list[str]:
    """Return one hypothesis for each of `references`, read from `path` with `encoding`.

    A blank line in a plain-text file is an empty hypothesis.
    """
    source, texts, ids = references
    clips, is_plain_text = read_translations(path, encoding, _ENCODING_OPTION, set(ids or ()))
    if not is_plain_text:
        return [clip.glosses for clip in _join_clips(path, clips, references)]
    hypotheses = [clip.glosses for clip in _join_by_order(path, clips, references)]
    for name, lines, paired_lines in ((str(path), hypotheses, texts), (source, texts, hypotheses)):
        if blank_line_numbers := [
            index + 1 for index, line in enumerate(lines) if paired_lines[index] and not line
        ]:
            count = _format_count(len(blank_line_numbers), "blank line")
            log.warning(f"{name}: {count}, scored as empty ({format_list(blank_line_numbers, 5)})")
    return hypotheses


def read_recognised_clips(path: Path, encoding: str, references: References) -> list[Clip]:
    """Return one recognised clip for each of `references`, read from `path` with `encoding`."""
    clips = read_recogniser_output(path, encoding, _ENCODING_OPTION, set(references.ids or ()))
    return _join_clips(path, clips, references)


def _join_clips(path: Path, clips: list[Clip], references: References) -> list[Clip]:
    """Join `clips` to `references` by id if both have ids, otherwise by order."""
    has_ids = any(clip.id is not None for clip in clips)
    if has_ids and references.ids:
        return _join_by_id(path, clips, references.ids, references.source)
    reason = f"because {references.source if has_ids else path} has no ids"
    clips = _join_by_order(path, clips, references, f" They are joined by order, {reason}.")
    log.warning(f"{path} is joined to the references by order, {reason}")
    return clips


def _join_by_id(path: Path, clips: list[Clip], ids: Sequence[str], source: str) -> list[Clip]:
    """Return the clip of each of `ids`. A missing clip is empty, because CTM omits empty clips."""
    clips_by_id, expected_ids = {clip.id: clip for clip in clips}, dict.fromkeys(ids)
    missing_ids = [clip_id for clip_id in expected_ids if clip_id not in clips_by_id]
    extra_ids = [clip_id for clip_id in clips_by_id if clip_id not in expected_ids]
    if len(missing_ids) == len(expected_ids):
        raise GigrError(
            f"{path} has none of the ids in {source}: expected {format_list(missing_ids, 1)}, got "
            f"{format_list(extra_ids, 1)}. Check that both have the same split and id format."
        )
    if missing_ids:
        count = f"{len(missing_ids):,} of the {len(expected_ids):,} ids in {source}"
        log.warning(f"{path}: missing {count}, scored as empty: {format_list(missing_ids, 10)}")
    if extra_ids:
        count = _format_count(len(extra_ids), "extra id")
        log.warning(f"{path}: skipped {count}, not in {source}: {format_list(extra_ids, 10)}")
    return [clips_by_id.get(clip_id, Clip(clip_id, "", 0)) for clip_id in ids]


def _join_by_order(
    path: Path, clips: list[Clip], references: References, error_suffix: str = ""
) -> list[Clip]:
    """Return one of `clips` per reference. Extra trailing lines are ignored only if blank."""
    count = len(references.texts)
    if len(clips) < count or any(clip.id or clip.glosses.strip() for clip in clips[count:]):
        raise GigrError(
            f"{path} has {_format_count(len(clips), 'line')}, but {references.source} has "
            f"{count:,}. Expected one line per reference, which may be blank.{error_suffix}"
        )
    return clips[:count]


def _format_count(count: int, unit: str) -> str:
    return f"1 {unit}" if count == 1 else f"{count:,} {unit}s"
