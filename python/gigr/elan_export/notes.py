"""Length-limited summaries of a sentence's warnings, for display with a video."""

from collections.abc import Callable, Iterable, Sequence

from gigr.adequacy.warnings import GlossWarning
from gigr.text.terminal import escape_controls

# In order of severity. Truncation always preserves the first three.
_WARNING_KINDS = ("unknown", "dropped", "added", "respelled", "ignored")
_MAX_LISTED_GLOSSES = 4
_MAX_GLOSS_LENGTH, _MAX_SUMMARY_LENGTH, _MAX_SUBTITLE_LENGTH = 20, 100, 42  # In characters.


def summarize_warnings(warnings: Sequence[GlossWarning]) -> str:
    """Return the glosses of `warnings` by kind, such as `unknown: HATZ, XYZ; dropped: NORD`."""
    glosses_by_kind = {
        kind: [warning.gloss for warning in warnings if warning.kind == kind]
        for kind in _WARNING_KINDS
    }

    def format_summary(max_glosses: int) -> str:
        return "; ".join(
            f"{kind}: {_join_glosses(glosses, max_glosses)}"
            for kind, glosses in glosses_by_kind.items()
            if glosses
        )

    return _format_within_limit(format_summary, _MAX_SUMMARY_LENGTH)


def format_subtitle_warning(warnings: Sequence[GlossWarning]) -> str:
    """Return a subtitle line for `warnings`, such as `[check: HATZ, NORD]`, or an empty string.

    Warnings about ignored markup are irrelevant to a viewer, and are omitted.
    """
    glosses = [warning.gloss for warning in warnings if warning.kind != "ignored"]
    if not glosses:
        return ""
    return _format_within_limit(
        lambda max_glosses: f"[check: {_join_glosses(glosses, max_glosses)}]", _MAX_SUBTITLE_LENGTH
    )


def truncate_text(text: str, max_length: int = _MAX_GLOSS_LENGTH) -> str:
    """Return `text` with control characters escaped, truncated to `max_length` with an ellipsis."""
    text = escape_controls(text)
    return text if len(text) <= max_length else f"{text[: max_length - 1].rstrip()}…"


def _join_glosses(glosses: Iterable[str], max_glosses: int) -> str:
    labels = list(dict.fromkeys(map(truncate_text, glosses)))
    return ", ".join([*labels[:max_glosses], "…"] if len(labels) > max_glosses else labels)


def _format_within_limit(formatter: Callable[[int], str], max_length: int) -> str:
    """Return `formatter(max_glosses)` for the largest `max_glosses` that fits `max_length`."""
    candidates = [formatter(max_glosses) for max_glosses in range(_MAX_LISTED_GLOSSES, 0, -1)]
    return next(
        (candidate for candidate in candidates if len(candidate) <= max_length),
        truncate_text(candidates[-1], max_length),
    )
