"""A run's output directory: completion, conflicts, overwriting, resuming and failures."""

import errno
import os
import signal
import subprocess
import sys
from itertools import takewhile

import pytest
import tomlkit
import torch
from safetensors.torch import load_file

import gigr
from gigr.nn.network import Network
from gigr.training.loop import trainer
from gigr.training.loop.state import TrainerState
from gigr.training.stages.output import OutputDirectory

STOCHASTIC_SETTINGS = {"dropout": 0.2, "gloss_noise": 0.2, "subword_dropout": 0.1, "r_drop": 1}


def load_weights(directory):
    return load_file(directory / "model.safetensors")


def assert_same_weights(first_directory, second_directory):
    torch.testing.assert_close(
        load_weights(first_directory), load_weights(second_directory), atol=0, rtol=0
    )


def read_files(directory):
    return {
        path: path.read_bytes()
        for path in directory.rglob("*")
        if path.is_file() and path.name != ".lock"
    }


@pytest.fixture
def fit_model(corpus_csv_path, tiny_settings, tmp_path):
    return lambda name="run", data=corpus_csv_path, **overrides: gigr.fit(
        data, out=tmp_path / name, **tiny_settings | overrides
    )


@pytest.fixture
def fit_until_interrupt(fit_model, monkeypatch):
    """A function that calls `fit_model`, and raises SIGINT during the second step."""

    def fit_until_interrupt(**overrides):
        train_step = TrainerState.train_step

        def interrupt_step(state, batch):
            if state.step == 1:
                signal.raise_signal(signal.SIGINT)
            train_step(state, batch)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(TrainerState, "train_step", interrupt_step)
            fit_model(**overrides)

    return fit_until_interrupt


def test_repeating_a_finished_run_modifies_no_file(fit_model, tmp_path, monkeypatch):
    scores, original_files = fit_model().facts.scores, read_files(tmp_path)
    monkeypatch.delattr(TrainerState, "train_step")
    assert fit_model().facts.scores == scores
    assert read_files(tmp_path) == original_files


def test_model_is_replaced_only_by_a_finished_run_with_overwrite(
    fit_model, fit_until_interrupt, tmp_path
):
    fit_model(whole_forms=True)
    original_files = read_files(tmp_path)
    with pytest.raises(gigr.GigrError, match=r"seed was 1 and is now 2.*--overwrite"):
        fit_model(seed=2)
    fit_until_interrupt(seed=2, overwrite=True)
    assert original_files.items() <= read_files(tmp_path).items()
    assert fit_model(seed=2, overwrite=True).settings.seed == 2
    assert not (tmp_path / "run/forms.json").exists()
    assert not OutputDirectory(tmp_path / "run").workspace.directory.exists()


@pytest.mark.parametrize("name", ["settings.toml", "report.html"])
def test_user_file_in_the_output_directory_is_not_replaced(fit_model, tmp_path, name):
    (tmp_path / name).write_text("user content")
    with pytest.raises(gigr.GigrError, match=f"would replace .*{name}"):
        fit_model(".")
    assert (tmp_path / name).read_text() == "user content"


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_resumed_run_equals_an_uninterrupted_run(
    fit_model, fit_until_interrupt, tmp_path, caplog, precision
):
    overrides = STOCHASTIC_SETTINGS | {"precision": precision, "device": "cpu"}
    fit_model("expected", **overrides)
    fit_until_interrupt(**overrides)
    with caplog.at_level("INFO", "gigr"):
        fit_model(**overrides)
    assert "Resuming at step 2" in caplog.text
    expected_report = (tmp_path / "expected/report.html").read_bytes()
    assert (tmp_path / "run/report.html").read_bytes() == expected_report
    assert_same_weights(tmp_path / "run", tmp_path / "expected")


def test_resuming_with_other_settings_or_data_reports_the_difference(
    fit_model, fit_until_interrupt, pairs, tmp_path
):
    fit_until_interrupt()
    original_files = read_files(tmp_path)
    for overrides, difference in [
        ({"dropout": 0.01}, "dropout was .* and is now 0.01"),
        ({"scheme": "paper"}, "scheme's rules differ"),
        ({"data": pairs[:-30]}, "train.* pairs differ"),
    ]:
        with pytest.raises(gigr.GigrError, match=f"unfinished run: .*{difference}"):
            fit_model(**overrides)
    assert read_files(tmp_path) == original_files


# The write fails at a checkpoint (2), or at the final model (5).
@pytest.mark.parametrize("successful_write_count", [2, 5])
def test_run_resumes_after_the_disk_is_full(
    fit_model, tmp_path, monkeypatch, successful_write_count
):
    fit_model("expected", device="cpu")
    remaining_writes = iter(range(successful_write_count))

    def fake_fsync(_):
        if next(remaining_writes, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch, pytest.raises(gigr.GigrError, match=r"No space.*resumes"):
        patch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
        patch.setattr(os, "fsync", fake_fsync)
        fit_model(device="cpu")
    fit_model(device="cpu")
    assert_same_weights(tmp_path / "run", tmp_path / "expected")


def test_nan_loss_stops_the_run_without_corrupting_the_checkpoint(fit_model, tmp_path, monkeypatch):
    forward, loss_factors = Network.forward, iter([1, 1, torch.nan])

    def scale_loss(network, *inputs):
        return forward(network, *inputs) * (next(loss_factors) if network.training else 1)

    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    monkeypatch.setattr(Network, "forward", scale_loss)
    with pytest.raises(gigr.GigrError, match="NaN or infinite at step 3"):
        fit_model()
    checkpoint = load_file(OutputDirectory(tmp_path / "run").workspace.checkpoint_path)
    assert len(checkpoint["run:losses"]) == 2
    assert all(tensor.isfinite().all() for tensor in checkpoint.values())


def test_truncated_checkpoint_is_reported(fit_model, fit_until_interrupt, tmp_path):
    fit_until_interrupt()
    checkpoint_path = OutputDirectory(tmp_path / "run").workspace.checkpoint_path
    checkpoint_path.write_bytes(checkpoint_path.read_bytes()[:-9])
    with pytest.raises(gigr.GigrError, match=r"damaged.*--overwrite"):
        fit_model()
    assert fit_model(overwrite=True).facts.scores


def test_locked_output_directory_rejects_a_second_run(fit_model, tmp_path):
    output = OutputDirectory(tmp_path / "run")
    with output.acquire_lock(), pytest.raises(gigr.GigrError, match="another run"):
        fit_model()


def test_training_preserves_the_global_rng_state(fit_model):
    original_state = torch.get_rng_state()
    fit_model()
    assert torch.equal(torch.get_rng_state(), original_state)


def build_train_arguments(corpus_path, directory, settings):
    config_path = directory / "config.toml"
    config_path.write_text(tomlkit.dumps(settings))
    options = ["--data", corpus_path, "--out", directory / "run", "--config", config_path]
    return ["-m", "gigr.train", "--device", "cpu", *map(str, options)]


def read_until(stream, marker):
    return "".join(takewhile(lambda line: marker not in line, stream))


@pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")
def test_run_resumes_after_sigterm_and_sigkill(fit_model, corpus_csv_path, tiny_settings, tmp_path):
    overrides = STOCHASTIC_SETTINGS | {"max_steps": 100}
    arguments = build_train_arguments(corpus_csv_path, tmp_path, tiny_settings | overrides)
    command = [sys.executable, *arguments]
    for signal_number, marker in ((signal.SIGTERM, "step 10 of"), (signal.SIGKILL, "step 50 of")):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            stderr = read_until(process.stderr, marker)
            process.send_signal(signal_number)
            assert process.wait() == -signal_number, stderr
    assert "Resuming at step" in stderr
    fit_model(**overrides, device="cpu")
    fit_model("expected", **overrides, device="cpu")
    assert_same_weights(tmp_path / "run", tmp_path / "expected")


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's loopback interface name")
def test_two_processes_train_the_same_weights_as_one(
    fit_model, corpus_csv_path, tiny_settings, tmp_path
):
    overrides = {"dropout": 0, "precision": "float32", "batch_size": 9, "warmup": 0}
    overrides |= {"rerank_weights": [0]}  # The processes then also train a reverse model.
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    torchrun += ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    process = subprocess.run(
        [*torchrun, *build_train_arguments(corpus_csv_path, tmp_path, tiny_settings | overrides)],
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.count("BLEU-4") == 1
    fit_model("expected", **overrides, device="cpu")
    actual, expected = load_weights(tmp_path / "run"), load_weights(tmp_path / "expected")
    # The key bias does not affect attention: its gradient is rounding noise, which AdamW amplifies.
    for name in (name for name in actual if not name.endswith("key_value.bias")):
        torch.testing.assert_close(actual[name], expected[name], atol=1e-3, rtol=0, msg=name)
