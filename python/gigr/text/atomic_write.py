"""Atomic file writes: a destination never contains partial output."""

import errno
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

from gigr.errors import GigrError

TEMPORARY_PREFIX = ".partial-"

_NO_SPACE_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def annotate_write_errors(path: Path | str) -> Iterator[None]:
    """Set `path` as the filename of a disk-full `OSError` that is raised in the block."""
    try:
        yield
    except OSError as error:
        is_unnamed = error.filename is None or TEMPORARY_PREFIX in str(error.filename)
        if error.errno not in _NO_SPACE_ERRORS or not is_unnamed:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def stage_files(directory: Path, commit_marker: str | None = None) -> Iterator[Path]:
    """Yield a temporary directory whose files are moved into `directory` if the block succeeds.

    `commit_marker` names the file whose presence indicates that the set is complete. Its old
    version is deleted first, and its new version is moved last.
    """
    with (
        annotate_write_errors(directory),
        TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=directory) as staging_directory,
    ):
        yield Path(staging_directory)
        files = sorted(
            Path(staging_directory).iterdir(), key=lambda file: file.name == commit_marker
        )
        for file in files:
            _preserve_mode(file, directory / file.name)
        if commit_marker:
            (directory / commit_marker).unlink(missing_ok=True)
        for file in files:
            file.replace(directory / file.name)


@contextmanager
def atomic_write(
    path: Path, may_replace: Callable[[Path], bool] = lambda _: True
) -> Iterator[BinaryIO]:
    """Yield a binary file that replaces `path` only if the block succeeds.

    If `path` exists when the block ends, `may_replace(path)` decides whether to overwrite it.
    If not, the output is saved under a numbered name, and a `GigrError` reports that name.
    """
    if path.is_dir():
        raise GigrError(f"{path} is a directory; expected a file path")
    if not path.parent.is_dir():
        raise GigrError(f"{path}: the directory {path.parent} does not exist")
    if path.exists() and not path.is_file():  # A pipe or a device cannot be replaced.
        with annotate_write_errors(path), path.open("wb") as file:
            yield file
        return
    if path.exists() and not _is_writable(path):
        raise GigrError(f"{path} is read-only")
    target = path.resolve()
    with (
        annotate_write_errors(path),
        TemporaryDirectory(prefix=TEMPORARY_PREFIX, dir=target.parent) as temporary_directory,
    ):
        temporary_path = Path(temporary_directory, target.name)
        with temporary_path.open("wb") as file:
            yield file
        if _link_if_absent(temporary_path, target):
            return
        if not (_is_writable(target) and may_replace(target)):
            candidates = (target.with_stem(f"{target.stem}-{suffix}") for suffix in count(2))
            fallback_path = next(
                candidate for candidate in candidates if _link_if_absent(temporary_path, candidate)
            )
            raise GigrError(
                f"{path} was created during the write and is not overwritten. "
                f"The output is in {fallback_path}"
            )
        _preserve_mode(temporary_path, target)
        temporary_path.replace(target)


def _link_if_absent(source: Path, destination: Path) -> bool:
    """Link `source` to `destination` atomically, or return False if `destination` exists."""
    try:
        destination.hardlink_to(source)
    except FileExistsError:
        return False
    except OSError:  # Some file systems, such as FAT, do not support hard links.
        if destination.exists():
            return False
        source.replace(destination)
    return True


def _is_writable(path: Path) -> bool:
    return path.is_file() and bool(path.stat().st_mode & 0o222)


def _preserve_mode(new_path: Path, old_path: Path) -> None:
    if old_path.exists():
        new_path.chmod(old_path.stat().st_mode)
