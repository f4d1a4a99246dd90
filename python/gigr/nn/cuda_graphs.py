"""Transfers index arrays to a GPU in one copy, and replays fixed-shape steps as CUDA graphs."""

import weakref
from collections.abc import Callable
from threading import RLock
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gigr.text.gc_utils import pause_gc

_ALIGNMENT_PADDING = np.zeros(1, np.int64)
_GRAPHS: dict[object, torch.cuda.CUDAGraph] = {}  # All CUDA graphs of this process.
_GRAPHS_LOCK = RLock()


def to_device(device: torch.device, arrays: Any) -> Any:
    """Return `arrays`, an integer array or nested tuples of them, as int64 tensors on `device`.

    The copy is asynchronous.
    """
    if device.type == "cpu":
        return _map_arrays(
            lambda array: torch.from_numpy(array.astype(np.int64, copy=False)), arrays
        )
    return _unpack_buffer(_pack_buffer(arrays).to(device, non_blocking=True), arrays)


class CudaGraphRunner[Inputs]:
    """Runs a function on `device`, as a CUDA graph on a GPU. All inputs must have the same shapes.

    On a GPU, launching a small model's kernels takes longer than running them. The first call
    warms up the libraries, the second captures the graph, and later calls replay it.
    """

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.buffer: Tensor | None = None
        self.key = object()  # The key in `_GRAPHS`. Using `self` would prevent its collection.
        weakref.finalize(self, _release_graphs, self.key).atexit = False

    @property
    def graph(self) -> torch.cuda.CUDAGraph | None:
        """The captured graph, or None before its capture and after its release."""
        return _GRAPHS.get(self.key)

    def __call__(self, function: Callable[[Inputs], Tensor], inputs: Inputs) -> Tensor:
        """Return `function` of `inputs` on the device. The next call may overwrite the result."""
        if self.device.type == "cpu":
            return function(to_device(self.device, inputs))
        if self.buffer is None:
            self.buffer = _pack_buffer(inputs).to(self.device, non_blocking=True)
            return function(_unpack_buffer(self.buffer, inputs))
        self.buffer.copy_(_pack_buffer(inputs), non_blocking=True)
        # Neither another thread nor the garbage collector may release the graphs in this block.
        with _GRAPHS_LOCK, pause_gc():
            if self.graph is None:
                tensors = _unpack_buffer(self.buffer, inputs)
                _GRAPHS[self.key] = self._capture_graph(function, tensors)
            _GRAPHS[self.key].replay()
        return self.result

    def _capture_graph(
        self, function: Callable[[Inputs], Tensor], inputs: Inputs
    ) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        # `torch.cuda.graph` would empty the allocator's cache, which costs more than the capture.
        with torch.cuda.stream(torch.cuda.Stream(self.device)):
            graph.capture_begin(capture_error_mode="thread_local")
            try:
                self.result = function(inputs)
            finally:
                graph.capture_end()
        return graph


def _release_graphs(key: object) -> None:
    """Release all graphs if `key` has one. The others are captured again on their next use.

    In some versions of PyTorch, destroying a graph frees its stream's cuBLAS workspace. Streams
    come from a pool, so any other graph may have been captured with that workspace.
    """
    with _GRAPHS_LOCK:
        if key in _GRAPHS:
            _GRAPHS.clear()


def _map_arrays(function: Callable[[np.ndarray], Any], tree: Any) -> Any:
    """Apply `function` to each array in `tree`, keeping its tuple types and its other leaves."""
    if isinstance(tree, tuple):
        return getattr(tree, "_make", tuple)(_map_arrays(function, child) for child in tree)
    return function(tree) if isinstance(tree, np.ndarray) else tree


def _pack_buffer(arrays: Any) -> Tensor:
    """Concatenate `arrays` in pinned memory.

    Each array is aligned to 16 bytes, because Triton would compile a kernel for each alignment.
    """
    chunks: list[np.ndarray] = []
    _map_arrays(
        lambda array: chunks.extend([array.ravel(), _ALIGNMENT_PADDING[: array.size % 2]]), arrays
    )
    return torch.from_numpy(np.concatenate(chunks, dtype=np.int64)).pin_memory()


def _unpack_buffer[Inputs](buffer: Tensor, arrays: Inputs) -> Inputs:
    """Return views of `buffer` with the structure and shapes of the `arrays` packed into it."""
    sizes: list[int] = []
    _map_arrays(lambda array: sizes.extend([array.size, array.size % 2]), arrays)
    chunks = iter(buffer.split_with_sizes(sizes)[::2])
    return _map_arrays(lambda array: next(chunks).view(array.shape), arrays)
