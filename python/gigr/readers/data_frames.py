"""Parquet and Arrow files, data frames, and Python lists and mappings."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gigr.errors import GigrError
from gigr.readers.containers import convert_container_to_pairs
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair
from gigr.text.messages import format_list

# Columns of these types contain video, poses or features, which are far larger than the sentences.
_MEDIA_COLUMN_TYPE = re.compile(r"binary|list<\w+: (halffloat|float|double)")


def read_arrow(path: Path, options: ReadOptions) -> list[Pair]:
    """Return the pairs in `path`: Parquet, or the Arrow stream of a saved Hugging Face dataset."""
    import pyarrow as pa
    from pyarrow import parquet

    is_ipc_stream = path.suffix.lower() == ".arrow"
    try:
        with pa.memory_map(str(path)) as file:
            if is_ipc_stream:
                table = pa.ipc.open_stream(file).read_all()
                rows = table.select(_list_non_media_columns(table.schema)).to_pylist()
            else:
                table = parquet.ParquetFile(file)
                rows = table.read(_list_non_media_columns(table.schema_arrow)).to_pylist()
    except (pa.ArrowException, OSError) as error:
        format_name = "an Arrow stream" if is_ipc_stream else "Parquet"
        raise GigrError(f"{path} cannot be read as {format_name}: {error}") from None
    return convert_container_to_pairs(str(path), "row", rows, options)


def _list_non_media_columns(schema: Any) -> list[str]:
    return [field.name for field in schema if not _MEDIA_COLUMN_TYPE.search(str(field.type))]


def read_objects(data: Any, options: ReadOptions) -> list[Pair]:
    """Return the pairs in `data`, from the fields that `options` select.

    `data` is a pandas, Polars or Arrow table, an iterable of dicts or of (gloss line, text) pairs,
    or a mapping from split names to any of these.
    """
    if isinstance(data, Mapping):
        data = {name: _convert_frame_to_records(part) for name, part in data.items()}
    else:
        data = _convert_frame_to_records(data)
        if not isinstance(data, Iterable) or isinstance(data, bytes):
            raise GigrError(
                "`data` must be a corpus name, a path, (gloss line, text) pairs or a data frame, "
                f"not {type(data).__name__}"
            )
    return convert_container_to_pairs("the data", "row", data, options)


def _convert_frame_to_records(data: Any) -> Any:
    """Return the rows of `data` if it is a data frame, and otherwise `data` itself."""
    if hasattr(data, "notna") and hasattr(data, "columns"):
        if not data.columns.is_unique:
            raise GigrError(f"`data` has duplicate column names: {format_list(data.columns)}")
        return data.astype(object).where(data.notna(), None).to_dict("records")
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        return pa.chunked_array(data).to_pylist()
    return data
