"""The built-in backbone. With the same weights, it is equivalent to `transformers`' M2M100."""

import math
import weakref
from typing import cast

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.nn import fused_cpu
from gigr.nn.backbone import Backbone
from gigr.nn.cuda_graphs import CudaGraphRunner, to_device
from gigr.nn.layers import DecoderLayer, Dropout, EncoderLayer, LayerNorm, Mask
from gigr.nn.packing import PackedLayout
from gigr.parsing.ragged import IntArray
from gigr.serialization.settings import Settings

_MAX_CACHED_DECODERS = 4
_STEPS_PER_GRAPH = 16  # Consecutive steps that attend to one cache length and share a CUDA graph.


class Transformer(Backbone):
    """A pre-norm encoder-decoder sized by `settings`, with `vocabulary_size` tied embeddings."""

    def __init__(self, settings: Settings, vocabulary_size: int) -> None:
        super().__init__()
        self.width = width = settings.width
        self.embedding = nn.Embedding(vocabulary_size, width)
        self.dropout = Dropout(settings.dropout)
        self.encoder = nn.ModuleList(EncoderLayer(settings) for _ in range(settings.layers))
        self.decoder = nn.ModuleList(DecoderLayer(settings) for _ in range(settings.decoder_depth))
        self.encoder_norm = LayerNorm(width)
        self.decoder_norm = LayerNorm(width)
        self.cached_decoders: list[StaticCacheDecoder] = []
        nn.init.normal_(self.embedding.weight, std=width**-0.5)
        for module in self.modules():
            if isinstance(module, nn.Linear):
                nn.init.xavier_uniform_(module.weight, gain=0.5)
                nn.init.zeros_(module.bias)

    def embed(self, token_ids: Tensor) -> Tensor:
        """Return the embeddings of `token_ids`, scaled by the square root of the width."""
        return self.embedding(token_ids) * math.sqrt(self.width)

    def compute_sinusoids(self, positions: Tensor) -> Tensor:
        """Return the sinusoidal embeddings of `positions`, with M2M100's offset of 2."""
        frequencies = torch.logspace(0, -1, self.width // 2, base=10000, device=positions.device)
        angles = (positions[..., None] + 2) * frequencies
        return torch.cat([angles.sin(), angles.cos()], -1)

    def _add_positions(self, vectors: Tensor, layout: PackedLayout) -> Tensor:
        """Return `vectors` plus the position embeddings of `layout`, with dropout."""
        # On a GPU, reading the maximum position would synchronize with the host.
        count = int(layout.positions.max()) + 1 if vectors.is_cpu else vectors.shape[1]
        sinusoids = self.compute_sinusoids(torch.arange(count, device=vectors.device))
        return self.dropout(vectors + F.embedding(layout.positions, sinusoids))

    def _build_mask(self, queries: PackedLayout, keys: PackedLayout, causal: bool = False) -> Mask:
        if fused_cpu.is_applicable(self, self.embedding.weight):
            return fused_cpu.AttentionSpans.from_layouts(queries, keys, causal)
        return build_attention_mask(queries, keys, causal)

    def encode(self, vectors: Tensor, source: PackedLayout) -> Tensor:
        """Return the encoder states of `vectors`, arranged by `source`."""
        inputs = vectors.index_select(0, source.values.flatten()).unflatten(0, source.values.shape)
        x, mask = self._add_positions(inputs, source), self._build_mask(source, source)
        for layer in self.encoder:
            x = layer(x, mask)
        return self.encoder_norm(x)

    def decode(self, memory: Tensor, source: PackedLayout, target: PackedLayout) -> Tensor:
        """Return the decoder states of `target`, given the encoder states `memory` of `source`."""
        x = self._add_positions(self.embed(target.values), target)
        mask = self._build_mask(target, target, causal=True)
        memory_mask = self._build_mask(target, source)
        for layer in self.decoder:
            x = layer(x, mask, memory, memory_mask)
        return self.decoder_norm(x)

    def compute_logits(self, states: Tensor) -> Tensor:
        """Return the logits of `states` under the tied embedding matrix."""
        return F.linear(states, self.embedding.weight)

    def start_decoding(
        self, memory: Tensor, source: PackedLayout, beam_size: int, max_steps: int
    ) -> StaticCacheDecoder:
        """Return a decoder for `memory` and `source`, reusing a cached one if possible.

        Its buffers store `beam_size` hypotheses per sentence and at least `max_steps` steps.
        """
        sizes = (len(memory), memory.shape[1], max_steps)
        reusable = (cached for cached in self.cached_decoders if cached.can_reuse(beam_size, sizes))
        decoder = next(reusable, None)
        if decoder is None:
            if len(self.cached_decoders) == _MAX_CACHED_DECODERS:
                self.cached_decoders.clear()  # Evicting one would release all CUDA graphs anyway.
                torch.cuda.empty_cache()  # Only this call frees the memory of the graphs.
            capacity = (1 << (size - 1).bit_length() for size in sizes)
            decoder = StaticCacheDecoder(self, beam_size, *capacity)
            self.cached_decoders.append(decoder)
        decoder.start_batch(memory, source.sentence_indices >= 0)
        return decoder


def build_attention_mask(queries: PackedLayout, keys: PackedLayout, causal: bool = False) -> Tensor:
    """Return an additive mask [rows, 1, query columns, key columns] from `queries` to `keys`.

    A query attends only to its own sentence and, if `causal`, not to later keys. A padding query
    attends to all sentences, because the softmax of a fully masked row is undefined.
    """
    query_sentences = queries.sentence_indices[:, None, :, None]
    allowed = (query_sentences == keys.sentence_indices[:, None, None, :]) | (query_sentences < 0)
    return torch.where(allowed.tril() if causal else allowed, 0.0, -torch.inf)


class StaticCacheDecoder:
    """An incremental decoder for `model` with fixed buffers, so that its steps can be CUDA graphs.

    Successive batches reuse the buffers, sized for `row_count` sentences of `column_count` source
    positions, with `beam_size` hypotheses of `max_steps` tokens each. All hypotheses of a sentence
    append to one key-value cache, and a mask selects the entries of each one's ancestors.
    Reordering the beam changes only the mask.
    """

    def __init__(
        self, model: Transformer, beam_size: int, row_count: int, column_count: int, max_steps: int
    ) -> None:
        self.model = weakref.proxy(model)
        self.layers = cast(list[DecoderLayer], list(model.decoder))
        self.beam_size, self.step_index = beam_size, 0
        self.capacity = (row_count, column_count, max_steps)
        max_steps = max(max_steps, _STEPS_PER_GRAPH)
        new_zeros = model.embedding.weight.new_zeros
        head_count = self.layers[0].attention.head_count
        leading_shape = (len(self.layers), 2, row_count, head_count)
        self.memory = new_zeros(*leading_shape, column_count, model.width // head_count)
        self.cache = new_zeros(*leading_shape, beam_size * max_steps, model.width // head_count)
        self.memory_mask = new_zeros(row_count, 1, 1, column_count)
        self.ancestor_mask = new_zeros(row_count, beam_size, beam_size * max_steps)
        self.device = device = self.cache.device
        self.sinusoids = model.compute_sinusoids(torch.arange(max_steps, device=device))
        self.diagonal_mask = torch.eye(beam_size, device=device).log().expand(row_count, -1, -1)
        self.graph_runners: list[CudaGraphRunner] = [
            CudaGraphRunner(device) for _ in range(max_steps // _STEPS_PER_GRAPH)
        ]

    def can_reuse(self, beam_size: int, sizes: tuple[int, ...]) -> bool:
        """Return whether `beam_size` matches and capacity covers `sizes` (rows, columns, steps).

        Buffers that are much too large are rejected too, because they would be slow.
        """
        return beam_size == self.beam_size and all(
            size <= capacity <= max(8 * size, 32)
            for size, capacity in zip(sizes, self.capacity, strict=True)
        )

    def start_batch(self, memory: Tensor, source_mask: Tensor) -> None:
        """Reset the buffers for the encoder states `memory`. `source_mask` is False at padding."""
        row_count, column_count = source_mask.shape
        for buffer, layer in zip(self.memory, self.layers, strict=True):
            keys_values = layer.cross_attention.project_keys_values(memory)
            buffer[:, :row_count, :, :column_count] = keys_values
        self.memory_mask[:row_count] = -torch.inf
        self.memory_mask[:row_count, 0, 0, :column_count] = source_mask.log()
        self.ancestor_mask.fill_(-torch.inf)
        self.step_index = 0

    def step(self, slots: IntArray, parent_slots: IntArray, token_ids: IntArray) -> Tensor:
        """Return the logits of `slots`, which become `parent_slots` extended by `token_ids`."""
        # Inactive slots are computed too, and their results are discarded.
        slot_inputs = np.zeros((2, self.capacity[0] * self.beam_size), np.int64)
        slot_inputs[:, slots] = parent_slots, token_ids
        cache_indices = self.step_index * self.beam_size + np.arange(self.beam_size)
        position = np.array([self.step_index])
        inputs = (*slot_inputs.reshape(2, -1, self.beam_size), cache_indices, position)
        logits = self.graph_runners[self.step_index // _STEPS_PER_GRAPH](self._run_step, inputs)
        self.step_index += 1
        return logits.index_select(0, to_device(self.device, slots))

    def _run_step(self, inputs: tuple[Tensor, ...]) -> Tensor:
        parent_slots, token_ids, cache_indices, position = inputs
        cache_length = (self.step_index // _STEPS_PER_GRAPH + 1) * _STEPS_PER_GRAPH * self.beam_size
        ancestor_mask = self.ancestor_mask[..., :cache_length]
        mask = F.embedding(parent_slots, ancestor_mask.flatten(0, 1))
        mask.index_copy_(2, cache_indices, self.diagonal_mask)
        ancestor_mask.copy_(mask)
        x = self.model.embed(token_ids) + self.sinusoids.index_select(0, position)
        for layer, cache, memory in zip(self.layers, self.cache, self.memory, strict=True):
            active_cache = cache[..., :cache_length, :]
            x = layer.decode_step(
                x, active_cache, cache_indices, mask[:, None], memory, self.memory_mask
            )
        return self.model.compute_logits(self.model.decoder_norm(x)).flatten(0, 1)
