"""Loading validates every file of a model directory before any large allocation."""

import json
import shutil
from pathlib import Path

import pytest

import gigr
from gigr.serialization.weights import load_weights, save_weights

STORED_MODELS = Path(__file__).parents[1] / "stored"


def flip_last_bit(content):
    return content[:-1] + bytes([content[-1] ^ 1])


def swap_two_tokens(content):
    config = json.loads(content)
    vocab = config["model"]["vocab"]
    vocab["a"], vocab["b"] = vocab["b"], vocab["a"]
    return json.dumps(config).encode()


def make_replacer(old, new):
    return lambda content: content.replace(old, new)


COMMON_CASES = [
    ("model.safetensors", flip_last_bit, "fails its checksum"),
    ("model.safetensors", lambda content: content[:999], "damaged"),
    ("model.safetensors", None, "no finished gigr model"),
    ("subwords.json", lambda content: content[:99], "subwords.json"),
    ("subwords.json", None, "subwords.json"),
    ("facts.json", lambda _: b"{}", "facts.json"),
    ("scheme.toml", lambda _: b"[", "scheme.toml"),
    ("scheme.toml", None, "scheme.toml"),
    ("settings.toml", make_replacer(b"format = ", b"format = 9"), "upgrade gigr"),
]
FORMAT_1_CASES = [
    ("settings.toml", make_replacer(b"width = 32", b"width = 1000000"), "does not match"),
    ("settings.toml", make_replacer(b"layers = 1", b"layers = 1000000000"), "does not match"),
    ("settings.toml", make_replacer(b'"attention"', b'"mean"'), "does not match"),
]
FORMAT_2_CASES = [
    ("settings.toml", make_replacer(b"heads = 2", b"heads = 4"), "settings.toml has been changed"),
    ("settings.toml", make_replacer(b"width = 32", b"width = 1000000"), "has been changed"),
    ("subwords.json", swap_two_tokens, "subwords.json has been changed"),
    ("scheme.toml", make_replacer(b'"NOT"', b'"KNOT"'), "scheme.toml has been changed"),
    ("lexicon.json", None, "lexicon.json"),
]


@pytest.mark.parametrize(
    ("model_name", "file_name", "corrupt", "message"),
    [("format-1", *case) for case in COMMON_CASES + FORMAT_1_CASES]
    + [("format-2", *case) for case in COMMON_CASES + FORMAT_2_CASES],
)
def test_corrupt_or_newer_model_reports_error(
    run_cli, tmp_path, model_name, file_name, corrupt, message
):
    file = shutil.copytree(STORED_MODELS / model_name, tmp_path / "copy") / file_name
    file.write_bytes(corrupt(file.read_bytes())) if corrupt else file.unlink()
    status, _, stderr = run_cli("translate", file.parent)
    assert status == 1
    assert message in stderr and stderr.startswith("error: ")


def test_checksums_ignore_line_endings(tmp_path):
    directory = shutil.copytree(STORED_MODELS / "format-2", tmp_path / "copy")
    for file in [*directory.glob("*.toml"), *directory.glob("*.json")]:
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert gigr.load(directory).translate(["IX-3P SEE RICE"]) == ["They see rice."]


def test_out_of_range_token_id_is_rejected(tmp_path):
    directory = shutil.copytree(STORED_MODELS / "format-1", tmp_path / "copy")
    config = json.loads((directory / "subwords.json").read_bytes())
    config["model"]["vocab"]["a"] = 10_000
    (directory / "subwords.json").write_text(json.dumps(config))
    with pytest.raises(gigr.GigrError, match="damaged"):
        gigr.load(directory).translate(["IX-1P WANT A"])


@pytest.mark.parametrize("name", ["../outside.txt", "notes.txt"])
def test_checksum_for_non_model_file_is_rejected(tmp_path, name):
    directory = shutil.copytree(STORED_MODELS / "format-2", tmp_path / "copy")
    (directory / name).write_text("")
    path = directory / "model.safetensors"
    save_weights(load_weights(path), path, {name: 0})
    with pytest.raises(gigr.GigrError, match="not a model file"):
        gigr.load(directory)
