"""`gigr.fit`: the Python API of the command `gigr train`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from gigr.corpus import Corpus, ReadOptions
from gigr.training.config.auxiliary_inputs import MonolingualInput
from gigr.training.config.inputs import read_inputs
from gigr.training.config.presets import resolve_settings
from gigr.training.run import train_model
from gigr.translation.translator import ModelPath, Translator


def fit(
    data: Any = None,
    *,
    out: str | os.PathLike[str] | None = None,
    preset: str = "quick",
    config: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    device: str = "auto",
    kernel: str = "auto",
    init: ModelPath | None = None,
    teacher: ModelPath | Sequence[ModelPath] | None = None,
    monolingual: MonolingualInput = None,
    glosser: ModelPath | None = None,
    gloss_field: Any = (),
    text_field: Any = (),
    split_by: str | None = None,
    encoding: str = "utf-8",
    gloss_separator: str | None = None,
    nonmanual_field: Any = (),
    **settings: Any,
) -> Translator:
    """Train a model, save it in `out`, and return its translator.

    Repeating the call resumes an interrupted run, or loads the model of a finished run.

    Args:
        data: A corpus name, a file, a directory, (gloss line, text) pairs, a data frame, or the
            result of `gigr.corpus.load_corpus`. None selects the bundled corpus.
        out: The output directory. The default is `runs/<corpus name>`.
        preset: "quick", "best" or "paper".
        config: A TOML file of settings, which override `preset`.
        overwrite: Whether to replace a different run in `out`.
        device: "auto", "cpu" or "cuda".
        kernel: The graph encoder's implementation: "auto", "triton" or "torch".
        init: A model to continue training from.
        teacher: A model, or an ensemble of models, to distil.
        monolingual: Plain text without glosses: a file, a list of `Path`s, or a list of lines.
        glosser: A built-in glosser or a glosser table, which glosses `monolingual` by rules.
        gloss_field, text_field, split_by, encoding, gloss_separator, nonmanual_field: How to read
            `data`, as in `gigr.corpus.ReadOptions`.
        settings: Any setting, such as `encoder`, `seed` or `max_steps`. These override `config`.
    """
    read_options = ReadOptions(
        gloss_field, text_field, split_by, encoding, gloss_separator, nonmanual_field
    )
    corpus, auxiliary_inputs = read_inputs(data, read_options, init, teacher, monolingual, glosser)
    run_settings = resolve_settings(corpus, preset, config, auxiliary_inputs, **settings)
    output_directory = (
        get_default_output_directory(corpus, run_settings.reverse) if out is None else Path(out)
    )
    return train_model(
        corpus, run_settings, output_directory, overwrite, device, kernel, config, auxiliary_inputs
    )


def get_default_output_directory(corpus: Corpus, reverse: bool = False) -> Path:
    """Return `runs/<name of corpus>`, with the suffix `-reverse` if `reverse` is set."""
    name = re.sub(r"[^\w-]+", "-", corpus.name)
    return Path("runs", f"{name}-reverse" if reverse else name)
