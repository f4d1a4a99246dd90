"""The rule-based glosser. Most tests read stored parses from `parses.json` instead of spaCy."""

import json
import re
from pathlib import Path
from random import Random

import pytest

import gigr
from gigr.glossing.discourse import Discourse
from gigr.glossing.glosser import Glosser
from gigr.glossing.style import Style
from gigr.glossing.tables import load_notation, parse_language, read_table_text
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.settings import Settings

PARSES = json.loads(Path(__file__).with_name("parses.json").read_text(encoding="utf-8"))
LANGUAGE_BY_TEXT = {text: language for language, texts in PARSES.items() for text in texts}
ENGLISH = parse_language(read_table_text("en"))
PREPROCESSOR = Preprocessor.for_canonicalization(
    Settings(), gigr.load_scheme("generic"), Lexicon(forms=[], is_canonical=True)
)


def canonicalize(line):
    return PREPROCESSOR.canonicalize_line(line).upper()


def join_spelled_letters(line):
    return re.sub(r"(?<=\b\w)[- ](?=\w\b)", "", line)


def sample_pairs(text, sign_list=(), count=200):
    glosser, rng = Glosser(read_table_text(LANGUAGE_BY_TEXT[text]), sign_list), Random(0)
    styles = (Style.sample(rng, glosser.sign_list.conventions) for _ in range(count))
    return [
        glosser.generate_pair(PARSES[LANGUAGE_BY_TEXT[text]][text], style, Discourse(), rng)
        for style in styles
    ]


@pytest.mark.parametrize(
    ("text", "expected_lines"),
    [
        (
            "I have an appointment tomorrow.",
            ["TOMORROW APPOINTMENT ME HAVE", "TOMORROW IX-1p HAVE APPOINTMENT"],
        ),
        ("Where do you live?", ["YOU LIVE WHERE", "WHERE YOU LIVE", "IX-2P LIVE WHERE"]),
        ("My mother will cook rice.", ["MY MOTHER RICE COOK WILL", "MY MOTHER WILL COOK RICE"]),
        ("My mother is sick.", ["MY MOTHER SHE SICK", "MOTHER SHE SICK", "ME MOTHER SICK"]),
        ("If it rains, we will stay home.", ["IF RAIN , WE WILL STAY HOME"]),
        ("Ich habe morgen einen Termin.", ["MORGEN ICH TERMIN HABEN"]),
        ("Wir können heute nicht kommen.", ["HEUTE WIR KOMMEN KANN NICHT"]),
    ],
)
def test_samples_include_multiple_orders_and_conventions(text, expected_lines):
    assert {(line, text) for line in expected_lines} <= set(sample_pairs(text, count=6000))


@pytest.mark.parametrize(
    ("text", "required_pattern"),
    [
        ("Tom doesn't like the red car.", r"NOT|NO\b|NEG|neg|N'?T|hs|shake"),
        ("We can't come because it is raining.", r"NOT|NO\b|NEG|neg|N'?T|hs|shake"),
        ("Wir können heute nicht kommen.", r"NICHT|NEIN|neg|hs|shake"),
        # A repeated pronoun also marks a question.
        ("Are you hungry?", r"(\?|QM(wg)?|QUESTION|Q|(q|y/n|QM|wig)\W)$|(YOU|2).* .*(YOU|2)"),
        ("Turn on the light.", r"ON\b|on\b"),
        ("Ich mache die Tür zu.", r"(?i)ZU"),
        ("It is -5 degrees outside.", r"-5"),
    ],
)
def test_semantically_required_words_are_never_omitted(text, required_pattern):
    assert not [line for line, _ in sample_pairs(text) if not re.search(required_pattern, line)]


def test_names_and_numbers_are_substituted_on_both_sides():
    pairs = sample_pairs("Tom doesn't like the red car.")
    assert len({text for _, text in pairs}) > 20
    names = [(line, text.split()[0]) for line, text in pairs if text.split()[1] == "doesn't"]
    assert names and all(name.upper() in re.sub("[- ]", "", line.upper()) for line, name in names)
    numerals = [
        (line, text.split()[3]) for line, text in sample_pairs("She gave me three books yesterday.")
    ]
    assert len({numeral for _, numeral in numerals}) > 10
    assert all(numeral in line for line, numeral in numerals if numeral.isdecimal())


def test_text_has_gender_only_if_glosses_mark_gender():
    pairs = sample_pairs("Tom said he was tired.", count=1000)
    masculine_signs = "|".join(["he", "him", *ENGLISH.gendered_nouns["masculine"], "guy"])
    for line, text in pairs:
        if re.search(r"\bhe\b", text):
            assert re.search(rf"(?i)\b({masculine_signs})\b", join_spelled_letters(line)), line
    assert any(re.search("says they are tired", text) and "IX-3" in line for line, text in pairs)


def test_text_has_past_tense_only_if_glosses_mark_past_tense():
    pairs = sample_pairs("I bought some bread.")
    assert {text for _, text in pairs} == {"I bought some bread.", "I buy some bread."}
    for line, text in pairs:
        assert bool(re.search("FINISH|PAST|BEFORE", line)) == ("bought" in text)


def test_pointing_sign_refers_to_a_noun_of_an_earlier_sentence():
    glosser, rng, pairs = Glosser(read_table_text("en")), Random(0), set()
    for _ in range(200):
        style = Style.sample(rng, glosser.sign_list.conventions)
        discourse = Discourse(genders={"feminine"})
        pairs.add(glosser.generate_pair(PARSES["en"]["She needs money."], style, discourse, rng))
    assert ("IX-3p NEED MONEY", "She needs money.") in pairs
    first_pairs = sample_pairs("She needs money.")
    assert all("SHE" in line for line, text in first_pairs if text.startswith("She"))


def test_agent_of_a_passive_is_never_an_unmarked_object():
    for line, _ in sample_pairs("The man was bitten by a dog."):
        assert not re.search(r"MAN (\w+ )?BIT(E|TEN) DOG", line) or "BY" in line, line


def test_abusive_sentence_is_glossed_verbatim():
    lines = [join_spelled_letters(line).upper() for line, _ in sample_pairs("You are an idiot.")]
    assert all("IDIOT" in line for line in lines)


def test_each_notation_spelling_parses_as_its_span_kind():
    notation = load_notation()
    expected_by_kind = {
        "negation": "YOU GO NOT",
        "question": "YOU GO ?",
        "wh_question": "YOU GO WHQ ?",
        "rhetorical": "YOU GO RHQ",
        "topic": "YOU GO ,",
        "condition": "IF YOU GO ,",
    }
    assert notation.marks.keys() == expected_by_kind.keys()
    for kind, marks in notation.marks.items():
        for mark in marks:
            lines = [f"YOU GO {mark_format.format(mark)}" for mark_format in notation.mark_formats]
            assert {*map(canonicalize, [*lines, f"[YOU GO]{mark}"])} == {expected_by_kind[kind]}
    assert {canonicalize(form.format("TEA")) for form in notation.fingerspelling} == {
        "FS-TEA",
        "TEA",
    }
    assert {canonicalize(form.format("pour-tea")) for form in notation.classifiers} == {
        "CL-POUR-TEA"
    }
    alternatives = (
        form.format(sign="USE", sense="USE", note="use") for form in notation.alternatives
    )
    assert {*map(canonicalize, alternatives)} == {"USE / USE"}


@pytest.mark.parametrize(("pronoun_type", "marker"), [("personal", "IX"), ("possessive", "POSS")])
def test_each_pointing_sign_parses_as_its_grammatical_person(pronoun_type, marker):
    expected_by_person = ["1P", "2P(-PL)?", "3P", "1P-PL", "3P-PL"]
    for convention in load_notation().convention:
        for person, spellings in enumerate(getattr(convention, pronoun_type) or ()):
            pattern = f"{marker}-{expected_by_person[person]}|{'IX|INDEX' * (person == 2)}|WE|THEY"
            assert all(re.fullmatch(pattern, canonicalize(sign)) for sign in spellings if sign), (
                spellings
            )


def test_sign_list_determines_spellings_and_pronouns():
    pairs = sample_pairs("My mother will cook rice.", ["PT:PRO1SG", "PT:POSS1SG", "cook2", "RICE"])
    assert sum("cook2" in line for line, _ in pairs) > 150
    assert not any("POSS-1" in line for line, _ in pairs)


def test_pairs_are_deterministic_for_a_seed():
    glosser, parses = Glosser(read_table_text("en")), list(PARSES["en"].values())
    assert (
        glosser.generate_pairs(parses, "a")
        == glosser.generate_pairs(parses, "a")
        != glosser.generate_pairs(parses, "b")
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I like tea.", True),
        ("You are an idiot.", True),
        ("Two men were injured.", True),
        ("See http://example.org/a_b.", False),
        ('He said "go.', False),
        ("I like tea and " * 20 + "rice.", False),
    ],
)
def test_can_gloss_rejects_only_unsupported_text(text, expected):
    assert Glosser(read_table_text("en")).can_gloss(text) == expected


@pytest.mark.parametrize("sign_list", [None, "IX-1P\nCOOK\nRICE\n"])
def test_fit_with_glosser_requires_no_training_pairs(
    monkeypatch, tiny_settings, tmp_path, sign_list
):
    parse = PARSES["en"]["My mother will cook rice."]
    foods = [
        prefix + suffix
        for prefix in ("ri", "le", "mo", "su")
        for suffix in ("ce", "ntils", "ussaka", "shi")
    ]

    def stub_parse_texts(_, texts):
        return [parse.replace("rice", text.split()[-1][:-1]) for text in texts]

    monkeypatch.setattr(Glosser, "parse_texts", stub_parse_texts)
    if sign_list_path := sign_list and tmp_path / "signs.txt":
        sign_list_path.write_text(sign_list)
    texts = [f"My mother will cook {food}." for food in foods]
    options = {"monolingual": texts, "glosser": "en", "out": tmp_path / "run"}
    translator = gigr.fit(sign_list_path, **options, **tiny_settings)
    assert translator.facts.pairs == {"train": 0, "dev": 1, "test": 1}
    assert translator.facts.rule_glossed >= 14 and "by no signer" in translator.facts.caveat
    assert translator.preprocessor.index.has_form("COOK")
    assert translator.preprocessor.lexicon.synonyms["minemy"] == "MY"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (None, "unknown glosser"),
        ("model = ", "table is invalid"),
        ('model = "x"\nroles = {}\nnegatons = []', "negatons"),
        ('model = "xx_none"\nroles = {}', r"spacy download xx_none|gigr\[glosser\]|spacy"),
    ],
)
def test_invalid_glosser_raises_descriptive_error(tmp_path, table, message):
    if table:
        (tmp_path / "xx.toml").write_text(table)
    texts = [f"I have {count} hats." for count in range(9)]
    with pytest.raises(gigr.GigrError, match=message):
        gigr.fit(monolingual=texts, glosser=tmp_path / "xx.toml", out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("language", PARSES)
def test_spacy_output_matches_stored_parses(language):
    glosser = Glosser(read_table_text(language))
    pytest.importorskip(glosser.language.model)
    assert glosser.parse_texts(list(PARSES[language])) == list(PARSES[language].values())


def test_dictionary_corrects_the_lemma_of_a_second_person_verb():
    pytest.importorskip("de_core_news_sm")
    texts = ["Du kommst heute nicht.", "Du kannst heute nicht.", "Du wohnst heute nicht."]
    parses = Glosser(read_table_text("de")).parse_texts(texts)
    assert [parse.split("\n")[1].split("\t")[2] for parse in parses] == [
        "kommen",
        "können",
        "wohnen",
    ]
