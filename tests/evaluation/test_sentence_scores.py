"""`gigr evaluate --sentences` and `--final-period`."""

import csv
import json
from pathlib import Path

import pytest
import sacrebleu

from gigr.corpus import load_corpus
from gigr.evaluation import score
from gigr.metrics.final_period import add_final_period

TEXTS = ["im süden regnet es heute", "morgen scheint die sonne", "es wird kühl", "guten abend"]
HYPOTHESES = ["im süden regnet es", "", "es wird kühl", "liebe zuschauer guten tag"]


@pytest.fixture
def export_scores(run_cli, tmp_path):
    def export_scores(name, *arguments):
        assert run_cli("evaluate", *arguments, "--sentences", tmp_path / name)[0] == 0
        with (tmp_path / name).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file) if name.endswith("csv") else map(json.loads, file))

    return export_scores


def test_rows_are_sorted_by_chrf_and_equal_sacrebleu_scores(export_scores, write_lines):
    first, second = write_lines("first", HYPOTHESES), write_lines("second", TEXTS)
    rows = export_scores("out.jsonl", "--hyp", first, second, "--ref", second)
    assert [(row["line"], row["system"]) for row in rows] == [
        (line, system) for line in (2, 4, 1, 3) for system in (first, second)
    ]
    assert [row["ROUGE-L"] for row in rows[::2]] == [0, 33.33, 88.89, 100]
    for row in rows[::2]:
        hypothesis, reference = HYPOTHESES[row["line"] - 1], TEXTS[row["line"] - 1]
        assert (row["source"], row["reference"], row["translation"]) == (
            None,
            reference,
            hypothesis,
        )
        assert row["BLEU-4"] == round(sacrebleu.sentence_bleu(hypothesis, [reference]).score, 2)
        chrf = sacrebleu.sentence_chrf(hypothesis, [reference], word_order=2)
        assert row["chrF++"] == round(chrf.score, 2)


def test_corpus_rows_include_sources_and_exclude_baselines(export_scores, write_lines):
    test = load_corpus().test
    rows = export_scores("out.csv", "--data", "synthetic", "--hyp", write_lines("hyp", test.texts))
    assert [row["source"] for row in rows] == test.glosses


def test_csv_escapes_formulas_and_dates(export_scores, write_lines):
    texts = ["=1+1", "+a", "-LRB- a", "@a", "3/4", 'a "b", 雨', "a\x1b[2J"]
    arguments = "--hyp", write_lines("hyp", texts), "--ref", write_lines("ref", texts)
    expected_cells = ["'=1+1", "'+a", "'-LRB- a", "'@a", "'3/4", 'a "b", 雨', "a\\x1b[2J"]
    rows = export_scores("out.csv", *arguments)
    assert (
        [row["translation"] for row in rows] == [row["reference"] for row in rows] == expected_cells
    )
    assert [row["translation"] for row in export_scores("out.jsonl", *arguments)] == texts


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_only_previous_scores_file_is_overwritten(export_scores, run_cli, write_lines, name):
    arguments = "--hyp", write_lines("hyp", HYPOTHESES), "--ref", write_lines("ref", TEXTS)
    assert export_scores(name, *arguments) == export_scores(name, *arguments)
    corpus_path = write_lines(name, ["gloss,text", "REGEN,regen"])
    status, _, stderr = run_cli("evaluate", *arguments, "--sentences", corpus_path)
    assert status == 1 and "--sentences did not write it" in stderr
    assert Path(corpus_path).read_text() == "gloss,text\nREGEN,regen\n"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--sentences out.xlsx", "ends in .csv or .jsonl"),
        ("--sentences missing/out.csv", "the directory missing does not exist"),
        ("--sentences out.csv --checks", "--checks computes no scores"),
    ],
)
def test_invalid_path_is_rejected_before_model_is_loaded(run_cli, options, message):
    status, _, stderr = run_cli("evaluate", "no-model", "--data", "synthetic", *options.split())
    assert status == 1 and message in stderr


def test_add_final_period_skips_lines_with_final_punctuation():
    unchanged_lines = ["", "rain .", "Rain.", "Rain?", 'He said "no."', "下雨。", "बारिश।"]
    assert add_final_period([*unchanged_lines, "3.5 mm", '"no"']) == [
        *unchanged_lines,
        "3.5 mm .",
        '"no" .',
    ]


def test_final_period_option_applies_to_hypotheses_and_references(run_cli, write_lines):
    hypotheses, references = (
        [f"{line} ." * bool(line) for line in lines] for lines in (HYPOTHESES, TEXTS)
    )
    expected = score(hypotheses, references, "13a")
    files = (
        "--hyp",
        write_lines("bare", HYPOTHESES),
        write_lines("ended", hypotheses),
        "--ref",
        write_lines("ref", TEXTS),
    )
    assert "--final-period adds one" in run_cli("evaluate", *files)[2]
    _, stdout, stderr = run_cli("evaluate", *files, "--final-period", "--json")
    assert "with a period" not in stderr
    for system in json.loads(stdout)["systems"]:
        assert system["scores"] == {
            metric: {"value": result.value, "signature": result.signature + "|final-period:yes"}
            for metric, result in expected.items()
        }
