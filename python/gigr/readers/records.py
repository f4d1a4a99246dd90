"""Conversion of records with named fields into a table."""

import re
import reprlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from gigr.errors import GigrError
from gigr.readers.options import ReadOptions
from gigr.readers.tables.header import is_gloss_header
from gigr.readers.tables.table import InvalidCell, Row, Table
from gigr.text.clip_records import SURROGATE_MESSAGE
from gigr.text.field_names import normalize_name
from gigr.text.messages import format_list, log_skipped

_MAX_DEPTH = 100
MAX_DEPTH_MESSAGE = f"values exceed the maximum nesting depth of {_MAX_DEPTH}"

_MAX_EXTRA_COLUMNS = 200  # The number of columns beyond the field count of the widest record.

_SENTENCE = re.compile(r"\S\s+\S|\w[.?!\u3002\uff01\uff1f]$")
_NESTED_LIST_CELL = InvalidCell(
    "contains lists or objects within a list. Expected a string or a list of words."
)
_MULTIPLE_SENTENCES_CELL = InvalidCell(
    "contains several sentences. Put each in a separate record, or under a separate key."
)


def convert_records_to_table(
    source: str, unit: str, numbered_records: Iterable[tuple[int, Any]], options: ReadOptions
) -> Table:
    """Return the table of `numbered_records`. `options` identify a header among lists.

    Each field of any record becomes a column, and field names are case-insensitive. Messages name
    `source`, and `unit` is the unit of the record numbers.
    """
    header: list[str] = []
    columns_by_layout: dict[tuple[str, ...], list[int]] = {}
    columns_by_name: defaultdict[str, list[int]] = defaultdict(list)
    rows, max_field_count = [], 0
    for number, record in _convert_lists_to_records(source, unit, numbered_records, options):
        if not isinstance(record, Mapping):
            raise GigrError(
                f"{source}, {unit} {number}: expected glosses and text, "
                f'as in {{"gloss": ..., "text": ...}}, but found {reprlib.repr(record)}'
            )
        try:
            values = dict(_flatten_record(record, "", 1))
        except UnicodeEncodeError:
            raise GigrError(f"{source}, {unit} {number}: {SURROGATE_MESSAGE}") from None
        except RecursionError:
            raise GigrError(f"{source}, {unit} {number}: {MAX_DEPTH_MESSAGE}") from None
        if (layout := tuple(values)) not in columns_by_layout:
            columns_by_layout[layout] = _assign_columns(header, columns_by_name, layout)
            max_field_count = max(max_field_count, len(layout))
            if len(header) > max_field_count + _MAX_EXTRA_COLUMNS:
                raise GigrError(
                    f"{source}, {unit} {number}: each record has different keys, such as "
                    f"{format_list(layout, 3)}. Use the same keys in all records, such as `gloss` "
                    "and `text`."
                )
        cells = [""] * len(header)
        for column, cell in zip(columns_by_layout[layout], values.values(), strict=True):
            cells[column] = cell
        rows.append((number, cells))
    if not header:
        raise GigrError(f"{source} is empty")
    padded_rows: list[Row] = [
        (number, cells + [""] * (len(header) - len(cells))) for number, cells in rows
    ]
    return Table.from_rows(source, unit, header, padded_rows)


def is_collection(value: Any) -> bool:
    """Return whether `value` has a length and is neither a string nor bytes."""
    return hasattr(value, "__len__") and not isinstance(value, str | bytes)


def _convert_lists_to_records(
    source: str, unit: str, numbered_items: Iterable[tuple[int, Any]], options: ReadOptions
) -> Iterator[tuple[int, Any]]:
    """Name the cells of each list `gloss` and `text`, or after the first list if it is a header."""
    header = ["gloss", "text"]
    for index, (number, item) in enumerate(numbered_items):
        if isinstance(item, str) and not options.requires_text(text_found=False):
            item = {next(iter(options.gloss_field), "gloss"): item}
        elif isinstance(item, Iterable) and not isinstance(item, Mapping | str | bytes | set):
            item = list(item)
            names = [cell for cell in item if isinstance(cell, str)] if not index else []
            if names and len(set(names)) == len(item) and is_gloss_header(names, options):
                log_skipped(source, unit, "of the header", [number])
                header = names
                continue
            if len(item) == len(header):
                item = dict(zip(header, item, strict=True))
        yield number, item


def _assign_columns(
    header: list[str], columns_by_name: defaultdict[str, list[int]], fields: tuple[str, ...]
) -> list[int]:
    """Return the column index of each of `fields`.

    A new field is appended to `header`, and to `columns_by_name` under its normalized name.
    """
    assigned_columns: dict[int, None] = {}
    for field in fields:
        matching_columns = columns_by_name[normalize_name(field)]
        exact_columns = [column for column in matching_columns if header[column] == field]
        candidates = exact_columns or matching_columns
        unassigned_columns = (column for column in candidates if column not in assigned_columns)
        column = next(unassigned_columns, len(header))
        if column == len(header):
            header.append(field)
            matching_columns.append(column)
        assigned_columns[column] = None
    return list(assigned_columns)


def _flatten_record(
    record: Mapping[Any, Any], prefix: str, depth: int
) -> Iterator[tuple[str, str]]:
    """Yield the (name, cell) of each field of `record`. A nested field is named `outer.inner`."""
    if depth > _MAX_DEPTH:
        raise RecursionError
    for name, value in record.items():
        if isinstance(value, Mapping):
            yield from _flatten_record(value, f"{prefix}{name}.", depth + 1)
        else:
            yield f"{prefix}{name}", _format_cell(value)


def _format_cell(value: Any) -> str:
    """Return `value` as a string. A list contains the glosses or words of one line."""
    if isinstance(value, str):
        return value.encode().decode()  # Raises `UnicodeEncodeError` for an unpaired surrogate.
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return "" if value != value else str(value).removesuffix(".0")
    if value is None or isinstance(value, bytes):
        return ""
    if not (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0):
        return str(value)
    if any(map(is_collection, value)):
        return _NESTED_LIST_CELL
    words = list(map(_format_cell, value))
    sentence_count = sum(_SENTENCE.search(word) is not None for word in words)
    return _MULTIPLE_SENTENCES_CELL if sentence_count > max(1, len(words) / 2) else " ".join(words)
