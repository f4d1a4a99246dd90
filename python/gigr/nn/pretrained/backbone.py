"""The base class of pretrained backbones: their embeddings, output layer and trainable weights."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.nn.backbone import Backbone
from gigr.nn.cuda_graphs import to_device
from gigr.nn.packing import PackedLayout, PairBatch
from gigr.nn.pretrained.lora import add_adapters, factor_adapters, merge_adapters
from gigr.nn.pretrained.modules import replace_modules, use_math_attention
from gigr.nn.pretrained.trainable_embeddings import TrainableEmbeddings
from gigr.parsing.ragged import IntArray
from gigr.serialization.adapter import LEFT, ROW_IDS, ROWS
from gigr.serialization.model_spec import PretrainedSpec


class PretrainedBackbone(Backbone):
    """The `transformers` `model` described by `spec`. Source vectors are its `inputs_embeds`."""

    label_padding_multiple = 64

    def __init__(self, model: Any, spec: PretrainedSpec) -> None:
        super().__init__()
        self.model, self.spec, self.width = model, spec, model.config.hidden_size
        # The trainable embeddings. The attribute's name is part of a checkpoint's tensor names.
        self.rows: TrainableEmbeddings | None = None
        # `transformers` does not scale `inputs_embeds`, so `embed` does.
        self.input_scale = getattr(model.get_input_embeddings(), "embed_scale", 1.0)
        replace_modules(model)

    @property
    def embedding_matrices(self) -> tuple[nn.Parameter, nn.Parameter]:
        """The input and output embedding matrices, which are one parameter if they are tied."""
        return self.model.get_input_embeddings().weight, self.model.lm_head.weight

    def append_embeddings(self, initial_token_ids: list[int]) -> None:
        """Append a token for each of the `initial_token_ids`, with a copy of its embeddings."""
        # `resize_token_embeddings` would tie an output layer that was trained untied.
        for weight in {*self.embedding_matrices, *self.model.lm_head.parameters()}:
            weight.data = torch.cat([weight.data, weight.data[initial_token_ids]])
        keys = {"vocab_size", "decoder_vocab_size"} & self.spec.config.keys()
        sizes = dict.fromkeys(keys, len(self.embedding_matrices[0]))
        self.model.config.update(sizes)
        updates = {"config": self.spec.config | sizes, "added_token_count": len(initial_token_ids)}
        self.spec = self.spec.model_copy(update=updates)

    def prepare_fine_tuning(self, token_ids: IntArray, lora_rank: int) -> None:
        """Freeze all embeddings except those of `token_ids`.

        A nonzero `lora_rank` adds adapters, and trains only the added and EOS tokens' embeddings.
        """
        trainable_ids = token_ids
        if lora_rank:
            add_adapters(self.model, lora_rank)
            is_added = token_ids >= len(self.embedding_matrices[0]) - self.spec.added_token_count
            trainable_ids = token_ids[is_added | (token_ids == self.spec.eos_token_id)]
        self.rows = TrainableEmbeddings(trainable_ids, token_ids, *self.embedding_matrices)
        for weight in (*self.embedding_matrices, *self.model.lm_head.parameters()):
            weight.requires_grad_(False)

    def get_tuned_token_ids(self) -> IntArray | None:
        """Return the `token_ids` of `prepare_fine_tuning`, or None if it was not called."""
        return self.rows.corpus_ids.numpy(force=True) if self.rows else None

    def merge_tuned_weights(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return `values` with the adapters and trainable embeddings merged into the base model."""
        if not self.rows:
            return values
        merged = merge_adapters(self, values)
        for name, rows_name in self._get_embedding_names(self.rows).items():
            row_values = merged.pop(rows_name)
            merged[name] = values[name].index_copy(0, self.rows.trainable_ids, row_values)
        return merged

    def extract_adapter(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the LoRA adapter in `values`, as `gigr.serialization.adapter` describes it."""
        arrays = factor_adapters(self, values)
        base_names = [name for name in arrays if name + LEFT in arrays]
        if not (self.rows and base_names):
            return {}
        for name, rows_name in self._get_embedding_names(self.rows).items():
            arrays |= {name + ROWS: arrays.pop(rows_name), name + ROW_IDS: self.rows.trainable_ids}
            base_names.append(name)
        return {name: array for name, array in arrays.items() if name not in base_names}

    def _get_embedding_names(self, embeddings: TrainableEmbeddings) -> dict[str, str]:
        """Map the parameter name of each embedding matrix to that of its rows in `embeddings`."""
        names = {weight: name for name, weight in self.named_parameters()}
        pairs = zip(self.embedding_matrices, (embeddings.inputs, embeddings.outputs), strict=True)
        return {names[matrix]: names[trainable_rows] for matrix, trainable_rows in pairs}

    def get_linear_weights(self) -> list[Tensor]:
        """Return the trainable weight matrices of the linear layers, except the output layer."""
        return [
            weight
            for weight in super().get_linear_weights()
            if weight.requires_grad and weight is not self.embedding_matrices[1]
        ]

    def embed(self, token_ids: Tensor) -> Tensor:
        """Return the scaled input embeddings of `token_ids`, including any trainable rows."""
        lookup = self.rows.embed if self.rows else F.embedding
        return lookup(token_ids, self.embedding_matrices[0]) * self.input_scale

    def build_inputs(self, vectors: Tensor, source: PackedLayout) -> Tensor:
        """Return `vectors` and the special tokens as `source` arranges them, [rows, columns, D]."""
        prefix, suffix, _ = self.spec.template
        special_vectors = self.embed(to_device(vectors.device, np.array(prefix + suffix)))
        return F.embedding(source.values, torch.cat([special_vectors, vectors]))

    def compute_label_states(self, vectors: Tensor, batch: PairBatch) -> Tensor:
        """Return the decoder state for each label of `batch`, given the source `vectors`."""
        with use_math_attention() if vectors.is_cpu and self.training else nullcontext():
            return super().compute_label_states(vectors, batch)

    def compute_logits(self, states: Tensor) -> Tensor:
        """Return the logits of `states` over the full vocabulary."""
        return self._build_full_output_layer()(states)

    def get_output_layer(self, labels: Tensor) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """Return the output layer, sampled during fine-tuning, and the columns of `labels`."""
        if not (self.rows and self.training):
            return self._build_full_output_layer(), labels
        matrix, bias = self.embedding_matrices[1], self.model.lm_head.bias
        layer, labels = self.rows.sample_output_layer(labels, matrix, bias)
        return lambda states: layer(states * self.spec.output_scale), labels

    def _build_full_output_layer(self) -> Callable[[Tensor], Tensor]:
        matrix: Tensor = self.embedding_matrices[1]
        if self.rows:
            matrix = matrix.index_copy(0, self.rows.trainable_ids, self.rows.outputs)
        return lambda x: F.linear(x * self.spec.output_scale, matrix, self.model.lm_head.bias)
