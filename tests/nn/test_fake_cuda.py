"""The CUDA code path without a GPU: fake tensors have a device, dtype and shape, but no values.

A backward pass needs a driver, so only the tests marked `gpu` cover it.
"""

import gc
from contextlib import nullcontext
from itertools import count
from unittest.mock import MagicMock
from weakref import WeakValueDictionary

import numpy as np
import pytest
import torch
from support.backbones import FAMILIES, save_backbone
from support.decoding import LINES, build_options, collate_lines
from torch._subclasses import FakeTensorMode

from gigr.nn.cuda_graphs import CudaGraphRunner, to_device
from gigr.nn.devices import device_context
from gigr.nn.network import Network
from gigr.nn.transformer import Transformer
from gigr.parsing import parse_batch
from gigr.training.data.batches import collate_batch
from gigr.translation.pytorch import TokenPredictor, TorchEngine

fused = pytest.importorskip("gigr.kernels.fused", reason="Triton exists on Linux only")

CUDA = torch.device("cuda", 0)
PRECISIONS = [torch.float32, torch.bfloat16, torch.float16]


@pytest.fixture
def launched_kernels(monkeypatch):
    """The list of launched Triton kernels, with the CUDA driver mocked."""
    kernels = []

    def record_launch(kernel, program_count, *arguments, **flags):
        assert {argument.device for argument in arguments if torch.is_tensor(argument)} == {CUDA}
        kernels.append(kernel)

    monkeypatch.setattr(fused, "launch_kernel", record_launch)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cuda, "stream", nullcontext)
    for name in ("CUDAGraph", "Stream"):
        monkeypatch.setattr(torch.cuda, name, MagicMock())
    return kernels


def create_fake_network(network, kernel="triton"):
    """Return a network with the spec of `network` on the fake GPU. Requires `FakeTensorMode`."""
    with CUDA:
        fake_network = Network(network.spec)
    if fake_network.encoder:
        fake_network.encoder.graph.kernel = kernel
    return fake_network


@torch.no_grad()
def compute_fake_loss(network, dtype=torch.float32, kernel="triton"):
    texts = network.spec.subwords.encode(["I see tea.", "Hats.", "You do not.", "They paint."])
    batch = collate_batch(network.spec, parse_batch(LINES), texts)
    with FakeTensorMode(), device_context(CUDA, dtype):
        assert torch.is_autocast_enabled("cuda") == (dtype != torch.float32)
        # In training mode, some versions of transformers read a random number on the host.
        fake_network = create_fake_network(network, kernel).train(not network.settings.backbone)
        return fake_network(*to_device(CUDA, batch))


@torch.no_grad()
def run_fake_decoding(*networks):
    """Return the predictions of the third step, after a warm-up step and a captured step."""
    sources = [collate_lines(network, LINES) for network in networks]
    with FakeTensorMode():
        engine = TorchEngine([*map(create_fake_network, networks)])
        decoders = engine.start_decoders(sources, 3, 5)
        predictor = TokenPredictor(decoders, build_options(networks[0], 3), 3, CUDA)
        for slots in (np.arange(0, 12, 3), np.array([0, 1, 3, 9]), np.array([0, 9])):
            predictions = predictor(slots, slots // 3 * 3, np.full(len(slots), 7), slots - 1)
    return predictions


@pytest.mark.parametrize("dtype", PRECISIONS, ids=str)
@pytest.mark.parametrize("whole_forms", [False, True])
@pytest.mark.parametrize(
    ("encoder", "kernel"), [("gigr", "triton"), ("gigr", "torch"), ("lgse", None), ("rbgd", None)]
)
def test_loss_runs_on_cuda_for_each_encoder_and_precision(
    network_factory, launched_kernels, encoder, kernel, whole_forms, dtype
):
    network = network_factory(encoder=encoder, whole_forms=whole_forms, layers=1, r_drop=1)
    loss = compute_fake_loss(network, dtype, kernel)
    assert (loss.device, loss.dtype, loss.shape) == (CUDA, torch.float32, ())
    assert launched_kernels == [fused.forward_kernel] * (kernel == "triton")


@pytest.mark.parametrize("encoders", [["gigr"], ["lgse"], ["rbgd", "gigr"]], ids="+".join)
def test_builtin_decoder_and_ensemble_run_on_cuda(network_factory, launched_kernels, encoders):
    networks = (network_factory(encoder=encoder, layers=1) for encoder in encoders)
    predictions = run_fake_decoding(*networks)
    assert (predictions.device, predictions.shape) == (CUDA, (2, 8))


@pytest.mark.parametrize("family", ["t5", "mbart", "m2m100", "marian", "llama", "gemma3_text"])
def test_pretrained_backbone_runs_on_cuda(
    network_factory, pairs, launched_kernels, tmp_path, family
):
    save_backbone(family, tmp_path, pairs)
    network = network_factory(backbone=str(tmp_path), language=FAMILIES[family][2])
    assert {compute_fake_loss(network, dtype).device for dtype in PRECISIONS} == {CUDA}
    predictions = run_fake_decoding(network)
    assert (predictions.device, predictions.shape) == (CUDA, (2, 8))


@torch.no_grad()
def test_trainable_embeddings_run_on_cuda(network_factory, pairs, launched_kernels, tmp_path):
    save_backbone("marian", tmp_path, pairs)
    network = network_factory(backbone=str(tmp_path), language="deu")
    tuned_ids = network.backbone.get_tuned_token_ids()
    with FakeTensorMode(), device_context(CUDA, torch.bfloat16):
        backbone, token_ids = create_fake_network(network).backbone, to_device(CUDA, np.arange(9))
        with CUDA:
            backbone.prepare_fine_tuning(tuned_ids, lora_rank=0)
        layer, labels = backbone.train().get_output_layer(token_ids)
        logits = layer(backbone.embed(token_ids))
    assert (logits.device, labels.device, logits.shape) == (CUDA, CUDA, (9, len(tuned_ids) + 9))


@pytest.fixture
def list_graph_ids(launched_kernels, monkeypatch):
    """A function that lists the ids of the live CUDA graphs, which are in order of capture."""
    live_graphs, graph_ids = WeakValueDictionary(), count()

    class MockGraph:
        def __init__(self):
            live_graphs[next(graph_ids)] = self

        capture_begin = capture_end = replay = lambda self, **options: None

    gc.collect()  # Collecting an earlier test's runner later would release this test's graphs.
    monkeypatch.setattr(torch.cuda, "CUDAGraph", MockGraph)
    return lambda: list(live_graphs)


def create_runner(call_count):
    """Return a `CudaGraphRunner` that has been called `call_count` times."""
    runner = CudaGraphRunner(CUDA)
    for _ in range(call_count):
        runner(torch.neg, np.arange(2))
    return runner


def test_cuda_graphs_are_released_together_and_recaptured(list_graph_ids):
    with FakeTensorMode():
        first, second, uncaptured = create_runner(2), create_runner(3), create_runner(1)
        del uncaptured
        assert list_graph_ids() == [0, 1]
        del first
        assert list_graph_ids() == []
        for _ in range(2):
            assert second(torch.neg, np.arange(2)).device == CUDA
        assert list_graph_ids() == [2]


@torch.no_grad()
def test_decoder_cache_eviction_releases_all_cuda_graphs(network_factory, list_graph_ids):
    network, slots = network_factory(layers=1), np.array([0])
    sources = [collate_lines(network, LINES[:1])]
    with FakeTensorMode():
        engine, _training_runner = TorchEngine([create_fake_network(network)]), create_runner(2)

        def run_decoder(beam_size):
            (decoder,) = engine.start_decoders(sources, beam_size, 5)
            for _ in range(2):
                decoder.step(slots, slots, slots)
            return list_graph_ids()

        graph_ids = [run_decoder(beam_size) for beam_size in (1, 2, 3, 4, 1)]
        assert graph_ids[-2:] == [[0, 1, 2, 3, 4]] * 2
        assert run_decoder(5) == [5]


def test_fake_mode_detects_tensor_on_wrong_device(network_factory, launched_kernels, monkeypatch):
    network, compute_sinusoids = network_factory(), Transformer.compute_sinusoids
    monkeypatch.setattr(
        Transformer, "compute_sinusoids", lambda *arguments: compute_sinusoids(*arguments).cpu()
    )
    for function in (compute_fake_loss, run_fake_decoding):
        with pytest.raises(RuntimeError, match=r"(?i)device"):
            function(network)
