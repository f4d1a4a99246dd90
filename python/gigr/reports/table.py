"""Construction of terminal tables from untrusted text."""

from collections.abc import Iterable, Sequence

from rich.box import Box
from rich.table import Column, Table
from rich.text import Text

from gigr.text.terminal import escape_controls


def build_table(
    header: Sequence[str], align: str, rows: Iterable[Sequence[str]], box: Box | None = None
) -> Table:
    """Return a table of `header` and `rows`, with the border style `box`.

    `align` has one letter per column; `n` (numeric) right-aligns the column.
    """
    columns = [
        Column(
            make_literal_text(name),
            justify="right" if column_type == "n" else "left",
            overflow="fold",
        )
        for name, column_type in zip(header, align, strict=True)
    ]
    table = Table(*columns, box=box, show_edge=False, pad_edge=bool(box), show_header=any(header))
    for row in rows:
        table.add_row(*map(make_literal_text, row))
    return table


def make_literal_text(text: str, style: str = "") -> Text:
    """Return `text` in `style`, with control characters escaped and markup uninterpreted."""
    return Text(escape_controls(text), style)
