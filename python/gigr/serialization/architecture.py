"""Describes the layers of any supported encoder-decoder model to the CPU engine.

The engine requests weights by their names in the built-in network. This module maps those names to
the names that each pretrained family uses.
"""

import math
import re
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from gigr.serialization.families import MODEL_FAMILIES
from gigr.serialization.model_spec import FEATURE_EMBEDDING_SCALE, ModelSpec
from gigr.serialization.weights import Weights

type WeightGetter = Callable[[str], np.ndarray | None]
"""Returns a weight by its name in the built-in network, or None if the model does not have it."""

_ACTIVATIONS = {"relu": "relu", "gelu": "gelu", "silu": "silu", "swish": "silu"}
_ACTIVATIONS |= dict.fromkeys(("gelu_new", "gelu_pytorch_tanh", "gelu_fast"), "gelu_tanh")
_LAYER_WEIGHT_NAME = re.compile(r"(encoder|decoder)\.(\d+)\.(\w+)\.(\w+)\.(weight|bias)")
_T5_MODEL_TYPES = ("t5", "mt5")
_T5_MODULES = {"query": "q", "key": "k", "value": "v", "output": "o", "gate": "wi_1", "down": "wo"}
_BART_MODULES = {"query": "q_proj", "key": "k_proj", "value": "v_proj", "output": "out_proj"}
_MAX_RELATIVE_DISTANCE = 4096
_SMOOTHING_EPSILON = 1e-4


class Architecture(NamedTuple):
    """The hyperparameters that the CPU engine reads. `architecture.rs` documents the fields."""

    width: int
    layer_counts: tuple[int, int]
    head_counts: tuple[int, int]
    special_tokens: tuple[list[int], list[int], list[int]]
    input_scale: float
    feature_embedding_scale: float
    output_scale: float = 1.0
    rms_norm: bool = False
    epsilon: float = 1e-5
    norm_first: bool = True
    activation: str = "relu"
    gated: bool = False
    scaled_attention: bool = True
    sinusoidal_positions: bool = True


def is_supported_by_cpu_engine(spec: ModelSpec) -> bool:
    """Return whether `spec` is an encoder-decoder whose activation the CPU engine implements."""
    if not (pretrained := spec.pretrained):
        return True
    family = MODEL_FAMILIES.get(str(pretrained.config.get("model_type")))
    return bool(
        family and not family.decoder_only and _get_activation(pretrained.config) in _ACTIVATIONS
    )


def describe_architecture(spec: ModelSpec) -> Architecture:
    """Return the CPU engine's description of `spec`, which the engine must support."""
    settings, pretrained = spec.settings, spec.pretrained
    source_prefix, source_suffix, target_prefix = spec.template
    # The search feeds the last token of the target prefix to the decoder as its first step.
    special_tokens = source_prefix, source_suffix, target_prefix[:-1]
    if pretrained is None:
        return Architecture(
            width=settings.width,
            layer_counts=(settings.layers, settings.decoder_depth),
            head_counts=(settings.heads,) * 2,
            special_tokens=special_tokens,
            input_scale=settings.width**0.5,
            feature_embedding_scale=FEATURE_EMBEDDING_SCALE,
        )
    config, model_type = pretrained.config, pretrained.config["model_type"]
    width = config["d_model"]
    common_fields: dict[str, Any] = {
        "width": width,
        "special_tokens": special_tokens,
        "input_scale": width**0.5 if config.get("scale_embedding") else 1.0,
        "feature_embedding_scale": FEATURE_EMBEDDING_SCALE * pretrained.embedding_scale,
        "output_scale": pretrained.output_scale,
        "activation": _ACTIVATIONS[_get_activation(config)],
        "sinusoidal_positions": model_type == "m2m_100",
    }
    if model_type in _T5_MODEL_TYPES:
        return Architecture(
            layer_counts=(config["num_layers"], config["num_decoder_layers"]),
            head_counts=(config["num_heads"],) * 2,
            rms_norm=True,
            epsilon=config["layer_norm_epsilon"],
            gated=config["is_gated_act"],
            scaled_attention=False,
            **common_fields,
        )
    return Architecture(
        layer_counts=(config["encoder_layers"], config["decoder_layers"]),
        head_counts=(config["encoder_attention_heads"], config["decoder_attention_heads"]),
        norm_first=model_type in ("mbart", "m2m_100"),
        **common_fields,
    )


def make_weight_getter(spec: ModelSpec, weights: Weights) -> WeightGetter:
    """Return a function that looks up the `weights` of `spec` by their built-in names."""
    pretrained = spec.pretrained

    def get_weight(name: str) -> np.ndarray | None:
        if pretrained is None or not name.startswith("backbone."):
            return weights.get(name.replace("backbone.output.w", "backbone.embedding.w"))
        if ".key_value." in name:
            keys, values = (
                get_weight(name.replace("key_value", projection)) for projection in ("key", "value")
            )
            return None if keys is None or values is None else np.concatenate([keys, values])
        if name == "backbone.output.weight" and pretrained.ties_embeddings:
            return get_weight("backbone.embedding.weight")
        if name.startswith("backbone.output."):
            return weights.get(name.replace("output", "model.lm_head"))
        is_t5 = pretrained.config["model_type"] in _T5_MODEL_TYPES
        get_family_weight = _get_t5_weight if is_t5 else _get_bart_weight
        return get_family_weight(name.removeprefix("backbone."), pretrained.config, weights)

    if pretrained:
        return _smooth_output_layer(get_weight, describe_architecture(spec))
    return get_weight


def _smooth_output_layer(get_weight: WeightGetter, architecture: Architecture) -> WeightGetter:
    """Wrap `get_weight` with an equivalent output layer that has less int8 quantization error.

    A few channels of a pretrained model's final norm are 50 times larger than the others, which
    then round to zero. Half of that range moves into the weights, as in SmoothQuant (Xiao et al.,
    2023).
    """
    last_layer_norm = f"decoder.{architecture.layer_counts[1] - 1}.feed_forward.norm"
    norm_name = f"backbone.{'decoder_norm' if architecture.norm_first else last_layer_norm}"
    matrix, gain = get_weight("backbone.output.weight"), get_weight(f"{norm_name}.weight")
    if matrix is None or gain is None or matrix.shape[1:] != gain.shape:
        return get_weight  # The engine reports the missing or mismatched weight.
    matrix = matrix - matrix.mean(0)  # Softmax is invariant to a vector added to every row.
    column_rms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix) / len(matrix))
    scale = np.sqrt((np.abs(gain) + _SMOOTHING_EPSILON) / (column_rms + _SMOOTHING_EPSILON))
    matrix *= scale
    overrides = {"backbone.output.weight": matrix, f"{norm_name}.weight": gain / scale}
    if (bias := get_weight(f"{norm_name}.bias")) is not None:
        overrides[f"{norm_name}.bias"] = bias / scale
    return lambda name: overrides[name] if name in overrides else get_weight(name)


def _get_activation(config: Mapping[str, Any]) -> str:
    return str(config.get("dense_act_fn") or config.get("activation_function"))


def _get_t5_weight(name: str, config: Mapping[str, Any], weights: Weights) -> np.ndarray | None:
    if match := _LAYER_WEIGHT_NAME.fullmatch(name):
        stack, layer_index, sublayer, module, parameter = match.groups()
        attention = {"attention": "SelfAttention", "cross_attention": "EncDecAttention"}.get(
            sublayer
        )
        index = 0 if sublayer == "attention" else 1 if attention or stack == "encoder" else 2
        t5_module = _T5_MODULES.get(module, "wi_0" if config["is_gated_act"] else "wi")
        path = "layer_norm" if module == "norm" else f"{attention or 'DenseReluDense'}.{t5_module}"
        block = f"backbone.model.{stack}.block.{layer_index}"
        return weights.get(f"{block}.layer.{index}.{path}.{parameter}")
    stack, _, suffix = name.partition("_")
    if suffix == "bias":
        first_attention = f"backbone.model.{stack}.block.0.layer.0.SelfAttention"
        bias = weights[f"{first_attention}.relative_attention_bias.weight"]
        return bias[_compute_relative_position_buckets(config, stack)]
    t5_names = {"embedding.weight": "shared", f"{stack}_norm.weight": f"{stack}.final_layer_norm"}
    return weights.get(f"backbone.model.{t5_names.get(name)}.weight")


def _compute_relative_position_buckets(config: Mapping[str, Any], stack: str) -> np.ndarray:
    """Return the row of T5's relative attention bias for each offset from a query to a key."""
    bucket_count = config["relative_attention_num_buckets"]
    max_distance = config["relative_attention_max_distance"]
    max_offset = min(max_distance, _MAX_RELATIVE_DISTANCE)
    offsets = np.arange(-max_offset, max_offset + 1)
    if stack == "encoder":
        bucket_count, distances = bucket_count // 2, np.abs(offsets)
        base_buckets = np.where(offsets > 0, bucket_count, 0)
    else:
        base_buckets, distances = np.zeros_like(offsets), np.maximum(-offsets, 0)
    # Distances below `exact_count` have one bucket each. Larger ones share logarithmic buckets.
    exact_count = bucket_count // 2
    log_distances = np.log(np.maximum(distances, 1).astype(np.float32) / exact_count)
    fractions = log_distances / math.log(max_distance / exact_count)
    log_buckets = exact_count + (fractions * (bucket_count - exact_count)).astype(int)
    log_buckets = np.minimum(log_buckets, bucket_count - 1)
    return base_buckets + np.where(distances < exact_count, distances, log_buckets)


def _get_bart_weight(name: str, config: Mapping[str, Any], weights: Weights) -> np.ndarray | None:
    if match := _LAYER_WEIGHT_NAME.fullmatch(name):
        stack, layer_index, sublayer, module, parameter = match.groups()
        attention = {"attention": "self_attn", "cross_attention": "encoder_attn"}.get(sublayer)
        if not attention:
            path = {"norm": "final_layer_norm", "up": "fc1", "down": "fc2"}[module]
        elif module == "norm":
            path = f"{attention}_layer_norm"
        else:
            path = f"{attention}.{_BART_MODULES[module]}"
        return weights.get(f"backbone.model.model.{stack}.layers.{layer_index}.{path}.{parameter}")
    stack, _, suffix = name.partition("_")
    if suffix == "positions":
        matrix = weights.get(f"backbone.model.model.{stack}.embed_positions.weight")
        return matrix if matrix is None or config["model_type"] == "marian" else matrix[2:]
    if name == "embedding.weight":
        return weights.get("backbone.model.model.shared.weight")
    module, _, parameter = suffix.partition(".")
    bart_module = {"norm": "layer_norm", "first_norm": "layernorm_embedding"}.get(module)
    return weights.get(f"backbone.model.model.{stack}.{bart_module}.{parameter}")
