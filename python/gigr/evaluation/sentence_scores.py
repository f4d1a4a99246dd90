"""The per-sentence scores that `--sentences` writes for error analysis."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.metrics.comparison import System
from gigr.metrics.scores import SentenceStatistics
from gigr.text.atomic_write import atomic_write
from gigr.text.spreadsheets import format_csv

_SORT_METRIC = "chrF++"  # The least noisy metric at sentence level.
_METRICS = (_SORT_METRIC, "BLEU-4", "ROUGE-L")
_COLUMNS = ("line", "system", *_METRICS, "source", "reference", "translation")
_BOM = "\ufeff"  # Excel requires a byte-order mark to detect UTF-8.


class ScoredSentence(NamedTuple):
    """One system's translation of one line, with its scores. `line_number` starts at 1."""

    line_number: int
    system_name: str
    scores: dict[str, float]
    source: str | None
    reference: str
    translation: str


def rank_sentences(
    systems: Sequence[System],
    references: Sequence[str],
    tokenize: str,
    sources: Sequence[str] | None = None,
    final_period: bool = False,
    lowercase: bool = False,
) -> Iterator[ScoredSentence]:
    """Yield the translations of all `systems`, grouped by line, by the first's ascending chrF++.

    `sources` are reported for each system without `recognised` glosses. `references`, `tokenize`,
    `final_period` and `lowercase` are as in `score`.
    """
    scores_by_system = [
        SentenceStatistics(
            system.hypotheses, references, tokenize, final_period, lowercase
        ).compute_sentence_scores()
        for system in systems
    ]
    sorted_indices = sorted(
        range(len(references)), key=lambda index: scores_by_system[0][index][_SORT_METRIC]
    )
    for index in sorted_indices:
        for system, scores in zip(systems, scores_by_system, strict=True):
            source_lines = system.recognised or sources
            source = None if source_lines is None else source_lines[index]
            reference, hypothesis = references[index], system.hypotheses[index]
            yield ScoredSentence(
                index + 1, system.name, scores[index], source, reference, hypothesis
            )


def validate_output_path(path: Path) -> None:
    """Raise `GigrError` unless `--sentences` may write to `path`.

    Corpora have the same extensions, so only previous `--sentences` output may be overwritten.
    """
    if path.suffix.lower() not in (".csv", ".jsonl"):
        raise GigrError(f"--sentences must be a path that ends in .csv or .jsonl, got {path}")
    if not path.parent.is_dir():
        raise GigrError(f"{path}: the directory {path.parent} does not exist")
    if path.is_file() and not _is_scores_file(path):
        raise GigrError(f"{path} exists, and --sentences did not write it: pass another path")


def _is_scores_file(path: Path) -> bool:
    with path.open("rb") as file:
        first_line = file.readline(4096)
    return not first_line or all(
        column.encode() in first_line for column in ("line", "system", *_METRICS)
    )


def write_sentence_scores(path: Path, sentences: Iterable[ScoredSentence]) -> None:
    """Write `sentences` to `path`, as CSV or JSON Lines according to its extension."""
    rows = (
        (line_number, system_name, *(round(scores[metric], 2) for metric in _METRICS), *texts)
        for line_number, system_name, scores, *texts in sentences
    )
    is_csv = path.suffix.lower() == ".csv"
    text = _BOM + format_csv([_COLUMNS, *rows]) if is_csv else _format_json_lines(rows)
    with atomic_write(path, _is_scores_file) as file:
        # A system name can be a file name, which may contain surrogate escapes.
        file.write(text.encode(errors="backslashreplace"))


def _format_json_lines(rows: Iterable[tuple]) -> str:
    records = (dict(zip(_COLUMNS, row, strict=True)) for row in rows)
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
