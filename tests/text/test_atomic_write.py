"""A file created concurrently at the output path is preserved, and so is the command's output."""

from importlib import import_module
from pathlib import Path

import pytest

from gigr.errors import GigrError
from gigr.text.atomic_write import atomic_write

MODEL_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-2"


@pytest.fixture(autouse=True)
def _use_temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text("IX-1P PAINT\n")


@pytest.fixture
def inject_concurrent_write(monkeypatch):
    """A function that patches `module.function` to create the file `name` when it is called."""

    def patch_function(name, module, function):
        original_function = getattr(import_module(module), function)

        def write_then_call(*arguments):
            Path(name).write_text("concurrent")
            return original_function(*arguments)

        monkeypatch.setattr(import_module(module), function, write_then_call)

    return patch_function


@pytest.mark.parametrize("supports_hard_links", [True, False])
def test_conflict_saves_output_under_first_unused_name(monkeypatch, supports_hard_links):
    def raise_permission_error(*_):
        raise PermissionError

    if not supports_hard_links:
        monkeypatch.setattr(Path, "hardlink_to", raise_permission_error)
    Path("a-2.txt").write_text("older")
    raises_conflict = pytest.raises(
        GigrError, match=r"a\.txt was created during the write.*a-3\.txt"
    )
    with raises_conflict, atomic_write(Path("a.txt"), lambda _: False) as file:
        file.write(b"output")
        Path("a.txt").write_text("concurrent")
    contents = {path.name: path.read_text() for path in Path().iterdir() if path.name != "in.txt"}
    assert contents == {"a.txt": "concurrent", "a-2.txt": "older", "a-3.txt": "output"}


def test_concurrently_created_directory_does_not_discard_output():
    with pytest.raises(GigrError, match="was created during"), atomic_write(Path("a")) as file:
        file.write(b"output")
        Path("a").mkdir()
    assert Path("a-2").read_text() == "output"


@pytest.mark.parametrize(
    ("arguments", "name", "function", "expected_output"),
    [
        (
            ["translate", MODEL_DIRECTORY, "--input", "in.txt", "--output"],
            "a.txt",
            "load",
            "I paint.",
        ),
        (["parse", "--input", "in.txt", "--output"], "a.jsonl", "load_scheme", "PAINT"),
        (["parse", "--input", "in.txt", "--svg"], "a.svg", "load_scheme", "PAINT"),
        (["evaluate", "--hyp=in.txt", "--ref=in.txt", "--sentences"], "a.csv", "compare", "PAINT"),
    ],
)
def test_command_preserves_concurrent_file_and_output(
    run_cli, inject_concurrent_write, arguments, name, function, expected_output
):
    inject_concurrent_write(name, f"gigr.cli.{arguments[0]}", function)
    status, _, stderr = run_cli(*arguments, name)
    fallback_path = Path(name).with_stem("a-2")
    assert status == 1 and fallback_path.name in stderr
    assert Path(name).read_text() == "concurrent" and expected_output in fallback_path.read_text(
        "utf-8"
    )


def test_experiment_preserves_concurrent_file_and_output(
    run_cli, inject_concurrent_write, corpus_csv_path
):
    inject_concurrent_write("coverage.html", "gigr.experiments.runner", "measure_coverage")
    assert run_cli("experiment", "coverage", "--data", corpus_csv_path, "--out", ".")[0] == 1
    assert Path("coverage.html").read_text() == "concurrent" and Path("coverage-2.html").exists()


def test_overwrite_replaces_concurrent_file(run_cli, inject_concurrent_write):
    inject_concurrent_write("a.txt", "gigr.cli.translate", "load")
    assert (
        run_cli(
            "translate", MODEL_DIRECTORY, "--input", "in.txt", "--output", "a.txt", "--overwrite"
        )[0]
        == 0
    )
    assert Path("a.txt").read_text() == "I paint.\n"
