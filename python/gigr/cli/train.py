"""`gigr train`."""

import os
import shlex
import shutil
import sysconfig
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from gigr.cli.options import ReadOptionGroup, TrainingOptions
from gigr.corpus import Corpus
from gigr.reports.scores import describe_training_overlap, get_score_rows, print_scores
from gigr.text.length_limit import blank_long_lines
from gigr.text.terminal import escape_controls
from gigr.training.config.inputs import read_inputs
from gigr.training.config.presets import resolve_settings
from gigr.training.data.reverse import swap_sides
from gigr.translation.translator import Translator

_DEFAULT_TRAINING_OPTIONS, _DEFAULT_READ_OPTIONS = TrainingOptions(), ReadOptionGroup()


def train(
    *,
    options: TrainingOptions = _DEFAULT_TRAINING_OPTIONS,
    reverse: bool | None = None,
    init: Path | None = None,
    monolingual: Annotated[tuple[Path, ...], Parameter(consume_multiple=True)] = (),
    glosser: str | None = None,
    teacher: Annotated[tuple[Path, ...], Parameter(consume_multiple=True)] = (),
    read_options: ReadOptionGroup = _DEFAULT_READ_OPTIONS,
) -> None:
    """Train a translator and score it. Repeating the command resumes an interrupted run.

    Parameters
    ----------
    reverse
        Train a model from text to glosses.
    init
        A model directory to fine-tune, or everyday-en for a small corpus of English glosses.
    monolingual
        Text files without glosses, with one sentence per line, for back-translation.
    glosser
        Gloss `--monolingual` by rules, so that no pairs are needed: `en`, `de`, or a TOML file.
        `--data` is then optional, and may contain only glosses.
    teacher
        A model directory to distil from. Several form an ensemble.
    """
    monolingual_source = monolingual[0] if len(monolingual) == 1 else monolingual or None
    corpus, auxiliary_inputs = read_inputs(
        options.data, read_options, init, teacher, monolingual_source, glosser
    )
    settings = resolve_settings(
        corpus,
        options.preset,
        options.config,
        auxiliary_inputs,
        reverse=reverse,
        **options.setting_overrides,
    )
    # torch is slow to import, so the arguments are validated first.
    from gigr.training import fit, run

    output_directory = options.out or fit.get_default_output_directory(corpus, settings.reverse)
    translator = run.train_model(
        corpus,
        settings,
        output_directory,
        options.overwrite,
        options.device,
        options.kernel,
        options.config,
        auxiliary_inputs,
    )
    if os.environ.get("RANK", "0") == "0":  # Under torchrun, only rank 0 prints.
        _print_summary(
            translator, swap_sides(corpus) if settings.reverse else corpus, output_directory
        )


def _print_summary(translator: Translator, corpus: Corpus, output_directory: Path) -> None:
    metadata = translator.facts
    print_scores({name: scores for name, (_, scores) in get_score_rows(metadata).items()})
    if metadata.training_overlap:
        print(f"\n{describe_training_overlap(metadata)}")
    if corpus.caveat:
        print(f"\n{corpus.caveat}")
    examples = {
        corpus.dev.glosses[index]: corpus.dev.texts[index]
        for index in corpus.dev.select_example_indices(3)
    }
    results = translator.results(blank_long_lines(list(examples), "the examples"))
    source_label = "text" if translator.settings.reverse else "glosses"
    for (source, reference), result in zip(examples.items(), results, strict=True):
        print(f"\n{source_label:11}{escape_controls(source)}")
        print(f"gigr       {escape_controls(result.text)}\nreference  {escape_controls(reference)}")
    quoted_line = shlex.quote(escape_controls(next(iter(examples))))
    quoted_directory = shlex.quote(str(output_directory))
    print(f"\nThe model is in {output_directory}, with its curves in report.html. Next:")
    print(f"  echo {quoted_line} | {_get_executable_name()} translate {quoted_directory}")


def _get_executable_name() -> str:
    """Return `gigr`, or the script's quoted path if its virtual environment is not activated."""
    script = Path(sysconfig.get_path("scripts"), "gigr")
    if shutil.which("gigr") == str(script) or not script.exists():
        return "gigr"
    cwd = Path.cwd()
    return shlex.quote(
        str(script.relative_to(cwd) if script.is_relative_to(cwd / ".venv") else script)
    )
