"""Builders of ELAN files in the form that ELAN saves, and a validator for the EAF schema."""

import re
from itertools import count, pairwise
from xml.etree.ElementTree import fromstring
from xml.sax.saxutils import escape, quoteattr

ELEMENT_ORDER = [
    "LICENSE",
    "HEADER",
    "TIME_ORDER",
    "TIER",
    "LINGUISTIC_TYPE",
    "LOCALE",
    "LANGUAGE",
    "CONSTRAINT",
    "CONTROLLED_VOCABULARY",
    "LEXICON_REF",
    "REF_LINK_SET",
    "EXTERNAL_REF",
]


def build_signs(line, start=0, duration=300):
    """Return a (start, end, gloss) of `duration` ms for each gloss of `line`, 50 ms apart."""
    start_times = count(start, duration + 50)
    timed_glosses = zip(start_times, line.split(), strict=False)
    return [(time, time + duration, gloss) for time, gloss in timed_glosses]


def build_eaf(tiers, encoding="UTF-8"):
    """Return an EAF document that declares `encoding`.

    `tiers` maps a name, or (name, participant[, parent]), to a list of (start, end, value).
    """
    boundaries = sorted(
        (annotation[side], tier_index, index, side)
        for tier_index, annotations in enumerate(tiers.values())
        for index, annotation in enumerate(annotations)
        for side in (0, 1)
    )
    slots = {boundary[1:]: f"ts{number}" for number, boundary in enumerate(boundaries, 1)}
    ids, tier_lines = count(1), []
    for tier_index, (key, annotations) in enumerate(tiers.items()):
        values = [key] if isinstance(key, str) else key
        items = zip(("TIER_ID", "PARTICIPANT", "PARENT_REF"), values, strict=False)
        attributes = " ".join(f"{name}={quoteattr(value)}" for name, value in items if value)
        type_id = "within" if "PARENT_REF" in attributes else "default-lt"
        slash = "" if annotations else "/"
        tier_lines.append(f'    <TIER LINGUISTIC_TYPE_REF="{type_id}" {attributes}{slash}>')
        for index, (_, _, value) in enumerate(annotations):
            start_slot, end_slot = (slots[tier_index, index, side] for side in (0, 1))
            tier_lines.append(f"""\
        <ANNOTATION>
            <ALIGNABLE_ANNOTATION ANNOTATION_ID="a{next(ids)}"
                TIME_SLOT_REF1="{start_slot}" TIME_SLOT_REF2="{end_slot}">
                <ANNOTATION_VALUE>{escape(value)}</ANNOTATION_VALUE>
            </ALIGNABLE_ANNOTATION>
        </ANNOTATION>""")
        tier_lines += ["    </TIER>"] * bool(annotations)
    slot_lines = [
        f'        <TIME_SLOT TIME_SLOT_ID="{slots[boundary[1:]]}" TIME_VALUE="{boundary[0]}"/>'
        for boundary in boundaries
    ]
    return f"""\
<?xml version="1.0" encoding="{encoding}"?>
<!-- Zoë's <TIER> -->
<ANNOTATION_DOCUMENT AUTHOR='a > b' DATE="2020-01-01T00:00:00+00:00" FORMAT="3.0" VERSION="3.0">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
        <MEDIA_DESCRIPTOR MEDIA_URL="file:///story.mp4" MIME_TYPE="video/mp4"/>
        <PROPERTY NAME="lastUsedAnnotationId">{next(ids) + 6}</PROPERTY>
    </HEADER>
    <TIME_ORDER>
{"\n".join(slot_lines)}
    </TIME_ORDER>
{"\n".join(tier_lines)}
    <!-- </TIER> &#233; -->
    <LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true"/>
    <LINGUISTIC_TYPE CONSTRAINTS="Included_In" LINGUISTIC_TYPE_ID="within" TIME_ALIGNABLE="true"/>
    <LOCALE LANGUAGE_CODE="en"/>
    <CONSTRAINT DESCRIPTION="Within the parent's time" STEREOTYPE="Included_In"/>
</ANNOTATION_DOCUMENT>
"""


def parse_validated_tiers(content):
    """Assert that `content` is valid EAF 3.0, and return each tier's (start, end, value) list."""
    root = fromstring(content)

    def get_attributes(path, name):
        return [element.attrib[name] for element in root.iterfind(f"{path}[@{name}]")]

    def assert_unique(items):
        assert len(set(items)) == len(items)
        return set(items)

    tags = [element.tag for element in root]
    assert tags == sorted(tags, key=ELEMENT_ORDER.index)
    annotation_ids = get_attributes(".//*", "ANNOTATION_ID")
    slot_ids = get_attributes(".//*", "TIME_SLOT_ID")
    stereotypes = get_attributes("CONSTRAINT", "STEREOTYPE")
    xml_ids = assert_unique(annotation_ids + slot_ids + stereotypes)
    assert all(re.fullmatch(r"[^\W\d][\w.-]*", xml_id) for xml_id in xml_ids)
    tier_ids = assert_unique(get_attributes("TIER", "TIER_ID"))
    assert set(get_attributes("TIER", "PARENT_REF")) <= tier_ids
    assert set(get_attributes("LINGUISTIC_TYPE", "CONSTRAINTS")) <= set(stereotypes)
    assert_unique(get_attributes("LINGUISTIC_TYPE", "LINGUISTIC_TYPE_ID"))
    if last_id := root.findtext("HEADER/PROPERTY[@NAME='lastUsedAnnotationId']"):
        assert int(last_id) >= max(int(annotation_id[1:]) for annotation_id in annotation_ids)
    times = dict(zip(slot_ids, map(int, get_attributes(".//*", "TIME_VALUE")), strict=True))
    assert [0, *times.values()] == sorted([0, *times.values()])
    start_slot_ids = get_attributes(".//*", "TIME_SLOT_REF1")
    assert_unique(start_slot_ids + get_attributes(".//*", "TIME_SLOT_REF2"))

    linguistic_types = {
        element.get("LINGUISTIC_TYPE_ID"): element for element in root.iterfind("LINGUISTIC_TYPE")
    }
    tiers = {}
    for tier in root.iterfind("TIER"):
        linguistic_type = linguistic_types[tier.attrib["LINGUISTIC_TYPE_REF"]]
        assert ("PARENT_REF" in tier.attrib) == ("CONSTRAINTS" in linguistic_type.attrib)
        assert linguistic_type.get("TIME_ALIGNABLE") == "true"
        annotations = tiers[tier.get("TIER_ID")] = []
        for (element,) in tier:
            (value,) = element
            assert (element.tag, value.tag) == ("ALIGNABLE_ANNOTATION", "ANNOTATION_VALUE")
            start, end = (times[element.attrib[f"TIME_SLOT_REF{side}"]] for side in (1, 2))
            assert start < end
            annotations.append((start, end, value.text or ""))
        assert all(previous[1] <= current[0] for previous, current in pairwise(annotations))
    return tiers
