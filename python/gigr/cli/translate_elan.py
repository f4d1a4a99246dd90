"""`gigr translate` on an ELAN file or a directory of ELAN files."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from gigr.cli.results import check_overwrite, format_result, log_warnings
from gigr.elan_export.draft import Draft, create_drafts, format_timestamp
from gigr.elan_export.files import export_drafts
from gigr.errors import GigrError
from gigr.readers.elan.eaf import read_eaf
from gigr.readers.elan.sentences import read_sentences
from gigr.readers.options import TextIgnored
from gigr.text.atomic_write import atomic_write
from gigr.text.field_names import GIGR_ANNOTATOR
from gigr.text.length_limit import get_length_error
from gigr.text.messages import format_list
from gigr.text.terminal import escape_controls
from gigr.translation.results import Result

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class DraftWriter:
    """Translates ELAN files with `translate_lines`. Each public method returns an exit status.

    `options` select the tiers, and `pause` is the option of `gigr translate`.
    """

    translate_lines: Callable[[list[str]], list[Result]]
    options: TextIgnored
    pause: float | None

    def write_lines(self, path: Path, file: BinaryIO, as_json: bool) -> int:
        """Write a line to `file` for each sentence of `path`: JSON if `as_json`, else text."""
        drafts = self._translate_file(path)
        for draft in drafts:
            location = {"signer": draft.signer, "start": draft.start, "end": draft.end}
            glosses = draft.sentence.glosses
            file.write(format_result(draft.result, as_json, None, **location, glosses=glosses))
        return _get_exit_status(drafts)

    def write_document(
        self, path: Path, file: BinaryIO, extension: str, warning_prefix: str = ""
    ) -> int:
        """Write `path` with new tiers, or its subtitles, to `file`, depending on `extension`.

        Each logged warning starts with `warning_prefix`.
        """
        drafts = self._translate_file(path, warning_prefix)
        file.write(export_drafts(path, drafts, extension))
        return _get_exit_status(drafts)

    def write_directory(
        self, input_directory: Path, output_directory: Path, overwrite: bool
    ) -> int:
        """Write each ELAN file under `input_directory`, with new tiers, to `output_directory`.

        Existing files are replaced only if `overwrite`. Without it, finished drafts are skipped, so
        that a rerun resumes. Return the exit status, or raise `GigrError` at the end if any
        file failed.
        """
        relative_paths = _find_elan_files(input_directory, output_directory)
        failed_paths, status, file_count = [], 0, len(relative_paths)
        skipped_count = 0
        input_paths = {(input_directory / path).resolve() for path in relative_paths}
        for file_number, relative_path in enumerate(relative_paths, 1):
            source, target = input_directory / relative_path, output_directory / relative_path
            log.info(f"File {file_number:,} of {file_count:,}: {escape_controls(str(source))}")
            try:
                if target.resolve() in input_paths and target.resolve() != source.resolve():
                    raise GigrError(f"{target} is also an input; pass another --output directory")
                if not overwrite and _has_draft_tiers(target):
                    skipped_count += 1
                else:
                    status |= self._write_elan_file(source, target, overwrite)
            except (GigrError, OSError) as error:
                log.error("error: %s", escape_controls(str(error)))
                failed_paths.append(str(relative_path))
        success_count = file_count - len(failed_paths) - skipped_count
        log.info(
            f"Wrote drafts for {success_count:,} of {file_count:,} files to {output_directory}"
        )
        if skipped_count:
            log.info(
                f"Skipped {skipped_count:,} files with existing drafts; --overwrite replaces them"
            )
        if failed_paths:
            raise GigrError(f"failed to write drafts for: {format_list(failed_paths)}")
        return status

    def _write_elan_file(self, source: Path, target: Path, overwrite: bool) -> int:
        check_overwrite(target, overwrite)
        buffer = BytesIO()  # Buffered, so that an invalid `source` leaves no empty directory.
        status = self.write_document(source, buffer, ".eaf", str(source))
        target.parent.mkdir(parents=True, exist_ok=True)
        with atomic_write(target, lambda _: overwrite) as file:
            file.write(buffer.getvalue())
        return status

    def _translate_file(self, path: Path, warning_prefix: str = "") -> list[Draft]:
        sentences = read_sentences(path, self.options, self.pause)
        drafts = create_drafts(sentences, self.translate_lines)
        if not drafts:
            raise GigrError(f"{path} has no glosses to translate")
        for draft in drafts:
            location = f"{warning_prefix} {format_timestamp(draft.start)} {draft.signer}".strip()
            log_warnings(escape_controls(location), draft.result)
        return drafts


def _has_draft_tiers(path: Path) -> bool:
    """Return whether `path` is a valid ELAN file with a tier that gigr wrote."""
    try:
        return any(tier.annotator == GIGR_ANNOTATOR for tier in read_eaf(path).values())
    except GigrError, OSError:
        return False


def _get_exit_status(drafts: list[Draft]) -> int:
    return int(any(get_length_error(draft.sentence.glosses) for draft in drafts))


def _find_elan_files(input_directory: Path, output_directory: Path) -> list[Path]:
    """Return the relative paths of the ELAN files under `input_directory`.

    Hidden files are excluded, as are the files of an `output_directory` that is nested in it.
    """
    input_root, output_root = input_directory.resolve(), output_directory.resolve()
    paths = [path for path in sorted(input_root.rglob("*.[eE][aA][fF]")) if not path.is_dir()]
    if input_root in output_root.parents:
        paths = [path for path in paths if output_root not in path.parents]
    paths = [path.relative_to(input_root) for path in paths]
    paths = [path for path in paths if not any(part.startswith(".") for part in path.parts)]
    if not paths:
        raise GigrError(f"{input_directory} contains no ELAN files (extension .eaf)")
    return paths
