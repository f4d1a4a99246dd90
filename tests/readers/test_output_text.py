"""Input is escaped in ids and subtitles, and errors name their file and line."""

import json
from itertools import pairwise
from pathlib import Path

import pytest

INPUTS = Path(__file__).with_name("inputs")
MODEL_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-3"


def test_control_characters_in_ids_are_escaped(run_cli, write_file):
    path = INPUTS / "escape-id.jsonl"
    assert run_cli("translate", MODEL_DIRECTORY, "--input", path)[1].startswith("\\x1b[31mred\t")
    assert run_cli("inspect", path, "--pairs")[1] == "ME GO\t\t\\x1b[31mred\n"
    path = write_file("a.jsonl", '{"id": "\\u009b\\u202e", "glosses": "GO"}')
    output = run_cli("translate", MODEL_DIRECTORY, "--input", path, "--json")[1]
    assert output.isascii() and json.loads(output)["id"] == "\x9b\u202e"


def test_long_subtitle_is_wrapped_into_consecutive_cues(run_cli, tmp_path):
    arguments = ("translate", "everyday-en", "--input", INPUTS / "long-cue.eaf")
    run_cli(*arguments, "--output", tmp_path / "a.srt")
    cues = [cue.splitlines() for cue in (tmp_path / "a.srt").read_text("utf-8").split("\n\n")[:-1]]
    lines = [line for cue in cues for line in cue[2:]]
    assert len(cues) > 1 and max(map(len, cues)) == 4 and max(map(len, lines)) <= 42
    assert " ".join(lines).startswith(run_cli(*arguments)[1].strip())
    times = [cue[1].split(" --> ") for cue in cues]
    assert all(first[0] < first[1] == second[0] for first, second in pairwise(times))


def test_alias_file_with_one_column_is_rejected(run_cli):
    options = ("--aliases", INPUTS / "one-column-aliases.txt", "--input", INPUTS / "pause.ctm")
    status, _, errors = run_cli("translate", MODEL_DIRECTORY, *options)
    assert status == 1 and "one-column-aliases.txt, line 1: an alias must be" in errors


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="requires a device that is always full")
def test_full_disk_error_names_the_file(run_cli):
    options = ("--input", INPUTS / "pause.ctm", "--output", "/dev/full")
    status, _, errors = run_cli("translate", MODEL_DIRECTORY, *options)
    assert status == 1 and "No space left on device: '/dev/full'" in errors
