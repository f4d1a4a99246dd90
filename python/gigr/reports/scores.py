"""Formatting and printing of score tables."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from typing import Literal

from gigr.metrics.comparison import Comparison, Result
from gigr.metrics.scores import Score
from gigr.metrics.wer import GlossErrors
from gigr.reports.printers import PRINTERS
from gigr.serialization.metadata import Metadata
from gigr.text.spreadsheets import format_csv

log = logging.getLogger(__name__)

Format = Literal["text", "markdown", "latex", "csv"]


def print_scores(rows: Mapping[str, Mapping[str, Score]]) -> None:
    """Print `rows`, which maps a split or system name to its scores, and then the signatures."""
    PRINTERS["text"].print_table(
        _build_grid([(name, _format_scores(scores)) for name, scores in rows.items()])
    )
    print(*format_signatures(rows.values()), sep="\n")


def get_score_rows(metadata: Metadata) -> dict[str, tuple[int, Mapping[str, Score]]]:
    """Return the pair count and scores in `metadata` for each split, and for its unseen pairs."""
    rows = {}
    for name, scores in metadata.scores.items():
        rows[name] = metadata.pairs[name], scores
        if name in metadata.unseen_scores:
            rows[f"{name}, unseen"] = (
                metadata.pairs[name] - (metadata.training_overlap[name] or 0),
                metadata.unseen_scores[name],
            )
    return rows


def describe_training_overlap(metadata: Metadata) -> str:
    """Return a sentence on how many dev and test pairs in `metadata` also occur in training."""
    if None in metadata.training_overlap.values():
        return "It is unknown how many dev and test pairs occur in training."
    phrases = [
        f"{count:,} of {metadata.pairs[name]:,} {name} pairs"
        for name, count in metadata.training_overlap.items()
    ]
    return f"{' and '.join(phrases)} occur in training." if phrases else ""


def print_comparison(comparison: Comparison, format: Format = "text") -> None:
    """Print `comparison` in `format`: scores, intervals, p-values, and scores on unseen pairs."""
    systems, unseen_count = comparison.systems, comparison.unseen_sentences
    signatures = format_signatures(system.scores for system in systems)
    if format == "csv":
        rows = [(system.name, _build_csv_row(system, comparison)) for system in systems]
        print(format_csv(_build_grid(rows, "system"), newline="\n"), end="")
        log.info("\n".join(signatures))
        return
    printer = PRINTERS[format]
    printer.print_line(
        f"Scores ± half the 95 % confidence interval (sentences: {comparison.sentences:,})"
    )
    printer.print_table(
        _build_grid([(system.name, _format_intervals(system)) for system in systems])
    )
    if error_rows := [
        (system.name, _format_gloss_errors(system.gloss_errors))
        for system in systems
        if system.gloss_errors
    ]:
        printer.print_line("Errors in the recognised glosses")
        printer.print_table(_build_grid(error_rows))
    if p_value_rows := [
        (system.name, _format_p_values(system.p_values)) for system in systems if system.p_values
    ]:
        printer.print_line(
            f"p-values of the difference from {systems[0].name}, by paired bootstrap"
        )
        printer.print_table(_build_grid(p_value_rows))
    if unseen_count == comparison.sentences:
        printer.print_line("None of these pairs occurs in training.")
        printer.print_blank_line()
    elif unseen_count == 0:
        printer.print_line("All of these pairs occur in training.")
        printer.print_blank_line()
    elif unseen_count:
        printer.print_line(
            f"{comparison.sentences - unseen_count:,} of these pairs occur in training."
        )
        printer.print_line(
            f"Scores on the pairs that do not occur in training (sentences: {unseen_count:,})"
        )
        unseen_rows = [
            (system.name, _format_scores(system.unseen_scores))
            for system in systems
            if system.unseen_scores
        ]
        printer.print_table(_build_grid(unseen_rows))
    if settings_lines := [
        f"{system.name}: {system.settings}" for system in systems if system.settings
    ]:
        printer.print_line("Settings chosen on dev")
        printer.print_block(settings_lines)
        printer.print_blank_line()
    printer.print_block(signatures)


def format_signatures(rows: Iterable[Mapping[str, Score]]) -> list[str]:
    """Return one line per distinct metric signature in `rows`."""
    lines = (
        f"{metric.partition('-')[0]:<6}  {score.signature}"
        for scores in rows
        for metric, score in scores.items()
    )
    return list(dict.fromkeys(lines))


def _format_scores(scores: Mapping[str, Score]) -> dict[str, str]:
    return {metric: f"{score.value:.2f}" for metric, score in scores.items()}


def _format_intervals(system: Result) -> dict[str, str]:
    return {
        metric: f"{system.scores[metric].value:.2f} ±{(high - low) / 2:.2f}"
        for metric, (low, high) in system.intervals.items()
    }


def _format_p_values(p_values: Mapping[str, float]) -> dict[str, str]:
    return {metric: f"{p_value:.3f}" for metric, p_value in p_values.items()}


def _format_gloss_errors(errors: GlossErrors) -> dict[str, str]:
    counts = asdict(errors)
    gold_count = counts.pop("gold_glosses")
    cells = {
        error_type: f"{count:,} ({100 * count / max(gold_count, 1):.2f} %)"
        for error_type, count in counts.items()
    }
    return cells | {"gold glosses": f"{gold_count:,}"}


def _build_csv_row(system: Result, comparison: Comparison) -> dict[str, float]:
    """Return all values of `system` in `comparison` as one flat row, keyed by column name."""
    row = {metric: round(score.value, 2) for metric, score in system.scores.items()}
    if system.gloss_errors:
        row |= {
            name.replace("_", " "): count for name, count in asdict(system.gloss_errors).items()
        }
    row["sentences"] = comparison.sentences
    for metric, (low, high) in system.intervals.items():
        row |= {f"{metric} low": round(low, 2), f"{metric} high": round(high, 2)}
    if comparison.unseen_sentences is not None:
        row["unseen sentences"] = comparison.unseen_sentences
    for metric, score in (system.unseen_scores or {}).items():
        row[f"{metric} unseen"] = round(score.value, 2)
    return row | {
        f"{metric} p": round(p_value, 3) for metric, p_value in (system.p_values or {}).items()
    }


def _build_grid[T](
    rows: Sequence[tuple[str, Mapping[str, T]]], name_header: str = ""
) -> list[list[T | str]]:
    """Return a header row followed by `rows`, with an empty string for each missing value."""
    columns = list(dict.fromkeys(column for _, row in rows for column in row))
    return [
        [name_header, *columns],
        *([name, *(row.get(column, "") for column in columns)] for name, row in rows),
    ]
