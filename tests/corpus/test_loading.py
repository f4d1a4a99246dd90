import pytest

import gigr
from gigr.corpus import clean_glosses, load_corpus


def test_slash_is_detected_as_separator_in_unspaced_lines(write_file):
    rows = [("Chinese Sentences", "Gloss"), ("我饿了", "我/饿"), ("你好", "你/好/"), ("好", "好")]
    corpus = load_corpus(write_file("a.csv", rows))
    glosses = [line for split in corpus.splits.values() for line in split.glosses]
    assert sorted(glosses) == ["你 好", "好", "我 饿"]
    assert clean_glosses("你/饿", corpus.gloss_separator) == "你 饿"
    spaced_corpus = load_corpus(
        [(f"GOOD/THANK-YOU IX-{index}", f"thanks {index}") for index in range(3)]
    )
    assert spaced_corpus.gloss_separator is None
    assert spaced_corpus.train.glosses[0].startswith("GOOD/THANK-YOU")


def read_gloss_lines(read_pairs, lines, **options):
    return [gloss for gloss, _ in read_pairs([(line, "a text") for line in lines], **options)]


@pytest.mark.parametrize(
    ("lines", "separator", "expected"),
    [
        (["A#B#C", "D # E", "F"], None, ["A B C", "D E", "F"]),
        (["#BUS GO", "IX #BUS", "A#B"], None, None),
        (["#BUS", "#JOB"], None, None),
        (["A/B", "C/D"], " ", None),
        (["A; B", "C", "D"], ";", ["A B", "C", "D"]),
        (["ON 1/2/2024 GO", "A"], None, None),
    ],
)
def test_gloss_separator_is_detected_or_explicit(read_pairs, lines, separator, expected):
    assert read_gloss_lines(read_pairs, lines, gloss_separator=separator) == (expected or lines)


def test_frame_numbers_are_removed_and_logged(read_pairs, caplog):
    lines = ["BOAT1A/57/86 GOOD/WELL/90/99", "$NUM:2/0.5/1.5"]
    assert read_gloss_lines(read_pairs, lines) == ["BOAT1A GOOD/WELL", "$NUM:2"]
    assert "frame numbers after each gloss, as in 'BOAT1A/57/86'" in caplog.text


def test_fit_accepts_a_loaded_corpus(pairs, tiny_settings, tmp_path):
    corpus = load_corpus(pairs)
    translator = gigr.fit(corpus, out=tmp_path, **tiny_settings)
    assert translator.facts.digests["train"] == corpus.train.compute_digest()
    with pytest.raises(gigr.GigrError, match="is a loaded corpus"):
        gigr.fit(corpus, split_by="signer")
