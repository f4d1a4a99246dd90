"""Trains only those rows of a large embedding matrix that a corpus uses."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gigr.nn.pretrained.modules import to_autocast_dtype
from gigr.parsing.ragged import IntArray

_NEGATIVE_SAMPLE_FRACTION = 1 / 16  # The fraction of the non-corpus tokens sampled at each step.


class TrainableEmbeddings(nn.Module):
    """Trainable copies of the rows `trainable_ids` of a frozen `input_matrix` and `output_matrix`.

    `corpus_ids` are all frequent tokens of the corpus, and include `trainable_ids`.
    """

    trainable_ids: Tensor
    corpus_ids: Tensor
    row_indices: Tensor  # [vocabulary] each token's index in `trainable_ids`, or -1

    def __init__(
        self,
        trainable_ids: IntArray,
        corpus_ids: IntArray,
        input_matrix: Tensor,
        output_matrix: Tensor,
    ) -> None:
        super().__init__()
        ids = torch.tensor(trainable_ids)
        row_indices = torch.full([len(input_matrix)], -1).index_copy(0, ids, torch.arange(len(ids)))
        self.register_buffer("trainable_ids", ids, persistent=False)
        self.register_buffer("corpus_ids", torch.tensor(corpus_ids), persistent=False)
        self.register_buffer("row_indices", row_indices, persistent=False)
        # Tied matrices are one key, so they share one parameter.
        rows = {
            matrix: nn.Parameter(matrix.detach().index_select(0, ids))
            for matrix in (input_matrix, output_matrix)
        }
        self.inputs, self.outputs = rows[input_matrix], rows[output_matrix]

    def embed(self, token_ids: Tensor, frozen_matrix: Tensor) -> Tensor:
        """Return the trainable row of each of the `token_ids`, or else its `frozen_matrix` row."""
        row_indices = F.embedding(token_ids, self.row_indices.unsqueeze(1))
        trainable_rows = F.embedding(row_indices.squeeze(-1).clamp(min=0), self.inputs)
        return torch.where(row_indices >= 0, trainable_rows, F.embedding(token_ids, frozen_matrix))

    def sample_output_layer(
        self, labels: Tensor, frozen_matrix: Tensor, bias: Tensor | None
    ) -> tuple[Callable[[Tensor], Tensor], Tensor]:
        """Return a sampled softmax layer (Jean et al., 2015), and the columns of `labels` in it.

        The layer has the rows of `frozen_matrix` and `bias` for the corpus tokens, the `labels` and
        random negative samples, which are weighted to represent the omitted rows. Without negative
        samples, the model would not learn to prefer the corpus's "commission" to a "Commission"
        that is not in the corpus.
        """
        vocabulary_size, device = len(frozen_matrix), frozen_matrix.device
        frozen_count, label_ids = vocabulary_size - len(self.trainable_ids), labels.clamp(min=0)
        unused_count = vocabulary_size - len(self.corpus_ids)
        sample_count = max(math.ceil(unused_count * _NEGATIVE_SAMPLE_FRACTION), len(labels))
        selected_count = frozen_count - unused_count + min(unused_count, sample_count)
        # Priority 2 is always selected, -1 never, and random priorities in [0, 1) fill the rest.
        priorities = torch.rand(vocabulary_size, device=device)
        priorities.index_fill_(0, torch.cat([label_ids, self.corpus_ids]), 2)
        priorities.index_fill_(0, self.trainable_ids, -1)
        priorities, frozen_ids = priorities.topk(selected_count)
        is_required = priorities > 1
        required_count = is_required.sum()
        sample_weight = (frozen_count - required_count) / (selected_count - required_count)
        importance_weights = torch.where(is_required, 1, sample_weight)
        token_ids = torch.cat([self.trainable_ids, frozen_ids])
        offsets = F.pad(importance_weights.log(), (len(self.trainable_ids), 0))
        if bias is not None:
            offsets += bias.index_select(0, token_ids)
        weight = to_autocast_dtype(
            torch.cat([self.outputs, frozen_matrix.index_select(0, frozen_ids)])
        )
        columns = self.row_indices.index_copy(
            0, token_ids, torch.arange(len(token_ids), device=device)
        )
        labels = torch.where(labels < 0, labels, columns.index_select(0, label_ids))
        return lambda states: F.linear(states, weight, offsets), labels
