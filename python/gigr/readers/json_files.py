"""JSON and JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from gigr.errors import GigrError
from gigr.readers.containers import convert_container_to_pairs, extract_tables
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair, convert_clips_to_pairs
from gigr.readers.records import MAX_DEPTH_MESSAGE, convert_records_to_table, is_collection
from gigr.readers.tables.conversion import convert_table_to_clips, convert_table_to_pairs
from gigr.readers.tables.table import find_candidate_columns
from gigr.text.clip import Clip
from gigr.text.clip_records import has_alternatives, parse_clip_records
from gigr.text.field_names import find_id_fields, find_text_fields
from gigr.text.lines import InvalidLineHandler
from gigr.text.messages import format_list

type NumberedValue = tuple[int, Any]
"""A JSON value and the number of its line, or its 1-based index in an array."""

_VALUE_START = re.compile(r"[^\s\ufeff]")
_OBJECT_START = re.compile(r'\s*{\s*"[^"]*"\s*:')
# A gloss line may start with brackets too, as `[["wow" GOOD]neg]q` does.
_CONTAINER_START = re.compile(r'\s*([\[{]\s*)+($|"[^"]*"\s*([,:]|]+\s*$|$))')


def starts_json_object(line: str) -> bool:
    """Return whether `line` starts with an opening brace and a key."""
    return _OBJECT_START.match(line) is not None


def starts_json(line: str) -> bool:
    """Return whether `line` starts a JSON object, or an array of strings, arrays or objects."""
    return _CONTAINER_START.match(line) is not None


def parse_json_pairs(source: str, text: str, is_document: bool, options: ReadOptions) -> list[Pair]:
    """Return the pairs in `text`: a sequence of records, or one value that contains them all.

    `is_document` is whether the extension of `source` is .json. `options` select the fields.
    """
    values = list(_decode_values(source, text, is_document))
    records = list(_flatten_arrays(values))
    if _has_recognizer_records(records, options):
        clips = parse_clip_records(source, _drop_repeated_ids(records))
        return convert_clips_to_pairs(source, clips, options)
    if _is_container(values, is_document or "\n" in text.strip(), options):
        return convert_container_to_pairs(source, "record", values[0][1], options)
    return convert_table_to_pairs(
        convert_records_to_table(source, "line", values, options), options
    )


def parse_json_clips(
    source: str,
    lines: Iterable[str],
    options: ReadOptions,
    is_document: bool,
    streaming: bool,
    on_invalid_line: InvalidLineHandler | None,
) -> Iterator[Clip]:
    """Yield the clips in `lines`, which may have any shape that `parse_json_pairs` reads.

    Args:
        source, options, is_document: As in `parse_json_pairs`.
        lines: The content of the input, without line terminators.
        streaming: Whether to yield the clip of each record of JSON Lines as soon as it is read.
        on_invalid_line: The callback for an invalid JSON Lines record, which yields an empty clip.
    """
    field, remaining_lines = next(iter(options.gloss_field), None), iter(lines)
    head: list[str] = []
    is_json_lines = False
    for line in () if is_document else remaining_lines:
        head.append(line)
        # Also test the second non-blank line, because the first record may be invalid.
        is_in_array = "".join(head[:-1]).rstrip().endswith("[")
        is_json_lines = not is_in_array and _is_record_line(line, options)
        if is_json_lines or sum(bool(line.strip()) for line in head) > 1:
            break
    lines = chain(head, remaining_lines)
    if is_json_lines:
        line_records: Iterable[NumberedValue] = _decode_lines(source, lines)
        if not streaming:
            line_records = _drop_repeated_ids(list(line_records))
        yield from parse_clip_records(source, line_records, field, on_invalid_line)
        return
    text = "\n".join(lines)
    values = list(_decode_values(source, text, is_document or "\n" in text.strip()))
    if not (records := list(_flatten_arrays(values))):
        return
    if _has_recognizer_records(records, options):
        yield from parse_clip_records(source, _drop_repeated_ids(records))
    elif _is_container(values, is_document or "\n" in text.strip(), options):
        for _, table in extract_tables(source, "record", values[0][1], options):
            yield from convert_table_to_clips(table, options, keeps_blank_rows=True)
    else:
        table = convert_records_to_table(source, "line", values, options)
        yield from convert_table_to_clips(table, options, keeps_blank_rows=True)


def _has_recognizer_records(records: Iterable[NumberedValue], options: ReadOptions) -> bool:
    return not options.gloss_field and any(has_alternatives(record) for _, record in records)


def _is_container(values: list[NumberedValue], is_document: bool, options: ReadOptions) -> bool:
    """Return whether `values` is a single value that contains all records.

    `is_document` and `options` are as in `parse_json_pairs`.
    """
    if len(values) != 1 or not isinstance(value := values[0][1], list | dict):
        return False
    return is_document or not _is_single_record(value, options)


def _is_single_record(value: Any, options: ReadOptions) -> bool:
    """Return whether `value` is an object with one gloss line, rather than columns or a map."""
    if not isinstance(value, dict):
        return False
    gloss_columns, text_columns = find_candidate_columns(list(value), options)
    cells = list(value.values())
    # In a single record, the glosses and the text may be lists of single words.
    are_columns = all(is_collection(cells[column]) for column in gloss_columns) and any(
        isinstance(cells[column], list)
        and (column not in text_columns or any(" " in str(item) for item in cells[column]))
        for column in text_columns + find_id_fields(list(value))
    )
    is_label_map = len(cells) > 2 and all(isinstance(c, str) and c.isdecimal() for c in cells)
    is_nested = any(isinstance(cells[column], dict) for column in gloss_columns)
    is_record = bool(gloss_columns) and not (are_columns or is_label_map or is_nested)
    return is_record or has_alternatives(value)


def _is_record_line(line: str, options: ReadOptions) -> bool:
    try:
        return _is_single_record(_DECODER.decode(line), options)
    except ValueError, RecursionError, GigrError:
        return False


def _decode_lines(source: str, lines: Iterable[str]) -> Iterator[NumberedValue]:
    """Yield the values of each of `lines`, or the `GigrError` of a line that is not valid JSON."""
    for line_number, line in enumerate(lines, 1):
        try:
            yield from list(_decode_values(source, line, line_number=line_number))
        except GigrError as error:
            yield line_number, error


def _drop_repeated_ids(numbered_records: list[NumberedValue]) -> list[NumberedValue]:
    """Remove from `numbered_records` each key that is named like an id, but whose values repeat.

    As in a table, the key `id` is exempt in records without a text, where a repetition is an error.
    """
    records = [record for _, record in numbered_records if isinstance(record, dict)]
    keys = list(dict.fromkeys(key for record in records for key in record))
    for key in (keys[index] for index in find_id_fields(keys)):
        values = [record[key] for record in records if isinstance(record.get(key), str)]
        if len(set(values)) < len(values) and (key.lower() != "id" or find_text_fields(keys)):
            for record in records:
                record.pop(key, None)
    return numbered_records


def _flatten_arrays(values: Iterable[tuple[int, Any]]) -> Iterator[tuple[int, Any]]:
    """Replace each array in `values` by its items, whose 1-based indices serve as line numbers."""
    for line_number, value in values:
        yield from enumerate(value, 1) if isinstance(value, list) else [(line_number, value)]


def _decode_values(
    source: str, text: str, is_document: bool = False, line_number: int = 1
) -> Iterator[tuple[int, Any]]:
    """Yield each top-level value in `text` with its line number, counted from `line_number`.

    `is_document` indicates that only one value is expected, which affects error locations.
    """
    start, end = 0, 0
    while match := _VALUE_START.search(text, end):
        line_number += text.count("\n", start, match.start())
        start = match.start()
        try:
            value, end = _DECODER.raw_decode(text, start)
        except RecursionError:
            raise GigrError(f"{source}, line {line_number}: {MAX_DEPTH_MESSAGE}") from None
        except GigrError as error:
            location = source if is_document and not end else f"{source}, line {line_number}"
            raise GigrError(f"{location}: {error}") from None
        except json.JSONDecodeError as error:
            # The decoder detects a truncated record only on the next line, so `error.lineno` is
            # accurate only for a document.
            error_line_number = error.lineno if is_document and not end else line_number
            raise GigrError(
                f"{source}, line {error_line_number}: invalid JSON: {error.msg}"
            ) from None
        yield line_number, value


def _build_object(items: list[tuple[str, Any]]) -> dict[str, Any]:
    """Return `items` as a dict, or raise `GigrError` for a duplicate key."""
    record = dict(items)
    if len(record) < len(items):
        key_counts = Counter(key for key, _ in items)
        duplicate_keys = (key for key, count in key_counts.items() if count > 1)
        raise GigrError(
            f"duplicate keys in one JSON object: {format_list(duplicate_keys)}. "
            "Only the last value would be read, so move each value to a separate record."
        )
    return record


# Numbers are decoded as strings, so that the gloss 1.50 does not become 1.5.
_DECODER = json.JSONDecoder(parse_int=str, parse_float=str, object_pairs_hook=_build_object)
