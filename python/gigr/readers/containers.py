"""Detection of the records inside a JSON document, or inside Python lists and mappings."""

import logging
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

from gigr.errors import GigrError
from gigr.readers.fields import are_sides_swapped, parse_split_name
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair
from gigr.readers.records import convert_records_to_table, is_collection
from gigr.readers.tables.conversion import convert_table_to_pairs
from gigr.readers.tables.header import is_gloss_header, score_header
from gigr.readers.tables.table import Table, find_candidate_columns
from gigr.text.field_names import find_id_fields
from gigr.text.messages import format_list

log = logging.getLogger(__name__)

_MAX_WRAPPER_DEPTH = 5
_MAX_SAMPLED_VALUES = 50
# A larger mapping is keyed by ids or sentences, some of which may match a field name by chance.
_MAX_RECORD_KEYS = 50


def convert_container_to_pairs(
    source: str, unit: str, data: Any, options: ReadOptions
) -> list[Pair]:
    """Return the pairs of all records in `data`, which may be keyed by split name.

    Messages name `source` and number the records in `unit`s. `options` select the fields.
    """
    return [
        pair._replace(split=pair.split or split) if split else pair
        for split, table in extract_tables(source, unit, data, options)
        for pair in convert_table_to_pairs(table, options)
    ]


def extract_tables(
    source: str, unit: str, data: Any, options: ReadOptions
) -> list[tuple[str | None, Table]]:
    """Return the split name, if any, and the table of each list of records in `data`.

    See `convert_container_to_pairs` for `source`, `unit` and `options`.
    """

    def convert_part_to_table(part_source: str, part: Any) -> Table:
        records = _extract_records(part_source, part, options)
        return convert_records_to_table(part_source, unit, enumerate(records, 1), options)

    data = _remove_wrappers(source, data, options)
    parts = {name: data[name] for name in data} if isinstance(data, Mapping) else {}
    parts = {name: part for name, part in parts.items() if is_collection(part)}
    splits = {name: split for name in parts if (split := parse_split_name(str(name)))}
    if not splits:
        return [(None, convert_part_to_table(source, data))]
    if skipped_names := [name for name in parts if name not in splits]:
        log.warning(f"{source}: skipped {format_list(skipped_names)}, not named after a split")
    return [
        (split, convert_part_to_table(f"{source}, {name!r}", parts[name]))
        for name, split in splits.items()
    ]


def _remove_wrappers(source: str, data: Any, options: ReadOptions) -> Any:
    """Descend into `data` while exactly one of its values is a mapping that contains records."""
    for _ in range(_MAX_WRAPPER_DEPTH):
        if not isinstance(data, Mapping) or _is_record(data, options):
            break
        keys = [key for key in data if _contains_records(data[key], options, _MAX_WRAPPER_DEPTH)]
        if len(keys) != 1 or parse_split_name(str(keys[0])):
            break
        if not isinstance(nested_data := data[keys[0]], Mapping):
            break
        if len(data) > 1:
            log.info(f"{source}: reading the value of {format_list(keys)}")
        data = nested_data
    return data


def _contains_records(value: Any, options: ReadOptions, max_depth: int) -> bool:
    if not max_depth or not isinstance(value, list | Mapping) or _is_record(value, options):
        return False
    items = value[:1] if isinstance(value, list) else islice(value.values(), _MAX_SAMPLED_VALUES)
    return any(
        _is_record(item, options) or _contains_records(item, options, max_depth - 1)
        for item in items
    )


def _is_record(value: Any, options: ReadOptions) -> bool:
    if not isinstance(value, Mapping) or len(value) > _MAX_RECORD_KEYS:
        return False
    return _has_gloss_and_text(value, options) or is_gloss_header(list(map(str, value)), options)


def _has_gloss_and_text(value: Any, options: ReadOptions) -> bool:
    if not isinstance(value, Mapping) or len(value) > _MAX_RECORD_KEYS:
        return False
    return score_header(list(map(str, value)), options).side_count == 2


def _extract_records(source: str, data: Any, options: ReadOptions) -> Iterable[Any]:
    """Return the records in `data`.

    A mapping is one of: a single record, columns by name, a wrapper around a list of records, a
    map between glosses and texts, or records by id.
    """
    if not isinstance(data, Mapping):
        return data
    names, values = list(map(str, data)), list(data.values())
    record_lists = {
        name: value
        for name, value in data.items()
        if isinstance(value, list) and value and is_collection(value[0])
    }
    pair_lists = {
        name: records
        for name, records in record_lists.items()
        if _has_gloss_and_text(records[0], options)
    }
    if not pair_lists and _has_gloss_and_text(data, options):
        sides = [values[index] for side in find_candidate_columns(names, options) for index in side]
        are_columns = sides and all(map(is_collection, sides))
        return _transpose_columns(source, data, sides) if are_columns else [data]
    if len(record_lists := pair_lists or record_lists) > 1:
        raise GigrError(
            f"{source}: multiple keys contain lists of records: {format_list(record_lists)}. "
            "Remove all but one."
        )
    if record_lists:
        return next(iter(record_lists.values()))
    is_string_map = values and all(isinstance(value, str) for value in values)
    selects_side = {"keys", "values"} & set(options.gloss_field) - set(names)
    # A label map may have a label such as `name` or `gloss`.
    is_label_map = (
        is_string_map
        and len(values) > 1
        and any(all(map(str.isdecimal, side)) for side in (names, values))
    )
    if is_string_map and (selects_side or is_label_map or not _is_record(data, options)):
        return _convert_string_map(source, names, values, options)
    gloss_values = [values[index] for index in find_candidate_columns(names, options)[0]]
    if (
        len(gloss_values) == 1
        and is_collection(gloss_values[0])
        and not _has_gloss_and_text(gloss_values[0], options)
        and all(is_collection(values[index]) for index in find_id_fields(names))
    ):
        return _transpose_columns(source, data, gloss_values)
    if not all(map(is_collection, values)):
        return [data]
    return (
        {"id": record_id, **record} if isinstance(record, Mapping) else record
        for record_id, record in zip(names, values, strict=True)
    )


def _convert_string_map(
    source: str, keys: list[str], values: list[str], options: ReadOptions
) -> Iterable[Any]:
    """Return the records of a map from glosses to texts, or from texts to glosses.

    In a label map, one side is the class indices, and there is no text.
    """
    if options.gloss_field:
        return ({"keys": key, "values": value} for key, value in zip(keys, values, strict=True))
    for glosses, texts in ((keys, values), (values, keys)):
        if all(map(str.isdecimal, texts)) and not options.requires_text(text_found=False):
            return glosses
        if are_sides_swapped(texts, glosses):
            return zip(glosses, texts, strict=True)
    raise GigrError(
        f"{source} maps keys such as {keys[0][:80]!r} to values such as {values[0][:80]!r}, and "
        "letter case does not identify the glosses. Pass --gloss-field values --text-field keys, "
        "or the reverse."
    )


def _transpose_columns(source: str, columns: Mapping[Any, Any], sides: list[Any]) -> Iterable[Any]:
    """Return a record for each row of `columns`, whose gloss and text columns are `sides`.

    A column is a list or, as pandas writes it, a mapping from row label to cell.
    """
    if len(lengths := sorted(set(map(len, sides)))) > 1:
        raise GigrError(
            f"{source}: the gloss and text columns differ in length: {format_list(lengths)}"
        )
    labelled_columns = {
        name: column if isinstance(column, Mapping) else dict(enumerate(column))
        for name, column in columns.items()
        if is_collection(column) and len(column) == lengths[0]
    }
    row_labels = dict.fromkeys(label for column in labelled_columns.values() for label in column)
    return (
        {name: column.get(label) for name, column in labelled_columns.items()}
        for label in row_labels
    )
