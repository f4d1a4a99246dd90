"""Exports LoRA adapters of tiny backbones, and loads them through a loopback HTTP server."""

import logging
import pickle
import shutil
import subprocess
import sys
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from support.backbones import FAMILIES, save_backbone

import gigr
from gigr.serialization.adapter import iter_merged_weights
from gigr.serialization.model_directory import Model

RUN_OPTIONS = {"max_steps": 2, "batch_size": 4, "beam": 1, "warmup": 0, "learning_rate": 0.01}
LINE = "IX-1P SEE TEA"


@pytest.fixture
def train_model(pairs, tmp_path, write_file):
    """A function that trains `tmp_path / name` on a small corpus that includes `extra_text`."""

    def train_model(name="run", extra_text="Tea é.", **options):
        train_pairs = [*pairs[:24], ("TEA", extra_text)]
        for split, rows in {
            "train": train_pairs,
            "dev": pairs[24:25],
            "test": pairs[25:26],
        }.items():
            write_file(f"data/{split}.csv", [("gloss", "text"), *rows])
        options = RUN_OPTIONS | {"lora": 2, "device": "cpu"} | options
        return gigr.fit(tmp_path / "data", out=tmp_path / name, **options).models[0]

    return train_model


@pytest.fixture
def served_path(tmp_path, monkeypatch):
    """The path that a loopback `HF_ENDPOINT` serves as the weights file of the backbone `base`."""
    path = tmp_path / "served/base/resolve/main/model.safetensors"
    path.parent.mkdir(parents=True)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    server = HTTPServer(("127.0.0.1", 0), handler)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GIGR_DATA", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    yield path
    server.shutdown()
    server.server_close()


@pytest.fixture
def adapter_directory(train_model, run_cli, served_path, pairs, tmp_path):
    """The int8 adapter of the run `tmp_path / "run"`, whose backbone is at `served_path`."""
    save_backbone("flan", tmp_path / "base", pairs)
    train_model(backbone=tmp_path / "base")
    assert run_cli("export", tmp_path / "run", tmp_path / "adapter", "--adapter", "--int8")[0] == 0
    shutil.copy(tmp_path / "base/model.safetensors", served_path)
    return tmp_path / "adapter"


def assert_weights_close(actual, expected, tolerance):
    assert actual.keys() == expected.keys()
    for name, weight in expected.items():
        np.testing.assert_allclose(actual[name], weight, atol=tolerance * abs(weight).max())


@pytest.mark.parametrize("family", ["t5", "flan", "bart", "marian", "nllb", "gpt2", "llama"])
def test_merged_adapter_equals_run_weights(train_model, pairs, tmp_path, family):
    save_backbone(family, tmp_path / "base", pairs)
    path = tmp_path / "base/model.safetensors"
    if family in ("gpt2", "llama"):  # Published files omit the prefix, or use bfloat16.
        tensors = {
            name.removeprefix("transformer."): tensor.to(torch.bfloat16)
            for name, tensor in load_file(path).items()
        }
        save_file(tensors, path, {"format": "pt"})
    model = train_model(backbone=tmp_path / "base", language=FAMILIES[family][2])
    assert_weights_close(dict(iter_merged_weights(model.adapter, path)), model.weights, 1e-5)


def test_first_load_downloads_and_caches(adapter_directory, served_path, tmp_path, capsys):
    assert not Model.load(adapter_directory, merge_adapter=False).weights
    translator = gigr.load(adapter_directory)
    assert "100%" in capsys.readouterr().err
    assert_weights_close(translator.models[0].weights, Model.load(tmp_path / "run").weights, 0.01)
    served_path.unlink()
    [merged_path] = (tmp_path / "cache/merged").glob("*.safetensors")
    merged_path.write_bytes(b"corrupt")
    expected = translator.nbest([LINE], 1)
    assert gigr.load(adapter_directory).nbest([LINE], 1) == expected
    shutil.rmtree(tmp_path / "cache/backbones")
    assert pickle.loads(pickle.dumps(gigr.load(adapter_directory))).nbest([LINE], 1) == expected


def test_concurrent_processes_download_once_without_torch(adapter_directory):
    script = "import gigr, sys; gigr.load(sys.argv[1], 'cpu'); assert 'torch' not in sys.modules"
    command = [sys.executable, "-c", script, adapter_directory]
    processes = [subprocess.Popen(command, stderr=subprocess.PIPE, text=True) for _ in range(2)]
    stderr = "".join(process.communicate()[1] for process in processes)
    assert [process.returncode for process in processes] == [0, 0], stderr
    assert stderr.count("Downloading") == 1


@pytest.mark.parametrize(("content", "reason"), [(None, "404"), (b"other", "SHA-256")])
def test_download_error_names_url_and_path(adapter_directory, served_path, content, reason):
    original_content = served_path.read_bytes()
    served_path.write_bytes(content) if content else served_path.unlink()
    with pytest.raises(gigr.GigrError, match=f"base/resolve/main/model.* {reason}") as error:
        gigr.load(adapter_directory)
    path = Path(str(error.value).split("save the file as ")[1].split(" manually")[0])
    path.write_bytes(original_content)
    gigr.load(adapter_directory)


def test_load_reuses_hugging_face_cache(adapter_directory, served_path, tmp_path):
    (snapshot_directory := tmp_path / "hub/models--base/snapshots/0").mkdir(parents=True)
    shutil.move(served_path, snapshot_directory)
    gigr.load(adapter_directory)
    assert not (tmp_path / "cache/backbones").exists()


def test_missing_download_package_is_named(adapter_directory, monkeypatch):
    monkeypatch.setitem(sys.modules, "pooch", None)
    with pytest.raises(gigr.GigrError, match="requires the package pooch"):
        gigr.load(adapter_directory)


def test_continued_training_composes_adapters(adapter_directory, train_model, served_path):
    model = train_model("continued", "Tea ñ.", init=adapter_directory, language="en")
    assert_weights_close(dict(iter_merged_weights(model.adapter, served_path)), model.weights, 0.01)
    assert model.spec.settings.language == "en"


def test_reexport_sets_backbone_language_and_licence(adapter_directory, run_cli, tmp_path, caplog):
    other_path = shutil.copytree(tmp_path / "base", tmp_path / "other") / "model.safetensors"
    save_file({name: tensor.half() for name, tensor in load_file(other_path).items()}, other_path)
    options = ["--backbone", other_path.parent, "--language", "en", "--weights-licence", "MIT"]
    with caplog.at_level(logging.WARNING):
        status, _, stderr = run_cli(
            "export", adapter_directory, tmp_path / "out", "--adapter", *options
        )
    assert status == 0 and "differs" in stderr + caplog.text
    assert not (tmp_path / "cache").exists()
    old, new = (Model.load(path, False) for path in (adapter_directory, tmp_path / "out"))
    np.testing.assert_equal(dict(new.adapter), dict(old.adapter))
    assert new.spec.pretrained.weights_sha256 != old.spec.pretrained.weights_sha256
    assert (new.spec.pretrained.origin, new.spec.settings.language) == ("other", "en")
    assert "The weights' licence: MIT" in (tmp_path / "out/README.md").read_text()


def test_export_without_adapter_option_is_self_contained(adapter_directory, run_cli, tmp_path):
    assert run_cli("export", adapter_directory, tmp_path / "merged")[0] == 0
    assert Model.load(tmp_path / "merged", merge_adapter=False).weights
    status, _, stderr = run_cli("export", tmp_path / "merged", tmp_path / "out", "--adapter")
    assert status and "requires a model that has an adapter" in stderr


def test_training_accepts_misaligned_backbone_file(train_model, pairs, tmp_path):
    save_backbone("flan", tmp_path / "base", pairs)
    content = (path := tmp_path / "base/model.safetensors").read_bytes()
    header_size = int.from_bytes(content[:8], "little")
    header, data = content[8 : 8 + header_size] + b" ", content[8 + header_size :]
    path.write_bytes(len(header).to_bytes(8, "little") + header + data)
    train_model(backbone=tmp_path / "base")
