"""Output of `gigr translate` that is common to all input formats."""

import logging
from json import dumps
from pathlib import Path

from gigr.errors import GigrError
from gigr.text.terminal import escape_controls, escape_json_controls
from gigr.translation.results import Result

log = logging.getLogger(__name__)


def check_overwrite(output: Path, overwrite: bool) -> None:
    """Raise `GigrError` if the file `output` exists and `overwrite` is false."""
    if output.is_file() and not overwrite:
        raise GigrError(f"{output} exists and may contain manual edits: pass --overwrite")


def log_warnings(location: str, result: Result) -> None:
    """Log each warning of `result`, prefixed with its `location` in the input."""
    for warning in result.warnings:
        log.warning("warning: %s: %s", location, warning.message)


def format_result(
    result: Result, as_json: bool, clip_id: str | None = None, **source_fields: object
) -> bytes:
    """Return `result` as a UTF-8 line that starts with `clip_id`, if there is one.

    If `as_json`, the line is a JSON object that also has `source_fields`. Otherwise it is the
    n-best translations, separated by tabs.
    """
    if not as_json:
        clip_id = clip_id and escape_controls(clip_id)
        texts = "\t".join(translation.text for translation in result.nbest)
        return (f"{texts}\n" if clip_id is None else f"{clip_id}\t{texts}\n").encode()
    record = {
        **({} if clip_id is None else {"id": clip_id}),
        **source_fields,
        "text": result.text,
        "nbest": [{"text": text, "score": round(score, 4)} for text, score in result.nbest],
        "warnings": [warning._asdict() for warning in result.warnings],
        "confidence": round(result.confidence, 4),
        "alignment": [link._asdict() for link in result.alignment],
    }
    return escape_json_controls(dumps(record, ensure_ascii=False)).encode() + b"\n"
