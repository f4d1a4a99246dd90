"""Option groups shared by the commands that read a corpus or train a model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from gigr.corpus import ReadOptions
from gigr.serialization.settings import Device, Encoder, Kernel, Settings
from gigr.training.config.presets import Preset


@Parameter(name="*", group="Reading a corpus")
@dataclass(frozen=True)
class ReadOptionGroup(ReadOptions):
    """`--gloss-field`, `--text-field` and the other read options, as one parameter."""

    nonmanual_field: Annotated[tuple[str, ...], Parameter(consume_multiple=True)] = ()


ReadOptionGroup.__doc__ = ReadOptions.__doc__  # The source of the options' help.


@Parameter(name="*", group="Training")
@dataclass(frozen=True)
class TrainingOptions:
    """The data, settings and output directory of a training run.

    Parameters
    ----------
    data
        A corpus name, a file or a directory. Default: the bundled synthetic corpus.
    out
        The output directory. Default: a directory in `runs/` named after the corpus.
    preset
        The predefined set of training settings.
    config
        A TOML file of settings, which override the preset's.
    overwrite
        Replace a model or an unfinished run in the output directory.
    encoder
        Gloss graphs (the default), or the baselines: flat subwords, flat components.
    scheme
        A built-in scheme or a TOML file. Default: the scheme that best fits the corpus.
    backbone
        A pretrained `transformers` model, by name or directory.
    language
        The language code of the texts, such as `de`. A multilingual backbone requires it.
    lora
        Train LoRA adapters of this rank instead of fine-tuning the whole backbone.
    seed
        The random seed for weights, batches and dropout. It does not affect the splits.
    max_steps
        The number of training steps. Default: derived by the preset from the corpus size.
    tokenize
        The sacreBLEU tokenizer. Default: the corpus's, else detected from the texts' script.
    device
        The device to train on.
    kernel
        The message passing implementation. `auto` selects Triton on a GPU that supports it.
    """

    data: str | None = None
    out: Path | None = None
    preset: Preset = "quick"
    config: Path | None = None
    overwrite: bool = False
    encoder: Encoder | None = None
    scheme: str | None = None
    backbone: str | None = None
    language: str | None = None
    lora: int | None = None
    seed: int | None = None
    max_steps: int | None = None
    tokenize: str | None = None
    device: Device = "auto"
    kernel: Kernel = "auto"

    @property
    def setting_overrides(self) -> dict[str, Any]:
        """The options that correspond to fields of `Settings`, by name."""
        return {name: value for name, value in vars(self).items() if name in Settings.model_fields}
