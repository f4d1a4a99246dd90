"""Conversion of a record with the key `glosses`, `nbest` or `signs` into a `Clip`.

The same records come from JSON files, from HTTP requests and from the Python API.
"""

import reprlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from numbers import Integral
from typing import Any

from gigr.errors import GigrError
from gigr.text.cleaning import clean_glosses
from gigr.text.clip import Clip, ClipIdValidator, parse_log_probability, parse_probability
from gigr.text.field_names import (
    find_gloss_fields,
    find_id_fields,
    find_named_fields,
    find_text_fields,
)
from gigr.text.lines import InvalidLineHandler

SURROGATE_MESSAGE = "a string contains an unpaired surrogate"


def has_alternatives(record: Any) -> bool:
    """Return whether `record` has a recogniser's `nbest` or `signs`.

    In a record with a text field, those keys have another meaning.
    """
    if not isinstance(record, dict) or record.keys().isdisjoint(("nbest", "signs")):
        return False
    return not find_text_fields(list(record))


def parse_clip_records(
    source: str,
    numbered_records: Iterable[tuple[int, Any]],
    field: str | None = None,
    on_invalid_line: InvalidLineHandler | None = None,
) -> Iterator[Clip]:
    """Yield a clip for each (line number, record) of `numbered_records`, and validate the ids.

    `source` and `field` are as in `parse_clip_record`. A record may be the `GigrError` of a line
    that failed to decode. With `on_invalid_line`, an invalid record yields an empty clip.
    """
    validator = ClipIdValidator(source)
    for line_number, record in numbered_records:
        try:
            if isinstance(record, GigrError):
                raise record
            clip = parse_clip_record(source, line_number, record, field)
            # In a pipe, a key such as `file` may repeat after the first clip has been yielded.
            validator.validate_id(clip, may_repeat="id" not in map(str.lower, record))
        except GigrError as error:
            if on_invalid_line is None:
                raise
            clip = Clip(None, on_invalid_line(f"{str(error).rstrip('.')}."), line_number)
            with suppress(GigrError):
                clip = clip._replace(id=_parse_id("", record) if isinstance(record, dict) else None)
        yield clip


def parse_clip_record(source: str, line_number: int, record: Any, field: str | None = None) -> Clip:
    """Validate `record` and return its clip. Errors name `source` and `line_number`.

    `field` is the key of the glosses. If None, the key is detected by its name.
    """
    location = f"{source}, line {line_number}"
    if not isinstance(record, dict):
        expected = 'an object such as {"id": "a", "glosses": "ME GO"}'
        raise _build_mismatch_error(location, expected, record)
    clip_id = _parse_id(location, record)
    if field or not has_alternatives(record):
        return Clip(clip_id, _parse_glosses(location, record, field), line_number)
    if "nbest" in record and "signs" in record:
        raise GigrError(f"{location}: expected `nbest` or `signs`, not both")
    if "nbest" in record:
        example = '[{"glosses": "ME GO", "score": -0.4}, ...]'
        entries = _require_object_list(location, record["nbest"], example)
        nbest = [_parse_nbest_entry(location, entry) for entry in entries]
        return Clip.from_nbest(clip_id, line_number, nbest)
    signs = _require_object_list(location, record["signs"], '[{"TEA": 0.6, "WATER": 0.3}, ...]')
    return Clip.from_signs(clip_id, line_number, [_parse_sign(location, sign) for sign in signs])


def _parse_id(location: str, record: dict[str, Any]) -> str | None:
    key = _find_id_key(tuple(record))
    if key is None or record[key] is None:
        return None
    if isinstance(record[key], Integral):
        return str(record[key])
    return _parse_string(location, record[key], "a string or a number as the id") or None


def _parse_glosses(location: str, record: dict[str, Any], field: str | None = None) -> str:
    keys = _find_gloss_keys(tuple(record), field)
    if len(keys) != 1:
        expected = f"one key such as `{field or 'glosses'}`"
        raise _build_mismatch_error(location, expected, list(record))
    value = record[keys[0]]
    if value is None:
        return ""
    glosses = value if isinstance(value, list) else [value]
    strings = (_parse_string(location, gloss, "glosses as a string") for gloss in glosses)
    return clean_glosses(" ".join(strings))


@lru_cache(maxsize=16)
def _find_id_key(keys: tuple[str, ...]) -> str | None:
    return next((keys[index] for index in find_id_fields(keys)), None)


@lru_cache(maxsize=16)
def _find_gloss_keys(keys: tuple[str, ...], field: str | None) -> list[str]:
    indices = find_named_fields(keys, field) if field else find_gloss_fields(keys)
    return [keys[index] for index in indices]


def _require_object_list(location: str, value: Any, example: str) -> list[dict[str, Any]]:
    if not (isinstance(value, list) and all(isinstance(item, dict) and item for item in value)):
        raise _build_mismatch_error(location, f"a list such as {example}", value)
    return value


def _parse_nbest_entry(location: str, entry: dict[str, Any]) -> tuple[str, float]:
    glosses = _parse_glosses(location, entry)
    return glosses, parse_log_probability(entry.get("score"), location, "each `score`")


def _parse_sign(location: str, sign: dict[str, Any]) -> dict[str, float]:
    """Return the probability of each gloss of `sign`. The gloss "" means no sign."""
    probabilities = {
        _parse_string(location, gloss, "a gloss"): parse_probability(
            value, location, f"the probability of {gloss[:80]!r}"
        )
        for gloss, value in sign.items()
    }
    if len(probabilities) < len(sign):
        raise _build_mismatch_error(location, "distinct glosses for one sign", list(sign))
    return probabilities


def _parse_string(location: str, value: Any, expected: str) -> str:
    if not isinstance(value, str):
        raise _build_mismatch_error(location, expected, value)
    try:
        value.encode()
    except UnicodeEncodeError:
        raise GigrError(f"{location}: {SURROGATE_MESSAGE}") from None
    return clean_glosses(value)


def _build_mismatch_error(location: str, expected: str, actual: Any) -> GigrError:
    return GigrError(f"{location}: expected {expected}, but found {reprlib.repr(actual)}")
