"""Expansion of a study's variants into training runs."""

import hashlib
import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from gigr.corpus import Corpus
from gigr.evaluation.files import References, read_hypotheses
from gigr.experiments.studies import Study
from gigr.parsing import SCHEMES, Scheme, load_scheme, parse_batch
from gigr.serialization.metadata import Metadata
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import SCHEME_FILE, Settings
from gigr.training.config.auxiliary_inputs import NO_AUXILIARY_INPUTS, AuxiliaryInputs
from gigr.training.config.presets import resolve_settings
from gigr.training.run import train_model
from gigr.training.stages.output import TRANSLATIONS_FILE, OutputDirectory

_SCRATCH_SUFFIX = ", from scratch"


@dataclass(frozen=True)
class Run:
    """One training run. The name of `directory` hashes all inputs, so that studies can share it."""

    directory: Path
    corpus: Corpus = field(compare=False)
    settings: Settings = field(compare=False)
    scheme: Scheme = field(compare=False)  # Overrides `settings.scheme`.
    auxiliary_inputs: AuxiliaryInputs = field(default=NO_AUXILIARY_INPUTS, compare=False)

    @property
    def is_finished(self) -> bool:
        """Whether `directory` contains a finished model and its test translations."""
        return (
            OutputDirectory(self.directory).is_finished
            and (self.directory / TRANSLATIONS_FILE).exists()
        )

    def train_model(self, device: str, kernel: str) -> None:
        """Resume or restart training on `device` with `kernel`.

        Overwriting is safe, because the directory name is specific to this run.
        """
        with TemporaryDirectory() as temporary_directory:
            scheme = self.settings.scheme
            if scheme not in SCHEMES or load_scheme(scheme) != self.scheme:
                scheme = str(Path(temporary_directory, SCHEME_FILE))
                Path(scheme).write_text(self.scheme.to_toml(), encoding="utf-8")
            settings = self.settings.model_copy(update={"scheme": scheme})
            train_model(
                self.corpus,
                settings,
                self.directory,
                overwrite=True,
                device=device,
                kernel=kernel,
                auxiliary_inputs=self.auxiliary_inputs,
            )

    def load_metadata(self) -> Metadata:
        """Return the `Metadata` of the trained model in `directory`."""
        return Model.load_without_weights(self.directory).metadata

    def read_translations(self) -> list[str]:
        """Return the test split's translations from `directory`, one per sentence."""
        path = self.directory / TRANSLATIONS_FILE
        return read_hypotheses(path, "utf-8", References("the test set", self.corpus.test.texts))


@dataclass(frozen=True)
class Variant:
    """One variant of a study. For a seed where it has no effect, it has the full model's runs."""

    name: str
    is_full_model: bool
    runs: list[list[Run]] = field(default_factory=list)  # [seed][fold]
    schemes: list[Scheme] = field(default_factory=list)  # By seed, even where runs are reused.


@dataclass(frozen=True)
class ExperimentConfig:
    """The inputs that all studies share.

    `folds` has one corpus per cross-validation fold. `resolve_settings` returns the full model's
    settings, with its keyword arguments as overrides. `auxiliary_inputs` has the model of `--init`.
    """

    folds: Sequence[Corpus]
    resolve_settings: Callable[..., Settings]
    seeds: Sequence[int]
    output_directory: Path
    preset: str
    auxiliary_inputs: AuxiliaryInputs = NO_AUXILIARY_INPUTS

    @property
    def preset_steps(self) -> int:
        """The preset's number of training steps, ignoring user overrides."""
        settings = self.resolve_settings(auxiliary_inputs=self.auxiliary_inputs)
        return resolve_settings(
            self.folds[0],
            self.preset,
            None,
            self.auxiliary_inputs,
            scheme=settings.scheme,
            backbone=settings.backbone,
        ).max_steps

    def build_variants(self, study: Study) -> list[Variant]:
        """Return the variants of `study` with their runs, the full model first.

        A variant that cannot start from the initial model is trained from scratch. The full model
        is then trained from scratch too, as a further variant.
        """
        variants: dict[str, Variant] = {}
        for seed in self.seeds:
            full_model_runs = self._build_runs(self.auxiliary_inputs, seed)
            runs_by_key = {_compute_equivalence_key(full_model_runs[0]): full_model_runs}
            for name, runs in self._build_study_runs(study, full_model_runs[0].settings).items():
                is_full_model = runs == full_model_runs and not any(
                    variant.is_full_model for variant in variants.values()
                )
                variant = variants.setdefault(name, Variant(name, is_full_model))
                variant.runs.append(runs_by_key.setdefault(_compute_equivalence_key(runs[0]), runs))
                variant.schemes.append(runs[0].scheme)
        return sorted(variants.values(), key=lambda variant: not variant.is_full_model)

    def _build_study_runs(self, study: Study, settings: Settings) -> dict[str, list[Run]]:
        """Return the runs of each variant of `study`, for the full model's `settings`."""
        runs_by_name, scratch_name = {}, None
        for name, overrides in study.build_overrides(settings).items():
            inputs = self.auxiliary_inputs
            if inputs.init and _changes_architecture(settings, overrides):
                name, inputs = name + _SCRATCH_SUFFIX, NO_AUXILIARY_INPUTS
                scratch_name = f"the full model{_SCRATCH_SUFFIX}"
            runs_by_name[name] = self._build_runs(inputs, settings.seed, **overrides)
        if scratch_name:
            runs_by_name[scratch_name] = self._build_runs(NO_AUXILIARY_INPUTS, settings.seed)
        return runs_by_name

    def _build_runs(
        self, inputs: AuxiliaryInputs, seed: int, scheme: Scheme | None = None, **overrides: Any
    ) -> list[Run]:
        settings = self.resolve_settings(auxiliary_inputs=inputs, seed=seed, **overrides)
        scheme = scheme or load_scheme(settings.scheme)
        # Defaults are excluded so that adding a setting does not change existing directory names.
        values = settings.model_dump(exclude={"scheme"}, exclude_defaults=True)
        runs = []
        for fold, digests in zip(self.folds, self._split_digests, strict=True):
            digests = [*digests, *inputs.digests.values()]
            hash_input = json.dumps([values, scheme.to_toml(), digests], sort_keys=True).encode()
            name = f"{settings.encoder}-seed{seed}-{hashlib.sha256(hash_input).hexdigest()[:12]}"
            runs.append(Run(self.output_directory / "runs" / name, fold, settings, scheme, inputs))
        return runs

    @cached_property
    def _split_digests(self) -> list[list[str]]:
        return [[split.compute_digest() for split in fold.splits.values()] for fold in self.folds]


def _changes_architecture(settings: Settings, overrides: dict[str, Any]) -> bool:
    """Return whether `overrides` change a weight shape of the network for `settings`."""
    base_scheme = load_scheme(settings.scheme)
    scheme = overrides.get("scheme", base_scheme)
    return (scheme.roles, scheme.relations) != (base_scheme.roles, base_scheme.relations) or any(
        getattr(settings, name) != value for name, value in overrides.items() if name != "scheme"
    )


def _compute_equivalence_key(run: Run) -> Hashable:
    """Return the settings that affect `run` and its encoder inputs, as a deduplication key."""
    lines = [line for split in run.corpus.splits.values() for line in split.glosses]
    batch = parse_batch(lines, run.scheme)
    types, unused_settings = batch.types, {"scheme"}
    arrays: list[Any] = [batch.gloss_type, types.gloss_ptr, types.node_form]
    if run.settings.encoder == "gigr":
        arrays += [types.root, types.node_role, types.edge_ptr, types.edge_src, types.edge_relation]
    else:
        unused_settings |= {"rounds", "pooling"}
    if np.diff(types.gloss_ptr).max() == 1:
        unused_settings.add("pooling")
    if run.settings.backbone:
        unused_settings.add("layers")
    values = run.settings.model_dump(exclude=unused_settings) | run.auxiliary_inputs.digests
    return json.dumps([values, batch.glosses, batch.forms]), *(array.tobytes() for array in arrays)
