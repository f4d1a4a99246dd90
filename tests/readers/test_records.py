import json

import datasets
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support.samples import PAIRS

from gigr.corpus import load_corpus
from gigr.errors import GigrError

RECORDS = [{"text": text, "gloss": gloss} for gloss, text in PAIRS]


def test_json_and_json_lines_yield_pairs(read_pairs, write_file):
    assert read_pairs(write_file("a.jsonl", "\r\n\r\n".join(map(json.dumps, RECORDS)))) == PAIRS
    assert read_pairs(write_file("a.json", json.dumps(RECORDS, indent=1))) == PAIRS


def test_non_string_json_values_become_text(read_pairs, write_file):
    lines = [
        '{"translation": {"Gloss": ["A", "B"], "en": "a b"}}',
        '{"translation": {"gloss": 1.50, "en": "one fifty"}}',
        '{"translation": {"en": "yes", "gloss": true}}',
        '{"translation": {"gloss": null, "en": "lost"}}',
    ]
    expected = [("A B", "a b"), ("1.50", "one fifty"), ("TRUE", "yes")]
    assert read_pairs(write_file("a.jsonl", "\n".join(lines))) == expected


def test_parquet_ignores_media_columns(read_pairs, tmp_path):
    frame = pl.DataFrame(RECORDS).with_columns(pose=pl.lit([0.5, 1.5]), video=pl.lit(b"\xff"))
    frame.write_parquet(tmp_path / "a[1].parquet")
    assert read_pairs(tmp_path / "a[1].parquet") == PAIRS


@pytest.mark.parametrize("convert", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_records_and_data_frames_yield_pairs(read_pairs, convert, caplog):
    assert read_pairs(convert([*RECORDS, {"text": "lost", "gloss": None}])) == PAIRS
    assert "1 row with no glosses (row 10)" in caplog.text


def test_iterable_of_pairs_is_read_and_invalid_data_rejected(read_pairs):
    assert read_pairs(iter(PAIRS)) == PAIRS
    for invalid_data in (["AB", "CD"], [("A", "a", "extra")], {"gloss": ["A"]}, 3, []):
        with pytest.raises(GigrError):
            read_pairs(invalid_data)


GLOSSES, TEXTS = map(list, zip(*PAIRS, strict=True))


@pytest.mark.parametrize(
    "document",
    [
        {"name": "mine", "gloss": GLOSSES, "text": TEXTS},
        {"source": "web", "target": "en", "signers": [{"name": "Ann"}], "segments": RECORDS},
        {f"clip{index}": record for index, record in enumerate(RECORDS)},
        pd.DataFrame(RECORDS).to_dict(),
        dict(PAIRS),
        dict(zip(TEXTS, GLOSSES, strict=True)),
        PAIRS,
        [("gloss", "text"), *PAIRS],
        [("ASL", "English"), *PAIRS],
        [
            ("id", "TEXT", "GLOSS"),
            *[(index, text, gloss) for index, (gloss, text) in enumerate(PAIRS)],
        ],
        {"about": {"version": 3}, "set": {"entries": RECORDS}},
        {"a": {"b": {f"clip{index}": record for index, record in enumerate(RECORDS)}}},
        {"about": {"version": 3}, "data": {"train": RECORDS[:5], "test": RECORDS[5:]}},
        {"train": RECORDS[:5], "validation": {"gloss": GLOSSES[5:], "text": TEXTS[5:]}},
    ],
)
def test_all_document_shapes_yield_same_pairs(read_pairs, write_file, document):
    assert (
        read_pairs(write_file("a.json", json.dumps(document, indent=1)))
        == read_pairs(document)
        == PAIRS
    )


@pytest.mark.parametrize("first_pair", [("I GLOSS", "i speak english"), ("GLOSS", "A gloss.")])
def test_first_pair_is_not_detected_as_header(read_pairs, first_pair):
    assert read_pairs([first_pair, *PAIRS]) == [first_pair, *PAIRS]


def test_concatenated_json_objects_are_read(read_pairs, write_file):
    assert (
        read_pairs(
            write_file("a.json", "".join(json.dumps(record, indent=1) for record in RECORDS))
        )
        == PAIRS
    )


def test_list_value_is_joined_and_unused_fields_may_nest(read_pairs, write_file):
    record = {"gloss": ["A", "B"], "text": ["Mr.", "B", "."], "pose": [[0.5, 1], [2, 3]]}
    assert read_pairs(write_file("a.jsonl", json.dumps(record))) == [("A B", "Mr. B .")]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"gloss": "A", "text": ["A dog.", "One dog."]}', "line 1: 'text' contains several"),
        ('{"gloss": "A", "text": ["Yes.", "Yeah."]}', "line 1: 'text' contains several"),
        ('{"gloss": [["A", 0.1, 0.5]], "text": "a"}', "line 1: 'gloss' contains lists or objects"),
        ('{"gloss": [{"id": "A"}], "text": "a"}', "line 1: 'gloss' contains lists or objects"),
        ('{"gloss": ["A", "B"],\n"text": ["a"]}', "differ in length: 1, 2"),
        (
            '{"old": [{"gloss": "A"}],\n"new": [{"gloss": "B"}]}',
            "keys contain lists of records: 'old', 'new'",
        ),
        (
            '{"gloss": "A", "text": "a"}\n{"gloss": "B"\n{"gloss": "C"}',
            "line 2: invalid JSON: Expecting",
        ),
        pytest.param('{"a":' * 600 + "1" + "}" * 600, " 1: .*nesting depth of 100", id="deep"),
        pytest.param("[" * 100_000, "line 1: .*nesting depth of 100", id="deeper"),
    ],
)
def test_ambiguous_records_are_rejected(read_pairs, write_file, content, message):
    with pytest.raises(GigrError, match=message):
        read_pairs(write_file("a.jsonl", content))


def test_dataset_dict_preserves_splits_in_memory_and_on_disk(tmp_path):
    parts = {"test": RECORDS[:1], "validation": RECORDS[1:3], "train": RECORDS[3:]}
    data = datasets.DatasetDict(
        {name: datasets.Dataset.from_list(records) for name, records in parts.items()}
    )
    data.save_to_disk(tmp_path)
    for source in (data, tmp_path, {name: pd.DataFrame(part) for name, part in parts.items()}):
        splits = load_corpus(source).splits.values()
        assert [split.glosses for split in splits] == [GLOSSES[3:], GLOSSES[1:3], GLOSSES[:1]]


@pytest.mark.parametrize(
    "comments", ["# text = BOAT RED\n# text_en = The boat is red.\n", "# text = The boat is red.\n"]
)
def test_conllu_yields_forms_and_translation(read_pairs, write_file, comments):
    words = (("1-2", "BOAT+RED"), (1, "BOAT"), (2, "RED"))
    sentence = comments + "".join(f"{index}\t{form}" + "\t_" * 8 + "\n" for index, form in words)
    path = write_file("a.conllu", f"# sent_id = s1\n{sentence}\n{sentence}")
    assert read_pairs(path) == [("BOAT RED", "The boat is red.")] * 2
    with pytest.raises(GigrError, match="line 2: a CoNLL-U row must have 10 tab-separated cells"):
        read_pairs(write_file("a.conllu", "# text = a\n1 BOAT _\n"))


def test_lowercase_string_map_requires_field_options(read_pairs):
    data = {f"The boat {index} is red": f"boat {index} red" for index in range(11_000)}
    with pytest.raises(GigrError, match="--gloss-field values --text-field keys"):
        read_pairs(data)
    pairs = read_pairs(data, gloss_field="values", text_field="keys")
    assert pairs == [(gloss, text) for text, gloss in data.items()]
    with pytest.raises(GigrError, match="each record has different keys"):
        read_pairs([{text: gloss} for text, gloss in data.items()])


def test_single_gloss_record_is_not_read_as_map(run_cli, write_file):
    path = write_file("a.json", '{"id": "a", "glosses": "ME WATER WANT"}')
    assert run_cli("inspect", path, "--pairs")[1] == "ME WATER WANT\t\ta\n"


def test_duplicate_json_key_is_rejected(read_pairs, write_file):
    with pytest.raises(
        GigrError, match=r"a\.json: duplicate keys .*'to sail'.* separate record\.$"
    ):
        read_pairs(write_file("a.json", '{"to sail": "BOAT",\n"to sail": "SAIL"}'))
