"""A report that can be printed to the terminal or rendered as HTML."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from rich import box
from rich.console import Console
from rich.text import Text

from gigr.reports.plots import Plot, render_svg
from gigr.reports.table import build_table, make_literal_text


def is_html_report(path: Path) -> bool:
    """Return whether `path` is a file that was rendered by `Report.render_html`."""
    return path.is_file() and b"--rule: #8884; --tint: #8881;" in path.read_bytes()


@dataclass(frozen=True)
class Section:
    """A titled report section with an optional table, code block and plots.

    `align` has one letter per column: `l` for labels, `n` for numbers, `u` for user-supplied text.
    """

    title: str
    note: str
    header: Sequence[str] = ()
    align: str = ""
    rows: Sequence[Sequence[str]] = ()
    code: str | None = None
    plots: Sequence[Plot] = ()  # Rendered only in HTML.


@dataclass(frozen=True)
class Report:
    """A `title`, introductory lines (`preamble`), `sections`, and summary `findings`."""

    title: str
    preamble: Sequence[str]
    sections: Sequence[Section]
    findings: Sequence[str] = ()

    def print(self) -> None:
        """Print the report to standard output, without its plots."""
        console = Console(markup=False, emoji=False, highlight=False)
        if not console.is_terminal:
            console.width = max(console.width, 120)
        console.print(make_literal_text(self.title, "bold"))
        for line in self.preamble:
            console.print(make_literal_text(line))
        for section in self.sections:
            console.print(Text("\n") + make_literal_text(section.title, "bold"))
            console.print(make_literal_text(section.note))
            if section.rows:
                console.print(
                    build_table(section.header, section.align, section.rows, box.SIMPLE_HEAD)
                )
            if section.code:
                # Hard line wrapping would corrupt the code when it is pasted.
                console.print(Text(f"\n{section.code.rstrip()}"), soft_wrap=True)
        if self.findings:
            console.print(Text("\nFindings", "bold"))
        for finding in self.findings:
            console.print(make_literal_text(f"- {finding}"))

    def render_html(self) -> str:
        """Return the report as a self-contained HTML document."""
        environment = Environment(
            loader=PackageLoader("gigr.reports", ""),
            undefined=StrictUndefined,
            autoescape=True,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return environment.get_template("page.html").render(report=self, render_svg=render_svg)


def format_credits(citation: str | None, licence: str | None, caveat: str | None) -> list[str]:
    """Return a line for each of a corpus's `citation`, `licence` and `caveat` that is set."""
    return [line for line in (citation, licence and f"Licence: {licence}", caveat) if line]
