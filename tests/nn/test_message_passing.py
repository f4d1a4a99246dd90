"""Compares PyTorch message passing with a naive per-node implementation of its equations."""

import pytest
import torch
from support.graphs import CASES, GraphTestCase
from torch.nn.functional import gelu

from gigr.nn.graph_encoder import GraphEncoder


def encode_naively(encoder, h0, glosses, pooling):
    vectors = []
    node_counts = [node_count for node_count, _ in glosses]
    for h, (node_count, edges) in zip(h0.split(node_counts), glosses, strict=True):
        for layer in encoder.rounds:
            self_weight, *relation_weights = layer.weight
            states = []
            for node in range(node_count):
                message = sum(
                    h[source] @ relation_weights[relation]
                    for source, target, relation in edges
                    if target == node
                )
                states.append(h[node] + gelu(h[node] @ self_weight + message + layer.bias))
            h = torch.stack(states)
        vectors.append(h.mean(0) if pooling == "mean" else (h @ encoder.score).softmax(0) @ h)
    return torch.stack(vectors)


@pytest.mark.parametrize(("rounds", "pooling"), [(1, "attention"), (3, "attention"), (2, "mean")])
@pytest.mark.parametrize("case_name", CASES)
def test_output_and_gradients_match_naive_implementation(case_name, rounds, pooling):
    case = GraphTestCase(case_name, rounds=rounds, pooling=pooling)
    if case.glosses:
        naive_results = case.run_encoder(
            lambda encoder, h0, _: encode_naively(encoder, h0, case.glosses, pooling)
        )
        case.assert_matches_reference(naive_results, 1e-12)
    else:
        results = case.run_encoder()
        assert results["output"].shape == case.grad_output.shape
        assert not any(result.any() for result in results.values())


def test_encoder_accepts_zero_relations():
    case = GraphTestCase("no edges", relation_count=0)
    naive_results = case.run_encoder(
        lambda encoder, h0, _: encode_naively(encoder, h0, case.glosses, "attention")
    )
    case.assert_matches_reference(naive_results, 1e-12)


@pytest.mark.parametrize("case_name", CASES)
def test_autocast_computes_in_bfloat16_and_returns_float32(case_name):
    case = GraphTestCase(case_name, rounds=2)
    results = case.run_encoder(
        torch.autocast("cpu", torch.bfloat16)(GraphEncoder.__call__), dtype=torch.float32
    )
    assert {result.dtype for result in results.values()} == {torch.float32}
    assert torch.equal(results["output"], results["output"].bfloat16().float())
    case.assert_matches_reference(results, 0.1)


def test_large_scores_do_not_overflow():
    case = GraphTestCase("mixed")
    case.encoder.score.data *= 1000
    case.assert_matches_reference(case.run_encoder(dtype=torch.float32), 1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_multithreaded_results_are_bitwise_deterministic(dtype):
    case = GraphTestCase("random", copies=300)
    thread_count = torch.get_num_threads()
    torch.set_num_threads(4)
    try:
        first, second = case.run_encoder(dtype=dtype), case.run_encoder(dtype=dtype)
    finally:
        torch.set_num_threads(thread_count)
    torch.testing.assert_close(first, second, rtol=0, atol=0)
