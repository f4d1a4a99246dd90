"""The maximum line length for training and translation."""

import logging
from collections.abc import Sequence

from gigr.text.cleaning import clean_glosses

log = logging.getLogger(__name__)

MAX_CHARACTERS = 1000  # Per gloss line or training text, after cleaning.


def get_length_error(line: str) -> str | None:
    """Return an error message fragment if `line` exceeds `MAX_CHARACTERS`, else None."""
    if len(line) <= MAX_CHARACTERS:
        return None
    return f"has {len(line):,} characters, and the limit is {MAX_CHARACTERS:,}"


def blank_long_lines(
    lines: Sequence[str], source: str, separator: str | None = None, first_line_number: int = 1
) -> list[str]:
    """Return `lines` with each overlong line replaced by an empty string, and log a warning.

    Length is measured after cleaning with the gloss `separator`. Warnings name `source` and
    count lines from `first_line_number`.
    """
    filtered_lines = list(lines)
    for index, line in enumerate(lines):
        if get_length_error(line) and (error := get_length_error(clean_glosses(line, separator))):
            log.warning(
                "%s, line %d %s; its translation is empty", source, first_line_number + index, error
            )
            filtered_lines[index] = ""
    return filtered_lines
