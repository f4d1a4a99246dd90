"""The complete audit of a corpus, which combines the individual analyses."""

from dataclasses import dataclass

import numpy as np

from gigr.corpus.audit.affixes import Affix, build_extended_scheme, find_unknown_affixes
from gigr.corpus.audit.counts import (
    MAX_EXAMPLES,
    CategoryCount,
    SplitAudit,
    count_compound_patterns,
    count_node_labels,
    summarize_split,
)
from gigr.corpus.audit.leaks import Leak, find_leaks, hash_split
from gigr.corpus.audit.split_mismatch import (
    SingleSplitMarker,
    UnseenGlosses,
    find_single_split_markers,
    find_unseen_glosses,
)
from gigr.corpus.audit.typos import Typo, find_typos
from gigr.corpus.data import Corpus
from gigr.corpus.schemes import compute_scheme_fits, select_best_scheme
from gigr.parsing import parse_batch


@dataclass(frozen=True)
class Audit:
    """The result of `audit`. Glosses, markers and pairs are compared case-insensitively.

    The field names, including those of nested classes, are the keys of `gigr inspect --json`.
    """

    name: str
    licence: str | None
    citation: str | None
    caveat: str | None
    scheme: str
    best_scheme: str
    scheme_fits: dict[str, float]
    splits: dict[str, SplitAudit]
    compound_kinds: list[CategoryCount]
    roles: list[CategoryCount]
    rules: list[CategoryCount]
    unknown_affixes: list[Affix]
    suggested_scheme: str | None
    unseen: dict[str, UnseenGlosses]
    one_split_markers: list[SingleSplitMarker]
    leaks: list[Leak]
    made_splits: list[str]  # `Corpus.generated_splits`, under its JSON key.
    slips: list[Typo]


def audit(corpus: Corpus, scheme: str | None = None) -> Audit:
    """Return the audit of `corpus` under `scheme`, by default the one that training selects."""
    splits = {name: split for name, split in corpus.splits.items() if split}
    fits = compute_scheme_fits(corpus.train.glosses)
    lines = [line for split in splits.values() for line in split.glosses]
    batch = parse_batch(lines, scheme or select_best_scheme(fits))
    hashes = {name: hash_split(split) for name, split in splits.items()}
    counts_by_split, summaries, start = {}, {}, 0
    for name, split in splits.items():
        offsets = batch.sentence_ptr[start : start + len(split) + 1]
        counts_by_split[name] = np.bincount(
            batch.gloss_type[offsets[0] : offsets[-1]], minlength=len(batch.glosses)
        )
        summaries[name] = summarize_split(
            split, hashes[name], np.diff(offsets), batch.types, counts_by_split[name]
        )
        start += len(split)
    type_counts = np.sum(list(counts_by_split.values()), axis=0).tolist()
    affixes = find_unknown_affixes(batch, type_counts)
    top_affixes = list(affixes)[:MAX_EXAMPLES]
    return Audit(
        corpus.name,
        corpus.licence,
        corpus.citation,
        corpus.caveat,
        scheme=batch.scheme.name,
        best_scheme=select_best_scheme(fits),
        scheme_fits=fits,
        splits=summaries,
        compound_kinds=count_compound_patterns(batch, type_counts),
        roles=count_node_labels(batch, type_counts, batch.roles, batch.types.node_role),
        rules=count_node_labels(batch, type_counts, batch.rules, batch.types.node_rule),
        unknown_affixes=top_affixes,
        suggested_scheme=build_extended_scheme(top_affixes, batch.scheme) if top_affixes else None,
        unseen=find_unseen_glosses(batch, counts_by_split),
        one_split_markers=find_single_split_markers(batch, counts_by_split, affixes),
        leaks=find_leaks(splits, hashes),
        made_splits=list(corpus.generated_splits),
        slips=find_typos(
            batch, type_counts, lines, [text for split in splits.values() for text in split.texts]
        ),
    )
