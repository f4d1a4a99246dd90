"""Passes lines to the parser from a list, iterable, file, array or data frame column."""

import io
import math
import os
from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np

from gigr import _native
from gigr.parsing.scheme import Scheme

_BLOCK_SIZE = 1 << 16  # Characters per read from a file.


def parse_column(lines: Any, scheme: Scheme, threads: int) -> _native.Batch:
    """Parse the iterable or column `lines` with `scheme`, on at most `threads` threads (0: all).

    Column types are detected by duck typing, so that pandas, polars and pyarrow are not imported.
    """
    if not isinstance(lines, list):
        _reject_non_column(lines)
        if _is_arrow_column(lines):
            return scheme._native.parse_arrow(lines, threads)
        if byte_count := _get_file_size(lines):
            return _parse_file(lines, byte_count, scheme, threads)
        if isinstance(lines, np.ndarray):
            lines = lines.tolist()
    return scheme._native.parse_lines(lines, _check_missing_value, threads)


def _get_file_size(lines: Any) -> int:
    """Return the size in bytes if `lines` is a seekable text file with strict decoding, else 0."""
    if type(lines) is not io.TextIOWrapper or lines.errors != "strict":
        return 0
    try:
        return os.fstat(lines.fileno()).st_size if lines.seekable() else 0
    except OSError, AttributeError:
        return 0


def _parse_file(
    file: io.TextIOWrapper, byte_count: int, scheme: Scheme, threads: int
) -> _native.Batch:
    """Parse the same lines as iterating over `file` yields, without a string object per line."""
    first_line = file.readline()
    if first_line and not file.newlines:  # `file` was opened without universal newlines.
        return scheme._native.parse_lines(chain([first_line], file), _check_missing_value, threads)
    return scheme._native.parse_blocks(_read_blocks(first_line, file), byte_count, threads)


def _read_blocks(first_line: str, file: io.TextIOWrapper) -> Iterator[str]:
    block = first_line
    while block:
        # A file opened with newline="" does not translate its line endings.
        yield block.replace("\r\n", "\n").replace("\r", "\n") if "\r" in block else block
        block = file.read(_BLOCK_SIZE) + file.readline()


def _reject_non_column(lines: Any) -> None:
    """Reject strings, paths and tables. Most are iterable, so they would be silently misparsed."""
    type_name = type(lines).__name__
    if isinstance(lines, str | bytes | os.PathLike):
        raise TypeError(
            f"parse_batch expects a list of lines, got {type_name}. Pass [line] for one sentence, "
            "text.splitlines() for several, or an open file"
        )
    if isinstance(lines, Mapping) or hasattr(lines, "columns") or getattr(lines, "ndim", 1) != 1:
        raise TypeError(f"parse_batch expects one column, such as table['gloss'], got {type_name}")


def _is_arrow_column(lines: Any) -> bool:
    # pandas exports every column to Arrow, but other storage types need pyarrow and a copy.
    if hasattr(lines, "iloc"):
        return getattr(lines.dtype, "storage", None) == "pyarrow"
    # polars exports these dtypes in a nonstandard Arrow layout.
    if str(getattr(lines, "dtype", "")) in ("Null", "Object"):
        return False
    return hasattr(lines, "__arrow_c_array__") or hasattr(lines, "__arrow_c_stream__")


def _check_missing_value(index: int, item: object) -> None:
    """Raise `TypeError` unless the non-string `item` at `index` is a missing value."""
    type_name = type(item).__name__
    is_nan = isinstance(item, float | np.floating) and math.isnan(item)
    if not (item is None or is_nan or type_name in ("NAType", "NaTType")):
        raise TypeError(f"lines[{index}] is of type {type_name}; expected a str or a missing value")
