"""The stages of a training run. Each saves its results, so that an interrupted run can resume."""

import logging
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from signal import SIGINT, SIGTERM

from gigr.corpus import Corpus, Split
from gigr.errors import GigrError
from gigr.nn.devices import choose_device
from gigr.parsing import load_scheme
from gigr.reports.run import build_run_report
from gigr.serialization.adapter import compose_adapters
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.signals import defer_signals
from gigr.text.length_limit import MAX_CHARACTERS
from gigr.training.config.auxiliary_inputs import NO_AUXILIARY_INPUTS, AuxiliaryInputs
from gigr.training.config.fingerprint import RunFingerprint
from gigr.training.config.presets import resolve_reverse_settings
from gigr.training.data.reverse import swap_sides
from gigr.training.data.rule_glossed_data import load_rule_glossed_source, parse_monolingual_texts
from gigr.training.data.sources import REAL, DataSource
from gigr.training.data.synthetic import (
    generate_back_translations,
    generate_distilled_pairs,
    generate_rehearsal_pairs,
    load_synthetic_sources,
)
from gigr.training.loop.process_group import ProcessGroup
from gigr.training.loop.state import CHECKPOINT_FILE, TrainerState
from gigr.training.loop.trainer import run_training_loop
from gigr.training.loop.validation_loss import LossCurves
from gigr.training.stages.calibration import calibrate_confidence
from gigr.training.stages.initialization import initialize_model
from gigr.training.stages.output import OutputDirectory, list_run_files
from gigr.training.stages.scoring import score_splits
from gigr.training.stages.tuning import tune_decoding
from gigr.training.workspace import OVERWRITE_HINT, Workspace
from gigr.translation.translator import Translator

log = logging.getLogger(__name__)


def train_model(
    corpus: Corpus,
    settings: Settings,
    output_directory: Path,
    overwrite: bool = False,
    device: str = "auto",
    kernel: str = "auto",
    config: str | os.PathLike[str] | None = None,
    auxiliary_inputs: AuxiliaryInputs = NO_AUXILIARY_INPUTS,
) -> Translator:
    """Train a model on `corpus` and `auxiliary_inputs` with `settings`, and return its translator.

    Args:
        output_directory: If it contains the same run, that run is resumed or its model is loaded.
        overwrite: Whether to replace a finished model or a different run in `output_directory`.
        device, kernel: As in `gigr.fit`.
        config: The file that `settings` were read from, which the run must not replace.
    """
    load_scheme(settings.scheme)  # Report an invalid scheme before any file is written.
    with ProcessGroup.join(choose_device(device), kernel) as group:
        if group.size > settings.batch_size:
            raise GigrError(
                f"batch_size must be at least the process count, {group.size}, "
                f"got {settings.batch_size}"
            )
        corpus = swap_sides(corpus) if settings.reverse else corpus
        run = TrainingRun(corpus, settings, auxiliary_inputs, group)
        if not group.is_main_process:
            return run.create_translator(run_worker_process(run))
        output = OutputDirectory(output_directory)
        if overwrite or not output.is_finished:
            with output.acquire_lock():
                # Check again: another run may have finished before the lock was acquired.
                if overwrite or not output.is_finished:
                    input_files = [Path(path) for path in (config, settings.scheme) if path]
                    output.check_replaceable(input_files + auxiliary_inputs.weight_files)
                    run_main_process(run, output, overwrite)
        else:
            log.info("%s already contains a finished model", output_directory)
        model = Model.load(output_directory)
        if differences := run.fingerprint.describe_differences(RunFingerprint.from_model(model)):
            raise GigrError(
                f"{output_directory} contains a different model: {differences}. {OVERWRITE_HINT}"
            )
        group.broadcast_files(output_directory, list_run_files(output_directory))
        return run.create_translator(model)


def run_main_process(run: TrainingRun, output: OutputDirectory, overwrite: bool) -> None:
    """Execute every stage of `run`, and save the final model in `output`.

    With `overwrite`, a different unfinished run in `output` is discarded.
    """
    settings, inputs, real_pairs = run.settings, run.auxiliary_inputs, run.real_pairs
    workspace = output.workspace
    workspace.prepare_for_run(run.fingerprint, overwrite)

    # 1. Train the reverse (text-to-gloss) model.
    reverse_model = None
    texts_to_back_translate = [] if inputs.glosser else list(inputs.monolingual)
    if settings.back_translations:
        texts_to_back_translate += real_pairs.texts
    if texts_to_back_translate or settings.rerank_weights:
        log.info("Training a reverse (text-to-gloss) model for back-translation or reranking")
        workspace.reverse_workspace.prepare_for_run(run.reverse_run.fingerprint, overwrite=True)
        reverse_model, _ = run.reverse_run.train_network(workspace.reverse_workspace)

    # 2. Generate synthetic pairs.
    directory = workspace.directory
    if reverse_model and texts_to_back_translate:
        reverse_translator = run.create_translator(reverse_model)
        generate_back_translations(reverse_translator, texts_to_back_translate, settings, directory)
    if inputs.teachers:
        teacher = run.create_translator(*(inputs.models[path] for path in inputs.teachers))
        scheme = load_scheme(settings.scheme)
        generate_distilled_pairs(teacher, real_pairs, scheme, settings, directory)
    if inputs.glosser:
        parse_monolingual_texts(inputs.glosser, list(inputs.monolingual), settings, directory)
    if inputs.initial_model and settings.rehearsal:
        generate_rehearsal_pairs(run.create_translator(inputs.initial_model), settings, directory)

    # 3. Train the model.
    model, losses = run.train_network(workspace)

    # 4. Tune the decoding options and calibrate the confidence on dev.
    model = replace(model, reverse=reverse_model if settings.rerank_weights else None)
    model = tune_decoding(run.create_translator(model), run.corpus.dev)
    model = calibrate_confidence(run.create_translator(model), run.corpus.dev)

    # 5. Score dev and test.
    training_hashes = inputs.collect_training_hashes(run.corpus.train)
    model, translations = score_splits(run.create_translator(model), run.corpus, training_hashes)

    # 6. Write the model and its report.
    report = build_run_report(model.metadata, settings, losses, run.corpus.dev, translations["dev"])
    report_html = report.render_html()
    output.check_replaceable()
    with defer_signals(SIGINT, SIGTERM):
        output.save_run(model, training_hashes, report_html, translations["test"])


def run_worker_process(run: TrainingRun) -> Model:
    """Train on each checkpoint of `run` that the main process sends, and return the final model."""
    while True:
        with run.group.receive_files() as directory:
            if not (directory / CHECKPOINT_FILE).exists():
                return Model.load(directory)
            state = TrainerState.load(directory, run.group)
            active_run = run if state.settings.reverse == run.settings.reverse else run.reverse_run
            main_fingerprint = RunFingerprint.from_model(state.model)
            if differences := active_run.fingerprint.describe_differences(main_fingerprint):
                raise GigrError(
                    f"the run of process {run.group.rank} differs from that of the main process: "
                    f"{differences}"
                )
            run_training_loop(state, active_run.load_sources(directory), directory)


@dataclass(frozen=True)
class TrainingRun:
    """The data, settings and process group for training one network."""

    corpus: Corpus  # For a reverse model, the sides are already swapped.
    settings: Settings
    auxiliary_inputs: AuxiliaryInputs
    group: ProcessGroup

    @cached_property
    def fingerprint(self) -> RunFingerprint:
        """The inputs that determine the result of this run."""
        return RunFingerprint.from_inputs(self.corpus, self.settings, self.auxiliary_inputs)

    @cached_property
    def reverse_run(self) -> TrainingRun:
        """The run that trains the reverse model, for back-translation and reranking."""
        settings = resolve_reverse_settings(self.corpus, self.settings)
        return TrainingRun(swap_sides(self.corpus), settings, NO_AUXILIARY_INPUTS, self.group)

    @cached_property
    def real_pairs(self) -> Split:
        """The corpus's training pairs with at most `MAX_CHARACTERS` on each side."""
        pairs = self.corpus.train.filter_by_length()
        if self.corpus.train and not pairs:
            raise GigrError(
                f"all {len(self.corpus.train):,} training pairs exceed the limit of "
                f"{MAX_CHARACTERS:,} characters"
            )
        if skipped_count := len(self.corpus.train) - len(pairs):
            log.warning(
                "Skipped %d training pairs of over %d characters", skipped_count, MAX_CHARACTERS
            )
        return pairs

    def load_sources(self, directory: Path) -> list[DataSource]:
        """Return the real pairs, then the data sources that have journals in `directory`."""
        sources = [
            DataSource(REAL, self.real_pairs, self.settings.real_weight),
            *load_synthetic_sources(directory, self.settings),
        ]
        if glosser := self.auxiliary_inputs.glosser:
            rule_glossed_source = load_rule_glossed_source(
                glosser, self.settings, directory, has_real_pairs=bool(self.real_pairs)
            )
            sources.insert(1, rule_glossed_source)
        return sources

    def train_network(self, workspace: Workspace) -> tuple[Model, dict[str, dict[int, float]]]:
        """Train to `max_steps`, resuming from the checkpoint in `workspace` if it has one.

        Returns the trained model, and its losses by split and step.
        """
        sources = self.load_sources(workspace.directory)
        if workspace.is_resumable:
            state = TrainerState.load(workspace.directory, self.group)
        else:
            log.info("Learning the vocabularies")
            model, network = initialize_model(
                self.corpus, sources, self.settings, self.auxiliary_inputs
            )
            state = TrainerState(model, network, self.group)
            state.model.save(workspace.directory)
            state.save_checkpoint(workspace.directory)
        file_names = [path.name for path in workspace.list_files()]
        self.group.broadcast_files(workspace.directory, file_names)
        loss_curves = LossCurves(state, self.corpus.dev)
        run_training_loop(state, sources, workspace.directory, loss_curves)
        model, initial_model = state.build_final_model(), self.auxiliary_inputs.initial_model
        if initial_model and model.adapter:  # An adapter must apply to the original backbone.
            adapter = initial_model.adapter and compose_adapters(
                initial_model.adapter, model.adapter
            )
            model = replace(model, adapter=adapter)
        return model, loss_curves.get_loss_curves()

    def create_translator(self, *models: Model) -> Translator:
        """Return a translator for `models` as `gigr.load` does, so scores match its output."""
        device = self.group.device.type if models[0].spec.pretrained else "auto"
        return Translator(models, device, self.group.kernel)
