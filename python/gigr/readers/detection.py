"""The format of a pipe, or of a file with an uninformative extension, from its first lines."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from gigr.readers.ctm import COMMENT_PREFIXES, detect_nist_format
from gigr.readers.formats import Format, reject_xml
from gigr.readers.json_files import starts_json
from gigr.readers.options import ReadOptions
from gigr.readers.tables.delimited import is_header_line, split_header_line
from gigr.readers.tables.header import MAX_HEADER_SEARCH_ROWS

_MAX_INSPECTED_LENGTH = 2000  # In characters per line.
_COLUMN_NAME = re.compile(r"(?!.*[A-Z]{2}(?<!ID))[^\W\d]([\w .-]*\w)?")
_ROOT_TAG = re.compile(r"<[\w:.-]{4,}>")  # Labels such as <unk> and <sil> are shorter.
_GLOSS_HEADERS = ("gloss", "glosses", "Gloss", "Glosses")


def detect_format(
    source: str, lines: Iterable[str], options: ReadOptions, streaming: bool = False
) -> tuple[Format, Iterator[str]]:
    """Return the format of the `lines` of `source`, and an iterator over all of them.

    `options` name the header fields. If `streaming`, no line after the first is awaited, unless the
    first is a comment, or could be an unknown header or XML.
    """
    remaining_lines = iter(lines)
    head = list(islice(remaining_lines, 1 if streaming else MAX_HEADER_SEARCH_ROWS))
    if head and head[0].startswith(";;"):
        while not _is_data_line(head[-1]) and (line := next(remaining_lines, None)) is not None:
            head.append(line)
    elif streaming and head and _needs_next_line(head[0][:_MAX_INSPECTED_LENGTH], options):
        head += islice(remaining_lines, 1)
    sample = [line[:_MAX_INSPECTED_LENGTH] for line in head if line.strip()]
    reject_xml(source, sample)
    return _classify_lines(sample, options), chain(head, remaining_lines)


def _classify_lines(lines: list[str], options: ReadOptions) -> Format:
    if not lines:
        return Format.TEXT
    if starts_json(lines[0]):
        return Format.JSON_LINES
    nist_format = detect_nist_format(next(filter(_is_data_line, lines), ""))
    if nist_format or lines[0].startswith(";;"):
        return nist_format or Format.CTM
    is_table = (
        any(map(str.isdecimal, options.gloss_field))
        or lines[0].strip() in _GLOSS_HEADERS
        or is_header_line(lines[0], options)
        or any(is_header_line(line, options) for line in lines[1:] if _could_be_header(line))
        or (len(lines) > 1 and _is_unknown_header(*lines[:2]))
    )
    return Format.DELIMITED if is_table else Format.TEXT


def _needs_next_line(line: str, options: ReadOptions) -> bool:
    """Return whether `line` could be an unknown header, or the root element of XML."""
    is_unknown = _could_be_header(line) and not is_header_line(line, options)
    return is_unknown or _ROOT_TAG.fullmatch(line.strip()) is not None


def _is_data_line(line: str) -> bool:
    return bool(line.strip()) and not line.startswith(COMMENT_PREFIXES)


def _could_be_header(line: str) -> bool:
    """Return whether `line` is several names, with no space next to their delimiters."""
    names = split_header_line(line)
    return (
        len(names) > 1 and all(map(_COLUMN_NAME.fullmatch, names)) and not re.search("[,;|] ", line)
    )


def _is_unknown_header(line: str, next_line: str) -> bool:
    """Return whether `line` could be a header, and `next_line` could only be a data row."""
    return (
        _could_be_header(line)
        and not _could_be_header(next_line)
        and len(split_header_line(next_line)) >= len(split_header_line(line))
    )
