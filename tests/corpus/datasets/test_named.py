"""The named corpora, with small stub files on a loopback HTTP server."""

import hashlib
import io
import tarfile
import threading
from collections import Counter
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from gigr.corpus import load_corpus
from gigr.corpus.datasets import catalogue
from gigr.errors import GigrError

ASLG_PAIRS = [(" ".join([f"G{index}"] * (index % 5 + 1)), f"t{index}") for index in range(199)] + [
    ("G0", "t0")
]


@pytest.fixture
def serve_file(tmp_path, monkeypatch):
    """A function that serves a file and registers its checksum as the expected one."""
    (document_root := tmp_path / "served").mkdir()
    server = HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=document_root)
    )
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for url_constant in ("_PHOENIX_URL", "_ASLG_URL", "_YIN_URL"):
        monkeypatch.setattr(catalogue, url_constant, f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIGR_DATA", str(tmp_path / "cache"))

    def serve_file(name, content, checksums, key=None):
        (document_root / name).write_bytes(content)
        monkeypatch.setitem(checksums, key or name, hashlib.sha256(content).hexdigest())
        return document_root / name

    yield serve_file
    server.shutdown()
    server.server_close()


@pytest.fixture
def phoenix_files(serve_file):
    rows = {"train": "NORD|im norden", "dev": "SUED|süden", "test": "OST|osten"}
    rows["train-complex-annotation"] = "__ON__ loc-NORD|im norden ."
    return {
        file_key: serve_file(
            f"PHOENIX-2014-T.{file_key}.corpus.csv",
            f"name|orth|translation\nx|{row}\n".encode(),
            catalogue._PHOENIX_SHA256,
            file_key,
        )
        for file_key, row in rows.items()
    }


@pytest.fixture
def aslg_files(serve_file):
    for name, pairs in (("train.tgz", ASLG_PAIRS[:150]), ("test.tgz", ASLG_PAIRS[150:])):
        with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
            for extension, lines in zip(("asl", "en"), zip(*pairs, strict=True), strict=True):
                content = "\n".join(lines).encode("utf-8-sig")
                member = tarfile.TarInfo(f"directory/part.{extension}")
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
        serve_file(name, buffer.getvalue(), catalogue._ASLG_SHA256)
    for split, (gloss, text) in (("dev", ASLG_PAIRS[0]), ("test", ASLG_PAIRS[1])):
        serve_file(f"aslg.{split}.gloss.asl", f"{gloss}\n".encode(), catalogue._YIN_SHA256)
        serve_file(f"aslg.{split}.en", f"{text} \n".encode(), catalogue._YIN_SHA256)


def test_phoenix_is_downloaded_once(phoenix_files):
    standard_corpus, complex_corpus = load_corpus("phoenix14t"), load_corpus("phoenix14t-complex")
    assert (standard_corpus.train.glosses, complex_corpus.train.glosses) == (
        ["NORD"],
        ["__ON__ loc-NORD"],
    )
    assert standard_corpus.train.texts == complex_corpus.train.texts == ["im norden"]
    assert standard_corpus.train.ids == standard_corpus.test.ids == ["x"]
    assert (standard_corpus.tokenize, standard_corpus.licence) == ("intl", "CC BY-NC-SA 3.0")
    for path in phoenix_files.values():
        path.unlink()
    assert load_corpus("phoenix14t") == standard_corpus


@pytest.mark.parametrize(
    ("corrupt_file", "expected_reason"),
    [(lambda path: path.unlink(), "404"), (lambda path: path.write_text("truncated"), "checksum")],
)
def test_failed_download_reports_remedy_and_preserves_cached_files(
    phoenix_files, tmp_path, corrupt_file, expected_reason
):
    corrupt_file(phoenix_files["dev"])
    with pytest.raises(
        GigrError, match=rf"(?s)dev\.corpus\.csv could not .*{expected_reason}.*GIGR_DATA"
    ):
        load_corpus("phoenix14t")
    assert [path.name for path in tmp_path.glob("cache/*/*")] == [phoenix_files["train"].name]


def test_corrupt_cached_file_is_downloaded_again(phoenix_files, tmp_path):
    corpus = load_corpus("phoenix14t")
    (tmp_path / "cache/phoenix14t" / phoenix_files["dev"].name).write_text(
        "orth|translation\nA|a\n"
    )
    assert load_corpus("phoenix14t") == corpus


def test_aslg_split_is_70_15_15_stratified_by_length(aslg_files):
    corpus = load_corpus("aslg-pc12")
    assert corpus.licence == "CC BY-NC 4.0"
    assert [len(split) for split in corpus.splits.values()] == [140, 30, 30]
    for split in (corpus.dev, corpus.test):
        assert Counter(len(line.split()) for line in split.glosses) == dict.fromkeys(range(1, 6), 6)


def test_aslg_yin_split_removes_one_copy_of_each_held_out_pair(aslg_files):
    corpus = load_corpus("aslg-pc12-yin")
    assert (corpus.dev.texts, corpus.test.texts, corpus.tokenize) == (["t0"], ["t1"], "13a")
    assert corpus.train.texts == [text for _, text in ASLG_PAIRS[2:]]


def test_bundled_corpus_has_synthetic_data_caveat():
    caveat = load_corpus(None).caveat
    assert "synthetic and model-written" in caveat
    assert "evidence of nothing" in caveat
