"""Cleaning of input lines: Unicode composition, whitespace, separators and frame numbers."""

import re
import unicodedata
from collections.abc import Sequence

_FRAME_NUMBERS = re.compile(r"(?<=\S)([/:])\d+(\.\d+)?\1\d+(\.\d+)?(?!\S)")


def clean_text(line: str) -> str:
    """Return `line` in NFC with single spaces, without byte-order marks or zero-width spaces."""
    if not line.isascii():
        line = unicodedata.normalize("NFC", line.replace("\ufeff", "").replace("\u200b", ""))
    # Most lines are already clean, and copying them would double a corpus's memory usage.
    if (line := line.strip()).isprintable() and "  " not in line:
        return line
    return " ".join(line.split())


def clean_glosses(line: str, separator: str | None = None, frame_numbers: bool = False) -> str:
    """Return the gloss line `line` cleaned as by the readers, preserving all glosses and case.

    `separator` is replaced with a space. If `frame_numbers` is true, frame numbers are removed.
    """
    line = _FRAME_NUMBERS.sub("", line) if frame_numbers else line
    return clean_text(line.replace(separator, " ") if separator else line)


def find_separator(lines: Sequence[str]) -> str | None:
    """Return `/` or `#` if it separates the glosses of the cleaned `lines`, else None."""
    # A loan sign starts with #, so # is a separator only with a space on both sides or on neither.
    for separator, pattern in (("/", "/"), ("#", "[^ ]#| # ")):
        separator_regex = re.compile(pattern)
        space_regex = re.compile(f"[^{separator}] [^{separator}]")
        separated_count = sum(
            bool(separator_regex.search(line)) for line in lines if separator in line
        )
        if (
            separated_count * 2 > len(lines)
            and sum(map(bool, map(space_regex.search, lines))) * 10 <= separated_count
        ):
            return separator
    return None


def strip_frame_numbers(lines: Sequence[str]) -> list[str] | None:
    """Return `lines` without frame numbers, or None unless most glosses end like `BOAT/57/86`."""
    sample = " ".join(lines[:: len(lines) // 1000 + 1])
    if len(_FRAME_NUMBERS.findall(sample)) * 2 <= sample.count(" ") + 1:
        return None
    return [_FRAME_NUMBERS.sub("", line) for line in lines]
