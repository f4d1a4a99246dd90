"""The built-in Transformer: equivalence to M2M100, packing, cached decoding and dropout."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from support.decoding import assert_cached_equals_uncached, compute_logits, encode_source
from support.m2m100 import convert_to_m2m100, pad_rows

from gigr.nn.cuda_graphs import to_device
from gigr.nn.layers import Dropout
from gigr.nn.packing import assign_rows, collate_pairs
from gigr.serialization.subwords import EOS


@pytest.fixture
def examples(pairs):
    """Pairs of varied lengths, which fill more than one packed row and one chunk of the loss."""
    return [
        (" ".join([glosses] * (1 + index % 3)), " ".join([text] * (1 + index % 4)))
        for index, (glosses, text) in enumerate(pairs[:24])
    ]


def encode_examples(network, examples):
    """Return the source vectors, source lengths and target token ids of `examples`."""
    glosses, texts = zip(*examples, strict=True)
    return *encode_source(network, glosses), network.spec.subwords.encode(texts)


def compute_loss(network, vectors, lengths, texts, *options):
    batch = to_device(vectors.device, collate_pairs(network.spec, lengths, texts))
    return network.backbone.compute_loss(vectors, batch, *options)


@pytest.mark.parametrize("training", [False, True])
def test_logits_and_loss_match_m2m100(network_factory, examples, training):
    network = network_factory(dropout=0).train(training)
    *source, texts = encode_examples(network, examples)
    targets = texts.wrap_rows([], [EOS])
    (vectors, mask), (labels, label_mask) = pad_rows(source, 0), pad_rows(targets, -100)
    output = convert_to_m2m100(network)(inputs_embeds=vectors, attention_mask=mask, labels=labels)
    expected_logits = output.logits[label_mask]

    logits = compute_logits(network, *source, texts)
    torch.testing.assert_close(logits, expected_logits, atol=1e-4, rtol=1e-4)
    expected_loss = F.cross_entropy(
        expected_logits, labels[label_mask], label_smoothing=0.1, reduction="sum"
    )
    torch.testing.assert_close(compute_loss(network, *source, texts, 0.1), expected_loss)


def test_packed_loss_and_gradients_equal_unpacked(network_factory, examples):
    network = network_factory(dropout=0).train()
    weights = list(network.parameters())
    *source, targets = encode_examples(network, examples)
    assert assign_rows(targets.lengths + 1).max() < len(examples) / 2

    packed_loss = compute_loss(network, *source, targets, 0.1)
    unpacked_loss = sum(
        compute_loss(network, *encode_examples(network, [pair]), 0.1) for pair in examples
    )
    torch.testing.assert_close(packed_loss, unpacked_loss)
    gradients = [torch.autograd.grad(loss, weights) for loss in (packed_loss, unpacked_loss)]
    torch.testing.assert_close(*gradients, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_cached_decoding_equals_uncached(network_factory, device):
    assert_cached_equals_uncached(network_factory().move_to_device(torch.device(device)))


@pytest.mark.gpu
def test_decoding_is_correct_after_cuda_graphs_are_released(network_factory):
    network, other = (network_factory().move_to_device(torch.device("cuda")) for _ in range(2))
    assert_cached_equals_uncached(network)
    for beam_size in range(1, 7):
        assert_cached_equals_uncached(other, beam_size)
    assert_cached_equals_uncached(network)


def test_r_drop_adds_symmetric_kl_divergence_of_two_passes(network_factory, examples):
    network = network_factory(dropout=0.3).train()
    *source, texts = encode_examples(network, examples)
    targets = texts.wrap_rows([], [EOS])
    torch.manual_seed(1)
    log_p, log_q = (compute_logits(network, *source, texts).log_softmax(-1) for _ in range(2))
    divergence = sum(
        F.kl_div(*arguments, log_target=True, reduction="sum")
        for arguments in ((log_p, log_q), (log_q, log_p))
    )
    total_nll = F.nll_loss(log_p + log_q, torch.from_numpy(targets.values), reduction="sum")
    torch.manual_seed(1)
    loss = compute_loss(network, *source, texts, 0, 2)
    torch.testing.assert_close(loss, total_nll / 2 + divergence)


def test_dropout_zeroes_expected_fraction_and_preserves_mean():
    torch.manual_seed(0)
    output = Dropout(0.15)(torch.ones(333, 999))
    assert (output == 0).float().mean() == pytest.approx(0.15, abs=0.003)
    assert output.mean() == pytest.approx(1, abs=0.004)


def test_assign_rows_balances_row_lengths():
    lengths = np.random.default_rng(0).integers(3, 40, 200)
    row_lengths = np.bincount(assign_rows(lengths), lengths)
    assert row_lengths.max() * len(row_lengths) < 1.1 * lengths.sum()
