"""Parses input of any length in bounded memory, and writes JSON Lines or Parquet."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, starmap
from json import dumps
from typing import Any, BinaryIO

from gigr.parsing.batch import GlossBatch, parse_batch
from gigr.parsing.scheme import Scheme
from gigr.text.cleaning import clean_glosses
from gigr.text.clip import Clip

CHUNK_SIZE = 1 << 20
"""The number of characters per chunk. A line is never split, so a chunk may be larger."""


type ClipIds = list[str] | None
type Chunk = tuple[GlossBatch, ClipIds]
"""Parsed sentences, and one clip id per sentence or None."""


def parse_chunks(clips: Iterable[Clip], scheme: Scheme) -> Iterator[Chunk]:
    """Yield `clips` cleaned and parsed with `scheme`, in chunks of about `CHUNK_SIZE`."""
    for lines, ids in _split_into_chunks(clips):
        # A chunk is too small to benefit from threads, which would contend with the writer thread.
        yield parse_batch(lines, scheme, threads=1), ids or None


def _split_into_chunks(clips: Iterable[Clip]) -> Iterator[tuple[list[str], list[str]]]:
    """Yield the cleaned gloss lines and the ids of each chunk of `clips`."""
    lines, ids, character_count = [], [], 0
    for clip in clips:
        line = clip.glosses
        # Fast path: `clean_glosses` is slower than parsing, and changes no gloss of a clean line.
        is_clean = line.isascii() and line.isprintable() and "  " not in line
        lines.append(line if is_clean else clean_glosses(line))
        if clip.id is not None:
            ids.append(clip.id)
        character_count += len(line) + 1
        if character_count >= CHUNK_SIZE:
            yield lines, ids
            lines, ids, character_count = [], [], 0
    if lines:
        yield lines, ids


def write_json_lines(chunks: Iterable[Chunk], file: BinaryIO, explain: bool) -> None:
    """Write one JSON object per sentence of `chunks` to `file`. `explain` adds each node's rule.

    An object has the key `glosses`, a list of graphs, and the key `id` if its chunk has ids.
    """

    def write_chunk(chunk: Chunk) -> None:
        batch, ids = chunk
        lines = batch.scheme._native.to_json_lines(batch._native, explain)
        if ids is None:
            file.write(lines.data)
            return
        for clip_id, line in zip(ids, lines.tobytes().splitlines(keepends=True), strict=True):
            file.write(b'{"id": %b, %b' % (dumps(clip_id, ensure_ascii=False).encode(), line[1:]))

    _write_in_background(write_chunk, chunks)


def write_parquet(chunks: Iterable[Chunk], file: BinaryIO, explain: bool, scheme: Scheme) -> None:
    """Write `chunks` to `file` as Parquet, with one row per sentence and one row group per chunk.

    `explain` adds each node's rule. `scheme` determines the schema if `chunks` is empty.
    """
    from pyarrow.parquet import ParquetWriter  # Deferred: parsing does not require pyarrow.

    def build_table(batch: GlossBatch, ids: ClipIds) -> Any:
        table = batch.to_arrow(explain)
        return table if ids is None else table.add_column(0, "id", [ids])

    tables = starmap(build_table, chunks)
    if (first_table := next(tables, None)) is None:
        first_table = build_table(parse_batch([], scheme), None)
    # Min/max statistics of nested lists are slow to compute, and cannot prune any row group.
    with ParquetWriter(file, first_table.schema, write_statistics=False) as writer:
        _write_in_background(writer.write_table, chain([first_table], tables))


def _write_in_background[T](write_item: Callable[[T], object], items: Iterable[T]) -> None:
    """Call `write_item` on each of `items` in a worker thread, while the next item is produced."""
    with ThreadPoolExecutor(1) as executor:
        pending_write = executor.submit(object)
        for item in items:
            pending_write.result()
            pending_write = executor.submit(write_item, item)
        pending_write.result()
