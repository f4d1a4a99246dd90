"""The pairs in the sheets of an Excel workbook."""

import logging
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from gigr.errors import GigrError
from gigr.readers.excel.cells import CellOverrides, read_cell_overrides
from gigr.readers.fields import find_split_in_name
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair
from gigr.readers.tables.conversion import convert_table_to_pairs
from gigr.readers.tables.header import build_table, find_header, find_single_column_header
from gigr.readers.tables.table import InvalidCell, Row
from gigr.text.messages import format_list

log = logging.getLogger(__name__)


def read_workbook(path: Path, options: ReadOptions) -> list[Pair]:
    """Return the pairs in the workbook `path`, from the columns that `options` select.

    If a sheet is named after the train split, the sheets named after splits are read. Otherwise,
    all sheets with glosses and text are read.
    """
    import fastexcel

    try:
        overrides_by_sheet = read_cell_overrides(path)
        workbook = fastexcel.read_excel(path)
        sheets = {
            name: rows
            for name, overrides in overrides_by_sheet.items()
            if (rows := _read_sheet_rows(workbook, name, overrides))
        }
    except GigrError:
        raise
    except (
        fastexcel.FastExcelError,
        BadZipFile,
        zlib.error,
        LookupError,
        SyntaxError,
        ValueError,
    ) as error:
        reason = str(error).partition("\n")[0]
        raise GigrError(f"{path} cannot be read as a workbook: {reason}") from None
    if not sheets:
        raise GigrError(f"{path} is empty")
    splits = {name: split for name in sheets if (split := find_split_in_name(name))}
    if "train" not in splits.values():
        splits = {}
    side_counts = {name: _count_header_sides(rows, options) for name, rows in sheets.items()}
    selected_names = list(splits) or [
        name for name in sheets if side_counts[name] == max(side_counts.values())
    ]
    if skipped_names := [name for name in workbook.sheet_names if name not in selected_names]:
        log.warning(
            f"{path}: skipped the sheets {format_list(skipped_names)}, "
            f"and read {format_list(selected_names)}"
        )
    pairs = []
    for name in selected_names:
        table = build_table(f"{path}, sheet {name!r}", "row", sheets[name], options)
        sheet_pairs = convert_table_to_pairs(table, options)
        pairs += [pair._replace(split=pair.split or splits.get(name)) for pair in sheet_pairs]
    return pairs


def _count_header_sides(rows: list[Row], options: ReadOptions) -> int:
    """Return how many of the two sides (glosses, text) the header of `rows` names."""
    (side_count, _), _ = find_header(rows, options)
    return 1 if side_count < 0 and find_single_column_header(rows, options)[0] else side_count


def _read_sheet_rows(workbook: Any, sheet_name: str, overrides: CellOverrides) -> list[Row]:
    """Return the rows of the sheet `sheet_name` as strings, with `overrides` applied."""
    sheet = workbook.load_sheet(sheet_name, header_row=None, skip_rows=0, dtypes="string")
    columns = [column.fill_null("").to_pylist() for column in sheet.to_arrow()]
    for cells, column in zip(columns, sheet.selected_columns, strict=True):
        for row, text in overrides[column.absolute_index + 1].items():
            cells[row - 1] = text or InvalidCell(
                f"contains {cells[row - 1]}, a date or a formatted number into which the "
                "spreadsheet converted the input. Format the column as text and re-enter the value."
            )
    return list(enumerate(zip(*columns, strict=True), 1))
