"""User-defined aliases, which replace or remove glosses."""

import csv
import os
from collections.abc import Mapping

from gigr.errors import GigrError
from gigr.text.cleaning import clean_text
from gigr.text.length_limit import get_length_error
from gigr.text.lines import read_lines

type Aliases = Mapping[str, str] | str | os.PathLike[str] | None
"""A mapping from an input gloss to its replacement, or the path of a two-column file of them."""


def read_aliases(source: Aliases, encoding: str = "utf-8") -> dict[str, str]:
    """Validate the aliases in `source`, and return the replacements by case-folded gloss.

    `encoding` applies if `source` is a path. An empty replacement removes the gloss.
    """
    if source is None or isinstance(source, Mapping):
        rows = [("aliases", [*row]) for row in (source or {}).items()]
    else:
        rows = [
            (f"{source}, line {line_number}", row)
            for line_number, row in enumerate(_read_rows(source, encoding), 1)
        ]
    aliases: dict[str, str] = {}
    for location, row in rows:
        gloss, replacement, *extra_cells = (clean_text(cell) for cell in [*row, "", ""])
        if not (gloss or replacement):
            continue
        if len(row) < 2 or not gloss or " " in gloss or any(extra_cells):
            raise GigrError(
                f"{location}: an alias must be one gloss and its replacement, separated by a tab "
                f"or a comma, got {row!r:.80}. To ignore a gloss, end its line with the separator."
            )
        if length_error := get_length_error(replacement):
            raise GigrError(f"{location} {length_error}")
        if (existing := aliases.setdefault(gloss.casefold(), replacement)) != replacement:
            raise GigrError(f"{location}: {gloss!r} already has another alias, {existing!r}")
    return aliases


def _read_rows(path: str | os.PathLike[str], encoding: str) -> list[list[str]]:
    lines = read_lines(path, encoding)
    delimiter = max("\t;,", key=lambda character: sum(character in line for line in lines))
    if delimiter == "\t":  # In a tab-separated file, quotation marks are part of a gloss.
        return [line.split("\t") for line in lines]
    try:
        return [next(csv.reader([line], delimiter=delimiter)) for line in lines]
    except csv.Error as error:
        raise GigrError(f"{path}: {error}") from None
