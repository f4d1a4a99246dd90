import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest

from gigr.cli import main
from gigr.evaluation import score

TEXTS = ["im süden regnet es heute", "morgen scheint die sonne", "es wird kühl im norden"]
HYPOTHESES = ["im süden regnet es", "", "es wird kühl im norden"]


@pytest.fixture
def run_evaluate(capsys):
    def run_evaluate(*arguments):
        assert main(["evaluate", "--json", *map(str, arguments)]) == 0
        return json.loads(capsys.readouterr().out)

    return run_evaluate


@pytest.fixture
def corpus_directory(write_lines, tmp_path):
    glosses = ["SUED REGEN", "MORGEN SONNE", "NORD KUEHL"]
    for split, index_range in (("train", slice(2)), ("dev", slice(1)), ("test", slice(3))):
        write_lines(f"{split}.gloss", glosses[index_range])
        write_lines(f"{split}.de", TEXTS[index_range])
    (tmp_path / "out").mkdir()
    return str(tmp_path)


def get_values(scores):
    return [score["value"] for score in scores.values()]


def compute_expected_values(hypotheses, references, tokenize="13a"):
    return [result.value for result in score(hypotheses, references, tokenize).values()]


def test_blank_lines_are_scored_as_empty_hypotheses(run_evaluate, write_lines, caplog):
    result = run_evaluate(
        "--hyp", write_lines("hyp", HYPOTHESES), "--ref", write_lines("ref", TEXTS)
    )
    assert get_values(result["systems"][0]["scores"]) == compute_expected_values(HYPOTHESES, TEXTS)
    assert "hyp: 1 blank line, scored as empty (2)" in caplog.text


@pytest.mark.parametrize("file_role", ["hyp", "ref"])
@pytest.mark.parametrize(
    "transform_text",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace(" ", "\xa0"),
        lambda text: text.replace(" ", "\u2028"),
        lambda text: text.removesuffix("\n"),
        lambda text: text + "\n \n",
        lambda text: unicodedata.normalize("NFD", text),
    ],
)
def test_scores_ignore_bom_line_endings_and_unicode_form(
    run_evaluate, write_lines, file_role, transform_text
):
    files = {"hyp": Path(write_lines("hyp", HYPOTHESES)), "ref": Path(write_lines("ref", TEXTS))}
    arguments = "--hyp", files["hyp"], "--ref", files["ref"]
    expected = run_evaluate(*arguments)
    files[file_role].write_bytes(transform_text(files[file_role].read_text("utf-8")).encode())
    assert run_evaluate(*arguments) == expected


@pytest.mark.usefixtures("enable_p_values")
def test_each_file_is_tested_against_first_file(run_evaluate, write_lines):
    first, second = write_lines("first", HYPOTHESES), write_lines("second", ["x", "y", "z"])
    result = run_evaluate(
        "--hyp", first, second, "--hyp", first, "--ref", write_lines("ref", TEXTS)
    )
    assert [system["name"] for system in result["systems"]] == [first, second, first]
    first_p_values, second_p_values, duplicate_p_values = (
        system["p_values"] for system in result["systems"]
    )
    assert first_p_values is None
    assert second_p_values["BLEU-1"] < duplicate_p_values["BLEU-1"] == 1


@pytest.mark.parametrize(("options", "tokenize"), [([], "zh"), (["--tokenize", "char"], "char")])
def test_tokenizer_is_selected_by_script_or_option(run_evaluate, write_lines, options, tokenize):
    files = "--hyp", write_lines("hyp", ["明天不下雨"]), "--ref", write_lines("ref", ["明天会下雨"])
    (system,) = run_evaluate(*files, *options)["systems"]
    assert f"|tok:{tokenize}|" in system["scores"]["BLEU-4"]["signature"]


def test_corpus_adds_baselines_and_unseen_scores(run_evaluate, write_lines, corpus_directory):
    result = run_evaluate("--data", corpus_directory, "--hyp", write_lines("out/hyp", HYPOTHESES))
    file_system, copying, nearest = result["systems"]
    assert (result["sentences"], result["unseen_sentences"]) == (3, 1)
    assert get_values(file_system["unseen_scores"]) == compute_expected_values(
        HYPOTHESES[2:], TEXTS[2:]
    )
    assert (copying["name"], nearest["name"]) == ("copying", "nearest sentence")
    assert get_values(nearest["scores"]) == compute_expected_values([*TEXTS[:2], TEXTS[0]], TEXTS)


@pytest.mark.parametrize(
    ("split", "line"),
    [("test", "do not occur in training (sentences: 1)"), ("dev", "All of these pairs occur")],
)
@pytest.mark.usefixtures("enable_p_values")
def test_text_output_contains_all_tables(corpus_directory, capsys, split, line):
    assert main(["evaluate", "--data", corpus_directory, "--split", split]) == 0
    output = capsys.readouterr().out
    for fragment in (line, " ±", "difference from copying", "nearest sentence: gloss", "|tok:13a|"):
        assert fragment in output


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--hyp short --ref ref", "short has 2 lines, but ref has 3"),
        ("--hyp shifted --ref ref", "shifted has 4 lines, but ref has 3"),
        ("--hyp blank --ref blank", "blank is empty"),
        ("--hyp missing --ref ref", "missing: no such file"),
        ("--hyp latin --ref ref", "--hyp-encoding"),
        ("--hyp ref --ref latin", "with --encoding"),
        ("--hyp ref --ref ref --tokenize moses", "unknown tokenizer 'moses'"),
        ("--hyp short --data synthetic", "but the test split of synthetic has"),
        ("--hyp ref", "pass either"),
        ("--ref ref", "pass either"),
        ("model", "pass either"),
        ("model --hyp ref --ref ref", "pass either"),
        ("--hyp ref --ref ref --data synthetic", "pass either"),
    ],
)
def test_invalid_input_prints_error_message(
    write_lines, tmp_path, monkeypatch, capsys, arguments, message
):
    monkeypatch.chdir(tmp_path)
    files = {"ref": TEXTS, "short": TEXTS[:2], "shifted": ["", *TEXTS], "blank": ["", " "]}
    for name, lines in files.items():
        write_lines(name, lines)
    Path("latin").write_text("\n".join(TEXTS), "cp1252")
    assert main(["evaluate", *arguments.split()]) == 1
    output = capsys.readouterr()
    assert not output.out
    assert message in output.err.splitlines()[-1]


def test_scoring_files_does_not_import_torch(write_lines):
    path = write_lines("ref", TEXTS)
    program = "import sys, gigr.cli; sys.exit(gigr.cli.main() or 'torch' in sys.modules)"
    command = [sys.executable, "-c", program, "evaluate", "--hyp", path, "--ref", path]
    assert b"100.00" in subprocess.run(command, capture_output=True, check=True).stdout


def test_hypothesis_encoding_is_independent_of_reference_encoding(
    run_evaluate, write_lines, tmp_path
):
    (cp1252_path := tmp_path / "old").write_text("\n".join(TEXTS), encoding="cp1252")
    utf8_path = write_lines("new", TEXTS)
    for files in (
        ("--ref", cp1252_path, "--encoding", "cp1252", "--hyp", utf8_path),
        ("--ref", utf8_path, "--hyp", cp1252_path, "--hyp-encoding", "cp1252"),
    ):
        assert run_evaluate(*files)["systems"][0]["scores"]["chrF++"]["value"] == 100


def test_evaluation_package_imports_neither_torch_nor_training():
    program = "import sys, gigr.evaluation; assert not {'torch', 'gigr.training'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_lowercase_ignores_case_and_small_test_set_has_no_p_values(run_cli, write_lines):
    reference, hypothesis = (
        write_lines("r", ["The Cat sat down"]),
        write_lines("h", ["the cat SAT down"]),
    )
    options = ("--ref", reference, "--hyp", hypothesis, reference, "--lowercase", "--json")
    _, output, errors = run_cli("evaluate", *options)
    first_system, second_system = json.loads(output)["systems"]
    for entry in first_system["scores"].values():
        assert entry["value"] == pytest.approx(100) and "case:lc" in entry["signature"]
    assert second_system["p_values"] is None and "No p-values" in errors
