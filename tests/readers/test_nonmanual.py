"""ELAN's non-manual tiers as the marks of a gloss line."""

import json

import pytest
from support.eaf import build_eaf, build_signs

from gigr.errors import GigrError

SIGNS = build_signs("RAIN ME GO")  # At 0-300, 350-650 and 700-1000 ms.
TEXT = [(0, 1000, "A text.")]


@pytest.fixture
def read_line(read_pairs, write_file):
    def read_line(tiers, **options):
        path = write_file("a.eaf", build_eaf({"Gloss": SIGNS, "Translation": TEXT} | tiers))
        return read_pairs(path, **options)[0][0]

    return read_line


@pytest.mark.parametrize(
    ("tier_name", "value", "mark"),
    [
        ("Head", "headshake", "neg"),
        ("Head movement", "SHAKE", "neg"),
        ("hm: shake", "rapid", "neg"),
        ("Headshake", "", "neg"),
        ("Kopf", "Kopfschütteln", "neg"),
        ("negative", "negation", "neg"),
        ("yes-no question", "yes/no", "q"),
        ("wh question", "q", "whq"),
        ("rhetorical question", "wh rhq", "rhq"),
        ("topic/focus", "topic2", "t"),
        ("conditional/when", "cond", "cond"),
        ("Grammatical markers", "wh-question", "whq"),
        ("Eye&Brow", "y/n", "q"),
        ("Non-manuals", "neg", "neg"),
        ("Eyebrows", "raised", None),
        ("Head", "nod", None),
        ("Head", "t", None),
        ("Head", "no shake", None),
        ("Headshake", "tilt", None),
        ("negative", "ONSET", None),
        ("conditional/when", "when", None),
        ("Question", "Where do you live?", None),
        ("Comments", "headshake", None),
    ],
)
def test_tier_name_or_value_determines_the_mark(read_line, tier_name, value, mark):
    expected = f"RAIN [ME GO]{mark}" if mark else "RAIN ME GO"
    assert read_line({tier_name: [(280, 1020, value)]}) == expected


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        ({"Head": [(350, 1000, "hs")], "NMM": [(0, 1000, "q")]}, "[RAIN [ME GO]neg]q"),
        ({"Head": [(0, 1000, "hs")], "NMM": [(0, 1000, "q")]}, "[[RAIN ME GO]neg]q"),
        ({"Head": [(350, 1000, "hs")], "NMM": [(0, 650, "cond")]}, "[RAIN ME]cond [GO]neg"),
        ({"Head": [(350, 650, "hs"), (700, 1000, "hs")]}, "RAIN [ME GO]neg"),
        ({"Head": [(0, 1000, "hs")], "Negation": [(0, 1000, "x")]}, "[RAIN ME GO]neg"),
        ({"Head": [(700, 1000, "hs")], "wh-question": [(0, 1000, "x")]}, "[RAIN ME GO]whq"),
        ({"Head": [(1100, 1500, "hs")]}, "RAIN ME [GO]neg"),
        ({"Head": [(3000, 3500, "hs")]}, "RAIN ME GO"),
        ({"Topic": [(0, 9000, "weather")]}, "RAIN ME GO"),
    ],
)
def test_scopes_nest_and_merge(read_line, tiers, expected):
    assert read_line(tiers) == expected


def test_option_adds_or_disables_tiers(read_line, caplog):
    tiers = {"Face": [(0, 300, "cond")], "Head": [(700, 1000, "hs")], "Gaze": [(0, 9, "left")]}
    assert read_line(tiers, nonmanual_field=["Face", "Gaze"]) == "[RAIN]cond ME [GO]neg"
    assert "'Gaze' denote a non-manual mark" in caplog.text
    assert read_line(tiers, nonmanual_field="none") == "RAIN ME GO"
    with pytest.raises(GigrError, match="--nonmanual-field 'Torso' matches none of the tiers"):
        read_line(tiers, nonmanual_field="Torso")


@pytest.mark.parametrize(
    ("first_gloss", "second_gloss", "head"),
    [
        ("GlossR S1", "GlossR S2", "Head S2"),
        (("Gloss A", "Ann"), ("Gloss B", "Bob"), "Head B"),
        (("Ann gloss", "Ann"), ("Bob gloss", "Bob"), ("Bob head", "Bob")),
    ],
)
def test_marks_apply_only_to_their_signer(run_cli, write_file, first_gloss, second_gloss, head):
    tiers = {first_gloss: SIGNS, second_gloss: build_signs("YOU GO"), head: [(0, 650, "shake")]}
    _, output, _ = run_cli("inspect", write_file("a.eaf", build_eaf(tiers)), "--pairs")
    assert output == "RAIN ME GO\t\n[YOU GO]neg\t\n"


def test_draft_has_the_marks_of_the_requested_tiers(run_cli, write_file):
    tiers = {"Gloss": build_signs("YOU UNDERSTAND"), "X": [(0, 650, "hs")], "Y": [(0, 650, "q")]}
    path, option = write_file("a.eaf", build_eaf(tiers)), ("--nonmanual-field", "X", "Y")
    draft = json.loads(run_cli("translate", "everyday-en", "--input", path, "--json", *option)[1])
    assert draft["glosses"] == "[[YOU UNDERSTAND]neg]q"
    assert ("n't" in draft["text"] or "not" in draft["text"]) and draft["text"].endswith("?")
    assert run_cli("inspect", path, "--pairs", *option)[1] == f"{draft['glosses']}\t\n"
