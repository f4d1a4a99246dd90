"""Merges a LoRA adapter into its backbone's downloaded weights with NumPy, and caches the result.

An adapter is a set of named arrays that represents each weight `W` of a model in one of three ways:

- `W:left` [rank, rows] and `W:right` [rank, columns]: the backbone's matrix plus `left.T @ right`.
- `W:rows` and `W:row_ids`: the backbone's embedding matrix with these rows replaced or appended.
- `W`: the value itself, for the source encoder and for small weights such as norms.
"""

import hashlib
import json
import logging
import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import numpy as np

from gigr.errors import GigrError, require_extra
from gigr.serialization.download import Download, get_cache_directory
from gigr.serialization.model_spec import PretrainedSpec
from gigr.serialization.weights import (
    Weights,
    get_stored_arrays,
    load_weights,
    quantize_weights,
    save_weights,
)
from gigr.text.atomic_write import stage_files

log = logging.getLogger(__name__)

BACKBONE_WEIGHTS_FILE = "model.safetensors"
LEFT, RIGHT, ROWS, ROW_IDS = ":left", ":right", ":rows", ":row_ids"

_DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": "<u2"}  # NumPy has no bfloat16.
_TIED_EMBEDDING_NAMES = ("shared", "encoder.embed_tokens", "decoder.embed_tokens")


def load_merged_weights(adapter: Weights, spec: PretrainedSpec) -> Weights:
    """Return the int8 arrays of `adapter` merged into the backbone `spec`, from the cache.

    If the cached file is missing or corrupt, one process creates it while the others wait.
    """
    digest = hashlib.sha256(str(spec.weights_sha256).encode())
    for name, array in sorted(get_stored_arrays(adapter).items()):
        digest.update(f"{name}{array.shape}".encode() + array.tobytes())
    path = get_cache_directory() / "merged" / f"{digest.hexdigest()}.safetensors"
    with suppress(OSError, ValueError):
        return load_weights(path)
    with require_extra("a model that is an adapter"):
        from filelock import FileLock
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            with suppress(OSError, ValueError):
                return load_weights(path)
            backbone_path = fetch_backbone_file(spec)
            log.info("Merging the adapter into %s, and caching it as %s", spec.origin, path)
            arrays: dict[str, np.ndarray] = {}
            for name, weight in iter_merged_weights(adapter, backbone_path):
                arrays |= quantize_weights({name: weight}).arrays
            with stage_files(path.parent) as staging_directory:
                save_weights(arrays, staging_directory / path.name)
            return arrays
    except OSError as error:
        raise GigrError(
            f"cannot write {path}: {error.strerror or error}. GIGR_DATA sets the cache directory."
        ) from None


def fetch_backbone_file(spec: PretrainedSpec) -> Path:
    """Return the verified weights file of `spec`, from Hugging Face's cache or else gigr's."""
    if spec.weights_sha256 is None:
        raise ValueError(f"the checksum of the backbone {spec.origin} is missing")
    name = quote(spec.origin)
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache")
    hub_home = Path(os.environ.get("HF_HOME") or cache_home / "huggingface")
    hub_cache = Path(os.environ.get("HF_HUB_CACHE") or hub_home / "hub").expanduser()
    pattern = f"models--{name.replace('/', '--')}/snapshots/*/{BACKBONE_WEIGHTS_FILE}"
    for path in hub_cache.glob(pattern):
        with suppress(OSError):
            if compute_sha256(path) == spec.weights_sha256:
                return path
    endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
    url = f"{endpoint}/{name}/resolve/main/{BACKBONE_WEIGHTS_FILE}"
    download = Download(f"backbones/{spec.weights_sha256[:16]}", url, spec.weights_sha256)
    return download.fetch_file(show_progress=True)


def compute_sha256(path: Path) -> str:
    """Return the hexadecimal SHA-256 digest of the file `path`."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def iter_merged_weights(adapter: Weights, backbone_path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and float32 value of each weight of `adapter` merged into `backbone_path`.

    Raises `ValueError` if that safetensors file lacks a matrix, or has it in another shape.
    """
    backbone = _BackboneFile(backbone_path)
    for key in adapter:
        name = key.partition(":")[0]
        if key == name:
            yield name, adapter[name]
        elif key.endswith(LEFT):
            matrix, delta = backbone.read_matrix(name), adapter[key].T @ adapter[name + RIGHT]
            if matrix.shape != delta.shape:
                raise ValueError(f"{name} must have the shape {delta.shape}, got {matrix.shape}")
            yield name, matrix + delta
        elif key.endswith(ROWS):
            matrix, row_ids = backbone.read_matrix(name), adapter[name + ROW_IDS]
            if appended_count := int(np.count_nonzero(row_ids >= len(matrix))):
                matrix = np.pad(matrix, ((0, appended_count), (0, 0)))
            if (max_id := int(row_ids.max())) >= len(matrix):
                raise ValueError(f"{name} has {len(matrix)} rows, got the row id {max_id}")
            matrix[row_ids] = adapter[key]
            yield name, matrix


def compose_adapters(first: Weights, second: Weights) -> Weights:
    """Return the adapter that is equivalent to merging `first` and then `second`."""
    arrays = dict(second)
    for key in second:
        if key.endswith((LEFT, RIGHT)):
            arrays[key] = np.concatenate([first[key], second[key]])
        elif key.endswith(ROWS):
            ids_key = key.removesuffix(ROWS) + ROW_IDS
            is_retained = ~np.isin(first[ids_key], second[ids_key])
            for name in (key, ids_key):
                arrays[name] = np.concatenate([first[name][is_retained], second[name]])
    return arrays


class _BackboneFile:
    """Reads one matrix at a time from the `transformers` safetensors file `path`.

    `safetensors` cannot give bfloat16 to NumPy, and would map the whole file into memory.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            header_size = int.from_bytes(file.read(8), "little")
            self.header = json.loads(file.read(min(header_size, path.stat().st_size)))
        self.path, self.data_offset = path, 8 + header_size

    def read_matrix(self, weight_name: str) -> np.ndarray:
        """Return, in float32, the matrix that a gigr model stores as `weight_name`."""
        name = weight_name.removeprefix("backbone.model.")
        # A file has one name for tied embeddings, and may omit the prefix "model" or "transformer".
        aliases = [name.replace("shared", alias) for alias in _TIED_EMBEDDING_NAMES]
        aliases += [alias.partition(".")[2] for alias in aliases]
        entry = next((self.header[alias] for alias in aliases if alias in self.header), None)
        if entry is None or entry["dtype"] not in _DTYPES:
            raise ValueError(f"{self.path} has no weight {name} in {', '.join(_DTYPES)}")
        offset, shape = self.data_offset + entry["data_offsets"][0], entry["shape"]
        values = np.fromfile(self.path, _DTYPES[entry["dtype"]], math.prod(shape), offset=offset)
        if entry["dtype"] == "BF16":
            values = (values.astype(np.uint32) << 16).view(np.float32)
        return values.astype(np.float32, copy=False).reshape(shape)
