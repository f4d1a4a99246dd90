"""The report of a study that trains models."""

from collections.abc import Iterator

import tomlkit

from gigr.corpus import Corpus
from gigr.experiments.study_results import (
    ScoreSummary,
    StudyResults,
    VariantResults,
)
from gigr.metrics.significance import MIN_SENTENCES_FOR_P_VALUE
from gigr.reports.plots import DotPlot
from gigr.reports.report import Report, Section, format_credits

_SIGNIFICANCE_LEVEL = 0.05
_METHOD_DESCRIPTION = (
    "Scores are the mean ± the standard deviation over seeds. Δ is the difference from the full "
    "model, the first row. p is from a two-sided paired bootstrap over sentences that accounts "
    "for the variance over seeds, and is not corrected for multiple comparisons."
)


def build_study_report(study_name: str, corpus: Corpus, results: StudyResults) -> Report:
    """Return the report of the `results` of the study `study_name` on `corpus`."""
    settings = results.settings
    seeds = ", ".join(map(str, results.seeds))
    setup = (
        f"The full model: preset {results.preset}, encoder {settings['encoder']}, "
        f"scheme {settings['scheme']}, {settings['max_steps']:,} steps. Seeds: {seeds}."
    )
    if results.folds > 1:
        setup += f" Each pair is tested once, in one of {results.folds} folds."
    preamble = [results.question, setup, _METHOD_DESCRIPTION]
    preamble += format_credits(corpus.citation, corpus.licence, corpus.caveat)
    findings = [*_generate_warnings(results), *_describe_significant_differences(results)]
    sections = list(_generate_sections(results))
    return Report(f"{study_name} on {corpus.name}", preamble, sections, findings)


def _generate_warnings(results: StudyResults) -> Iterator[str]:
    if (step_count := results.settings["max_steps"]) < results.preset_steps:
        yield (
            f"The runs were shortened to {step_count:,} of the preset's {results.preset_steps:,} "
            "steps, which favours the variants that converge early."
        )
    if len(results.seeds) == 1:
        yield "With one seed, p accounts for test set variance, but not for seed variance."
    for variant in results.variants:
        if variant.idle_seeds == results.seeds:
            yield f"{variant.name}: changes nothing for this model and corpus; not trained."
        elif seeds := ", ".join(map(str, variant.idle_seeds)):
            yield f"{variant.name}: changes nothing with seed {seeds}; the full model is reused."


def _describe_significant_differences(results: StudyResults) -> list[str]:
    full_model, *variants = _get_trained_variants(results)
    descriptions = [
        f"{variant.name}: {_format_delta(variant, full_model, group)} BLEU-4 against "
        f"{full_model.name}, {group} ({results.groups[group]:,}; "
        f"p = {scores.p_values['BLEU-4']:.3f})."
        for variant in variants
        for group, scores in variant.test.items()
        if scores.p_values and scores.p_values["BLEU-4"] < _SIGNIFICANCE_LEVEL
    ]
    if variants and not descriptions:
        return [
            f"No difference in test BLEU-4 is significant at p < {_SIGNIFICANCE_LEVEL}. "
            "That does not show that there is none."
        ]
    return descriptions


def _generate_sections(results: StudyResults) -> Iterator[Section]:
    variants = _get_trained_variants(results)
    for group, sentence_count in results.groups.items():
        title = f"Test, {group}"
        if sentence_count:
            yield _build_score_section(title, variants, group, sentence_count)
        else:
            yield Section(title, "None.")
    rows = [(variant.name, _format_summary(variant.dev_bleu)) for variant in variants]
    yield Section("Dev", "Select a variant by dev, not by test.", ("", "BLEU-4"), "ln", rows)
    if rows := [
        (variant.name, f"{variant.latency_ms:.2f}") for variant in variants if variant.latency_ms
    ]:
        note = "Of the first run, from gloss line to text in batches of 32: the median of 5 passes."
        yield Section("Latency", note, ("", "ms per sentence"), "ln", rows)
    if rule_rows := [
        (variant.name, str(seed), ", ".join(rules))
        for variant in results.variants
        for seed, rules in zip(results.seeds, variant.rules_off, strict=True)
        if rules != variants[0].rules_off[0]
    ]:
        note = "They are sampled per seed."
        yield Section("Disabled rules", note, ("", "seed", "rules"), "lnu", rule_rows)
    for index, (glosses, reference) in enumerate(results.examples):
        rows = [("glosses", glosses), ("reference", reference)]
        rows += [(variant.name, variant.examples[index]) for variant in variants]
        note = "" if index else "Test sentences at evenly spaced length ranks, from the first seed."
        yield Section(f"Example {index + 1}", note, ("", ""), "lu", rows)
    signatures = (
        f"{metric:<7}  {results.signatures[metric]}" for metric in ("BLEU-4", "chrF++", "ROUGE-L")
    )
    yield Section("Signatures", "How each score was computed.", code="\n".join(signatures))
    yield Section(
        "Settings", "Of the full model's first run.", code=tomlkit.dumps(results.settings)
    )


def _build_score_section(
    title: str, variants: list[VariantResults], group: str, sentence_count: int
) -> Section:
    rows, full_model = [], variants[0]
    for variant in variants:
        row, group_scores = [variant.name], variant.test[group]
        for metric in ("BLEU-4", "chrF++"):
            row += [
                _format_summary(group_scores.scores[metric]),
                "" if variant is full_model else _format_delta(variant, full_model, group, metric),
                f"{group_scores.p_values[metric]:.3f}" if group_scores.p_values else "",
            ]
        rows.append([*row, _format_summary(group_scores.scores["ROUGE-L"])])
    bleu_values = {
        variant.name: variant.test[group].scores["BLEU-4"].values for variant in variants
    }
    note = f"Sentences: {sentence_count:,}."
    if sentence_count < MIN_SENTENCES_FOR_P_VALUE:
        note += " That is too few for a p-value."
    return Section(
        title,
        note,
        ("", "BLEU-4", "Δ", "p", "chrF++", "Δ", "p", "ROUGE-L"),
        "lnnnnnnn",
        rows,
        plots=[DotPlot("test BLEU-4: a dot for each seed, and a bar for their mean", bleu_values)],
    )


def _get_trained_variants(results: StudyResults) -> list[VariantResults]:
    return [variant for variant in results.variants if variant.idle_seeds != results.seeds]


def _format_delta(
    variant: VariantResults, full_model: VariantResults, group: str, metric: str = "BLEU-4"
) -> str:
    variant_mean = variant.test[group].scores[metric].mean
    full_model_mean = full_model.test[group].scores[metric].mean
    return f"{variant_mean - full_model_mean:+.2f}"


def _format_summary(summary: ScoreSummary) -> str:
    deviation = "" if summary.deviation is None else f" ±{summary.deviation:.2f}"
    return f"{summary.mean:.2f}{deviation}"
