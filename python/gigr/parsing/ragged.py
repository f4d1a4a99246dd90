"""Ragged arrays: integer rows of unequal length, stored in one flat array."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray

IntArray = NDArray[np.integer]


def get_row_starts(lengths: IntArray) -> IntArray:
    """Return the offset of each row in the flat array, given the row `lengths`."""
    return lengths.cumsum() - lengths


def get_positions(lengths: IntArray) -> IntArray:
    """Return each value's position within its row: `lengths` [3, 2] gives [0, 1, 2, 0, 1]."""
    return np.arange(lengths.sum()) - get_row_starts(lengths).repeat(lengths)


def get_row_pointers(lengths: IntArray) -> IntArray:
    """Return the CSR row pointers: `lengths` [3, 2] gives [0, 3, 5]."""
    return np.concatenate([[0], lengths.cumsum()])


def get_row_indices(lengths: IntArray) -> IntArray:
    """Return each value's row index: `lengths` [3, 2] gives [0, 0, 0, 1, 1]."""
    return np.arange(len(lengths)).repeat(lengths)


def gather_rows[T](items: Sequence[T], indices: IntArray, row_pointers: IntArray) -> list[list[T]]:
    """Return the `items` at `indices`, split into rows at the CSR `row_pointers`."""
    flat_items = [items[index] for index in indices.tolist()]
    return [flat_items[start:end] for start, end in pairwise(row_pointers.tolist())]


def assign_balanced_bins(sizes: IntArray, bin_count: int) -> IntArray:
    """Return a bin index below `bin_count` for each of `sizes`, balancing the bins' totals.

    Items are assigned greedily, in descending order of size, to the bin with the smallest total.
    """
    descending_order = np.argsort(-sizes, kind="stable")
    heap, sorted_bin_indices = [(0, index) for index in range(bin_count)], []
    for size in sizes[descending_order].tolist():
        total_size, bin_index = heap[0]
        heapq.heapreplace(heap, (total_size + size, bin_index))
        sorted_bin_indices.append(bin_index)
    bin_indices = np.empty_like(sizes)
    bin_indices[descending_order] = sorted_bin_indices
    return bin_indices


@dataclass(frozen=True)
class Ragged:
    """Rows stored as their concatenated `values` and their `lengths`."""

    values: IntArray
    lengths: IntArray

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[int]]) -> Self:
        """Build a ragged array of int64 from `rows`."""
        values = np.fromiter(chain.from_iterable(rows), np.int64)
        return cls(values, np.fromiter(map(len, rows), np.int64, len(rows)))

    def __len__(self) -> int:
        return len(self.lengths)

    def take(self, row_indices: IntArray) -> Ragged:
        """Return the rows at `row_indices`, like `numpy.take`."""
        lengths = self.lengths[row_indices]
        row_shifts = get_row_starts(self.lengths)[row_indices] - get_row_starts(lengths)
        value_indices = row_shifts.repeat(lengths)
        value_indices += np.arange(len(value_indices))
        return Ragged(self.values[value_indices], lengths)

    def merge_rows(self, group_pointers: IntArray) -> Ragged:
        """Return one concatenated row per row range `group_pointers[i]:group_pointers[i + 1]`."""
        offsets = get_row_pointers(self.lengths)[group_pointers]
        return Ragged(self.values, offsets[1:] - offsets[:-1])

    def wrap_rows(self, prefix: Sequence[int], suffix: Sequence[int]) -> Ragged:
        """Return a copy with `prefix` before and `suffix` after each row."""
        starts = get_row_starts(self.lengths)
        row_bounds = np.stack([starts, starts + self.lengths], 1)
        offsets = np.repeat(row_bounds, [len(prefix), len(suffix)], 1)
        values = np.insert(self.values, offsets.ravel(), np.tile([*prefix, *suffix], len(self)))
        return Ragged(values, self.lengths + len(prefix) + len(suffix))
