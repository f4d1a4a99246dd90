"""Delimited text, with commas, semicolons, tabs or pipes."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from gigr.errors import GigrError
from gigr.readers.fields import is_mostly_uppercase
from gigr.readers.formats import reject_xml
from gigr.readers.ids import parse_id_list
from gigr.readers.options import ReadOptions
from gigr.readers.tables.header import (
    MAX_HEADER_SEARCH_ROWS,
    build_table,
    find_header,
    is_gloss_header,
)
from gigr.readers.tables.quoting import Dialect, parse_rows
from gigr.readers.tables.table import Row, Table, find_candidate_columns
from gigr.text.cleaning import clean_glosses
from gigr.text.clip import Clip
from gigr.text.field_names import find_id_fields, find_text_fields
from gigr.text.messages import log_skipped

_DELIMITERS = "\t,;|"
_CODE_FENCE = re.compile(r"\s*(```|~~~)[`~]* ?\w*\s*")
# The digit groups before and after a thousands separator.
_LEADING_DIGIT_GROUP = re.compile(r"(?<![\w.:+-])\d{1,3}$")
_TRAILING_DIGIT_GROUP = re.compile(r"\d{3}(?![\w-])")
_NUMBER = re.compile(r"\d+(\.\d+)?")
_UNTERMINATED_SENTENCE = re.compile(r"(?! ).*[^.?! ]")


def parse_delimited_table(
    source: str, lines: list[str], is_csv: bool, options: ReadOptions
) -> Table:
    """Return the table in `lines`, after detecting its dialect and header.

    Args:
        source: The name of the input, for messages.
        lines: The content of the input, with line terminators.
        is_csv: Whether the extension is .csv, which implies quoting even in a single column.
        options: The requested fields, which identify the header.
    """
    reject_xml(source, lines)
    lines = _strip_code_fence(source, lines)
    selects_by_number = any(map(str.isdecimal, options.gloss_field))
    requires_text = options.requires_text(text_found=bool(options.text_field))
    if not (selects_by_number or requires_text or is_csv) and (rows := parse_id_list(lines)):
        return Table(source, "line", ["id", *(options.gloss_field or ["gloss"])], rows)

    def score_dialect(dialect: Dialect) -> tuple[int, int, int]:
        top_rows = _parse_top_rows(lines, dialect)
        score, header_index = find_header(top_rows, options)
        header_width = len(top_rows[header_index][1]) if top_rows else 0
        matching_row_count = sum(len(cells) == header_width > 1 for _, cells in top_rows)
        return score.side_count, matching_row_count, score.brevity

    dialects = (Dialect.from_lines(lines, delimiter) for delimiter in _DELIMITERS)
    dialect = max(dialects, key=score_dialect)
    allows_single_column = not options.requires_text(text_found=False)
    if allows_single_column and not _has_multiple_columns(lines, dialect, options):
        return build_table(source, "line", _parse_single_column(source, lines, is_csv), options)
    table = build_table(source, "line", parse_rows(source, lines, dialect), options)
    if dialect.has_punctuation_delimiter:
        _reject_split_sentences(table, dialect.delimiter, options)
    if dialect.delimiter == ",":
        _reject_split_numbers(table, lines, options)
    return table


def split_header_line(line: str) -> list[str]:
    """Return the unquoted names in `line`, split at any of the supported delimiters."""
    return [name.strip('" \r\n') for name in re.split(f"[{_DELIMITERS}]", line, maxsplit=50)]


def is_prose(line: str) -> bool:
    """Return whether a space follows a comma or semicolon in `line`, which is rare in a header."""
    return ", " in line or "; " in line


def is_header_line(line: str, options: ReadOptions) -> bool:
    """Return whether `line` names a gloss column under `options`, and an id or text column."""
    names = split_header_line(line)
    has_text_column = find_text_fields(names) or set(names) & set(options.gloss_field)
    is_pair_header = has_text_column and len(names) > 1 and not (is_prose(line) or line.isupper())
    return bool(find_id_fields(names) or is_pair_header) and is_gloss_header(names, options)


def is_streamable_header(line: str, options: ReadOptions) -> bool:
    """Return whether `line` is an id column, a tab and the gloss column that `options` select.

    Each row of such a table can be parsed without reading ahead.
    """
    names = split_header_line(line)
    return (
        "\t" in line
        and len(names) == 2
        and find_id_fields(names) == [0]
        and find_candidate_columns(names, options)[0] == [1]
    )


def stream_tsv_clips(source: str, header_line: str, lines: Iterable[str]) -> Iterator[Clip]:
    """Yield a clip for each of the `lines` after the streamable `header_line` of `source`."""
    dialect = Dialect.from_lines([header_line], "\t")
    for line_number, line in enumerate(lines, 2):
        if line.strip() and line != header_line:
            cells = next(dialect.parse_records([line])).cells
            clip_id, glosses, *extra_cells = map(clean_glosses, [*cells, ""])
            if not clip_id or any(extra_cells):
                raise GigrError(
                    f"{source}, line {line_number}: expected an id, a tab and the glosses, "
                    f"but found {line[:80]!r}"
                )
            yield Clip(clip_id, glosses, line_number)


def _strip_code_fence(source: str, lines: list[str]) -> list[str]:
    """Return the `lines` inside a Markdown code fence, if any, at their original line numbers."""
    fence_indices = [index for index, line in enumerate(lines) if _CODE_FENCE.fullmatch(line)]
    if len(fence_indices) != 2:
        return lines
    start, end = fence_indices
    skipped_numbers = [number for number, line in enumerate(lines[end:], end + 1) if line.strip()]
    log_skipped(source, "line", "at or after the closing code fence", skipped_numbers)
    return ["\n"] * (start + 1) + lines[start + 1 : end]


def _parse_top_rows(lines: list[str], dialect: Dialect) -> list[Row]:
    return [record[:2] for record in islice(dialect.parse_records(lines), MAX_HEADER_SEARCH_ROWS)]


def _has_multiple_columns(lines: list[str], dialect: Dialect, options: ReadOptions) -> bool:
    """Return whether a header names both sides, or most of the first `lines` have several cells."""
    top_rows = [row for row in _parse_top_rows(lines, dialect) if any(map(str.strip, row[1]))]
    (side_count, _), header_index = find_header(top_rows, options)
    multi_cell_row_count = sum(
        len(cells) > 1 and (side_count != 0 or not _is_gloss_line(cells, dialect))
        for _, cells in top_rows[header_index:]
    )
    has_gloss_header = side_count == 1 and is_gloss_header(top_rows[header_index][1], options)
    title_row_count = header_index if has_gloss_header else 0
    return side_count == 2 or multi_cell_row_count * 2 > len(top_rows) - title_row_count


def _is_gloss_line(cells: Sequence[str], dialect: Dialect) -> bool:
    """Return whether `cells` are one gloss line with a delimiter: `YES , COME`, `GUT1||$INDEX1`."""
    if dialect.has_punctuation_delimiter:
        return cells[1][:1] == " " and all(is_mostly_uppercase([cell]) for cell in cells[:2])
    return dialect.delimiter == "|" and not cells[1]


def _parse_single_column(source: str, lines: list[str], is_csv: bool) -> list[Row]:
    """Return `lines` as 1-cell rows. Quotes are CSV quoting if `is_csv`, and otherwise literals."""
    if is_csv:
        rows = parse_rows(source, lines, Dialect.from_lines(lines, ","))
        return [(line_number, [",".join(cells)]) for line_number, cells in rows]
    return [(line_number, [line.strip()]) for line_number, line in enumerate(lines, 1)]


def _reject_split_sentences(table: Table, delimiter: str, options: ReadOptions) -> None:
    """Raise `GigrError` if an unquoted `delimiter` appears to split a sentence into two cells.

    If the row also lacks its last cell, it has the expected width. The leading space of the next
    cell is then the only evidence.
    """
    for text_column in table.select_columns(options)[1]:
        next_names = table.header[text_column + 1 : text_column + 2]
        if not next_names or next_names[0].startswith(" ") or next_names[0].isdecimal():
            continue
        for line_number, cells in table.rows:
            text, next_cell = cells[text_column], cells[text_column + 1]
            if (
                next_cell[:1] == " "
                and _UNTERMINATED_SENTENCE.fullmatch(text)
                and next_cell.strip()
            ):
                raise table.build_row_error(
                    line_number,
                    f"the text {text[:80]!r} is likely split at {delimiter!r}. Put double "
                    "quotes around it and add the row's missing cell, or else remove the leading "
                    "space of the next cell.",
                )


def _reject_split_numbers(table: Table, lines: list[str], options: ReadOptions) -> None:
    """Raise `GigrError` if an unquoted comma appears to split a number such as 1,500.

    The evidence is the group 000, a digit group that is unlike the other cells of its column, a
    currency sign, or the whole number on the other side of the pair.
    """
    gloss_column, text_columns = table.select_columns(options)
    for column in {gloss_column, *text_columns} - {len(table.header) - 1}:
        suspect_cells = {
            line_number: cells[column + 1]
            for line_number, cells in table.rows
            if _TRAILING_DIGIT_GROUP.match(cells[column + 1])
            and _LEADING_DIGIT_GROUP.search(cells[column])
            and f"{cells[column]},{cells[column + 1]}" in lines[line_number - 1]
        }
        other_cells = [
            cells[column + 1]
            for line_number, cells in table.rows
            if line_number not in suspect_cells
        ]
        # A text may start with the number that ends its gloss line, and vice versa.
        is_side = column + 1 in (gloss_column, *text_columns)
        shapes = {_NUMBER.sub("0", cell) for cell in other_cells} if other_cells else {"0"}
        cells_by_line = dict(table.rows) if suspect_cells else {}
        for line_number, cell in suspect_cells.items():
            cells = cells_by_line[line_number]
            number = re.split(r"\D", cells[column])[-1] + cell[:3]
            other_sides = " ".join(cells[side] for side in {gloss_column, *text_columns} - {column})
            is_on_other_side = number in re.findall(r"\d+", other_sides.replace(",", ""))
            follows_currency = re.search(r"[$€£¥] ?\d+$", cells[column]) is not None
            # Outside the gloss and text columns, `cell` must match the pattern of another cell.
            is_plausible_cell = is_side or _NUMBER.sub("0", cell) in shapes
            if cell[:3] == "000" or is_on_other_side or follows_currency or not is_plausible_cell:
                raise table.build_row_error(
                    line_number,
                    f"the number before {cell[:80]!r} is likely split at its comma. Put "
                    "double quotes around its cell, and add the row's last cell if it is missing.",
                )
