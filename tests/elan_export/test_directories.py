from pathlib import Path

import pytest
from support.eaf import build_eaf, build_signs, parse_validated_tiers

import gigr.cli.translate

MODEL_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-2"
ELAN_XML = build_eaf({"Gloss": build_signs("IX-1P PAINT")})
EXPECTED_TIERS = {"Machine translation (gigr)": [(0, 650, "I paint.")]}


@pytest.fixture
def translate_directory(run_cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.eaf", "day 2/a.eaf", "day 2/late/B.EAF"):
        write_file(f"in/{name}", ELAN_XML)
    return lambda *options: run_cli("translate", MODEL_DIRECTORY, "--input", "in", *options)


def write_file(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content, "utf-8")


def list_files(directory):
    return sorted(
        path.relative_to(directory).as_posix()
        for path in Path(directory).rglob("*")
        if path.is_file()
    )


def has_draft_tier(name):
    return (
        parse_validated_tiers(Path(name).read_bytes())
        == parse_validated_tiers(ELAN_XML) | EXPECTED_TIERS
    )


def test_subdirectories_are_mirrored_and_model_loads_once(translate_directory, monkeypatch):
    expected, load_calls, load = list_files("in"), [], gigr.cli.translate.load
    monkeypatch.setattr(
        gigr.cli.translate, "load", lambda *args: load_calls.append(args) or load(*args)
    )
    for ignored_name in ("._a.eaf", "a.pfsx", ".trash/a.eaf"):
        write_file(f"in/{ignored_name}", "no ELAN file")
    status, stdout, stderr = translate_directory("--output", "out")
    assert (status, stdout, len(load_calls), list_files("out")) == (0, "", 1, expected)
    assert all(has_draft_tier(f"out/{name}") for name in expected)
    assert "Wrote drafts for 3 of 3 files" in stderr


def test_invalid_file_is_reported_and_other_files_are_processed(translate_directory):
    write_file("in/bad/cut.eaf", ELAN_XML[:-30])
    write_file("in/typo.eaf", build_eaf({"Gloss": build_signs("IX-1P PIANT")}))
    status, _, stderr = translate_directory("--output", "out")
    assert status == 1 and "cut.eaf is not a valid ELAN file" in stderr
    assert "typo.eaf 00:00:00.000: PIANT" in stderr and "Wrote drafts for 4 of 5" in stderr
    assert "cut.eaf" in stderr.splitlines()[-1]
    assert len(list_files("out")) == 4 and not Path("out/bad").exists()


def test_replacing_existing_draft_requires_overwrite(translate_directory):
    write_file("out/a.eaf", "corrected")
    status, _, stderr = translate_directory("--output", "out")
    assert status == 1 and "pass --overwrite" in stderr
    assert Path("out/a.eaf").read_text() == "corrected" and has_draft_tier("out/day 2/a.eaf")
    assert translate_directory("--output", "out", "--overwrite")[0] == 0 and has_draft_tier(
        "out/a.eaf"
    )


def test_nested_output_directory_is_excluded_from_input(translate_directory):
    expected = list_files("in")
    for _ in range(2):
        assert translate_directory("--output", "in/drafts", "--overwrite")[0] == 0
    assert list_files("in/drafts") == expected


def test_output_may_replace_its_source_but_not_another_input(translate_directory):
    assert translate_directory("--output", "in")[0] == 1 and not has_draft_tier("in/a.eaf")
    write_file("in/in/a.eaf", build_eaf({"Gloss": build_signs("IX-2P-WANT")}))
    assert "is also an input" in translate_directory("--output", ".", "--overwrite")[2]
    assert translate_directory("--output", "in", "--overwrite")[0] == 0 and has_draft_tier(
        "in/a.eaf"
    )


@pytest.mark.parametrize(
    ("options", "expected_error"),
    [
        ("", "must name a directory"),
        ("--output in/a.eaf", "must name a directory"),
        ("--output all.srt", "must name a directory"),
        ("--output out --json", "omit --json"),
        ("--output out --beam 0", "beam must be"),
    ],
)
def test_invalid_option_prints_single_error(translate_directory, options, expected_error):
    status, _, stderr = translate_directory(*options.split())
    assert status == 1 and expected_error in stderr and stderr.count("\n") == 1


def test_directory_without_elan_files_is_rejected(run_cli, tmp_path):
    assert (
        "contains no ELAN"
        in run_cli("translate", MODEL_DIRECTORY, "--input", tmp_path, "--output", tmp_path)[2]
    )


def test_rerun_skips_existing_drafts_and_writes_missing_drafts(translate_directory):
    translate_directory("--output", "out")
    Path("out/a.eaf").unlink()
    status, _, stderr = translate_directory("--output", "out")
    assert status == 0 and has_draft_tier("out/a.eaf")
    assert "Wrote drafts for 1 of 3" in stderr and "Skipped 2 files with existing drafts" in stderr
