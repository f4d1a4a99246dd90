import io
import json
import subprocess
import sys
import unicodedata
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from gigr.cli import main
from gigr.parsing import parse, parse_batch, streaming
from gigr.text.cleaning import clean_glosses

LINES = ["IX-1P HUNGRY", "", "neg-SCHÖN GO++", "NOW"]
TEXT = "\n".join(LINES) + "\n"
EXPECTED_ROWS = [{"glosses": [graph.to_dict() for graph in row]} for row in parse_batch(LINES)]


@pytest.fixture
def run_parse(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streaming, "CHUNK_SIZE", 10)
    Path("in.txt").write_text(TEXT, "utf-8")
    return lambda arguments: (main(["parse", *arguments.split()]), *capsys.readouterr())


def parse_json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def test_gloss_arguments_are_rendered_as_text_svg_or_json(run_parse):
    assert run_parse("GO++ NOW --explain --svg out.svg")[1].splitlines()[2] == (
        "└─ ++  aspect   rule final-plus  modification → GO"
    )
    assert "rule final-plus" in Path("out.svg").read_text("utf-8")
    assert parse_json_lines(run_parse("GUT1^ --json --scheme dgs")[1]) == [
        parse("GUT1^", "dgs").to_dict()
    ]


def test_standard_input_gives_one_json_line_per_line():
    command = [sys.executable, "-c", "from gigr.cli import main; main()", "parse", "--json"]
    assert (
        parse_json_lines(subprocess.check_output(command, input=TEXT, encoding="utf-8"))
        == EXPECTED_ROWS
    )


@pytest.mark.parametrize(
    ("data", "encoding"),
    [
        (TEXT.encode(), "utf-8"),
        (TEXT.replace("\n", "\r\n").encode("utf-8-sig"), "utf-8"),
        (TEXT.replace("\n", "\r").rstrip().encode(), "utf-8"),
        (unicodedata.normalize("NFD", TEXT).encode(), "utf-8"),
        (TEXT.encode("utf-16"), "utf-16"),
    ],
)
def test_json_lines_output_is_independent_of_encoding_and_newlines(run_parse, data, encoding):
    Path("in.txt").write_bytes(data)
    assert run_parse(f"--input in.txt --output out.jsonl --encoding {encoding}") == (0, "", "")
    assert parse_json_lines(Path("out.jsonl").read_text("utf-8")) == EXPECTED_ROWS


@pytest.mark.parametrize("explain", [False, True])
def test_json_lines_match_json_dumps(run_parse, explain):
    lines = ['IX-3p:i 5"oh  no" A\\B\x01\x7f-먹다', "", '5"a\tb" A\x1cB', " GO++ "]
    Path("in.txt").write_text("\n".join(lines), "utf-8")
    batch = parse_batch(map(clean_glosses, lines), "asllrp")
    expected = [{"glosses": [graph.to_dict(explain) for graph in row]} for row in batch]
    output = run_parse("--input in.txt --json --scheme asllrp" + " --explain" * explain)[1]
    assert output == "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in expected)


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("a.csv", "signer,gloss\n1,IX-1P HUNGRY\n2,neg-SCHÖN GO++\n3,NOW\n", ""),
        ("a.csv", "gloss,en,de\nIX-1P HUNGRY,a,\nneg-SCHÖN GO++,,b\nNOW,,\n", ""),
        ("a.csv", "src,tgt\na,IX-1P HUNGRY\nb,neg-SCHÖN GO++\nc,NOW\n", ""),
        ("a.txt", "a\tb\n1\tIX-1P HUNGRY\n2\tneg-SCHÖN GO++\n3\tNOW\n", " --gloss-field b"),
    ],
)
def test_table_rows_are_parsed_with_or_without_translation(run_parse, name, content, options):
    Path(name).write_text(content, "utf-8")
    assert parse_json_lines(run_parse(f"--input {name} --json{options}")[1]) == [
        EXPECTED_ROWS[0],
        *EXPECTED_ROWS[2:],
    ]


def test_writer_thread_error_is_propagated():
    (file := io.BytesIO()).close()
    with pytest.raises(ValueError, match="closed file"):
        streaming.write_json_lines([(parse_batch(LINES), None)], file, explain=False)


def test_parquet_has_one_row_group_per_chunk(run_parse):
    run_parse("--input in.txt --output out.parquet")
    assert pq.read_table("out.parquet") == parse_batch(LINES).to_arrow()
    assert pq.read_metadata("out.parquet").num_row_groups == 3
    run_parse("GO++ --output out.parquet --explain")
    assert pq.read_table("out.parquet")[0][0][0]["nodes"][1]["rule"].as_py() == "final-plus"
    Path("in.txt").write_text("")
    run_parse("--input in.txt --output out.parquet")
    assert pq.read_table("out.parquet") == parse_batch([]).to_arrow()


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_failed_run_preserves_existing_output(run_parse, name):
    Path("in.txt").write_bytes(TEXT.encode("cp1252"))
    Path(name).write_text("old")
    status, _, error = run_parse(f"--input in.txt --output {name} --overwrite")
    assert status == 1 and "in.txt, line 3: this is not utf-8 text" in error
    assert Path(name).read_text() == "old"
    assert {path.name for path in Path().iterdir()} == {"in.txt", name}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--input none.txt", "none.txt: no such file"),
        ("A --gloss-field b", "the fields of --input"),
        ("A --input in.txt", "not both"),
        ("--input in.txt --output in.txt", "also an input"),
        ("--input in.txt --svg ./in.txt", "also an input"),
        ("--input in.txt --encoding klingon", "no such text encoding"),
        ("--input in.txt --encoding utf-16", "not utf-16 text"),
        ("A --output out.csv", "must end in .jsonl or .parquet"),
        ("A --output no/out.jsonl", "the directory no does not exist"),
        ("A --scheme nope", "unknown scheme"),
        ("A+" * 1001 + " --svg out.svg", "at most 1,000 nodes"),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_arguments_print_one_error_line(run_parse, arguments, message):
    status, output, error = run_parse(arguments)
    assert (status, output, error.count("\n")) == (1, "", 1) and message in error
    assert Path("in.txt").read_text("utf-8") == TEXT


@pytest.mark.parametrize(
    ("name", "content"),
    [
        (
            "a.tsv",
            "id\tgloss\n" + "".join(f"c{index}\t{line}\n" for index, line in enumerate(LINES)),
        ),
        ("a.txt", "".join(f"c{index}\t{line}\n" for index, line in enumerate(LINES))),
        (
            "a.ctm",
            "".join(
                f"c{index} 1 {start} 1 {gloss}\n"
                for index, line in enumerate(LINES)
                for start, gloss in enumerate(line.split() or ["@"])
            ),
        ),
        (
            "a.jsonl",
            "\n".join(
                json.dumps(
                    {
                        "id": f"c{index}",
                        "signs": [{"NO": 0.1, gloss: 0.8} for gloss in line.split()],
                    }
                )
                for index, line in enumerate(LINES)
            ),
        ),
    ],
    ids=["table", "list", "CTM", "JSON"],
)
def test_clip_ids_are_preserved_in_every_output_format(run_parse, name, content):
    Path(name).write_text(content, "utf-8")
    ids = [f"c{index}" for index in range(len(LINES))]
    for output in ("out.jsonl", "out.parquet") * 2:
        assert run_parse(f"--input {name} --output {output}")[0] == 0
    expected = [{"id": clip_id, **row} for clip_id, row in zip(ids, EXPECTED_ROWS, strict=True)]
    assert parse_json_lines(Path("out.jsonl").read_text("utf-8")) == expected
    assert pq.read_table("out.parquet") == parse_batch(LINES).to_arrow().add_column(0, "id", [ids])
    assert "c1:\nc2:\n" in run_parse(f"--input {name}")[1]
