"""`gigr evaluate` on a text-to-gloss model."""

import json
from pathlib import Path

import pytest

import gigr
from gigr.corpus import load_corpus

FORWARD_MODEL = Path(__file__).parents[1] / "stored" / "format-2"


@pytest.fixture(scope="module")
def model_directory(corpus_csv_path, tiny_settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reverse")
    gigr.fit(corpus_csv_path, out=directory, reverse=True, **tiny_settings | {"max_steps": 60})
    return directory


def test_reverse_model_scores_equal_training_scores(
    model_directory, corpus_csv_path, run_cli, write_lines
):
    test = load_corpus(corpus_csv_path).test
    stdout = run_cli(
        "evaluate",
        model_directory,
        "--data",
        corpus_csv_path,
        "--hyp",
        write_lines("hyp", test.glosses),
        "--json",
    )[1]
    report = json.loads(stdout)
    model_system, oracle_system, copying, nearest = report["systems"]
    assert report["sentences"] == report["unseen_sentences"] == len(test)
    stored_scores = gigr.load(model_directory).facts.scores["test"]
    assert model_system["scores"] == {
        metric: vars(score) for metric, score in stored_scores.items()
    }
    assert oracle_system["scores"]["ROUGE-L"]["value"] == 100
    assert copying["settings"] == "no punctuation, upper case"
    assert nearest["settings"].startswith("word n-grams")


def test_unsplit_file_is_scored_in_full_with_overlap_count(
    model_directory, corpus_csv_path, run_cli, write_lines
):
    train = load_corpus(corpus_csv_path).train
    corpus_path = write_lines(
        "new.csv", ["gloss,text", f"{train.glosses[0]},{train.texts[0]}", "SUN,Sunny."]
    )
    scores_path = Path(corpus_path).with_name("sentences.jsonl")
    stdout = run_cli(
        "evaluate", model_directory, "--data", corpus_path, "--sentences", scores_path, "--json"
    )[1]
    assert (json.loads(stdout)["sentences"], json.loads(stdout)["unseen_sentences"]) == (2, 1)
    rows = map(json.loads, scores_path.read_text("utf-8").splitlines())
    assert ("Sunny.", "SUN") in [(row["source"], row["reference"]) for row in rows]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--noise", 0.1], "--noise is for gloss-to-text models"),
        (["--final-period"], "--final-period is for gloss-to-text models"),
        (["--checks"], "--checks is for gloss-to-text models"),
        (["--against", FORWARD_MODEL], "format-2 translates glosses into text, and"),
        ([FORWARD_MODEL], "opposite directions"),
    ],
)
def test_gloss_to_text_options_are_rejected(
    model_directory, corpus_csv_path, run_cli, options, message
):
    status, stdout, stderr = run_cli(
        "evaluate", model_directory, *options, "--data", corpus_csv_path
    )
    assert (status, stdout) == (1, "") and message in stderr


def test_experiment_rejects_reverse_setting(corpus_csv_path, run_cli, write_lines, tmp_path):
    options = "--config", write_lines("reverse.toml", ["reverse = true"]), "--out", tmp_path / "out"
    status, _, stderr = run_cli("experiment", "baselines", "--data", corpus_csv_path, *options)
    assert status == 1 and "omit the setting `reverse`" in stderr
