"""Encoder-decoder backbones, such as T5, BART and Marian, whose encoder reads source vectors."""

from typing import Any

import torch
from torch import Tensor, nn

from gigr.nn.packing import PackedLayout
from gigr.nn.pretrained.backbone import PretrainedBackbone
from gigr.nn.pretrained.caching import CACHE_KEYWORD, DynamicCacheDecoder
from gigr.nn.transformer import build_attention_mask
from gigr.serialization.model_spec import PretrainedSpec

LOGITS_BIAS_KEY = "has_final_logits_bias"
"""The configuration key that is set if the model's `final_logits_bias` is not zero."""


class EncoderDecoder(PretrainedBackbone):
    """A backbone for the `transformers` sequence-to-sequence `model` described by `spec`."""

    def __init__(self, model: Any, spec: PretrainedSpec) -> None:
        super().__init__(model, spec)
        encoder, decoder = model.get_encoder(), model.get_decoder()
        self.input_scale = getattr(encoder.embed_tokens, "embed_scale", 1.0)
        if model.config.model_type == "marian":
            self.input_scale, decoder.embed_scale = encoder.embed_scale, 1.0
            for stack in (encoder, decoder):
                stack.embed_positions.requires_grad_(False)
        if model.config.model_type == "marian" or spec.config.get(LOGITS_BIAS_KEY):
            # The bias becomes a parameter, as buffers are not saved.
            model.lm_head.bias = nn.Parameter(model.final_logits_bias.flatten())

    def encode(self, vectors: Tensor, source: PackedLayout) -> Tensor:
        """Return the encoder states of `vectors`, arranged by `source`."""
        inputs, mask = self.build_inputs(vectors, source), build_attention_mask(source, source)
        return self.model.get_encoder()(inputs_embeds=inputs, attention_mask=mask)[0]

    def decode(self, memory: Tensor, source: PackedLayout, target: PackedLayout) -> Tensor:
        """Return the decoder states of `target`, given the encoder states `memory` of `source`."""
        mask = build_attention_mask(target, target, causal=True)
        memory_mask = build_attention_mask(target, source)
        return self.run_decoder(
            target.values, memory, memory_mask, attention_mask=mask, use_cache=False
        )[0]

    def run_decoder(
        self, token_ids: Tensor, memory: Tensor, memory_mask: Tensor, **options: Any
    ) -> Any:
        """Return the decoder's output for `token_ids`, attending to `memory` under `memory_mask`.

        `options` are passed on to the `transformers` decoder.
        """
        return self.model.get_decoder()(
            inputs_embeds=self.embed(token_ids),
            encoder_hidden_states=memory,
            encoder_attention_mask=memory_mask,
            **options,
        )

    def start_decoding(
        self, memory: Tensor, source: PackedLayout, beam_size: int, max_steps: int
    ) -> _Decoder:
        """Return a decoder for `memory`, `source` and `beam_size`. It ignores `max_steps`."""
        return _Decoder(self, memory, source, beam_size)


class _Decoder(DynamicCacheDecoder):
    backbone: EncoderDecoder

    def decode_prefix(self, token_ids: Tensor) -> Tensor:
        source_mask = self.source.sentence_indices[:, None, None] >= 0
        self.memory_mask = torch.where(source_mask, 0.0, -torch.inf)
        states, self.cache = self.backbone.run_decoder(
            token_ids, self.memory, self.memory_mask, use_cache=True
        )[:2]
        return states

    def decode_next_token(self, parent_rows: Tensor, token_ids: Tensor) -> Tensor:
        self.cache.reorder_cache(parent_rows)
        self.memory_mask = self.memory_mask.index_select(0, parent_rows)
        # Only the shape of the memory is read, because the cache has its keys and values.
        dummy_memory = self.memory[:1].expand(len(parent_rows), -1, -1)
        options = {CACHE_KEYWORD: self.cache, "use_cache": True}
        return self.backbone.run_decoder(token_ids, dummy_memory, self.memory_mask, **options)[0]
