"""The interface of a backbone: a training loss, and an incremental decoder for beam search."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.nn import fused_cpu
from gigr.nn.packing import IGNORE_INDEX, PackedLayout, PairBatch
from gigr.parsing.ragged import IntArray

# On a CPU the loss is computed for this many labels at a time, so that the logits stay in cache.
_CPU_CHUNK_SIZE = 256


class Decoder(Protocol):
    """The incremental decoding state of a batch of sentences.

    Hypothesis `h` of sentence `s` has the slot `s * beam_size + h`. Each sentence starts with one
    empty hypothesis.
    """

    def step(self, slots: IntArray, parent_slots: IntArray, token_ids: IntArray) -> Tensor:
        """Extend the hypotheses in `parent_slots` by `token_ids`, and store them in `slots`.

        Returns the next token's logits, [len(slots), vocabulary]. At the first step each slot is
        its own parent, and its token is the last one of the template's `target_prefix`.
        """


class Backbone(nn.Module, ABC):
    """A sequence model from source embeddings to target tokens. It owns the token embeddings."""

    width: int
    label_padding_multiple = _CPU_CHUNK_SIZE  # On a CPU, padding the labels makes shapes repeat.

    @abstractmethod
    def embed(self, token_ids: Tensor) -> Tensor:
        """Return the embeddings of `token_ids`, scaled as the encoder expects."""

    @abstractmethod
    def encode(self, vectors: Tensor, source: PackedLayout) -> Tensor:
        """Return the encoder states [rows, columns, width] of `vectors`, arranged by `source`."""

    @abstractmethod
    def decode(self, memory: Tensor, source: PackedLayout, target: PackedLayout) -> Tensor:
        """Return the causal decoder states [rows, columns, width] of `target`.

        `memory` is the result of `encode` for the layout `source`.
        """

    @abstractmethod
    def compute_logits(self, states: Tensor) -> Tensor:
        """Project decoder `states` [..., width] to logits [..., vocabulary]."""

    @abstractmethod
    def start_decoding(
        self, memory: Tensor, source: PackedLayout, beam_size: int, max_steps: int
    ) -> Decoder:
        """Return a decoder for `beam_size` hypotheses per sentence and up to `max_steps` steps.

        `memory` is the result of `encode` for `source`, which must have one sentence per row.
        """

    def get_linear_weights(self) -> list[Tensor]:
        """Return the weight matrices of the linear layers."""
        return [module.weight for module in self.modules() if isinstance(module, nn.Linear)]

    def prepare_fine_tuning(self, token_ids: IntArray, lora_rank: int) -> None:
        """Freeze or add weights to train on a corpus of `token_ids`. `lora_rank` 0 is no LoRA."""

    def get_tuned_token_ids(self) -> IntArray | None:
        """Return the `token_ids` of `prepare_fine_tuning`, or None if the backbone ignores them."""
        return None

    def merge_tuned_weights(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return `values`, by parameter name, with the weights added for fine-tuning merged in."""
        return values

    def extract_adapter(self, values: dict[str, Tensor]) -> dict[str, Tensor]:
        """Return the LoRA adapter in the parameter `values`, or no arrays if there is none."""
        return {}

    def get_output_layer(self, labels: Tensor) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """Return the loss's function from states to logits, and `labels` as its column indices."""
        return self.compute_logits, labels

    def compute_label_states(self, vectors: Tensor, batch: PairBatch) -> Tensor:
        """Return the decoder state for each label of `batch`, given the source `vectors`."""
        states = self.decode(self.encode(vectors, batch.source), batch.source, batch.target)
        return states.flatten(0, 1).index_select(0, batch.label_indices)

    def compute_loss(
        self, vectors: Tensor, batch: PairBatch, label_smoothing: float = 0.0, r_drop: float = 0.0
    ) -> Tensor:
        """Return the cross-entropy with `label_smoothing`, summed over the labels of `batch`.

        `vectors` are the source embeddings. R-Drop (Liang et al., 2021) runs two passes with
        different dropout masks, and adds `r_drop` times their symmetric KL divergence.
        """
        chunk_size = _CPU_CHUNK_SIZE if vectors.is_cpu else len(batch.labels)
        padding = -len(batch.labels) % self.label_padding_multiple if vectors.is_cpu else 0
        project, labels = self.get_output_layer(
            F.pad(batch.labels, (0, padding), value=IGNORE_INDEX)
        )
        passes = [self.compute_label_states(vectors, batch) for _ in range(2 if r_drop else 1)]
        chunks = [F.pad(states, (0, 0, 0, padding)).split(chunk_size) for states in passes]
        is_fused = fused_cpu.is_applicable(self, vectors)
        loss_function = _compute_fused_loss if is_fused else _compute_loss
        losses = [
            loss_function(list(map(project, state_chunks)), label_chunk, label_smoothing, r_drop)
            for label_chunk, *state_chunks in zip(labels.split(chunk_size), *chunks, strict=True)
        ]
        return torch.stack(losses).sum()


def _compute_fused_loss(
    logits_per_pass: list[Tensor], labels: Tensor, label_smoothing: float, r_drop: float
) -> Tensor:
    return fused_cpu.FusedLoss.apply(labels, label_smoothing, r_drop, *logits_per_pass)


def _compute_loss(
    logits_per_pass: list[Tensor], labels: Tensor, label_smoothing: float, r_drop: float
) -> Tensor:
    log_probs_per_pass = [
        F.log_softmax(logits, -1, dtype=torch.float32) for logits in logits_per_pass
    ]
    losses = torch.stack(
        [
            (1 - label_smoothing) * F.nll_loss(log_probs, labels, reduction="none")
            - label_smoothing / log_probs.shape[-1] * log_probs.sum(-1)
            for log_probs in log_probs_per_pass
        ]
    ).mean(0)
    if r_drop:
        first, second = log_probs_per_pass
        losses = losses + r_drop / 2 * ((first.exp() - second.exp()) * (first - second)).sum(-1)
    return (losses * (labels != IGNORE_INDEX)).sum()
