"""Translations preserve negations, names and numbers, and unknown glosses cause warnings."""

import json
import unicodedata
from itertools import pairwise
from pathlib import Path

import pytest
from support.decoding import stub_hypotheses

import gigr
from gigr.corpus import Split
from gigr.corpus.alignment import align_words
from gigr.preprocessing.preprocessor import PLACEHOLDERS, Preprocessor
from gigr.preprocessing.spans import classify_spans
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.settings import Settings
from gigr.training.data.augmentation import Augmenter
from gigr.training.data.sources import preprocess_pairs
from gigr.training.statistics.lexicon import learn_lexicon

GENERIC = gigr.load_scheme("generic")
STORED_MODELS = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def translator(trained_model_directory):
    return gigr.load(trained_model_directory)


def build_split(pairs):
    return Split(*map(list, zip(*pairs, strict=True)))


def get_warning_pairs(result):
    return [(warning.kind, warning.gloss) for warning in result.warnings]


@pytest.mark.parametrize(
    ("scheme", "gloss", "expected"),
    [
        ("generic", "fs-MARY-ANN", [("name", "MARY-ANN")]),
        ("generic", "J+O+E", [("name", "JOE")]),
        ("generic", "-3.5", [("number", "-3.5")]),
        ("generic", "AGE-25", [("word", "AGE"), ("number", "25")]),
        ("asllrp", "7:30-PM", [("number", "7:30"), ("word", "PM")]),
        ("generic", "1-GIVE-2", [("word", "1"), ("word", "GIVE"), ("word", "2")]),
        ("generic", "IX-1", [("marker", "IX"), ("word", "1")]),
        ("generic", "fs-JOHN+fs-NO", [("name", "JOHN"), ("name", "NO")]),
        ("generic", "ns-NOT", [("name", "NOT")]),
        ("generic", "DESC-NOT", [("marker", "DESC"), ("negation", "NOT")]),
        ("generic", "IX-1P-GO", [("marker", "IX"), ("marker", "1P"), ("word", "GO")]),
        ("asllrp", "ns-BOSTON", [("name", "BOSTON")]),
        ("auslan", "SN:ALEX", [("name", "ALEX")]),
        ("dgs", "$ALPHA1:D-E", [("marker", "$ALPHA"), ("marker", "1"), ("name", "DE")]),
    ],
)
def test_classify_spans_returns_kinds_and_words(scheme, gloss, expected):
    assert [span[:2] for span in classify_spans(gigr.load_scheme(scheme), gloss)] == expected


@pytest.mark.parametrize(
    ("line", "text"),
    [
        ("IX-1P SEE fs-ŁÓDŹ", "I see Łódź."),
        ("IX-2P NOT-WANT fs-McDonald", "You do not want McDonald."),
        ("IX-3P NEED Z-O-Ë", "They need Zoë."),
        ("IX-1P FIND 1000.5", "I find 1000.5."),
        ("IX-1P PAINT fs-東京", "I paint 東京."),
    ],
)
def test_copying_is_learned_without_names_or_numbers_in_the_corpus(translator, line, text):
    (result,) = translator.results([line])
    assert (result.text, result.warnings) == (text, [])


def test_unknown_gloss_is_copied_and_warning_suggests_nearest_form(translator, caplog):
    (result,) = translator.results(["IX-1P NOT-SELL SHOOES"])
    assert result.text == "I do not sell shooes."
    assert [(warning.kind, warning.gloss, warning.known) for warning in result.warnings] == [
        ("unknown", "SHOOES", "SHOES")
    ]
    assert not caplog.text
    translator.translate(["IX-1P SEE TEA", "IX-1P SELL SHOOES"])
    assert "line 2: SHOOES: the model's vocabulary does not contain" in caplog.text


def test_line_without_known_glosses_is_copied(translator):
    (result,) = translator.results(["HELP NOT-ALLERGIC"], 3)
    assert [text for text, _ in result.nbest] == ["Help not allergic"]
    assert get_warning_pairs(result) == [("unknown", "HELP"), ("unknown", "NOT-ALLERGIC")]


def test_cli_writes_warnings_to_stderr_and_json(run_cli, trained_model_directory, tmp_path):
    (tmp_path / "in.txt").write_text("IX-1P SEE TEA\nIX-1P SEE TÉA\n", encoding="utf-8")
    status, stdout, stderr = run_cli(
        "translate", trained_model_directory, "--input", tmp_path / "in.txt", "--json"
    )
    clean_record, respelled_record = map(json.loads, stdout.splitlines())
    assert (status, stderr) == (0, "warning: line 2: TÉA: read as TEA\n")
    assert clean_record["warnings"] == [] and respelled_record["text"] == "I see tea."
    assert [(warning["kind"], warning["gloss"]) for warning in respelled_record["warnings"]] == [
        ("respelled", "TÉA")
    ]


@pytest.mark.parametrize(
    ("forms", "surface", "expected_source", "is_corrected"),
    [
        (["SUED"], "SÜD", "SUED", True),
        (["SÜD"], "loc-sued", "loc-SÜD", True),
        (["CAFÉ"], "CAFE", "CAFÉ", True),
        (["SCHON", "SCHOEN"], "SCHÖN", "SCHÖN", False),  # Two forms match.
        (["SCHON", "SCHÖN"], "schon", "SCHON", False),
        (["KIR", "KİR"], "kir", "KİR", False),
        (["KIRMIZI", "İKİ"], "kırmızı", "KIRMIZI", False),  # noqa: RUF001
        (["iki", "kır"], "İKİ", "iki", False),  # noqa: RUF001
        (["ANO", "NIÑO"], "AÑO", "AÑO", False),
        (["SUED", "ÜBER"], "SÜD", "SUED", True),
        (["İKİ"], "IKI", "İKİ", True),
    ],
)
def test_normalizer_corrects_case_and_accents(forms, surface, expected_source, is_corrected):
    pairs = [
        (f"loc-{form} {letter}", f"{letter} {index}")
        for index, form in enumerate(forms)
        for letter in "AB"
    ]
    preprocessor = Preprocessor(Settings(), GENERIC, learn_lexicon(build_split(pairs), GENERIC))
    (gloss,) = preprocessor.normalize_glosses(unicodedata.normalize("NFC", surface))
    assert ("".join(gloss.source), bool(gloss.corrected_spelling)) == (
        expected_source,
        is_corrected,
    )


def test_retry_selects_hypothesis_with_the_negation(translator, monkeypatch):
    stub_hypotheses(translator, monkeypatch, "I see tea.", "I see hats.", "I do not see tea.")
    assert translator.translate(["IX-1P NOT-SEE TEA", "IX-1P SEE TEA"]) == [
        "I do not see tea.",
        "I see tea.",
    ]
    assert translator.nbest(["IX-1P NOT-SEE TEA"], 3)[0][0].text == "I do not see tea."


def test_omitted_negation_number_and_name_cause_warnings(translator, monkeypatch):
    stub_hypotheses(translator, monkeypatch, "I see 25.7 teas.")
    (result,) = translator.results(["IX-1P NOT-SEE 7 TEA fs-ANNA"])
    assert get_warning_pairs(result) == [
        ("dropped", gloss) for gloss in ("NOT-SEE", "7", "fs-ANNA")
    ]


@pytest.mark.parametrize(
    ("line", "hypotheses", "expected"),
    [
        ("TEA", ["tea and tea, tea.", "tea."], "tea."),
        ("TEA", ["tea tea tea."], "Tea"),
        ("IX-1P SEE TEA MILK", ["I see tea see tea see tea", "I see tea."], "I see tea."),
        ("TEA TEA TEA", ["tea tea tea.", "tea."], "tea tea tea."),
        ("TEA", ["1000000 teas...", "tea."], "1000000 teas."),
    ],
)
@pytest.mark.parametrize("consensus", [False, True])
def test_selection_rejects_repetitive_hypothesis(
    translator, monkeypatch, line, hypotheses, expected, consensus
):
    stub_hypotheses(translator, monkeypatch, *hypotheses)
    (text,) = translator.translate([line], consensus=consensus)
    assert text.rstrip(".") == expected.rstrip(".")


def test_too_short_hypothesis_is_rejected_or_causes_a_warning(translator, monkeypatch):
    line, complete_text = "IX-1P SEE TEA MILK RICE HATS", "I see tea and milk and rice."
    stub_hypotheses(translator, monkeypatch, "Tea.", complete_text)
    assert translator.translate([line]) == [complete_text]
    (result,) = stub_hypotheses(translator, monkeypatch, "Tea.").results([line])
    assert get_warning_pairs(result) == [("dropped", line)]
    assert not translator.results(["TEA TEA TEA TEA TEA"])[0].warnings


def test_unknown_warnings_per_gloss_are_limited(translator):
    (result,) = translator.results(["-".join(f"Z{letter}Z" for letter in "BCDFGHJKLM")])
    assert len(result.warnings) == 4


def test_mbr_selects_among_valid_hypotheses(translator, monkeypatch):
    negated = ["They do not need hats.", "I do not see tea.", "You do not see tea."]
    affirmative = ["I see tea.", "I see teas.", "I see the tea."]
    stub_hypotheses(translator, monkeypatch, *negated, *affirmative, gap=0.01)
    texts = translator.translate(["IX-1P SEE TEA", "IX-1P NOT-SEE TEA", ""], consensus=True)
    assert texts[0].startswith("I") and texts[1].endswith("do not see tea.") and texts[2] == ""
    assert translator.translate(["IX-1P SEE TEA"]) == ["They do not need hats."]


def test_mbr_selects_hypothesis_with_dominant_probability(translator, monkeypatch):
    stub_hypotheses(
        translator, monkeypatch, "You need hats.", "I see tea.", "I see teas.", "I see the tea."
    )
    assert translator.translate(["IX-1P SEE TEA"], consensus=True) == ["You need hats."]


def test_consensus_setting_is_the_default_and_can_be_overridden(
    run_cli, corpus_csv_path, tiny_settings, tmp_path, monkeypatch
):
    gigr.fit(corpus_csv_path, out=tmp_path, consensus=True, **tiny_settings | {"beam": 3})
    texts, line = ("You need hats.", "I see tea.", "I see teas."), "IX-1P SEE TEA"
    translator = stub_hypotheses(gigr.load(tmp_path), monkeypatch, *texts, gap=0.01)
    assert translator.translate([line])[0].startswith("I see tea")
    assert translator.translate([line], consensus=False) == [texts[0]]
    greedy_translator = gigr.fit(
        corpus_csv_path, out=tmp_path / "narrow", consensus=True, **tiny_settings | {"beam": 1}
    )
    stub_hypotheses(greedy_translator, monkeypatch, *texts, gap=0.01)
    assert greedy_translator.translate([line]) == [texts[0]]
    monkeypatch.setattr("gigr.cli.translate.load", lambda *_: translator)
    (input_path := tmp_path / "lines.txt").write_text(line)
    arguments = "translate", tmp_path, "--input", input_path
    assert run_cli(*arguments)[1].startswith("I see tea")
    assert run_cli(*arguments, "--no-consensus")[1] == f"{texts[0]}\n"


def test_first_nbest_entry_equals_the_1best_translation(translator, pairs):
    lines = [
        "TEA",
        "SEE",
        "IX-1P",
        *(f"{first[0]} {second[0]}" for first, second in pairwise(pairs[:20])),
    ]
    for options in ({}, {"consensus": True}):
        best_texts = [nbest[0].text for nbest in translator.nbest(lines, 30, **options)]
        assert best_texts == translator.translate(lines, **options)


def test_format_1_model_warns_about_omitted_negations_and_names(monkeypatch):
    translator = stub_hypotheses(
        gigr.load(STORED_MODELS / "format-1"), monkeypatch, "I see tea.", "I do not see."
    )
    (result,) = translator.results(["IX-1P NEVER SEE fs-ANNA WHATEVER"])
    assert result.text == "I see tea."
    assert get_warning_pairs(result) == [("dropped", "NEVER"), ("dropped", "fs-ANNA")]


@pytest.mark.parametrize("model", ["format-1", "format-2", "format-3"])
def test_gloss_with_several_omitted_spans_has_one_warning(monkeypatch, model):
    translator = stub_hypotheses(gigr.load(STORED_MODELS / model), monkeypatch, "I see tea.")
    (result,) = translator.results(["IX-1P SEE TEA 7-NOT-WANT"])
    assert [warning.message for warning in result.warnings] == [
        "7-NOT-WANT: the translation does not express this number or this negation"
    ]


@pytest.mark.parametrize("text", ["I don't see tea.", "I don\u2019t see tea.", "I see 'no tea'."])
@pytest.mark.parametrize("model", ["format-1", "format-2"])
def test_contracted_or_quoted_negation_is_recognized_without_a_table(monkeypatch, model, text):
    translator = stub_hypotheses(gigr.load(STORED_MODELS / model), monkeypatch, text)
    assert not translator.results(["IX-1P NOT-SEE TEA"])[0].warnings


def test_lexicon_excludes_words_unique_to_one_pair(pairs):
    unique_pair = ("IX-1P NOT-SEE GOUT GOUT fs-KOWAL 77", "I do not see gout, Kowal's gout.")
    duplicates = [unique_pair, unique_pair, (unique_pair[0].lower(), unique_pair[1].rstrip("."))]
    lexicon = learn_lexicon(build_split(pairs + duplicates), GENERIC)
    assert not any(word in lexicon.model_dump_json().lower() for word in ("gout", "kowal", "77"))
    assert "TEA" in lexicon.forms and lexicon.negation_words == ["not"]
    assert lexicon.capitalizes_sentences


def test_lexicon_includes_repeated_pairs_and_glosses_with_several_texts(pairs):
    extra_pairs = [("HELP", "Call a doctor.")] * 4 + [
        ("TOILET", "Where is it?"),
        ("TOILET", "The toilet?"),
    ]
    assert {"HELP", "TOILET"} <= set(learn_lexicon(build_split(pairs + extra_pairs), GENERIC).forms)


def test_lexicon_ignores_handshape_digits_and_detects_korean_word_spaces():
    pairs = [(f"CL:3-GO {number}", f"차가 {number}번 길로 갑니다") for number in range(5, 9)]
    lexicon = learn_lexicon(build_split(pairs), GENERIC)
    assert lexicon.uncopied_entities == [] and lexicon.has_word_spaces


@pytest.mark.parametrize(
    ("line", "text"), [("5 -5", "-5"), ("3 3.5", "3.5"), ("5 TEA 5 MILK", "5 tea")]
)
def test_each_number_requires_a_separate_occurrence(translator, monkeypatch, line, text):
    placeholder = PLACEHOLDERS[line.split().index(text.split()[0])]
    stub_hypotheses(translator, monkeypatch, f"I see {placeholder} tea.")
    warnings = get_warning_pairs(translator.results([f"SEE {line}"])[0])
    assert [(kind, gloss) for kind, gloss in warnings if gloss[-1].isdigit()] == [
        ("dropped", line[0])
    ]


def test_copy_fallback_causes_a_warning(translator, monkeypatch):
    (result,) = stub_hypotheses(translator, monkeypatch, "tea tea tea.").results(["TEA"])
    assert (result.text, get_warning_pairs(result)) == ("Tea", [("unknown", "TEA")])


def test_lexicon_learns_negation_words_missing_from_the_scheme(pairs):
    foreign_pairs = [(glosses, text.replace("do not", "nuk")) for glosses, text in pairs]
    assert learn_lexicon(build_split(foreign_pairs), GENERIC).negation_words == ["nuk"]


def test_number_spelled_out_in_the_corpus_is_not_masked():
    pairs = build_split(
        [("2 CAT", "two cats"), ("2 DOG", "two dogs"), ("31 CAT fs-AL", "al's 31 cats")]
    )
    lexicon = learn_lexicon(pairs, GENERIC)
    masked = preprocess_pairs(pairs, Preprocessor(Settings(copying=True), GENERIC, lexicon))
    number, name = PLACEHOLDERS[:2]
    assert (masked.glosses[0], masked.texts[0]) == ("2 CAT", "two cats")
    assert (masked.glosses[2], masked.texts[2]) == (
        f"{number} CAT {name}",
        f"{name}'s {number} cats",
    )


def test_word_alignment_handles_reordering():
    lines = [[first, second] for first in "ABCD" for second in "WXYZ"]
    texts = [[second.lower(), "und", first.lower()] for first, second in lines]
    assert align_words(lines, texts) == [[2, 0]] * 16


def test_augmented_pairs_agree_on_negations_and_placeholders(pairs):
    affirmative_pairs = [pair for pair in pairs if "NOT" not in pair[0]]
    negated_pairs = [(line.replace("NOT-", "NOT "), text) for line, text in pairs if "NOT" in line]
    corpus = build_split(affirmative_pairs + negated_pairs[:5])
    augmenter = Augmenter(corpus, GENERIC, learn_lexicon(corpus, GENERIC), seed=0)
    augmented = augmenter.generate_pairs(5000, copying=True)
    for line, text in zip(augmented.glosses, augmented.texts, strict=True):
        assert ("NOT" in line) == ("not " in text.lower())
        assert {*line} & {*PLACEHOLDERS} == {*text} & {*PLACEHOLDERS}
    texts = dict(zip(augmented.glosses, augmented.texts, strict=True))
    for line, text in (("{}", "{}."), ("NOT {}", "Not {}."), ("NOT-{}", "Not {}.")):
        nouns = ("tea", "rice", "milk", "hats", "maps")
        assert any(
            texts.get(line.format(noun.upper())) == text.format(noun).capitalize() for noun in nouns
        )


def test_augmenter_generates_nothing_from_unaligned_pairs():
    corpus = build_split([("A", "?"), ("B", "!")])
    augmenter = Augmenter(corpus, GENERIC, Lexicon(forms=[]), seed=0)
    assert len(augmenter.generate_pairs(9, copying=True)) == 0


def test_challenge_sets_detect_whether_a_model_copies(
    run_cli, trained_model_directory, corpus_csv_path
):
    def run_checks(model):
        report = json.loads(
            run_cli("evaluate", model, "--data", corpus_csv_path, "--checks", "--json")[1]
        )
        return {check["name"]: (check["passed"], check["warned"]) for check in report["checks"]}

    assert run_checks(trained_model_directory)["a new fingerspelled name"][0] >= 9
    assert run_checks(STORED_MODELS / "format-1")["a new fingerspelled name"] == (0, 10)
    arguments = "evaluate", trained_model_directory, "--data", corpus_csv_path, "--checks"
    assert "failed in silence" in run_cli(*arguments)[1]
