"""Parallel text: a file of gloss lines and a line-aligned file of sentences."""

import logging
from collections.abc import Sequence
from pathlib import Path

from gigr.errors import GigrError
from gigr.readers.fields import (
    are_sides_swapped,
    describe_swapped_sides,
    find_split_in_name,
    is_mostly_uppercase,
    parse_split_name,
    require_named_field,
    require_single_field,
)
from gigr.readers.formats import get_extension, reject_xml
from gigr.readers.ids import get_id_prefix
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair, clean_pairs
from gigr.text.cleaning import clean_text
from gigr.text.field_names import (
    find_gloss_fields,
    find_named_fields,
    find_source_target_fields,
    find_text_fields,
    is_metadata_name,
    tokenize_name,
)
from gigr.text.lines import read_lines

log = logging.getLogger(__name__)


def read_parallel_text(paths: Sequence[Path], options: ReadOptions) -> list[Pair]:
    """Return the pairs of the gloss and text files that `options` select among `paths`."""
    if options.split_by:
        raise GigrError(
            f"{paths[0]}: parallel text has no column for --split-by {options.split_by!r}"
        )
    if len(paths) == 1:
        raise GigrError(
            f"{paths[0]} is only one side of a corpus. Parallel text requires two files, "
            "such as train.gloss and train.en."
        )
    gloss_path, text_paths = _select_files(paths, options)
    return [pair for path in text_paths for pair in _read_file_pair(gloss_path, path, options)]


def _read_file_pair(gloss_path: Path, text_path: Path, options: ReadOptions) -> list[Pair]:
    log.info(f"{gloss_path.parent}: glosses from {gloss_path.name}, text from {text_path.name}")
    glosses, texts = (read_lines(path, options.encoding) for path in (gloss_path, text_path))
    reject_xml(str(gloss_path), glosses)
    reject_xml(str(text_path), texts)
    # Trailing blank lines in one file do not affect the alignment.
    for longer, shorter in ((glosses, texts), (texts, glosses)):
        while len(longer) > len(shorter) and not longer[-1].strip():
            longer.pop()
    if len(glosses) != len(texts):
        longer, path = (glosses, gloss_path) if len(glosses) > len(texts) else (texts, text_path)
        first_blank = min(_find_blank_line_numbers(longer), default=None)
        raise GigrError(
            f"{gloss_path} has {len(glosses)} lines but {text_path} has {len(texts)}; "
            "parallel files must have the same line count."
            + (f" Line {first_blank} of {path.name} is blank." if first_blank else "")
        )
    source = f"{gloss_path} and {text_path.name}"
    _validate_blank_lines(source, glosses, texts)
    id_prefixes = _find_shared_id_prefixes(source, glosses, texts)
    glosses, texts = (
        list(map(str.removeprefix, lines, id_prefixes, strict=True)) for lines in (glosses, texts)
    )
    is_selected_by_name = find_gloss_fields([gloss_path.name]) and not options.gloss_field
    if is_selected_by_name and are_sides_swapped(glosses, texts):
        raise GigrError(f"{source}: {describe_swapped_sides(gloss_path.name, text_path.name)}")
    ids = (clean_text(prefix.removesuffix("|")) for prefix in id_prefixes)
    rows = zip(glosses, texts, ids, strict=True)
    pairs = (Pair(gloss, text, id=pair_id or None) for gloss, text, pair_id in rows)
    return clean_pairs(source, "line", enumerate(pairs, 1))


def _find_shared_id_prefixes(source: str, glosses: list[str], texts: list[str]) -> list[str]:
    """Return each line's id prefix, with its separator, or "" for each if the files have no ids."""
    gloss_prefixes, text_prefixes = (list(map(get_id_prefix, lines)) for lines in (glosses, texts))
    shared_count = len(set(gloss_prefixes) & set(text_prefixes) - {""})
    is_numbered = any(
        all(prefix.rstrip("\t|").isdecimal() for prefix in prefixes)
        for prefixes in (gloss_prefixes, text_prefixes)
    )
    if not glosses or not (is_numbered or shared_count > max(1, sum(map(bool, glosses)) / 2)):
        return [""] * len(glosses)
    prefix_pairs = zip(gloss_prefixes, text_prefixes, strict=True)
    for line_number, (gloss_prefix, text_prefix) in enumerate(prefix_pairs, 1):
        if gloss_prefix != text_prefix:
            raise GigrError(
                f"{source}, line {line_number}: the lines start with ids, and "
                f"{gloss_prefix.strip()[:80]!r} differs from {text_prefix.strip()[:80]!r}. "
                "Both files must have the same ids in the same order, or none."
            )
    log.info(f"{source}: the lines of both files start with ids")
    return gloss_prefixes


def _find_blank_line_numbers(lines: list[str]) -> set[int]:
    return {line_number for line_number, line in enumerate(lines, 1) if not line.strip()}


def _validate_blank_lines(source: str, glosses: list[str], texts: list[str]) -> None:
    """Raise `GigrError` if the blank lines of `glosses` and `texts` differ only in position.

    The line counts then match both with and without blank lines, so the alignment is ambiguous.
    """
    gloss_blanks, text_blanks = map(_find_blank_line_numbers, (glosses, texts))
    if len(gloss_blanks) == len(text_blanks) and gloss_blanks != text_blanks:
        raise GigrError(
            f"{source} are blank at different lines ({min(gloss_blanks - text_blanks)} and "
            f"{min(text_blanks - gloss_blanks)}), so the lines in between may be misaligned. "
            "Remove any accidental blank line; if it marks a missing side, remove that line from "
            "both files."
        )


def _select_files(paths: Sequence[Path], options: ReadOptions) -> tuple[Path, list[Path]]:
    """Return the gloss file and the text files among `paths`."""
    source, file_names = str(paths[0].parent), [path.name for path in paths]
    tags = _extract_file_tags(file_names)

    def find_requested_files(requested_name: str, option: str) -> list[int]:
        extensions = [get_extension(path)[1:] for path in paths]
        requested_name = requested_name.lstrip(".")
        return (
            find_named_fields(tags, requested_name)
            or find_named_fields(extensions, requested_name)
            or [require_named_field(source, "file", file_names, requested_name, option)]
        )

    gloss_indices = [
        index
        for name in options.gloss_field
        for index in find_requested_files(name, "--gloss-field")
    ]
    text_matches = [find_requested_files(name, "--text-field") for name in options.text_field]
    text_indices = [index for indices in text_matches for index in indices]
    if not gloss_indices:
        gloss_indices = [index for index in find_gloss_fields(tags) if index not in text_indices]
    if not text_indices:
        text_indices = [index for index in find_text_fields(tags) if index not in gloss_indices]
    gloss_indices, text_indices = _infer_missing_sides(
        gloss_indices, text_indices, paths, tags, options.encoding
    )
    gloss_index = require_single_field(source, "file", file_names, gloss_indices, "--gloss-field")
    text_indices = [
        require_single_field(source, "file", file_names, indices, "--text-field")
        for indices in text_matches or [text_indices]
    ]
    if gloss_index in text_indices:
        raise GigrError(f"{paths[gloss_index]}: --gloss-field and --text-field name the same file")
    return paths[gloss_index], [paths[index] for index in text_indices]


def _infer_missing_sides(
    gloss_indices: list[int],
    text_indices: list[int],
    paths: Sequence[Path],
    tags: list[str],
    encoding: str,
) -> tuple[list[int], list[int]]:
    """Populate empty `gloss_indices` or `text_indices`, by letter case and by elimination."""
    source_and_target = find_source_target_fields(tags)
    candidates = source_and_target or [
        index for index, tag in enumerate(tags) if not is_metadata_name(tag)
    ]
    if not gloss_indices and not text_indices:
        gloss_indices = [
            index for index in candidates if is_mostly_uppercase(read_lines(paths[index], encoding))
        ]
        if source_and_target and len(gloss_indices) != 1:
            gloss_indices = [source_and_target[0]]
    unassigned = [index for index in candidates if index not in gloss_indices + text_indices]
    if len(candidates) == 2 and len(unassigned) == 1:
        return gloss_indices or unassigned, text_indices or unassigned
    return gloss_indices, text_indices


def _extract_file_tags(file_names: Sequence[str]) -> list[str]:
    """Return the words that distinguish `file_names`: gloss and de for train.gloss and train.de."""
    words_by_file = [tokenize_name(name) for name in file_names]
    ignored_words = set.intersection(*map(set, words_by_file)) | {"txt", "gz"}
    # A name with two splits, such as glosses_train_dev, is a variant and retains its split words.
    return [
        " ".join(
            word
            for word in words
            if word not in ignored_words and not (split and parse_split_name(word))
        )
        for words, split in zip(words_by_file, map(find_split_in_name, file_names), strict=True)
    ]
