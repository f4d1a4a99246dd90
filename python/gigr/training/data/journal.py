"""Append-only JSON Lines files with one line per processed chunk, so that processing can resume."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from gigr.serialization.model_directory import wrap_load_errors
from gigr.training.progress import track_progress

CHUNK_SIZE = 2048


def resume_journal(
    path: Path,
    lines: Sequence[str],
    process_chunk: Callable[[Sequence[str], int], list[Any]],
    description: str,
) -> None:
    """Process the chunks of `lines` that the journal at `path` lacks, and append their records.

    `process_chunk` takes a chunk and its index, and returns its records. `description` labels the
    progress bar.
    """
    with path.open("a+b") as file:
        file.seek(0)
        entry_sizes = [len(entry) for entry in file if entry.endswith(b"\n")]
        file.truncate(sum(entry_sizes))  # A killed process may have written a partial last entry.
        completed_count = min(len(entry_sizes) * CHUNK_SIZE, len(lines))
        with track_progress("line", len(lines), completed_count) as update_progress:
            for start in range(completed_count, len(lines), CHUNK_SIZE):
                chunk = lines[start : start + CHUNK_SIZE]
                file.write(json.dumps(process_chunk(chunk, start // CHUNK_SIZE)).encode() + b"\n")
                file.flush()
                update_progress(start + len(chunk), description)


def read_records(path: Path) -> list[Any]:
    """Return the records of the journal at `path`, or an empty list if it does not exist."""
    if not path.exists():
        return []
    with wrap_load_errors(path.parent), path.open("rb") as file:
        return [record for entry in file for record in json.loads(entry)]
