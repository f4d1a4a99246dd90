"""The training step: kernel selection, padding, float16 overflow, and CUDA graph replay."""

import os
import subprocess
import sys

import pytest
import tomlkit
import torch
from safetensors.torch import load_file
from support.training import start_training

import gigr
from gigr.corpus import load_corpus
from gigr.nn import devices
from gigr.nn.cuda_graphs import to_device
from gigr.training.config.presets import resolve_settings

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


@pytest.fixture
def create_trainer(tiny_settings):
    """A function that returns a `TrainerState` and a `BatchLoader` for the bundled corpus."""
    corpus = load_corpus()

    def create_trainer(device, fixed_shapes=False, **overrides):
        values = tiny_settings | {"max_steps": 99, "batch_size": 32} | overrides
        settings = resolve_settings(corpus, **values)
        return start_training(corpus, settings, torch.device(device), fixed_shapes)

    return create_trainer


@pytest.mark.skipif(sys.platform != "linux", reason="Triton is available only on Linux")
def test_interpreted_triton_kernel_trains_the_same_weights_as_pytorch(
    corpus_csv_path, tiny_settings, tmp_path, caplog
):
    settings = tiny_settings | {"precision": "float32", "warmup": 0, "max_steps": 3}
    (tmp_path / "tiny.toml").write_text(tomlkit.dumps(settings))
    command = [sys.executable, "-m", "gigr.train", "--data", corpus_csv_path, "--kernel", "triton"]
    command += ["--config", tmp_path / "tiny.toml", "--out", tmp_path / "triton", "--device", "cpu"]
    environment = os.environ | {"TRITON_INTERPRET": "1"}
    process = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert process.returncode == 0 and "with the triton kernel" in process.stderr, process.stderr
    with caplog.at_level("INFO", "gigr"):
        gigr.fit(corpus_csv_path, out=tmp_path / "torch", device="cpu", **settings)
    assert "with the torch kernel" in caplog.text
    actual, expected = (
        load_file(tmp_path / kernel / "model.safetensors") for kernel in ("triton", "torch")
    )
    # The key bias does not affect attention: its gradient is rounding noise, which AdamW amplifies.
    for name in (name for name in expected if not name.endswith("key_value.bias")):
        torch.testing.assert_close(actual[name], expected[name], atol=2e-4, rtol=0, msg=name)


def test_triton_kernel_is_rejected_on_a_cpu(run_cli, tmp_path):
    status, _, stderr = run_cli("train", "--kernel", "triton", "--device", "cpu", "--out", tmp_path)
    assert status == 1 and "needs a CUDA GPU, or TRITON_INTERPRET=1" in stderr
    assert not any(tmp_path.iterdir())


def test_auto_kernel_falls_back_to_pytorch_if_triton_cannot_compile(monkeypatch):
    programs, cuda_device = pytest.importorskip("gigr.kernels.programs"), torch.device("cuda")

    def raise_compiler_error(device):
        raise RuntimeError("Failed to find C compiler.")

    monkeypatch.setattr(devices, "_get_triton_error", devices._get_triton_error.__wrapped__)
    monkeypatch.setattr(programs, "probe_device", raise_compiler_error)
    assert devices.choose_kernel("auto", cuda_device) == "torch"
    with pytest.raises(gigr.GigrError, match="cannot run on cuda: Failed to find C compiler"):
        devices.choose_kernel("triton", cuda_device)
    monkeypatch.setattr(programs, "probe_device", lambda device: None)
    assert devices.choose_kernel("auto", cuda_device) == "triton"


def test_cpu_run_does_not_import_the_kernels_package(corpus_csv_path, tiny_settings, tmp_path):
    program = f"""
import sys
sys.modules["gigr.kernels"] = sys.modules["gigr.kernels.fused"] = None
import gigr
translator = gigr.fit(
    {str(corpus_csv_path)!r}, out={str(tmp_path)!r}, device="cpu", **{tiny_settings}
)
print(translator.settings.encoder)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "gigr\n"


@pytest.mark.parametrize("overrides", [{}, {"whole_forms": True, "rounds": 2}, {"encoder": "lgse"}])
def test_padding_changes_neither_loss_nor_gradients(create_trainer, overrides):
    state, unpadded_loader = create_trainer("cpu", dropout=0, **overrides)
    _, padded_loader = create_trainer("cpu", fixed_shapes=True, dropout=0, **overrides)
    results = []
    for loader in (unpadded_loader, padded_loader):
        loss = state.network(*to_device(torch.device("cpu"), loader.get_batch(70).inputs[:2]))
        results.append((loss, torch.autograd.grad(loss, [*state.parameters.values()])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_nearly_all_padded_batches_have_the_same_shapes(create_trainer):
    _, loader = create_trainer("cpu", fixed_shapes=True)
    batches = [batch for batch in map(loader.get_batch, range(200)) if batch.has_fixed_shapes]
    shapes = {
        str(torch.utils._pytree.tree_map(lambda leaf: getattr(leaf, "shape", leaf), batch.inputs))
        for batch in batches
    }
    assert len(batches) > 180 and len(shapes) == 1


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(
    "weight_name", ["backbone.embedding.weight", "backbone.encoder.0.feed_forward.up.weight"]
)
def test_overflow_in_either_optimizer_skips_the_step_of_both(create_trainer, device, weight_name):
    state, loader = create_trainer(device, precision="float16")
    state.scaler = torch.GradScaler(device, init_scale=8.0)
    state.train_step(loader.get_batch(0))
    original_weights = {name: weight.detach().clone() for name, weight in state.parameters.items()}
    with state.parameters[weight_name].register_hook(lambda gradient: gradient * torch.inf):
        state.train_step(loader.get_batch(1))
    torch.testing.assert_close(state.parameters, original_weights, atol=0, rtol=0)
    state.train_step(loader.get_batch(2))
    assert state.scaler.get_scale() == 4
    assert all(weight.isfinite().all() for weight in state.parameters.values())
    assert not torch.equal(state.parameters[weight_name], original_weights[weight_name])


@pytest.mark.gpu
@pytest.mark.parametrize("kernel", ["triton", "torch"])
def test_cuda_graph_steps_match_cpu_steps(create_trainer, kernel):
    losses = {}
    for device in ("cpu", "cuda"):
        state, loader = create_trainer(
            device, fixed_shapes=device == "cuda", dropout=0, precision="float32", warmup=5
        )
        state.network.move_to_device(torch.device(device), kernel if device == "cuda" else "torch")
        for step in range(12):  # Step 6 runs eagerly, between two graph replays.
            batch = loader.get_batch(step)
            state.train_step(batch._replace(has_fixed_shapes=batch.has_fixed_shapes and step != 6))
        state.synchronize_losses()
        losses[device] = state.losses
    assert state._graph_runner.graph is not None
    assert losses["cuda"] == pytest.approx(losses["cpu"], rel=1e-3)


@pytest.mark.gpu
def test_cuda_graph_dropout_is_determined_by_the_batch_seed(create_trainer):
    state, loader = create_trainer(
        "cuda", fixed_shapes=True, dropout=0.3, learning_rate=1e-30, precision="float32"
    )
    for seed in (0, 0, 1, 2, 1):
        state.train_step(loader.get_batch(0)._replace(seed=seed))
    state.synchronize_losses()
    loss, other_seed_loss, same_seed_loss = state.losses[2:]
    assert loss == pytest.approx(same_seed_loss, rel=1e-6)
    assert loss != pytest.approx(other_seed_loss, rel=1e-5)


@pytest.mark.gpu
@pytest.mark.parametrize("fixed_shapes", [False, True])
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_train_step_does_not_synchronize_with_the_gpu(create_trainer, precision, fixed_shapes):
    state, loader = create_trainer("cuda", fixed_shapes, precision=precision)
    try:
        for step in range(8):
            torch.cuda.set_sync_debug_mode("error" if step > 3 else "default")
            state.train_step(loader.get_batch(step))
    finally:
        torch.cuda.set_sync_debug_mode("default")
    state.synchronize_losses()
    assert len(set(state.losses)) == 8
