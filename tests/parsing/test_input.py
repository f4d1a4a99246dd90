"""The input types that `parse_batch` accepts and rejects."""

import gzip
import io
import itertools
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from gigr.errors import GigrError
from gigr.parsing import columns, parse, parse_batch

ROWS = ["IX-1P HUNGRY", None, "neg-SCHÖN A-GLOSS-OF-OVER-TWELVE-BYTES", "", "IX-1P HUNGRY"]
LINES = [row or "" for row in ROWS]

CONTAINER_FACTORIES = {
    "list": lambda: ROWS,
    "tuple": lambda: tuple(ROWS),
    "iterator": lambda: iter(ROWS),
    "nan": lambda: [float("nan") if row is None else row for row in ROWS],
    "file": lambda: io.StringIO("\n".join(LINES)),
    "numpy": lambda: np.array(LINES),
    "numpy scalars": lambda: list(np.array(LINES)),
    "numpy objects": lambda: np.array(ROWS, object),
    "numpy masked": lambda: np.ma.masked_equal(np.array(list(map(str, ROWS))), "None"),
    "pandas": lambda: pd.Series(ROWS, index=range(5, 0, -1)),
    "pandas objects": lambda: pd.Series(ROWS, dtype=object),
    "pandas NA": lambda: pd.Series(ROWS, dtype="string[python]"),
    "pandas categories": lambda: pd.Series(ROWS, dtype="category"),
    "polars": lambda: pl.Series(ROWS),
    "polars objects": lambda: pl.Series(ROWS, dtype=pl.Object),
    "polars categories": lambda: pl.Series(ROWS, dtype=pl.Categorical),
    "arrow": lambda: pa.array(ROWS),
    "arrow large": lambda: pa.array(ROWS, pa.large_string()),
    "arrow view": lambda: pa.array(ROWS, pa.string_view()),
    "arrow slice": lambda: pa.array(["X", *ROWS, "Y"])[1:-1],
    "arrow chunks": lambda: pa.chunked_array([ROWS[:2], [], ROWS[2:]], pa.string()),
    "arrow dictionary": lambda: pa.array(ROWS).dictionary_encode(),
}


@pytest.mark.parametrize("container", CONTAINER_FACTORIES)
def test_every_container_type_gives_same_batch(assert_batches_equal, container):
    assert_batches_equal(parse_batch(CONTAINER_FACTORIES[container]()), parse_batch(LINES))


@pytest.mark.parametrize(
    "column",
    [
        pa.nulls(2),
        pa.array([None, None], pa.string()).dictionary_encode(),
        pl.Series([None, None]),
        pd.Series([np.nan, np.nan]),
    ],
)
def test_all_null_column_gives_empty_sentences(column):
    assert list(parse_batch(column)) == [[], []]


def test_arrow_column_is_read_through_c_interface():
    class ArrowCapsuleExporter:
        __arrow_c_array__ = pa.array(ROWS).__arrow_c_array__

    assert parse_batch(ArrowCapsuleExporter()) == parse_batch(LINES)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("IX-1P HUNGRY", r"Pass \[line\]"),
        (b"IX-1P", "list of lines"),
        (Path("train.gloss"), "open file"),
        ({"gloss": LINES}, "one column"),
        (pd.DataFrame({"gloss": LINES}), "one column"),
        (pl.DataFrame({"gloss": LINES}), "one column"),
        (pa.table({"gloss": LINES}), "one column"),
        (np.array([LINES]), "one column"),
        (pa.array([1, 2]), "column of strings"),
        (["A", 7], r"lines\[1\] is of type int"),
        ([["A", "B"]], r"lines\[0\] is of type list"),
    ],
)
def test_non_text_column_raises_type_error(lines, message):
    with pytest.raises(TypeError, match=message):
        parse_batch(lines)


def test_parse_rejects_non_string():
    with pytest.raises(TypeError, match="as a str"):
        parse(["A"])


def test_invalid_unicode_error_names_row_index():
    invalid_utf8 = pa.array([b"A", b"\xe2\x80"]).view(pa.string())
    for lines in (["A", "B\udcff"], invalid_utf8):
        with pytest.raises(GigrError, match=r"lines\[1\] is not valid Unicode"):
            parse_batch(lines)


@pytest.mark.parametrize("threads", [1, 3])
def test_large_arrow_column_reports_first_invalid_row(
    assert_batches_equal, large_corpus_lines, threads
):
    column = pa.chunked_array([large_corpus_lines[:5000], large_corpus_lines[5000:]])
    assert_batches_equal(
        parse_batch(column, threads=threads), parse_batch(large_corpus_lines, threads=1)
    )
    invalid_utf8 = [b"\xff" if row in (7000, 9000, 14000) else b"A " * 30 for row in range(15000)]
    with pytest.raises(GigrError, match=r"lines\[7000\] is not valid Unicode"):
        parse_batch(pa.array(invalid_utf8).view(pa.string()), threads=threads)


def assert_file_parses_like_lines(open_file, threads=1, skip_count=0):
    with open_file() as file, open_file() as reference_file:
        for _ in range(skip_count):
            next(file)
        assert parse_batch(file, threads=threads) == parse_batch(
            list(reference_file)[skip_count:], threads=1
        )
        assert not file.read()


@pytest.mark.parametrize("newline", [None, "", "\n", "\r", "\r\n"])
def test_file_line_splitting_matches_python(tmp_path, monkeypatch, newline):
    monkeypatch.setattr(columns, "_BLOCK_SIZE", 2)
    path = tmp_path / "lines.txt"
    for parts in itertools.product(["\r", "\n", " Ö\x85\u2028B"], repeat=4):
        path.write_bytes("".join(parts).encode())
        for skip_count in (0, 1):
            open_file = partial(path.open, encoding="utf-8", newline=newline)
            assert_file_parses_like_lines(open_file, skip_count=skip_count)


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize(
    ("opener", "encoding"), [(open, "utf-8-sig"), (open, "utf-16"), (gzip.open, "utf-8")]
)
def test_large_file_equals_list_of_its_lines(
    large_corpus_lines, tmp_path, opener, encoding, threads
):
    with opener(path := tmp_path / "lines", "wt", encoding=encoding, newline="\r\n") as file:
        file.write("\n".join(large_corpus_lines))
    assert_file_parses_like_lines(partial(opener, path, "rt", encoding=encoding), threads)


@pytest.mark.parametrize("threads", [1, 3])
def test_file_with_wrong_encoding_is_rejected(tmp_path, threads):
    (path := tmp_path / "lines.txt").write_bytes(b"A B C\n" * 100_000 + b"S\xdcD\n")
    with path.open(encoding="utf-8") as file, pytest.raises(UnicodeDecodeError):
        parse_batch(file, threads=threads)
    raises_invalid_unicode = pytest.raises(GigrError, match=r"lines\[100000\] is not valid Unicode")
    with path.open(encoding="utf-8", errors="surrogateescape") as file, raises_invalid_unicode:
        parse_batch(file, threads=threads)


def test_thread_count_must_be_positive():
    with pytest.raises(GigrError, match="at least 1"):
        parse_batch(LINES, threads=0)


def test_index_overflow_is_rejected_before_parsing():
    line = "A " * 2**19
    dictionary_array = pa.DictionaryArray.from_arrays(np.zeros(2048, np.int8), [line])
    for lines in ([line] * 2048, itertools.repeat(line), dictionary_array, range(2**31)):
        with pytest.raises(GigrError, match=r"at most 2147483647 .* smaller batches"):
            parse_batch(lines)
    for text in (line, line.replace(" ", "-")):
        with pytest.raises(GigrError, match="at most 2147483647"):
            parse_batch([text]).take(np.zeros(4096, int))


def test_parsing_imports_only_numpy():
    program = """
import sys, numpy
before = set(sys.modules)
import gigr, gigr.parsing
gigr.parsing.parse_batch(["IX-1P HUNGRY"])[0][0].to_svg()
print(*{name.split(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert set(result.stdout.split()) - {"numpy"} == {"gigr"}, result.stderr
