import json

import pytest
from support.pages import read_page

import gigr
from gigr.cli import main
from gigr.corpus import choose_scheme

ROWS = [
    ("gloss", "text", "split"),
    *[("__ON__ loc-NORTH RAIN", "rain up north", "train")] * 4,
    ("IX-1P WAKE-UP", "I wake up", "train"),
    ("SUN-SHINE", "sunshine", "train"),
    ("ix-1p wake-up", "i wake up", "dev"),
    ("RAIN-SHINE neg-SNOW", "sunshine", "test"),
]
STEMS = ["HOUSE", "TREE", "BOOK", "WATER", "CHILD"]


@pytest.fixture
def run_inspect(capsys):
    def run_inspect(*arguments):
        assert main(["inspect", *map(str, arguments)]) == 0
        stdout = capsys.readouterr().out
        return json.loads(stdout) if "--json" in arguments else stdout

    return run_inspect


def test_json_report_has_expected_statistics(run_inspect, write_file):
    report = run_inspect(write_file("a.csv", ROWS), "--json")
    train = report["splits"]["train"]
    assert [train[key] for key in ("pairs", "distinct_pairs", "glosses")] == [6, 3, 15]
    assert train["glosses_per_line"]["histogram"] == [0, 1, 1, 4]
    assert (train["compound_share"], train["marker_share"]) == (7 / 15, 6 / 15)
    assert train["coverage_with_plain_words"] == 14 / 15
    assert report["compound_kinds"][0] == {
        "name": "locative + lexical",
        "count": 4,
        "example": "loc-NORTH",
    }
    assert {rule["name"]: rule["count"] for rule in report["rules"]}["aspect"] == 2
    assert report["unseen"]["dev"]["count"] == 0
    assert [report["unseen"]["test"][key] for key in ("count", "of_seen_parts")] == [2, 1]
    markers = {
        (entry["marker"], entry["split"], entry["count"]) for entry in report["one_split_markers"]
    }
    assert markers == {("__ON__", "train", 4), ("loc", "train", 4), ("neg", "test", 1)}
    leaks = [
        (leak["split"], leak["other"], leak["pairs"], leak["texts"]) for leak in report["leaks"]
    ]
    assert leaks == [("dev", "train", 1, 1), ("test", "train", 0, 1), ("test", "dev", 0, 0)]


def test_frequent_single_split_marker_is_reported(run_inspect, write_file):
    rows = [
        (f"{'loc-' * (split == 'train')}NORTH", split, split) for split in ("train", "dev", "test")
    ] * 5
    stdout = run_inspect(write_file("a.csv", [ROWS[0], *rows]))
    assert "only in train: loc. The splits may have been annotated differently." in stdout


def test_generated_splits_are_not_reported_as_differently_annotated(run_inspect, write_file):
    rows = [
        ("loc-NORTH " * 50, "north"),
        *[(f"SOUTH {index}", f"south {index}") for index in range(60)],
    ]
    stdout = run_inspect(write_file("a.csv", [ROWS[0][:2], *rows]))
    assert "Markers that occur only in" in stdout
    assert "annotated differently" not in stdout


def test_pairs_are_printed_in_input_order(run_inspect, write_file):
    path = write_file("a.csv", "a,b\nsecond,B  B\nfirst,A\n")
    stdout = run_inspect(path, "--pairs", "--gloss-field", "b", "--text-field", "a")
    assert stdout == "B B\tsecond\nA\tfirst\n"


def test_inspect_accepts_corpus_too_small_to_split(run_inspect, write_file, tmp_path):
    path = write_file("a.csv", "gloss,text\nA,a\n")
    assert "cannot be trained on" in run_inspect(path, "--html", tmp_path / "a.html")


@pytest.mark.parametrize("template", ["adj-{}", "{}-PL", "pro:{}", "{}_pl", "@{}", "{}*", "(2h){}"])
@pytest.mark.parametrize("base_scheme", ["generic", "paper", "custom"])
def test_suggested_scheme_parses_unknown_affix(run_inspect, write_file, template, base_scheme):
    rows = [("gloss", "text"), *[(f"{template.format(stem)} {stem}-UP", stem) for stem in STEMS]]
    scheme = (
        write_file("custom.toml", 'extends = "paper"') if base_scheme == "custom" else base_scheme
    )
    report = run_inspect(write_file("a.csv", rows), "--json", "--scheme", scheme)
    assert [(affix["count"], affix["stems"]) for affix in report["unknown_affixes"]] == [(5, 5)]
    graph = gigr.parse(template.format("CAT"), write_file("new.toml", report["suggested_scheme"]))
    assert [node.text for node in graph.nodes if node.role != "modifier"] == ["CAT"]


@pytest.mark.parametrize(
    ("scheme", "line"),
    [
        ("generic", "JETZT WETTER WIE-AUSSEHEN loc-NORD REGEN-PLUSPLUS"),
        ("generic", "X-WE BE DESC-NOT IN 2010 , 15"),
        ("generic", "집 불 119"),
        ("generic", "IX-1P HUNGRY"),
        ("generic", "HOUSE1 WORK2"),
        ("asllrp", 'IX-3p:i i:GIVE:j BOOK DCL:B"flat surface"'),
        ("dgs", "ICH1 HAUS1A* $INDEX1 GUT1^"),
        ("auslan", "PT:PRO1SG WORK02 FS:WORD(WRD) KNOW-NOT"),
    ],
)
def test_choose_scheme_requires_minimum_fit_margin(scheme, line, caplog):
    assert choose_scheme([line] * 10) == scheme
    assert f"Scheme: {scheme}" in caplog.text


def test_report_escapes_user_input(run_inspect, write_file, tmp_path):
    payloads = [
        "<script>alert(1)</script>",
        "=1+1",
        "[red]X[/bold]",
        ":smile:",
        "{{7*7}}",
        "\x1b[2J",
    ]
    rows = [ROWS[0], ("A", "a", "train"), *[(gloss, "t", "test") for gloss in payloads]]
    stdout = run_inspect(write_file("a&lt;.csv", rows), "--html", tmp_path / "a.html")
    assert all(gloss in stdout for gloss in payloads[:-1])
    assert "\x1b" not in stdout

    tags, text = read_page(tmp_path / "a.html")
    assert "script" not in tags
    assert all(expected_text in text for expected_text in (*payloads, "a&lt;.csv"))


def test_failed_html_output_preserves_input_and_existing_file(write_file, capsys):
    corpus_path, html_path = write_file("a.csv", "gloss,text\nA,a\n"), write_file("a.html", "older")
    assert main(["inspect", str(corpus_path), "--html", str(corpus_path)]) == 1
    assert main(["inspect", str(corpus_path), "--html", str(html_path), "--scheme", "nope"]) == 1
    assert (corpus_path.read_text(), html_path.read_text()) == ("gloss,text\nA,a\n", "older")
    assert "unknown scheme 'nope'" in capsys.readouterr().err
