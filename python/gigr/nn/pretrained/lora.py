"""LoRA (Hu et al., 2021) through peft, with an adapter on each linear layer but the output."""

from typing import Any

from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from gigr.errors import require_extra
from gigr.serialization.adapter import LEFT, RIGHT

_LORA_SCALE = 2  # Alpha divided by the rank.


def add_adapters(model: Any, rank: int) -> None:
    """Add adapters of `rank` to `model` in place, and freeze all its other weights."""
    with require_extra("LoRA"):
        import peft
    linear_layers = {
        name: module
        for name, module in model.named_modules()
        if isinstance(module, nn.Linear | Conv1D)
    }
    del linear_layers["lm_head"]
    config = peft.LoraConfig(
        r=rank,
        lora_alpha=_LORA_SCALE * rank,
        target_modules=list(linear_layers),
        fan_in_fan_out=any(isinstance(layer, Conv1D) for layer in linear_layers.values()),
    )
    peft.inject_adapter_in_model(config, model)


def merge_adapters(backbone: nn.Module, values: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the parameter `values` of `backbone` with each adapter added to its base weight.

    The result has the parameter names of a backbone without adapters.
    """
    merged = factor_adapters(backbone, values)
    for name in [key.removesuffix(LEFT) for key in merged if key.endswith(LEFT)]:
        merged[name] = merged[name] + merged.pop(name + LEFT).T @ merged.pop(name + RIGHT)
    return merged


def factor_adapters(backbone: nn.Module, values: dict[str, Tensor]) -> dict[str, Tensor]:
    """Return the parameter `values` of `backbone`, with its adapters in their stored form.

    `gigr.serialization.adapter` describes the factors. The base weights are included unchanged.
    """
    arrays = dict(values)
    for name, module in backbone.named_modules():
        if hasattr(module, "lora_A"):
            down, up = (arrays.pop(f"{name}.lora_{factor}.default.weight") for factor in "AB")
            up = _LORA_SCALE * up.T
            left, right = (down, up) if module.fan_in_fan_out else (up, down)
            arrays |= {f"{name}.weight{LEFT}": left, f"{name}.weight{RIGHT}": right}
    return {name.replace(".base_layer", ""): value for name, value in arrays.items()}
