"""A system's output for a test set. The test set's ids are used to detect the format."""

from collections.abc import Container, Sequence
from pathlib import PurePath

from gigr.errors import GigrError
from gigr.readers.clips import parse_clips
from gigr.readers.formats import Format, get_clip_format, get_format
from gigr.readers.ids import parse_id_list, split_delimited_id
from gigr.readers.json_files import starts_json_object
from gigr.readers.tables.delimited import is_prose, split_header_line
from gigr.readers.tables.header import MAX_HEADER_SEARCH_ROWS
from gigr.text.cleaning import clean_text
from gigr.text.clip import Clip, validate_clip_ids
from gigr.text.field_names import find_id_fields, find_text_fields
from gigr.text.lines import Source, get_source_name, stream_raw_lines


def read_recogniser_output(
    path: Source, encoding: str, encoding_option: str, ids: Container[str]
) -> list[Clip]:
    """Return the clips in `path`, given the test set's `ids`.

    `encoding_option` is the command-line option that sets `encoding`, for error messages.
    """
    source, file_format = get_source_name(path), get_clip_format(path)
    lines = list(stream_raw_lines(path, encoding, encoding_option))
    has_at_most_two_columns = all(line.count("\t") < 2 for line in lines)
    if has_at_most_two_columns and (clips := _parse_id_prefixed_lines(source, lines, ids)):
        return clips
    try:
        return list(parse_clips(source, lines, file_format))
    except GigrError as error:
        if "--gloss-field" not in str(error):
            raise
        # In `gigr evaluate`, --gloss-field applies to the corpus and not to this file.
        raise GigrError(f"{source}: the table must have one column `id` and one `gloss`") from None


def read_translations(
    path: Source, encoding: str, encoding_option: str, ids: Container[str] = ()
) -> tuple[list[Clip], bool]:
    """Return clips whose `glosses` are the sentences in `path`, and whether it is plain text.

    The parameters are those of `read_recogniser_output`. Fewer formats are detected here,
    because a sentence may start like an id list entry or a CTM row.
    """
    source, lines = get_source_name(path), list(stream_raw_lines(path, encoding, encoding_option))
    first_line = next(filter(str.strip, lines), "")
    if get_format(PurePath(source)) is Format.STM:
        return list(parse_clips(source, lines, Format.STM)), False
    if starts_json_object(first_line):
        return list(parse_clips(source, lines, Format.JSON_LINES, "text")), False
    if source.lower().endswith(".json") and first_line.lstrip().startswith("["):
        return list(parse_clips(source, lines, Format.JSON, "text")), False
    if clips := _parse_id_prefixed_lines(source, lines, ids):
        return clips, False
    if column_name := _find_text_column(first_line):
        file_format = Format.CSV if "," in first_line else Format.DELIMITED
        return list(parse_clips(source, lines, file_format, column_name)), False
    clips = [Clip(None, clean_text(line), line_number) for line_number, line in enumerate(lines, 1)]
    return clips, True


def _find_text_column(header_line: str) -> str | None:
    """If `header_line` has an id column, return the name of its text column or only other one."""
    names = split_header_line(header_line)
    id_columns = [index for index in find_id_fields(names) if _is_id_column_name(names[index])]
    if not id_columns or is_prose(header_line):
        return None
    other_columns = [index for index, name in enumerate(names) if name and index not in id_columns]
    candidates = find_text_fields(names) or other_columns
    return names[candidates[0]] if len(candidates) == 1 else None


def _is_id_column_name(cell: str) -> bool:
    """Return True for a column name such as `clip`, and False for an id such as `clip-01`."""
    return not any(map(str.isdigit, cell)) and bool(find_id_fields([cell]))


def _split_cells(line: str) -> list[str]:
    return line.split("\t") if "\t" in line else split_delimited_id(line)


def _parse_id_prefixed_lines(source: str, lines: Sequence[str], ids: Container[str]) -> list[Clip]:
    """Return the clips of `lines` such as `id<TAB>value` or `id|value`, or [] for another format.

    Further cells are the rest of an n-best list, and are ignored.
    """
    cells_by_line = [[clean_text(cell) for cell in _split_cells(line)[:2]] for line in lines]
    rows: list[tuple[int, Sequence[str]]] = [
        (line_number, cells) for line_number, cells in enumerate(cells_by_line, 1) if any(cells)
    ]
    if not any(len(cells) > 1 for _, cells in rows):
        return []
    first_cells = [cells[0] for _, cells in rows]
    has_known_ids = any(cell in ids for cell in first_cells) and not any(
        map(_is_id_column_name, first_cells[:MAX_HEADER_SEARCH_ROWS])
    )
    if not (has_known_ids and all(len(cells) > 1 or cells[0] in ids for _, cells in rows)):
        rows = parse_id_list(["\t".join(cells) for cells in cells_by_line]) or []
    clips = (Clip(clip_id, "".join(value), line_number) for line_number, (clip_id, *value) in rows)
    return list(validate_clip_ids(source, clips))
