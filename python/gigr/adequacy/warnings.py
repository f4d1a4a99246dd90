"""The warnings that accompany a translation."""

from typing import Literal, NamedTuple

from gigr.text.terminal import escape_controls

WarningKind = Literal["unknown", "respelled", "ignored", "dropped", "added"]


class GlossWarning(NamedTuple):
    """A problem with one gloss of the input, or with one word of its translation."""

    kind: WarningKind
    gloss: str  # For the kind `added`, the added word.
    message: str
    known: str | None = None  # The nearest form in the lexicon, or the corrected spelling.


def build_warning(
    kind: WarningKind, gloss: str, reason: str, known_form: str | None = None
) -> GlossWarning:
    """Return a warning of `kind` that suggests `known_form`, with the message `gloss: reason`."""
    return GlossWarning(kind, gloss, escape_controls(f"{gloss}: {reason}"), known_form)
