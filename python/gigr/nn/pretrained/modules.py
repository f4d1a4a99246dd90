"""Replacements for modules of `transformers` that are faster or accept longer sequences."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from transformers.activations import NewGELUActivation

from gigr.nn.layers import Dropout


def replace_modules(model: nn.Module) -> None:
    """Replace the submodules of `model` in place, preserving all parameters and their names."""
    for parent in list(model.modules()):
        for name, module in parent.named_children():
            # `nn.GELU` computes the same function in one pass instead of eight.
            if isinstance(module, NewGELUActivation):
                setattr(parent, name, nn.GELU("tanh"))
            elif isinstance(module, nn.Dropout):
                setattr(parent, name, Dropout(module.p))
            elif hasattr(module, "variance_epsilon"):  # The RMS norm of T5 and Llama.
                setattr(parent, name, _RMSNorm(module))
            elif isinstance(module, nn.Embedding) and name in ("embed_positions", "wpe"):
                setattr(parent, name, _create_clamped_embedding(module))
        # T5 has one rate for all dropout, so its attention dropout is disabled here.
        if hasattr(parent, "relative_attention_num_buckets"):
            parent.dropout = 0.0  # type: ignore[assignment]


def to_autocast_dtype(x: Tensor) -> Tensor:
    """Return `x` in the autocast dtype, or unchanged if autocast is disabled."""
    device = x.device.type
    return x.to(torch.get_autocast_dtype(device)) if torch.is_autocast_enabled(device) else x


@contextmanager
def use_math_attention() -> Iterator[None]:
    """Compute attention as two matrix products in the autocast dtype.

    On short rows, the backward pass of the fused CPU kernel is slower.
    """
    # Despite its module, this flag also applies to a CPU.
    was_allowed = torch.backends.cuda.fp16_bf16_reduction_math_sdp_allowed()
    torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(True)
    try:
        with sdpa_kernel(SDPBackend.MATH):
            yield
    finally:
        torch.backends.cuda.allow_fp16_bf16_reduction_math_sdp(was_allowed)


class _RMSNorm(nn.Module):
    """An RMS norm that casts its result once, where autocast would for each layer that reads it."""

    def __init__(self, original: Any) -> None:
        super().__init__()
        self.weight, self.epsilon = original.weight, original.variance_epsilon

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` normalized over its last dimension, in the autocast dtype."""
        normalized = F.rms_norm(x.float(), self.weight.shape, self.weight, self.epsilon)
        return to_autocast_dtype(normalized)


class _ClampedEmbedding(nn.Embedding):
    """A position embedding in which all positions past the last row use that row."""

    def forward(self, positions: Tensor) -> Tensor:
        """Return the embeddings of `positions`, clamped to the last row."""
        return super().forward(positions.clamp(max=self.num_embeddings - 1))


def _create_clamped_embedding(original: nn.Embedding) -> nn.Embedding:
    """Return a position embedding that shares the weight of `original` and clamps its positions."""
    clamped_class: type = _ClampedEmbedding
    if (original_class := type(original)) is not nn.Embedding:
        # `original_class` computes the positions, and its `super()` is then `_ClampedEmbedding`.
        clamped_class = type(original_class.__name__, (original_class, _ClampedEmbedding), {})
    # The constructors of BART and mBART add `offset` rows.
    position_count = original.num_embeddings - getattr(original, "offset", 0)
    with torch.device("meta"):  # Allocates no memory and draws no random numbers.
        clamped = clamped_class(position_count, original.embedding_dim)
    clamped.weight = original.weight
    return clamped
