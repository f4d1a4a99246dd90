"""The results of a study: each variant's scores over seeds, compared with the full model's.

The field names of these dataclasses are the keys of the study's JSON file.
"""

import timeit
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean, median, stdev
from typing import Any, Self

import tomlkit

from gigr.corpus import Corpus, Split
from gigr.experiments.runs import ExperimentConfig, Run, Variant
from gigr.experiments.studies import Study
from gigr.metrics.scores import METRICS, Score, SentenceStatistics
from gigr.metrics.significance import MIN_SENTENCES_FOR_P_VALUE, Bootstrap
from gigr.parsing import Scheme, parse_batch
from gigr.text.length_limit import blank_long_lines
from gigr.translation.translator import load

_ALL_SENTENCES_GROUP, _COMPOUND_GROUP = "all sentences", "with a compound"
_EXAMPLE_COUNT = 6
_LATENCY_SAMPLE_SIZE = 256


@dataclass(frozen=True)
class ScoreSummary:
    """The `mean` and standard `deviation` of one score's `values` over seeds."""

    mean: float
    deviation: float | None  # None for a single seed.
    values: list[float]

    @classmethod
    def from_values(cls, values: list[float]) -> Self:
        """Return the summary of `values`, which has one score per seed."""
        return cls(fmean(values), stdev(values) if len(values) > 1 else None, values)


@dataclass(frozen=True)
class GroupScores:
    """The `scores` and `p_values` of one variant on one group of sentences, by metric name."""

    scores: dict[str, ScoreSummary]
    p_values: dict[str, float] | None  # None for the full model and for small groups.


@dataclass(frozen=True)
class VariantResults:
    """The results of one variant. `runs` and `rules_off` are by seed, and `test` is by group."""

    name: str
    runs: list[list[str]]
    idle_seeds: list[int]  # The seeds for which it has no effect and reuses the full model's runs.
    rules_off: list[list[str]]
    dev_bleu: ScoreSummary
    test: dict[str, GroupScores]
    examples: list[str]
    latency_ms: float | None


@dataclass(frozen=True)
class StudyResults:
    """The results of all `variants`, the full model first. `groups` has the sentence counts."""

    question: str
    corpus: str
    preset: str
    preset_steps: int
    seeds: list[int]
    folds: int
    settings: dict[str, Any]
    signatures: dict[str, str]
    groups: dict[str, int]
    examples: list[tuple[str, str]]
    variants: list[VariantResults]


def compute_study_results(
    study: Study, config: ExperimentConfig, variants: Sequence[Variant], device: str
) -> StudyResults:
    """Return the results of the trained `variants` of `study`. Latency is measured on `device`.

    If `config` has several folds, a seed's score is computed on their concatenated translations.
    """
    first_run = variants[0].runs[0][0]
    settings, scheme = first_run.settings, first_run.scheme
    test = Split(
        [line for fold in config.folds for line in fold.test.glosses],
        [text for fold in config.folds for text in fold.test.texts],
    )
    group_sentences = partial(_group_by_structure, config.folds, scheme)
    groups = (
        group_sentences()
        if study.groups_by_structure
        else {_ALL_SENTENCES_GROUP: list(range(len(test)))}
    )
    example_indices = (
        _select_examples(test, group_sentences()[_COMPOUND_GROUP]) if study.shows_examples else []
    )
    variant_results, baselines = [], dict[str, Bootstrap]()
    for variant in variants:
        hypotheses_by_seed = [
            [text for run in fold_runs for text in run.read_translations()]
            for fold_runs in variant.runs
        ]
        statistics_by_seed = [
            SentenceStatistics(hypotheses, test.texts, settings.tokenize)
            for hypotheses in hypotheses_by_seed
        ]
        scores_by_group = {}
        for group, indices in groups.items():
            if indices:
                subsets = [
                    statistics.select_sentences(indices) for statistics in statistics_by_seed
                ]
                bootstrap = Bootstrap(*subsets)
                p_values = None
                if not variant.is_full_model and len(indices) >= MIN_SENTENCES_FOR_P_VALUE:
                    p_values = bootstrap.compute_p_values(baselines[group])
                baselines.setdefault(group, bootstrap)
                summaries = _summarize_scores([subset.compute_scores() for subset in subsets])
                scores_by_group[group] = GroupScores(summaries, p_values)
        reused_seeds = [
            seed
            for seed, runs, full_model_runs in zip(
                config.seeds, variant.runs, variants[0].runs, strict=True
            )
            if runs == full_model_runs and not variant.is_full_model
        ]
        dev_bleu_by_seed = [fmean(map(_load_dev_bleu, fold_runs)) for fold_runs in variant.runs]
        variant_results.append(
            VariantResults(
                variant.name,
                [[run.directory.name for run in fold_runs] for fold_runs in variant.runs],
                reused_seeds,
                list(map(_get_disabled_rules, variant.schemes)),
                ScoreSummary.from_values(dev_bleu_by_seed),
                scores_by_group,
                [hypotheses_by_seed[0][index] for index in example_indices],
                _measure_latency(variant.runs[0][0], device) if study.measures_latency else None,
            )
        )
    return StudyResults(
        study.question,
        first_run.corpus.name,
        config.preset,
        config.preset_steps,
        list(config.seeds),
        len(config.folds),
        settings.model_dump(mode="json", exclude_none=True) | {"scheme": scheme.name},
        {name: score.signature for name, score in statistics_by_seed[0].compute_scores().items()},
        {group: len(indices) for group, indices in groups.items()},
        [(test.glosses[index], test.texts[index]) for index in example_indices],
        variant_results,
    )


def _group_by_structure(folds: Sequence[Corpus], scheme: Scheme) -> dict[str, list[int]]:
    """Return each group's indices into the concatenated test splits of `folds`.

    A compound is unseen if the training split of its fold does not contain it.
    """
    has_compound, has_unseen_compound = [], []
    for fold in folds:
        training_glosses = set(map(str.casefold, parse_batch(fold.train.glosses, scheme).glosses))
        for sentence in parse_batch(fold.test.glosses, scheme):
            compounds = {graph.gloss.casefold() for graph in sentence if len(graph.nodes) > 1}
            has_compound.append(bool(compounds))
            has_unseen_compound.append(bool(compounds - training_glosses))
    indices = range(len(has_compound))
    return {
        _COMPOUND_GROUP: [index for index in indices if has_compound[index]],
        "with an unseen compound": [index for index in indices if has_unseen_compound[index]],
        "with no compound": [index for index in indices if not has_compound[index]],
    }


def _select_examples(test: Split, compound_indices: Sequence[int]) -> list[int]:
    """Return indices into `test`, selected by length and independently of the translations.

    `compound_indices` are preferred, because the encoders differ only on compounds.
    """
    candidates = compound_indices or range(len(test))
    selected_indices = test.take(candidates).select_example_indices(_EXAMPLE_COUNT)
    return [candidates[index] for index in selected_indices]


def _summarize_scores(scores_by_seed: Sequence[dict[str, Score]]) -> dict[str, ScoreSummary]:
    return {
        metric: ScoreSummary.from_values([scores[metric].value for scores in scores_by_seed])
        for metric in METRICS
    }


def _load_dev_bleu(run: Run) -> float:
    return run.load_metadata().scores["dev"]["BLEU-4"].value


def _get_disabled_rules(scheme: Scheme) -> list[str]:
    return tomlkit.parse(scheme.to_toml()).unwrap().get("without_rules", [])


def _measure_latency(run: Run, device: str) -> float:
    """Return the milliseconds per line of the model of `run` on `device`, at batch size 32."""
    translator, test = load(run.directory, device), run.corpus.test
    distinct_lines = list(dict.fromkeys(test.sample(_LATENCY_SAMPLE_SIZE).glosses))
    lines = blank_long_lines(distinct_lines, "timing")
    # The first pass is a warm-up.
    seconds = timeit.repeat(lambda: translator.translate(lines), number=1, repeat=6)[1:]
    return 1000 * median(seconds) / len(lines)
