"""Translation of a recogniser's n-best lines and per-sign alternatives."""

from pathlib import Path

import pytest

import gigr
from gigr.readers.clips import read_clips


@pytest.fixture(scope="module")
def translator(trained_model_directory):
    return gigr.load(trained_model_directory)


def build_signs_record(*signs):
    return {"signs": [{sign: 1} if isinstance(sign, str) else sign for sign in signs]}


def build_nbest_record(scores):
    return {"nbest": [{"glosses": line, "score": score} for line, score in scores.items()]}


@pytest.mark.parametrize(
    "record",
    [
        build_signs_record("IX-1P", {"RICE": 0.55, "SEE": 0.45}, "TEA"),
        build_signs_record("IX-1P", "SEE", {"XQZ": 0.6, "TEA": 0.4}),
        build_signs_record("IX-1P", {"IX-2P": 0.55, "": 0.45}, "SEE", "TEA"),
        build_nbest_record({"TEA IX-1P TEA": -0.6, "IX-1P SEE TEA": -0.8}),
    ],
)
def test_rescoring_overrides_the_recognisers_1best(translator, record):
    (result,) = translator.results([record])
    assert (result.glosses, result.text) == ("IX-1P SEE TEA", "I see tea.")
    assert any("first choice" in warning.message for warning in result.warnings)


def test_recogniser_probabilities_break_ties_and_scale_confidence(translator):
    records = [
        build_signs_record("IX-1P", "SEE", {"RICE": probability, "TEA": 1 - probability})
        for probability in (1, 0.9, 0.7, 0.1)
    ]
    results = translator.results(records)
    assert [result.text for result in results] == ["I see rice."] * 3 + ["I see tea."]
    high, medium, low, _ = (result.confidence for result in results)
    assert high > medium > low and low < 0.8


@pytest.mark.parametrize("sign", ["NEVER", "DONT", "7"])
def test_rescoring_preserves_a_probable_negation_or_number(sign):
    (result,) = gigr.load("everyday-en").results(
        [build_signs_record("ME", {sign: 0.7, "": 0.3}, "CAT", "HAVE")]
    )
    assert result.glosses == f"ME {sign} CAT HAVE"


def test_number_omitted_by_rescoring_causes_a_warning(translator):
    (result,) = translator.results([build_nbest_record({"XQZ 7 QZX": -0.6, "IX-1P SEE TEA": -0.8})])
    assert result.text == "I see tea." and result.confidence <= 0.5
    assert ("dropped", "7") in [(warning.kind, warning.gloss) for warning in result.warnings]


def test_probable_1best_is_selected_even_if_out_of_vocabulary():
    clips = list(read_clips(Path(__file__).parents[1] / "readers" / "inputs" / "top-k.jsonl"))
    results = gigr.load("everyday-en").results(clips)
    assert [result.glosses for result in results] == [clip.glosses for clip in clips]


def test_unknown_first_choice_is_overridden_only_by_a_close_alternative(translator):
    (result,) = translator.results([build_signs_record("IX-1P", "SEE", {"XQZ": 0.7, "TEA": 0.3})])
    assert result.glosses == "IX-1P SEE XQZ"


def test_missing_probability_mass_lowers_confidence(translator):
    full_mass, partial_mass = translator.results(
        [build_signs_record("IX-1P", "SEE", {"TEA": probability}) for probability in (1, 0.3)]
    )
    assert partial_mass.confidence == pytest.approx(0.3 * full_mass.confidence)


def test_input_can_mix_records_and_lines(translator):
    lines = [
        "IX-2P WANT HATS",
        build_signs_record("IX-1P", "SEE", "TEA"),
        {"signs": []},
        {"glosses": "TEA"},
    ]
    assert translator.translate(lines) == ["You want hats.", "I see tea.", "", "Tea."]
