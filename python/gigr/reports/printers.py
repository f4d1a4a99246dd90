"""Printers of numeric tables and text lines, in plain text, Markdown and LaTeX.

A table's first row is its header, and its first column contains row names. All text is escaped.
"""

import re
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console

from gigr.reports.table import build_table
from gigr.text.terminal import escape_controls

type Rows = Sequence[Sequence[str]]

_MARKDOWN_SPECIAL = re.compile(r"[\\`*_\[\]<>|~&$]")
# LaTeX would parse `[` or `*` after a row terminator as an optional argument.
_LATEX_ESCAPES = str.maketrans(
    {char: f"\\{char}" for char in "#$%&_{}"}
    | {char: f"{{{char}}}" for char in "[*"}
    | {
        "\\": r"\textbackslash{}",
        "^": r"\textasciicircum{}",
        "~": r"\textasciitilde{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "`": r"\textasciigrave{}",
        '"': r'\texttt{"}',
        "±": r"$\pm$",
    }
)
_LIGATURE = re.compile(r"([-',])(?=\1)")


class TextPrinter:
    """Prints plain text for a terminal."""

    def print_line(self, text: str) -> None:
        """Print `text` on one line."""
        print(escape_controls(text))

    def print_block(self, lines: Sequence[str]) -> None:
        """Print `lines` consecutively."""
        for text in lines:
            self.print_line(text)

    def print_blank_line(self) -> None:
        """Print a blank line between blocks."""
        print()

    def print_table(self, rows: Rows) -> None:
        """Print `rows` in aligned columns."""
        header, *body = rows
        # A large fixed width prevents a narrow terminal from wrapping numbers.
        Console(width=10_000).print(build_table(header, "l".ljust(len(header), "n"), body), "")


class MarkdownPrinter(TextPrinter):
    """Prints Markdown."""

    def print_line(self, text: str) -> None:
        """Print `text` as a paragraph."""
        print(_escape_markdown(text), end="\n\n")

    def print_block(self, lines: Sequence[str]) -> None:
        """Print `lines` as an indented code block."""
        print(*(f"    {escape_controls(text)}" for text in lines), "", sep="\n")

    def print_blank_line(self) -> None:
        """Print nothing, because each Markdown element already ends with a blank line."""

    def print_table(self, rows: Rows) -> None:
        """Print `rows` as a pipe table."""
        header, *body = _pad_cells([list(map(_escape_markdown, row)) for row in rows])
        delimiter_row = [
            "-" * cell_len(header[0]),
            *(":".rjust(len(cell), "-") for cell in header[1:]),
        ]
        print(*(f"| {' | '.join(row)} |" for row in (header, delimiter_row, *body)), "", sep="\n")


class LatexPrinter(TextPrinter):
    """Prints LaTeX that requires no packages. Everything except tables is a comment."""

    def print_line(self, text: str) -> None:
        """Print `text` as a comment."""
        print(f"% {escape_controls(text)}")

    def print_table(self, rows: Rows) -> None:
        """Print `rows` as a `tabular` environment."""
        cells = _pad_cells([list(map(_escape_latex, row)) for row in rows])
        header, *body = (rf"{' & '.join(row)} \\" for row in cells)
        begin_command = rf"\begin{{tabular}}{{{'l'.ljust(len(rows[0]), 'r')}}}"
        print(
            begin_command,
            r"\hline",
            header,
            r"\hline",
            *body,
            r"\hline",
            r"\end{tabular}",
            "",
            sep="\n",
        )


PRINTERS = {"text": TextPrinter(), "markdown": MarkdownPrinter(), "latex": LatexPrinter()}


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", escape_controls(text))


def _escape_latex(text: str) -> str:
    return _LIGATURE.sub(r"\1{}", escape_controls(text).translate(_LATEX_ESCAPES))


def _pad_cells(rows: Rows) -> list[list[str]]:
    name_width, *value_widths = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    return [
        [
            name + " " * (name_width - cell_len(name)),
            *map(str.rjust, values, value_widths, strict=True),
        ]
        for name, *values in rows
    ]
