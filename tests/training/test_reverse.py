"""Reverse (text-to-gloss) models, and reranking with them."""

import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gigr
from gigr.nn.cuda_graphs import to_device
from gigr.nn.network import Network
from gigr.serialization.model_directory import Model
from gigr.text.normalization import swap_case, tokenize_text
from gigr.training.data.batches import collate_batch
from gigr.translation.rescoring import ReverseModel


@pytest.fixture(scope="module")
def reverse_model_directory(pairs, tiny_settings, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs") / "reverse"
    mixed_case_pairs = [(glosses.replace("NOT-", "neg-"), text) for glosses, text in pairs]
    overrides = {"max_steps": 300, "batch_size": 32, "subword_dropout": 0, "dropout": 0.1}
    gigr.fit(mixed_case_pairs, out=directory, reverse=True, **tiny_settings | overrides)
    return directory


def test_output_glosses_have_the_casing_of_the_corpus(reverse_model_directory):
    results = gigr.load(reverse_model_directory).results(
        ["I do not see tea.", "they want MAPS.", "You need bread ."]
    )
    assert [result.text for result in results] == [
        "IX-1P neg-SEE TEA",
        "IX-3P WANT MAPS",
        "IX-2P NEED BREAD",
    ]
    assert not any(result.warnings for result in results)


def test_each_sentence_of_a_line_is_glossed(reverse_model_directory):
    translator = gigr.load(reverse_model_directory)
    assert translator.translate(["I see tea. They want maps."]) == ["IX-1P SEE TEA IX-3P WANT MAPS"]


def test_unknown_word_is_copied_in_uppercase_with_a_warning(reverse_model_directory):
    (result,) = gigr.load(reverse_model_directory).results(["Größe"])
    assert (result.text, result.warnings[0].kind) == ("GRÖSSE", "unknown")


def test_line_doubled_in_length_by_tokenization_translates_at_max_beam(reverse_model_directory):
    (result,) = gigr.load(reverse_model_directory).results(["I see" + "," * 900], beam=100)
    assert result.text


def test_default_output_directory_has_a_reverse_suffix(
    run_cli, corpus_csv_path, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    status, stdout, _ = run_cli("train", "--data", corpus_csv_path, "--reverse", "--max-steps", 2)
    assert status == 0 and "\ntext       " in stdout and "reference  IX-" in stdout
    assert gigr.load("runs/toy-csv-reverse").settings.reverse


def test_ensemble_rejects_opposite_directions(reverse_model_directory, trained_model_directory):
    with pytest.raises(gigr.GigrError, match="opposite directions"):
        gigr.load([trained_model_directory, reverse_model_directory])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text() | st.text("aAßẞİıiIσςΣǅ"))  # noqa: RUF001
def test_swap_case_is_its_own_inverse(text):
    assert swap_case(swap_case(text)) == text


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Wait, it's 3.5 (or .5)!", "Wait , it's 3.5 ( or .5 ) !"),
        ("¿Qué tal?", "¿ Qué tal ?"),
        ("我不吃。", "我 不 吃 。"),
        ("나는 간다.", "나는 간다 ."),
    ],
)
def test_tokenize_text_separates_punctuation(text, expected):
    assert tokenize_text(text) == expected


def test_forced_decoding_scores_match_pytorch(reverse_model_directory):
    model = Model.load(reverse_model_directory)
    spec, line = model.spec, "IX-1P neg-SEE TEA"
    texts = ["I do not see tea.", "I see tea.", "You want maps."]
    scores = ReverseModel(model, "float32").score_sources([line], [texts])
    unsmoothed_settings = spec.settings.model_copy(update={"label_smoothing": 0})
    network = Network.from_weights(
        replace(spec, settings=unsmoothed_settings), model.weights
    ).eval()
    target = spec.subwords.encode([swap_case(line)])
    batches = [
        collate_batch(spec, gigr.parse_batch([tokenize_text(text)]), target) for text in texts
    ]
    device = next(network.parameters()).device
    expected_scores = [-network(*to_device(device, batch)).item() for batch in batches]
    np.testing.assert_allclose(scores, expected_scores, atol=1e-3)
    assert scores[0] > max(scores[1:])


def test_reranking_adds_the_weighted_log_probability_of_the_glosses(
    trained_model_directory, reverse_model_directory
):
    base_model, line = Model.load(trained_model_directory), "IX-2P WANT RICE"
    metadata = base_model.metadata.model_copy(update={"rerank_weight": 0.5})
    model = replace(base_model, metadata=metadata, reverse=Model.load(reverse_model_directory))
    base_scores = dict(gigr.Translator([base_model], compute_type="float32").nbest([line], 5)[0])
    reranked_nbest = gigr.Translator([model], compute_type="float32").nbest([line], 5)[0]
    reverse_model = ReverseModel(model.reverse, "float32")
    log_probabilities = reverse_model.score_sources([line], [list(base_scores)])
    expected = {
        text: base_scores[text] + log_probability / 2
        for text, log_probability in zip(base_scores, log_probabilities, strict=True)
    }
    actual = {text: score for text, score in reranked_nbest if text in base_scores}
    assert len(actual) >= 3
    assert actual == pytest.approx({text: expected[text] for text in actual}, abs=1e-4)
    assert list(actual) == sorted(actual, key=expected.get, reverse=True)


def test_reverse_model_is_saved_only_with_a_nonzero_rerank_weight(
    run_cli, corpus_csv_path, tiny_settings, tmp_path
):
    run_directory, export_directory = tmp_path / "run", tmp_path / "export"
    translator = gigr.fit(corpus_csv_path, out=run_directory, rerank_weights=[0.1], **tiny_settings)
    assert not (run_directory / "unfinished-run").exists()
    assert run_cli("export", run_directory, export_directory)[0] == 0
    assert json.loads((export_directory / "reverse-facts.json").read_text())["corpus"] == "unnamed"
    lines = ["IX-1P SEE TEA"]
    assert gigr.load(export_directory).results(lines) == translator.results(lines)
    (export_directory / "reverse-subwords.json").write_text("{}")
    with pytest.raises(gigr.GigrError, match=r"reverse-subwords\.json has been changed"):
        gigr.load(export_directory)
    gigr.fit(
        corpus_csv_path, out=run_directory, rerank_weights=[0], overwrite=True, **tiny_settings
    )
    assert not list(run_directory.glob("reverse-*"))
