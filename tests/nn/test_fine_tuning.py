"""Training runs with a pretrained backbone: trainable weights, checkpoints and resumption."""

import shutil
import signal

import numpy as np
import pytest
from safetensors.numpy import load_file
from support.backbones import FAMILIES, save_backbone

import gigr
from gigr.nn.network import Network
from gigr.training.config.fine_tuning import get_fine_tuning_settings
from gigr.training.loop.state import FROZEN_WEIGHTS_FILE, TrainerState
from gigr.training.stages.output import OutputDirectory

SHORT_RUN_OPTIONS = {"max_steps": 3, "batch_size": 4, "beam": 1, "warmup": 0, "device": "cpu"}


@pytest.fixture
def train_model(pairs, tmp_path):
    """A function that trains `tmp_path / name` on a small corpus that includes `extra_text`."""

    def train_model(name, extra_text="Tea é.", **options):
        train_pairs = [*pairs[:24], ("TEA", extra_text)]
        splits = {"train": train_pairs, "dev": pairs[24:25], "test": pairs[25:26]}
        for split, rows in splits.items():
            (tmp_path / "data").mkdir(exist_ok=True)
            lines = "".join(f"{glosses},{text}\n" for glosses, text in [("gloss", "text"), *rows])
            (tmp_path / f"data/{split}.csv").write_text(lines, encoding="utf-8")
        return gigr.fit(tmp_path / "data", out=tmp_path / name, **SHORT_RUN_OPTIONS | options)

    return train_model


@pytest.fixture
def train_until_interrupt(train_model, monkeypatch):
    """A function that calls `train_model`, and raises SIGINT during the second step."""

    def train_until_interrupt(name, **options):
        def interrupt_second_step(state, batch, train_step=TrainerState.train_step):
            if state.step == 1:
                signal.raise_signal(signal.SIGINT)
            train_step(state, batch)

        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            patch.setattr(TrainerState, "train_step", interrupt_second_step)
            train_model(name, **options)

    return train_until_interrupt


@pytest.mark.parametrize(
    ("name", "learning_rate"),
    [("google/byT5-small", 1e-3), ("facebook/mbart-large-50", 5e-5), ("t5-makers/other", 1e-4)],
)
def test_backbone_name_selects_family_learning_rate(name, learning_rate):
    assert get_fine_tuning_settings({"backbone": name})["learning_rate"] == learning_rate


def get_weights(translator):
    return dict(translator.models[0].weights)


@pytest.mark.parametrize(
    ("family", "lora", "learning_rate"),
    [("flan", 0, 1e-3), ("marian", 0, 1e-4), ("llama", 2, 5e-4)],
)
def test_run_resumes_and_saves_self_contained_model(
    train_model, train_until_interrupt, run_cli, pairs, tmp_path, family, lora, learning_rate
):
    _, base_model = save_backbone(family, tmp_path / "base", pairs)
    options = {"backbone": tmp_path / "base", "language": FAMILIES[family][2], "lora": lora}
    reference = train_model("reference", **options)
    workspace = OutputDirectory(tmp_path / "run").workspace
    assert reference.settings.learning_rate == learning_rate
    train_until_interrupt("run", **options)
    names = [name for name in load_file(workspace.checkpoint_path) if "backbone.model" in name]
    assert names and all(("lora_" in name) == bool(lora) for name in names)
    np.testing.assert_equal(get_weights(train_model("run", **options)), get_weights(reference))
    assert not (workspace.directory / FROZEN_WEIGHTS_FILE).exists()

    shutil.rmtree(tmp_path / "base")
    assert run_cli("export", tmp_path / "run", tmp_path / "export")[0] == 0
    assert not any(bytes(tmp_path) in file.read_bytes() for file in (tmp_path / "export").iterdir())
    exported = gigr.load(tmp_path / "export", device="cpu")
    assert exported.nbest(["IX-1P SEE TEA"], 1) == reference.nbest(["IX-1P SEE TEA"], 1)
    network = Network.from_weights(exported.models[0].spec, exported.models[0].weights)
    base_matrix = base_model.lm_head.weight.detach()
    tuned_matrix = network.backbone.model.lm_head.weight[: len(base_matrix)]
    changed_ids = (tuned_matrix != base_matrix).any(1).nonzero().flatten().tolist()
    spec = reference.models[0].spec
    tea_id = spec.subwords.encode(["tea"]).values[-1]
    assert spec.eos_token_id in changed_ids and len(changed_ids) < 60
    assert (tea_id in changed_ids) == (not lora)
    assert (tuned_matrix - base_matrix).abs().max() < 0.01


@pytest.mark.parametrize(("family", "lora"), [("t5", 2), ("nllb", 0)])
def test_continued_training_keeps_weights_and_adds_characters(
    train_model, train_until_interrupt, pairs, tmp_path, family, lora
):
    save_backbone(family, tmp_path / "base", pairs)
    options = {"backbone": tmp_path / "base", "language": FAMILIES[family][2]}
    initial_weights = get_weights(train_model("initial", learning_rate=0.1, **options))
    shutil.rmtree(tmp_path / "base")
    options = {"init": tmp_path / "initial", "extra_text": "Tea ñ.", "lora": lora, "dropout": 0.25}
    continued = train_model("continued", **options)
    weights = get_weights(continued)
    train_until_interrupt("resumed", **options)
    np.testing.assert_equal(get_weights(train_model("resumed", **options)), weights)

    spec = continued.models[0].spec
    assert 0.25 in spec.pretrained.config.values()
    assert spec.subwords.decode(spec.subwords.encode(["teñé"]).values.tolist()) == "teñé"
    assert initial_weights.keys() == weights.keys()
    differences = [
        np.abs(weights[name][: len(array)] - array).max() for name, array in initial_weights.items()
    ]
    assert 0 < max(differences) < 0.02
