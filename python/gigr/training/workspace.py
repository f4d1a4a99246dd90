"""The working directory of an unfinished run: its checkpoint, vocabularies and journals."""

import shutil
from contextlib import suppress
from pathlib import Path

from gigr.errors import GigrError
from gigr.serialization.model_directory import (
    MODEL_FILES,
    WEIGHTS_FILE,
    Model,
    list_generated_files,
    wrap_load_errors,
)
from gigr.serialization.weights import load_weights
from gigr.text.atomic_write import TEMPORARY_PREFIX, atomic_write
from gigr.training.config.fingerprint import RunFingerprint
from gigr.training.data.synthetic import JOURNAL_FILES
from gigr.training.loop.state import CHECKPOINT_FILE, FROZEN_WEIGHTS_FILE

OVERWRITE_HINT = "Choose another --out, or pass --overwrite to replace it."

# Also marks the directory as created by gigr before the first checkpoint exists.
_FINGERPRINT_FILE = ".gigr"


class Workspace:
    """The intermediate files of one run, in `directory`."""

    def __init__(self, directory: Path) -> None:
        self.directory, self.checkpoint_path = directory, directory / CHECKPOINT_FILE

    @property
    def is_resumable(self) -> bool:
        """Whether a checkpoint exists."""
        return self.checkpoint_path.exists()

    @property
    def reverse_workspace(self) -> Workspace:
        """The workspace of the reverse model, if the run trains one."""
        return Workspace(self.directory / "reverse")

    def prepare_for_run(self, fingerprint: RunFingerprint, overwrite: bool) -> None:
        """Keep the existing files if they belong to the run with `fingerprint`.

        The files of a different or damaged run are removed if `overwrite` is set, and raise a
        `GigrError` otherwise.
        """
        try:
            stored_fingerprint = self._read_fingerprint()
            differences = stored_fingerprint and fingerprint.describe_differences(
                stored_fingerprint
            )
            error_message = (
                differences
                and f"{self.directory.parent} contains a different unfinished run: {differences}"
            )
        except GigrError as error:
            stored_fingerprint, error_message = None, str(error)
        if error_message and not overwrite:
            raise GigrError(f"{error_message}. {OVERWRITE_HINT}")
        if error_message or not stored_fingerprint:
            self.remove_files()
            self.directory.mkdir(parents=True, exist_ok=True)
            with atomic_write(self.directory / _FINGERPRINT_FILE) as file:
                file.write(fingerprint.model_dump_json().encode())

    def list_files(self) -> list[Path]:
        """Return the existing files whose names a run writes to its workspace."""
        names = (CHECKPOINT_FILE, FROZEN_WEIGHTS_FILE, *JOURNAL_FILES.values(), *MODEL_FILES)
        paths = (self.directory / name for name in names if name != WEIGHTS_FILE)
        return [path for path in paths if path.exists()]

    def list_user_files(self) -> list[Path]:
        """Return the files that a run would replace although gigr did not write them."""
        if not self.directory.is_dir():
            return []
        has_fingerprint = (self.directory / _FINGERPRINT_FILE).exists()
        is_generated = has_fingerprint or list_generated_files(self.directory)
        user_files = [] if is_generated else self.list_files()
        return user_files + self.reverse_workspace.list_user_files()

    def remove_files(self) -> None:
        """Remove the run's files, and then the directory if it is empty."""
        if not self.directory.is_dir():
            return
        self.reverse_workspace.remove_files()
        for path in self.list_files():
            path.unlink()
        # A killed process does not remove its staging directories.
        for staging_directory in self.directory.glob(f"{TEMPORARY_PREFIX}*"):
            shutil.rmtree(staging_directory)
        (self.directory / _FINGERPRINT_FILE).unlink(missing_ok=True)
        with suppress(OSError):  # The directory may contain user files.
            self.directory.rmdir()

    def _read_fingerprint(self) -> RunFingerprint | None:
        """Return the stored run's fingerprint, or None if there is no checkpoint or journal.

        Raises a `GigrError` if the stored files are damaged.
        """
        if self.is_resumable:
            with wrap_load_errors(self.directory):
                load_weights(self.checkpoint_path)
            return RunFingerprint.from_model(Model.load_without_weights(self.directory))
        has_journal = any(path.suffix == ".jsonl" for path in self.list_files())
        if not (self.reverse_workspace.is_resumable or has_journal):
            return None
        with wrap_load_errors(self.directory):
            return RunFingerprint.model_validate_json(
                (self.directory / _FINGERPRINT_FILE).read_bytes()
            )
