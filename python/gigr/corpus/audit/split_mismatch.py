"""Detection of glosses and markers that occur in one split but not in another."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from gigr.corpus.audit.affixes import Affix
from gigr.corpus.audit.counts import MAX_EXAMPLES, TypeCounts, group_node_values
from gigr.corpus.schemes import get_marker_mask
from gigr.parsing import GlossBatch

_SPECIAL_TOKEN = re.compile(r"__\w+__|<\w+>|\[\w+\]")


@dataclass(frozen=True)
class UnseenGlosses:
    """Statistics of a split's glosses that do not occur in the training split."""

    count: int
    share: float
    distinct: int
    of_seen_parts: int  # The number whose components all occur in the training split.
    commonest: dict[str, int]


@dataclass(frozen=True)
class SingleSplitMarker:
    """A marker that occurs only in `split`.

    `expected` is its expected count in the other splits at the same relative frequency.
    """

    marker: str
    split: str
    count: int
    expected: float
    example: str


def find_unseen_glosses(
    batch: GlossBatch, counts_by_split: dict[str, TypeCounts]
) -> dict[str, UnseenGlosses]:
    """Return the unseen glosses of `batch` for each non-training split in `counts_by_split`."""
    if "train" not in counts_by_split:
        return {}
    forms = [form.casefold() for form in batch.forms]
    components = [
        [forms[form_id] for form_id in form_ids]
        for form_ids in group_node_values(batch.types, batch.types.node_form)
    ]
    train_type_ids = np.flatnonzero(counts_by_split["train"]).tolist()
    train_glosses = {batch.glosses[type_id].casefold() for type_id in train_type_ids}
    train_components = {form for type_id in train_type_ids for form in components[type_id]}
    is_unseen = np.array([gloss.casefold() not in train_glosses for gloss in batch.glosses])
    unseen_by_split = {}
    for name, type_counts in counts_by_split.items():
        if name != "train":
            unseen_ids = np.flatnonzero(is_unseen & (type_counts > 0)).tolist()
            unseen_counts = Counter({type_id: int(type_counts[type_id]) for type_id in unseen_ids})
            unseen_by_split[name] = UnseenGlosses(
                count=unseen_counts.total(),
                share=unseen_counts.total() / int(type_counts.sum()),
                distinct=len(unseen_counts),
                of_seen_parts=sum(
                    unseen_counts[type_id]
                    for type_id in unseen_counts
                    if train_components.issuperset(components[type_id])
                ),
                commonest={
                    batch.glosses[type_id]: count
                    for type_id, count in unseen_counts.most_common(MAX_EXAMPLES)
                },
            )
    return unseen_by_split


def find_single_split_markers(
    batch: GlossBatch, counts_by_split: dict[str, TypeCounts], affixes: dict[Affix, list[int]]
) -> list[SingleSplitMarker]:
    """Return the markers of `batch` that occur in one of `counts_by_split`, most frequent first.

    Markers are matches of the scheme's rules, unknown `affixes`, and glosses such as `__ON__`.
    """
    if len(counts_by_split) < 2:
        return []
    types = batch.types
    occurrences = [
        (affix.surface_form, type_id) for affix, type_ids in affixes.items() for type_id in type_ids
    ]
    occurrences += [
        (gloss, type_id)
        for type_id, gloss in enumerate(batch.glosses)
        if _SPECIAL_TOKEN.fullmatch(gloss)
    ]
    marker_nodes = np.flatnonzero(get_marker_mask(types))
    node_type_ids = np.searchsorted(types.gloss_ptr, marker_nodes, side="right") - 1
    occurrences += zip(
        (batch.forms[form_id] for form_id in types.node_form[marker_nodes]),
        node_type_ids.tolist(),
        strict=True,
    )
    first_spellings: dict[str, str] = {}
    type_ids_by_marker = defaultdict(list)
    for marker, type_id in occurrences:
        type_ids_by_marker[first_spellings.setdefault(marker.casefold(), marker)].append(type_id)
    split_sizes = {name: int(type_counts.sum()) for name, type_counts in counts_by_split.items()}
    single_split_markers = []
    for marker, type_ids in type_ids_by_marker.items():
        nonzero_counts = {
            name: marker_counts
            for name, type_counts in counts_by_split.items()
            if (marker_counts := type_counts[type_ids]).any()
        }
        if len(nonzero_counts) == 1:
            name, marker_counts = nonzero_counts.popitem()
            count = int(marker_counts.sum())
            example = batch.glosses[type_ids[marker_counts.argmax()]]
            expected = count * (sum(split_sizes.values()) / split_sizes[name] - 1)
            single_split_markers.append(SingleSplitMarker(marker, name, count, expected, example))
    return sorted(single_split_markers, key=lambda marker: -marker.count)
