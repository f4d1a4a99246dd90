"""Options for files whose fields or encoding cannot be detected."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ReadOptions:
    """Options that override what is detected in a corpus's files.

    Parameters
    ----------
    gloss_field
        The column, key, file extension or ELAN tier of the glosses. Repeat it for each hand's tier.
    text_field
        The column, key, file extension or ELAN tier of the translations. Repeat it for several:
        each yields its own pairs.
    split_by
        A column, such as the signer, whose values each stay within one split.
        For ELAN files, `signer` or `file`.
    encoding
        The encoding of text files.
    gloss_separator
        The separator between glosses, if not a space. By default, `/` and `#` are detected.
    nonmanual_field
        ELAN tiers of non-manual marks, besides those with standard names. `none` disables all.
    """

    gloss_field: tuple[str, ...] = ()
    text_field: tuple[str, ...] = ()
    split_by: str | None = None
    encoding: str = "utf-8"
    gloss_separator: str | None = None
    nonmanual_field: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A single string would otherwise be iterated as a sequence of one-letter names.
        for field in ("gloss_field", "text_field", "nonmanual_field"):
            names = getattr(self, field) or ()
            unique_names = dict.fromkeys([names] if isinstance(names, str) else names)
            object.__setattr__(self, field, tuple(unique_names))

    def requires_text(self, text_found: bool) -> bool:
        """Return whether each pair needs a translation. `text_found`: whether the file has any."""
        return True


class TextOptional(ReadOptions):
    """Options under which a file without translations yields pairs with empty texts."""

    def requires_text(self, text_found: bool) -> bool:
        """Return `text_found`: translations are required only in a file that has some."""
        return text_found


class TextIgnored(ReadOptions):
    """Options under which every gloss line yields a pair with an empty text."""

    def requires_text(self, text_found: bool) -> bool:
        """Return False, regardless of `text_found`."""
        return False
