import json

import pytest
from support.pages import read_page
from xlsxwriter import Workbook

from gigr.corpus import load_corpus
from gigr.errors import GigrError

LINES = ["IX-1P HUNGRY", "YES , COME", "NULL", '5"wow" fs-GLOSS']
PLAIN_TEXT = "".join(f"{line}\n" for line in LINES)
EXPECTED_OUTPUT = PLAIN_TEXT.replace("\n", "\t\n")
RECORDS = [{"id": number, "gloss": line} for number, line in enumerate(LINES)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gloss", PLAIN_TEXT),
        ("a.txt", "\ufeff" + PLAIN_TEXT.replace("\n", "\r\n\r\n")),
        ("a.txt", "Story 1\nASL gloss\n" + PLAIN_TEXT),
        ("a.tsv", "GLOSS\n" + PLAIN_TEXT),
        ("a.csv", "gloss\n" + PLAIN_TEXT),
        ("a.csv", f"```csv\ngloss\n{PLAIN_TEXT}```\n"),
        ("a.txt", f"```\n{PLAIN_TEXT}```"),
        ("a.csv", [["gloss"], *[[line] for line in LINES]]),
        ("a.csv", [[line] for line in LINES]),
        ("a.csv", [("id", "gloss"), *enumerate(LINES)]),
        ("a.csv", [("Gloss", "Translation"), *[(line, "") for line in LINES]]),
        ("a.csv", [*[["Title"]] * 6, ("id", "gloss"), *enumerate(LINES)]),
        ("a.jsonl", "\n".join(map(json.dumps, RECORDS))),
        ("a.json", json.dumps(RECORDS)),
        ("a.json", json.dumps(LINES)),
        ("a.json", json.dumps({"id": [0, 1, 2, 3], "gloss": LINES})),
        ("a.json", json.dumps([("id", "gloss"), *enumerate(LINES)])),
    ],
)
def test_untranslated_glosses_can_be_inspected_but_not_trained_on(
    run_cli, write_file, name, content
):
    path = write_file(name, content)
    output_with_ids = "".join(f"{line}\t\t{number}\n" for number, line in enumerate(LINES))
    assert run_cli("inspect", path, "--pairs")[:2] == (
        0,
        output_with_ids if "id" in str(content) else EXPECTED_OUTPUT,
    )
    with pytest.raises(GigrError):
        load_corpus(path)


@pytest.mark.parametrize("line", ["YES , COME", "GUT1||$INDEX1"])
def test_delimiter_in_every_gloss_line_is_not_a_table(run_cli, write_file, line):
    assert (
        run_cli("inspect", write_file("a.txt", f"{line}\n" * 2), "--pairs")[1] == f"{line}\t\n" * 2
    )


def test_single_column_workbook_is_read(run_cli, tmp_path):
    with Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write("A1", "Exported in May")
        workbook.add_worksheet().write_column("B2", ["Gloss", *LINES])
    assert run_cli("inspect", tmp_path / "a.xlsx", "--pairs")[1] == EXPECTED_OUTPUT


def test_unrecognised_text_column_is_suggested(run_cli, write_file):
    _, stdout, stderr = run_cli(
        "inspect", write_file("a.csv", "gloss,Norsk\nKATT,en katt\n"), "--pairs"
    )
    assert stdout == "KATT\t\n"
    assert "no text. If it is in one of 'Norsk', select that column with --text-field" in stderr


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "The boat is red.\nBOAT RED\nIt sinks.\nSINK\n", "alternate"),
        ("a.txt", "猫在睡觉。\n猫/睡觉/。\n你喝茶吗。\n你/茶/喝\n", "alternate"),
        ("a.txt", "猫 睡觉\n猫在睡觉\n你 茶 喝\n你喝茶吗\n", "alternate"),
        ("a.txt", "it is red.\nboat red\nit sinks.\nboat sink\n", "alternate"),
        ("a.csv", "prompt\n" + "<s>Human: It is red.</s><s>Bot: IT#RED</s>\n" * 2, "sentences"),
        ("a.csv", "text\nes regnet\n", "contains sentences"),
        ("a.csv", "id\nclip-01\nclip-02\n", "or ids"),
        ("a.en", "The boat is red.\n", "only one side"),
        ("a.txt", "DOG,A dog.\nCAT,A cat.\n", "cannot identify"),
        ("a.gloss", "HAUS1\tdas Haus\nGUT2\tgut\n", "cannot identify"),
        ("a.jsonl", '{"gloss": "A", "text": ["A dog.", "One dog."]}', "several sentences"),
        ("a.csv", "gloss\n", "is empty"),
    ],
)
def test_input_other_than_glosses_is_rejected(run_cli, write_file, name, content, message):
    status, stdout, stderr = run_cli("inspect", write_file(name, content), "--pairs")
    assert (status, stdout) == (1, "") and message in stderr


def test_untranslated_report_has_no_splits_or_word_counts(run_cli, write_file, tmp_path):
    path = write_file("a.gloss", "".join(f"SIGN {index}\n" for index in range(40)))
    report = json.loads(run_cli("inspect", path, "--json", "--html", tmp_path / "a.html")[1])
    (train_statistics,) = report["splits"].values()
    assert (train_statistics["glosses"], train_statistics["untranslated"]) == (80, 40)
    assert train_statistics["words_per_line"]["longest"] == 0
    assert "which training cannot use: 40." in read_page(tmp_path / "a.html")[1]


def test_untranslated_splits_report_no_text_leaks(run_cli, write_file, tmp_path):
    write_file("train.gloss", "A\nB\n")
    write_file("test.gloss", "B\nC\n")
    (leak,) = json.loads(run_cli("inspect", tmp_path, "--json")[1])["leaks"]
    assert (leak["pairs"], leak["gloss_lines"], leak["texts"]) == (0, 1, 0)
