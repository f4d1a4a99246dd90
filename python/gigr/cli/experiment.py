"""`gigr experiment`."""

from functools import partial
from pathlib import Path
from typing import Literal

from gigr.cli.options import ReadOptionGroup, TrainingOptions
from gigr.corpus import load_corpus, load_folds
from gigr.errors import GigrError
from gigr.experiments.studies import STUDIES
from gigr.training.config.auxiliary_inputs import AuxiliaryInputs
from gigr.training.config.presets import resolve_settings

STUDY_NAMES = ("coverage", *STUDIES, "all")

_MAX_SEEDS = 100
_DEFAULT_TRAINING_OPTIONS, _DEFAULT_READ_OPTIONS = TrainingOptions(), ReadOptionGroup()


def experiment(
    name: Literal[STUDY_NAMES],  # type: ignore[valid-type]
    /,
    *,
    seeds: int = 3,
    folds: int | None = None,
    init: Path | None = None,
    options: TrainingOptions = _DEFAULT_TRAINING_OPTIONS,
    read_options: ReadOptionGroup = _DEFAULT_READ_OPTIONS,
) -> None:
    """Run one of the paper's studies with several seeds. Studies reuse completed runs.

    Each study writes NAME.html and NAME.json to `--out`. Its variants are compared with the full
    model, which is the model that `gigr train` would train with the same options.

    Parameters
    ----------
    name
        The study, or `all`.
    seeds
        The number of seeds per variant, consecutive from `--seed`.
    folds
        Merge the splits, and cross-validate with this number of folds.
    init
        A model directory to fine-tune, or everyday-en. A variant with another architecture is
        trained from scratch, and so is a second full model to compare it with.
    """
    if not 1 <= seeds <= _MAX_SEEDS:
        raise GigrError(f"--seeds must be from 1 to {_MAX_SEEDS}, not {seeds}")
    data, preset = options.data, options.preset
    corpora = (
        [load_corpus(data, read_options)]
        if folds is None
        else load_folds(data, folds, read_options)
    )
    auxiliary_inputs = AuxiliaryInputs.load(corpora[0], init)
    resolve_variant = partial(
        resolve_settings, corpora[0], preset, options.config, **options.setting_overrides
    )
    base_settings = resolve_variant(auxiliary_inputs=auxiliary_inputs)
    if base_settings.reverse:
        raise GigrError("the studies compare gloss encoders: omit the setting `reverse`")
    resolve_variant = partial(
        resolve_variant, scheme=base_settings.scheme, tokenize=base_settings.tokenize
    )

    # torch is slow to import, so the arguments are validated first.
    from gigr.experiments.runner import run_studies
    from gigr.experiments.runs import ExperimentConfig
    from gigr.training.fit import get_default_output_directory

    output_directory = options.out or Path(f"{get_default_output_directory(corpora[0])}-studies")
    seed_range = range(base_settings.seed, base_settings.seed + seeds)
    config = ExperimentConfig(
        corpora, resolve_variant, seed_range, output_directory, preset, auxiliary_inputs
    )
    names = STUDY_NAMES[:-1] if name == "all" else [name]
    for report in run_studies(names, config, options.overwrite, options.device, options.kernel):
        report.print()
        print()
