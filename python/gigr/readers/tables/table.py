"""A table from any file format, and the detection of its gloss, text, id and split columns."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from statistics import mode
from typing import Self

from gigr.errors import GigrError
from gigr.readers.fields import (
    are_sides_swapped,
    describe_swapped_sides,
    is_file_path,
    parse_split_name,
    require_named_field,
    require_single_field,
)
from gigr.readers.ids import is_id_cell, is_id_series
from gigr.readers.options import ReadOptions
from gigr.text.cleaning import clean_text
from gigr.text.field_names import (
    find_gloss_fields,
    find_id_fields,
    find_named_fields,
    find_source_target_fields,
    find_text_fields,
    normalize_name,
    tokenize_name,
)
from gigr.text.messages import format_list

log = logging.getLogger(__name__)

type Row = tuple[int, Sequence[str]]
"""A row's 1-based number in its file, and its cells."""

_COLUMN_SAMPLE_SIZE = 1000
_SPLIT_COLUMN_WORDS = {"split", "set", "subset", "dataset", "partition", "part", "fold"}


class InvalidCell(str):
    """The error message that replaces an unreadable cell. Only gloss and text columns raise it."""


@dataclass(frozen=True)
class Table:
    """The `header` and `rows` of the input `source`. `unit` is the unit of row numbers."""

    source: str
    unit: str
    header: Sequence[str]
    rows: list[Row]

    @classmethod
    def from_rows(cls, source: str, unit: str, header: Sequence[str], rows: list[Row]) -> Self:
        """Return a table, after padding short `rows` in place to the width of `header`.

        A row of another width raises `GigrError` if its cells may be in the wrong columns.
        """
        width = len(header)
        row_widths = (len(cells) for _, cells in rows if len(cells) > 1)
        modal_width = mode([*row_widths, width])
        # The header may have a trailing delimiter that the rows lack.
        min_width = width if header[-1].strip() else min(width, modal_width)
        for index, (row_number, cells) in enumerate(rows):
            if len(cells) == width:
                continue
            if len(cells) < width:
                rows[index] = row_number, [*cells, *[""] * (width - len(cells))]
                is_ragged = len(cells) < min_width and any(map(str.strip, cells))
                hint = "Add the separator of each empty cell, or remove the line."
            else:
                # If the last column is empty, an extra delimiter adds only a blank trailing cell.
                is_shifted = len(cells) > modal_width and width > 2 and cells[width - 1].strip()
                is_ragged = bool(is_shifted) or any(map(str.strip, cells[width:]))
                hint = "Put double quotes around a cell that contains the separator."
            if is_ragged:
                cell_count = "1 cell" if len(cells) == 1 else f"{len(cells)} cells"
                reason = f"{cell_count}, but the header has {width}"
                raise GigrError(f"{source}, {unit} {row_number}: {reason}. {hint}")
        return cls(source, unit, header, rows)

    def select_columns(self, options: ReadOptions) -> tuple[int, list[int]]:
        """Return the gloss column, and the text columns if `options` require text."""
        if len(options.gloss_field) > 1:
            raise GigrError(
                f"{self.source}: a table takes one --gloss-field, not {len(options.gloss_field)}; "
                "only ELAN tiers can be merged"
            )
        gloss_candidates, text_candidates = find_candidate_columns(self.header, options)
        if options.gloss_field:
            gloss_column = self.get_column(options.gloss_field[0], "--gloss-field")
        else:
            gloss_column = self._select_column(gloss_candidates, "--gloss-field", exclude_ids=False)
        text_columns = [self.get_column(name, "--text-field") for name in options.text_field]
        if gloss_column in text_columns:
            raise GigrError(
                f"{self.source}: --gloss-field and --text-field name the same column: "
                f"{self.header[gloss_column]!r}"
            )
        for column in (gloss_column, *text_columns):
            if self._contains_paths(column) and not options.gloss_separator:
                option = "--text-field" if column in text_columns else "--gloss-field"
                raise self._build_identifier_error(column, option)
        text_found = any(
            cells[column].strip()
            for column in text_columns or text_candidates
            for _, cells in self.rows
        )
        requires_text = options.requires_text(text_found)
        if requires_text and not text_columns:
            # In a word list, a single token with a digit can be a text, unless it is in a series.
            exclude_ids = any(" " in cell for cell in self._sample_column(gloss_column)) or all(
                is_id_series(self._sample_column(column)) for column in text_candidates
            )
            text_columns = [self._select_column(text_candidates, "--text-field", exclude_ids)]
        text_column = next(iter(text_columns or text_candidates), gloss_column)
        if options.gloss_field or not are_sides_swapped(
            self._sample_column(gloss_column), self._sample_column(text_column)
        ):
            return gloss_column, text_columns if requires_text else []
        if not (options.text_field or find_gloss_fields(self.header)):
            return text_column, [gloss_column] if requires_text else []
        row_number, _ = self._find_first_cell(gloss_column)
        message = describe_swapped_sides(self.header[gloss_column], self.header[text_column])
        raise self.build_row_error(row_number, message)

    def find_id_column(self, options: ReadOptions) -> int | None:
        """Return the first column that is named like ids and is unique within each split.

        Invalid ids are ignored, except in a column `id` of a table without text, where nothing
        else identifies a clip. `options` select the gloss and text columns, which are excluded.
        """
        gloss_column, text_columns = self.select_columns(options)
        candidates = [
            column
            for column in find_id_fields(self.header)
            if column not in (gloss_column, *text_columns)
        ]
        errors = []
        for column in candidates:
            if not (error := self._find_id_error(column, gloss_column)):
                return column
            errors.append(error)
        name_words = tokenize_name(self.header[candidates[0]]) if candidates else []
        if name_words == ["id"] and not find_candidate_columns(self.header, options)[1]:
            raise GigrError(f"{errors[0]}. Each clip must have a unique id.")
        if "id" in name_words:
            log.warning(f"{errors[0]}, so the ids are ignored")
        return None

    def find_split_column(self) -> int | None:
        """Return the first column that assigns rows to splits, or None."""
        for column, name in enumerate(self.header):
            name_words = set(tokenize_name(name))
            if name_words & _SPLIT_COLUMN_WORDS:
                values = {cells[column] for _, cells in self.rows}
                if name_words == {"split"} and any(map(str.strip, values)):
                    return column
                if any(map(parse_split_name, values)):
                    return column
        return None

    def get_column(self, name: str, option: str) -> int:
        """Return the index of the column `name`. An error names the command-line `option`."""
        return require_named_field(self.source, "column", self.header, name, option)

    def validate_cells(self, columns: list[int]) -> None:
        """Raise `GigrError` for the first `InvalidCell` in `columns`."""
        for row_number, cells in self.rows:
            for column in columns:
                if isinstance(cells[column], InvalidCell):
                    message = f"{self.header[column]!r} {cells[column]}"
                    raise self.build_row_error(row_number, message)

    def build_row_error(self, row_number: int, message: str) -> GigrError:
        """Return an error with `message`, prefixed with the source and `row_number`."""
        return GigrError(f"{self.source}, {self.unit} {row_number}: {message}")

    def _find_id_error(self, column: int, gloss_column: int) -> GigrError | None:
        """Return an error for the first missing or duplicate id in `column`, or None."""
        split_column = self.find_split_column()
        first_row_numbers: dict[tuple[str, str], int] = {}
        for row_number, cells in self.rows:
            row_id = clean_text(cells[column])
            is_missing = not row_id and cells[gloss_column].strip()
            if isinstance(cells[column], InvalidCell) or is_missing:
                return self.build_row_error(row_number, f"{self.header[column]!r} contains no id")
            split = "" if split_column is None else cells[split_column]
            first_row_number = first_row_numbers.setdefault((row_id, split), row_number)
            if row_id and first_row_number != row_number:
                message = f"the id {row_id[:80]!r} is also on {self.unit} {first_row_number}"
                return self.build_row_error(row_number, message)
        return None

    def _select_column(self, candidates: list[int], option: str, exclude_ids: bool) -> int:
        """Return the only one of `candidates` that is non-empty and contains no identifiers."""
        candidates = [column for column in candidates if self._sample_column(column)] or candidates
        identifier_columns = [
            column for column in candidates if self._contains_identifiers(column, exclude_ids)
        ]
        if identifier_columns and identifier_columns == candidates:
            raise self._build_identifier_error(identifier_columns[0], option)
        candidates = [column for column in candidates if column not in identifier_columns]
        return require_single_field(self.source, "column", self.header, candidates, option)

    def _build_identifier_error(self, column: int, option: str) -> GigrError:
        row_number, cell = self._find_first_cell(column)
        return self.build_row_error(
            row_number,
            f"{self.header[column]!r} contains ids or file paths, such as {cell[:80]!r}. "
            f"Select one of {format_list(self.header)} with {option}.",
        )

    def _find_first_cell(self, column: int) -> tuple[int, str]:
        """Return the row number and the value of the first non-blank cell in `column`."""
        return next(
            (row_number, cells[column]) for row_number, cells in self.rows if cells[column].strip()
        )

    def _contains_paths(self, column: int) -> bool:
        cells = self._sample_column(column)
        return 2 * sum(is_file_path(cell.strip()) for cell in cells) > len(cells)

    def _contains_identifiers(self, column: int, match_ids: bool) -> bool:
        """Return whether `column` has only file paths, token ids or, if `match_ids`, row ids."""
        cells = [cell.strip() for cell in self._sample_column(column)]
        match_ids = match_ids or normalize_name(self.header[column]) == "sentence"
        if any(" " in cell for cell in cells) and "".join(cells).replace(" ", "").isdecimal():
            return len(cells) > 1  # Sequences of token ids.
        return bool(cells) and all(
            is_file_path(cell) or (match_ids and is_id_cell(cell)) for cell in cells
        )

    def _sample_column(self, column: int) -> list[str]:
        """Return the first non-blank, valid cells of `column`."""
        all_cells = (cells[column] for _, cells in self.rows)
        valid_cells = (
            cell for cell in all_cells if cell.strip() and not isinstance(cell, InvalidCell)
        )
        return list(islice(valid_cells, _COLUMN_SAMPLE_SIZE))


def find_candidate_columns(
    header: Sequence[str], options: ReadOptions
) -> tuple[list[int], list[int]]:
    """Return the gloss and the text columns that `options`, or else the `header` names, suggest."""
    gloss_columns, text_columns = (
        [column for name in requested_names for column in find_named_fields(header, name)]
        for requested_names in (options.gloss_field, options.text_field)
    )
    source_and_target = find_source_target_fields(header) or ()
    if not options.gloss_field:
        fallback = [column for column in source_and_target if column not in text_columns][:1]
        candidates = find_gloss_fields(header) or fallback
        gloss_columns = [column for column in candidates if column not in text_columns]
    if not options.text_field:
        fallback = [column for column in source_and_target if column not in gloss_columns][-1:]
        candidates = find_text_fields(header)
        text_columns = [column for column in candidates if column not in gloss_columns] or fallback
    return gloss_columns, text_columns
