"""The layers of a pre-norm Transformer."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.nn import fused_cpu
from gigr.nn.fused_cpu import AttentionSpans
from gigr.serialization.settings import Settings

type Mask = Tensor | AttentionSpans


class Dropout(nn.Dropout):
    """Dropout that is faster on a CPU, where random number generation is most of the cost."""

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` with dropout. On a CPU, each 64-bit random number masks four elements."""
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        random_bits = torch.empty(-(-x.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        samples = random_bits.view(torch.int16)[: x.numel()].view(x.shape)
        keep_mask = samples >= int(self.p * 2**16) - 2**15
        return x * keep_mask.view(torch.uint8).to(x.dtype).mul_(1 / (1 - self.p))

    def add_residual(self, residual: Tensor, update: Tensor) -> Tensor:
        """Return `residual + dropout(update)`."""
        if fused_cpu.is_applicable(self, residual):
            return fused_cpu.FusedDropoutAdd.apply(residual, update, self.p)
        return residual + self(update)


class LayerNorm(nn.LayerNorm):
    """Layer normalization that uses the fused operation when training on a CPU."""

    def forward(self, x: Tensor) -> Tensor:
        """Return `x` normalized over its last dimension."""
        if fused_cpu.is_applicable(self, x):
            return fused_cpu.FusedLayerNorm.apply(x, self.weight, self.bias)
        return super().forward(x)


class Attention(nn.Module):
    """Pre-norm attention with `head_count` heads over vectors of size `width`."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.norm = LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.output = nn.Linear(width, width)

    def project_keys_values(self, x: Tensor) -> Tensor:
        """Project `x` [rows, columns, width] to [2, rows, heads, columns, width / heads]."""
        return self.key_value(x).unflatten(-1, (2, self.head_count, -1)).permute(2, 0, 3, 1, 4)

    def compute_attention(self, x: Tensor, keys_values: Tensor, mask: Tensor) -> Tensor:
        """Return the attention of the normalized `x` over `keys_values`, with additive `mask`."""
        queries = self.query(x).unflatten(-1, (self.head_count, -1)).transpose(1, 2)
        keys, values = keys_values.unbind()
        head_outputs = F.scaled_dot_product_attention(queries, keys, values, mask)
        return self.output(head_outputs.transpose(1, 2).flatten(2))

    def forward(self, x: Tensor, mask: Mask, memory: Tensor | None = None) -> Tensor:
        """Return the attention of `x` over `memory`, or over itself if None, under `mask`."""
        x = self.norm(x)
        memory = x if memory is None else memory
        if isinstance(mask, AttentionSpans):
            arguments = self.query(x), self.key_value(memory), mask, self.head_count
            return self.output(fused_cpu.FusedAttention.apply(*arguments))
        return self.compute_attention(x, self.project_keys_values(memory), mask)


class FeedForward(nn.Module):
    """A pre-norm ReLU network from `width` to `hidden_size` and back."""

    def __init__(self, width: int, hidden_size: int) -> None:
        super().__init__()
        self.norm = LayerNorm(width)
        self.up = nn.Linear(width, hidden_size)
        self.down = nn.Linear(hidden_size, width)

    def forward(self, x: Tensor) -> Tensor:
        """Return the update for `x`, without the residual connection."""
        return self.down(F.relu(self.up(self.norm(x))))


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward network, sized by `settings`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.attention = Attention(settings.width, settings.heads)
        self.feed_forward = FeedForward(settings.width, settings.feed_forward)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        """Return the updated states for `x` [rows, columns, width], attending under `mask`."""
        x = self.dropout.add_residual(x, self.attention(x, mask))
        return self.dropout.add_residual(x, self.feed_forward(x))


class DecoderLayer(nn.Module):
    """Self-attention, cross-attention and a feed-forward network, sized by `settings`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.attention = Attention(settings.width, settings.heads)
        self.cross_attention = Attention(settings.width, settings.heads)
        self.feed_forward = FeedForward(settings.width, settings.feed_forward)
        self.dropout = Dropout(settings.dropout)

    def forward(self, x: Tensor, mask: Mask, memory: Tensor, memory_mask: Mask) -> Tensor:
        """Return `x` updated by attending to itself under `mask`, `memory` under `memory_mask`."""
        x = self.dropout.add_residual(x, self.attention(x, mask))
        x = self.dropout.add_residual(x, self.cross_attention(x, memory_mask, memory))
        return self.dropout.add_residual(x, self.feed_forward(x))

    def decode_step(
        self,
        x: Tensor,
        cache: Tensor,
        cache_indices: Tensor,
        mask: Tensor,
        memory: Tensor,
        memory_mask: Tensor,
    ) -> Tensor:
        """Update `x`, which has one position per hypothesis, in place, and return it.

        `cache` and `memory` are the projected keys and values for self-attention under `mask` and
        cross-attention under `memory_mask`. Those of `x` are written to `cache` at `cache_indices`.
        """
        attention, cross_attention = self.attention, self.cross_attention
        normalized = attention.norm(x)
        cache.index_copy_(-2, cache_indices, attention.project_keys_values(normalized))
        x += attention.compute_attention(normalized, cache, mask)
        x += cross_attention.compute_attention(cross_attention.norm(x), memory, memory_mask)
        return x.add_(self.feed_forward(x))
