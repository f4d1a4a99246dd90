import gzip

import pytest

from gigr.errors import GigrError
from gigr.text.lines import read_lines


@pytest.mark.parametrize(
    "content",
    [
        b"A B\nC\n",
        b"A B\r\nC",
        b"A B\rC\r",
        b"A B\rC",
        b"A B\r\r\nC\r\r\n",
        b"A\rB\nC\n",
        b"A\rB\r\nC",
    ],
)
def test_line_terminator_is_detected_per_file(tmp_path, content):
    (tmp_path / "a").write_bytes(content)
    assert read_lines(tmp_path / "a") == ["A B", "C"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a", "A\n灯".encode()[:-1], "line 2: the file ends in the middle of a character"),
        ("a", gzip.compress(b"A\n", mtime=0), "line 1: the content is gzip data"),
        ("a", b"A\nB\0\n", "line 2: found a NUL"),
        ("a.gz", gzip.compress(b"A\n", mtime=0)[:-4], "not a valid gzip file"),
    ],
)
def test_decoding_error_states_reason(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(GigrError, match=message):
        read_lines(tmp_path / name)
