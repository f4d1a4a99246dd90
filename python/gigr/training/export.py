"""Exports a model for distribution, without training sentences, checkpoints or local paths."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

from gigr.errors import GigrError, require_extra
from gigr.reports.card import render_model_card
from gigr.serialization.adapter import BACKBONE_WEIGHTS_FILE, compute_sha256, iter_merged_weights
from gigr.serialization.model_directory import WEIGHTS_FILE, Model
from gigr.serialization.settings import check_language_code
from gigr.serialization.weights import quantize_weights
from gigr.text.atomic_write import TEMPORARY_PREFIX, stage_files

log = logging.getLogger(__name__)


def export_model(
    model_directory: Path,
    output_directory: Path,
    int8: bool = False,
    adapter: bool = False,
    backbone: str | None = None,
    language: str | None = None,
    **metadata_overrides: Any,
) -> None:
    """Write the model in `model_directory`, and its model card, to `output_directory`.

    Args:
        output_directory: Must be empty or not exist.
        int8: Whether to quantize the weights.
        adapter: Whether to write a LoRA model's adapter instead of its merged weights.
        backbone: With `adapter`, the Hugging Face name that replaces the run's backbone.
        language: The language code of the texts, which replaces the run's setting.
        metadata_overrides: Metadata fields that training cannot infer, such as `licence`.
    """
    if output_directory.exists() and (
        output_directory.is_file()
        or any(not path.name.startswith(TEMPORARY_PREFIX) for path in output_directory.iterdir())
    ):
        raise GigrError(
            f"{output_directory} exists and is not an empty directory: choose another output path"
        )
    if backbone and not adapter:
        raise GigrError(f"--backbone {backbone} requires --adapter")
    check_language_code(language)
    model = Model.load(model_directory, merge_adapter=not adapter)
    model = _select_adapter(model, backbone) if adapter else replace(model, adapter={})
    settings, pretrained = model.spec.settings, model.spec.pretrained
    settings = settings.model_copy(
        update={
            "backbone": pretrained and pretrained.origin,
            "language": language or settings.language,
        }
    )
    if not model.metadata.has_public_name:
        metadata_overrides = {"corpus": "unnamed"} | metadata_overrides
    model = _apply_export_options(model, metadata_overrides, int8)
    parameter_count = sum(weight.size for weight in (model.weights or model.adapter).values())
    model_card = render_model_card(model.metadata, settings, parameter_count, adapter)
    output_directory.mkdir(parents=True, exist_ok=True)
    with stage_files(output_directory, WEIGHTS_FILE) as staging_directory:
        replace(model, spec=replace(model.spec, settings=settings)).save(staging_directory)
        (staging_directory / "README.md").write_text(model_card, encoding="utf-8")


def _select_adapter(model: Model, backbone: str | None) -> Model:
    """Return `model` without its merged weights, as an adapter of `backbone` or else of its own."""
    if not (model.adapter and (pretrained := model.spec.pretrained)):
        raise GigrError(
            "--adapter requires a model that has an adapter: a run with --lora whose --init, if "
            "any, has one too, or a model exported with --adapter"
        )
    if backbone:
        with require_extra("--backbone"):
            from gigr.nn.pretrained.loading import find_weights_file, get_backbone_origin
        if not (path := find_weights_file(backbone)):
            raise GigrError(f"cannot find or download {BACKBONE_WEIGHTS_FILE} of {backbone}")
        try:
            for _ in iter_merged_weights(model.adapter, path):
                pass
        except ValueError as error:
            raise GigrError(
                f"the adapter is incompatible with --backbone {backbone}: {error}"
            ) from None
        if (checksum := compute_sha256(path)) != pretrained.weights_sha256:
            log.warning(
                "warning: the weights file of %s differs from the one that the adapter was trained "
                "on: evaluate the exported model",
                backbone,
            )
        updates = {"origin": get_backbone_origin(backbone), "weights_sha256": checksum}
        pretrained = pretrained.model_copy(update=updates)
    elif pretrained.weights_sha256 is None:
        raise GigrError(
            f"the backbone {pretrained.origin} has no single {BACKBONE_WEIGHTS_FILE}: "
            "pass --backbone with a copy of it that has one"
        )
    elif model.spec.settings.backbone != pretrained.origin:
        log.warning(
            "warning: the backbone %s was a local directory: pass --backbone with its Hugging Face "
            "name, so that it can be downloaded",
            pretrained.origin,
        )
    return replace(model, spec=replace(model.spec, pretrained=pretrained), weights={})


def _apply_export_options(model: Model, metadata_overrides: dict[str, Any], int8: bool) -> Model:
    """Apply `metadata_overrides` and `int8` quantization to `model` and to its reverse model."""
    return replace(
        model,
        metadata=model.metadata.model_copy(update=metadata_overrides),
        weights=quantize_weights(model.weights) if int8 else model.weights,
        adapter=quantize_weights(model.adapter) if int8 else model.adapter,
        reverse=model.reverse and _apply_export_options(model.reverse, metadata_overrides, int8),
    )
