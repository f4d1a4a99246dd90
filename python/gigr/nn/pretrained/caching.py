"""Incremental decoding with the key-value cache of `transformers`."""

import inspect
from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor
from transformers import T5Model

from gigr.nn.cuda_graphs import to_device
from gigr.nn.packing import PackedLayout
from gigr.nn.pretrained.backbone import PretrainedBackbone
from gigr.parsing.ragged import IntArray

# The name of the cache parameter differs between the supported versions of `transformers`.
CACHE_KEYWORD = (
    "cache" if "cache" in inspect.signature(T5Model.forward).parameters else "past_key_values"
)


class DynamicCacheDecoder(ABC):
    """A decoder for `backbone` whose cache has one row per active hypothesis.

    `memory` is the encoded `source`, and each sentence has up to `beam_size` hypotheses.
    """

    def __init__(
        self, backbone: PretrainedBackbone, memory: Tensor, source: PackedLayout, beam_size: int
    ) -> None:
        self.backbone, self.memory, self.source = backbone, memory, source
        self.slot_rows = np.arange(len(memory) * beam_size) // beam_size  # Each slot's cache row.
        self.step_index = 0

    def step(self, slots: IntArray, parent_slots: IntArray, token_ids: IntArray) -> Tensor:
        """Return the logits of `slots`, which become `parent_slots` extended by `token_ids`."""
        if self.step_index:
            inputs = (self.slot_rows[parent_slots], token_ids[:, None])
            states = self.decode_next_token(*to_device(self.memory.device, inputs))
        else:  # Each sentence has one hypothesis.
            prefix_ids = np.tile(self.backbone.spec.template.target_prefix, (len(slots), 1))
            states = self.decode_prefix(to_device(self.memory.device, prefix_ids))
        self.slot_rows[slots] = np.arange(len(slots))
        self.step_index += 1
        return self.backbone.compute_logits(states[:, -1])

    @abstractmethod
    def decode_prefix(self, token_ids: Tensor) -> Tensor:
        """Create the cache, and return the states [sentences, tokens, width] of `token_ids`."""

    @abstractmethod
    def decode_next_token(self, parent_rows: Tensor, token_ids: Tensor) -> Tensor:
        """Reorder the cache by `parent_rows`, and return the states of the appended `token_ids`."""
