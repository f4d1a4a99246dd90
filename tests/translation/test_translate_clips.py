"""`gigr translate` on a recogniser's output."""

import json
import subprocess
import sys

import pytest

import gigr

CLIPS = {"clip-01": "IX-1P SEE TEA", "clip-02": "", "clip-03": "IX-2P WANT HATS"}
EXPECTED_OUTPUT = "clip-01\tI see tea.\nclip-02\t\nclip-03\tYou want hats.\n"
ID_LIST = "".join(f"{id}\t{glosses}\n" for id, glosses in CLIPS.items())
JSON_LINES = "".join(
    json.dumps({"id": id, "glosses": glosses}) + "\n" for id, glosses in CLIPS.items()
)
CTM = "".join(
    f"{id} 1 0.0{index} 0.0{index + 1} {gloss}\n"
    for id, glosses in CLIPS.items()
    for index, gloss in enumerate(glosses.split() or ["[EMPTY]"])
)
INPUT_FILES = {
    "a.ctm": CTM,
    "a.tsv": f"id\tgloss\n{ID_LIST}",
    "a.jsonl": JSON_LINES,
    "a.txt": ID_LIST,
}
MINIMAL_INSTALL_SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["torch", "pyarrow", "sacrebleu", "matplotlib", "gigr.corpus"]))
from gigr.cli import main
for path in sys.argv[2:]:
    main(["translate", sys.argv[1], "--input", path])
main(["translate", sys.argv[1]])
"""


@pytest.fixture
def translate_file(run_cli, trained_model_directory, tmp_path):
    def translate_file(name, content, *options, model=trained_model_directory):
        (tmp_path / name).write_text(content, "utf-8")
        return run_cli("translate", model, "--input", tmp_path / name, *options)

    return translate_file


def parse_records(stdout):
    return list(map(json.loads, stdout.splitlines()))


@pytest.mark.parametrize("name", INPUT_FILES)
def test_output_preserves_clip_ids(translate_file, name):
    assert translate_file(name, INPUT_FILES[name]) == (0, EXPECTED_OUTPUT, "")
    parsed = parse_records(translate_file(name, INPUT_FILES[name], "--json")[1])
    assert {record["id"]: record["glosses"] for record in parsed} == CLIPS


def test_all_formats_work_without_optional_packages_and_stdin_is_streamed(
    trained_model_directory, tmp_path
):
    for name, content in INPUT_FILES.items():
        (tmp_path / name).write_text(content)
    command = [sys.executable, "-c", MINIMAL_INSTALL_SCRIPT, trained_model_directory, *INPUT_FILES]
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen(command, cwd=tmp_path, text=True, **pipes) as process:
        print(INPUT_FILES["a.tsv"], end="", file=process.stdin, flush=True)
        lines = [process.stdout.readline() for _ in range(len(CLIPS) * (len(INPUT_FILES) + 1))]
    assert "".join(lines) == EXPECTED_OUTPUT * (len(INPUT_FILES) + 1)


@pytest.mark.parametrize(
    ("name", "content", "clips"),
    [
        (
            "recogniser.ctm",
            "clip-01 1 0.00 0.01 IX-1P\nclip-01 1 0.01 0.02 HUNGRY\nclip-02 1 0.00 0.01 MOTHER\n"
            "clip-02 1 0.01 0.02 COOK\nclip-02 1 0.02 0.03 RICE\n",
            {"clip-01": "IX-1P HUNGRY", "clip-02": "MOTHER COOK RICE"},
        ),
        (
            "numbered-list.txt",
            "0\tBOOK\n1\tCOFFEE\n2\tTEA\n3\tRICE\n",
            {"0": "BOOK", "1": "COFFEE", "2": "TEA", "3": "RICE"},
        ),
    ],
)
def test_ids_and_timestamps_are_not_parsed_as_glosses(translate_file, name, content, clips):
    texts = translate_file("plain.txt", "\n".join(clips.values()))[1].splitlines()
    expected = [f"{id}\t{text}" for id, text in zip(clips, texts, strict=True)]
    assert translate_file(name, content)[1].splitlines() == expected


def test_messages_include_the_id_and_only_the_long_clip_fails(translate_file):
    content = f"id,gloss\na,IX-1P SEE HATZ\nb,{'TEA ' * 300}\nc,IX-1P SEE TEA\n"
    status, stdout, stderr = translate_file("a.csv", content, "--json")
    assert "warning: a: HATZ" in stderr and "a.csv, b, line 3 has 1,199 characters" in stderr
    _, too_long, last = parse_records(stdout)
    assert (status, too_long["text"], too_long["confidence"], last["text"]) == (
        1,
        "",
        0,
        "I see tea.",
    )


def test_output_file_lists_alternatives_after_the_id(translate_file, tmp_path):
    translate_file("a.txt", ID_LIST, "--nbest", 2, "--output", tmp_path / "out.tsv")
    first, empty, _ = (line.split("\t") for line in (tmp_path / "out.tsv").read_text().splitlines())
    assert (first[:2], len(first), empty) == (["clip-01", "I see tea."], 3, ["clip-02", ""])


def test_json_output_has_selected_glosses_confidence_and_alignment(
    translate_file, trained_model_directory
):
    clip = {"id": "a", "signs": [{"IX-1P": 0.9}, {"SEE": 0.9}, {"XQZ": 0.5, "TEA": 0.4}]}
    (record,) = parse_records(translate_file("a.jsonl", json.dumps(clip), "--json")[1])
    (result,) = gigr.load(trained_model_directory).results([clip])
    assert (record["glosses"], record["text"]) == ("IX-1P SEE TEA", "I see tea.")
    assert 0 < record["confidence"] == round(result.confidence, 4) < 0.75
    assert {"word": "tea", "start": 6, "end": 9, "gloss": "TEA", "position": 2} in record[
        "alignment"
    ]


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "text,gloss\nA person's text.,IX-1P SEE TEA\n", ()),
        ("a.txt", "gloss\ttext\nIX-1P SEE TEA\tA person's text.\n", ()),
        ("a.txt", "gold\tguess\nTEA\tIX-1P SEE TEA\n", ("--gloss-field", "guess")),
        ("a.txt", "A person's text.\tIX-1P SEE TEA\n", ("--gloss-field", 2)),
        ("a.jsonl", '{"gloss": "TEA", "guess": "IX-1P SEE TEA"}', ("--gloss-field", "guess")),
    ],
)
def test_table_input_uses_the_gloss_column(translate_file, name, content, options):
    assert translate_file(name, content, *options)[:2] == (0, "I see tea.\n")


def test_reverse_model_uses_the_text_column(translate_file, pairs, tiny_settings, tmp_path):
    gigr.fit(pairs[:40], out=tmp_path / "model", reverse=True, **tiny_settings)

    def get_sources(name, content):
        stdout = translate_file(name, content, "--json", model=tmp_path / "model")[1]
        return [(record.get("id"), record["glosses"]) for record in parse_records(stdout)]

    assert get_sources("a.csv", "id,gloss,text\na,TEA,I see tea.\n") == [("a", "I see tea.")]
    assert get_sources("a.txt", "ASL, English, and more\n") == [(None, "ASL, English, and more")]


def test_xlsx_input_is_rejected_with_a_workaround(translate_file):
    status, _, stderr = translate_file("a.xlsx", "")
    assert status == 1 and "not .xlsx" in stderr and "gigr inspect FILE --pairs" in stderr
