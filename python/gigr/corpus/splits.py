"""Generation of missing splits and of folds. The result is independent of the pairs' order."""

import hashlib
import logging
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from gigr.corpus.data import Split
from gigr.errors import GigrError
from gigr.parsing.ragged import assign_balanced_bins
from gigr.readers.pairs import SPLITS, Pair

log = logging.getLogger(__name__)

_SHUFFLE_SEED = b"gigr splits 1"

type Int64Array = NDArray[np.int64]


def compute_shuffle_key(pair: Pair) -> int:
    """Return a pseudorandom sort key for `pair` that is stable across machines and versions."""
    # A cluster is identified by its minimum key, so the key includes the group: otherwise two
    # signers of the same sentence would collide.
    content = "\t".join(filter(None, (pair.gloss, pair.text, pair.group))).encode(
        errors="surrogatepass"
    )
    digest = hashlib.blake2b(content, key=_SHUFFLE_SEED, digest_size=8).digest()
    return int.from_bytes(digest, "big")


def hash_lines(lines: Iterable[str]) -> Int64Array:
    """Return a case-insensitive 64-bit hash of each of `lines`, valid only in this process."""
    return np.fromiter(map(hash, map(str.casefold, lines)), np.int64)


def combine_hashes(gloss_hashes: Int64Array, text_hashes: Int64Array) -> Int64Array:
    """Return a hash per pair, combined from `gloss_hashes` and `text_hashes`."""
    return gloss_hashes * 1_000_003 + text_hashes


def make_splits(pairs: Sequence[Pair], split_by: str | None) -> dict[str, Split]:
    """Return the splits of `pairs` by name. A missing split is 10 % of the training pairs.

    Predefined splits are preserved. If `split_by` is set, pairs of one group stay in one split.
    """
    labels = [pair.split or "train" for pair in pairs]
    if "train" not in labels and len(set(labels)) == 1:
        labels = ["train"] * len(pairs)
    missing_splits = [split for split in ("test", "dev") if split not in labels]
    train_indices = [index for index, label in enumerate(labels) if label == "train"]
    if not all(pairs[index].text for index in train_indices):
        log.info("Glosses with no translations cannot be trained on, so no split is made")
    elif missing_splits and train_indices:
        held_out = _select_held_out_pairs(
            [pairs[index] for index in train_indices], len(missing_splits), split_by
        )
        for split, member_indices in zip(missing_splits, held_out, strict=False):
            for member_index in member_indices:
                labels[train_indices[member_index]] = split
        if held_out:
            sizes = ", ".join(f"{split} {labels.count(split):,}" for split in SPLITS)
            names = " and ".join(reversed(missing_splits))
            log.info(f"Made the {names} split from the pairs: {sizes}")
    elif split_by:
        raise GigrError(f"--split-by {split_by!r} does not apply: the corpus has predefined splits")
    return {
        split: Split.from_pairs(
            [pair for pair, label in zip(pairs, labels, strict=True) if label == split]
        )
        for split in SPLITS
    }


def make_folds(pairs: Sequence[Pair], fold_count: int, split_by: str | None) -> list[int]:
    """Return a fold index below `fold_count` for each of `pairs`, ignoring predefined splits.

    Pairs are clustered, and grouped by `split_by`, as in `make_splits`.
    """
    clusterings = _generate_clusterings(pairs, split_by)
    cluster_ids = next(clusterings)
    is_relaxed = (
        cluster_ids.max() + 1 < fold_count or np.bincount(cluster_ids).max() > len(pairs) / 2
    )
    if is_relaxed:
        strict_cluster_ids, cluster_ids = cluster_ids, next(clusterings)
        is_relaxed = cluster_ids.max() > strict_cluster_ids.max()
    cluster_sizes = np.bincount(cluster_ids)
    if len(cluster_sizes) < fold_count:
        units = f"values of {split_by!r}" if split_by else "distinct pairs"
        raise GigrError(f"{len(cluster_sizes):,} {units} are too few for {fold_count:,} folds")
    if is_relaxed:
        shared_units = "pairs" if split_by else "gloss lines or texts"
        log.warning(
            f"Folds share some {shared_units}, because grouping them would make clusters "
            f"too large for {fold_count:,} folds"
        )
    return assign_balanced_bins(cluster_sizes, fold_count)[cluster_ids].tolist()


def _generate_clusterings(pairs: Sequence[Pair], split_by: str | None) -> Iterator[Int64Array]:
    """Yield a strict clustering of `pairs`, which can merge most of them, then a relaxed one."""
    shuffle_keys = np.fromiter(map(compute_shuffle_key, pairs), np.uint64)
    gloss_hashes = hash_lines(pair.gloss for pair in pairs)
    text_hashes = hash_lines(pair.text for pair in pairs)
    strict_keys = [gloss_hashes, text_hashes]
    relaxed_keys = [combine_hashes(gloss_hashes, text_hashes)]
    if split_by:
        group_hashes = hash_lines(pair.group or "" for pair in pairs)
        strict_keys, relaxed_keys = [group_hashes, *relaxed_keys], [group_hashes]
    return (_find_clusters(merge_keys, shuffle_keys) for merge_keys in (strict_keys, relaxed_keys))


def _select_held_out_pairs(
    pairs: Sequence[Pair], split_count: int, split_by: str | None
) -> list[list[int]]:
    """Return the indices in `pairs` of `split_count` new splits, or [] if they cannot be split."""
    target_size = max(1, round(len(pairs) / 10))
    clusterings = _generate_clusterings(pairs, split_by)
    strict_splits = _assign_clusters(next(clusterings), split_count, target_size)
    if strict_splits and all(
        target_size / 2 <= len(indices) <= target_size * 2 for indices in strict_splits
    ):
        return strict_splits
    relaxed_splits = _assign_clusters(next(clusterings), split_count, target_size)
    if split_by and relaxed_splits != strict_splits:
        log.warning(f"Some pairs occur under several values of {split_by!r}, so splits share them")
    elif relaxed_splits != strict_splits:
        log.warning(
            "Splits may share gloss lines or texts, because grouping them would make clusters "
            f"too large for a split of {target_size:,} pairs"
        )
    return relaxed_splits


def _find_clusters(merge_keys: list[Int64Array], shuffle_keys: NDArray[np.uint64]) -> Int64Array:
    """Return each pair's cluster id. Union-find merges pairs that are equal in any `merge_keys`.

    Clusters are numbered in order of their minimum value in `shuffle_keys`.
    """
    parents: dict[int, int] = {}

    def find_root(index: int) -> int:
        while (parent := parents.get(index, index)) != index:
            parents[index] = parents.get(parent, parent)
            index = parents[index]
        return index

    roots = np.arange(len(shuffle_keys))
    for keys in merge_keys:
        _, first_indices, key_ids = np.unique(keys, return_index=True, return_inverse=True)
        duplicates = np.flatnonzero(first_indices[key_ids] != roots)
        for index, first_index in zip(
            duplicates.tolist(), first_indices[key_ids[duplicates]].tolist(), strict=True
        ):
            parents[find_root(index)] = find_root(first_index)
    roots[list(parents)] = [find_root(index) for index in list(parents)]
    min_keys = shuffle_keys.copy()
    np.minimum.at(min_keys, roots, shuffle_keys)
    return np.unique(min_keys[roots], return_inverse=True)[1]


def _assign_clusters(
    cluster_ids: Int64Array, split_count: int, target_size: int
) -> list[list[int]]:
    """Return the pair indices of `split_count` splits of about `target_size` pairs each.

    At least one cluster remains for training.
    """
    cluster_sizes = np.bincount(cluster_ids)
    if len(cluster_sizes) <= split_count:
        return []
    remaining_clusters = np.arange(len(cluster_sizes))
    splits = []
    for remaining_split_count in range(split_count, 0, -1):
        sample = _sample_stratified(cluster_sizes[remaining_clusters], target_size)
        sample = sample[: len(remaining_clusters) - remaining_split_count]
        splits.append(np.flatnonzero(np.isin(cluster_ids, remaining_clusters[sample])).tolist())
        remaining_clusters = np.delete(remaining_clusters, sample)
    return splits


def _sample_stratified(cluster_sizes: Int64Array, target_size: int) -> list[int]:
    """Return the indices of an equal fraction of the clusters of each size, else the smallest.

    Duplicate pairs, which are often short, then have the same frequency in a split as in the
    corpus. The rounding remainder is carried over to the next smaller size.
    """
    eligible_sizes = cluster_sizes[cluster_sizes < 2 * target_size]
    total_size, cumulative_size, sample_size = int(eligible_sizes.sum()), 0, 0
    sample: list[int] = []
    for size in np.unique(eligible_sizes)[::-1].tolist():
        stratum = np.flatnonzero(cluster_sizes == size)
        cumulative_size += size * len(stratum)
        quota = max(0, round((target_size * cumulative_size / total_size - sample_size) / size))
        stratum_sample = stratum[:quota].tolist()
        sample += stratum_sample
        sample_size += size * len(stratum_sample)
    return sample or [int(cluster_sizes.argmin())]
