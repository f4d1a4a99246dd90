import random
from itertools import combinations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gigr.corpus import ReadOptions, load_corpus, load_folds
from gigr.errors import GigrError

PAIRS = [(f"SIGN-{index}", f"word {index}") for index in range(200)]


def load_split_pairs(data, **options):
    splits = load_corpus(data, ReadOptions(**options)).splits.values()
    return [sorted(zip(split.glosses, split.texts, strict=True)) for split in splits]


def test_split_is_80_10_10_and_independent_of_order_and_seed():
    splits = load_split_pairs(PAIRS)
    assert [len(split) for split in splits] == [160, 20, 20]
    assert load_split_pairs(random.sample(PAIRS, len(PAIRS))) == splits


def test_test_split_is_stable_across_versions():
    """Stored models were scored on this split, so it must not change."""
    assert load_split_pairs(PAIRS[:20])[2] == [("SIGN-3", "word 3"), ("SIGN-8", "word 8")]


def test_pairs_sharing_gloss_line_or_text_are_in_one_split():
    data = (
        PAIRS
        + [(gloss.lower(), f"{text}!") for gloss, text in PAIRS]
        + [(f"{gloss} IX", text) for gloss, text in PAIRS]
    )
    splits = load_split_pairs(data)
    assert [len(split) for split in splits] == [480, 60, 60]
    sentence_ids = [{text.strip("word !") for _, text in split} for split in splits]
    assert not any(first & second for first, second in combinations(sentence_ids, 2))


@given(st.lists(st.tuples(st.sampled_from("ABCDEF"), st.sampled_from("abcdef")), max_size=60))
def test_splits_are_nonempty_and_partition_the_pairs(data):
    if len(set(data)) < 3:
        with pytest.raises(GigrError, match=r"too few|empty"):
            load_corpus(data)
        return
    splits = load_split_pairs(data)
    assert all(splits)
    assert sorted(pair for split in splits for pair in split) == sorted(data)
    assert not any(set(first) & set(second) for first, second in combinations(splits, 2))


def test_predefined_splits_are_preserved_and_missing_split_is_taken_from_train():
    data = [
        {"gloss": gloss, "text": text, "Set": "Test" if gloss < "SIGN-1" else "train"}
        for gloss, text in PAIRS
    ]
    train, dev, test = load_split_pairs(data)
    assert (len(train), len(dev), test) == (179, 20, PAIRS[:1])


@pytest.mark.parametrize("has_shared_pair", [False, True])
def test_split_by_assigns_each_signer_to_one_split(has_shared_pair, caplog):
    data = [
        {"gloss": gloss, "text": f"{index % 7}", "Signer": index % 7}
        for index, (gloss, _) in enumerate(PAIRS)
    ]
    data += [
        {"gloss": "HELLO", "text": "hello", "Signer": signer}
        for signer in range(7)
        if has_shared_pair
    ]
    signers = [
        {text for _, text in split} - {"hello"}
        for split in load_split_pairs(data, split_by="signer")
    ]
    assert [len(split) for split in signers] == [5, 1, 1]
    assert len(set.union(*signers)) == 7
    assert ("splits share them" in caplog.text) == has_shared_pair


def test_split_by_requires_column_with_three_values():
    data = [
        {"gloss": gloss, "text": text, "signer": index % 2}
        for index, (gloss, text) in enumerate(PAIRS)
    ]
    with pytest.raises(GigrError, match="too few values of 'signer'"):
        load_split_pairs(data, split_by="signer")
    with pytest.raises(GigrError, match="--split-by 'video' matches none of the columns"):
        load_split_pairs(data, split_by="video")


@pytest.mark.parametrize("is_connected", [False, True])
def test_folds_are_balanced_and_test_each_pair_once(is_connected, caplog):
    data = PAIRS + PAIRS[:40]
    data += [(gloss, "word 0" if is_connected else f"{text}!") for gloss, text in PAIRS]
    folds = load_folds(data, 4)
    test_splits = [list(zip(fold.test.glosses, fold.test.texts, strict=True)) for fold in folds]
    assert [len(test_pairs) for test_pairs in test_splits] == [110] * 4
    assert sorted(pair for test_pairs in test_splits for pair in test_pairs) == sorted(data)
    for fold, test_pairs in zip(folds, test_splits, strict=True):
        assert (len(fold.train), len(fold.dev)) == (297, 33)
        assert set(test_pairs).isdisjoint(zip(fold.train.glosses, fold.train.texts, strict=True))
        assert set(fold.test.glosses).isdisjoint(fold.train.glosses) != is_connected
    assert ("Folds share some gloss lines" in caplog.text) == is_connected


def test_folds_are_unbalanced_to_prevent_leakage():
    data = [(f"A{index}", "same") for index in range(60)] + [
        (f"B{index // 2}", f"b {index}") for index in range(140)
    ]
    folds = load_folds(data, 5)
    assert max(len(fold.test) for fold in folds) == 60
    assert all(set(fold.test.glosses).isdisjoint(fold.train.glosses) for fold in folds)


def test_split_by_separates_signers_with_identical_sentences():
    data = [
        {"gloss": gloss, "text": text, "signer": signer}
        for signer in range(6)
        for gloss, text in PAIRS[:10]
    ]
    assert [len(split) for split in load_split_pairs(data, split_by="signer")] == [40, 10, 10]
    folds = load_folds(data, 3, ReadOptions(split_by="signer"))
    assert [len(fold.test) for fold in folds] == [20] * 3


def test_folds_merge_predefined_splits_and_group_by_signer():
    data = [
        {
            "gloss": gloss,
            "text": f"{index % 5}",
            "signer": index % 5,
            "split": "test" if index < 9 else "train",
        }
        for index, (gloss, _) in enumerate(PAIRS)
    ]
    folds = load_folds(data, 5, ReadOptions(split_by="signer"))
    assert sorted(fold.test.texts for fold in folds) == [[f"{index}"] * 40 for index in range(5)]
    assert all(set(fold.dev.texts).isdisjoint(fold.train.texts) for fold in folds)
    with pytest.raises(GigrError, match="5 values of 'signer' are too few for 6 folds"):
        load_folds(data, 6, ReadOptions(split_by="signer"))


@pytest.mark.parametrize(
    ("repeat_count", "text_count", "expected"), [(15, 2, 0), (3, 10, 3), (2, 100, 20)]
)
def test_duplicate_texts_are_stratified_across_splits(repeat_count, text_count, expected):
    short_pairs = [
        (f"YES-{text_index}-{index}", f"Yes {text_index}.")
        for text_index in range(text_count)
        for index in range(repeat_count)
    ]
    _, dev, test = load_split_pairs(PAIRS + short_pairs)
    assert [len(set(split) & set(short_pairs)) for split in (dev, test)] == [expected] * 2
    assert len(dev) == len(test) == len(PAIRS + short_pairs) // 10
