"""Insertion of drafts as new tiers into their source ELAN file."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, count
from xml.etree.ElementTree import Element, SubElement

from gigr.elan_export.document import Document
from gigr.elan_export.draft import Draft
from gigr.text.field_names import GIGR_ANNOTATOR
from gigr.text.terminal import escape_controls

type _Annotations = list[tuple[Draft, str]]


def add_tiers(document: Document, drafts: Sequence[Draft]) -> list[str]:
    """Add each signer's translations and any warnings in `drafts` to `document` as tiers.

    Returns the new tiers' names. The tiers have no parent and share no time slots, so editing
    them does not affect other tiers.
    """
    root, suffix = document.root, _find_unused_suffix(document.root)
    last_tier, linguistic_type = root.findall("TIER")[-1], f"draft {suffix}"
    counter = root.find("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']")
    counter_match = re.fullmatch(r"\s*(\d{1,18})\s*", "" if counter is None else counter.text or "")
    last_id = max(_find_max_id(root, "a"), int(counter_match[1]) if counter_match else 0)
    slot_ids = (f"ts{slot_number}" for slot_number in count(_find_max_id(root, "ts") + 1))
    slots, tier_names = [], []
    for title, annotations in _group_annotations(drafts):
        first_draft = annotations[0][0]
        tier_names.append(f"{title} {suffix} {first_draft.signer}".rstrip())
        tier = Element(
            "TIER",
            ANNOTATOR=GIGR_ANNOTATOR,
            LINGUISTIC_TYPE_REF=linguistic_type,
            TIER_ID=tier_names[-1],
        )
        if first_draft.sentence.participant:
            tier.set("PARTICIPANT", first_draft.sentence.participant)
        for draft, value in annotations:
            last_id, start_slot, end_slot = last_id + 1, next(slot_ids), next(slot_ids)
            slots += [(draft.start, start_slot), (draft.end, end_slot)]
            attributes = {
                "ANNOTATION_ID": f"a{last_id}",
                "TIME_SLOT_REF1": start_slot,
                "TIME_SLOT_REF2": end_slot,
            }
            annotation = SubElement(
                SubElement(tier, "ANNOTATION"), "ALIGNABLE_ANNOTATION", attributes
            )
            SubElement(annotation, "ANNOTATION_VALUE").text = escape_controls(value)
        document.insert_after(last_tier, tier)
    _insert_time_slots(document, slots)
    document.insert_after(
        [last_tier, *root.findall("LINGUISTIC_TYPE")][-1],
        Element(
            "LINGUISTIC_TYPE",
            GRAPHIC_REFERENCES="false",
            LINGUISTIC_TYPE_ID=linguistic_type,
            TIME_ALIGNABLE="true",
        ),
    )
    # ELAN derives its next annotation id from `lastUsedAnnotationId`.
    if counter is not None and counter_match:
        document.set_text(counter, str(last_id))
    return tier_names


def _group_annotations(drafts: Sequence[Draft]) -> Iterator[tuple[str, _Annotations]]:
    """Yield the title and the annotations of each new tier for `drafts`."""
    drafts_by_signer = defaultdict(list)
    for draft in drafts:
        drafts_by_signer[draft.signer].append(draft)
    for signer_drafts in drafts_by_signer.values():
        translations = [
            (draft, draft.result.text)
            for draft in signer_drafts
            if not draft.sentence.is_isolated_sign
        ]
        yield "Machine translation", translations
        if warnings := [
            (draft, draft.warning_summary) for draft in signer_drafts if draft.result.warnings
        ]:
            yield "Machine warnings", warnings


def _find_unused_suffix(root: Element) -> str:
    """Return a tier name suffix that is unused in `root`, so that corrected drafts are retained."""
    existing_names = "\n".join(
        element.get("TIER_ID") or element.get("LINGUISTIC_TYPE_ID", "") for element in root
    )
    suffixes = (
        f"({GIGR_ANNOTATOR} {version})" if version > 1 else f"({GIGR_ANNOTATOR})"
        for version in count(1)
    )
    return next(suffix for suffix in suffixes if suffix not in existing_names)


def _find_max_id(root: Element, prefix: str) -> int:
    """Return the maximum number among the ids in `root` that start with `prefix`, or 0."""
    # All id types share one namespace, so every attribute is searched.
    id_pattern = re.compile(rf"{prefix}(\d{{1,18}})")
    values = (value for element in root.iter() for value in element.attrib.values())
    return max((int(match[1]) for match in map(id_pattern.fullmatch, values) if match), default=0)


def _insert_time_slots(document: Document, new_slots: list[tuple[int, str]]) -> None:
    """Insert `new_slots`, as (time, id), into `document` in the time order that ELAN maintains."""
    existing_slots = document.root.findall("TIME_ORDER/TIME_SLOT")
    times = list(accumulate((float(slot.get("TIME_VALUE", 0)) for slot in existing_slots), max))
    for time, slot_id in sorted(new_slots, key=lambda slot: slot[0]):
        slot = Element("TIME_SLOT", TIME_SLOT_ID=slot_id, TIME_VALUE=str(time))
        if insertion_index := bisect_right(times, time):
            document.insert_after(existing_slots[insertion_index - 1], slot)
        else:
            document.insert_before(existing_slots[0], slot)
