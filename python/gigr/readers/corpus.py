"""The pairs of a corpus file or directory, and the assignment of files to splits."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

from gigr.errors import GigrError
from gigr.readers.clips import parse_clips
from gigr.readers.conllu import read_conllu
from gigr.readers.data_frames import read_arrow
from gigr.readers.detection import detect_format
from gigr.readers.elan.pairs import read_elan
from gigr.readers.excel.workbook import read_workbook
from gigr.readers.fields import find_split_in_name, parse_split_name
from gigr.readers.formats import (
    CLIP_FORMATS,
    Format,
    get_extension,
    get_format,
    is_tabular,
    is_unsupported,
    reject_pickle,
    reject_unsupported,
)
from gigr.readers.json_files import parse_json_pairs
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import SPLITS, Pair, convert_clips_to_pairs
from gigr.readers.parallel_text import read_parallel_text
from gigr.readers.tables.conversion import convert_table_to_pairs
from gigr.readers.tables.delimited import parse_delimited_table
from gigr.readers.timed_signs import convert_sign_table
from gigr.text.field_names import find_gloss_fields, find_text_fields
from gigr.text.lines import stream_raw_lines, strip_line_terminator
from gigr.text.messages import format_list

log = logging.getLogger(__name__)

_IGNORED_FILE_NAME = re.compile(
    r"^(\.|~\$|__|readme|(licen[cs]e|citation)s?(\.|$)|desktop\.ini)|~$"
    # The metadata and cache files of a saved Hugging Face dataset.
    r"|^((dataset_dict|dataset_infos?|state)\.json|cache-\w+\.arrow)$",
    re.IGNORECASE,
)
_SHARD_NUMBER = re.compile(r"\d+-of-(\d+)")


def read_text_file(path: Path, options: ReadOptions) -> list[Pair]:
    """Return the pairs of the table, JSON, CTM, STM or gloss lines in `path`, under `options`."""
    source, file_format = str(path), get_format(path)
    lines = list(stream_raw_lines(path, options.encoding))
    if file_format is Format.TEXT:
        file_format, _ = detect_format(source, lines, options)
    if file_format in (Format.JSON, Format.JSON_LINES):
        text = "\n".join(map(strip_line_terminator, lines))
        return parse_json_pairs(source, text, file_format is Format.JSON, options)
    if file_format in (Format.CTM, Format.STM):
        return convert_clips_to_pairs(source, parse_clips(source, lines, file_format), options)
    table = parse_delimited_table(source, lines, file_format is Format.CSV, options)
    if clips := convert_sign_table(table, options):
        return convert_clips_to_pairs(source, clips, options)
    return convert_table_to_pairs(table, options)


_READERS: dict[Format, Callable[[Path, ReadOptions], list[Pair]]] = {
    **dict.fromkeys(CLIP_FORMATS, read_text_file),
    Format.EXCEL: read_workbook,
    Format.ARROW: read_arrow,
    Format.CONLLU: read_conllu,
    Format.ELAN: lambda path, options: read_elan({path: None}, options),
}


def read_corpus_file(path: Path, options: ReadOptions) -> list[Pair]:
    """Return the pairs in `path`, from the fields that `options` select.

    If `path` is one side of parallel text, the other side is a sibling file with the same stem.
    """
    reject_unsupported(path)
    if reader := _READERS.get(get_format(path)):
        return reader(path, options)
    parallel_paths = [
        sibling
        for sibling in _list_corpus_files(path.parent)
        if sibling != path and not is_tabular(sibling) and _get_stem(sibling) == _get_stem(path)
    ]
    extension = get_extension(path)
    has_text_extension = bool(find_text_fields([extension]))
    if parallel_paths or (
        extension not in (".txt", "") and options.requires_text(text_found=has_text_extension)
    ):
        return read_parallel_text(sorted([path, *parallel_paths]), options)
    # Spreadsheets and ELAN export tab-separated tables as .txt. Gloss lines are a 1-column table.
    return read_text_file(path, options)


def read_corpus_directory(directory: Path, options: ReadOptions) -> list[Pair]:
    """Return the pairs in `directory`, from the fields that `options` select.

    Only the files and subdirectories named after a split are read or, if there are none, all files.
    """
    paths_by_split: dict[str | None, list[Path]] = defaultdict(list)
    for path in _list_corpus_files(directory):
        paths_by_split[find_split_in_name(path.name)].append(path)
    for subdirectory in sorted(directory.iterdir()):
        if subdirectory.is_dir() and (split := parse_split_name(subdirectory.name)):
            paths_by_split[split] += _list_corpus_files(subdirectory)
    unassigned_paths = paths_by_split.pop(None, [])
    present_splits = [split for split in SPLITS if paths_by_split.get(split)]
    if "train" not in present_splits and (elan_splits := _find_elan_files(directory)):
        _log_skipped_files(_list_corpus_files(directory), "in favour of the ELAN files")
        return read_elan(elan_splits, options)
    if not present_splits:
        if not unassigned_paths:
            for path in filter(Path.is_file, sorted(directory.rglob("*"))):
                if find_split_in_name(str(path.relative_to(directory))):
                    reject_unsupported(path)
            raise GigrError(f"{directory} contains no corpus files")
        return _read_split_files(unassigned_paths, options)
    if "train" not in present_splits and unassigned_paths:
        raise GigrError(
            f"{directory} has {' and '.join(present_splits)} files but none named train. Rename "
            f"the training file among {format_list(path.name for path in unassigned_paths)}."
        )
    _log_skipped_files(unassigned_paths, "not named after a split")
    missing_splits = set(SPLITS) - set(present_splits)
    unsupported_paths = [
        path
        for path in sorted(directory.iterdir())
        if find_split_in_name(path.name) in missing_splits
    ]
    _log_skipped_files(unsupported_paths, "not in a supported corpus format")
    return [
        pair._replace(split=pair.split or split)
        for split in present_splits
        for pair in _read_split_files(paths_by_split[split], options)
    ]


def _read_split_files(paths: list[Path], options: ReadOptions) -> list[Pair]:
    """Return the pairs of one split, from the parallel text or the table among `paths`."""
    text_paths = [path for path in paths if not is_tabular(path)]
    table_paths = [path for path in paths if is_tabular(path)]
    if len(paths) == 1 and not table_paths:
        selected_paths, pairs = paths, read_corpus_file(paths[0], options)
    elif not table_paths or (
        len(text_paths) > 1 and find_gloss_fields([path.name for path in text_paths])
    ):
        for path in text_paths:
            reject_pickle(path)
        selected_paths, pairs = text_paths, read_parallel_text(text_paths, options)
    else:
        selected_paths = _select_tables(table_paths)
        pairs = [pair for path in selected_paths for pair in read_corpus_file(path, options)]
    if not pairs:
        raise GigrError(f"{selected_paths[0]} contains no pair of glosses and text")
    skipped_paths = [path for path in paths if path not in selected_paths]
    _log_skipped_files(skipped_paths, f"in favour of {selected_paths[0].name}")
    return pairs


def _select_tables(paths: list[Path]) -> list[Path]:
    """Return `paths` if they are shards of one table, or the one whose name the others extend."""
    directory, names = paths[0].parent, [path.name for path in paths]
    if len({_SHARD_NUMBER.sub("", name) for name in names}) == 1:
        shard_counts = {int(match[1]) for name in names if (match := _SHARD_NUMBER.search(name))}
        if shard_counts - {len(paths)}:
            raise GigrError(f"{directory}: the shards {format_list(names)} are not a complete set")
        return paths
    name_tokens = {path: set(re.findall(r"[^\W_]+", path.stem.casefold())) for path in paths}
    for path in paths:
        if all(name_tokens[path] < name_tokens[other] for other in paths if other != path):
            return [path]
    raise GigrError(
        f"{directory}: multiple candidate corpus files: {format_list(names)}. "
        "Pass the path of one file, or keep one table for each of train, dev and test."
    )


def _list_corpus_files(directory: Path) -> list[Path]:
    """Return the files in `directory` that could be tables or parallel text."""
    return sorted(
        path
        for path in directory.iterdir()
        if not _IGNORED_FILE_NAME.search(path.name)
        and not is_unsupported(path)
        and get_format(path) not in (Format.CTM, Format.STM, Format.ELAN)
        and path.is_file()
    )


def _find_elan_files(directory: Path) -> dict[Path, str | None]:
    """Return the split of each ELAN file at any depth below `directory`.

    The splits are None unless every file's relative path names one.
    """
    all_paths = (path.relative_to(directory) for path in sorted(directory.rglob("*.[eE][aA][fF]")))
    paths = [path for path in all_paths if not any(map(_IGNORED_FILE_NAME.search, path.parts))]
    directory_splits = {
        path: next(filter(None, map(parse_split_name, path.parts)), None) for path in paths
    }
    splits = {
        directory / path: directory_splits[path] or find_split_in_name(str(path)) for path in paths
    }
    if not (unassigned_names := [path.name for path, split in splits.items() if not split]):
        return splits
    if any(directory_splits.values()):
        raise GigrError(
            f"{directory} has subdirectories named after splits, and "
            f"{format_list(unassigned_names)} outside them. "
            "Move each ELAN file into train, dev or test."
        )
    return dict.fromkeys(splits)


def _get_stem(path: Path) -> list[str]:
    """Return the name tokens of `path` except its side: train for train.de or train_gloss.txt."""
    tokens = re.findall(r"[^\W_]+", Path(path.name.casefold().removesuffix(".gz")).stem)
    side_indices = {*find_gloss_fields(tokens), *find_text_fields(tokens)}
    return [
        token
        for index, token in enumerate(tokens)
        if index not in side_indices and token not in ("src", "tgt")
    ]


def _log_skipped_files(paths: list[Path], reason: str) -> None:
    if paths:
        names = format_list(path.name for path in paths)
        log.warning(f"{paths[0].parent}: skipped {names}, {reason}")
