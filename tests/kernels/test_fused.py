"""Compares the Triton kernels with the PyTorch reference, on CUDA or under Triton's interpreter.

Triton selects the interpreter at import time, so test_interpreter.py reruns this file in a
subprocess.
"""

import os

import pytest
import torch
from support.graphs import CASES, GraphTestCase

from gigr.nn.graph_encoder import GraphEncoder

fused = pytest.importorskip("gigr.kernels.fused", reason="Triton exists on Linux only")

IS_INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if IS_INTERPRETED else "cuda"
pytestmark = [] if IS_INTERPRETED else [pytest.mark.gpu]

TOLERANCES = {torch.float32: 2e-5, torch.float16: 1e-2, torch.bfloat16: 1e-1}


@pytest.fixture(params=TOLERANCES, ids=str)
def dtype(request):
    lacks_bfloat16 = not IS_INTERPRETED and torch.cuda.get_device_capability() < (8, 0)
    if lacks_bfloat16 and request.param == torch.bfloat16:
        pytest.skip("this GPU has no bfloat16")
    return request.param


def create_nan_tensor(*arguments, new_empty=torch.Tensor.new_empty, **options):
    tensor = new_empty(*arguments, **options)
    return tensor.fill_(torch.nan) if tensor.is_floating_point() else tensor


def run_triton(case, forward=None, dtype=torch.float32):
    """Run `case` through the Triton kernels, with uninitialized memory filled with NaN."""
    with pytest.MonkeyPatch.context() as patch:
        if forward is None:
            patch.setattr(torch.Tensor, "new_empty", create_nan_tensor)
        return case.run_encoder(forward, DEVICE, dtype, "triton")


@pytest.mark.parametrize("case_name", CASES)
def test_output_and_gradients_match_reference(case_name):
    case = GraphTestCase(case_name, rounds=2)  # Only the second round pools.
    case.assert_matches_reference(run_triton(case), 2e-5)


@pytest.mark.parametrize("case_name", ["empty batch", "odd width", "random"])
def test_results_match_reference_in_each_dtype(case_name, dtype):
    case = GraphTestCase(case_name)
    results = run_triton(case, dtype=dtype)
    assert {result.dtype for result in results.values()} == {dtype}
    case.assert_matches_reference(results, TOLERANCES[dtype])


def test_mean_pooling_matches_reference():
    case = GraphTestCase("mixed", pooling="mean")
    case.assert_matches_reference(run_triton(case), 2e-5)


def test_gelu_has_float32_precision_in_both_tails():
    case = GraphTestCase("wide")
    case.encoder.rounds[0].weight.data *= 0
    case.encoder.rounds[0].bias.data = torch.linspace(-9, 9, 520).double()
    case.assert_matches_reference(run_triton(case), 2e-6)


def test_encoder_uses_fused_autograd_function():
    def forward(encoder, h0, graphs):
        output = encoder(h0, graphs)
        assert "FusedRound" in output.grad_fn.name()
        return output

    case = GraphTestCase("mixed")
    case.assert_matches_reference(run_triton(case, forward), 2e-5)


def test_kernels_accept_zero_relations():
    case = GraphTestCase("no edges", relation_count=0)
    case.assert_matches_reference(run_triton(case), 2e-5)


def test_large_scores_do_not_overflow():
    case = GraphTestCase("mixed")
    case.encoder.score.data *= 1000
    case.assert_matches_reference(run_triton(case), 1e-3)


def test_backward_program_processes_multiple_glosses(monkeypatch):
    monkeypatch.setattr(fused, "MAX_BACKWARD_PROGRAMS", 3)
    case = GraphTestCase("random")
    case.assert_matches_reference(run_triton(case), 2e-5)


def test_autocast_computes_in_float16():
    case = GraphTestCase("mixed", rounds=2)
    results = run_triton(case, torch.autocast(DEVICE, torch.float16)(GraphEncoder.__call__))
    assert torch.equal(results["output"], results["output"].half().float())
    case.assert_matches_reference(results, 2e-2)


def test_kernels_accept_strided_inputs_and_gradients():
    def to_column_major(matrix):
        return matrix.mT.contiguous().mT

    def forward(encoder, h0, graphs):
        (layer,) = encoder.rounds
        bias, score = torch.stack([layer.bias, encoder.score], 1).unbind(1)
        return fused.propagate_messages(
            to_column_major(h0), to_column_major(layer.weight), bias, score, graphs
        )

    case = GraphTestCase("odd width")
    case.grad_output = to_column_major(case.grad_output)
    case.assert_matches_reference(run_triton(case, forward), 2e-5)


@pytest.mark.gpu
def test_results_are_bitwise_deterministic(dtype):
    case = GraphTestCase("random", copies=3000)
    torch.testing.assert_close(
        run_triton(case, dtype=dtype), run_triton(case, dtype=dtype), rtol=0, atol=0
    )


def test_torch_compile_does_not_recompile_for_new_batch_size():
    backend = "aot_eager" if IS_INTERPRETED else "inductor"
    forward = torch.compile(
        lambda encoder, h0, graphs: encoder(h0, graphs),
        backend=backend,
        fullgraph=True,
        dynamic=True,
    )
    for copies in (2, 3):
        case = GraphTestCase("odd width", rounds=2, copies=copies)
        with torch._dynamo.config.patch(error_on_recompile=copies == 3):
            case.assert_matches_reference(run_triton(case, forward), 1e-4)


@pytest.mark.parametrize("pools", [True, False])
def test_registered_operators_pass_opcheck(pools):
    case = GraphTestCase("odd width")
    encoder = case.encoder.to(DEVICE, torch.float32).requires_grad_(False)
    graphs = case.build_graphs(DEVICE)
    h = case.h0.to(DEVICE, torch.float32)
    weights = (*encoder.rounds.parameters(), encoder.score if pools else None)
    indices = [
        graphs.gloss_ptr,
        graphs.incoming_ptr,
        graphs.incoming,
        graphs.outgoing_ptr,
        graphs.outgoing,
    ]
    arguments = (h, h[graphs.sender], *weights, indices, graphs.message_counts)
    torch.library.opcheck(fused.forward_operator, arguments)
    results = fused.forward_operator(*arguments)
    torch.library.opcheck(fused.backward_operator, (results[0].clone(), *results, *arguments))


def test_mismatched_node_count_is_rejected():
    case = GraphTestCase("mixed")
    with pytest.raises(ValueError, match="do not match graphs of 13 nodes"):
        run_triton(case, lambda encoder, h0, graphs: encoder(h0[1:], graphs))


@pytest.mark.gpu
def test_backward_handles_more_glosses_than_programs():
    case = GraphTestCase("random", copies=3000)
    case.assert_matches_reference(run_triton(case), 1e-4)


@pytest.mark.gpu
def test_forward_and_backward_do_not_synchronize():
    case = GraphTestCase("mixed", rounds=2)
    encoder, graphs = case.encoder.to("cuda", torch.float32), case.build_graphs("cuda")
    h0, encoder.kernel = case.h0.to("cuda", torch.float32).requires_grad_(), "triton"
    torch.cuda.set_sync_debug_mode("error")
    try:
        encoder(h0, graphs).sum().backward()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert h0.grad.isfinite().all()
