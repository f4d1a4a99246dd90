"""Size statistics of a split, and frequency counts of compounds, roles and rules."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gigr.corpus.data import Split
from gigr.corpus.schemes import get_marker_mask, reduce_node_mask
from gigr.corpus.splits import Int64Array
from gigr.parsing import GlossBatch

MAX_EXAMPLES = 20

type TypeCounts = NDArray[np.int64]
"""The frequency of each gloss type (distinct gloss)."""


@dataclass(frozen=True)
class LengthStatistics:
    """Line lengths. `histogram[n]` counts lines of length n; its last bin includes longer ones."""

    mean: float
    median: float
    longest: int
    histogram: list[int]


@dataclass(frozen=True)
class SplitAudit:
    """Statistics of one split. Fractions are relative to gloss tokens, not gloss types."""

    pairs: int
    distinct_pairs: int
    untranslated: int  # The number of pairs with an empty text.
    ids: int  # The number of distinct ids.
    glosses: int
    distinct_glosses: int
    glosses_per_line: LengthStatistics
    words_per_line: LengthStatistics
    compound_share: float
    compound_lengths: dict[int, int]  # Maps a component count to the number of compounds.
    marker_share: float
    coverage_with_plain_words: float


@dataclass(frozen=True)
class CategoryCount:
    """The frequency of a compound pattern, role or rule, with its most frequent gloss."""

    name: str
    count: int
    example: str


def summarize_split(
    split: Split,
    hashes: Int64Array,
    line_lengths: NDArray[np.int32],
    types: GlossBatch,
    type_counts: TypeCounts,
) -> SplitAudit:
    """Return the statistics of `split`.

    Args:
        split: The split to summarize.
        hashes: The result of `hash_split(split)`.
        line_lengths: The number of glosses in each line.
        types: The parsed gloss types of the corpus.
        type_counts: The frequency of each of `types` in `split`.
    """
    component_counts = np.diff(types.gloss_ptr)
    is_compound = component_counts > 1
    size_histogram = enumerate(np.bincount(component_counts, type_counts * is_compound).tolist())
    has_marker = reduce_node_mask(types, get_marker_mask(types))

    def compute_fraction(type_mask: NDArray[np.bool_]) -> float:
        """Return the fraction of gloss tokens whose type is selected by `type_mask`."""
        return float(type_counts[type_mask].sum() / max(1, int(type_counts.sum())))

    return SplitAudit(
        pairs=len(split),
        distinct_pairs=int(np.count_nonzero(np.diff(np.sort(hashes[0])))) + 1,
        untranslated=split.texts.count(""),
        ids=len(set(split.ids or ())),
        glosses=int(type_counts.sum()),
        distinct_glosses=int(np.count_nonzero(type_counts)),
        glosses_per_line=_summarize_lengths(line_lengths),
        words_per_line=_summarize_lengths(
            np.array([text.count(" ") + bool(text) for text in split.texts])
        ),
        compound_share=compute_fraction(is_compound),
        compound_lengths={size: int(count) for size, count in size_histogram if count},
        marker_share=compute_fraction(has_marker),
        coverage_with_plain_words=compute_fraction(has_marker | ~is_compound),
    )


def _summarize_lengths(lengths: NDArray[np.integer]) -> LengthStatistics:
    histogram = np.bincount(np.minimum(lengths, 60)).tolist()
    return LengthStatistics(
        float(lengths.mean()), float(np.median(lengths)), int(lengths.max()), histogram
    )


def group_node_values(types: GlossBatch, node_values: NDArray[np.integer]) -> Iterable[list[int]]:
    """Return an iterable of the `node_values` of each gloss in `types`."""
    values, offsets = node_values.tolist(), types.gloss_ptr.tolist()
    return (values[start:end] for start, end in pairwise(offsets))


def _count_categories(
    batch: GlossBatch, type_counts: list[int], type_ids_by_category: dict[str, list[int]]
) -> list[CategoryCount]:
    """Return a count for each key of `type_ids_by_category`, in descending order."""
    categories = [
        CategoryCount(
            name,
            sum(type_counts[type_id] for type_id in type_ids),
            batch.glosses[max(type_ids, key=type_counts.__getitem__)] if type_ids else "",
        )
        for name, type_ids in type_ids_by_category.items()
    ]
    return sorted(categories, key=lambda category: -category.count)


def count_compound_patterns(batch: GlossBatch, type_counts: list[int]) -> list[CategoryCount]:
    """Return the frequency of each role sequence in `batch`, weighted by `type_counts`."""
    type_ids_by_pattern = defaultdict(list)
    for type_id, roles in enumerate(group_node_values(batch.types, batch.types.node_role)):
        if len(roles) > 1:
            names = [batch.roles[role] for role in roles]
            pattern = " + ".join(names if len(names) < 6 else [*names[:4], "more"])
            type_ids_by_pattern[pattern].append(type_id)
    return _count_categories(batch, type_counts, type_ids_by_pattern)


def count_node_labels(
    batch: GlossBatch, type_counts: list[int], labels: Sequence[str], label_ids: NDArray[np.uint8]
) -> list[CategoryCount]:
    """Return the frequency of each of `labels` in `batch`, weighted by `type_counts`.

    `label_ids` has an index into `labels` for each node of `batch.types`.
    """
    type_ids_by_label: dict[str, list[int]] = {label: [] for label in labels}
    for type_id, gloss_label_ids in enumerate(group_node_values(batch.types, label_ids)):
        for label_id in gloss_label_ids:
            type_ids_by_label[labels[label_id]].append(type_id)
    return _count_categories(batch, type_counts, type_ids_by_label)
