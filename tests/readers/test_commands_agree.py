"""`inspect`, `translate`, `parse` and `evaluate` read the same clips, from files and from pipes."""

import json
from pathlib import Path

import pytest

from gigr.corpus.loading import read_corpus
from gigr.errors import GigrError
from gigr.readers.clips import parse_clips, read_clips
from gigr.readers.formats import Format
from gigr.readers.options import TextOptional

INPUTS = Path(__file__).with_name("inputs")
MODEL_DIRECTORY = Path(__file__).parents[1] / "stored" / "format-3"
LABELS = ["candle", "river", "pencil", "tiger", "soup", "ladder"]
LINES = ["ME GO", "YOU STAY"]
RECORDS = [{"gloss": "ME GO", "text": "I go."}, {"gloss": "YOU STAY", "text": "You stay."}]
COLUMNS = {"gloss": LINES, "text": ["I go.", "You stay."]}


def read_pipe(content, field=None):
    lines = content.splitlines(keepends=True)
    return list(parse_clips("a pipe", lines, Format.TEXT, field, streaming=True))


def assert_readers_agree(path, expected, field=None, has_pipe=True):
    """Assert that every reader finds the (id, glosses) pairs `expected` in `path`."""
    pairs = read_corpus(path, TextOptional(field or ()))[1]
    assert [(pair.id, pair.gloss) for pair in pairs] == expected
    assert [clip[:2] for clip in read_clips(path, field=field)] == expected
    if has_pipe:
        assert [clip[:2] for clip in read_pipe(path.read_text("utf-8"), field)] == expected


@pytest.mark.parametrize(
    ("name", "field", "expected"),
    [
        (
            "piped-ids.gls",
            None,
            [
                ("clip-01", "ME WANT WATER"),
                ("clip-02", "YOU LIKE COFFEE"),
                ("clip-03", "MOTHER COOK RICE TODAY"),
            ],
        ),
        ("references.stm", None, [("clip-01", "ME HUNGRY"), ("clip-02", "BABY SLEEP")]),
        ("log-scores.ctm", None, [("clip-01", "ME HUNGRY"), ("clip-02", "BABY SLEEP")]),
        ("whole-seconds.ctm", None, [("c1", "ME HUNGRY")]),
        ("empty-label.ctm", None, [("clip-a", "ME THIRSTY"), ("clip-b", "")]),
        ("label-map.json", "keys", [(None, label) for label in LABELS]),
        ("label-map.json", None, [(None, label) for label in LABELS]),
        ("shared-source.json", "clean_text", [(None, "apple"), (None, "river"), (None, "chair")]),
        ("row-a-sign.csv", None, [(None, "TOMORROW ME TRAIN RIDE")]),
        ("row-like-a-header.csv", None, [(None, "GATO"), (None, "ES"), (None, "LUNA")]),
    ],
)
def test_readers_agree_on_sample_files(name, field, expected):
    assert_readers_agree(INPUTS / name, expected, field)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.txt"])
@pytest.mark.parametrize(
    "data",
    [
        LINES,
        dict(enumerate(LINES)),
        RECORDS,
        COLUMNS,
        {"version": 1, "data": RECORDS},
        {"train": RECORDS[:1], "test": RECORDS[1:]},
        [{"translation": record} for record in RECORDS],
        [list(record.values()) for record in RECORDS],
        [record | {"name": "lesson"} for record in RECORDS],
    ],
)
def test_readers_agree_on_json_shapes(write_file, data, name, indent):
    path = write_file(name, json.dumps(data, indent=indent))
    assert_readers_agree(path, [(None, line) for line in LINES])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ('{"a": {"gloss": "GO"}, "b": {"gloss": "NO"}}', [("a", "GO"), ("b", "NO")]),
        ('{"id": "a", "glosses": ["ME", "GO"]}', [("a", "ME GO")]),
        ('{\n"gloss": "GO"\n}\n{\n"gloss": "NO"\n}\n', [(None, "GO"), (None, "NO")]),
        ("test/May_2010-17|NOT GUT1||$INDEX1\n", [("test/May_2010-17", "NOT GUT1||$INDEX1")]),
        ("GUT1||$INDEX1\n", [(None, "GUT1||$INDEX1")]),
        ('[["wow" GOOD]neg]q\n', [(None, '[["wow" GOOD]neg]q')]),
        ("<unk> ME GO\n", [(None, "<unk> ME GO")]),
        ("ME HAVE 2 3 BOOK\n", [(None, "ME HAVE 2 3 BOOK")]),
        ("gloss\nME GO\n", [(None, "ME GO")]),
        ("gloss,score\nME GO,0.5\n", [(None, "ME GO")]),
        (";; x\na 1 s 0.0 1.79769e+308 <o,f0,male> ME GO\n", [("a", "ME GO")]),
        (
            ";;\na 1 * * <ALT_BEGIN>\na 1 0 1 GO\na 1 * * <ALT>\na 1 0 1 NO\na 1 * * <ALT_END>\n"
            "a 1 1 1 <cough> NA non-lex s\n",
            [("a", "GO")],
        ),
        ("video,gloss,start_ms\nv1,ME,0\nv1,GO,400\nv2,NO,0\n", [("v1", "ME GO"), ("v2", "NO")]),
        ("gloss,start,end\nTEA,0,1\nMILK,0,2\n", [(None, "TEA"), (None, "MILK")]),
    ],
)
def test_readers_agree_on_content_without_extension(write_file, content, expected):
    assert_readers_agree(write_file("a", content), expected)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "Run 7\n\nid\tgloss\nc1\tGO\n", [("c1", "GO")]),
        ("a.jsonl", '{"name": "a", "gloss": "GO"}\n' * 2, [(None, "GO")] * 2),
    ],
)
def test_readers_agree_where_a_pipe_cannot_read_ahead(write_file, name, content, expected):
    assert_readers_agree(write_file(name, content), expected, has_pipe=False)


def test_ctm_log_scores_become_probabilities():
    first_clip, _ = read_clips(INPUTS / "log-scores.ctm")
    assert first_clip.signs[1] == {"HUNGRY": pytest.approx(0.122, abs=1e-3)}


def test_task_prefix_is_removed_with_message(caplog):
    pairs = read_corpus(INPUTS / "task-prefix.csv")[1]
    assert [pair.gloss for pair in pairs[1:3]] == ["YOUR BIKE WHERE", "SOUP HOT"]
    assert "removed the prompt 'turn these signs into English: '" in caplog.text
    assert_readers_agree(INPUTS / "task-prefix.csv", [(None, pair.gloss) for pair in pairs])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ((INPUTS / "recordings.corpus").read_text("utf-8"), "is XML"),
        ("<corpus>\n  <orth>ME GO</orth>\n</corpus>\n", "is XML"),
        ("gloss,start\nME,0\nGO,n/a\nHOME,1e0\n", "line 3: this sign has no valid start time"),
        ("signs,meaning\nME GO,I go.\n", "cannot identify the gloss and text columns"),
    ],
)
def test_every_reader_rejects_content_without_glosses(write_file, content, message):
    path = write_file("a.corpus", content)
    with pytest.raises(GigrError, match=message):
        read_corpus(path, TextOptional())
    with pytest.raises(GigrError, match=message):
        list(read_clips(path))
    with pytest.raises(GigrError, match=message):
        read_pipe(content)


def test_column_numbers_are_rejected_for_json_columns(read_pairs, write_file):
    with pytest.raises(GigrError, match="'1' matches none of the columns"):
        read_pairs(write_file("a.json", json.dumps(COLUMNS)), gloss_field="1", text_field="2")


@pytest.mark.parametrize(
    "row", ["COST 1500,It costs 1,500", "COST MUCH,It costs 1,500 dollars.", "COST,It is $1,500"]
)
def test_thousands_separator_before_numeric_column_is_rejected(read_pairs, write_file, row):
    with pytest.raises(GigrError, match=r"line 3: the number before '500"):
        read_pairs(write_file("a.csv", f"gloss,text,frames\nGO,Go.,120\n{row}\n"))


def test_evaluate_joins_pipe_delimited_ids(run_cli):
    options = ("--data", INPUTS / "piped-corpus.csv", "--recognised", INPUTS / "piped-ids.gls")
    status, output, errors = run_cli("evaluate", *options, "--json")
    assert status == 0 and "by order" not in errors
    assert json.loads(output)["systems"][0]["scores"]["WER"]["value"] == 0


@pytest.mark.parametrize("bad_index", [0, 1])
@pytest.mark.parametrize("bad_line", ['{"id": "x", "glosses": ', '{"id": "x", "signs": [7]}'])
def test_invalid_json_record_does_not_end_the_run(run_cli, write_file, bad_index, bad_line):
    lines = [json.dumps({"id": clip_id, "glosses": "IX-1P PAINT"}) for clip_id in "ab"]
    lines.insert(bad_index, bad_line)
    path = write_file("a.jsonl", "\n".join(lines))
    status, output, errors = run_cli("translate", MODEL_DIRECTORY, "--input", path)
    rows = [line.split("\t") for line in output.splitlines()]
    assert status == 1 and f"line {bad_index + 1}: " in errors
    assert rows.pop(bad_index)[-1] == "" and [row[0] for row in rows if row[1]] == ["a", "b"]
