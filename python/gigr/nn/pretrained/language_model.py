"""Decoder-only backbones, which read the source vectors as a prefix of the target."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from transformers import DynamicCache

from gigr.nn.packing import PackedLayout
from gigr.nn.pretrained.backbone import PretrainedBackbone
from gigr.nn.pretrained.caching import CACHE_KEYWORD, DynamicCacheDecoder
from gigr.nn.transformer import build_attention_mask

_PER_LAYER_MASK_MODEL_TYPES = ("gemma3_text", "qwen2", "qwen3")  # One mask for each layer type.


class LanguageModel(PretrainedBackbone):
    """A backbone for a causal language model."""

    def encode(self, vectors: Tensor, source: PackedLayout) -> Tensor:
        """Return `vectors` and the special tokens, arranged by `source`. There is no encoder."""
        return self.build_inputs(vectors, source)

    def decode(
        self, memory: Tensor, source: PackedLayout, target: PackedLayout, cache: Any = None
    ) -> Tensor:
        """Return the states of `target` after the prefix `memory`, and fill `cache` if given.

        A row has its sources and then its targets. A target's positions continue from those of its
        sentence in `source`.
        """
        is_same_sentence = target.sentence_indices[:, :, None] == source.sentence_indices[:, None]
        shifted = target._replace(positions=target.positions + is_same_sentence.sum(-1))
        layout = PackedLayout(*(torch.cat(sides, 1) for sides in zip(source, shifted, strict=True)))
        inputs = torch.cat([memory, self.embed(target.values)], 1)
        mask = self.apply_sliding_window(
            build_attention_mask(layout, layout, causal=True), layout.positions, layout.positions
        )
        states = self.run_model(inputs, layout.positions, mask, cache)
        return states[:, memory.shape[1] :]

    def apply_sliding_window(
        self, mask: Tensor, query_positions: Tensor, key_positions: Tensor
    ) -> Any:
        """Return `mask` limited to the model's window over `query_positions` and `key_positions`.

        `transformers` applies the window only to the masks that it creates. Some model types take
        a dictionary of masks by layer type.
        """
        model_type, window = self.model.config.model_type, self.spec.config.get("sliding_window")
        if not (window and model_type in (*_PER_LAYER_MASK_MODEL_TYPES, "mistral")):
            return mask
        distances = query_positions[:, None, :, None] - key_positions[:, None, None, :]
        sliding_mask = mask.masked_fill(distances >= window, -torch.inf)
        if model_type in _PER_LAYER_MASK_MODEL_TYPES:
            return {"full_attention": mask, "sliding_attention": sliding_mask}
        return sliding_mask

    def run_model(self, inputs: Tensor, positions: Tensor, mask: Any, cache: Any) -> Tensor:
        """Return the final states of `inputs` at `positions` under `mask`, updating any `cache`."""
        options = {CACHE_KEYWORD: cache, "use_cache": cache is not None}
        return self.model.base_model(
            inputs_embeds=inputs, position_ids=positions, attention_mask=mask, **options
        )[0]

    def start_decoding(
        self, memory: Tensor, source: PackedLayout, beam_size: int, max_steps: int
    ) -> _Decoder:
        """Return a decoder for `memory`, `source` and `beam_size`. It ignores `max_steps`."""
        return _Decoder(self, memory, source, beam_size)


class _Decoder(DynamicCacheDecoder):
    backbone: LanguageModel
    cache: Any

    def decode_prefix(self, token_ids: Tensor) -> Tensor:
        self.cache, prefix_length = DynamicCache(), token_ids.shape[1]
        sentence_indices = self.source.sentence_indices
        self.key_mask = F.pad(sentence_indices >= 0, (0, prefix_length), value=True)
        positions = torch.arange(prefix_length, device=token_ids.device).expand_as(token_ids)
        prefix = PackedLayout(token_ids, positions, sentence_indices[:, :1].expand_as(token_ids))
        return self.backbone.decode(self.memory, self.source, prefix, self.cache)

    def decode_next_token(self, parent_rows: Tensor, token_ids: Tensor) -> Tensor:
        self.cache.reorder_cache(parent_rows)
        self.key_mask = F.pad(self.key_mask.index_select(0, parent_rows), (0, 1), value=True)
        positions = self.key_mask.sum(1, keepdim=True) - 1
        mask = torch.where(self.key_mask[:, None, None], 0.0, -torch.inf)
        mask = self.backbone.apply_sliding_window(mask, positions, self.key_mask.cumsum(1) - 1)
        return self.backbone.run_model(self.backbone.embed(token_ids), positions, mask, self.cache)
