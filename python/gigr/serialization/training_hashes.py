"""Hashes of a model's training data, which detect overlap with evaluation data.

A hash can confirm a guessed sentence, so an exported model omits them.
"""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gigr.serialization.metadata import Metadata
from gigr.serialization.model_directory import compute_file_checksum, wrap_load_errors
from gigr.serialization.weights import load_weights, save_weights
from gigr.text.normalization import normalize_to_alphanumeric

TRAINING_HASHES_FILE = "training-pairs.safetensors"

type Pairs = Iterable[tuple[str, str]]
type Hashes = NDArray[np.uint64]


def save_training_hashes(
    directory: Path, metadata: Metadata, hashes: Hashes | None, private_files: Iterable[str]
) -> None:
    """Write the training `hashes` of the model with `metadata` to `directory`.

    The file also stores the checksums of `private_files`: the other files that an export omits,
    because they quote the corpus. If `hashes` is None, it stores only those.
    """
    checksums = {name: compute_file_checksum(directory / name) for name in private_files}
    arrays = {} if hashes is None else {_get_array_name(metadata): np.unique(hashes)}
    save_weights(arrays, directory / TRAINING_HASHES_FILE, checksums)


def load_training_hashes(directory: Path, metadata: Metadata) -> Hashes | None:
    """Return the hashes in `directory` of the training data of `metadata`, or None if absent."""
    if not (directory / TRAINING_HASHES_FILE).exists():
        return None
    with wrap_load_errors(directory):
        return load_weights(directory / TRAINING_HASHES_FILE).get(_get_array_name(metadata))


def load_training_overlap(
    directory: Path, metadata: Metadata, pairs: Pairs
) -> NDArray[np.bool_] | None:
    """Return a mask of the `pairs` that the model in `directory` was trained on.

    The result is None if `directory` has no training hashes for `metadata`.
    """
    hashes = load_training_hashes(directory, metadata)
    return None if hashes is None else find_training_overlap(hashes, pairs)


def find_training_overlap(training_hashes: Hashes, pairs: Pairs) -> NDArray[np.bool_]:
    """Return a mask of the `pairs` that `training_hashes` has, as a pair or as monolingual text."""
    pairs = list(pairs)
    pair_mask = np.isin(hash_pairs(pairs), training_hashes)
    return pair_mask | np.isin(hash_texts(text for _, text in pairs), training_hashes)


def hash_pairs(pairs: Pairs) -> Hashes:
    """Return a 64-bit hash of each (glosses, text) pair in `pairs`."""
    return _hash_lines(map("\t".join, pairs))


def hash_texts(texts: Iterable[str]) -> Hashes:
    """Return a 64-bit hash of the normalized letters and digits of each of the `texts`."""
    return _hash_lines(map(normalize_to_alphanumeric, texts))


def _hash_lines(lines: Iterable[str]) -> Hashes:
    encoded_lines = (line.encode(errors="surrogatepass") for line in lines)
    digests = (hashlib.blake2b(line, digest_size=8).digest() for line in encoded_lines)
    return np.frombuffer(b"".join(digests), "<u8")


def _get_array_name(metadata: Metadata) -> str:
    """Join the digests of all hashed data, so an array without the monolingual text is ignored."""
    return " ".join(filter(None, map(metadata.digests.get, ("train", "monolingual"))))
