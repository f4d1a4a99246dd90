"""Reads and writes named arrays as safetensors files with checksums, and quantizes them to int8."""

import os
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save_file

type Weights = Mapping[str, np.ndarray]

_SCALE_SUFFIX = ":steps"  # Appended to a quantized weight's name to name its per-row scales.


class QuantizedWeights(Mapping[str, np.ndarray]):
    """A float32 view of `arrays`, in which weights stored as int8 are dequantized on access."""

    def __init__(self, arrays: Weights) -> None:
        self.arrays = arrays

    def __getitem__(self, name: str) -> np.ndarray:
        scales = self.arrays.get(name + _SCALE_SUFFIX)
        return self.arrays[name] if scales is None else self.arrays[name] * scales

    def __iter__(self) -> Iterator[str]:
        return (name for name in self.arrays if not name.endswith(_SCALE_SUFFIX))

    def __len__(self) -> int:
        return sum(1 for _ in self)


def quantize_weights(weights: Weights) -> QuantizedWeights:
    """Return `weights` with each matrix in int8, with one scale per row as in the CPU engine."""
    arrays = dict(weights)
    for name, array in weights.items():
        if array.ndim > 1:
            scales = np.maximum(np.abs(array).max(-1, keepdims=True) / 127, np.float32(1e-30))
            arrays |= {name: np.rint(array / scales).astype(np.int8), name + _SCALE_SUFFIX: scales}
    return QuantizedWeights(arrays)


def get_stored_arrays(weights: Weights) -> Weights:
    """Return the arrays that represent `weights` on disk, including any quantization scales."""
    return weights.arrays if isinstance(weights, QuantizedWeights) else weights


def get_shapes_and_dtypes(weights: Weights) -> dict[str, tuple[tuple[int, ...], np.dtype]]:
    """Return the shape and dtype of each of the `weights`, without dequantizing any."""
    arrays, shapes_and_dtypes = get_stored_arrays(weights), {}
    for name in weights:
        factors = [arrays[key] for key in (name, name + _SCALE_SUFFIX) if key in arrays]
        shape = np.broadcast_shapes(*(factor.shape for factor in factors))
        shapes_and_dtypes[name] = shape, np.result_type(*factors)
    return shapes_and_dtypes


def save_weights(
    weights: Weights, path: Path, file_checksums: Mapping[str, int] | None = None
) -> None:
    """Write `weights` and their checksum to `path`, and flush the file to disk.

    `file_checksums` maps the names of related files in the same directory to their checksums.
    """
    arrays = {name: np.asarray(array, order="C") for name, array in weights.items()}
    entries = (f"{name}={checksum}" for name, checksum in (file_checksums or {}).items())
    path.touch()
    mode = path.stat().st_mode  # safetensors would create a file that only its owner can read.
    try:
        save_file(arrays, path, {"crc32": " ".join([_compute_checksum(arrays), *entries])})
    except SafetensorError as error:
        raise OSError(str(error)) from None
    path.chmod(mode)
    with path.open("r+b") as file:
        os.fsync(file.fileno())


def read_checksums(path: Path, allowed_names: Iterable[str]) -> dict[str, int]:
    """Return the `file_checksums` that `save_weights` stored in `path`.

    Raises `ValueError` if one of them is for a file that is not in `allowed_names`.
    """
    with _open_safetensors(path) as file:
        _, *entries = (file.metadata() or {})["crc32"].split()
    checksums = {
        name: int(checksum) for name, _, checksum in (entry.partition("=") for entry in entries)
    }
    if unexpected_names := checksums.keys() - {*allowed_names}:
        raise ValueError(
            f"{path.name} lists a checksum for {min(unexpected_names)!r}, which is not a model file"
        )
    return checksums


def load_weights(path: Path) -> Weights:
    """Return the arrays in `path`. Raises `ValueError` if the file is corrupt."""
    with _open_safetensors(path) as file:
        names, header = file.keys(), file.metadata() or {}
        weights = {name: file.get_tensor(name) for name in names}
    if header.get("crc32", "").partition(" ")[0] != _compute_checksum(weights):
        raise ValueError(f"{path.name} fails its checksum")
    return weights


@contextmanager
def _open_safetensors(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, "np") as file:
            yield file
    except (SafetensorError, TypeError) as error:
        raise ValueError(f"{path.name}: {error}") from None


def _compute_checksum(weights: Weights) -> str:
    checksum = 0
    for name in sorted(weights):
        checksum = zlib.crc32(weights[name].reshape(-1).data, checksum)
    return str(checksum)
