"""Clips from a file or a pipe. The format is detected from the extension or the first lines."""

from collections.abc import Iterable, Iterator
from itertools import chain

from gigr.readers.ctm import parse_ctm_clips, parse_stm_clips
from gigr.readers.detection import detect_format
from gigr.readers.formats import Format, get_clip_format
from gigr.readers.json_files import parse_json_clips
from gigr.readers.options import TextIgnored
from gigr.readers.plain_text import parse_text_clips, stream_text_clips
from gigr.readers.tables.conversion import convert_table_to_clips
from gigr.readers.tables.delimited import (
    is_streamable_header,
    parse_delimited_table,
    stream_tsv_clips,
)
from gigr.readers.timed_signs import convert_sign_table
from gigr.text.clip import Clip, validate_clip_ids
from gigr.text.lines import (
    InvalidLineHandler,
    Source,
    get_source_name,
    is_stream,
    stream_raw_lines,
    strip_line_terminator,
)


def read_clips(
    path: Source,
    encoding: str = "utf-8",
    field: str | None = None,
    encoding_option: str = "--encoding",
    on_invalid_line: InvalidLineHandler | None = None,
    pause: float | None = None,
) -> Iterator[Clip]:
    """Yield the clips of plain text, CTM, STM, a delimited table or JSON, as they are read.

    Args:
        path: The file to read, or None for standard input.
        encoding: The text encoding.
        field: The column or key to read. If None, the gloss field is detected by its name.
        encoding_option: The command-line option that sets `encoding`, for error messages.
        on_invalid_line: Replaces an undecodable line of plain text, or an invalid JSON record.
        pause: The gap in seconds that ends a sentence of timed signs. By default, it adapts.
    """
    file_format = get_clip_format(path)
    handler = on_invalid_line if file_format in (Format.TEXT, Format.JSON_LINES) else None
    lines = stream_raw_lines(path, encoding, encoding_option, handler)
    if (first_line := next(lines, None)) is not None:
        source, lines = get_source_name(path), chain([first_line], lines)
        yield from parse_clips(source, lines, file_format, field, is_stream(path), handler, pause)


def parse_clips(
    source: str,
    lines: Iterable[str],
    file_format: Format,
    field: str | None = None,
    streaming: bool = False,
    on_invalid_line: InvalidLineHandler | None = None,
    pause: float | None = None,
) -> Iterator[Clip]:
    """Yield the clips in `lines`, which include their terminators.

    Args:
        source: The name of the input, for messages.
        lines: The content of the input.
        file_format: The format. `Format.TEXT` is refined from the first lines.
        field, on_invalid_line, pause: As in `read_clips`.
        streaming: Whether to read ahead as few lines as possible, as a pipe requires.
    """
    options, remaining_lines = TextIgnored((field,) if field else ()), iter(lines)
    if file_format is Format.TEXT:
        file_format, remaining_lines = detect_format(source, remaining_lines, options, streaming)
    if (first_line := next(remaining_lines, None)) is None:
        return
    lines = chain([first_line], remaining_lines)
    match file_format:
        case Format.CTM:
            yield from parse_ctm_clips(source, lines, streaming, pause)
        case Format.STM:
            yield from parse_stm_clips(source, lines, streaming)
        case Format.CSV | Format.DELIMITED:
            if streaming and is_streamable_header(first_line, options):
                clips = stream_tsv_clips(source, first_line, remaining_lines)
                yield from validate_clip_ids(source, clips)
            else:
                is_csv = file_format is Format.CSV
                table = parse_delimited_table(source, list(lines), is_csv, options)
                sign_clips = convert_sign_table(table, options, pause)
                yield from sign_clips or convert_table_to_clips(table, options)
        case Format.JSON | Format.JSON_LINES:
            is_document = file_format is Format.JSON
            lines = map(strip_line_terminator, lines)
            yield from parse_json_clips(
                source, lines, options, is_document, streaming, on_invalid_line
            )
        case _ if streaming:
            yield from stream_text_clips(source, first_line, map(strip_line_terminator, lines))
        case _:
            yield from parse_text_clips(source, map(strip_line_terminator, lines))
