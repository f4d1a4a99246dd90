"""CSV output that is protected against formula injection and type conversion in spreadsheets."""

import csv
from collections.abc import Iterable
from io import StringIO

from gigr.text.terminal import escape_controls


def format_csv(rows: Iterable[Iterable[object]], newline: str = "\r\n") -> str:
    """Return `rows` as CSV, with string cells escaped and `newline` as the line terminator."""
    buffer = StringIO()
    escaped_rows = (
        [_escape_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows
    )
    csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator=newline).writerows(escaped_rows)
    return buffer.getvalue()


def _escape_cell(cell: str) -> str:
    """Prefix an apostrophe if a spreadsheet would parse `cell` as a formula, number or date."""
    is_formula = cell.lstrip().startswith(("=", "+", "-", "@"))
    is_numeric = any(map(str.isdigit, cell)) and not any(map(str.isalpha, cell))
    return f"'{escape_controls(cell)}" if is_formula or is_numeric else escape_controls(cell)
