"""Conversion of a table into pairs or clips."""

import logging
from collections.abc import Iterator

from gigr.readers.fields import parse_split_name
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair, clean_pairs, find_task_prefix
from gigr.readers.tables.table import Table
from gigr.text.cleaning import clean_glosses, clean_text
from gigr.text.clip import Clip
from gigr.text.field_names import normalize_name
from gigr.text.messages import format_list

log = logging.getLogger(__name__)


def convert_table_to_clips(
    table: Table, options: ReadOptions, keeps_blank_rows: bool = False
) -> Iterator[Clip]:
    """Yield a clip for each row of `table`, from the column that `options` select.

    A row without any value is skipped, unless `keeps_blank_rows`.
    """
    gloss_column, _ = table.select_columns(options)
    id_column = table.find_id_column(options)
    table.validate_cells([gloss_column])
    rows = [row for row in table.rows if keeps_blank_rows or any(map(str.strip, row[1]))]
    lines = [clean_glosses(cells[gloss_column]) for _, cells in rows]
    prefix = find_task_prefix(table.source, lines)
    for (row_number, cells), line in zip(rows, lines, strict=True):
        clip_id = None if id_column is None else clean_text(cells[id_column])
        yield Clip(clip_id, line.removeprefix(prefix), row_number)


def convert_table_to_pairs(table: Table, options: ReadOptions) -> list[Pair]:
    """Return a pair for each row and text column of `table`, as `options` select them.

    If no text column is read, each row yields one pair with an empty text.
    """
    gloss_column, text_columns = table.select_columns(options)
    split_column, id_column = table.find_split_column(), table.find_id_column(options)
    group_column = table.get_column(options.split_by, "--split-by") if options.split_by else None
    if len(table.header) > 1 and not (options.gloss_field and options.text_field):
        description = _describe_columns(table, gloss_column, text_columns, id_column, options)
        log.info(f"{table.source}: {description}")
    table.validate_cells([gloss_column, *text_columns])
    requires_text = bool(text_columns)

    def generate_numbered_pairs() -> Iterator[tuple[int, Pair]]:
        for row_number, cells in table.rows:
            pair_id = None if id_column is None else clean_text(cells[id_column])
            for text in [cells[column] for column in text_columns] or [""]:
                pair = Pair(cells[gloss_column], text, id=pair_id)
                if split_column is not None and pair.is_complete(requires_text):
                    pair = pair._replace(split=_parse_split(table, row_number, cells[split_column]))
                if group_column is not None:
                    pair = pair._replace(group=normalize_name(cells[group_column]))
                yield row_number, pair

    return clean_pairs(table.source, table.unit, generate_numbered_pairs(), requires_text)


def _describe_columns(
    table: Table,
    gloss_column: int,
    text_columns: list[int],
    id_column: int | None,
    options: ReadOptions,
) -> str:
    description = f"glosses from {table.header[gloss_column]!r}"
    if text_columns:
        text_names = format_list(table.header[column] for column in text_columns)
        return f"{description}, text from {text_names}"
    unused_names = [
        name for column, name in enumerate(table.header) if column not in (gloss_column, id_column)
    ]
    if not (unused_names and options.requires_text(text_found=True)):
        return description
    hint = f"If it is in one of {format_list(unused_names)}, select that column with --text-field."
    return f"{description}, and no text. {hint}"


def _parse_split(table: Table, row_number: int, value: str) -> str:
    if split := parse_split_name(value):
        return split
    raise table.build_row_error(
        row_number,
        f"the split {value!r} is not train, dev or test. "
        "Correct it, or remove the column to generate the splits.",
    )
