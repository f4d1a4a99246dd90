"""Decoding of files and standard input into lines, for every reader of text."""

import gzip
import os
import re
import stat
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import IO

from gigr.errors import GigrError

type Source = str | os.PathLike[str] | None
"""A file path, which is decompressed if it ends in .gz, or None for standard input."""
type InvalidLineHandler = Callable[[str], str]
"""Takes the error message for an undecodable line, and returns a replacement line."""

# Bytes that do not decode appear as the surrogates U+DC80 to U+DCFF; see `_open_text`.
_GZIP_SIGNATURE = "\x1f\udc8b"
_UTF16_SIGNATURES = ("\udcff\udcfe", "\udcfe\udcff")
_INVALID_CHARACTER = re.compile("[\0\udc80-\udcff]")
_TRUNCATED_LINE = re.compile("[^\0\udc80-\udcff]*[\udcc2-\udcf4][\udc80-\udcbf]{0,2}")
_STDIN_DESCRIPTOR = 0


def read_lines(path: Source, encoding: str = "utf-8") -> list[str]:
    """Return all lines of `path`, decoded with `encoding`, without their terminators."""
    return list(stream_lines(path, encoding))


def stream_lines(
    path: Source,
    encoding: str = "utf-8",
    encoding_option: str = "--encoding",
    on_invalid_line: InvalidLineHandler | None = None,
) -> Iterator[str]:
    """Yield the lines of `path` without terminators. See `stream_raw_lines` for the parameters."""
    raw_lines = stream_raw_lines(path, encoding, encoding_option, on_invalid_line)
    return map(strip_line_terminator, raw_lines)


def stream_raw_lines(
    path: Source,
    encoding: str,
    encoding_option: str = "--encoding",
    on_invalid_line: InvalidLineHandler | None = None,
) -> Iterator[str]:
    """Yield the lines of `path` with their terminators: LF, CRLF, or CR in a file that uses CR.

    Args:
        path: The file to read, or None for standard input.
        encoding: The text encoding.
        encoding_option: The command-line option that sets `encoding`, for error messages.
        on_invalid_line: Replaces an undecodable line. If None, such a line raises `GigrError`.
    """
    source = get_source_name(path)
    hint = f"Set its encoding with {encoding_option} (such as cp1252 or utf-16), or use UTF-8."
    try:
        with _open_text(path, encoding) as file:
            for line_number, line in enumerate(_split_lines(file), 1):
                if ("\0" in line or not line.isascii()) and _INVALID_CHARACTER.search(line):
                    reason = _describe_invalid_line(line, encoding, hint)
                    message = f"{source}, line {line_number}: {reason}"
                    # After a gzip or UTF-16 signature, no later line will decode either.
                    has_signature = line.startswith((_GZIP_SIGNATURE, *_UTF16_SIGNATURES))
                    if on_invalid_line is None or has_signature:
                        raise GigrError(message)
                    line = on_invalid_line(message)
                yield line.removeprefix("\ufeff")  # Concatenated files have one BOM each.
    except FileNotFoundError:
        raise GigrError(f"{source}: no such file") from None
    except LookupError:
        raise GigrError(f"{encoding_option} {encoding}: no such text encoding") from None
    except UnicodeError:
        raise GigrError(f"{source}: not {encoding} text. {hint}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise GigrError(f"{source} is not a valid gzip file: {error}") from None


def strip_line_terminator(line: str) -> str:
    """Return `line` without its terminator, and with a space for each CR inside it."""
    return line.rstrip("\r\n").replace("\r", " ")


def get_source_name(path: Source) -> str:
    """Return the name of `path` for messages."""
    return "standard input" if path is None else os.fspath(path)


def is_stream(path: Source) -> bool:
    """Return whether `path` is a pipe or a terminal, where reading the next line may block."""
    mode = (os.fstat(_STDIN_DESCRIPTOR) if path is None else Path(path).stat()).st_mode
    return not stat.S_ISREG(mode)


def _open_text(path: Source, encoding: str) -> IO[str]:
    # A strict decoder fails on a whole buffer. Escaping invalid bytes preserves their line number.
    errors = "surrogateescape"
    if path is not None and os.fspath(path).lower().endswith(".gz"):
        return gzip.open(path, "rt", encoding=encoding, errors=errors, newline="\n")
    file = _STDIN_DESCRIPTOR if path is None else path
    return open(file, encoding=encoding, errors=errors, newline="\n", closefd=path is not None)


def _split_lines(file: IO[str]) -> Iterator[str]:
    """Split `file` at LF, or at CR if CR is more frequent.

    Splitting at an isolated CR would misalign parallel files.
    """
    first_line = file.readline()
    if "\r" not in first_line.rstrip("\r\n"):
        return chain([first_line] if first_line else [], file)
    text = first_line + file.read()
    if text.count("\r") - text.count("\r\n") > text.rstrip().count("\n") + text.endswith("\n"):
        text = text.replace("\r\n", "\r").rstrip("\n").replace("\n", " ").replace("\r", "\n")
    return iter(re.findall(".*\n|.+", text))


def _describe_invalid_line(line: str, encoding: str, hint: str) -> str:
    if line.startswith(_GZIP_SIGNATURE):
        return "the content is gzip data. Decompress the file, or add the extension .gz."
    if _TRUNCATED_LINE.fullmatch(line):
        return f"the file ends in the middle of a character, so it is truncated or not {encoding}."
    if "\0" in line:
        return f"found a NUL character, so the file is corrupt or not {encoding} text. {hint}"
    return f"this is not {encoding} text. {hint}"
