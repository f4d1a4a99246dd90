"""Source encoding: positions per gloss, subword tokens and ragged rows."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.decoding import encode_source

from gigr.parsing.ragged import Ragged
from gigr.serialization.subwords import UNK, SubwordTokenizer

ENCODER_SETTINGS = [
    {"encoder": encoder, "whole_forms": whole_forms}
    for encoder in ("gigr", "lgse", "rbgd")
    for whole_forms in (False, True)
]
TOKENIZER = SubwordTokenizer.train(
    [(letter, f"the cat sat on the mat, <s> </s> 1984. {letter}") for letter in "abc"], 100
)


def to_lists(ragged):
    return [row.tolist() for row in np.split(ragged.values, np.cumsum(ragged.lengths)[:-1])]


@pytest.mark.parametrize(
    ("overrides", "expected_lengths"),
    [
        ({"encoder": "gigr"}, [1, 2, 2, 1]),
        ({"encoder": "rbgd"}, [2, 2, 2, 2]),
        ({"encoder": "lgse"}, [3, 3, 2, 3]),
        ({"encoder": "gigr", "whole_forms": True}, [1, 1, 1, 1]),
        ({"encoder": "rbgd", "whole_forms": True}, [2, 2, 1, 2]),
        ({"encoder": "lgse", "whole_forms": True}, [1, 1, 1, 1]),
    ],
)
def test_position_count_per_gloss_depends_on_encoder(network_factory, overrides, expected_lengths):
    network = network_factory(subwords=500, **overrides)
    _, lengths = encode_source(network, ["NOT-SEE", "TEA+MILK", "TEAQ", "IX-NOT"])
    assert lengths.tolist() == expected_lengths


@pytest.mark.parametrize("overrides", ENCODER_SETTINGS)
def test_source_vectors_are_independent_of_case_and_batch(network_factory, overrides):
    network, lines = (
        network_factory(**overrides),
        ["IX-1P NOT-SEE TEA", "ZOË Z+O+E", "TEA TEA - ++"],
    )
    unbatched_vectors = [encode_source(network, [line.lower()])[0] for line in lines]
    torch.testing.assert_close(encode_source(network, lines)[0], torch.cat(unbatched_vectors))


def test_node_position_embeddings_distinguish_component_order(network_factory):
    def is_order_invariant(network):
        return torch.allclose(*encode_source(network, ["SEE-1P-3P", "SEE-3P-1P"])[0], atol=1e-5)

    assert is_order_invariant(network_factory(whole_forms=True, places=False))
    assert not is_order_invariant(network_factory(whole_forms=True))


def test_special_token_string_is_encoded_as_text():
    (tokens,) = to_lists(TOKENIZER.encode(["the </s> 4891"]))
    assert min(tokens) > UNK
    assert TOKENIZER.decode(tokens) == "the </s> 4891"


@given(st.integers(0, 1000), st.floats(0, 1))
def test_bpe_dropout_preserves_text_and_splits_masked_tokens(seed, rate):
    texts = ["the cat sat", "on", "the mat, the mat."]
    dropout_mask = np.random.default_rng(seed).random(len(TOKENIZER)) < rate
    token_ids = TOKENIZER.apply_bpe_dropout(TOKENIZER.encode(texts), dropout_mask)
    assert [TOKENIZER.decode(row) for row in to_lists(token_ids)] == texts
    masked_ids = [token_id for token_id in token_ids.values if dropout_mask[token_id]]
    assert all(len(TOKENIZER.tokenizer.id_to_token(token_id)) == 1 for token_id in masked_ids)


@given(st.lists(st.lists(st.integers(0, 9)), min_size=1))
def test_ragged_operations_match_list_operations(lists):
    ragged, reversed_indices = Ragged.from_rows(lists), np.arange(len(lists))[::-1]
    assert to_lists(ragged.take(reversed_indices)) == lists[::-1]
    assert to_lists(ragged.wrap_rows([11], [12, 13])) == [[11, *row, 12, 13] for row in lists]
