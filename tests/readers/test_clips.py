import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from gigr.errors import GigrError
from gigr.readers.clips import read_clips

CLIPS = [("clip-01", "IX-1P HUNGRY"), ("clip-02", ""), ("clip-03", "MOTHER COOK")]
CTM = """\
;; a comment
clip-01 1 0.00 0.01 IX-1P
clip-01 1 0.01 0.02 HUNGRY
clip-02 1 0.00 0.03 [EMPTY]

clip-03 A 10.0 0.4 COOK
clip-03 A 9.5 0.4 MOTHER
"""
ID_LIST = "".join(f"{clip_id}\t{glosses}\n" for clip_id, glosses in CLIPS)
RECORDS = [{"id": clip_id, "glosses": glosses} for clip_id, glosses in CLIPS]
JSON_LINES = "".join(f"{json.dumps(record)}\n" for record in RECORDS)
TABLE = "id\tgloss\n" + ID_LIST


@pytest.fixture
def read_file_clips(tmp_path):
    """A function that writes `content` to the file `name`, and returns its clips."""

    def read_content(name, content, **options):
        (tmp_path / name).write_bytes(content.encode())
        return list(read_clips(tmp_path / name, **options))

    return read_content


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ctm", CTM),
        ("a.ctm", "\ufeff" + CTM.replace(" ", "\t").replace("\n", "\r\n")),
        ("a.txt", CTM),
        ("a.tsv", TABLE),
        ("a.tsv", ID_LIST),
        ("a.tsv", "".join(f'"{clip_id}"\t"{glosses}"\n' for clip_id, glosses in CLIPS)),
        ("a.txt", TABLE),
        ("a.csv", "Run 7\n\n" + TABLE.replace("\t", ";") + ";\n"),
        (
            "a.csv",
            "Glosses,score,name\n"
            + "".join(f'"{glosses}",1,{clip_id}\n' for clip_id, glosses in CLIPS),
        ),
        ("a.jsonl", JSON_LINES.replace("\n", "\n\n")),
        ("a.jsonl", JSON_LINES.replace("glosses", "gloss").replace('""', "null")),
        ("a.json", json.dumps(RECORDS, indent=1)),
        ("a", JSON_LINES),
        ("a.txt", ID_LIST),
        ("a.txt", ID_LIST.replace("\t\n", "\n")),
        ("a.txt", ID_LIST.replace("\t", " ")),
    ],
)
def test_all_formats_yield_same_clips(read_file_clips, name, content):
    assert [clip[:2] for clip in read_file_clips(name, content)] == CLIPS


@pytest.mark.parametrize("separator", ["\t", ". ", ") ", ".\t"])
def test_numbered_list_yields_ids(read_file_clips, separator):
    clips = read_file_clips("a.txt", f"0{separator}BOOK\n\n1{separator}2 COFFEE\n")
    assert [clip[:3] for clip in clips] == [("0", "BOOK", 1), ("1", "2 COFFEE", 3)]


@pytest.mark.parametrize(
    "content",
    [
        "1 BOOK\n2 COFFEE\n3 TEA",
        "5\tBOOK",
        "1\n2",
        "3. MAI\n4. JUNI",
        "0\tBOOK\n1\tCOFFEE\nTEA PLEASE\n\n",
        "IX-1P\tHUNGRY\nIX-2P\tTIRED",
        "fs-COVID-19 BAD\nfs-COVID-19 OVER",
        "IX-1P 1 2 3 BOOK",
        "NAME , GLOSS WHAT",
        "ASL,ENGLISH",
        "asl , english",
        "",
    ],
)
def test_lines_without_ids_are_read_verbatim(read_file_clips, content):
    expected = [(None, line) for line in content.splitlines()]
    assert [clip[:2] for clip in read_file_clips("a.txt", content)] == expected


def test_ids_read_as_glosses_log_one_warning(read_file_clips, caplog):
    read_file_clips("a.txt", "IX-1P\tHUNGRY\n5 BOOK\n\t\n")
    assert not caplog.text
    assert [clip.id for clip in read_file_clips("a.txt", f"Run 7\n{ID_LIST}")] == [None] * 4
    (message,) = caplog.messages
    assert "a.txt, line 2 has a possible id prefix" in message


def test_ctm_allows_interleaved_clips_and_confidences(read_file_clips):
    first_clip, second_clip = read_file_clips(
        "a.ctm", "a 1 1 1 GO 0.5\nb 1 0 1 NO NA\na 1 0 1 ME 1\n"
    )
    assert (first_clip.glosses, first_clip.signs) == ("ME GO", [{"ME": 1.0}, {"GO": 0.5}])
    assert (second_clip.glosses, second_clip.signs, second_clip.line_number) == ("NO", (), 2)


def test_json_alternatives_accompany_best_glosses(read_file_clips):
    records = [
        {"id": 1, "nbest": [{"glosses": "ME TEA", "score": -2}, {"glosses": "ME", "score": -0.5}]},
        {"id": 2, "signs": [{"ME": 0.9}, {"": 0.7, "UM": 0.2}, {"TEA": 0.3, "WATER": 0.6}]},
        {"id": 3, "nbest": []},
        {"id": 4, "glosses": ["ME", "GO"], "text": "I go.", "nbest": [{"text": "I go."}]},
    ]
    clips = read_file_clips("a.jsonl", "\n".join(map(json.dumps, records)))
    assert [clip[:2] for clip in clips] == [
        ("1", "ME"),
        ("2", "ME WATER"),
        ("3", ""),
        ("4", "ME GO"),
    ]
    assert clips[0].nbest == [("ME", -0.5), ("ME TEA", -2.0)]
    assert clips[1].signs == records[1]["signs"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.tsv", "id\tgloss\ttext\nc1\tGO\tGo.\nc2\tNO\tNo.\n"),
        ("a.tsv", "c1\tGo.\nc2\tNo.\n"),
        ("a.txt", "id\ttext\nc1\tGo.\nc2\tNo.\n"),
        ("a.jsonl", '{"id": "c1", "text": "Go."}\n{"id": "c2", "glosses": "NO", "text": "No."}'),
    ],
)
def test_field_selects_another_column_or_key(read_file_clips, name, content):
    assert [clip[:2] for clip in read_file_clips(name, content, field="text")] == [
        ("c1", "Go."),
        ("c2", "No."),
    ]


@pytest.mark.parametrize(
    ("name", "second_line", "message"),
    [
        ("a.ctm", "a 1 0.5 GO", "a CTM row has"),
        ("a.ctm", "a 1 nan 1 GO", "the start must be a finite number"),
        ("a.ctm", "a 1 1 1 ICE CREAM", "the confidence must be a finite number"),
        ("a.ctm", "a 1 1 1 GO 1.2", "from 0 to 1"),
        ("a.ctm", "a 2 1 1 GO", "a second channel"),
        ("a.txt", "1\tGO", "the id '1' is also on line 1"),
        ("a.jsonl", '{"id": "a", "glosses": "GO"}', "the id 'a' is also on line 1"),
        ("a.jsonl", '{"glosses": "GO"}', "has no id"),
        ("a.jsonl", '{"id": ["b"], "glosses": "GO"}', "as the id"),
        ("a.jsonl", '{"id": "b"}', "one key such as `glosses`"),
        ("a.jsonl", '{"id": "b", "glosses": "\\ud800"}', "surrogate"),
        ("a.jsonl", '{"id": "b", "glosses": ', "invalid JSON"),
        ("a.jsonl", '"GO"', "expected an object"),
        ("a.jsonl", '{"id": "b", "nbest": ["GO"]}', "expected a list such as"),
        ("a.jsonl", '{"id": "b", "nbest": [{"glosses": "GO"}]}', "`score` must be"),
        ("a.jsonl", '{"id": "b", "nbest": [{"glosses": "GO", "score": 0.6}]}', "at most 0"),
        ("a.jsonl", '{"id": "b", "signs": [{"GO": NaN}]}', "'GO' must be a finite"),
        ("a.jsonl", '{"id": "b", "signs": [{"GO": true}]}', "'GO' must be a finite"),
        ("a.jsonl", '{"id": "b", "signs": [{"GO": -0.1}]}', "'GO' must be from 0 to 1"),
        ("a.jsonl", '{"id": "b", "signs": [{}]}', "expected a list such as"),
        ("a.jsonl", '{"id": "b", "signs": [], "nbest": []}', "not both"),
    ],
)
def test_invalid_record_error_names_line(read_file_clips, name, second_line, message):
    first_lines = {"ctm": "a 1 0 1 ME", "txt": "1\tME", "jsonl": '{"id": "a", "glosses": "ME"}'}
    with pytest.raises(GigrError, match=f"{name}, line 2: .*{message}"):
        read_file_clips(name, f"{first_lines[name[2:]]}\n{second_line}\n")


@pytest.mark.parametrize(
    ("row", "message"), [("a,GO", "also on line 2"), (",GO", "contains no id")]
)
def test_table_rejects_duplicate_or_missing_id(read_file_clips, row, message):
    with pytest.raises(GigrError, match=f"line 3: .*{message}"):
        read_file_clips("a.csv", f"id,gloss\na,ME\n{row}\n")


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="requires /dev/fd to open a pipe by path")
@pytest.mark.parametrize(
    ("content", "expected_clip"),
    [
        ("1 BOOK\n", (None, "1 BOOK")),
        ("clip-01 BOOK\n", (None, "clip-01 BOOK")),
        ("0\tBOOK\n", ("0", "BOOK")),
        (TABLE, CLIPS[0]),
        ('id\tgloss\nid\tgloss\n"my clip"\t"5""wow"""\n', ("my clip", '5"wow"')),
        (JSON_LINES, CLIPS[0]),
        (CTM, CLIPS[0]),
    ],
)
def test_pipe_yields_clip_before_eof(content, expected_clip):
    read_descriptor, write_descriptor = os.pipe()
    with os.fdopen(read_descriptor), os.fdopen(write_descriptor, "w") as pipe:
        print(content, end="", file=pipe, flush=True)
        assert next(read_clips(f"/dev/fd/{read_descriptor}"))[:2] == expected_clip


def test_clip_reader_does_not_import_corpus_dependencies():
    heavy_modules = "{'gigr.corpus', 'fastexcel', 'pyarrow', 'torch'}"
    code = f"import sys, gigr.readers.clips; print(*{heavy_modules} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"


def test_lowercase_name_before_tab_logs_warning(tmp_path, caplog):
    (tmp_path / "a.txt").write_text("clip_a\tME GO\nclip_b\tYOU GO\n")
    assert [clip.id for clip in read_clips(tmp_path / "a.txt")] == [None, None]
    assert caplog.text.count("has a possible id prefix") == 1
