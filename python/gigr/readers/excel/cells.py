"""The sheet dimensions and number formats of a workbook, which fastexcel does not expose."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache, reduce
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, iterparse, parse
from zipfile import ZipFile

from gigr.errors import GigrError

MAX_CELLS = 10_000_000
"""Counted from A1 to the last row and column of all sheets: fastexcel allocates empty cells too."""

type CellOverrides = defaultdict[int, dict[int, str]]
"""By 1-based column and row: the entered text of each cell that stores a different value.

The text is "" if it cannot be recovered.
"""

_BUILTIN_NUMBER_FORMATS = {
    "0": "General",
    "1": "0",
    "2": "0.00",
    "3": "#,##0",
    "9": "0%",
    "10": "0.00%",
    "49": "@",
}
_PLAIN_NUMBER_FORMAT = re.compile(r"general|@|(#,##)?0(\.[0#]+)?", re.IGNORECASE)


def read_cell_overrides(path: Path) -> dict[str, CellOverrides]:
    """Return the overrides of each visible sheet of the workbook `path`, and check `MAX_CELLS`."""
    overrides_by_sheet: dict[str, CellOverrides] = {}
    remaining_cell_count = MAX_CELLS
    with ZipFile(path) as archive:
        number_formats = _read_number_formats(archive)
        for sheet_name, member_name in _list_visible_sheets(archive):
            overrides_by_sheet[sheet_name], row_count, column_count = defaultdict(dict), 0, 0
            for row, column, cell in _iterate_cells(archive.open(member_name)):
                row_count, column_count = max(row_count, row), max(column_count, column)
                if row_count * column_count > remaining_cell_count:
                    raise GigrError(
                        f"{path}, sheet {sheet_name!r}: the cell {cell.get('r', row)} extends the "
                        f"sheet to {row_count:,} rows by {column_count:,} columns, but a workbook "
                        f"is limited to {MAX_CELLS:,} cells. Delete the cells outside the table, "
                        "or save it as CSV."
                    )
                if (text := _recover_entered_text(cell, number_formats)) is not None:
                    overrides_by_sheet[sheet_name][column][row] = text
            remaining_cell_count -= row_count * column_count
    return overrides_by_sheet


def _recover_entered_text(cell: Element, number_formats: dict[str, str]) -> str | None:
    """Return the text entered in `cell`, "" if it is lost, or None if it is the stored value."""
    cell_type = cell.get("t", "n")
    if cell_type not in ("b", "d", "n") or not (value := cell.findtext("{*}v")):
        return None
    if cell_type == "b":
        return "FALSE" if value == "0" else "TRUE"
    number_format = number_formats.get(cell.get("s", "0"), "General")
    if number_format.endswith("%"):
        return f"{float(value) * 100:.12g}%"
    return None if cell_type == "n" and _PLAIN_NUMBER_FORMAT.fullmatch(number_format) else ""


def _read_number_formats(archive: ZipFile) -> dict[str, str]:
    """Return the number format code of each style index in `archive`."""
    if "xl/styles.xml" not in archive.namelist():
        return {}
    styles = parse(archive.open("xl/styles.xml"))
    custom_formats = {
        element.get("numFmtId"): element.get("formatCode", "")
        for element in styles.iterfind("{*}numFmts/*")
    }
    format_ids = (style.get("numFmtId", "0") for style in styles.iterfind("{*}cellXfs/*"))
    return {
        str(style_index): custom_formats.get(format_id, _BUILTIN_NUMBER_FORMATS.get(format_id, ""))
        for style_index, format_id in enumerate(format_ids)
    }


def _list_visible_sheets(archive: ZipFile) -> Iterator[tuple[str, str]]:
    """Yield the name of each visible worksheet, and the name of its member in `archive`."""
    relationships = parse(archive.open("xl/_rels/workbook.xml.rels")).getroot()
    targets = {element.get("Id"): element.attrib["Target"] for element in relationships}
    for sheet in parse(archive.open("xl/workbook.xml")).iterfind("{*}sheets/*"):
        (target,) = (targets[value] for key, value in sheet.items() if key.endswith("}id"))
        if sheet.get("state", "visible") == "visible" and "chartsheets/" not in target:
            yield sheet.attrib["name"], target[1:] if target[0] == "/" else f"xl/{target}"


def _iterate_cells(sheet: IO[bytes]) -> Iterator[tuple[int, int, Element]]:
    """Yield the 1-based row and column of each non-empty cell of `sheet`, and its element.

    A row or cell without a reference attribute follows the previous one.
    """
    row = 0
    for _, element in iterparse(sheet):
        if element.tag.endswith("}row"):
            row, column = int(element.get("r", row + 1)), 0
            for cell in element:
                column = _parse_column_letters(cell.get("r", "").rstrip("0123456789")) or column + 1
                if len(cell):
                    yield row, column, cell
            element.clear()


@cache
def _parse_column_letters(letters: str) -> int:
    return reduce(lambda number, letter: number * 26 + int(letter, 36) - 9, letters, 0)
