"""Preprocessing of realistic input: punctuation, typography, markup and aliases."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gigr
from gigr.adequacy.validation import build_ignored_warnings
from gigr.corpus import Split, load_corpus
from gigr.preprocessing.preprocessor import PLACEHOLDERS, Preprocessor
from gigr.serialization.lexicon import OPEN_VOCABULARY
from gigr.serialization.settings import Settings
from gigr.training.statistics.lexicon import learn_lexicon

GENERIC = gigr.load_scheme("generic")
EXTRA_GLOSSES = ["REGEN", "MORGEN", "NORD", "NICHT", "WHAT?", "MR.", "WORK-2"]


@pytest.fixture(scope="module")
def preprocessor():
    """Its lexicon is the bundled corpus without the marker `LOC-`, plus `EXTRA_GLOSSES`."""
    train = load_corpus().train
    lines = [line.replace("LOC-", "") for line in train.glosses] + 2 * EXTRA_GLOSSES
    texts = train.texts + [f"{word}." for word in ("One", "Two") for _ in EXTRA_GLOSSES]
    return Preprocessor(
        Settings(copying=True), GENERIC, learn_lexicon(Split(lines, texts), GENERIC)
    )


@pytest.fixture(scope="module")
def translator(trained_model_directory):
    return gigr.load(trained_model_directory)


def render_sources(preprocessor, line):
    """Return the sources of the sentences of `line`, with each copied word in braces."""
    sources = []
    for sentence in preprocessor.prepare_lines([gigr.corpus.clean_glosses(line)])[0]:
        source = sentence.source
        for placeholder, span in sentence.copies:
            source = source.replace(placeholder, f"{{{preprocessor.format_copied_word(span)}}}", 1)
        sources.append(source)
    return " | ".join(sources)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("IX-1P HUNGRY . IX-2P TIRED .", "IX-1P HUNGRY | IX-2P TIRED"),
        ("IX-1P LIKE TEA . IX-1P NOT-LIKE COFFEE .", "IX-1P LIKE TEA | IX-1P NOT-LIKE COFFEE"),
        (
            "IX-2P TIRED? MOTHER COOK RICE! IX-1P EAT",
            "IX-2P TIRED ? | MOTHER COOK RICE | IX-1P EAT",
        ),
        ("IX-1P HUNGRY。IX-2P TIRED。", "IX-1P HUNGRY | IX-2P TIRED"),
        ("MR. fs-LEE EAT ... RICE", "MR. {Lee} EAT RICE"),
        ("IX-2P HUNGRY?", "IX-2P HUNGRY ?"),
        ("IX-2P WANT WHAT? TEA", "IX-2P WANT WHAT? TEA"),
        ("IX-1P HUNGRY.", "IX-1P HUNGRY"),
        ("IX-1P LIKE COFFEE NOT.", "IX-1P LIKE COFFEE NOT"),
        ('"IX-1P HUNGRY"', "IX-1P HUNGRY"),
        ("“ix-1p hungry”", "IX-1P HUNGRY"),
        ("(IX-1P) WANT TEA,MILK, RICE", "IX-1P WANT TEA MILK RICE"),
        ("IX\u20111P HUNGRY", "IX-1P HUNGRY"),
        ("IX-1P NOT\u2013LIKE COFFEE", "IX-1P NOT-LIKE COFFEE"),
        ("ＩＸ-１Ｐ ＨＵＮＧＲＹ", "IX-1P HUNGRY"),  # noqa: RUF001
        ("IX-1P HUNGRY😀", "IX-1P HUNGRY"),
        ("IX-1P BUY BOOK 10 000", "IX-1P BUY BOOK {10 000}"),
        ("IX-1P BUY BOOK 10\u202f000.", "IX-1P BUY BOOK {10 000}"),
        ("COLD \u22125", "COLD {-5}"),
        ("IX-1P WAIT 3-DAY", "IX-1P WAIT {3} DAY"),
        ("IX-1P NEED 3-KEY", "IX-1P NEED {3} KEY"),
        ("IX-1P NEED KEY-3", "IX-1P NEED KEY {3}"),
        ("IX-1P WORK-2 CL:3-STOP", "IX-1P WORK-2 CL:3-STOP"),
        ("IX-1P BUY 2.5-KG COFFEE", "IX-1P BUY {2.5 kg} COFFEE"),
        ("IX-1P WAKE-UP 7:30-PM", "IX-1P WAKE-UP {7:30 pm}"),
        ("IX-1P BUY BOOK QT4471", "IX-1P BUY BOOK {QT4471}"),
        ("SEE AB-12-cd X-15 B2 12-B", "SEE {AB-12-cd} {X-15} {B2} {12-B}"),
        ("IX-1P LIKE fs-DVD", "IX-1P LIKE {DVD}"),
        ("X-A-V-I HUNGRY", "{Xavi} HUNGRY"),
        ("fs-ANNA-3P-HELP-1P", "{Anna} 3P-HELP-1P"),
        ("REGEN1A MORGEN1 NORD1A", "REGEN MORGEN NORD"),
        ("__ON__ MORGEN loc-NORD REGEN-PLUSPLUS <unk> __OFF__", "MORGEN NORD REGEN"),
        ("IX-3p:i (2h)alt.READ_2+++ BOOK02 #CAR", "IX-3P READ BOOK CAR"),
        ("1p:GIVE:2p i:HELP:j BOOK/NOVEL TEA1A*^", "1P-GIVE-2P HELP BOOK TEA"),
        ('5"calm down" "um" ICL:S"wash car" $GEST-OFF^ SEE', "CL-WASH-CAR SEE"),
        ("FS:ANNA(ANA) SEE $ALPHA1:J-O-E ns-fs-OSLO:i", "{Anna} SEE {Joe} {Oslo}"),
        ("NICHT3A REGEN (1h)NOT-LIKE GO(not) [NOT]", "NICHT REGEN NOT-LIKE GO-NOT NOT"),
        ("BOOK_25 KEY_101 READ_02", "BOOK {25} KEY {101} READ"),
        ("SEE [3] [fs-JOHN] <NOT-HUNGRY>", "SEE {3} {John} NOT-HUNGRY"),
        ("HUNGRY/NOT fs-JOHN/fs-MARY", "HUNGRY NOT {John} {Mary}"),
        ("SEE J O H N, BOOK", "SEE {John} BOOK"),
        ("SEE BOOK42 2/3", "SEE {BOOK42} {2/3}"),
    ],
)
def test_preprocessor_produces_expected_source(preprocessor, line, expected):
    assert render_sources(preprocessor, line) == expected


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from([*'-+:_^/.,?"“()[]<>#$* \u2011😀¨', *PLACEHOLDERS, "\ufdd7", "\ufdfa"])
        | st.sampled_from(["NOT", "fs", "CL", "TEA", "IX", "1P", "3", "000", "i", "1A", "G", "loc"])
        | st.text(max_size=2),
        max_size=12,
    ).map("".join)
)
def test_preprocessor_accepts_any_line_and_preserves_a_final_negation(preprocessor, text):
    line = gigr.corpus.clean_glosses(f"SEE {text} NOT")
    (sentences,) = preprocessor.prepare_lines([line])
    assert sentences[-1].source.endswith("NOT")
    assert len(build_ignored_warnings(sentences)) < 2
    assert preprocessor.prepare_pairs([line], [text])[0][0].endswith("NOT")


def test_each_sentence_of_a_line_is_translated(translator):
    line = "IX-1P SEE TEA . IX-2P NOT-WANT RICE. IX-3P NEED MAPS?"
    (result,) = translator.results([line], 2)
    assert result.text == "I see tea. You do not want rice. They need maps?"
    assert not result.warnings and len(result.nbest) == 2


@pytest.mark.parametrize(
    ("line", "sentence_count"),
    [
        ("The baker paints the boat. The pilot sells the kite.", 2),
        ("es regnet . morgen schneit es", 2),
        ("Dr. Lee comes on 3. May, e.g. at 7.30.", 1),
        ('He said "Go!" She went.', 2),
    ],
)
def test_reverse_model_splits_text_into_sentences(line, sentence_count):
    preprocessor = Preprocessor(Settings(reverse=True), GENERIC, OPEN_VOCABULARY)
    assert len(preprocessor.prepare_lines([line])[0]) == sentence_count


@pytest.mark.parametrize("line", ["IX-1P SEE a\x1b[2Jb", "a\x1b[2Jb", "IX-1P SEE fs-a\x1b[2Jb"])
def test_control_characters_in_copied_words_are_escaped(translator, line):
    (text,) = translator.translate([line])
    assert text.isprintable() and "\\x1b" in text


def test_ignored_markup_is_listed_in_one_warning(translator):
    with_markup, markup_only = translator.results(
        ["__ON__ IX-1P:i SEE1A loc-TEA++ <unk>", "__OFF__"]
    )
    assert with_markup.text == "I see tea." and markup_only.text == ""
    assert [(warning.kind, warning.message) for warning in with_markup.warnings] == [
        ("ignored", "ignored markup: __ON__, i, 1A, loc, ++, <unk>")
    ]


@pytest.mark.parametrize(
    "content",
    [
        "ME\tIX-1P\nUM\t\nDUNNO\tIX-1P NOT-SEE\n",
        "\ufeffme;IX-1P\r\num;\r\n\r\ndunno; IX-1P NOT-SEE",
    ],
)
def test_aliases_replace_and_remove_glosses(run_cli, trained_model_directory, tmp_path, content):
    (aliases_path := tmp_path / "aliases.csv").write_text(content, encoding="utf-8")
    (input_path := tmp_path / "in.txt").write_text("UM, ME WANT TEA\nDUNNO RICE\n")
    arguments = "--input", input_path, "--aliases", aliases_path, "--json"
    _, stdout, stderr = run_cli("translate", trained_model_directory, *arguments)
    texts = [json.loads(line)["text"] for line in stdout.splitlines()]
    assert (texts, stderr) == (["I want tea.", "I do not see rice."], "")


def test_alias_mapping_can_swap_glosses(trained_model_directory):
    translator = gigr.load(trained_model_directory, aliases={"TEA": "RICE", "RICE": "TEA"})
    assert translator.translate(["IX-1P SEE TEA"]) == ["I see rice."]


@pytest.mark.parametrize(
    ("content", "message"),
    [("ME IX-1P", "line 1: an alias must be one"), ("A,B\na,C", "line 2: 'a' already")],
)
def test_invalid_aliases_are_rejected(trained_model_directory, tmp_path, content, message):
    (tmp_path / "aliases").write_text(content)
    with pytest.raises(gigr.GigrError, match=message):
        gigr.load(trained_model_directory, aliases=tmp_path / "aliases")


@pytest.mark.parametrize(
    ("gloss", "root", "roles"),
    [
        ("she-GIVE-i", "GIVE", ["agreement", "lexical", "agreement"]),
        ("i-SHOW-you", "SHOW", ["agreement", "lexical", "agreement"]),
        ("X-left", "X", ["reference", "locative"]),
        ("INDX.PRO:2sg", "INDX.PRO", ["lexical", "agreement"]),
        ("PINTAR(2M)", "PINTAR", ["lexical", "hands"]),
    ],
)
def test_parser_handles_lowercase_and_spanish_markers(gloss, root, roles):
    graph = gigr.parse(gloss)
    assert (graph.nodes[graph.root].text, [node.role for node in graph.nodes]) == (root, roles)
