"""Resolves a run's settings from a preset scaled to the corpus size, and the user's overrides."""

import logging
import math
import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import numpy as np

from gigr.corpus import Corpus, choose_scheme
from gigr.errors import GigrError
from gigr.metrics.tokenizer import choose_tokenizer
from gigr.parsing import SCHEMES, load_scheme
from gigr.readers.pairs import SPLITS
from gigr.serialization.families import MODEL_FAMILIES
from gigr.serialization.metadata import Metadata
from gigr.serialization.model_directory import METADATA_FILE, SETTINGS_FILE, Model
from gigr.serialization.settings import SCHEME_FILE, Settings, check_choice, read_settings
from gigr.training.config import fine_tuning
from gigr.training.config.auxiliary_inputs import NO_AUXILIARY_INPUTS, AuxiliaryInputs
from gigr.training.data.reverse import swap_sides

log = logging.getLogger(__name__)

Preset = Literal["quick", "best", "paper"]

# The tables below have one value per corpus size, in target tokens, and are interpolated between
# these sizes. PHOENIX-2014T has 1.2e5 tokens, and ASLG-PC12 has 1.15e6.
_CORPUS_TOKEN_COUNTS = (2e3, 2.5e4, 1.2e5, 5e5, 1.15e6)
_QUICK_SETTINGS_BY_SIZE = {
    "max_steps": (200, 450, 1500, 2700, 4000),
    "batch_tokens": (400, 800, 1850, 1850, 1850),
    "subwords": (400, 900, 2000, 3000, 4000),
    "learning_rate": (0.008, 0.008, 0.008, 0.005, 0.005),
    "dropout": (0.3, 0.22, 0.2, 0.0, 0.0),
    "subword_dropout": (0.05, 0.05, 0.05, 0.0, 0.0),
}
_BEST_SETTINGS_BY_SIZE = _QUICK_SETTINGS_BY_SIZE | {
    "max_steps": (400, 1200, 3000, 4500, 6000),
    "dropout": (0.3, 0.3, 0.15, 0.05, 0.05),
    "r_drop": (2.0, 2.0, 2.0, 0.0, 0.0),
    "weight_decay": (0.1, 0.3, 0.3, 0.1, 0.1),
    "layers": (2, 2, 3, 3, 3),
    "back_translations": (0, 3, 3, 0, 0),
}
_ADEQUACY_SETTINGS = {
    "marker_positions": True,
    "copying": True,
    "augmentation": 0.25,
    "repair": True,
    "coverage": 1.5,
}
# With monolingual text, these are the mean of the values for the real pairs and for all texts.
_AVERAGED_KEYS = ("dropout", "subword_dropout", "learning_rate")
# These depend on the size of the real pairs only.
_REAL_DATA_KEYS = ("r_drop", "weight_decay", "back_translations")
_BEST_DECODING_SETTINGS = {
    "final_share": 0.3,
    "beam": 16,
    "consensus": True,
    "rerank_weights": (0.1, 0.2, 0.0),
    # A wide beam finds adequate hypotheses at a lower BLEU cost than source correction.
    "repair": False,
    "coverage": 0.8,
}
_REVERSE_SETTINGS = {"encoder": "lgse", "scheme": "generic"}  # Text has no gloss graphs.
_ARCHITECTURE_KEYS = (
    *("reverse", "encoder", "whole_forms", "places", "marker_positions", "copying", "rounds"),
    *("pooling", "backbone", "language", "width", "feed_forward", "heads", "layers"),
    "decoder_layers",
)
_DEFAULT_REHEARSAL = 1.0
# For an initial model that was trained on more than `_LARGE_MODEL_SENTENCE_COUNT` sentences, and on
# more than `_MIN_SIZE_RATIO` times the new data. Its output is more fluent than augmented pairs,
# and a high learning rate would cause catastrophic forgetting.
_FINE_TUNING_SETTINGS = {
    "learning_rate": 0.0013,
    "warmup": 10,
    "dropout": 0.1,
    "subword_dropout": 0.0,
    "augmentation": 0.0,
    "repair": False,
    "back_translations": 0,
}
_LARGE_MODEL_SENTENCE_COUNT, _MIN_SIZE_RATIO = 100_000, 20
_BYTES_PER_TOKEN = 5.5  # An approximation for UTF-8 text in any script.


def resolve_settings(
    corpus: Corpus,
    preset: str = "quick",
    config: str | os.PathLike[str] | None = None,
    auxiliary_inputs: AuxiliaryInputs = NO_AUXILIARY_INPUTS,
    **overrides: Any,
) -> Settings:
    """Return the validated settings for training on `corpus` and `auxiliary_inputs`.

    In increasing precedence, they come from `preset`, the `config` file, and the `overrides` that
    are not None.
    """
    check_choice("preset", preset, Preset)
    explicit_values = {} if config is None else _read_config(Path(config))
    if config is not None:
        _warn_about_missing_inputs(Path(config).with_name(METADATA_FILE), auxiliary_inputs)
    for name, value in overrides.items():
        if value is not None:
            explicit_values[name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    if init := auxiliary_inputs.init:
        inherited = _get_inherited_settings(init, auxiliary_inputs.models[init], explicit_values)
        explicit_values = inherited | explicit_values
    if explicit_values.get("reverse"):
        corpus, explicit_values = swap_sides(corpus), _REVERSE_SETTINGS | explicit_values
    defaults = _get_preset_settings(preset, corpus.train.texts, auxiliary_inputs, explicit_values)
    values = defaults | explicit_values
    texts = corpus.train.texts or corpus.dev.texts
    values["tokenize"] = choose_tokenizer(explicit_values.get("tokenize"), corpus.tokenize, texts)
    if "scheme" not in values:
        glosser = auxiliary_inputs.glosser
        glosses = corpus.train.glosses or (glosser.glosses if glosser else [])
        values["scheme"] = choose_scheme(glosses) if glosses else "generic"
    if auxiliary_inputs.glosser and not values.get("language"):
        values["language"] = _get_glosser_language(auxiliary_inputs.glosser.language.model)
    if initial_model := auxiliary_inputs.initial_model:
        values = {
            "rehearsal": 0.0 if initial_model.spec.pretrained else _DEFAULT_REHEARSAL
        } | values
    settings = Settings.from_mapping(values)
    _validate_auxiliary_inputs(settings, auxiliary_inputs, bool(corpus.train))
    return settings


def resolve_reverse_settings(corpus: Corpus, settings: Settings) -> Settings:
    """Return the settings of the reverse model that back-translates or reranks for a run.

    They are the `quick` preset for `corpus`, with at most the `width` and `max_steps` of
    `settings`.
    """
    reverse_settings = resolve_settings(
        corpus, seed=settings.seed, precision=settings.precision, reverse=True, coverage=0
    )
    is_narrower = settings.width < reverse_settings.width
    sizes = settings.model_dump(include={"width", "feed_forward", "heads"}) if is_narrower else {}
    max_steps = min(reverse_settings.max_steps, settings.max_steps)
    return reverse_settings.model_copy(update={**sizes, "max_steps": max_steps})


def _get_glosser_language(spacy_model: str) -> str | None:
    """Return the language code that the name `spacy_model` starts with, such as `en`, if any."""
    match = re.match("(?!xx)([a-z]{2})_", spacy_model)  # spaCy's `xx` is multilingual.
    return match[1] if match else None


def _get_inherited_settings(
    directory: Path, initial_model: Model, explicit_values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the architecture and scheme of `initial_model`. `explicit_values` must match them."""
    stored_values = initial_model.spec.settings.model_dump()
    stored_values |= _read_config(directory / SETTINGS_FILE)
    pretrained = initial_model.spec.pretrained
    family = pretrained and MODEL_FAMILIES.get(str(pretrained.config.get("model_type")))
    if "language" in explicit_values and not (family and family.multilingual):
        stored_values["language"] = explicit_values["language"]  # It does not affect the network.
    for name in _ARCHITECTURE_KEYS:
        if explicit_values.get(name, stored_values[name]) != stored_values[name]:
            raise GigrError(
                f"{directory} has {name} = {stored_values[name]!r}, which --init cannot change "
                f"to {explicit_values[name]!r}"
            )
    if "scheme" in explicit_values:
        old_scheme, new_scheme = initial_model.spec.scheme, load_scheme(explicit_values["scheme"])
        leading_roles = new_scheme.roles[: len(old_scheme.roles)]
        if (old_scheme.roles, old_scheme.relations) != (leading_roles, new_scheme.relations):
            raise GigrError(
                f"--scheme {new_scheme.name} is incompatible with --init {directory}: expected "
                f"roles that start with {old_scheme.roles} and relations {old_scheme.relations}, "
                f"got {new_scheme.roles} and {new_scheme.relations}"
            )
    return {name: stored_values[name] for name in (*_ARCHITECTURE_KEYS, "scheme")}


def _validate_auxiliary_inputs(
    settings: Settings, inputs: AuxiliaryInputs, has_real_pairs: bool
) -> None:
    if settings.reverse and inputs.monolingual:
        raise GigrError(
            "--monolingual cannot be combined with --reverse: it supplies target texts, and a "
            "reverse model outputs glosses"
        )
    if not has_real_pairs and (
        settings.rerank_weights or settings.back_translations or inputs.teachers
    ):
        raise GigrError(
            "rerank_weights, back_translations and --teacher require training pairs: pass --data"
        )
    if settings.real_weight and not (inputs.glosser and has_real_pairs):
        raise GigrError(
            f"real_weight = {settings.real_weight} requires --glosser, and training pairs in --data"
        )
    if settings.backbone and inputs.teachers:
        raise GigrError(
            f"--teacher requires the built-in backbone: omit --backbone {settings.backbone}"
        )
    for directory in inputs.teachers:
        if inputs.models[directory].spec.settings.reverse != settings.reverse:
            raise GigrError(
                f"--teacher {directory} translates in the opposite direction: "
                f"this run has reverse = {settings.reverse}"
            )


def _warn_about_missing_inputs(metadata_path: Path, inputs: AuxiliaryInputs) -> None:
    """Warn about each auxiliary input that `metadata_path` records and `inputs` lacks.

    A model's settings file does not list its auxiliary inputs, so `--config` cannot restore them.
    """
    with suppress(OSError, ValueError):
        stored_digests = Metadata.model_validate_json(metadata_path.read_bytes()).digests
        for option in sorted(stored_digests.keys() - {*SPLITS, *inputs.digests}):
            log.warning(
                "warning: %s was trained with --%s, and this run is not",
                metadata_path.parent,
                option,
            )


def _read_config(path: Path) -> dict[str, Any]:
    """Return the settings in `path`.

    In a model directory, a built-in scheme name resolves to the model's stored scheme file if the
    built-in scheme has changed since training.
    """
    values, scheme_path = read_settings(path), path.with_name(SCHEME_FILE)
    is_model_directory = path.with_name(METADATA_FILE).exists() and scheme_path.exists()
    if (
        is_model_directory
        and values.get("scheme") in SCHEMES
        and load_scheme(scheme_path) != load_scheme(values["scheme"])
    ):
        values["scheme"] = str(scheme_path)
    return values


def _get_preset_settings(
    preset: str, texts: Sequence[str], inputs: AuxiliaryInputs, explicit_values: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the defaults of `preset` for the training `texts` and the auxiliary `inputs`."""
    if preset == "paper":
        return _get_paper_settings(len(texts), explicit_values.get("encoder"))
    all_texts, initial_model = [*texts, *inputs.monolingual], inputs.initial_model
    if explicit_values.get("backbone"):
        backbone_values = fine_tuning.get_fine_tuning_settings(explicit_values, initial_model)
        values = _interpolate_settings(fine_tuning.SETTINGS_BY_CORPUS_SIZE, all_texts)
        return values | _ADEQUACY_SETTINGS | backbone_values
    settings_by_size = _QUICK_SETTINGS_BY_SIZE if preset == "quick" else _BEST_SETTINGS_BY_SIZE
    values = _interpolate_settings(settings_by_size, all_texts) | _ADEQUACY_SETTINGS
    # Rule-glossed pairs are already randomized, and a reverse model requires real pairs.
    if not texts:
        return values | {"augmentation": 0.0, "repair": False, "back_translations": 0}
    if inputs.monolingual:  # The final steps use only the real pairs, and must not overfit them.
        real_values = _interpolate_settings(settings_by_size, texts)
        values |= {
            name: round((values[name] + real_values[name]) / 2, 4) for name in _AVERAGED_KEYS
        }
        values |= {name: real_values[name] for name in _REAL_DATA_KEYS if name in real_values}
    # A student model is distilled for speed, so it also uses the fast decoding settings.
    uses_fast_decoding = preset == "quick" or explicit_values.get("reverse") or inputs.teachers
    values |= {"back_translations": 0} if uses_fast_decoding else _BEST_DECODING_SETTINGS
    size_threshold = max(_LARGE_MODEL_SENTENCE_COUNT, _MIN_SIZE_RATIO * len(all_texts))
    if (
        initial_model
        and initial_model.coverage
        and initial_model.metadata.sentence_count > size_threshold
    ):
        values |= _FINE_TUNING_SETTINGS | {"coverage": initial_model.spec.settings.coverage}
    return values


def _interpolate_settings(
    settings_by_size: Mapping[str, Sequence[float]], texts: Sequence[str]
) -> dict[str, Any]:
    """Interpolate `settings_by_size` at the logarithm of the estimated token count of `texts`."""
    token_count = sum(len(text.encode()) for text in texts) / _BYTES_PER_TOKEN + len(texts)
    values: dict[str, Any] = {}
    for name, points in settings_by_size.items():
        exact_value = np.interp(math.log(token_count), np.log(_CORPUS_TOKEN_COUNTS), points)
        value = float(f"{exact_value:.2g}")
        values[name] = round(value) if isinstance(points[0], int) else round(value, 4)
    batch_size = math.ceil(values.pop("batch_tokens") * len(texts) / token_count)
    return values | {"batch_size": min(batch_size, len(texts))}


def _get_paper_settings(pair_count: int, encoder: object) -> dict[str, Any]:
    """Return the settings of the paper's largest model, for 10 epochs over `pair_count` pairs.

    A setting that the paper does not specify has PyTorch's default or is disabled.
    """
    return {
        "scheme": "paper",
        "whole_forms": encoder != "lgse",
        "places": False,
        "subwords": 8000,
        "width": 512,
        "feed_forward": 2048,
        "heads": 8,
        "layers": 6,
        "max_steps": 10 * math.ceil(pair_count / 32),
        "batch_size": 32,
        "optimizer": "adamw",
        "learning_rate": 5e-5,
        "warmup": 0,
        "schedule": "constant",
        "average": 0.0,
        "weight_decay": 0.01,
        "dropout": 0.2,
        "label_smoothing": 0.0,
    }
