"""Padding that gives every batch the same shapes, as a CUDA graph requires."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from gigr.parsing.ragged import IntArray

type IndexArray = Any
"""Integer indices: a NumPy array after collation, and a tensor after `to_device`."""

type Padding = Callable[[str, int], int]
"""Maps a dimension's name and size to its padded size."""


def no_padding(name: str, size: int) -> int:
    """The identity `Padding`: return `size` for any dimension `name`."""
    return size


def pad_array(array: IntArray, size: int, value: int = 0) -> IntArray:
    """Return `array` extended with `value` to the length `size`."""
    if size == len(array):
        return array
    return np.concatenate([array, np.full(size - len(array), value)])


class FixedPadding:
    """A `Padding` that records sizes until `freeze_sizes`, and then pads to fixed sizes."""

    def __init__(self) -> None:
        self.observed_sizes: dict[str, list[int]] = defaultdict(list)
        self.sizes: dict[str, int] = {}
        self.has_overflowed = False

    def __call__(self, name: str, size: int) -> int:
        """Return the fixed size of the dimension `name`, or `size` if that is larger."""
        if not self.sizes:
            self.observed_sizes[name].append(size)
            return size
        self.has_overflowed |= size > self.sizes[name]
        return max(size, self.sizes[name])

    def check_and_reset_fit(self) -> bool:
        """Return whether no size has exceeded its fixed size since the previous call."""
        has_overflowed, self.has_overflowed = self.has_overflowed, False
        return not has_overflowed

    def freeze_sizes(self) -> None:
        """Set each fixed size from the 95th percentile, so an outlier does not pad every batch."""
        for name, sizes in self.observed_sizes.items():
            multiple = 2 if name == "rows" else 16
            self.sizes[name] = multiple * int(np.ceil(1.1 * np.quantile(sizes, 0.95) / multiple))
            if 0 < max(sizes) < 4 * multiple:  # Small counts have the largest relative variance.
                self.sizes[name] += multiple
