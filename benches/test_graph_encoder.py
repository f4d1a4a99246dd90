"""The graph encoder compared with PyTorch Geometric, and with eager and compiled PyTorch.

All implementations get the same graphs, weights and dtype, and their outputs are checked for
agreement before timing. A GPU uses the paper's width in half precision; a CPU uses the width of
the preset `quick` in float32.
"""

import random
from functools import cache, partial
from statistics import median
from timeit import repeat

import pytest
import torch
from clock import read_clock
from torch.nn.functional import gelu

from gigr.nn import message_passing
from gigr.nn.cuda_graphs import CudaGraphRunner, to_device
from gigr.nn.devices import choose_kernel
from gigr.nn.graph_encoder import GraphEncoder
from gigr.nn.graphs import GraphBatch
from gigr.parsing import parse_batch

BATCH_SIZE = 128  # Approximately the batch size of the preset `quick`.
LARGE_GLOSS_COUNT = 65_536
GLOSS_DISTRIBUTIONS = {
    "mixed": {"HOUSE": 60, "DESC-GOOD": 15, "IX-1P": 10, "NOT-WAKE-UP": 10, "A+L+I+C+E": 5},
    "four-part": {"IX-2P-WAKE-UP": 1, "NOT-TEACH+AGENT-LOC": 1},
}
GEOMETRIC, EAGER, COMPILED = "PyTorch Geometric", "gigr in PyTorch", "torch.compile"

parametrize_passes = pytest.mark.parametrize("backward", [False, True], ids=["forward", "backward"])
parametrize_implementations = pytest.mark.parametrize(
    "implementation",
    [
        "gigr",
        f"{GEOMETRIC}, pooling by index",
        f"{GEOMETRIC}, pooling by pointer",
        COMPILED,
        pytest.param(EAGER, marks=pytest.mark.gpu),  # On a CPU, this is identical to "gigr".
    ],
)


@parametrize_implementations
@parametrize_passes
def test_training_batch_time(
    run_benchmark, require_package, device, corpus, backward, implementation
):
    case, workload = build_training_case(corpus, device, backward)
    targets = {GEOMETRIC: 5 if device.type == "cuda" else 2}
    runner = case.build_verified_runner(implementation, require_package)
    run_benchmark(
        workload,
        implementation,
        case.wrap_in_cuda_graph(runner) if implementation == "gigr" else runner,
        15,
        20,
        targets=targets,
    )


@pytest.mark.gpu
@parametrize_passes
def test_training_batch_time_without_cuda_graph(
    run_benchmark, require_package, device, corpus, backward
):
    """The code path of multi-process training and of pretrained backbones."""
    case, workload = build_training_case(corpus, device, backward)
    run_benchmark(
        workload,
        "gigr without a CUDA graph",
        case.build_verified_runner("gigr", require_package),
        15,
        20,
    )


def build_training_case(corpus, device, backward):
    """Return an `EncoderCase` for one training batch of `corpus`, and its workload name."""
    lines = random.Random(0).sample(corpus.train.glosses, BATCH_SIZE)
    case = EncoderCase(parse_batch(lines).types, device, backward)
    return case, f"{case}, a batch of {corpus.name} ({case.graphs.gloss_count} distinct glosses)"


@parametrize_implementations
@parametrize_passes
@pytest.mark.parametrize("distribution", GLOSS_DISTRIBUTIONS)
def test_large_input_time(
    run_benchmark, require_package, device, distribution, backward, implementation
):
    case = EncoderCase(build_large_batch(distribution), device, backward)
    on_gpu = device.type == "cuda"
    targets = {GEOMETRIC: 2, COMPILED: 1.3 if on_gpu else None}
    timing_options = (
        {"rounds": 15, "iterations": 10} if on_gpu else {"rounds": 3, "warmup_rounds": 0}
    )
    runner = case.build_verified_runner(implementation, require_package)
    run_benchmark(
        f"{case}, {LARGE_GLOSS_COUNT:,} {distribution} glosses",
        implementation,
        runner,
        **timing_options,
        targets=targets,
    )


@pytest.mark.gpu
@parametrize_passes
@pytest.mark.parametrize("distribution", GLOSS_DISTRIBUTIONS)
def test_kernel_memory_bandwidth(
    run_benchmark, results_table, device, distribution, backward, monkeypatch
):
    """Times the fused kernel alone, with a layer's arguments. It must transfer each row once."""
    from gigr.kernels import fused

    case = EncoderCase(build_large_batch(distribution), device, True)
    launches = []
    launch_kernel = fused.launch_kernel

    def record_launch(*args, **kwargs):
        launches.append(partial(launch_kernel, *args, **kwargs))
        return launch_kernel(*args, **kwargs)

    monkeypatch.setattr(fused, "launch_kernel", record_launch)
    case.run_pass(case.forward_gigr, list(case.encoder.parameters()))
    node_count, edge_count = case.graphs.node_count, sum(case.graphs.message_counts)
    row_count = (1 + backward) * (2 * node_count + edge_count + case.graphs.gloss_count)
    direction = "backward" if backward else "forward"
    workload = f"{direction} kernel, {LARGE_GLOSS_COUNT:,} {distribution} glosses"
    seconds = run_benchmark(workload, "gigr", launches[backward], 15, 20)
    bandwidth_fraction = row_count * case.h0[0].nbytes / seconds / measure_copy_bandwidth(device)
    results_table.add_metric(
        f"{workload}: fraction of memory bandwidth", 100 * bandwidth_fraction, "%", min_value=70
    )
    results_table.add_metric(
        "memory bandwidth of a copy", measure_copy_bandwidth(device) / 1e9, "GB/s"
    )


@cache
def build_large_batch(distribution):
    return parse_batch(
        random.Random(0).choices(
            list(GLOSS_DISTRIBUTIONS[distribution]),
            GLOSS_DISTRIBUTIONS[distribution].values(),
            k=LARGE_GLOSS_COUNT,
        )
    )


class EncoderCase:
    """An input and a random encoder. Each implementation maps `h0` to the gloss vectors."""

    def __init__(self, batch, device, backward):
        width, dtype = 192, torch.float32
        if device.type == "cuda":
            supports_bfloat16 = torch.cuda.get_device_capability(device) >= (8, 0)
            width, dtype = 512, torch.bfloat16 if supports_bfloat16 else torch.float16
        torch.manual_seed(0)
        self.backward = backward
        self.host_graphs = GraphBatch.from_gloss_batch(batch)
        self.graphs = to_device(device, self.host_graphs)
        self.encoder = GraphEncoder(
            width, len(batch.relations), kernel=choose_kernel("auto", device)
        )
        self.encoder.to(device, dtype)
        (self.layer,) = self.encoder.rounds
        for vector in (self.layer.bias, self.encoder.score):
            torch.nn.init.normal_(vector, std=width**-0.5)
        self.h0 = torch.randn(
            self.graphs.node_count, width, device=device, dtype=dtype
        ).requires_grad_()
        self.output_gradient = torch.randn(
            self.graphs.gloss_count, width, device=device, dtype=dtype
        )

    def __str__(self):
        return f"graph encoder, forward{' and backward' if self.backward else ''}"

    def run_pass(self, forward, parameters):
        """Return the output of `forward`, and the gradient of `h0` if `self.backward` is set.

        The backward pass also computes the gradients of `parameters`.
        """
        with torch.set_grad_enabled(self.backward):
            output = forward(self.h0)
        if not self.backward:
            return (output,)
        gradients = torch.autograd.grad(output, [self.h0, *parameters], self.output_gradient)
        return output.detach(), gradients[0]

    def forward_gigr(self, h0):
        """Return the gloss vectors for the node states `h0`, using `GraphEncoder`."""
        return self.encoder(h0, self.graphs)

    def forward_eager(self, h0):
        """Return the gloss vectors for the node states `h0`, using the PyTorch reference."""
        layer = self.layer
        return message_passing.propagate_messages(
            h0, layer.weight, layer.bias, self.encoder.score, self.graphs
        )

    def wrap_in_cuda_graph(self, runner):
        """Return `runner` wrapped as in training: one host-to-device copy and a CUDA graph replay.

        On a CPU, return `runner` unchanged.
        """
        if not self.h0.is_cuda:
            return runner
        graph_runner, expected = CudaGraphRunner(self.h0.device), runner()[-1]

        def run_step(graphs):
            self.graphs = graphs
            return runner()[-1]

        for _ in range(3):
            assert torch.equal(graph_runner(run_step, self.host_graphs), expected)
        return partial(graph_runner, run_step, self.host_graphs)

    def build_verified_runner(self, implementation, require_package):
        """Check that `implementation` matches gigr's values, and return a function that runs it.

        `require_package` skips the case if PyTorch Geometric is needed but not installed.
        """
        forward = self.forward_gigr
        weights = list(self.encoder.parameters())
        on_gpu = self.h0.is_cuda
        expected_tensors = self.run_pass(forward, weights)
        if implementation == EAGER:
            forward = self.forward_eager
        elif implementation == COMPILED:
            torch.compiler.reset()
            mode = "max-autotune-no-cudagraphs" if on_gpu else None  # Real batches vary in shape.
            forward = torch.compile(self.forward_eager, fullgraph=True, dynamic=False, mode=mode)
        elif implementation != "gigr":
            require_package("torch_geometric")
            forward = GeometricEncoder(self, implementation.endswith("pointer"))
            weights = list(forward.parameters())
        for actual, expected in zip(self.run_pass(forward, weights), expected_tensors, strict=True):
            relative_error = (actual - expected).float().norm() / expected.float().norm()
            assert relative_error < (2e-2 if on_gpu else 1e-5)
        return partial(self.run_pass, forward, weights)


class GeometricEncoder(torch.nn.Module):
    """An equivalent encoder built from `RGCNConv` and `AttentionalAggregation`."""

    def __init__(self, case, by_pointer):
        """Copy the weights and graphs of `case`. `by_pointer` pools by CSR pointers."""
        super().__init__()
        with pytest.MonkeyPatch.context() as patch:
            # torch_geometric calls `torch.jit.script` on two unused classes at import time, but
            # PyTorch 2.16 does not have that function.
            if not hasattr(torch.jit, "script"):
                patch.setattr(torch.jit, "script", lambda definition: definition, raising=False)
            from torch_geometric import backend, nn, typing
        # If unset, a heuristic chooses this on every call, which synchronizes the device.
        backend.use_segment_matmul = typing.WITH_SEGMM
        graphs, weight, width = case.graphs, case.layer.weight, case.h0.shape[1]
        self.convolution = nn.RGCNConv(width, width, len(weight) - 1, aggr="add", is_sorted=True)
        self.convolution.load_state_dict(
            {"root": weight[0], "weight": weight[1:], "bias": case.layer.bias}
        )
        gate = torch.nn.Linear(width, 1, bias=False)
        self.pooling = nn.AttentionalAggregation(gate)
        gate.load_state_dict({"weight": case.encoder.score[None]})
        self.to(case.h0)
        self.edges = torch.stack([graphs.sender, graphs.receiver])
        self.relations = torch.repeat_interleave(torch.tensor(graphs.message_counts)).to(
            case.h0.device
        )
        self.pooling_arguments = {"index": graphs.node_gloss, "dim_size": graphs.gloss_count}
        if by_pointer:
            self.pooling_arguments["ptr"] = graphs.gloss_ptr

    def forward(self, h0):
        total = self.convolution(h0, self.edges, self.relations).to(h0.dtype)
        return self.pooling(h0 + gelu(total), **self.pooling_arguments)


@cache
def measure_copy_bandwidth(device):
    """Return the bytes read plus written per second on `device`, for a copy that exceeds caches."""
    source = torch.rand(2**28, device=device)
    target = torch.empty_like(source)
    seconds = repeat(lambda: target.copy_(source), timer=read_clock, repeat=7, number=10)
    return 2 * 10 * source.nbytes / median(seconds)
