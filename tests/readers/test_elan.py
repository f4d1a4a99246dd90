import re
from itertools import count

import pytest

from gigr.corpus import ReadOptions, load_corpus
from gigr.errors import GigrError

RIGHT_HAND_SIGNS = [
    (0, 300, "PT:PRO1SG"),
    (400, 1100, "WANT"),
    (1150, 1500, "ICE CREAM"),
    (5000, 5100, "UM"),
]
LEFT_HAND_SIGNS = [(320, 390, "REALLY"), (410, 1090, "WANT"), (1600, 1900, "GOOD")]
TRANSLATIONS = [(50, 1000, "I really want it."), (1050, 2000, "Ice cream is good.")]
PAIRS = [("PT:PRO1SG REALLY WANT", "I really want it."), ("ICE_CREAM GOOD", "Ice cream is good.")]


def build_alignable_annotation(annotation_id, start, end, value):
    attributes = f'ANNOTATION_ID="{annotation_id}" TIME_SLOT_REF1="{start}" TIME_SLOT_REF2="{end}"'
    return build_annotation("ALIGNABLE_ANNOTATION", attributes, value)


def build_ref_annotation(annotation_id, parent, value, previous=None):
    attributes = f'ANNOTATION_ID="{annotation_id}" ANNOTATION_REF="{parent}"'
    attributes += f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return build_annotation("REF_ANNOTATION", attributes, value)


def build_annotation(tag, attributes, value):
    value_element = f"<ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>"
    return f"<ANNOTATION><{tag} {attributes}>{value_element}</{tag}></ANNOTATION>"


def build_tier(name, *annotations, **attributes):
    attribute_text = "".join(
        f' {key.upper()}="{value}"' for key, value in attributes.items() if value
    )
    return f'<TIER TIER_ID="{name}"{attribute_text}>{"".join(annotations)}</TIER>'


def build_document(*tiers):
    """Return an EAF document of `tiers`. A numeric slot id is its time; x, y and z are untimed."""
    times = sorted(set(re.findall(r'REF\d="(\d+)"', "".join(tiers))), key=int)
    slots = [f'<TIME_SLOT TIME_SLOT_ID="{time}" TIME_VALUE="{time}"/>' for time in times]
    slots += [f'<TIME_SLOT TIME_SLOT_ID="{name}"/>' for name in "xyz"]
    return (
        "<ANNOTATION_DOCUMENT><LICENSE>CC BY</LICENSE><HEADER><PROPERTY>a</PROPERTY></HEADER>"
        f"<TIME_ORDER>{''.join(slots)}</TIME_ORDER>{''.join(tiers)}"
        '<CONSTRAINT STEREOTYPE="Time_Subdivision"/></ANNOTATION_DOCUMENT>'
    )


@pytest.fixture
def write_eaf(write_file):
    """A function that writes `tiers`, keyed by name or (name, participant), to the file `name`."""

    def write_eaf(tiers, name="a.eaf"):
        ids, tier_elements = count(), []
        for key, annotations in tiers.items():
            tier_name, signer = (key, None) if isinstance(key, str) else key
            elements = [build_alignable_annotation(next(ids), *fields) for fields in annotations]
            tier_elements.append(build_tier(tier_name, *elements, participant=signer))
        return write_file(name, build_document(*tier_elements))

    return write_eaf


@pytest.mark.parametrize(
    ("right", "left", "text"),
    [
        ("RH-IDgloss", "LH-IDgloss", "FreeTransl"),
        ("main gloss", "non-dominant hand gloss", "English translation"),
        ("GlossR S1", "GlossL S1", "Translation S1"),
        ("Glosa_DH S1", "Glosa_NonDH S1", "Översättning S1"),
    ],
)
def test_hands_are_merged_and_signs_assigned_by_overlap(
    read_pairs, write_eaf, caplog, right, left, text
):
    unrelated_tiers = {
        "LitTransl": [],
        "RH-GramCls": RIGHT_HAND_SIGNS,
        "gloss comments": RIGHT_HAND_SIGNS,
    }
    assert (
        read_pairs(
            write_eaf(
                {
                    left: LEFT_HAND_SIGNS,
                    text: TRANSLATIONS,
                    right: RIGHT_HAND_SIGNS,
                    **unrelated_tiers,
                }
            )
        )
        == PAIRS
    )
    assert "skipped 1 sign outside every sentence" in caplog.text


def test_repeated_sign_is_not_merged(read_pairs, write_eaf):
    right = [(100, 200, "GO"), (200, 300, "GO"), (500, 700, "STOP")]
    left = [(90, 310, "GO"), (690, 900, "STOP")]
    path = write_eaf({"RH-IDgloss": right, "LH-IDgloss": left, "FreeTransl": TRANSLATIONS[:1]})
    assert read_pairs(path)[0][0] == "GO GO STOP STOP"


@pytest.mark.parametrize(
    "keys",
    [
        [("gloss 1", "A"), ("gloss 2", "B"), ("text y", "A"), ("text x", "B")],
        [(name, "unknown") for name in ("Gloss A", "Gloss B", "Text A", "Text B")],
        ["Gloss@A", "Gloss@B", "Translation@A", "Translation@B"],
    ],
)
def test_glosses_are_paired_with_text_of_same_signer(read_pairs, write_eaf, keys):
    tiers = [[(0, 900, value)] for value in ("HELLO", "BYE", "Hello.", "Bye.")]
    path = write_eaf(dict(zip(keys, tiers, strict=True)))
    assert read_pairs(path) == [("HELLO", "Hello."), ("BYE", "Bye.")]


def test_text_field_selects_tier_of_every_signer(read_pairs, write_eaf):
    kinds = {"Gloss": "HI", "FreeTransl": "Hello", "LitTransl": "Hi"}
    path = write_eaf(
        {
            f"{kind} {signer}": [(0, 9, f"{value} {signer}")]
            for kind, value in kinds.items()
            for signer in "AB"
        }
    )
    assert read_pairs(path, text_field="FreeTransl") == [("HI A", "Hello A"), ("HI B", "Hello B")]
    assert read_pairs(path, text_field=("FreeTransl B", "FreeTransl A"))[1] == ("HI B", "Hello B")
    pairs = read_pairs(path, text_field=("FreeTransl", "LitTransl"))
    assert [text for _, text in pairs] == ["Hello A", "Hi A", "Hello B", "Hi B"]


def test_shared_translation_for_two_signers_is_rejected(read_pairs, write_eaf):
    path = write_eaf(
        {
            ("gloss 1", "A"): RIGHT_HAND_SIGNS,
            ("gloss 2", "B"): LEFT_HAND_SIGNS,
            "translation": TRANSLATIONS,
        }
    )
    with pytest.raises(GigrError, match="'translation' name no participant"):
        read_pairs(path)
    assert read_pairs(path, gloss_field="gloss 2", text_field="translation")[1][0] == "GOOD"


def test_ambiguous_tier_error_lists_candidates(read_pairs, write_eaf):
    tiers = {
        "RH-IDgloss": RIGHT_HAND_SIGNS,
        "LH-IDgloss": LEFT_HAND_SIGNS,
        "mouth gloss": LEFT_HAND_SIGNS,
        "FreeTransl": TRANSLATIONS,
    }
    path = write_eaf({**tiers, "LitTransl": [(0, 2000, "literal")]})
    with pytest.raises(GigrError, match=r"'mouth gloss'.*--gloss-field"):
        read_pairs(path)
    hands = ("RH-IDgloss", "lh-idgloss")
    with pytest.raises(GigrError, match=r"'FreeTransl', 'LitTransl'.*--text-field"):
        read_pairs(path, gloss_field=hands)
    assert read_pairs(path, gloss_field=hands, text_field="FreeTransl") == PAIRS


def test_unrecognised_tier_names_require_field_options(read_pairs, write_eaf):
    path = write_eaf(
        {"höger": RIGHT_HAND_SIGNS, "vänster": LEFT_HAND_SIGNS, "svenska": TRANSLATIONS}
    )
    with pytest.raises(GigrError, match=r"'höger'.*--gloss-field"):
        read_pairs(path)
    assert read_pairs(path, gloss_field=("höger", "vänster"), text_field="svenska") == PAIRS


def test_ref_annotations_inherit_parent_times(read_pairs, write_file):
    signs = (
        build_ref_annotation("b", "u", "AMBLE", previous="a"),
        build_ref_annotation("a", "u", "ZEBRA"),
    )
    content = build_document(
        build_tier("gloss", *signs, parent_ref="utterance"),
        build_tier(
            "translation", build_ref_annotation("t", "u", "Zebras amble."), parent_ref="utterance"
        ),
        build_tier("utterance", build_alignable_annotation("u", 50, 1000, "")),
    )
    assert read_pairs(write_file("a.eaf", content)) == [("ZEBRA AMBLE", "Zebras amble.")]


def test_nested_subdivisions_are_interpolated_and_untimed_annotations_logged(
    read_pairs, write_file, caplog
):
    signs = (
        build_alignable_annotation("b", "y", 90, "AMBLE"),
        build_alignable_annotation("a", "x", "y", "ZEBRA"),
    )
    content = build_document(
        build_tier("gloss", *signs, parent_ref="phrase"),
        build_tier(
            "phrase",
            build_alignable_annotation("p", 0, "x", ""),
            build_alignable_annotation("q", "x", 90, ""),
            parent_ref="text",
        ),
        build_tier(
            "text",
            build_alignable_annotation("t", 0, 90, "Zebras amble."),
            build_alignable_annotation("u", "z", "z", "Lost."),
        ),
    )
    assert read_pairs(write_file("a.eaf", content)) == [("ZEBRA AMBLE", "Zebras amble.")]
    assert "tier 'text': skipped 1 annotation with no time" in caplog.text


def test_annotation_may_contain_gloss_line(read_pairs, write_eaf):
    lines = [(0, 9, "ICH WACH AUF"), (10, 19, "JA"), (20, 29, "NEIN")]
    path = write_eaf({"Gloss": lines, "Translation": lines})
    assert [gloss for gloss, _ in read_pairs(path)] == ["ICH WACH AUF", "JA", "NEIN"]


@pytest.mark.parametrize(("hands", "option"), [("Lexem_Gebärde", ()), ("Tecken", "Tecken")])
def test_public_dgs_corpus_signer_suffixes_are_detected(read_pairs, write_eaf, hands, option):
    tiers = {}
    for signer in "AB":
        tiers[f"Deutsche_Übersetzung_{signer}"] = [(0, 9, f"Boot {signer}")]
        tiers[f"Translation_into_English_{signer}"] = [(0, 9, "Boat")]
        tiers[f"{hands}_l_{signer}"], tiers[f"{hands}_r_{signer}"] = (
            [(0, 4, signer)],
            [(0, 4, "BOOT1")],
        )
    pairs = read_pairs(write_eaf(tiers), gloss_field=option, text_field="Deutsche_Übersetzung")
    assert pairs == [("BOOT1 A", "Boot A"), ("BOOT1 B", "Boot B")]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        ("<html/>", "the root element is 'html'"),
        (build_document("<TIER/>"), "missing attribute or id 'TIER_ID'"),
        (build_document(build_tier("a", parent_ref="a")), "cycle"),
    ],
)
def test_schema_violation_is_rejected(read_pairs, write_file, content, reason):
    with pytest.raises(GigrError, match=f"not a valid ELAN file: .*{reason}"):
        read_pairs(write_file("a.eaf", content))


@pytest.mark.parametrize("split_by", ["file", "signer"])
def test_directory_can_be_split_by_file_or_signer(write_eaf, write_file, tmp_path, split_by):
    write_file("metadata.csv", "file,age\n")
    for signer in "ABC":
        signs = [(start, start + 5, f"{signer}{start}") for start in (0, 10)]
        write_eaf({("gloss", signer): signs, ("translation", signer): signs}, f"{signer}/story.eaf")
    splits = load_corpus(tmp_path, ReadOptions(split_by=split_by)).splits.values()
    assert sorted(split.glosses for split in splits) == [
        [f"{signer}0", f"{signer}10"] for signer in "ABC"
    ]


def test_subdirectories_define_splits_and_unassigned_file_is_rejected(write_eaf, tmp_path):
    for name in ("train/driving-test.eaf", "dev/b.eaf", "test/c.eaf"):
        write_eaf({"gloss": [(0, 9, "A")], "translation": [(0, 9, name)]}, name)
    splits = load_corpus(tmp_path).splits
    assert all(split.texts[0].startswith(f"{name}/") for name, split in splits.items())
    write_eaf({"gloss": RIGHT_HAND_SIGNS, "translation": TRANSLATIONS}, "unassigned.eaf")
    with pytest.raises(GigrError, match=r"'unassigned\.eaf' outside them"):
        load_corpus(tmp_path)


def test_messages_list_option_values_and_skipped_signers(read_pairs, write_eaf, caplog):
    kinds = ("Lexem_Gebärde_r", "Lexeme_Sign_r", "Deutsche_Übersetzung", "Translation")
    path = write_eaf({f"{kind}_{signer}": [(0, 9, signer)] for signer in "AB" for kind in kinds})
    with pytest.raises(GigrError, match=r"tiers 'Lexem_Gebärde_r', 'Lexeme_Sign_r'\."):
        read_pairs(path)
    with pytest.raises(GigrError, match=r"text: 'Deutsche_Übersetzung', 'Translation'\."):
        read_pairs(path, gloss_field=kinds[0])
    assert read_pairs(path, gloss_field=kinds[0], text_field=kinds[2]) == [("A", "A"), ("B", "B")]
    assert "skipped" not in caplog.text
    assert read_pairs(path, gloss_field=f"{kinds[0]}_A", text_field=f"{kinds[2]}_A") == [("A", "A")]
    assert "another signer's glosses, on 'Lexem_Gebärde_r_B'" in caplog.text


def test_skipped_signer_is_logged_for_unrecognised_tier_names(read_pairs, write_eaf, caplog):
    path = write_eaf(
        {f"{kind} {signer}": [(0, 9, signer)] for signer in "AB" for kind in ("Tecken", "Svenska")}
    )
    assert read_pairs(path, gloss_field="Tecken A", text_field="Svenska A") == [("A", "A")]
    assert "another signer's glosses, on 'Tecken B'" in caplog.text


def test_tiers_without_hand_words_merge_only_if_selected(read_pairs, write_eaf):
    path = write_eaf(
        {
            ("Gloss", "Ann"): RIGHT_HAND_SIGNS,
            ("Gloss Ann", "Ann"): LEFT_HAND_SIGNS,
            "Translation": TRANSLATIONS,
        }
    )
    with pytest.raises(GigrError, match="candidate gloss tiers 'Gloss', 'Gloss Ann'"):
        read_pairs(path)
    assert read_pairs(path, gloss_field=("Gloss", "Gloss Ann")) == PAIRS


def test_duplicate_tiers_merge_unless_participants_differ(read_pairs, write_file):
    def write_duplicate_tiers(participant):
        first_tier = build_tier("gloss", build_alignable_annotation("a", 5, 9, "BARK"))
        second_tier = build_tier(
            "gloss", build_alignable_annotation("b", 0, 4, "DOG"), participant=participant
        )
        return write_file(
            "a.eaf",
            build_document(
                first_tier,
                second_tier,
                build_tier("text", build_alignable_annotation("t", 0, 9, "Woof.")),
            ),
        )

    assert read_pairs(write_duplicate_tiers(None)) == [("DOG BARK", "Woof.")]
    with pytest.raises(GigrError, match="named 'gloss' and have different participants"):
        read_pairs(write_duplicate_tiers("Bo"))
