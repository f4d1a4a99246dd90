"""Comparison of several systems on one test set, with the first system as the baseline."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from gigr.metrics.mismatches import find_mismatches
from gigr.metrics.scores import Score, SentenceStatistics
from gigr.metrics.significance import MIN_SENTENCES_FOR_P_VALUE, Bootstrap, Statistics
from gigr.metrics.wer import EditStatistics, GlossErrors
from gigr.text.terminal import escape_controls

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class System:
    """The output of one system on a test set.

    Attributes:
        name: The system's label in reports.
        hypotheses: One translation per test sentence.
        settings: For a baseline, a description of the settings that were tuned on dev.
        recognised: The source gloss lines, if they are the output of a sign recogniser.
    """

    name: str
    hypotheses: Sequence[str]
    settings: str | None = None
    recognised: Sequence[str] | None = None


@dataclass(frozen=True)
class Result:
    """The evaluation of one system. Each dictionary is keyed by metric name.

    `intervals` are 95 % confidence intervals. `p_values` is None for the first system, and for
    a test set of fewer than `MIN_SENTENCES_FOR_P_VALUE` sentences.
    `unseen_scores` covers only the pairs that are not in the training data.
    """

    name: str
    settings: str | None
    scores: dict[str, Score]
    intervals: dict[str, tuple[float, float]]
    p_values: dict[str, float] | None
    unseen_scores: dict[str, Score] | None
    gloss_errors: GlossErrors | None = None


@dataclass(frozen=True)
class Comparison:
    """The results of all `systems` on a test set of `sentences` pairs.

    `unseen_sentences` counts the pairs that are not in the training data, or is None if unknown.
    """

    sentences: int
    unseen_sentences: int | None
    systems: list[Result]


def compare(
    systems: Sequence[System],
    references: Sequence[str],
    tokenize: str,
    unseen: Sequence[int] | None = None,
    final_period: bool = False,
    gold: Sequence[str] | None = None,
    lowercase: bool = False,
) -> Comparison:
    """Return the scores, confidence intervals and p-values of `systems`.

    Args:
        systems: The systems to score. Each is tested for significance against the first.
        references: One reference translation per sentence.
        tokenize: The name of a sacreBLEU tokenizer.
        unseen: The indices of the pairs that are not in the training data, to score separately.
        final_period: Whether to append ` .` to each line without final punctuation.
        gold: The gold gloss lines. If given, each system with `recognised` glosses gets a WER.
        lowercase: Whether the scores ignore letter case.
    """
    results: list[Result] = []
    baseline: list[Bootstrap] = []
    has_p_values = len(references) >= MIN_SENTENCES_FOR_P_VALUE
    if len(systems) > 1 and not has_p_values:
        log.info(
            f"No p-values: they require at least {MIN_SENTENCES_FOR_P_VALUE} sentences, and the "
            f"test set has {len(references)}"
        )
    for system in systems:
        statistics = SentenceStatistics(
            system.hypotheses, references, tokenize, final_period, lowercase
        )
        edits = None
        if gold is not None and system.recognised is not None:
            edits = EditStatistics.from_lines(system.recognised, gold)
        if not system.settings:
            for message in find_mismatches(system.hypotheses, references, tokenize, final_period):
                log.warning("%s: %s", escape_controls(system.name), message)
        tables: list[Statistics] = [statistics, edits] if edits else [statistics]
        bootstraps = [Bootstrap(table) for table in tables]
        p_values = unseen_scores = None
        if baseline and has_p_values:
            # WER has a p-value only if both systems have edit statistics.
            p_values = _merge_metrics(
                bootstrap.compute_p_values(baseline_bootstrap)
                for bootstrap, baseline_bootstrap in zip(bootstraps, baseline, strict=False)
            )
        if unseen:
            unseen_scores = _merge_metrics(
                table.select_sentences(unseen).compute_scores() for table in tables
            )
        results.append(
            Result(
                system.name,
                system.settings,
                _merge_metrics(table.compute_scores() for table in tables),
                _merge_metrics(bootstrap.compute_intervals() for bootstrap in bootstraps),
                p_values,
                unseen_scores,
                edits.count_errors() if edits else None,
            )
        )
        baseline = baseline or bootstraps
    return Comparison(len(references), None if unseen is None else len(unseen), results)


def _merge_metrics[T](mappings: Iterable[dict[str, T]]) -> dict[str, T]:
    return {metric: value for mapping in mappings for metric, value in mapping.items()}
