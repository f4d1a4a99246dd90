"""The exception for invalid user input, and error reporting for missing dependencies."""

from collections.abc import Iterator
from contextlib import contextmanager

_EXTRA_BY_PACKAGE = dict.fromkeys(("peft", "sentencepiece", "transformers"), "pretrained") | {
    "spacy": "glosser"
}


class GigrError(ValueError):
    """Invalid user input. The command line prints the message without a traceback."""


@contextmanager
def require_extra(feature: str) -> Iterator[None]:
    """Convert a failed import into a `GigrError` that names `feature` and the missing package.

    Use it around imports of packages that a minimal installation lacks.
    """
    try:
        yield
    except ModuleNotFoundError as error:
        package = error.name
        extra_hint = (
            f" and the extra `{_EXTRA_BY_PACKAGE[package]}`" if package in _EXTRA_BY_PACKAGE else ""
        )
        raise GigrError(
            f"{feature} requires the package {package}: "
            f"install gigr with its dependencies{extra_hint}"
        ) from None
