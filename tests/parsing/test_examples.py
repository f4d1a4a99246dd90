"""Each parsing example, run as a script, must match a single `parse_batch` call on its input."""

import os
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from gigr.parsing import Vocabulary, parse_batch

EXAMPLES_DIRECTORY = Path(__file__).parents[2] / "examples"

# Runs at the start of every example process. It blocks and logs non-loopback socket operations.
LOOPBACK_ONLY_HOOK = """
import pathlib, sys

def reject_non_loopback(event, arguments):
    if event in ("socket.bind", "socket.connect", "socket.sendto"):
        if isinstance(arguments[1], tuple) and arguments[1][0] not in ("127.0.0.1", "::1"):
            pathlib.Path(__file__).with_name("blocked").write_text(f"{event} {arguments[1]}")
            raise PermissionError(f"{event} {arguments[1]}")

sys.addaudithook(reject_non_loopback)
"""


@pytest.mark.parametrize("engine", ["datasets", "dask"])
def test_sharded_parsing_equals_single_pass(tmp_path, large_corpus_lines, engine):
    pytest.importorskip(engine)
    lines = large_corpus_lines[:3000]
    (tmp_path / "in.gloss").write_text("\n".join(lines) + "\n", "utf-8")
    (tmp_path / "sitecustomize.py").write_text(LOOPBACK_ONLY_HOOK)
    python_path = os.pathsep.join([str(tmp_path), *filter(None, [os.environ.get("PYTHONPATH")])])
    environment = {
        "PYTHONPATH": python_path,
        "HF_HOME": str(tmp_path / "hf"),
        "HF_HUB_OFFLINE": "1",
    }
    subprocess.run(
        [sys.executable, EXAMPLES_DIRECTORY / f"parse_with_{engine}.py", "in.gloss", "out"],
        cwd=tmp_path,
        env={**os.environ, **environment},
        check=True,
        timeout=300,
    )
    assert [path.read_text() for path in tmp_path.glob("blocked")] == []
    vocab = Vocabulary(lines)
    assert Vocabulary.load(tmp_path / "out" / "vocab.json") == vocab
    files = sorted((tmp_path / "out").glob("*.parquet"))
    actual_rows = [row for file in files for row in pq.read_table(file)["glosses"].to_pylist()]
    assert actual_rows == parse_batch(lines, vocab=vocab).to_arrow()["glosses"].to_pylist()
