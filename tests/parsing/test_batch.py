"""`GlossBatch` with threads, processes, pickle, Arrow and vocabularies."""

import gc
import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest

from gigr.errors import GigrError
from gigr.parsing import GlossBatch, Vocabulary, load_scheme, parse_batch

LINES = ["IX-2P-WAKE-UP  NOW", "", " NOW neg-SCHÖN", "IX-1P-GIVE-3P"]


@pytest.mark.parametrize("threads", [2, 3, 8, None, 10**6])
def test_result_is_independent_of_thread_count(assert_batches_equal, large_corpus_lines, threads):
    assert_batches_equal(
        parse_batch(large_corpus_lines, threads=threads), parse_batch(large_corpus_lines, threads=1)
    )


def test_concatenated_shards_from_python_threads_equal_single_batch(
    assert_batches_equal, large_corpus_lines
):
    with ThreadPoolExecutor(4) as pool:
        shards = pool.map(
            parse_batch,
            [large_corpus_lines[start : start + 999] for start in range(0, 15_000, 999)],
        )
    assert_batches_equal(GlossBatch.concat(shards), parse_batch(large_corpus_lines))


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_child_can_parse_with_threads(assert_batches_equal, large_corpus_lines):
    expected = parse_batch(large_corpus_lines, threads=2)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_batches_equal(
            pool.apply_async(parse_batch, (large_corpus_lines, "generic", 2)).get(60), expected
        )


def test_arrays_are_views_that_outlive_their_batch():
    batch = parse_batch(LINES)
    arrays = [batch.sentence_ptr, batch.gloss_type, batch.node_form, batch.edge_relation]
    copies = [array.copy() for array in arrays]
    del batch
    gc.collect()
    parse_batch(["OTHER TEXT"] * 4)
    for array, copy in zip(arrays, copies, strict=True):
        assert array.flags.c_contiguous and not array.flags.owndata
        assert np.array_equal(array, copy)


@pytest.mark.parametrize("vocab", [None, Vocabulary(LINES[:1])])
def test_arrays_are_read_only(vocab):
    parsed = parse_batch(LINES, vocab=vocab)
    for batch in (parsed, parsed.types, parsed[1:], pickle.loads(pickle.dumps(parsed))):
        for name in [*GlossBatch.__annotations__, "node_rule", "node_span"]:
            with pytest.raises(ValueError, match="read-only"):
                getattr(batch, name)[0] += 4
        with pytest.raises(ValueError, match="WRITEABLE"):
            batch.sentence_ptr.flags.writeable = True


@pytest.mark.filterwarnings("error")
def test_torch_accepts_arrays_by_copy_and_by_dlpack():
    torch = pytest.importorskip("torch")
    forms = parse_batch(LINES).node_form
    assert torch.tensor(forms, dtype=torch.long).tolist() == forms.tolist()
    if np.lib.NumpyVersion(np.__version__) >= "2.1.0":
        assert torch.from_dlpack(forms).data_ptr() == forms.ctypes.data


def test_pickle_preserves_scheme_and_vocabulary(assert_batches_equal):
    scheme = load_scheme("generic").without(["aspect"])
    batch = parse_batch(LINES, scheme, vocab=Vocabulary(LINES[:1], scheme))
    assert_batches_equal(pickle.loads(pickle.dumps(batch)), batch)


def test_indexing_selects_sentences_and_rejects_invalid_indices():
    batch = parse_batch(LINES)
    assert [graph.gloss for graph in batch[np.int64(-2)]] == ["NOW", "neg-SCHÖN"]
    assert batch.take([True, False, False, True]) == batch[:1] + batch[3:] != batch
    for index_out_of_range in (
        lambda: batch[4],
        lambda: batch.take([-5]),
        lambda: batch[:0].take([0]),
    ):
        with pytest.raises(IndexError, match="out of range"):
            index_out_of_range()
    for indices in ([0.5], [True], [[0]]):
        with pytest.raises(TypeError, match="list of integers"):
            batch.take(indices)


def test_concat_rejects_different_scheme_or_vocabulary():
    for incompatible_batch in (
        parse_batch(LINES, "paper"),
        parse_batch(LINES, vocab=Vocabulary(LINES)),
    ):
        with pytest.raises(GigrError, match="share a scheme and a vocabulary"):
            parse_batch(LINES) + incompatible_batch


def test_arrow_table_contains_graphs_and_supports_concatenation():
    batch = parse_batch(LINES)
    table = batch.to_arrow()
    table.validate(full=True)
    expected = [
        [{**graph.to_dict(), "edges": [edge._asdict() for edge in graph.edges]} for graph in row]
        for row in batch
    ]
    assert table["glosses"].to_pylist() == pl.DataFrame(batch)["glosses"].to_list() == expected
    assert pa.concat_tables(pa.table(shard) for shard in (batch[:2], batch[:0], batch[2:])) == table


def test_vocabulary_ids_are_consistent_across_shards(large_corpus_lines):
    shards = [large_corpus_lines[:500], large_corpus_lines[500:1000]]
    first_vocab, second_vocab = map(Vocabulary, shards)
    vocab = second_vocab.merge(first_vocab)
    assert (
        vocab
        == first_vocab.merge(second_vocab)
        == Vocabulary(large_corpus_lines[:1000])
        != first_vocab
    )
    full_batch = parse_batch(large_corpus_lines[:1000], vocab=vocab)
    batch_without_vocab = parse_batch(large_corpus_lines[:1000])
    for id_field, string_field in [("node_form", "forms"), ("gloss_type", "glosses")]:
        shard_ids = [getattr(parse_batch(shard, vocab=vocab), id_field) for shard in shards]
        assert np.array_equal(np.concatenate(shard_ids), getattr(full_batch, id_field))
        actual, expected = (
            np.array(getattr(batch, string_field))[getattr(batch, id_field)]
            for batch in (full_batch, batch_without_vocab)
        )
        assert np.array_equal(actual, expected)
    assert np.array_equal(
        full_batch.types.take(full_batch.gloss_type).node_role, full_batch.node_role
    )
    assert np.array_equal(full_batch[500:].node_form, parse_batch(shards[1], vocab=vocab).node_form)


def test_unknown_gloss_gets_id_zero_and_keeps_its_text():
    batch = parse_batch(["NOW IX-NEW"], vocab=Vocabulary(LINES))
    assert [batch.glosses[type_id] for type_id in batch.gloss_type] == ["NOW", "<unk>"]
    assert [batch.forms[form_id] for form_id in batch.node_form] == ["NOW", "IX", "<unk>"]
    assert batch[0][1].gloss == "IX-NEW"
    exported = batch.to_arrow()["glosses"][0][1].as_py()
    assert (exported["gloss"], exported["type"]) == ("IX-NEW", 0)
    assert [node["form"] for node in exported["nodes"]] == batch.node_form[1:].tolist()


def test_vocabulary_round_trips_and_rejects_invalid_files(tmp_path):
    path, vocab = tmp_path / "vocab.json", Vocabulary(['5"oh no" SCHÖN 5"a'], "asllrp")
    vocab.save(path)
    assert Vocabulary.load(path) == vocab
    assert vocab.glosses == ["<unk>", '5"a', '5"oh no"', "SCHÖN"]
    document = json.loads(path.read_bytes())
    for text in ("[]", "{", json.dumps({**document, "glosses": document["glosses"][::-1]})):
        path.write_text(text)
        with pytest.raises(GigrError, match=r"vocab\.json: not a saved vocabulary"):
            Vocabulary.load(path)


def test_stored_vocabulary_preserves_scheme_and_ids():
    vocab = Vocabulary.load(Path(__file__).parents[1] / "stored" / "vocabulary-format-1.json")
    batch = parse_batch(["NOT KEIN-REGEN BONITO(+) NEW"], vocab=vocab)
    assert batch.gloss_type.tolist() == [4, 3, 1, 0]
    assert batch.node_form.tolist() == [7, 5, 6, 1, 2, 0]
    assert not batch.node_role.any()
    assert vocab.merge(Vocabulary(["NEW"], vocab.scheme)).glosses[4] == "NEW"


def test_vocabulary_rejects_different_scheme():
    vocab = Vocabulary(LINES, "paper")
    assert parse_batch(LINES, vocab=vocab).scheme == load_scheme("paper")
    with pytest.raises(GigrError, match=r"scheme=vocab\.scheme"):
        parse_batch(LINES, "generic", vocab=vocab)
    with pytest.raises(GigrError, match="share a scheme"):
        vocab.merge(Vocabulary(LINES))
