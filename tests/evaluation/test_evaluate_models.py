import json
from dataclasses import asdict

import pytest

import gigr
from gigr.cli import main
from gigr.corpus.datasets.synthetic import generate_splits
from gigr.evaluation import score

PAIRS = generate_splits()["train"][100:160]
LINES, TEXTS = (list(column) for column in zip(*PAIRS[:8], strict=True))


@pytest.fixture(scope="module")
def model_directories(tmp_path_factory):
    directories = [str(tmp_path_factory.mktemp("models") / name) for name in "ab"]
    settings = {"width": 32, "feed_forward": 32, "layers": 1, "warmup": 2, "length_penalties": [1]}
    for seed, directory in enumerate(directories):
        gigr.fit(PAIRS, out=directory, seed=seed, max_steps=120, average=0.0, **settings)
    return directories


@pytest.fixture
def run_evaluate(write_lines, tmp_path, capsys):
    def run_evaluate(lines, *arguments):
        for split in ("train", "dev", "test"):
            write_lines(f"{split}.gloss", lines)
            write_lines(f"{split}.en", TEXTS)
        capsys.readouterr()
        assert main(["evaluate", *arguments, "--data", str(tmp_path), "--json"]) == 0
        return json.loads(capsys.readouterr().out)["systems"]

    return run_evaluate


def compute_expected_scores(hypotheses):
    return {metric: asdict(result) for metric, result in score(hypotheses, TEXTS, "13a").items()}


def test_positional_models_form_ensemble_and_against_models_are_separate(
    model_directories, run_evaluate
):
    first, second = model_directories
    systems = run_evaluate(
        LINES, first, second, "--against", first, second, "--beam", "8", "--consensus"
    )
    assert [system["name"] for system in systems] == [
        f"{first} + {second}",
        first,
        second,
        "copying",
        "nearest sentence",
    ]
    for system, directories in zip(systems, (model_directories, first, second), strict=False):
        translations = gigr.load(directories).translate(LINES, beam=8, consensus=True)
        assert system["scores"] == compute_expected_scores(translations)
    assert systems[1]["scores"] != systems[2]["scores"]


def test_line_over_length_limit_is_scored_as_empty(model_directories, run_evaluate, caplog):
    system = run_evaluate(["BOOK " * 500, *LINES[1:]], model_directories[0])[0]
    assert system["scores"] == compute_expected_scores(
        gigr.load(model_directories[0]).translate(["", *LINES[1:]])
    )
    assert "line 1 has 2,499 characters" in caplog.text
