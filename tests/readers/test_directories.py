import gzip
import pickle

import pytest

from gigr.corpus import ReadOptions, load_corpus
from gigr.errors import GigrError

PAIRS = [("IX-1P HUNGRY", "I am hungry."), ("CAT SLEEP", "The cat sleeps.")]
GLOSSES, TEXTS = ("".join(f"{pair[side]}\n" for pair in PAIRS) for side in (0, 1))


def build_csv(name):
    return f"gloss,text\n{name.upper()},{name}\n"


@pytest.mark.parametrize(
    ("gloss_name", "text_name"),
    [
        ("train.gloss", "train.de"),
        ("train.src", "train.tgt"),
        ("train.tgt", "train.src"),
        ("aslg.train.gloss.asl", "aslg.train.en"),
        ("train_gloss.txt", "train_text.txt"),
        ("glosses.txt", "sentences.txt"),
        ("corpus.sgn", "corpus.txt"),
        ("train.xx", "train.yy"),
    ],
)
def test_parallel_text_is_read_from_directory_or_either_file(
    read_pairs, write_file, tmp_path, gloss_name, text_name
):
    write_file("README.md", "about")
    paths = write_file(gloss_name, GLOSSES), write_file(text_name, TEXTS)
    assert [read_pairs(path) for path in (tmp_path, *paths)] == [PAIRS] * 3


def test_only_newlines_terminate_lines(read_pairs, write_file, tmp_path):
    write_file("a.gloss", "\ufeffIX-1P\u2028HUNGRY\r\n\r\nCAT\x85SLEEP")
    write_file("a.en", "I am\x0chungry.\n\nThe cat sleeps.\n\n\n")
    assert read_pairs(tmp_path) == PAIRS


def test_line_count_mismatch_reports_blank_line(read_pairs, write_file, tmp_path):
    write_file("a.gloss", GLOSSES)
    write_file("a.en", "\n" + TEXTS)
    with pytest.raises(GigrError, match=r"has 2 lines but .* has 3.* Line 1 of a\.en is blank"):
        read_pairs(tmp_path)


def test_misaligned_blank_lines_are_rejected(read_pairs, write_file, tmp_path):
    write_file("a.gloss", "A\n\nB\nC\n")
    write_file("a.en", "a\nb\nc\n\n")
    with pytest.raises(GigrError, match=r"blank at different lines \(2 and 4\)"):
        read_pairs(tmp_path)


def test_two_text_files_require_text_field(read_pairs, write_file, tmp_path):
    for name, content in (("a.gloss", GLOSSES), ("a.en", TEXTS), ("a.de", "eins\nzwei\n")):
        write_file(name, content)
    with pytest.raises(GigrError, match=r"'a\.de', 'a\.en'.*--text-field"):
        read_pairs(tmp_path)
    assert read_pairs(tmp_path, text_field="en") == PAIRS


def test_single_parallel_file_is_rejected(read_pairs, write_file, tmp_path):
    with pytest.raises(GigrError, match="only one side"):
        read_pairs(write_file("a.gloss", GLOSSES))
    write_file("a.ids", "1\n2\n")
    with pytest.raises(GigrError, match="found no file for the text"):
        read_pairs(tmp_path)


@pytest.mark.parametrize("layout", ["{}.csv", "My-2014.{}.corpus.csv", "{}/data.csv", "{}.txt"])
def test_file_or_directory_names_define_splits(write_file, tmp_path, layout):
    for split in ("train", "valid", "test"):
        write_file(layout.format(split), build_csv(split))
    splits = load_corpus(tmp_path).splits.values()
    assert [split.texts for split in splits] == [["train"], ["valid"], ["test"]]


def test_base_training_file_is_preferred_to_variants(write_file, tmp_path, caplog):
    for name in ("train", "train-complex", "dev", "test"):
        write_file(f"{name}.csv", build_csv(name))
    corpus = load_corpus(tmp_path)
    assert (corpus.name, corpus.train.texts) == (tmp_path.name, ["train"])
    assert "skipped 'train-complex.csv', in favour of train.csv" in caplog.text


def test_shards_are_concatenated(read_pairs, write_file, tmp_path):
    write_file("train-0-of-2.csv", build_csv("a"))
    write_file("train-1-of-2.csv", build_csv("b"))
    assert read_pairs(tmp_path) == [("A", "a"), ("B", "b")]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ((), "contains no corpus files"),
        (("old.csv", "new.csv"), "candidate corpus files: 'new.csv', 'old.csv'"),
        (("all.csv", "test.csv"), "none named train"),
        (("dev.csv", "test.csv"), "no training pairs"),
    ],
)
def test_ambiguous_or_empty_directory_is_rejected(write_file, tmp_path, files, message):
    for name in files:
        write_file(name, build_csv("a"))
    with pytest.raises(GigrError, match=message):
        load_corpus(tmp_path)


def test_missing_path_error_lists_named_corpora():
    with pytest.raises(GigrError, match=r"phoenix: no such file.*phoenix14t"):
        load_corpus("phoenix")


@pytest.mark.parametrize("shards", [["0-of-2"], ["0-of-3", "2-of-3"], ["0-of-2", "0-of-1"]])
def test_incomplete_shard_set_is_rejected(read_pairs, write_file, tmp_path, shards):
    for shard in shards:
        write_file(f"train-{shard}.csv", build_csv("a"))
    with pytest.raises(GigrError, match="not a complete set"):
        read_pairs(tmp_path)


@pytest.mark.parametrize("name", ["test.xls", "test.jsonl.xz", "test_set/a.csv"])
def test_unsupported_split_file_logs_warning(read_pairs, write_file, tmp_path, caplog, name):
    write_file("train.csv", build_csv("a"))
    write_file(name, build_csv("b"))
    assert read_pairs(tmp_path) == [("A", "a")]
    assert f"skipped {name.partition('/')[0]!r}" in caplog.text


def test_citation_file_is_ignored_but_similar_name_is_read(read_pairs, write_file, tmp_path):
    write_file("CITATION.cff", "title: a")
    write_file("citation-forms.csv", build_csv("a"))
    assert read_pairs(tmp_path) == [("A", "a")]


def test_carriage_return_within_line_preserves_alignment(read_pairs, write_file, tmp_path):
    write_file("a.gloss", GLOSSES.replace("IX-1P ", "IX-1P\r"))
    write_file("a.en", TEXTS.replace("cat ", "cat\r"))
    assert read_pairs(tmp_path) == PAIRS


@pytest.mark.parametrize("ids", [("0001\t", "0002\t"), ("one\t", "two\t"), ("utt_1 ", "utt_2 ")])
def test_shared_id_prefixes_are_removed_and_must_match(read_pairs, write_file, tmp_path, ids):
    for name, side in (("a.gloss", 0), ("a.en", 1)):
        lines = [f"{prefix}{pair[side]}\n" for prefix, pair in zip(ids, PAIRS, strict=True)]
        write_file(name, "".join(lines))
    assert read_pairs(tmp_path) == PAIRS
    write_file("a.en", "".join(reversed(lines)))
    with pytest.raises(GigrError, match="line 1: the lines start with ids"):
        read_pairs(tmp_path)


def test_swapped_parallel_files_require_field_options(read_pairs, write_file, tmp_path):
    write_file("a.gloss", TEXTS)
    write_file("a.en", GLOSSES)
    with pytest.raises(GigrError, match="look swapped"):
        read_pairs(tmp_path)
    assert read_pairs(tmp_path, gloss_field="en", text_field="gloss") == PAIRS


def test_field_options_select_file_variants(write_file, tmp_path):
    for split in ("train", "dev", "test"):
        for variant in ("", "_stem", "_train" * (split == "dev")):
            write_file(f"{split}/glosses{variant}_{split}.txt", f"{split}{variant}".upper())
            write_file(f"{split}/german{variant}_{split}.txt", f"{split}{variant}")
    splits = load_corpus(tmp_path, ReadOptions("glosses", "german")).splits
    assert all(
        (split.glosses, split.texts) == ([name.upper()], [name]) for name, split in splits.items()
    )


def test_each_text_file_yields_separate_pairs(read_pairs, write_file, tmp_path):
    for name, content in (("a.gloss", "A"), ("a.ref0", "one"), ("a.ref1", "two")):
        write_file(name, content)
    assert read_pairs(tmp_path, text_field=("ref0", "ref1")) == [("A", "one"), ("A", "two")]


def test_gzipped_files_are_decompressed(read_pairs, tmp_path):
    files = {"train.gloss": GLOSSES, "train.en": TEXTS, "test.csv": build_csv("a")}
    files["dev.jsonl"] = '{"gloss": "B", "text": "b"}'
    for name, content in files.items():
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress(content.encode()))
    assert read_pairs(tmp_path) == [*PAIRS, ("B", "b"), ("A", "a")]
    assert read_pairs(tmp_path / "train.en.gz") == PAIRS


@pytest.mark.parametrize(
    ("name", "is_gzipped"), [("train.pkl", False), ("train.pkl.gz", True), ("pami0.train", True)]
)
def test_pickle_is_rejected_without_loading(read_pairs, tmp_path, name, is_gzipped):
    content = pickle.dumps(PAIRS)
    (tmp_path / name).write_bytes(gzip.compress(content) if is_gzipped else content)
    for path in (tmp_path, tmp_path / name):
        with pytest.raises(GigrError, match=r"is a Python pickle.* convert it: .*to_csv"):
            read_pairs(path)


def test_subtitle_file_is_rejected(read_pairs, write_file):
    with pytest.raises(GigrError, match="contains subtitles"):
        read_pairs(write_file("signs.srt", "1\n00:00:00,100 --> 00:00:00,800\nBOAT\n"))
