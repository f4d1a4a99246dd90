"""Extraction of signs from gloss tiers, and their conversion into gloss lines."""

import logging
from pathlib import Path

from gigr.readers.elan.nonmanual import Marks, format_scopes
from gigr.readers.elan.tiers import Tier
from gigr.readers.elan.timeline import Signs, merge_hands
from gigr.text.messages import format_list

log = logging.getLogger(__name__)


def get_named_tiers(path: Path, tiers: list[Tier], names: list[str]) -> list[Tier]:
    """Return the `tiers` of the file `path` in the order of `names`. Log untimed annotations."""
    named_tiers = [tier for name in dict.fromkeys(names) for tier in tiers if tier.name == name]
    for tier in named_tiers:
        source = f"{path}, tier {tier.name!r}"
        log_skipped_count(source, tier.untimed_count, "annotation", "with no time")
    return named_tiers


def collect_signs(source: str, gloss_tiers: list[Tier]) -> Signs:
    """Return the non-empty signs of one signer's `gloss_tiers`. The log message names `source`."""
    signs = merge_hands([tier.annotations for tier in gloss_tiers])
    log_skipped_count(source, sum(not sign.value for sign in signs), "sign", "with no gloss")
    return [sign for sign in signs if sign.value]


def are_mostly_multiword(signs: Signs) -> bool:
    """Return whether more than half of `signs` contain a space."""
    return sum(" " in sign.value for sign in signs) * 2 > len(signs)


def detect_line_annotations(signs_by_sentence: list[Signs]) -> bool:
    """Return whether each annotation in `signs_by_sentence` is a gloss line rather than one gloss.

    True if most annotations contain spaces, or most sentences have a single annotation.
    """
    sign_counts = [len(signs) for signs in signs_by_sentence if signs]
    all_signs = [sign for signs in signs_by_sentence for sign in signs]
    are_lines = are_mostly_multiword(all_signs) or sign_counts.count(1) * 2 > len(sign_counts)
    if are_lines and any(" " in sign.value for sign in all_signs):
        log.info("ELAN: each annotation is a line of space-separated glosses")
    return are_lines


def join_glosses(signs: Signs, are_lines: bool, marks: Marks) -> str:
    """Return `signs` as a gloss line with `marks`. Unless `are_lines`, spaces become `_`."""
    glosses = [sign.value if are_lines else sign.value.replace(" ", "_") for sign in signs]
    return format_scopes(glosses, signs, marks) if signs and marks else " ".join(glosses)


def describe_tiers(gloss_tiers: list[Tier], nonmanual_names: list[str]) -> str:
    """Return the part of a log message that names `gloss_tiers` and any `nonmanual_names`."""
    description = f"glosses from {format_list(tier.name for tier in gloss_tiers)}"
    if nonmanual_names:
        description += f", non-manual marks from {format_list(nonmanual_names)}"
    return description


def log_skipped_count(source: str, count: int, unit: str, reason: str) -> None:
    """Warn that `count` `unit`s of `source` were skipped for `reason`, unless `count` is 0."""
    if count:
        log.warning(f"{source}: skipped {count:,} {unit}{'s' if count > 1 else ''} {reason}")
