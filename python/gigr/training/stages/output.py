"""A run's output directory: locking, overwrite checks, and saving the final model.

A run keeps its intermediate files in a subdirectory, so an existing model stays intact until the
new model is complete. Only files that gigr wrote are removed or replaced.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from gigr.errors import GigrError
from gigr.reports.report import is_html_report
from gigr.serialization.model_directory import (
    MODEL_FILES,
    WEIGHTS_FILE,
    Model,
    list_generated_files,
    list_unmodified_files,
)
from gigr.serialization.training_hashes import TRAINING_HASHES_FILE, Hashes, save_training_hashes
from gigr.text.atomic_write import stage_files
from gigr.training.workspace import Workspace

REPORT_FILE = "report.html"
TRANSLATIONS_FILE = "test-translations.txt"

_RESULT_FILES = (REPORT_FILE, TRANSLATIONS_FILE)


class OutputDirectory:
    """The directory at `path` that receives a run's final model, report and test translations."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.workspace = Workspace(path / "unfinished-run")

    @property
    def is_finished(self) -> bool:
        """Whether the directory contains a final model."""
        return (self.path / WEIGHTS_FILE).exists()

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Create and lock the directory. An `OSError` in the block is raised as a `GigrError`."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / ".lock").acquire(blocking=False)
        except Timeout:
            raise GigrError(f"another run is writing {self.path}") from None
        with lock:
            try:
                yield
            except OSError as error:
                hint = " The last checkpoint is intact, and the same command resumes from it."
                message = f"cannot write {self.path}: {error.strerror or error}."
                raise GigrError(
                    message + hint if self.workspace.is_resumable else message
                ) from None

    def check_replaceable(self, input_files: Sequence[Path] = ()) -> None:
        """Raise a `GigrError` if the run would replace a user file or one of its `input_files`."""
        paths = [self.path / name for name in list_run_files(self.path)]
        generated_names = self._list_generated_files()
        user_files = [
            path
            for path in paths
            if path.name not in generated_names or not path.stat().st_mode & 0o222
        ]
        user_files += self.workspace.list_user_files()
        hint = "Move it, or choose another --out."
        if user_files:
            raise GigrError(
                f"training would replace {user_files[0]}, which gigr did not write, or which is "
                f"modified or read-only. {hint}"
            )
        for path in paths:
            if any(input_file.exists() and path.samefile(input_file) for input_file in input_files):
                raise GigrError(f"training would replace {path}, which it also reads. {hint}")

    def save_run(
        self,
        model: Model,
        training_hashes: Hashes | None,
        report_html: str,
        translations: Sequence[str],
    ) -> None:
        """Write `model`, `training_hashes`, `report_html` and the test `translations`.

        Then remove the workspace, and the files of a previous model that were not replaced.
        """
        with stage_files(self.path, WEIGHTS_FILE) as staging_directory:
            model.save(staging_directory)
            (staging_directory / REPORT_FILE).write_text(report_html, encoding="utf-8")
            (staging_directory / TRANSLATIONS_FILE).write_text(
                "\n".join([*translations, ""]), encoding="utf-8"
            )
            save_training_hashes(staging_directory, model.metadata, training_hashes, _RESULT_FILES)
            for name in {*list_run_files(self.path)} - {*list_run_files(staging_directory)}:
                (self.path / name).unlink()
        self.workspace.remove_files()

    def _list_generated_files(self) -> set[str]:
        """Return the names of the files that gigr wrote and that are unmodified."""
        model_files = list_generated_files(self.path)
        with suppress(OSError, KeyError, ValueError):
            hashes_path = self.path / TRAINING_HASHES_FILE
            return model_files | list_unmodified_files(hashes_path, _RESULT_FILES)
        # Without stored checksums for the result files, identify the report by its content.
        if model_files and is_html_report(self.path / REPORT_FILE):
            return model_files | {*_RESULT_FILES}
        return model_files


def list_run_files(directory: Path) -> list[str]:
    """Return the names of a finished run's files that exist in `directory`."""
    names = (*MODEL_FILES, TRAINING_HASHES_FILE, *_RESULT_FILES)
    return [name for name in names if (directory / name).exists()]
