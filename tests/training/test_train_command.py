"""`gigr train` and `gigr.fit`: results, reports, presets, validation errors, noise and Muon."""

import shlex

import numpy as np
import pytest
import tomlkit
import torch
from support.pages import read_page

import gigr
from gigr.corpus import Corpus, Split, load_corpus
from gigr.corpus.noise import add_noise, add_seeded_noise
from gigr.training.config.presets import resolve_settings
from gigr.training.loop.optimizer import Muon
from gigr.training.loop.validation_loss import LossCurves
from gigr.training.run import train_model


@pytest.fixture
def config_path(tiny_settings, tmp_path):
    (tmp_path / "tiny.toml").write_text(tomlkit.dumps(tiny_settings))
    return tmp_path / "tiny.toml"


def test_training_converges(trained_model_directory):
    translator = gigr.load(trained_model_directory)
    assert translator.facts.scores["test"]["BLEU-4"].value > 95
    assert translator.translate(["IX-1P NOT-SELL RICE"]) == ["I do not sell rice."]


@pytest.mark.gpu
@pytest.mark.parametrize("precision", ["float32", "bfloat16", "float16"])
def test_training_converges_on_a_gpu(trained_model_directory, corpus_csv_path, tmp_path, precision):
    config_path = trained_model_directory / "settings.toml"
    translator = gigr.fit(
        corpus_csv_path, out=tmp_path, config=config_path, precision=precision, device="cuda"
    )
    lines = load_corpus(corpus_csv_path).test.glosses
    assert translator.facts.scores["test"]["BLEU-4"].value > 90
    assert gigr.load(tmp_path, "cuda").translate(lines) == translator.translate(lines)


def test_train_prints_scores_examples_and_a_translate_command(
    run_cli, corpus_csv_path, config_path, tmp_path
):
    directory = tmp_path / "my run"
    arguments = "train", "--data", corpus_csv_path, "--config", config_path, "--out", directory
    status, stdout, stderr = run_cli(*arguments)
    assert status == 0
    assert "step 4 of 4" in stderr
    for expected in ("BLEU-1", "BLEU-4", "chrF++", "tok:13a", "\nreference  "):
        assert expected in stdout
    assert shlex.split(stdout.splitlines()[-1])[-2:] == ["translate", str(directory)]
    assert run_cli(*arguments)[:2] == (0, stdout)


def test_run_writes_a_report_and_the_test_translations(trained_model_directory, corpus_csv_path):
    corpus, translator = load_corpus(corpus_csv_path), gigr.load(trained_model_directory)
    tags, text = read_page(trained_model_directory / "report.html")
    assert "svg" in tags
    assert f"{translator.facts.scores['test']['chrF++'].value:.2f}" in text
    assert corpus.dev.glosses[corpus.dev.select_example_indices(8)[0]] in text
    translations = (trained_model_directory / "test-translations.txt").read_text().splitlines()
    assert translations == translator.translate(corpus.test.glosses)


def test_dev_loss_equals_the_next_training_loss_on_the_same_batch(
    pairs, tiny_settings, tmp_path, monkeypatch
):
    """Train and dev are the same single batch, and dropout is disabled."""
    split, curves = Split(*map(list, zip(*pairs[:8], strict=True))), []
    get_loss_curves = LossCurves.get_loss_curves
    monkeypatch.setattr(
        LossCurves,
        "get_loss_curves",
        lambda self: curves.append(get_loss_curves(self)) or curves[0],
    )
    corpus = Corpus("c", split, split, split)
    settings = resolve_settings(
        corpus, **tiny_settings, dropout=0, subword_dropout=0, augmentation=0, precision="float32"
    )
    train_model(corpus, settings, tmp_path)
    train_losses, dev_losses = (list(curve.values()) for curve in curves[0].values())
    assert len(dev_losses) == 4
    assert dev_losses[:-1] == pytest.approx(train_losses[1:], rel=1e-4)


@pytest.mark.parametrize("encoder", ["gigr", "lgse", "rbgd"])
def test_saved_settings_reproduce_a_run(corpus_csv_path, tiny_settings, tmp_path, encoder):
    scheme_path = tmp_path / "custom.toml"
    scheme_path.write_text('extends = "paper"\n')
    options = {"preset": "paper", "encoder": encoder, "scheme": scheme_path, "seed": 7}
    gigr.fit(corpus_csv_path, out=tmp_path / "a", device="cpu", **tiny_settings | options)
    scheme_path.unlink()
    gigr.fit(corpus_csv_path, out=tmp_path / "b", device="cpu", config=tmp_path / "a/settings.toml")
    for path in (tmp_path / "a").glob("[!.]*"):
        assert path.read_bytes() == (tmp_path / "b" / path.name).read_bytes()


@pytest.mark.parametrize(
    ("files", "arguments", "message"),
    [
        ({}, ["--data", "nothing.csv"], "nothing.csv: no such file"),
        ({"d/train.gloss": "A\nB\n", "d/train.en": "a\n"}, ["--data", "d"], "2 lines"),
        ({"e.csv": "gloss,text\n"}, ["--data", "e.csv"], "empty"),
        ({}, ["--encoder", "bert"], "rbgd"),
        ({}, ["--preset", "slow"], "quick"),
        ({}, ["--scheme", "mine"], "unknown scheme 'mine'"),
        ({}, ["--tokenize", "words"], "unknown tokenizer"),
        ({}, ["--max-steps", "0"], "max_steps = 0"),
        ({}, ["--config", "none.toml"], "none.toml"),
        ({"c.toml": "widht = 3"}, ["--config", "c.toml"], "unknown setting 'widht'"),
        ({"c.toml": "beam = 200"}, ["--config", "c.toml"], "beam = 200"),
        ({"c.toml": "heads = 5"}, ["--config", "c.toml"], "multiple of heads 5"),
        ({"c.toml": "dropout: 1"}, ["--config", "c.toml"], "c.toml is not TOML"),
    ],
)
def test_invalid_input_prints_an_error_and_writes_nothing(
    run_cli, tmp_path, monkeypatch, files, arguments, message
):
    monkeypatch.chdir(tmp_path)
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    status, stdout, stderr = run_cli("train", *arguments)
    assert status != 0
    assert message in stderr
    assert not stdout
    assert not (tmp_path / "runs").exists()


def test_pairs_over_the_length_limit_are_logged(pairs, tiny_settings, tmp_path, caplog):
    long_pairs = [(f"TEA {number} " * 200, f"Tea {number}.") for number in range(30)]
    gigr.fit(pairs[:30] + long_pairs, out=tmp_path, **tiny_settings)
    assert "training pairs of over 1000 characters" in caplog.text
    assert "the test set, line" in caplog.text


def test_quick_preset_scales_with_the_corpus_size():
    def get_settings(pair_count):
        split = Split(["A B"] * pair_count, ["a sentence of some eighty bytes " * 2] * pair_count)
        return resolve_settings(Corpus("c", split, split, split), scheme="generic")

    small_settings, large_settings = get_settings(100), get_settings(100_000)
    assert small_settings.max_steps * 10 <= large_settings.max_steps
    assert small_settings.subwords * 4 <= large_settings.subwords
    assert small_settings.dropout > large_settings.dropout + 0.1


def test_noise_deletes_inserts_and_substitutes_at_equal_rates():
    batch, pool = gigr.parse_batch(["A A A A A A"] * 3000 + [""]), gigr.parse_batch(["B"])
    lines = add_noise(batch, pool, 0.3, np.random.default_rng(0))
    glosses = " ".join(lines).split()
    assert glosses.count("A") / 18000 == pytest.approx(0.8, abs=0.01)
    assert glosses.count("B") / 18000 == pytest.approx(0.2, abs=0.01)
    assert lines[-1] == ""
    assert all(add_noise(gigr.parse_batch(["A"] * 99), pool, 0.99, np.random.default_rng(0)))


def test_muon_matches_torch_muon():
    torch.manual_seed(0)
    matrices = [torch.randn(shape) for shape in ((8, 20), (20, 8), (8, 20))]
    reference_matrices = [matrix.clone() for matrix in matrices]
    muon = Muon(matrices, 0.1, torch.float32)
    for group in muon.param_groups:
        group["lr"] = torch.tensor(0.1)
    reference_muon = torch.optim.Muon(
        reference_matrices, lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw"
    )
    for _ in range(3):
        for matrix, reference_matrix in zip(matrices, reference_matrices, strict=True):
            matrix.grad = torch.randn_like(matrix)
            reference_matrix.grad = matrix.grad.clone()
        muon.step()
        reference_muon.step()
    torch.testing.assert_close(matrices, reference_matrices, atol=0.005, rtol=0)


def test_noise_does_not_split_a_gloss_with_spaces():
    lines = ['DCL:B"flat surface" fs-JOHN'] * 50
    noisy_lines = add_seeded_noise(lines, lines, 1)
    assert all(line.count("flat") == line.count("surface") for line in noisy_lines)


def test_scoring_tokenizer_does_not_affect_the_subwords(network_factory):
    word_level_vocabulary, character_level_vocabulary = (
        network_factory(tokenize=name).spec.subwords.tokenizer.get_vocab()
        for name in ("13a", "char")
    )
    assert word_level_vocabulary == character_level_vocabulary
