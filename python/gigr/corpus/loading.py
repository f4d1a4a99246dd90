"""Loading of a corpus from any value that `--data` accepts."""

import logging
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from gigr.corpus.data import Corpus, Split
from gigr.corpus.datasets import BUNDLED_CORPUS, CORPORA
from gigr.corpus.splits import make_folds, make_splits
from gigr.errors import GigrError
from gigr.readers.corpus import read_corpus_directory, read_corpus_file
from gigr.readers.data_frames import read_objects
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import SPLITS, Pair, clean_pairs
from gigr.text.cleaning import clean_glosses, clean_text, find_separator, strip_frame_numbers
from gigr.text.gc_utils import pause_gc

log = logging.getLogger(__name__)

_DEFAULT_OPTIONS = ReadOptions()


def load_corpus(data: Any = None, options: ReadOptions = _DEFAULT_OPTIONS) -> Corpus:
    """Read `data` with `options`, and return a corpus with three non-empty splits.

    `data` is a corpus name, a file, a directory, (gloss line, text) pairs, a data frame or a
    loaded `Corpus`. None selects the bundled corpus.
    """
    if isinstance(data, Corpus):
        _reject_read_options(options)
        return require_all_splits(data, options)
    return require_all_splits(split_corpus(*read_corpus(data, options), options), options)


def load_folds(data: Any, count: int, options: ReadOptions = _DEFAULT_OPTIONS) -> list[Corpus]:
    """Read `data` with `options`, and return `count` cross-validation folds.

    Each pair is in the test split of exactly one fold.
    """
    if count < 2:
        raise GigrError(f"--folds must be at least 2, not {count}")
    corpus, pairs = read_corpus(data, options)
    assignments = list(zip(pairs, make_folds(pairs, count, options.split_by), strict=True))
    pairs_by_fold = (
        [pair._replace(split="test" if fold == held_out else "train") for pair, fold in assignments]
        for held_out in range(count)
    )
    return [
        require_all_splits(split_corpus(corpus, fold_pairs, options), options)
        for fold_pairs in pairs_by_fold
    ]


def require_all_splits(corpus: Corpus, options: ReadOptions) -> Corpus:
    """Return `corpus`, or raise `GigrError` if a split is empty. `options` are its read options."""
    if not corpus.train:
        raise GigrError(f"{corpus.name} has no training pairs")
    if not (corpus.dev and corpus.test):
        units = f"values of {options.split_by!r}" if options.split_by else "distinct pairs"
        raise GigrError(f"{corpus.name} has too few {units} for train, dev and test splits")
    return corpus


@pause_gc()  # Cycle detection over the rows makes reading time superlinear.
def read_corpus(data: Any, options: ReadOptions = _DEFAULT_OPTIONS) -> tuple[Corpus, list[Pair]]:
    """Read `data` with `options`. Return a corpus with empty splits, and its pairs in order."""
    data = BUNDLED_CORPUS if data is None else data
    empty_splits = Split([], []), Split([], []), Split([], [])
    if isinstance(data, Corpus):
        _reject_read_options(options)
        train, dev, test = empty_splits
        return replace(data, train=train, dev=dev, test=test), _list_pairs(data)
    if isinstance(data, str) and data in CORPORA:
        if options.gloss_field or options.text_field or options.split_by or options.gloss_separator:
            raise GigrError(
                f"{data} has fixed fields and splits: --gloss-field, --text-field, --split-by "
                "and --gloss-separator require a path"
            )
        entry = CORPORA[data]
        corpus = Corpus(
            data, *empty_splits, entry.tokenize, None, entry.caveat, entry.licence, entry.citation
        )
        return replace(corpus, generated_splits=entry.generated_splits), entry.load_pairs()
    if isinstance(data, str | os.PathLike):
        path = Path(data).expanduser()
        if data == "" or not path.exists():
            raise GigrError(
                f"{data}: no such file or directory, and not one of the named corpora: "
                f"{', '.join(CORPORA)}"
            )
        pairs = (
            read_corpus_directory(path, options)
            if path.is_dir()
            else read_corpus_file(path, options)
        )
        corpus, source = Corpus(path.resolve().name, *empty_splits), str(path)
    else:
        pairs = read_objects(data, options)
        corpus, source = Corpus("pairs", *empty_splits), "the data"
    normalized_pairs, separator = _normalize_separators(source, pairs, options.gloss_separator)
    corpus = replace(corpus, frame_numbers=normalized_pairs is not pairs and not separator)
    if not normalized_pairs:
        raise GigrError(f"{source} is empty: it contains no pair of glosses and text")
    return replace(corpus, gloss_separator=separator), normalized_pairs


def _reject_read_options(options: ReadOptions) -> None:
    if options.gloss_field or options.text_field or options.split_by or options.gloss_separator:
        raise GigrError(
            "`data` is a loaded corpus: pass gloss_field, text_field, split_by and gloss_separator "
            "to load_corpus instead"
        )


def _list_pairs(corpus: Corpus) -> list[Pair]:
    return [
        Pair(gloss, split.texts[index], name, id=split.ids[index] if split.ids else None)
        for name, split in corpus.splits.items()
        for index, gloss in enumerate(split.glosses)
    ]


def _normalize_separators(
    source: str, pairs: list[Pair], requested_separator: str | None
) -> tuple[list[Pair], str | None]:
    """Return `pairs` with space-separated glosses, and the separator that was replaced."""
    lines = [pair.gloss for pair in pairs]
    if requested_separator is None and (stripped_lines := strip_frame_numbers(lines)):
        example = lines[0].partition(" ")[0]
        log.info(f"{source}: removed the frame numbers after each gloss, as in {example!r}")
        return [
            pair._replace(gloss=line) for pair, line in zip(pairs, stripped_lines, strict=True)
        ], None
    separator = (
        find_separator(lines)
        if requested_separator is None
        else clean_text(requested_separator) or None
    )
    if separator:
        log.info(f"{source}: reading {separator!r} as the gloss separator")
        normalized_pairs = (
            pair._replace(gloss=clean_glosses(pair.gloss, separator)) for pair in pairs
        )
        pairs = clean_pairs(source, "pair", enumerate(normalized_pairs, 1), requires_text=False)
    return pairs, separator


def split_corpus(corpus: Corpus, pairs: list[Pair], options: ReadOptions) -> Corpus:
    """Return `corpus` with `pairs` assigned to its splits, grouped by `options.split_by`.

    If there are too few pairs, dev and test are empty.
    """
    splits = make_splits(pairs, options.split_by)
    predefined_names = {pair.split for pair in pairs}
    generated_names = (
        name
        for name in SPLITS[1:]
        if splits[name] and (name not in predefined_names or len(predefined_names) < 2)
    )
    corpus = replace(corpus, generated_splits=corpus.generated_splits or tuple(generated_names))
    return replace(corpus, train=splits["train"], dev=splits["dev"], test=splits["test"])
