from typing import get_args

from gigr.adequacy.warnings import GlossWarning, WarningKind
from gigr.elan_export.notes import format_subtitle_warning, summarize_warnings


def build_warnings(**glosses_by_kind):
    return [
        GlossWarning(kind, gloss, "a message")
        for kind, glosses in glosses_by_kind.items()
        for gloss in glosses
    ]


def test_summary_lists_each_gloss_once_per_kind():
    warnings = build_warnings(
        dropped=["NORD"], unknown=["HATZ", "HATZ", "XYZ"], ignored=["REGEN1A"]
    )
    assert summarize_warnings(warnings) == "unknown: HATZ, XYZ; dropped: NORD; ignored: REGEN1A"
    assert format_subtitle_warning(warnings) == "[check: NORD, HATZ, XYZ]"
    assert (
        format_subtitle_warning(build_warnings(ignored=["REGEN1A"])) == summarize_warnings([]) == ""
    )


def test_long_lists_and_glosses_are_truncated():
    assert summarize_warnings(build_warnings(added="abcdefg")) == "added: a, b, c, d, …"
    assert (
        summarize_warnings(build_warnings(dropped=["GO " * 99])) == "dropped: GO GO GO GO GO GO G…"
    )
    assert summarize_warnings(build_warnings(unknown=["A\nB"])) == "unknown: A\\nB"


def test_summary_length_is_bounded_and_retains_severe_kinds():
    glosses = [f"{index}{'X' * 99}" for index in range(30)]
    warnings = build_warnings(**dict.fromkeys(get_args(WarningKind), glosses))
    assert len(summarize_warnings(warnings)) <= 100 and len(format_subtitle_warning(warnings)) <= 42
    assert all(
        f"{kind}: 0X" in summarize_warnings(warnings) for kind in ("unknown", "dropped", "added")
    )
    assert format_subtitle_warning(warnings).endswith("…]")
    assert all(
        summarize_warnings(build_warnings(**{kind: "A"})) == f"{kind}: A"
        for kind in get_args(WarningKind)
    )
