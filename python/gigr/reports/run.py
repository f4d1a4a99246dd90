"""The report of a training run."""

from collections.abc import Mapping, Sequence

from gigr.corpus import Split
from gigr.reports.plots import LinePlot
from gigr.reports.report import Report, Section, format_credits
from gigr.reports.scores import describe_training_overlap, format_signatures, get_score_rows
from gigr.serialization.metadata import Metadata
from gigr.serialization.settings import Settings

_EXAMPLE_COUNT = 8


def describe_tuned_decoding(metadata: Metadata) -> str:
    """Return a description of the decoding parameters in `metadata`, which were tuned on dev."""
    description, weight = f"length penalty {metadata.length_penalty:g}", metadata.rerank_weight
    return f"{description} and reranking weight {weight:g}" if weight else description


def build_run_report(
    metadata: Metadata,
    settings: Settings,
    losses: Mapping[str, Mapping[int, float]],
    dev: Split,
    translations: Sequence[str],
) -> Report:
    """Return the report of the run that has `metadata` and `settings`.

    `losses` is keyed by split and then by step. `translations` are the model's output for `dev`.
    """
    consensus = "consensus, " if settings.consensus else ""
    scores_section = Section(
        "Scores",
        f"With beam {settings.beam}, {consensus}{describe_tuned_decoding(metadata)}. "
        f"{describe_training_overlap(metadata)}",
        ("split", "pairs", *metadata.scores["test"]),
        "ln" + "n" * len(metadata.scores["test"]),
        [
            (name, f"{pair_count:,}", *(f"{score.value:.2f}" for score in scores.values()))
            for name, (pair_count, scores) in get_score_rows(metadata).items()
        ],
        "\n".join(format_signatures(metadata.scores.values())),
    )
    loss_section = Section(
        "Loss",
        "Per target token. The training loss is the mean since the previous point, including any "
        "dropout, noise and R-Drop. The dev loss is computed on a sample, before weight averaging.",
        plots=[LinePlot("step", "loss", losses, ".")],
    )
    examples_section = Section(
        "Examples",
        "Dev sentences at evenly spaced quantiles of length.",
        ("text" if settings.reverse else "glosses", "translation", "reference"),
        "uuu",
        [
            (dev.glosses[index], translations[index], dev.texts[index])
            for index in dev.select_example_indices(_EXAMPLE_COUNT)
        ],
    )
    settings_section = Section("Settings", "In the format of --config.", code=settings.to_toml())
    train_count = metadata.pairs["train"]
    training_data = (
        f"{train_count:,} pairs"
        if train_count
        else f"{metadata.rule_glossed:,} rule-glossed sentences"
    )
    return Report(
        f"A model trained on {training_data} of {metadata.corpus}",
        format_credits(metadata.citation, metadata.licence, metadata.caveat),
        [scores_section, loss_section, examples_section, settings_section],
    )
