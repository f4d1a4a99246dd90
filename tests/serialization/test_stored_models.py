"""Models saved by earlier releases. Never regenerate one: add a directory for a new format."""

import json
from pathlib import Path

import pytest

import gigr

STORED_MODELS = Path(__file__).parents[1] / "stored"
# By model and input line: the text and score from the release that saved the model.
EXPECTED_TRANSLATIONS = json.loads((STORED_MODELS / "translations.json").read_text())


@pytest.mark.parametrize("name", EXPECTED_TRANSLATIONS)
def test_stored_model_reproduces_translations(name):
    texts, scores = zip(*EXPECTED_TRANSLATIONS[name].values(), strict=True)
    translator = gigr.load(STORED_MODELS / name, compute_type="float32")
    nbest_lists = translator.nbest(EXPECTED_TRANSLATIONS[name], 1)
    assert tuple(best.text for (best,) in nbest_lists) == texts
    assert [best.score for (best,) in nbest_lists] == pytest.approx(scores, abs=1e-4)


def test_format_1_loads_metadata_and_settings():
    translator = gigr.load(STORED_MODELS / "format-1")
    assert translator.facts.pairs == {"train": 230, "dev": 29, "test": 29}
    assert translator.facts.scores["test"]["BLEU-4"].value == pytest.approx(100.0, abs=0.01)
    assert (translator.settings.width, translator.settings.max_steps) == (32, 200)
