"""Splitting of lines into cells. Glosses may contain quotes, and many corpora use no quoting."""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

from gigr.errors import GigrError
from gigr.readers.tables.table import Row


class CsvRecord(NamedTuple):
    """A row of a delimited file, which may span several lines.

    Attributes:
        line_number: The 1-based number of its first line.
        cells: Its cells.
        quoted_lines: Its raw lines, if they contain a quote or an escape character.
        is_malformed: Whether it is invalid CSV, so that its quotes were read as literals.
    """

    line_number: int
    cells: tuple[str, ...]
    quoted_lines: list[str] | None = None
    is_malformed: bool = False


@dataclass(frozen=True)
class Dialect:
    """The `delimiter`, `quote` and `escape` characters of a delimited file."""

    delimiter: str
    quote: str
    escape: str | None

    @classmethod
    def from_lines(cls, lines: list[str], delimiter: str) -> Self:
        """Return the dialect of `lines` for `delimiter`.

        The quote is `'` if the file starts with single-quoted cells. The escape character is a
        backslash if every backslash precedes a character that needs escaping.
        """
        is_single_quoted = lines and lines[0].startswith("'") and f"'{delimiter}'" in lines[0]
        quote = "'" if is_single_quoted else '"'
        escaped_characters = {
            character
            for line in lines
            if "\\" in line
            for character in re.findall(r"(?s)\\(.?)", line)
        }
        special_characters = {quote, delimiter, *"\\\r\n"}
        uses_escapes = escaped_characters - {"\\"} and escaped_characters <= special_characters
        return cls(delimiter, quote, "\\" if uses_escapes else None)

    @property
    def has_punctuation_delimiter(self) -> bool:
        """Whether the delimiter also occurs in sentences: a comma or a semicolon."""
        return self.delimiter in ",;"

    def parse_records(self, lines: list[str]) -> Iterator[CsvRecord]:
        """Yield the records in `lines`. A malformed line is split at every delimiter."""
        start = 0
        while start < len(lines):
            line, line_count = lines[start], 1
            literal_cells = tuple(line.rstrip("\r\n").split(self.delimiter))
            if self.quote not in line and not (self.escape and self.escape in line):
                yield CsvRecord(start + 1, literal_cells)
            elif result := self._parse_quoted_record(lines, start):
                cells, line_count = result
                yield CsvRecord(start + 1, cells, lines[start : start + line_count])
            else:
                yield CsvRecord(start + 1, literal_cells, [line], is_malformed=True)
            start += line_count

    def _parse_quoted_record(
        self, lines: list[str], start: int
    ) -> tuple[tuple[str, ...], int] | None:
        """Return the cells and line count of the record at `lines[start]`, or None if malformed."""
        normalized_lines = (
            lines[index].rstrip("\r\n").replace("\r", " ") + "\n"
            for index in range(start, len(lines))
        )
        reader = csv.reader(
            normalized_lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=True,
        )
        previous_limit = csv.field_size_limit(2**31 - 1)
        try:
            cells = tuple(next(reader))
        except csv.Error:
            return None
        finally:
            csv.field_size_limit(previous_limit)
        # Sentences contain no tabs or pipes, so with those delimiters the merged lines are rows.
        record_lines = lines[start : start + reader.line_num]
        if not self.has_punctuation_delimiter and self.may_merge_rows(record_lines, cells):
            return None
        return cells, reader.line_num

    def may_merge_rows(self, lines: list[str], cells: tuple[str, ...]) -> bool:
        """Return whether `lines`, parsed as `cells`, may be several rows between literal quotes."""
        if len(lines) == 1 or self.escape:
            return False
        # Spreadsheets end a row with CRLF, and a line within a cell with LF.
        if lines[-1].endswith("\r\n") and not lines[0].endswith("\r\n"):
            return False
        # A writer that doubles quotes, or quotes adjacent cells, emits no literal quotes.
        if re.search(f"{self.quote}[{self.delimiter}]?{self.quote}", "".join(lines)):
            return False
        multiline_text = "".join(cell for cell in cells if "\n" in cell)
        punctuation_count = 0
        if self.has_punctuation_delimiter:
            punctuation_count = len(re.findall(rf"[^\W\dA-Z]{self.delimiter}\s", multiline_text))
        return multiline_text.count(self.delimiter) - punctuation_count >= max(1, len(cells) - 1)


def parse_rows(source: str, lines: list[str], dialect: Dialect) -> list[Row]:
    """Return the rows of `lines` in `dialect`. Errors name `source`.

    An unmatched quote is a literal character if the file quotes no cells, and otherwise an error.
    """
    rows: list[Row] = []
    quote, unmatched_line_number, uses_quoting = dialect.quote, None, False
    for line_number, cells, quoted_lines, is_malformed in dialect.parse_records(lines):
        rows.append((line_number, cells))
        if quoted_lines is None:
            continue
        if dialect.may_merge_rows(quoted_lines, cells):
            raise GigrError(
                f"{source}, lines {line_number} to {line_number + len(quoted_lines) - 1}: a quote "
                "opens in the first line and closes in the last, which would merge these rows "
                "into one. Remove unmatched quotes and ditto marks, or the line breaks within "
                "the cell."
            )
        text = "".join(quoted_lines)
        if dialect.escape:
            text = re.sub(r"\\.", "", text)
        has_unmatched_quote = text.count(quote) % 2 == 1
        if has_unmatched_quote or is_malformed:
            raw_cells = [cell.strip() for cell in text.split(dialect.delimiter)]
            has_quoted_cell = any(
                cell[:1] == cell[-1:] == quote and (has_unmatched_quote or quote not in cell[1:-1])
                for cell in raw_cells
            )
            is_truncated = has_unmatched_quote and is_malformed and not text.endswith("\n")
            if has_quoted_cell or is_truncated or (has_unmatched_quote and quote * 2 in text):
                raise _build_unmatched_quote_error(source, line_number)
            if has_unmatched_quote and unmatched_line_number is None:
                unmatched_line_number = line_number
        elif (
            len(quoted_lines) > 1
            or quote * 2 in text
            or any(dialect.delimiter in cell for cell in cells)
        ):
            uses_quoting = True
    if unmatched_line_number and (
        uses_quoting or (lines[0].startswith(quote) and unmatched_line_number > 1)
    ):
        raise _build_unmatched_quote_error(source, unmatched_line_number)
    return rows


def _build_unmatched_quote_error(source: str, line_number: int) -> GigrError:
    return GigrError(
        f"{source}, line {line_number}: a quote is unmatched, or is a ditto mark. A quoted cell "
        'must start and end with a quote, and double the quotes inside it: "a 24"" screen".'
    )
