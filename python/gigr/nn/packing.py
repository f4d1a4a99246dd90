"""Sequence packing: arranges sentences in the rows of a matrix, one or several per row."""

import math
from typing import NamedTuple

import numpy as np

from gigr.nn.padding import IndexArray, Padding, no_padding, pad_array
from gigr.parsing.ragged import (
    IntArray,
    Ragged,
    assign_balanced_bins,
    get_positions,
    get_row_indices,
)
from gigr.serialization.model_spec import ModelSpec, SpecialTokenTemplate

IGNORE_INDEX = -100  # A label that the loss ignores.

# Matrix libraries compile and cache a kernel per shape, so column counts are rounded up.
_COLUMN_MULTIPLE, _SINGLE_ROW_COLUMN_MULTIPLE = 4, 64
# Longer rows need less padding, but the cost of attention is quadratic in their length.
_ROW_LENGTH = 64
_PAIR_ROW_LENGTH = 48  # For `assign_pair_rows`, which balances the rows further.


class PackedLayout(NamedTuple):
    """The sentences of one side of a batch. Each field is [rows, columns]."""

    values: IndexArray  # 0 in a padding cell
    positions: IndexArray  # each cell's position in its sentence
    sentence_indices: IndexArray  # each cell's sentence, or -1 in a padding cell


class PairBatch(NamedTuple):
    """The packed sources, decoder inputs and labels of a batch of training pairs."""

    source: PackedLayout  # Its values come from `build_source_indices`.
    target: PackedLayout  # Its values are the decoder's input token ids.
    label_indices: IndexArray  # [labels] the cell of the flattened target that predicts each label
    labels: IndexArray


def collate_pairs(
    spec: ModelSpec,
    source_lengths: IntArray,
    targets: Ragged,
    padding: Padding = no_padding,
    single_row: bool = False,
) -> PairBatch:
    """Return the packed batch of training pairs for the model `spec`.

    Args:
        spec: Determines the special tokens, and whether sentences can share a row.
        source_lengths: The number of positions of each source.
        targets: The token ids of each target, without special tokens.
        padding: Sets the padded numbers of rows, columns and labels.
        single_row: Pack all sentences in one row. Only for fused attention, which has no mask.
    """
    prefix = spec.template.target_prefix
    inputs = targets.wrap_rows(prefix, [])
    labels = targets.wrap_rows([IGNORE_INDEX] * (len(prefix) - 1), [spec.eos_token_id]).values
    sources = build_source_indices(source_lengths, spec.template)
    if spec.pretrained:
        if spec.pretrained.supports_packing:
            rows = assign_pair_rows(sources.lengths, inputs.lengths)
        else:
            rows = np.arange(len(targets))
        multiple = 1  # In a large model, padding costs more than compiling kernels.
    elif single_row:
        rows, multiple = np.zeros(len(targets), np.int64), _SINGLE_ROW_COLUMN_MULTIPLE
    else:
        rows, multiple = assign_rows(inputs.lengths), _COLUMN_MULTIPLE
    source, _ = build_layout(sources, rows, padding, "source columns", multiple)
    target, cells = build_layout(inputs, rows, padding, "target columns", multiple)
    label_count = padding("labels", len(labels))
    return PairBatch(
        source, target, pad_array(cells, label_count), pad_array(labels, label_count, IGNORE_INDEX)
    )


def assign_rows(lengths: IntArray, row_length: int = _ROW_LENGTH) -> IntArray:
    """Return a row index for each of the `lengths`, for balanced rows of about `row_length`."""
    # Rounding the sentences per row gives batches of the same size the same number of rows.
    sentences_per_row = round(max(row_length, int(lengths.max())) / lengths.mean())
    return assign_balanced_bins(lengths, math.ceil(len(lengths) / sentences_per_row))


def assign_pair_rows(source_lengths: IntArray, target_lengths: IntArray) -> IntArray:
    """Return a row index for each pair that balances both `source_lengths` and `target_lengths`.

    Starting from `assign_rows`, pairs swap rows until no swap improves the balance.
    """
    rows = assign_rows((source_lengths + target_lengths) // 2, _PAIR_ROW_LENGTH)
    lengths = np.stack([source_lengths, target_lengths])
    # [2, i, j]: the change in the length of the row of pair i, if pairs i and j swap.
    deltas = lengths[:, None, :] - lengths[:, :, None]
    while True:
        row_lengths = np.stack([np.bincount(rows, side) for side in lengths])[:, rows]
        # Half the change in the sum of the squared row lengths.
        costs = (deltas * (deltas + row_lengths[:, :, None] - row_lengths[:, None, :])).sum(0)
        best_swaps, unchanged_rows = costs.argmin(1), set(rows.tolist())
        candidates = np.flatnonzero(costs.min(1) < 0)
        if not len(candidates):
            return rows
        for swap in zip(candidates, best_swaps[candidates], strict=True):
            if unchanged_rows >= (swap_rows := set(rows[[*swap]].tolist())):
                rows[[*swap]], unchanged_rows = rows[[*swap[::-1]]], unchanged_rows - swap_rows


def build_source_indices(lengths: IntArray, template: SpecialTokenTemplate) -> Ragged:
    """Return the vector indices of sources of these `lengths`, wrapped in `template`.

    They index the concatenation of the source prefix, the source suffix and all source positions.
    """
    prefix_length = len(template.source_prefix)
    special_count = prefix_length + len(template.source_suffix)
    rows = Ragged(special_count + np.arange(lengths.sum()), lengths)
    if special_count:
        return rows.wrap_rows(range(prefix_length), range(prefix_length, special_count))
    return rows


def build_layout(
    sentences: Ragged,
    rows: IntArray,
    padding: Padding = no_padding,
    dimension_name: str = "columns",
    column_multiple: int = _COLUMN_MULTIPLE,
) -> tuple[PackedLayout, IntArray]:
    """Append `sentences[i]` to row `rows[i]`. Return the layout and each value's flat cell index.

    The column count is rounded up to `column_multiple`, then passed to `padding` as
    `dimension_name`.
    """
    row_lengths = np.bincount(rows, sentences.lengths).astype(np.int64)
    min_columns = -(-int(row_lengths.max()) // column_multiple) * column_multiple
    column_count = padding(dimension_name, min_columns)
    sentence_indices = get_row_indices(sentences.lengths)
    cells = np.empty_like(sentence_indices)
    occupied_cells = np.flatnonzero(np.arange(column_count) < row_lengths[:, None])
    cells[np.argsort(rows[sentence_indices], kind="stable")] = occupied_cells
    layout = np.zeros((3, padding("rows", len(row_lengths)) * column_count), np.int64)
    layout[2] = -1
    layout[:, cells] = sentences.values, get_positions(sentences.lengths), sentence_indices
    return PackedLayout(*layout.reshape(3, -1, column_count)), cells
