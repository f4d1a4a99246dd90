"""Selection of the gloss and text fields, by their content and by the user's options."""

import re
from collections.abc import Sequence

from gigr.errors import GigrError
from gigr.text.field_names import find_named_fields, normalize_name, tokenize_name
from gigr.text.messages import format_list

_FILE_PATH = re.compile(r"\S*\w\.[a-z][a-z\d]{1,3}|(?![A-Z])\S*\w[/\\]\S*\d\S*", re.ASCII)
_SPLIT_ALIASES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("dev", "devel", "development", "val", "valid", "validation"), "dev"),
    **dict.fromkeys(("test", "testing"), "test"),
}


def parse_split_name(word: str) -> str | None:
    """Return "train", "dev" or "test" if `word` is a name for that split, or else None."""
    return _SPLIT_ALIASES.get(normalize_name(word))


def find_split_in_name(name: str) -> str | None:
    """Return the split that the file or sheet name `name` contains, if it contains exactly one."""
    splits = {parse_split_name(word) for word in tokenize_name(name)} - {None}
    return splits.pop() if len(splits) == 1 else None


def is_file_path(cell: str) -> bool:
    """Return whether `cell` has the form of a file name or path."""
    return len(cell) < 256 and _FILE_PATH.fullmatch(cell) is not None


def could_be_column_name(cell: str) -> bool:
    """Return whether `cell` is neither a path nor a sentence, which may contain field names too."""
    cell = cell.strip()
    return not ("/" in cell and is_file_path(cell)) and not (" " in cell and cell[-1] in ".?!")


def is_mostly_uppercase(lines: Sequence[str]) -> bool:
    """Return whether most letters in the first 1,000 `lines` are uppercase, as in glosses."""
    sample = "".join(line[:1000] for line in lines[:1000])
    return sum(map(str.isupper, sample)) * 2 > sum(map(str.isalpha, sample))


def are_sides_swapped(glosses: Sequence[str], texts: Sequence[str]) -> bool:
    """Return whether `texts` are mostly uppercase and `glosses` are not."""
    return bool(glosses) and is_mostly_uppercase(texts) and not is_mostly_uppercase(glosses)


def describe_swapped_sides(gloss_name: str, text_name: str) -> str:
    """Return the error message for the swapped fields `gloss_name` and `text_name`."""
    return (
        f"{gloss_name!r} is lowercase and {text_name!r} is uppercase, so the sides look swapped. "
        "Select the fields with --gloss-field and --text-field."
    )


def require_single_field(
    source: str, kind: str, names: Sequence[str], candidates: Sequence[int], option: str
) -> int:
    """Return the only index in `candidates`, or raise a `GigrError` that lists the choices.

    Args:
        source: The name of the input, for the error message.
        kind: The kind of field: "column", "file" or "tier".
        names: The names of all fields.
        candidates: Indices into `names`.
        option: The command-line option that selects the field.
    """
    if len(candidates) == 1:
        return candidates[0]
    candidate_names = [names[index] for index in candidates]
    if len(set(candidate_names)) == 1:
        raise GigrError(
            f"{source}: {len(candidates)} {kind}s are named {candidate_names[0]!r}. Rename one."
        )
    side = "glosses" if "gloss" in option else "text"
    if candidate_names:
        reason = f"multiple candidate {kind}s for the {side}: {format_list(candidate_names)}"
    else:
        reason = f"found no {kind} for the {side} among {format_list(names)}"
    raise GigrError(f"{source}: {reason}. Select one with {option}.")


def require_named_field(
    source: str, kind: str, names: Sequence[str], requested_name: str, option: str
) -> int:
    """Return the unique index of `requested_name` in `names`, or raise `GigrError`.

    `source`, `kind` and `option` are used in the error message, as in `require_single_field`.
    """
    indices = find_named_fields(names, requested_name)
    if not indices:
        raise GigrError(
            f"{source}: {option} {requested_name!r} matches none of the {kind}s "
            f"{format_list(names)}"
        )
    return require_single_field(source, kind, names, indices, option)
