"""Autograd functions for the fused CPU training operations in `crates/engine/src/training`.

They cover the operations between the matrix products of a training step.
"""

from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd import Function

from gigr import _native
from gigr.nn.packing import PackedLayout


def is_applicable(module: nn.Module, x: Tensor) -> bool:
    """Return whether `module` is in training mode and the fused operations support input `x`."""
    return module.training and x.is_cpu and supports_dtype(_get_compute_dtype(x))


def supports_dtype(dtype: torch.dtype) -> bool:
    """Return whether the fused operations accept activations of `dtype`."""
    return dtype in (torch.float32, torch.bfloat16)


class AttentionSpans(NamedTuple):
    """The range of queries and keys of each sentence, which replaces an attention mask."""

    ranges: list[tuple[int, int, int, int]]  # First query, query count, first key, key count.
    causal: bool

    @classmethod
    def from_layouts(cls, queries: PackedLayout, keys: PackedLayout, causal: bool) -> Self:
        """Return the spans of the sentences in `queries` and `keys`. `causal` masks later keys."""
        columns = []
        for layout in (queries, keys):
            sentences = layout.sentence_indices.flatten().numpy()
            starts = np.flatnonzero((layout.positions.flatten().numpy() == 0) & (sentences >= 0))
            lengths = np.bincount(sentences[sentences >= 0])[sentences[starts]]
            columns += [starts.tolist(), lengths.tolist()]
        return cls(list(zip(*columns, strict=True)), causal)


class FusedLayerNorm(Function):
    """Layer normalization whose result has the dtype of the next matrix product."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        """Return `x` normalized over its last dimension, scaled by `weight`, plus `bias`."""
        output = torch.empty(x.shape, dtype=_get_compute_dtype(x))
        _create_ops(output).layer_norm_forward(
            _as_array(x), _as_array(weight), _as_array(bias), _as_bytes(output)
        )
        ctx.save_for_backward(x, weight)
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor, ...]:
        """Return the gradients of `x`, `weight` and `bias`, given `grad_output`."""
        x, weight = ctx.saved_tensors
        grad_x = torch.empty(x.shape)
        grad_parameters = _create_ops(grad_output).layer_norm_backward(
            _as_array(x), _as_array(weight), _as_bytes(grad_output), _as_array(grad_x)
        )
        return grad_x, *torch.from_numpy(grad_parameters).chunk(2)


class FusedDropoutAdd(Function):
    """Dropout and a residual connection in one pass."""

    @staticmethod
    def forward(ctx: Any, residual: Tensor, update: Tensor, rate: float) -> Tensor:
        """Return `residual + dropout(update, rate)`."""
        output, ctx.dtype = torch.empty(residual.shape), update.dtype
        ctx.rate_and_seed = rate, int(torch.randint(2**32, ()))
        _create_ops(update).dropout_add_forward(
            _as_array(residual), _as_bytes(update), _as_array(output), *ctx.rate_and_seed
        )
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of `residual` and `update`, given `grad_output`."""
        grad_update = torch.empty(grad_output.shape, dtype=ctx.dtype)
        _create_ops(grad_update).dropout_backward(
            _as_array(grad_output), _as_bytes(grad_update), *ctx.rate_and_seed
        )
        return grad_output, grad_update, None


class FusedAttention(Function):
    """Multi-head attention within each sentence of a packed batch."""

    @staticmethod
    def forward(
        ctx: Any, queries: Tensor, keys_values: Tensor, spans: AttentionSpans, head_count: int
    ) -> Tensor:
        """Return the attention of `queries` within `spans`, with `head_count` heads.

        `keys_values` has each position's keys followed by its values.
        """
        output = torch.empty_like(queries)
        ctx.shape = spans.ranges, queries.shape[-1], head_count, spans.causal
        _create_ops(output).attention_forward(
            _as_bytes(queries), _as_bytes(keys_values), ctx.shape, _as_bytes(output)
        )
        ctx.save_for_backward(queries, keys_values)
        return output

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of `queries` and `keys_values`, given `grad_output`."""
        queries, keys_values = ctx.saved_tensors
        grad_queries, grad_keys_values = torch.empty_like(queries), torch.empty_like(keys_values)
        gradients = map(_as_bytes, (grad_output, grad_queries, grad_keys_values))
        _create_ops(grad_output).attention_backward(
            _as_bytes(queries), _as_bytes(keys_values), ctx.shape, *gradients
        )
        return grad_queries, grad_keys_values, None, None


class FusedLoss(Function):
    """Cross-entropy with label smoothing and R-Drop, and its gradient, in one pass."""

    @staticmethod
    def forward(
        ctx: Any, labels: Tensor, label_smoothing: float, r_drop: float, *logits_per_pass: Tensor
    ) -> Tensor:
        """Return the loss summed over `labels`, and overwrite `logits_per_pass` with its gradients.

        `label_smoothing` and `r_drop` are as in `Backbone.compute_loss`.
        """
        ctx.gradients = [logits.detach() for logits in logits_per_pass]
        buffers = list(map(_as_bytes, logits_per_pass))
        ops = _create_ops(logits_per_pass[0])
        return torch.tensor(ops.compute_loss(buffers, _as_array(labels), label_smoothing, r_drop))

    @staticmethod
    def backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
        """Return the gradients of the logits, scaled by `grad_output`."""
        return None, None, None, *(gradient * grad_output for gradient in ctx.gradients)


def _get_compute_dtype(x: Tensor) -> torch.dtype:
    return torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else x.dtype


def _create_ops(activations: Tensor) -> _native.FusedOps:
    return _native.FusedOps(activations.dtype == torch.bfloat16, torch.get_num_threads())


def _as_array(x: Tensor) -> np.ndarray:
    return x.detach().contiguous().view(-1).numpy()


def _as_bytes(x: Tensor) -> np.ndarray:
    return x.detach().contiguous().view(-1).view(torch.uint8).numpy()
