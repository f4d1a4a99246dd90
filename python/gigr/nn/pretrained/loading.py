"""Loads a backbone by name or from a stored model. A configuration can never load remote code."""

import re
import warnings
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSeq2SeqLM, AutoTokenizer
from transformers.utils import cached_file, find_adapter_config_file

from gigr.errors import GigrError
from gigr.nn.pretrained.backbone import PretrainedBackbone
from gigr.nn.pretrained.encoder_decoder import LOGITS_BIAS_KEY, EncoderDecoder
from gigr.nn.pretrained.language_model import LanguageModel
from gigr.nn.pretrained.tokenizer_adapter import (
    build_template,
    convert_tokenizer,
    extend_vocabulary,
    find_missing_characters,
    find_similar_token,
)
from gigr.serialization.adapter import BACKBONE_WEIGHTS_FILE, compute_sha256
from gigr.serialization.families import MODEL_FAMILIES
from gigr.serialization.lexicon import filter_by_min_frequency
from gigr.serialization.model_directory import Model, wrap_load_errors
from gigr.serialization.model_spec import PretrainedSpec, check_shapes
from gigr.serialization.settings import Settings
from gigr.serialization.subwords import SubwordTokenizer

# Configuration keys that can name code to download and run: attention kernels, quantizers, fusions.
_UNSAFE_CONFIG_KEY = re.compile("implementation|kernel|quantization|fusion|auto_map|per_layer")
_QUANTIZATION_KEYS = ("quantization_config", "quantization", "compression_config")
_QUANTIZATION_SCALE_NAME = re.compile(r"\.(weight_scale\w*|scales|SCB)$")
_MIN_LINES_PER_TOKEN = 3  # One pair contributes two lines.


def load_backbone(
    settings: Settings, lines: Iterable[str]
) -> tuple[PretrainedBackbone, SubwordTokenizer]:
    """Return `settings.backbone` and its tokenizer, prepared for fine-tuning on `lines`.

    Characters of `lines` that the tokenizer cannot encode are added to its vocabulary.
    """
    name, lines = str(settings.backbone), list(lines)
    config = _create_safe_config(_override_dropout(_load_config(name), settings.dropout))
    with warnings.catch_warnings():
        # Marian's tokenizer recommends sacremoses for a normalization step that gigr does not use.
        warnings.filterwarnings("ignore", ".*sacremoses")
        tokenizer = _call_loader(AutoTokenizer.from_pretrained, name)
    subwords, banned_ids = convert_tokenizer(tokenizer, config.vocab_size)
    template = build_template(tokenizer, subwords, config.model_type, settings.language)
    missing_characters = find_missing_characters(subwords, banned_ids, lines, name)

    auto_class, backbone_class = _get_model_classes(config.model_type)
    model = _load_complete_model(auto_class, name, config)
    scales_outputs = getattr(config, "scale_decoder_outputs", False)
    model_config = model.config.to_dict()
    if hasattr(model, "final_logits_bias") and model.final_logits_bias.any():
        model_config[LOGITS_BIAS_KEY] = True
    weights_path = find_weights_file(name, local_files_only=True) if settings.lora else None
    spec = PretrainedSpec(
        origin=get_backbone_origin(name),
        weights_sha256=compute_sha256(weights_path) if weights_path else None,
        config={key: value for key, value in model_config.items() if key != "_name_or_path"},
        ties_embeddings=model.lm_head.weight is model.get_input_embeddings().weight,
        output_scale=config.hidden_size**-0.5 if scales_outputs else 1,
        template=template,
        eos_token_id=tokenizer.eos_token_id,
        banned_token_ids=banned_ids,
    )
    backbone = backbone_class(model, spec)
    with torch.no_grad():
        text_ids = np.setdiff1d(np.arange(config.vocab_size), [*banned_ids, spec.eos_token_id])
        spec.embedding_scale = backbone.embed(torch.tensor(text_ids)).square().mean().sqrt().item()
    return _prepare_backbone(backbone, subwords, missing_characters, lines, settings.lora)


def extend_backbone(
    model: Model, settings: Settings, lines: Iterable[str]
) -> tuple[PretrainedBackbone, SubwordTokenizer]:
    """Return a copy of the stored `model`'s backbone and tokenizer, extended to encode `lines`.

    As in `load_backbone`, the backbone is prepared for fine-tuning under `settings`.
    """
    spec, subwords, lines = model.spec.pretrained, model.spec.subwords, list(lines)
    assert spec is not None
    missing_characters = find_missing_characters(
        subwords, spec.banned_token_ids, lines, spec.origin
    )
    weights = {
        name.removeprefix("backbone."): array
        for name, array in model.weights.items()
        if name.startswith("backbone.")
    }
    with wrap_load_errors("the model"):
        config = _override_dropout(spec.config, settings.dropout)
        backbone = build_backbone(spec.model_copy(update={"config": config}))
        shapes = ((name, tuple(weight.shape)) for name, weight in backbone.named_parameters())
        check_shapes(weights, shapes)
    for name, weight in backbone.named_parameters():
        weight.data = torch.tensor(weights[name])
    return _prepare_backbone(backbone, subwords, missing_characters, lines, settings.lora)


def build_backbone(spec: PretrainedSpec) -> PretrainedBackbone:
    """Return the backbone that `spec` describes. The caller must set its weights."""
    if (model_type := spec.config.get("model_type")) not in MODEL_FAMILIES:
        raise ValueError(
            f"the backbone's model_type must be one of {', '.join(MODEL_FAMILIES)}, "
            f"got {model_type!r}"
        )
    auto_class, backbone_class = _get_model_classes(spec.config["model_type"])
    model = auto_class.from_config(_create_safe_config(spec.config), dtype=torch.float32)
    matrix = model.get_input_embeddings().weight
    model.lm_head.weight = (
        matrix if spec.ties_embeddings else nn.Parameter(torch.empty_like(matrix))
    )
    return backbone_class(model, spec)


def get_backbone_origin(name: str) -> str:
    """Return the backbone's `name`, without the parent directories if it is a local path."""
    return Path(name).resolve().name if Path(name).is_dir() else name


def find_weights_file(name: str, local_files_only: bool = False) -> Path | None:
    """Return the path of the backbone `name`'s model.safetensors, or None if it is unavailable.

    The file is downloaded if necessary, unless `local_files_only` is set.
    """
    try:
        path = cached_file(name, BACKBONE_WEIGHTS_FILE, local_files_only=local_files_only)
    except OSError, ValueError:
        return None
    return Path(path) if path else None


def _prepare_backbone(
    backbone: PretrainedBackbone,
    subwords: SubwordTokenizer,
    missing_characters: list[str],
    lines: list[str],
    lora_rank: int,
) -> tuple[PretrainedBackbone, SubwordTokenizer]:
    """Add tokens for `missing_characters`, and select the embeddings to train on `lines`."""
    first_id = len(backbone.embedding_matrices[0])
    initial_ids = [find_similar_token(subwords, character) for character in missing_characters]
    backbone.append_embeddings(initial_ids)
    added_ids = range(first_id, first_id + len(missing_characters))
    subwords = extend_vocabulary(subwords, dict(zip(missing_characters, added_ids, strict=True)))
    special_ids = [*chain(*backbone.spec.template), backbone.spec.eos_token_id]
    # A comparison with the base model reveals the trained rows, so none may come from one pair.
    distinct_lines = list(dict.fromkeys(lines))
    encodings = subwords.tokenizer.encode_batch_fast(distinct_lines, add_special_tokens=False)
    ids_per_line = (encoding.ids for encoding in encodings)
    frequent_ids = filter_by_min_frequency(distinct_lines, ids_per_line, _MIN_LINES_PER_TOKEN)
    token_ids = sorted({*frequent_ids, *special_ids, *added_ids})
    backbone.prepare_fine_tuning(np.array(token_ids), lora_rank)
    return backbone, subwords


def _get_model_classes(model_type: str) -> tuple[Any, type[EncoderDecoder | LanguageModel]]:
    """Return the `transformers` auto class and the backbone class for `model_type`."""
    if MODEL_FAMILIES[model_type].decoder_only:
        return AutoModelForCausalLM, LanguageModel
    return AutoModelForSeq2SeqLM, EncoderDecoder


def _load_config(name: str) -> dict[str, Any]:
    """Return the configuration of the backbone `name`, or raise `GigrError` if unsupported."""
    config = _call_loader(AutoConfig.from_pretrained, name).to_dict()
    if (model_type := config["model_type"]) not in MODEL_FAMILIES:
        raise GigrError(
            f"the backbone {name} has model_type {model_type}, "
            f"expected one of {', '.join(MODEL_FAMILIES)}"
        )
    if any(map(config.get, _QUANTIZATION_KEYS)):
        raise _build_quantization_error(name)
    if not config.get("share_encoder_decoder_embeddings", True):
        raise GigrError(
            f"the backbone {name} has separate source and target vocabularies: "
            "share_encoder_decoder_embeddings must be true"
        )
    if find_adapter_config_file(name):  # peft would import the modules that the file names.
        raise GigrError(f"the backbone {name} contains an adapter: merge it into its model first")
    return config


def _load_complete_model(auto_class: Any, name: str, config: Any) -> Any:
    """Load the model `name`, and raise `GigrError` if a weight is missing or has the wrong shape.

    `transformers` would only warn, and initialize such a weight randomly.
    """
    model, report = _call_loader(
        auto_class.from_pretrained,
        name,
        config=config,
        dtype=torch.float32,
        use_kernels=False,
        output_loading_info=True,
        ignore_mismatched_sizes=True,
    )
    if any(map(_QUANTIZATION_SCALE_NAME.search, report["unexpected_keys"])):
        raise _build_quantization_error(name)
    mismatched_names = (key for key, *_ in report["mismatched_keys"])
    if missing_names := sorted({*report["missing_keys"], *mismatched_names}):
        raise GigrError(
            f"the backbone {name} is missing {len(missing_names):,} of the weights that its "
            f"configuration describes, such as {missing_names[0]}"
        )
    # The weights are mapped from their file, in which the header's length can misalign them.
    for weight in chain(model.parameters(), model.buffers()):
        if weight.data_ptr() % weight.element_size():
            weight.data = torch.from_numpy(weight.numpy(force=True).copy())
    return model


def _build_quantization_error(name: str) -> GigrError:
    return GigrError(f"the backbone {name} is quantized: use the unquantized model")


def _override_dropout(config: dict[str, Any], rate: float) -> dict[str, Any]:
    """Return `config` with residual dropout at `rate`, and all other dropout disabled.

    In a model without residual dropout, `rate` applies to attention.
    """
    residual_keys = config.keys() & {"dropout", "dropout_rate", "resid_pdrop", "embd_pdrop"}
    disabled_keys = (key for key in config if key.endswith(("_dropout", "_pdrop", "_layerdrop")))
    enabled_keys = residual_keys or ["attention_dropout"]
    return config | dict.fromkeys(disabled_keys, 0.0) | dict.fromkeys(enabled_keys, rate)


def _create_safe_config(config: dict[str, Any]) -> Any:
    """Return a `transformers` configuration from `config`, without the keys that can load code."""
    values = {key: value for key, value in config.items() if not _UNSAFE_CONFIG_KEY.search(key)}
    return AutoConfig.for_model(**values)


def _call_loader(loader: Callable[..., Any], name: str, **options: Any) -> Any:
    """Call a `from_pretrained` `loader` without remote code, and raise failures as `GigrError`."""
    try:
        return loader(name, trust_remote_code=False, **options)
    except (OSError, ValueError) as error:
        raise GigrError(
            f"cannot load the backbone {name}: {' '.join(str(error).split())}"
        ) from None
