"""Every heuristic for whether a value is an id. `gigr.text.field_names` detects id fields by name.

An id list is a file without a header whose lines each start with an id. Its detection is strict,
because a gloss line may start with a number too.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

# Most glosses with a digit, such as IX-1P and HAUS2, have two adjacent uppercase letters and no
# two adjacent digits.
_LIKELY_ID = re.compile(r".*\d\d|(?!.*[A-Z]{2}).*\d")
_LIST_NUMBER = re.compile(r"\d{1,9}[.)]")
_NUMBERED_NAME = re.compile(r"(?=.*[a-z]).*[-_]\d+")
_LOWERCASE_ID_LINE = re.compile(r"[a-z][a-z_-]*\t[^\t]+$")
_ID_CELL = re.compile(r"(?=.*\d)[\w.:/#-]*\w", re.ASCII)
# A tab, or the line's only single pipe, as in SignJoey's output. `||` joins two hands' glosses.
_DELIMITED_ID = re.compile(r"([^\t]+)\t|\s*([^\s|]+) ?\|(?!\|)(?=(?:[^|]|\|\|)*+$)")
_SPACED_ID = re.compile(r"(?=[^\s\d]*\d)\S{3,} ")
_MAX_ID_LENGTH = 255


class IdListEntry(NamedTuple):
    """A line of an id list. `is_delimited` is whether a tab or a pipe follows the id."""

    id: str
    glosses: str
    is_delimited: bool


def is_likely_id(value: str) -> bool:
    """Return whether `value` has a digit, and does not match the pattern of a gloss."""
    return len(value) <= _MAX_ID_LENGTH and _LIKELY_ID.match(value) is not None


def split_delimited_id(line: str) -> list[str]:
    """Return the possible id before a tab or a pipe in `line` and the remainder, or `[line]`."""
    match = _DELIMITED_ID.match(line)
    return [match[1] or match[2], line[match.end() :]] if match else [line]


def parse_id_list_entry(line: str) -> IdListEntry | None:
    """Split the non-blank `line` into an id and glosses, or return None if it has no id."""
    if "|" in line and len(cells := split_delimited_id(line)) > 1:
        line = "\t".join(cells)
    entry_id, *remainder = line.split(maxsplit=1)
    glosses = remainder[0].strip() if remainder else ""
    has_tab = line.lstrip()[len(entry_id) :].lstrip(" ").startswith("\t")
    if len(entry_id) > _MAX_ID_LENGTH or "\t" in glosses:
        return None
    # A spreadsheet may quote every cell.
    if has_tab and len(entry_id) > 2 and entry_id[0] == entry_id[-1] == '"':
        entry_id = entry_id[1:-1]
        glosses = glosses.removeprefix('"').removesuffix('"').replace('""', '"')
    could_be_id = (
        _LIST_NUMBER.fullmatch(entry_id)
        or _NUMBERED_NAME.fullmatch(entry_id)
        or (not remainder and entry_id[-1].isdecimal())
    )
    return IdListEntry(entry_id, glosses, has_tab) if has_tab or could_be_id else None


def parse_id_list(lines: Sequence[str]) -> list[tuple[int, Sequence[str]]] | None:
    """Return (line number, (id, glosses)) for `lines`, or None if they are not an id list.

    The ids must be followed by tabs or pipes, or be consecutive numbers such as `1.` or `1)`, or
    be distinct names such as `clip-01`.
    """
    entries_by_line = {}
    for line_number, line in enumerate(lines, 1):
        if line.strip():
            if (entry := parse_id_list_entry(line)) is None:
                return None
            entries_by_line[line_number] = entry
    entries = list(entries_by_line.values())
    # Unlike a tab or a space, a pipe never separates glosses, so one line suffices.
    min_count = 1 if entries and "|" in lines[min(entries_by_line) - 1] else 2
    if len(entries) < min_count or not any(entry.glosses for entry in entries):
        return None
    if _has_consecutive_numbers(entries):
        return [
            (line_number, (entry.id[:-1], entry.glosses))
            for line_number, entry in entries_by_line.items()
        ]
    if _has_delimited_ids(entries) or _has_distinct_names(entries):
        return [(line_number, entry[:2]) for line_number, entry in entries_by_line.items()]
    return None


def starts_with_id(line: str) -> bool:
    """Return whether `line` starts with a likely id and a delimiter."""
    entry = parse_id_list_entry(line) if ("\t" in line or "|" in line) and line.strip() else None
    return entry is not None and entry.is_delimited and is_likely_id(entry.id)


def may_start_with_id(line: str) -> bool:
    """Return whether `line` starts with a likely id or a lowercase name, and a tab."""
    return starts_with_id(line) or _LOWERCASE_ID_LINE.match(line) is not None


def is_id_cell(cell: str) -> bool:
    """Return whether the table cell `cell` is a single ASCII token with a digit."""
    return _ID_CELL.fullmatch(cell) is not None


def is_id_series(cells: Sequence[str]) -> bool:
    """Return whether `cells` differ only in the numbers after one name: clip_1, clip_2."""
    templates = {re.sub(r"\d+", "0", cell.strip()) for cell in cells}
    return len(set(cells)) > 1 and len(templates) == 1 and templates.pop()[0].isalpha()


def get_id_prefix(line: str) -> str:
    """Return the possible id at the start of a parallel text `line`, with its separator, or ""."""
    match = _DELIMITED_ID.match(line) or _SPACED_ID.match(line)
    return match[0] if match else ""


def _has_consecutive_numbers(entries: list[IdListEntry]) -> bool:
    if not all(_LIST_NUMBER.fullmatch(entry.id) for entry in entries):
        return False
    numbers = [int(entry.id[:-1]) for entry in entries]
    return numbers[0] <= 1 and numbers == list(range(numbers[0], numbers[0] + len(numbers)))


def _has_delimited_ids(entries: list[IdListEntry]) -> bool:
    # An editor may strip the trailing tab from an entry without glosses.
    if not all(entry.is_delimited for entry in entries if entry.glosses):
        return False
    id_flags = [is_likely_id(entry.id) for entry in entries]
    return id_flags[0] and 2 * sum(id_flags) > len(id_flags)


def _has_distinct_names(entries: list[IdListEntry]) -> bool:
    ids = {entry.id for entry in entries}
    are_names = all(_NUMBERED_NAME.fullmatch(name) and is_likely_id(name) for name in ids)
    return are_names and len(ids) == len(entries)
