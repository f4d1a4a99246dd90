import json
import re
from pathlib import Path

import pytest
from support.eaf import build_eaf, build_signs, parse_validated_tiers

import gigr
from gigr.corpus import ReadOptions
from gigr.corpus.loading import read_corpus
from gigr.errors import GigrError

MODEL_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-2"
TRANSLATION_TIER, WARNING_TIER = "Machine translation (gigr)", "Machine warnings (gigr)"
PAINT_TEXT, WANT_TEXT = "I paint.", "You want."
MONOLOGUE_TIERS = {"Gloss": build_signs("IX-1P PAINT", 100) + build_signs("IX-2P-WANT", 2000)}
EXPECTED_ANNOTATIONS = [(100, 750, PAINT_TEXT), (2000, 2300, WANT_TEXT)]
DIALOGUE_TIERS = {
    ("RH-IDgloss 1", "Zoë <&>"): build_signs("IX-1P", 1000),
    ("LH-IDgloss 1", "Zoë <&>"): build_signs("IX-1P PAINT", 1010),
    ("RH-IDgloss 2", "Bo"): build_signs("IX-2P-WANT", 1200),
    ("FreeTransl 2", "Bo"): [],
}


@pytest.fixture(autouse=True)
def _use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def translate_elan(run_cli):
    def translate_elan(source, *options):
        content = build_eaf(source) if isinstance(source, dict) else source
        Path("in.eaf").write_bytes(content.encode() if isinstance(content, str) else content)
        return run_cli("translate", MODEL_DIRECTORY, "--input", "in.eaf", *options)

    return translate_elan


@pytest.fixture
def add_draft_tiers(translate_elan):
    def add_draft_tiers(source, *options):
        assert translate_elan(source, "--output", "out.eaf", "--overwrite", *options)[:2] == (0, "")
        input_tiers, output_tiers = (
            parse_validated_tiers(Path(name).read_bytes()) for name in ("in.eaf", "out.eaf")
        )
        assert output_tiers.items() >= input_tiers.items()
        return {
            name: annotations
            for name, annotations in output_tiers.items()
            if name not in input_tiers
        }

    return add_draft_tiers


def strip_draft_elements(output_xml, input_xml):
    def remove_if_new(match):
        return match[0] * (match[0].strip() in input_xml)

    output_xml = re.sub(r'(?s)\s*<TIER ANNOTATOR="gigr".*?</TIER>', "", output_xml)
    output_xml = re.sub(r"\s*<(TIME_SLOT|LINGUISTIC_TYPE) [^>]*/>", remove_if_new, output_xml)
    counter = r'lastUsedAnnotationId">\d+'
    return re.sub(counter, lambda _: re.search(counter, input_xml)[0], output_xml)


@pytest.mark.parametrize(
    ("codec", "declared_encoding", "byte_order_mark", "newline"),
    [
        ("utf-8", "UTF-8", "", "\n"),
        ("utf-8", "UTF-8", "\ufeff", "\r\n"),
        ("utf-8", "UTF-8", "", "\r"),
        ("utf-8", "UTF-8", "", ""),
        ("utf-16-le", "UTF-16", "\ufeff", "\r\n"),
        ("utf-16-be", "UTF-16", "\ufeff", "\n"),
        ("cp1252", "windows-1252", "", "\r\n"),
    ],
)
def test_output_equals_input_except_for_new_elements(
    add_draft_tiers, codec, declared_encoding, byte_order_mark, newline
):
    source = DIALOGUE_TIERS | {("RH-IDgloss 3", "李"): build_signs("IX-1P PAINT")}
    input_xml = byte_order_mark + re.sub(
        "\n *" * (not newline) or "\n", newline, build_eaf(source, declared_encoding)
    )
    input_xml = input_xml.replace('"TIME_SLOT_REF1', '" TIME_SLOT_REF1').replace("李", "&#26446;")
    assert add_draft_tiers(input_xml.encode(codec)) == {
        f"{TRANSLATION_TIER} 李": [(0, 650, PAINT_TEXT)],
        f"{TRANSLATION_TIER} Zoë <&>": [(1000, 1660, PAINT_TEXT)],
        f"{TRANSLATION_TIER} Bo": [(1200, 1500, WANT_TEXT)],
    }
    output_xml = Path("out.eaf").read_bytes().decode(codec)
    assert strip_draft_elements(output_xml, input_xml) == input_xml
    assert set(re.findall("[\r\n]+", output_xml)) <= {newline}
    assert 'PARTICIPANT="Bo"' in output_xml[output_xml.index('ANNOTATOR="gigr"') :]


@pytest.mark.parametrize("counter", ["", '<PROPERTY NAME="lastUsedAnnotationId"/>'])
def test_export_supports_missing_or_empty_id_counter(add_draft_tiers, counter):
    input_xml = re.sub("<PROPERTY.*", counter, build_eaf(MONOLOGUE_TIERS))
    assert add_draft_tiers(input_xml) == {TRANSLATION_TIER: EXPECTED_ANNOTATIONS}
    assert strip_draft_elements(Path("out.eaf").read_text("utf-8"), input_xml) == input_xml


def test_deleted_annotation_ids_are_not_reused(add_draft_tiers):
    add_draft_tiers(MONOLOGUE_TIERS)
    output_xml = Path("out.eaf").read_text("utf-8")
    assert re.findall(r'(?:"a|Id">)(\d\d)', output_xml) == ["12", "11", "12"]


@pytest.mark.parametrize("name", ["FreeTransl", "Sentences", "Utterance"])
@pytest.mark.parametrize("text", ["", "A person's text."])
def test_sentence_tier_defines_boundaries_with_or_without_text(add_draft_tiers, name, text):
    segments = [(0, 690, text), (690, 1500, text), (3000, 4000, text)]
    source = {
        "Gloss": build_signs("IX-1P PAINT IX-2P-WANT"),
        "LitTransl": segments[:1],
        name: segments,
    }
    assert add_draft_tiers(source) == {
        TRANSLATION_TIER: [(0, 690, PAINT_TEXT), (690, 1500, WANT_TEXT)]
    }


def test_parent_tier_or_text_field_defines_boundaries(add_draft_tiers):
    segments = [(0, 900, "1"), (1500, 2500, "2")]
    expected = [(0, 900, PAINT_TEXT), (1500, 2500, WANT_TEXT)]
    assert add_draft_tiers(MONOLOGUE_TIERS | {"ref": segments}) == {
        TRANSLATION_TIER: EXPECTED_ANNOTATIONS
    }
    assert add_draft_tiers(MONOLOGUE_TIERS | {"ref": segments}, "--text-field", "ref") == {
        TRANSLATION_TIER: expected
    }
    nested_tiers = {"ref": segments[:1], ("Gloss", "", "ref"): build_signs("IX-1P PAINT")}
    assert add_draft_tiers(nested_tiers) == {TRANSLATION_TIER: expected[:1]}


def test_unsegmented_signs_split_at_pauses_and_isolated_sign_gets_warning(add_draft_tiers):
    glosses = build_signs("IX-2P-WANT") + build_signs("IX-1P PAINT", 600) + build_signs("NOW", 5000)
    assert add_draft_tiers({"Gloss": glosses, "Translation": [(0, 500, "")]}) == {
        TRANSLATION_TIER: [(0, 500, WANT_TEXT), (600, 1250, PAINT_TEXT)],
        WARNING_TIER: [
            (5000, 5300, "NOW: not translated, as the sign overlaps no sentence annotation")
        ],
    }


def parse_json_sentences(stdout):
    return [(row["signer"], row["glosses"]) for row in map(json.loads, stdout.splitlines())]


def test_pause_is_configurable_and_long_sequence_splits_at_longest_pause(
    translate_elan, add_draft_tiers
):
    assert parse_json_sentences(translate_elan(MONOLOGUE_TIERS, "--json", "--pause", 2)[1]) == [
        ("", "IX-1P PAINT IX-2P-WANT")
    ]
    continuous_signs = build_signs("GO " * 20) + build_signs("NOW " * 20, 7200)
    assert [
        line
        for _, line in parse_json_sentences(
            translate_elan({"Gloss": continuous_signs}, "--json")[1]
        )
    ] == [" ".join([gloss] * 20) for gloss in ("GO", "NOW")]
    hand_tiers = {"RH gloss": build_signs("GO " * 40), "LH gloss": build_signs("NOW " * 40, 170)}
    assert len(add_draft_tiers(hand_tiers)[TRANSLATION_TIER]) == 3


@pytest.mark.parametrize(
    ("first_suffix", "second_suffix"), [("_A", "_B"), ("@Ann", "@Bo"), (" S1", " S2")]
)
def test_signers_are_inferred_from_tier_names(translate_elan, first_suffix, second_suffix):
    source = {
        f"Gloss{second_suffix}": build_signs("NOW", 100),
        f"Gloss{first_suffix}": build_signs("GO HOME"),
    }
    assert parse_json_sentences(translate_elan(source, "--json")[1]) == [
        (first_suffix[1:], "GO HOME"),
        (second_suffix[1:], "NOW"),
    ]


def test_multi_gloss_annotation_is_one_sentence(translate_elan):
    source = {"Gloss": [(0, 500, "IX-1P PAINT"), (500, 900, "IX-1P PAINT")]}
    assert translate_elan(source)[:2] == (0, f"{PAINT_TEXT}\n{PAINT_TEXT}\n")


def test_warnings_are_exported_to_tier_and_subtitles(add_draft_tiers, translate_elan):
    source = {"Gloss": MONOLOGUE_TIERS["Gloss"] + build_signs("IX-1P PIANT", 61_000)}
    ((start, end, warning),) = add_draft_tiers(source)[WARNING_TIER]
    assert (start, end, warning) == (61_000, 61_650, "unknown: PIANT")
    assert "warning: 00:01:01.000: PIANT" in translate_elan(source, "--output", "a.srt")[2]
    assert Path("a.srt").read_text("utf-8").endswith("\n[check: PIANT]\n\n")


def test_overlong_sentence_is_skipped_without_affecting_others(translate_elan):
    source = {"Gloss": [(0, 9, "GO " * 400), (10, 19, "IX-1P PAINT")]}
    assert translate_elan(source, "--output", "out.eaf")[0] == 1
    tiers = parse_validated_tiers(Path("out.eaf").read_bytes())
    assert tiers[TRANSLATION_TIER] == [(0, 9, ""), (10, 19, PAINT_TEXT)]
    assert "has 1,199 characters" in tiers[WARNING_TIER][0][2]


def test_subtitles_apply_video_offset_and_escape_markup(translate_elan):
    source = build_eaf(DIALOGUE_TIERS).replace("MIME_TYPE", 'TIME_ORIGIN="3600000" MIME_TYPE')
    translate_elan(source, "--output", "a.srt")
    assert Path("a.srt").read_text("utf-8") == (
        f"1\n01:00:01,000 --> 01:00:01,660\nZoë \uff1c&\uff1e: {PAINT_TEXT}\n\n"
        f"2\n01:00:01,200 --> 01:00:01,500\nBo: {WANT_TEXT}\n\n"
    )
    translate_elan(source, "--output", "a.VTT")
    assert Path("a.VTT").read_text("utf-8") == (
        "WEBVTT\n\nNOTE Machine translation by gigr. It can be wrong.\n\n"
        f"01:00:01.000 --> 01:00:01.660\nZoë &lt;&amp;&gt;: {PAINT_TEXT}\n\n"
        f"01:00:01.200 --> 01:00:01.500\nBo: {WANT_TEXT}\n\n"
    )


def read_pairs(path, **options):
    return [pair[:2] for pair in read_corpus(path, ReadOptions(**options))[1]]


def test_draft_tier_is_reference_only_if_named_in_text_field(add_draft_tiers, run_cli):
    add_draft_tiers({"Gloss A": build_signs("IX-1P PAINT"), "Gloss B": build_signs("IX-2P-WANT")})
    expected = [("IX-1P PAINT", PAINT_TEXT), ("IX-2P-WANT", WANT_TEXT)]
    assert read_pairs("out.eaf", text_field=TRANSLATION_TIER) == expected
    assert run_cli("inspect", "out.eaf", "--pairs")[1] == "IX-1P PAINT\t\nIX-2P-WANT\t\n"
    assert run_cli("evaluate", MODEL_DIRECTORY, "--data", "out.eaf")[0] == 1
    text = Path("out.eaf").read_text("utf-8")
    for variant in (
        text,
        text.replace(TRANSLATION_TIER, "Translation"),
        text.replace('ANNOTATOR="gigr"', ""),
    ):
        Path("out.eaf").write_text(variant, "utf-8")
        with pytest.raises(GigrError, match="cannot identify the text tiers"):
            read_pairs("out.eaf")


def test_human_translation_tier_is_readable_after_export(add_draft_tiers):
    add_draft_tiers(MONOLOGUE_TIERS | {"Translation": [(0, 900, "I draw.")]})
    expected = [("IX-1P PAINT", "I draw.")]
    assert read_pairs("out.eaf") == read_pairs("out.eaf", text_field="translation") == expected


def test_second_export_preserves_corrected_draft_tier(add_draft_tiers):
    add_draft_tiers(MONOLOGUE_TIERS)
    corrected_xml = Path("out.eaf").read_text("utf-8").replace(PAINT_TEXT, "I draw.")
    assert add_draft_tiers(corrected_xml) == {"Machine translation (gigr 2)": EXPECTED_ANNOTATIONS}


@pytest.mark.parametrize("name", ["in.eaf", "old.eaf", "old.srt", "old.txt"])
def test_replacing_output_requires_overwrite(translate_elan, name):
    Path(name).write_text(build_eaf(MONOLOGUE_TIERS), "utf-8")
    status, _, stderr = translate_elan(MONOLOGUE_TIERS, "--output", name)
    assert status == 1 and "pass --overwrite" in stderr
    assert Path(name).read_text("utf-8") == build_eaf(MONOLOGUE_TIERS)
    assert translate_elan(MONOLOGUE_TIERS, "--output", name, "--overwrite")[0] == 0
    assert PAINT_TEXT in Path(name).read_text("utf-8")


@pytest.mark.parametrize(
    ("source", "options", "expected_error"),
    [
        (build_eaf(MONOLOGUE_TIERS)[:-30], "", "not a valid ELAN file"),
        (build_eaf(MONOLOGUE_TIERS).replace('"100"', '"nan"'), "", "TIME_VALUE must be from 0"),
        (
            build_eaf(MONOLOGUE_TIERS).replace("milliseconds", "PAL-frames"),
            "",
            "must be 'milliseconds'",
        ),
        ({"Tecken": MONOLOGUE_TIERS["Gloss"]}, "", "--gloss-field"),
        ({"Gloss": []}, "--gloss-field Gloss", "no glosses to translate"),
        (MONOLOGUE_TIERS, "--nbest 2", "one translation"),
        (MONOLOGUE_TIERS, "--pause 0", "more than 0"),
    ],
    ids=range(7),
)
def test_failure_preserves_existing_output(translate_elan, source, options, expected_error):
    Path("out.eaf").write_text("old")
    status, _, stderr = translate_elan(
        source, "--output", "out.eaf", "--overwrite", *options.split()
    )
    assert status == 1 and expected_error in stderr
    assert Path("out.eaf").read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {"in.eaf", "out.eaf"}


def test_text_to_gloss_model_is_rejected(run_cli, pairs, tiny_settings):
    gigr.fit(pairs, out="model", reverse=True, **tiny_settings)
    Path("in.eaf").write_text(build_eaf(MONOLOGUE_TIERS), "utf-8")
    assert "is a text-to-gloss model" in run_cli("translate", "model", "--input", "in.eaf")[2]


def test_parse_uses_same_sentence_boundaries(run_cli):
    Path("in.eaf").write_text(build_eaf(MONOLOGUE_TIERS), "utf-8")
    rows = map(json.loads, run_cli("parse", "--input", "in.eaf", "--json")[1].splitlines())
    glosses = [[graph["gloss"] for graph in row["glosses"]] for row in rows]
    assert glosses == [["IX-1P", "PAINT"], ["IX-2P-WANT"]]


def test_plain_input_is_written_to_output_file(run_cli):
    Path("in.txt").write_text("IX-1P PAINT\n\n")

    def translate_to_file(name, *options):
        return run_cli(
            "translate", MODEL_DIRECTORY, "--input", "in.txt", "--output", name, *options
        )

    assert translate_to_file("out.txt") == translate_to_file("out.jsonl") == (0, "", "")
    assert Path("out.txt").read_text() == f"{PAINT_TEXT}\n\n"
    assert json.loads(Path("out.jsonl").read_text().splitlines()[0])["text"] == PAINT_TEXT
    assert "also the input" in translate_to_file("in.txt", "--overwrite")[2]
    assert "requires sentence timestamps" in translate_to_file("out.srt")[2]
    assert "must be plain text" in translate_to_file("out.xlsx")[2]
    assert "require an --input in .eaf" in translate_to_file("new.txt", "--text-field", "a")[2]
