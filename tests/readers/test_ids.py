import json

import pytest

from gigr.corpus import ReadOptions, Split, load_corpus
from gigr.errors import GigrError

ROWS = [(f"c{index}", f"SIGN {index}", f"text {index}") for index in range(20)]


def get_sorted_rows(corpus):
    splits = corpus.splits.values()
    return sorted(
        row for split in splits for row in zip(split.ids, split.glosses, split.texts, strict=True)
    )


@pytest.mark.parametrize("name", ["id", "name", "SENTENCE_ID", "clipId"])
def test_id_column_is_preserved_in_splits(write_file, name):
    rows = [("video_id", name, "gloss", "text"), *[("v", *row) for row in ROWS]]
    corpus = load_corpus(write_file("a.csv", rows))
    assert get_sorted_rows(corpus) == sorted(ROWS)
    corpus_without_ids = load_corpus([row[1:] for row in ROWS])
    assert corpus_without_ids.test.ids is None
    assert (corpus_without_ids.test, corpus_without_ids.test.compute_digest()) == (
        corpus.test,
        corpus.test.compute_digest(),
    )


def test_mapping_keys_and_parallel_files_provide_ids(write_file):
    records_by_id = {row_id: {"gloss": gloss, "text": text} for row_id, gloss, text in ROWS}
    write_file("a.en", "".join(f"{row_id}\t{text}\n" for row_id, _, text in ROWS))
    gloss_path = write_file("a.gloss", "".join(f"{row_id}\t{gloss}\n" for row_id, gloss, _ in ROWS))
    assert (
        get_sorted_rows(load_corpus(records_by_id))
        == get_sorted_rows(load_corpus(gloss_path))
        == sorted(ROWS)
    )


def test_ids_may_repeat_across_splits_and_text_fields(write_file):
    rows = [(1, split, split.upper(), "a", "b") for split in ("train", "dev", "test")]
    path = write_file("a.csv", [("id", "split", "gloss", "one", "two"), *rows])
    assert load_corpus(path, ReadOptions(text_field=("one", "two"))).dev.ids == ["1", "1"]


def test_duplicate_ids_are_ignored_with_warning(write_file, tmp_path, caplog):
    header = ("id", "gloss", "text")
    assert load_corpus(write_file("a.csv", [header, *ROWS, ("c0", "A", "a")])).train.ids is None
    assert "line 22: the id 'c0' is also on line 2, so the ids are ignored" in caplog.text
    write_file("shards/train-0-of-2.csv", [header, *ROWS])
    write_file(
        "shards/train-1-of-2.csv",
        [header, *[(row_id, gloss + "B", text + "b") for row_id, gloss, text in ROWS]],
    )
    assert load_corpus(tmp_path / "shards").train.ids is None


def test_take_and_sample_preserve_ids():
    split = Split(["A", "B", "C"], ["a", "b", "c"], ["1", "2", "3"])
    assert (split.take([2, 0]).ids, split.sample(2).ids) == (["3", "1"], ["1", "3"])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.ctm", "c1 1 0.00 0.01 ME\nc1 1 0.01 0.02 GO\nc2 1 0.00 0.01 @\n"),
        ("a.tsv", "id\tgloss\nc1\tME GO\nc2\t\n"),
        ("a.txt", "c1\tME GO\nc2\t\n"),
        ("a.jsonl", '{"id": "c1", "glosses": "ME GO"}\n{"id": "c2", "glosses": ""}'),
        ("a.jsonl", '{"id": "c1", "signs": [{"ME": 1}, {"GO": 1}]}\n{"id": "c2", "nbest": []}'),
    ],
)
def test_inspect_prints_recogniser_clips(run_cli, write_file, name, content):
    path = write_file(name, content)
    assert run_cli("inspect", path, "--pairs")[:2] == (0, "ME GO\t\tc1\n\t\tc2\n")
    (train_statistics,) = json.loads(run_cli("inspect", path, "--json")[1])["splits"].values()
    assert (train_statistics["pairs"], train_statistics["ids"], train_statistics["glosses"]) == (
        2,
        2,
        2,
    )
    with pytest.raises(GigrError):
        load_corpus(path)


def test_inspect_prints_ids_only_with_option(run_cli, write_file):
    path = write_file("a.csv", "id,gloss,text\nc1,GO,Go.\n")
    assert run_cli("inspect", path, "--pairs")[1] == "GO\tGo.\n"
    assert run_cli("inspect", path, "--pairs", "--ids")[1] == "GO\tGo.\tc1\n"
