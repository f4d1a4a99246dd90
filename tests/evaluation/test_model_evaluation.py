"""`gigr evaluate` detects the overlap between the scored pairs and a model's training data."""

import json
import re
import shutil
from pathlib import Path

import pytest

import gigr
from gigr.corpus import load_corpus

INPUT_DIRECTORY = Path(__file__).parent / "inputs"
STORED_MODELS = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def model_directory(tiny_settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("model")
    gigr.fit(INPUT_DIRECTORY / "corpus.csv", out=directory, **tiny_settings)
    return directory


@pytest.fixture
def count_sentences(run_cli):
    def count_sentences(model_directory, data_path):
        report = json.loads(run_cli("evaluate", model_directory, "--data", data_path, "--json")[1])
        return report["sentences"], report["unseen_sentences"]

    return count_sentences


def read_pairs(path):
    return [
        tuple(re.sub(r" (?=[.?]$)", "", line).split(","))
        for line in path.read_text().splitlines()[1:]
    ]


def test_renamed_training_corpus_is_scored_on_test_split(
    model_directory, count_sentences, tmp_path
):
    assert count_sentences(
        model_directory, shutil.copy(INPUT_DIRECTORY / "corpus.csv", tmp_path / "other.csv")
    ) == (20, 20)


@pytest.mark.parametrize("name", ["corpus-fixed.csv", "test.csv"])
def test_other_file_is_scored_in_full_with_exact_unseen_count(
    model_directory, count_sentences, name
):
    train, pairs = (
        load_corpus(INPUT_DIRECTORY / "corpus.csv").train,
        read_pairs(INPUT_DIRECTORY / name),
    )
    training_pairs = set(zip(train.glosses, train.texts, strict=True))
    assert count_sentences(model_directory, INPUT_DIRECTORY / name) == (
        len(pairs),
        sum(pair not in training_pairs for pair in pairs),
    )


def test_overlap_ignores_case_and_final_punctuation(model_directory, count_sentences, tmp_path):
    train = load_corpus(INPUT_DIRECTORY / "corpus.csv").train
    pairs = [
        f"{glosses},{text.capitalize().rstrip('.')} !"
        for glosses, text in zip(train.glosses, train.texts, strict=True)
    ]
    (tmp_path / "mine.csv").write_text("\n".join(["gloss,text", *pairs[:2]]))
    assert count_sentences(model_directory, tmp_path / "mine.csv") == (2, 0)


def test_model_without_training_hashes_reports_unknown_overlap(
    model_directory, run_cli, count_sentences, tmp_path
):
    run_cli("export", model_directory, tmp_path / "shared")
    for directory in (tmp_path / "shared", STORED_MODELS / "format-1"):
        assert count_sentences(directory, INPUT_DIRECTORY / "corpus-fixed.csv")[1] is None
        _, stdout, stderr = run_cli(
            "evaluate", directory, "--data", INPUT_DIRECTORY / "corpus-fixed.csv"
        )
        assert "None of these" not in stdout and "no record of its training pairs" in stderr


def test_model_without_training_hashes_rejects_different_split(model_directory, run_cli, tmp_path):
    copy_directory = shutil.copytree(
        model_directory, tmp_path / "copy", ignore=lambda *_: ["training-pairs.safetensors"]
    )
    edited_path = shutil.copy(INPUT_DIRECTORY / "corpus-fixed.csv", tmp_path / "corpus.csv")
    status, _, stderr = run_cli("evaluate", copy_directory, "--data", edited_path)
    assert status == 1 and "a different split of corpus.csv" in stderr


def test_training_pairs_of_init_model_count_as_seen(
    tiny_settings, count_sentences, run_cli, tmp_path
):
    test = load_corpus(INPUT_DIRECTORY / "corpus.csv").test
    pairs = [*zip(test.glosses, test.texts, strict=True)]
    gigr.fit(pairs, out=tmp_path / "first", **tiny_settings)
    gigr.fit(
        INPUT_DIRECTORY / "corpus.csv",
        out=tmp_path / "second",
        init=tmp_path / "first",
        **tiny_settings,
    )
    seen_count = len(load_corpus(pairs).train)
    assert count_sentences(tmp_path / "second", INPUT_DIRECTORY / "corpus.csv") == (
        20,
        20 - seen_count,
    )
    run_cli("export", tmp_path / "second", tmp_path / "shared")
    assert count_sentences(tmp_path / "shared", INPUT_DIRECTORY / "corpus.csv") == (20, None)


def test_monolingual_text_counts_as_seen(tiny_settings, count_sentences, run_cli, tmp_path):
    data_path, model_directory = (
        shutil.copytree(INPUT_DIRECTORY / "given-splits", tmp_path / "data"),
        tmp_path / "model",
    )
    (data_path / "test.csv").write_text("gloss,text\nFIRST ONE,first one\n")
    gigr.fit(data_path, out=model_directory, monolingual=["second one"], **tiny_settings)
    run_cli("export", model_directory, tmp_path / "shared")
    assert (
        count_sentences(model_directory, data_path)
        == count_sentences(tmp_path / "shared", data_path)
        == (1, 1)
    )
    (data_path / "test.csv").write_text("gloss,text\nFIRST ONE,first one\nSECOND ONE,second one\n")
    assert (
        count_sentences(model_directory, data_path),
        count_sentences(tmp_path / "shared", data_path),
    ) == ((2, 1), (2, None))


def test_train_reports_dev_and_test_overlap(run_cli, tmp_path):
    data_path = shutil.copytree(INPUT_DIRECTORY / "given-splits", tmp_path / "data")
    corpus, options = (
        load_corpus(data_path),
        ("--config", INPUT_DIRECTORY / "tiny.toml", "--max-steps", 2),
    )
    dev_count, test_count = len(corpus.dev), len(corpus.test)
    stdout = run_cli("train", "--data", data_path, *options, "--out", tmp_path / "a")[1]
    overlap = f"{dev_count} of {dev_count} dev pairs and {test_count} of {test_count} test pairs"
    assert f"{overlap} occur in training" in stdout
    with next(data_path.glob("test.*")).open("a") as file:
        file.write("QUITE NEW,quite new\n")
    stdout = run_cli("train", "--data", data_path, *options, "--out", tmp_path / "b")[1]
    assert f"{test_count} of {test_count + 1} test pairs" in stdout and "\ntest, unseen " in stdout
