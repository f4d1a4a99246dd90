"""Detection of the header among the rows of a sheet or a delimited file."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from statistics import mean
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.readers.fields import could_be_column_name, is_mostly_uppercase
from gigr.readers.options import ReadOptions
from gigr.readers.tables.table import Row, Table, find_candidate_columns
from gigr.text.field_names import (
    find_gloss_fields,
    find_id_fields,
    find_named_fields,
    find_text_fields,
    is_language_name,
    normalize_name,
    tokenize_name,
)
from gigr.text.messages import format_list, log_skipped

MAX_HEADER_SEARCH_ROWS = 50

_MAX_NAME_LENGTH = 1000
_LINE_SAMPLE_SIZE = 50
_SENTENCE = re.compile(r"\b[A-Z][a-z]* [a-z]+\b.*[a-z][.?!]")


class HeaderScore(NamedTuple):
    """The score of a candidate header row. The greatest tuple is selected.

    Attributes:
        side_count: How many of the two sides (glosses, text) it names; -1 for a 1-column table.
        brevity: The negated word count of the shortest name of each side.
    """

    side_count: int
    brevity: int


def score_header(cells: Sequence[str], options: ReadOptions) -> HeaderScore:
    """Return the score of `cells` as a header, under `options` or else the default names.

    A column number, or a gloss such as PT or ESPAÑOL, is not a name: any row may contain one.
    """
    requested_names = {normalize_name(name) for name in options.gloss_field + options.text_field}
    is_mixed_case = not "".join(cells).isupper()

    def is_column_name(cell: str) -> bool:
        if len(cell) > _MAX_NAME_LENGTH:
            return False
        if normalize_name(cell) in requested_names:
            return not cell.strip().isdecimal()
        is_gloss = is_mixed_case and cell.isupper() and is_language_name(cell)
        return could_be_column_name(cell) and not is_gloss

    names = [cell if is_column_name(cell) else "" for cell in cells]
    sides = max(
        find_candidate_columns(names, options),
        find_candidate_columns(names, ReadOptions()),
        key=_count_sides,
    )
    word_counts = (
        min(len(tokenize_name(cells[column])) for column in side) for side in sides if side
    )
    return HeaderScore(_count_sides(sides), -sum(word_counts))


def _count_sides(sides: tuple[list[int], list[int]]) -> int:
    return sum(map(bool, sides))


def is_gloss_header(cells: Sequence[str], options: ReadOptions) -> bool:
    """Return whether `cells` are a header with a gloss column under `options`, and not data."""
    if score_header(cells, options) == (2, -2) or set(cells) & set(options.gloss_field):
        return True
    if "".join(cells).isupper():
        return not {"gloss", "glosses"}.isdisjoint(map(normalize_name, cells))
    short_cells = [cell for cell in cells if could_be_column_name(cell) and len(cell.split()) < 3]
    # In a mixed-case row, uppercase words such as GLOSS and ASL are glosses and not names.
    return bool(find_gloss_fields([re.sub(r"\b[A-Z]+\b", "", cell) for cell in short_cells]))


def find_header(rows: Sequence[Row], options: ReadOptions) -> tuple[HeaderScore, int]:
    """Return the score and index of the best header in `rows`, after any title rows.

    A row that contains all the field names in `options` takes precedence.
    """
    top_rows = [cells for _, cells in rows[:MAX_HEADER_SEARCH_ROWS]]
    cell_counts = [sum(bool(cell.strip()) for cell in cells) for cells in top_rows]
    candidates = [index for index, count in enumerate(cell_counts) if count > 1]
    scores = {index: score_header(top_rows[index], options) for index in candidates}
    if not scores:
        first_index = next((index for index, count in enumerate(cell_counts) if count), 0)
        return HeaderScore(-1, 0), first_index
    requested_names = [
        name for name in options.gloss_field + options.text_field if not name.isdecimal()
    ]
    for index in candidates if requested_names else ():
        if all(find_named_fields(top_rows[index], name) for name in requested_names):
            return scores[index], index
    if two_sided_indices := [index for index in candidates if scores[index].side_count == 2]:
        # A title may name both sides too, but then a header with shorter names follows it.
        nearby_indices = candidates[candidates.index(two_sided_indices[0]) :][:5]
        best_index = max(nearby_indices, key=scores.__getitem__)
        return scores[best_index], best_index
    # Any sentence may contain one field name, so take the first row with the median cell count.
    median_count = sorted(cell_counts[index] for index in candidates)[len(candidates) // 2]
    first_index = next(index for index in candidates if cell_counts[index] >= median_count)
    return scores[first_index], first_index


def find_single_column_header(rows: list[Row], options: ReadOptions) -> tuple[int, str]:
    """Return the row number and name of the gloss header of 1-column `rows`, or (0, "")."""
    top_lines = islice(((number, line) for number, line in _get_first_cells(rows) if line), 3)
    headers = [(number, line) for number, line in top_lines if is_gloss_header([line], options)]
    return min(headers, key=lambda header: len(header[1]), default=(0, ""))


def build_table(source: str, unit: str, rows: list[Row], options: ReadOptions) -> Table:
    """Return the table in `rows`, without any title rows. `options` name the header fields.

    Messages name `source`, and `unit` is the unit of the row numbers.
    """
    if not any(cell.strip() for _, cells in rows for cell in cells):
        raise GigrError(f"{source} is empty")
    (side_count, _), header_index = find_header(rows, options)
    header_number, header = rows[header_index]
    if side_count < 0 and (len(header) == 1 or not options.requires_text(text_found=False)):
        return _build_single_column_table(source, unit, rows, options)
    requested_names = [*options.gloss_field, *options.text_field]
    # pandas names unnamed columns 0, 1, 2 and so on.
    is_header = is_gloss_header(header, ReadOptions()) or "".join(header).isdecimal()
    if (
        requested_names
        and all(map(str.isdecimal, requested_names))
        and not (is_header and set(requested_names) <= set(header))
    ):
        return _build_numbered_table(source, unit, rows, options)
    # Below several rows of glosses, a row that names both sides is data and not a header.
    preceding_rows = rows[:header_index]
    full_rows = [cells for _, cells in preceding_rows if len(cells) == len(header) and all(cells)]
    gloss_row_count = sum(any(map(str.isupper, cells)) for cells in full_rows)
    if not requested_names and (side_count <= 0 or gloss_row_count > 2):
        text_option = " and --text-field" if options.requires_text(text_found=True) else ""
        raise GigrError(
            f"{source}, {unit} {header_number}: cannot identify the gloss and text columns among "
            f"{format_list(header)}. Select them with --gloss-field{text_option}: by name, or "
            "by number from 1 if there is no header."
        )
    log_skipped(source, unit, "above the header", [number for number, _ in preceding_rows])
    data_rows = _extract_data_rows(source, unit, rows[header_index:], options)
    return Table.from_rows(source, unit, header, data_rows)


def _build_single_column_table(
    source: str, unit: str, rows: list[Row], options: ReadOptions
) -> Table:
    """Return a table of the gloss lines in `rows`, without any title and header."""
    numbered_lines = list(_get_first_cells(rows))
    header_number, header_name = find_single_column_header(rows, options)
    data_lines = [line for number, line in numbered_lines if line and number > header_number]
    first_number = next(number for number, line in numbered_lines if line)
    if options.requires_text(text_found=bool(options.text_field) or _are_interleaved(data_lines)):
        raise GigrError(
            f"{source}, {unit} {first_number}: there is only one column, but a table requires a "
            "gloss column and a text column. If glosses and texts alternate line by line, put "
            "them in separate files, such as train.gloss and train.en."
        )
    if not (header_name or options.gloss_field) and _are_sentences_or_ids(data_lines):
        raise GigrError(
            f"{source}, {unit} {first_number}: there is only one column, and it contains "
            "sentences or ids. Add a gloss column or, if these are glosses, the header `gloss`."
        )
    skipped_numbers = [number for number, _ in numbered_lines if number <= header_number]
    log_skipped(source, unit, "of the header", skipped_numbers)
    data_rows: list[Row] = [
        (number, [line])
        for number, line in numbered_lines
        if number > header_number and not (header_name and line == header_name)
    ]
    return Table(source, unit, options.gloss_field[:1] or ["gloss"], data_rows)


def _get_first_cells(rows: list[Row]) -> Iterator[tuple[int, str]]:
    """Yield the number and the first non-blank cell (or "") of each of `rows`."""
    return ((number, next(filter(str.strip, cells), "")) for number, cells in rows)


def _are_interleaved(lines: list[str]) -> bool:
    """Return whether `lines` alternate between the style of glosses and the style of text."""
    odd_lines, even_lines = lines[0:_LINE_SAMPLE_SIZE:2], lines[1:_LINE_SAMPLE_SIZE:2]

    def separates_lines(predicate: Callable[[str], object]) -> bool:
        odd_fraction, even_fraction = (
            mean(bool(predicate(line)) for line in subset) for subset in (odd_lines, even_lines)
        )
        return abs(odd_fraction - even_fraction) > 0.75

    if len(even_lines) > 1 and not is_mostly_uppercase(lines):
        predicates = (re.compile(pattern).search for pattern in ("[/#]", " ", r"\w[.?!。]$"))
        if any(map(separates_lines, predicates)):
            return True
    return bool(even_lines) and separates_lines(lambda line: is_mostly_uppercase([line]))


def _are_sentences_or_ids(lines: list[str]) -> bool:
    """Return whether `lines` have a header such as `text` or `id`, or are mostly sentences."""
    sample = [line[:500] for line in lines[:_LINE_SAMPLE_SIZE]]
    header = [line for line in sample[:1] if " " not in line and not line.isupper()]
    if header == ["id"] or (find_text_fields(header) and not is_language_name(header[0])):
        return True
    return 2 * sum(_SENTENCE.search(line) is not None for line in sample) > len(sample)


def _build_numbered_table(source: str, unit: str, rows: list[Row], options: ReadOptions) -> Table:
    """Return a table whose columns are named 1, 2 and so on.

    The first row is skipped as a header only if it has a gloss name in the selected gloss column.
    """
    first_index = next(
        (index for index, (_, cells) in enumerate(rows) if sum(map(bool, cells)) > 1), 0
    )
    first_cells = rows[first_index][1]
    header = [str(column + 1) for column in range(len(first_cells))]
    gloss_columns, text_columns = find_candidate_columns(first_cells, ReadOptions())
    gloss_names = [
        first_cells[column] for column in gloss_columns if header[column] in options.gloss_field
    ]
    if (
        gloss_names
        and (text_columns or not gloss_names[0].isupper())
        and all(map(could_be_column_name, first_cells))
    ):
        skipped_numbers = [number for number, _ in rows[: first_index + 1]]
        log_skipped(source, unit, "of the header", skipped_numbers)
        rows = rows[first_index + 1 :]
    return Table.from_rows(source, unit, header, rows)


def _extract_data_rows(source: str, unit: str, rows: list[Row], options: ReadOptions) -> list[Row]:
    """Return the rows after the header `rows[0]`, without repetitions of that header.

    A different header raises `GigrError`: concatenated files may differ in their columns.
    """
    folded_header = [cell.strip().casefold() for cell in rows[0][1]]
    sides = find_candidate_columns(rows[0][1], options)
    side_names = {folded_header[column] for side in sides for column in side}

    def is_different_header(cells: Sequence[str], folded_cells: list[str]) -> bool:
        shares_side_name = not side_names.isdisjoint(folded_cells)
        if not (shares_side_name or "glos" in "".join(folded_cells)):
            return False
        # Glosses and notes may be field names too, as in the row `ES,es,glosa rara`.
        has_gloss = not "".join(cells).isupper() and any(
            cells[column].isupper() and not find_id_fields([cells[column]])
            for column in sides[0]
            if column < len(cells)
        )
        names = list(filter(None, folded_cells))
        if (has_gloss and not side_names <= set(names)) or len(set(names)) < len(names):
            return False
        if shares_side_name:
            return score_header(cells, options).side_count == 2
        has_short_names = score_header(cells, options) >= (2, -3)
        return has_short_names and find_candidate_columns(cells, options) != sides

    data_rows, repeated_header_numbers = [], []
    for number, cells in rows[1:]:
        folded_cells = [cell.strip().casefold() for cell in cells]
        if folded_cells == folded_header:
            repeated_header_numbers.append(number)
        elif is_different_header(cells, folded_cells):
            raise GigrError(
                f"{source}, {unit} {number}: a second header, {format_list(cells)}, differs from "
                "the first. All rows must have the same columns in the same order, under one "
                "header."
            )
        else:
            data_rows.append((number, cells))
    log_skipped(source, unit, "repeating the header", repeated_header_numbers)
    return data_rows
