"""Coverage prevents omissions and additions, and reports those that remain."""

import json
from dataclasses import replace

import pytest
from support.decoding import stub_hypotheses

import gigr
from gigr.corpus import Split
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.training.data.source_correction import SourceCorrector
from gigr.training.statistics.coverage import CoverageStatistics, learn_coverage


@pytest.fixture(scope="module")
def translator(trained_model_directory):
    return gigr.load(trained_model_directory)


@pytest.mark.parametrize(
    ("line", "text", "expected_warnings"),
    [
        ("IX-1P SEE TEA", "I see tea.", []),
        ("IX-1P SEE TEA TEA", "I see tea.", []),
        ("IX-1P SEE TEA", "I see.", [("dropped", "TEA")]),
        ("IX-1P SEE TEA", "I see tea rice.", [("added", "rice")]),
        ("IX-1P SEE TEA", "You see tea.", [("dropped", "IX-1P"), ("added", "You")]),
        ("IX-1P SEE TEA", "I do not see tea.", [("added", "not")]),
        ("TEA", "tea tea.", [("added", "tea")]),
        (
            "IX-1P NOT-SEE TEA IX-2P NOT-WANT RICE",
            "I do not see tea. You want rice.",
            [("dropped", "NOT-WANT")],
        ),
    ],
)
def test_omissions_and_additions_cause_warnings(
    translator, monkeypatch, line, text, expected_warnings
):
    (result,) = stub_hypotheses(translator, monkeypatch, text).results([line])
    assert [(warning.kind, warning.gloss) for warning in result.warnings] == expected_warnings
    assert (result.confidence > 0.9) == (not expected_warnings)


def test_reordering_lowers_confidence(translator, monkeypatch):
    line, template = "IX-1P SEE TEA IX-2P WANT RICE", "I see {}. You want {}."
    ordered, swapped = (
        stub_hypotheses(translator, monkeypatch, template.format(*nouns))
        .results([line])[0]
        .confidence
        for nouns in (("tea", "rice"), ("rice", "tea"))
    )
    assert swapped < ordered


def test_nbest_excludes_alternatives_with_more_warnings(translator, monkeypatch):
    texts = "I do not see tea.", "I see tea.", "I do not see rice.", "I do not see tea"
    (nbest,) = stub_hypotheses(translator, monkeypatch, *texts).nbest(["IX-1P NOT-SEE TEA"], 4)
    assert [text for text, _ in nbest] == [texts[0], texts[3]]


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("IX-1P SEE TEA IX-2P NOT-WANT HATS", "I see tea. You do not want hats."),
        ("TEA", "Tea."),
    ],
)
def test_out_of_distribution_lines_have_no_omission_or_repetition(translator, line, text):
    assert translator.translate([line]) == [text]


def test_negation_without_a_verb_is_expressed_once(translator):
    (text,) = translator.translate(["IX-1P-NOT"])
    assert text.startswith("I do not") and text.count("not") == 1


def test_coverage_prevents_omissions_of_unguided_search(trained_model_directory, translator):
    line = "IX-1P SEE TEA IX-2P WANT HATS IX-3P SELL MILK"
    model = Model.load(trained_model_directory)
    (unguided,) = gigr.Translator([replace(model, coverage=None)]).translate([line], beam=1)
    (guided,) = translator.translate([line], beam=1)
    words = ("see", "tea", "want", "hats", "sell", "milk")
    assert all(word in guided for word in words) and not all(word in unguided for word in words)


def test_alignment_links_words_to_glosses_across_sentences(translator):
    (result,) = translator.results(["IX-1P NOT-WANT fs-ŁÓDŹ . IX-2P SEE TEA"])
    assert [(link.word, link.position) for link in result.alignment] == [
        *[("I", 0), ("not", 1), ("want", 1), ("Łódź", 2)],
        *[("You", 4), ("see", 5), ("tea", 6)],
    ]
    assert all(result.text[link.start : link.end] == link.word for link in result.alignment)


def test_copy_fallback_has_zero_confidence(translator):
    assert translator.results(["XQZ QZX"])[0].confidence == 0


def test_coverage_table_excludes_words_unique_to_one_pair(translator, pairs):
    unique_pairs = [("IX-1P SEE KUMQUAT", "I see kumquats.")] * 3
    corpus = Split(*map(list, zip(*pairs, *unique_pairs, strict=True)))
    table = learn_coverage(corpus, translator.preprocessor)
    assert "kumquat" not in table.lower()
    assert "tea" in [word for word, *_ in json.loads(table)["words"]]


def test_suffix_is_a_negation_only_if_its_stem_is_not():
    lexicon = Lexicon(forms=[], negation_words=["don't", "nobody", "nobody's"])
    preprocessor = Preprocessor(Settings(), gigr.load_scheme("generic"), lexicon)
    table = CoverageStatistics.from_json(learn_coverage(Split(["A"], ["a"]), preprocessor))
    assert sorted(table.links) == ["'t", "nobody"]


def test_source_correction_makes_glosses_match_the_text(translator):
    correct_sources = SourceCorrector(translator.preprocessor, translator.models[0].coverage)
    lines = ["IX-1P SEE TEA", "IX-1P SEE", "IX-1P SEE TEA RICE"]
    assert correct_sources(Split(lines, ["I see tea."] * 3)).glosses == ["IX-1P SEE TEA"] * 3
