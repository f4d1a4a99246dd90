"""Formatting of user-supplied values in log and error messages."""

import logging
from collections.abc import Iterable, Sequence

log = logging.getLogger(__name__)


def log_skipped(source: str, unit: str, reason: str, numbers: Sequence[int]) -> None:
    """Log that the records of `source` with these `numbers`, if any, were skipped for `reason`.

    `unit` is the singular noun for a record, such as "line" or "row".
    """
    if numbers:
        units = unit if len(numbers) == 1 else f"{unit}s"
        locations = format_list(numbers, 5)
        log.warning(f"{source}: skipped {len(numbers):,} {units} {reason} ({units} {locations})")


def format_list(items: Iterable[object], max_items: int = 30) -> str:
    """Return up to `max_items` of `items`, joined by commas, and the count of the remainder.

    Strings are truncated and quoted with `repr`, which also escapes control characters.
    """
    item_reprs = [repr(item[:80] if isinstance(item, str) else item) for item in items]
    suffix = f" and {len(item_reprs) - max_items:,} more" if len(item_reprs) > max_items else ""
    return ", ".join(item_reprs[:max_items]) + suffix
