"""Default settings for fine-tuning a pretrained backbone."""

import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from gigr.serialization.families import MODEL_FAMILIES, ModelFamily
from gigr.serialization.model_directory import Model

# One value per corpus size in `presets._CORPUS_TOKEN_COUNTS`. The largest corpora train for only
# one or two epochs, which needs no dropout.
SETTINGS_BY_CORPUS_SIZE = {
    "max_steps": (100, 300, 1500, 3000, 4000),
    "batch_tokens": (250, 250, 500, 600, 600),
    "warmup": (20, 20, 40, 80, 100),
    "dropout": (0.1, 0.1, 0.1, 0.05, 0.0),
}


def get_fine_tuning_settings(
    overrides: Mapping[str, Any], initial_model: Model | None = None
) -> dict[str, Any]:
    """Return the defaults for the backbone of `initial_model`, or else `overrides["backbone"]`."""
    family = _detect_model_family(str(overrides["backbone"]), initial_model)
    uses_lora = overrides.get("lora")
    return {
        "augmentation": 0.1,
        "optimizer": "adamw",
        "learning_rate": family.lora_learning_rate if uses_lora else family.learning_rate,
        "average": 0.0,
        "weight_decay": 0.01,
        "length_penalties": [1.0],
    }


def _detect_model_family(name: str, initial_model: Model | None) -> ModelFamily:
    """Match a local `model_type`, or else the Hub `name`, so that no download is needed."""
    if initial_model and initial_model.spec.pretrained:
        name = str(initial_model.spec.pretrained.config.get("model_type"))
    else:
        # An invalid config.json is reported later, when the backbone loads.
        with suppress(OSError, ValueError, LookupError, TypeError):
            name = str(json.loads(Path(name, "config.json").read_bytes())["model_type"])
    matches = [family for family in MODEL_FAMILIES if family in Path(name).name.casefold()]
    return MODEL_FAMILIES[max(matches, key=len)] if matches else ModelFamily()
