"""The settings of a training run. Together with the corpus, they determine its result."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

import tomlkit
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from gigr.errors import GigrError
from gigr.parsing import SCHEMES
from gigr.serialization.migrations import migrate_settings

FORMAT_VERSION = 4  # The version of the model directory format.
SCHEME_FILE = "scheme.toml"
MAX_BEAM = 100

Device = Literal["auto", "cpu", "cuda"]
Kernel = Literal["auto", "triton", "torch"]
Encoder = Literal["gigr", "lgse", "rbgd"]
PositiveInt = Annotated[int, Field(ge=1)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, lt=1)]


class Settings(BaseModel):
    """The validated settings of a run. docs/training.md documents each field.

    Do not change a default: a stored model uses the default of any setting that its file omits.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1

    reverse: bool = False
    scheme: str = "generic"
    encoder: Encoder = "gigr"
    whole_forms: bool = False
    places: bool = True
    marker_positions: bool = False
    copying: bool = False
    rounds: PositiveInt = 1
    pooling: Literal["attention", "mean"] = "attention"

    backbone: str | None = None
    language: str | None = None
    lora: Annotated[int, Field(ge=0)] = 0
    subwords: PositiveInt = 2000
    width: Annotated[int, Field(ge=4)] = 192
    feed_forward: PositiveInt = 512
    heads: PositiveInt = 4
    layers: PositiveInt = 2
    decoder_layers: PositiveInt | None = None

    max_steps: PositiveInt = 1100
    final_share: Annotated[float, Field(ge=0, le=1)] = 0.15
    batch_size: PositiveInt = 110
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: Annotated[float, Field(gt=0)] = 0.008
    warmup: Annotated[int, Field(ge=0)] = 40
    schedule: Literal["linear", "constant"] = "linear"
    average: Fraction = 0.98
    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"

    weight_decay: NonNegativeFloat = 0.1
    dropout: Fraction = 0.15
    label_smoothing: Fraction = 0.1
    r_drop: NonNegativeFloat = 0.0
    subword_dropout: Fraction = 0.0
    gloss_noise: Fraction = 0.0
    augmentation: Fraction = 0.0
    repair: bool = False
    rehearsal: NonNegativeFloat = 0.0
    real_weight: NonNegativeFloat = 0.0
    back_translations: Annotated[int, Field(ge=0, le=100)] = 0

    beam: Annotated[int, Field(ge=1, le=MAX_BEAM)] = 5
    coverage: NonNegativeFloat = 0.0
    consensus: bool = False
    length_penalties: Annotated[tuple[NonNegativeFloat, ...], Field(min_length=1)] = (
        1.0,
        1.25,
        1.5,
        0.5,
    )
    rerank_weights: tuple[NonNegativeFloat, ...] = ()
    tokenize: str = "13a"

    @model_validator(mode="after")
    def _check_compatibility(self) -> Self:
        if self.width % self.heads or self.width % 2:
            raise ValueError(
                f"width {self.width} must be even and a multiple of heads {self.heads}"
            )
        if self.backbone and self.subword_dropout:
            raise ValueError(
                f"subword_dropout = {self.subword_dropout} requires learned subwords, "
                f"but backbone = {self.backbone!r} has its own tokenizer"
            )
        for name in ("rerank_weights", "back_translations"):
            if self.reverse and (value := getattr(self, name)):
                raise ValueError(
                    f"{name} = {value} requires a model from glosses to text, but reverse is true"
                )
        if self.lora and not self.backbone:
            raise ValueError(
                f"lora = {self.lora} requires a pretrained backbone, but backbone is not set"
            )
        return self

    @property
    def decoder_depth(self) -> int:
        """The number of decoder layers: `decoder_layers` if it is set, and otherwise `layers`."""
        return self.decoder_layers or self.layers

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> Self:
        """Return settings with `values`, or raise a `GigrError` that lists each invalid one."""
        try:
            return cls(**values)
        except ValidationError as error:
            raise GigrError("; ".join(map(_format_validation_error, error.errors()))) from None

    def to_toml(self) -> str:
        """Return TOML for `read_settings`. A custom scheme must be saved beside it."""
        values = {"format": FORMAT_VERSION, **self.model_dump(mode="json", exclude_none=True)}
        if self.scheme not in SCHEMES:
            values["scheme"] = SCHEME_FILE
        return tomlkit.dumps(values)


def read_settings(path: Path) -> dict[str, Any]:
    """Return the unvalidated settings in the TOML file `path`, converted to the current format.

    The path of a custom scheme is resolved relative to the file.
    """
    try:
        values = tomlkit.parse(path.read_text(encoding="utf-8-sig")).unwrap()
    except (ValueError, tomlkit.exceptions.TOMLKitError) as error:
        raise GigrError(f"{path} is not TOML in UTF-8: {error}") from None
    if (version := values.pop("format", FORMAT_VERSION)) not in range(1, FORMAT_VERSION + 1):
        raise GigrError(
            f"{path} has format {version!r}, but this version of gigr reads formats 1 to "
            f"{FORMAT_VERSION}: upgrade gigr"
        )
    defaults = {name: field.default for name, field in Settings.model_fields.items()}
    values = migrate_settings(values, version, defaults)
    if isinstance(scheme := values.get("scheme"), str) and scheme not in SCHEMES:
        values["scheme"] = str(path.parent / scheme)
    return values


def check_choice(name: str, value: object, choices: Any) -> None:
    """Raise a `GigrError` about the option `name` unless `value` is in the `Literal` `choices`."""
    if value not in get_args(choices):
        raise GigrError(f"unknown {name} {value!r}: choose from {', '.join(get_args(choices))}")


def check_language_code(language: str | None) -> None:
    """Raise a `GigrError` if `language` is set and is not a language code."""
    if language and not re.fullmatch(r"[A-Za-z]{2,3}([-_]\w+)*", language, re.ASCII):
        raise GigrError(f"language must be a code such as de or pt-BR, got {language!r}")


def _format_validation_error(error: Mapping[str, Any]) -> str:
    if not error["loc"]:
        return str(error["ctx"]["error"])
    name = error["loc"][0]
    if error["type"] == "extra_forbidden":
        return f"unknown setting {name!r} (the settings are {', '.join(Settings.model_fields)})"
    return f"{name} = {error['input']!r}: {error['msg'].removeprefix('Input ')}"
