import pytest

from gigr.corpus import Corpus, Split
from gigr.corpus.audit import audit

FREQUENT_PAIRS = [
    ("IX-1P HUNGRY", "I am hungry."),
    ("TOMORROW WAKE-UP", "Wake up tomorrow."),
    ("BOAT PAINT", "Paint the boat."),
    ("HAUS KAUFEN", "Buy a building."),
    ("SEAT FIX", "Fix the seat."),
    ("SYLT 25 HOUSE1", "Sylt has 25 homes."),
    ("떨어지다", "떨어졌어요."),
]


def audit_typos(*pairs, has_texts=True):
    glosses, texts = map(list, zip(*FREQUENT_PAIRS * 5, *pairs, strict=True))
    train = Split(glosses, texts if has_texts else [""] * len(texts))
    return audit(Corpus("a", train, Split([], []), Split([], []))).slips


@pytest.mark.parametrize(
    ("gloss", "text", "correction", "edit_type"),
    [
        ("Hungry", "Hungry.", "HUNGRY", "case"),
        ("WAKE_UP", "Wake up.", "WAKE-UP", "separator"),
        ("WAKEUP", "Wake up.", "WAKE-UP", "separator"),
        ("HUNGY", "So hungry.", "HUNGRY", "letter"),
        ("BOAR", "A boat.", "BOAT", "letter"),
        ("IX-3P-PAITN", "They paint.", "IX-3P-PAINT", "letter"),
        ("HAUT", "The building.", "HAUS", "letter"),
        ("TOMOROW", "See you tomorow.", "TOMORROW", "letter"),
    ],
)
def test_rare_variant_of_frequent_gloss_is_typo(gloss, text, correction, edit_type):
    (typo,) = audit_typos((f"{gloss} FIX", text))
    assert (typo.gloss, typo.count, typo.example) == (gloss, 1, f"{gloss} FIX")
    assert (typo.likely, typo.likely_count, typo.differs_by) == (correction, 5, edit_type)


@pytest.mark.parametrize(
    ("gloss", "text"),
    [
        ("BOOT", "A boot in the boat."),
        ("PRINT", "Printing."),
        ("HAUT", "The skin."),
        ("HEAT", "Warm the seat."),
        ("FIX++", "Fix it again."),
        ("2.5", "2.5"),
        ("HOUSE2", "Homes."),
        ("S+Y+L+T", "Sylt"),
        ("IX-2P", "You."),
        ("끊어지다", "떨어졌어요."),
    ],
)
def test_distinct_word_number_or_marker_is_not_typo(gloss, text):
    assert audit_typos((gloss, text)) == []


def test_frequent_variant_is_not_typo():
    assert audit_typos(*[("WAKE_UP", "Wake up.")] * 3) == []


def test_detection_without_translations_uses_spelling_only():
    rare_glosses = ["HUNGYR", "TOMORRW", "BOOT", "SEAL"]
    typos = audit_typos(*[(gloss, "") for gloss in rare_glosses], has_texts=False)
    assert [typo.gloss for typo in typos] == rare_glosses[:2]


def test_inspect_report_lists_typos(run_cli, write_file):
    path = write_file("a.csv", [("gloss", "text"), *FREQUENT_PAIRS * 5, ("HUNGYR", "Hungry.")])
    assert "Likely typos: HUNGYR for HUNGRY." in run_cli("inspect", path)[1]
