"""gigr removes or replaces only files that it wrote, and exports no word unique to one pair."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import gigr

STORED_MODELS = Path(__file__).parents[1] / "stored"
USER_CONTENT = "user content"
SPLIT_CYCLE = ("train", "train", "dev", "test")


@pytest.fixture
def fit_model(corpus_csv_path, tiny_settings, tmp_path):
    return lambda **overrides: gigr.fit(corpus_csv_path, out=tmp_path, **tiny_settings | overrides)


def test_user_files_in_the_workspace_are_preserved(fit_model, tmp_path):
    directory = tmp_path / "unfinished-run"
    directory.mkdir()
    for name in ("notes.txt", "settings.toml"):
        (directory / name).write_text(USER_CONTENT)
    with pytest.raises(
        gigr.GigrError, match=r"unfinished-run.settings\.toml, which gigr did not write"
    ):
        fit_model(overwrite=True)
    (directory / "settings.toml").unlink()
    fit_model()
    assert [path.read_text() for path in directory.iterdir()] == [USER_CONTENT]


@pytest.mark.parametrize("has_finished_run", [False, True])
@pytest.mark.parametrize(
    "name",
    ["forms.json", "test-translations.txt", "report.html", "model.safetensors", "settings.toml"],
)
def test_overwrite_preserves_user_files(fit_model, tmp_path, name, has_finished_run):
    if has_finished_run:
        fit_model()
    (tmp_path / name).write_text(USER_CONTENT)
    with pytest.raises(gigr.GigrError, match="which gigr did not write"):
        fit_model(overwrite=True)
    assert (tmp_path / name).read_text() == USER_CONTENT


def test_overwrite_preserves_a_read_only_model(fit_model, tmp_path):
    fit_model()
    (tmp_path / "model.safetensors").chmod(0o444)
    with pytest.raises(gigr.GigrError, match=r"model\.safetensors, which .* read-only"):
        fit_model(overwrite=True)


@pytest.mark.parametrize("preset", ["quick", "best"])
def test_format_1_model_with_its_own_config_is_loaded_as_finished(pairs, tmp_path, preset):
    directory = shutil.copytree(STORED_MODELS / "format-1-lgse", tmp_path / "old")
    translator = gigr.fit(pairs, out=directory, preset=preset, config=directory / "settings.toml")
    assert not translator.settings.copying


def test_vocabulary_excludes_chinese_characters_unique_to_one_pair(tiny_settings, tmp_path):
    pairs = [
        (f"我 {verb} {noun}", f"我{verb}了{noun}。")
        for verb in "吃看买卖要拿"
        for noun in "饭书水茶米面"
    ]
    records = [
        {"gloss": line, "text": text, "split": SPLIT_CYCLE[index % 4]}
        for index, (line, text) in enumerate(pairs)
    ]
    records.append({"gloss": "我 病", "text": "龚有癌。", "split": "train"})
    gigr.fit(records, out=tmp_path, **tiny_settings)
    vocabulary = (tmp_path / "subwords.json").read_text(encoding="utf-8")
    assert "我" in vocabulary and not {*"龚癌病"} & {*vocabulary}


def test_overwrite_replaces_a_format_1_model_but_not_the_config_file(fit_model, tmp_path):
    shutil.copytree(STORED_MODELS / "format-1-whole-forms", tmp_path, dirs_exist_ok=True)
    with pytest.raises(gigr.GigrError, match="which it also reads"):
        fit_model(overwrite=True, config=tmp_path / "settings.toml")
    assert fit_model(overwrite=True).settings.width == 32


@pytest.mark.parametrize("name", ["corpus.jsonl", "corpus.parquet", "drawing.svg"])
def test_parse_replaces_only_its_own_output(run_cli, tmp_path, name):
    path, content = tmp_path / name, '{"glosses": ["IX-1P"], "text": "I"}\n'
    arguments = "parse", "IX-1P GO", "--svg" if "svg" in name else "--output", path
    path.write_text(content)
    assert "--overwrite" in run_cli(*arguments)[2] and path.read_text() == content
    path.chmod(0o444)
    assert "read-only" in run_cli(*arguments, "--overwrite")[2] and path.read_text() == content
    path.chmod(0o644)
    assert run_cli(*arguments, "--overwrite")[0] == run_cli(*arguments)[0] == 0


def test_experiment_does_not_replace_a_user_file(run_cli, corpus_csv_path, tmp_path):
    (tmp_path / "coverage.json").write_text(USER_CONTENT)
    status, _, stderr = run_cli(
        "experiment", "coverage", "--data", corpus_csv_path, "--out", tmp_path
    )
    assert status == 1 and "not a study's report" in stderr


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_sigterm_removes_temporary_files(tmp_path):
    program = "import sys, gigr.cli; sys.exit(gigr.cli.main())"
    command = [sys.executable, "-c", program, "parse", "--output", tmp_path / "out.jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        while not any(tmp_path.glob("*/out.jsonl")) and process.poll() is None:
            time.sleep(0.01)
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("whole_forms", [False, True])
def test_export_contains_no_word_unique_to_one_pair(
    run_cli, pairs, tiny_settings, tmp_path, whole_forms
):
    private_row = (
        "KOWALCZYK SYPHILIS SYPHILIS,Kowalczyk has syphilis and Kowalczyks have syphilis.,train"
    )
    rows = [
        f"{line},{text},{SPLIT_CYCLE[index % 4]}" for index, (line, text) in enumerate(pairs[:60])
    ]
    corpus_path = tmp_path / "ward-7.csv"
    corpus_path.write_text("\n".join(["gloss,text,split", *rows, private_row, private_row]))
    settings = tiny_settings | {"subwords": 2000, "whole_forms": whole_forms}
    gigr.fit(corpus_path, out=tmp_path / "run", **settings)
    run_cli("export", tmp_path / "run", tmp_path / "out")
    paths = list((tmp_path / "out").iterdir())
    content = b"".join(path.read_bytes() for path in paths if "model" not in path.name).lower()
    assert b"bread" in content and not any("pairs" in path.name for path in paths)
    private_substrings = (b"kow", b"czy", b"syph", b"ilis", b"ward-7")
    assert not any(substring in content for substring in private_substrings)
