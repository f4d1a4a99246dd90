"""Parsing of an ELAN file's XML (the EAF schema) into tiers of timed annotations."""

from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, parse

from gigr.errors import GigrError
from gigr.text.cleaning import clean_text

type Interval = tuple[float, float]


class Annotation(NamedTuple):
    """The text `value` from `start` to `end`, in milliseconds."""

    start: float
    end: float
    value: str


class EafTier(NamedTuple):
    """A TIER element. `untimed_count` counts the annotations omitted for lack of a time."""

    participant: str
    annotations: list[Annotation]
    untimed_count: int
    parent: str | None
    annotator: str


def read_eaf(path: Path) -> dict[str, EafTier]:
    """Return the tiers of the ELAN file `path` by name."""
    try:
        root = parse(path).getroot()
        if root.tag != "ANNOTATION_DOCUMENT":
            raise ValueError(f"the root element is {root.tag!r}, not 'ANNOTATION_DOCUMENT'")
        tiers = _collect_tier_elements(path, root)
        intervals = _resolve_intervals(root, tiers)
        return {name: _parse_tier(tier, intervals) for name, tier in tiers.items()}
    except GigrError:
        raise
    except (ParseError, LookupError, ValueError) as error:
        reason = (
            f"missing attribute or id {error}" if isinstance(error, KeyError) else error.args[0]
        )
        raise GigrError(f"{path} is not a valid ELAN file: {reason}") from None


def _collect_tier_elements(path: Path, root: Element) -> dict[str, Element]:
    """Return the TIER elements of `root` by name, merging those of the same name as ELAN does."""
    tiers: dict[str, Element] = {}
    for tier in root.iterfind("TIER"):
        name = tier.attrib["TIER_ID"]
        if (first_tier := tiers.setdefault(name, tier)) is tier:
            continue
        if tier.get("PARTICIPANT", "") != first_tier.get("PARTICIPANT", ""):
            raise GigrError(
                f"{path}: two tiers are named {name[:80]!r} and have different participants, "
                "whose signs would be merged. Rename one tier in a text editor."
            )
        first_tier.extend(tier)
    return tiers


def _parse_tier(tier: Element, intervals: dict[str, Interval]) -> EafTier:
    elements = tier.findall("ANNOTATION/*")
    annotations = [
        Annotation(*interval, clean_text(element.findtext("ANNOTATION_VALUE", "")))
        for element in elements
        if (interval := intervals.get(element.attrib["ANNOTATION_ID"]))
    ]
    return EafTier(
        participant=clean_text(tier.get("PARTICIPANT", "")),
        annotations=sorted(annotations),
        untimed_count=len(elements) - len(annotations),
        parent=tier.get("PARENT_REF"),
        annotator=tier.get("ANNOTATOR", ""),
    )


def _resolve_intervals(root: Element, tiers: dict[str, Element]) -> dict[str, Interval]:
    """Return the time interval of each annotation id.

    As in ELAN, annotations without times divide their parent's interval evenly.
    """
    slots = root.iterfind("TIME_ORDER/TIME_SLOT[@TIME_VALUE]")
    times = {slot.attrib["TIME_SLOT_ID"]: float(slot.attrib["TIME_VALUE"]) for slot in slots}
    for time in times.values():
        if not 0 <= time < 2**32:
            raise ValueError(f"TIME_VALUE must be from 0 to 4,294,967,295, not {time:,.0f}")
    parents = {name: [tier.get("PARENT_REF", "")] for name, tier in tiers.items()}
    intervals: dict[str, Interval] = {}
    for name in filter(tiers.__contains__, TopologicalSorter(parents).static_order()):
        slots_by_annotation = {
            element.attrib["ANNOTATION_ID"]: (
                element.attrib["TIME_SLOT_REF1"],
                element.attrib["TIME_SLOT_REF2"],
            )
            for element in tiers[name].iterfind("ANNOTATION/ALIGNABLE_ANNOTATION")
        }
        _interpolate_times(times, dict(slots_by_annotation.values()))
        intervals |= {
            annotation_id: (times[start_slot], times[end_slot])
            for annotation_id, (start_slot, end_slot) in slots_by_annotation.items()
            if start_slot in times and end_slot in times
        }
        _subdivide_intervals(intervals, tiers[name].findall("ANNOTATION/REF_ANNOTATION"))
    return intervals


def _interpolate_times(times: dict[str, float], end_slots: dict[str, str]) -> None:
    """Add to `times` the slots between timed slots. `end_slots` maps a start slot to its end."""
    for start_slot in [slot for slot in end_slots if slot in times]:
        chain = [end_slots[start_slot]]
        while chain[-1] not in times and chain[-1] in end_slots:
            chain.append(end_slots.pop(chain[-1]))
        if chain[-1] in times:
            start = times[start_slot]
            step = (times[chain[-1]] - start) / len(chain)
            times |= {slot: start + index * step for index, slot in enumerate(chain[:-1], 1)}


def _subdivide_intervals(intervals: dict[str, Interval], ref_annotations: list[Element]) -> None:
    """Add to `intervals` an equal part of its parent's interval for each of `ref_annotations`.

    Siblings are ordered by their PREVIOUS_ANNOTATION links if complete, or else as in the file.
    """
    children: defaultdict[str, dict[str, str | None]] = defaultdict(dict)
    for element in ref_annotations:
        parent_id, child_id = element.attrib["ANNOTATION_REF"], element.attrib["ANNOTATION_ID"]
        children[parent_id][child_id] = element.get("PREVIOUS_ANNOTATION")
    for parent_id in children.keys() & intervals.keys():
        previous_ids, (start, end) = children[parent_id], intervals[parent_id]
        next_ids = {previous_id: child_id for child_id, previous_id in previous_ids.items()}
        linked_ids = [next_ids.get(None, "")]
        while linked_ids[-1] in next_ids:
            linked_ids.append(next_ids.pop(linked_ids[-1]))
        ordered_ids = linked_ids if set(linked_ids) == set(previous_ids) else list(previous_ids)
        step = (end - start) / len(ordered_ids)
        intervals |= {
            child_id: (start + index * step, start + (index + 1) * step)
            for index, child_id in enumerate(ordered_ids)
        }
