"""What a model of canonical glosses reads for the notation of textbooks, dictionaries and apps."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import gigr
from gigr.preprocessing.preprocessor import NUMBER_PLACEHOLDERS, Preprocessor
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.settings import Settings

WORDS = """ME YOU HE I MY YOUR GO LIKE LIVE PIZZA MILK RAIN STAY HOME HUNGRY THIRSTY WHERE WHAT WHY
SAY CALL TAKE AGE SON USE WEAR HAT ASK GIVE BOOK GOOD MORNING HOW ARE WAR FAR IN MEETING TOPIC NO
DOG SHIRT T POUR TEA"""
CANONICAL_FORMS = ', . ? " / NOT IF WHQ RHQ CL IX POSS 1P 2P 3P PL'
BIGRAMS = {("good", "morning"), ("how", "are"), ("are", "you")}


@pytest.fixture(scope="module")
def preprocessor():
    lexicon = Lexicon(
        forms=f"{WORDS} {CANONICAL_FORMS}".split(),
        numerals=list(NUMBER_PLACEHOLDERS),
        numeral_pattern=".+",
        is_canonical=True,
        capitalizes_sentences=True,
    )
    scheme = gigr.load_scheme("generic")
    return Preprocessor(
        Settings(copying=True), scheme, lexicon, is_bigram=lambda *pair: pair in BIGRAMS
    )


def render_source(preprocessor, line):
    """Return the model's input for `line`, with each copied word in braces."""
    sources = []
    for sentence in preprocessor.prepare_lines([line])[0]:
        source = " ".join(filter(None, sentence.sources))
        for placeholder, span in sentence.copies:
            source = source.replace(placeholder, f"{{{preprocessor.format_copied_word(span)}}}", 1)
        sources.append(source)
    return " | ".join(sources)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (
            "ME GO hs|ME GO HS|me go hs|ME GO (NEG)|ME GO <Head-Shake>|ME GO [head shake]|"
            "ME GO headshake|[hs] ME GO|ME GO. [hs]|[ME GO]neg|(ME GO)-hs|{ME GO}neg|ME GO-[neg]|"
            "ME GO[neg]|ME GO NOT [hs]|ME GO NOT neg|ME GO _NOT_|ME GO N-O-T|ME GO DOESN'T",
            "ME GO NOT",
        ),
        ("ME NOT [LIKE MILK]neg|ME [NOT LIKE MILK]neg|ME NOT LIKE MILK [hs]", "ME NOT LIKE MILK"),
        ("ME HUNGRY [hs] ME THIRSTY|[ME HUNGRY]neg ME THIRSTY", "ME HUNGRY NOT , ME THIRSTY"),
        (
            "YOU GO q|YOU GO [y/n]|YOU GO (Y/N)?|YOU GO QM-wig|[YOU GO]q|YOU GO?|YOU GO-q",
            "YOU GO ?",
        ),
        ("YOU GO [neg] [q]|[[YOU GO]neg]q|YOU GO [neg/q]|YOU GO [neg, q]", "YOU GO NOT ?"),
        ("YOU LIVE whq|YOU LIVE WH-Q|[YOU LIVE]wh", "YOU LIVE WHQ ?"),
        ("YOU LIVE WHERE-whq|YOU LIVE WHERE (wh-q)", "YOU LIVE WHERE ?"),
        ("ME LIKE WHAT-rhet MILK|ME LIKE WHAT (rh-q) MILK", "ME LIKE WHAT RHQ MILK"),
        (
            "PIZZA t ME LIKE|PIZZA (topic), ME LIKE|[PIZZA]T ME LIKE|PIZZA / ME LIKE",
            "PIZZA , ME LIKE",
        ),
        ("[[PIZZA]t YOU LIKE]y/n", "PIZZA , YOU LIKE ?"),
        ("RAIN cond ME STAY|[RAIN]COND, ME STAY|IF RAIN <cond> ME STAY", "IF RAIN , ME STAY"),
        ("MEETING TOPIC WHAT|meeting topic what", "MEETING TOPIC WHAT"),
        ("YOU GO yes/no|YOU GO YES/NO|YOU GO [YES/NO]|YOU GO YES/NO-Q", "YOU GO ?"),
        ("NO, CALL ME!|NO,CALL ME|NO; CALL ME.", "NO , CALL ME"),
        ('HE SAY "GO HOME"|HE SAY \u201cGO HOME\u201d', 'HE SAY " GO HOME "'),
        ('"ME GO."|ME GO!!!|**ME** *GO*|ME GO 😀|ME ❤️ GO', "ME GO"),
        ("MY SON AGE 73. HE GO.", "MY SON AGE {73} . HE GO"),
        ("M-I-L-K|M I L K|FS:MILK|^fs:MILK|M+I+L+K", "fs-MILK"),
        ("ME LIKE G O", "ME LIKE fs-GO"),
        ("X-A-V-I|x a v i|fs-XAVI|ns-fs-XAVI:i", "{Xavi}"),
        ("ME LIKE asl|ME LIKE fs-ASL", "ME LIKE {ASL}"),
        ("SON AGE_3|SON AGE3|SON AGE-3", "SON AGE {3}"),
        ("A-NEG|A NEG|A-NEGATIVE", "{A negative}"),
        ("TAKE 250 MG|TAKE 250mg|TAKE 250-MG", "TAKE {250 mg}"),
        ("CALL 020 7946 0018.", "CALL {020 7946 0018}"),
        ("CALL (555) 123-4567", "CALL {(555) 123-4567}"),
        ("CALL NINE ONE ONE", "CALL {911}"),
        ("CALL blue-fox@example.org, GO", "CALL {blue-fox@example.org} , GO"),
        ("GO WWW.EXAMPLE.COM.", "GO {www.example.com}"),
        ("TAKE $12.50 AB-12-cd", "TAKE {$12.50} {AB-12-cd}"),
        ('USE-[WEAR] HAT|USE-[wear] HAT|USE-"wear" HAT|USE/WEAR HAT', "USE / WEAR HAT"),
        ('^cl:pour-tea|CL:C-[pour tea]|ICL:S"pour tea"|DS:POUR-TEA', "CL-POUR-TEA"),
        ("2ASK3|2-ASK-3|2S_ASK_3S|2p:ASK:3p", "2P-ASK-3P"),
        ("PT:PRO1SG|PRO.1|IX1|INDEX-1|IX-1p:i|1S", "IX-1P"),
        ('INDEX-"he"|IX-he|X-HE', "HE"),
        ("goodmorning howareyou", "GOOD MORNING HOW ARE YOU"),
        ("TAKE WARFARIN", "TAKE {warfarin}"),
        ("I I I I GO", "I I GO"),
        ("TAKE 9 9 SHIRT", "TAKE {9} SHIRT"),
    ],
)
def test_spellings_have_one_canonical_source(preprocessor, lines, expected):
    sources = {line: render_source(preprocessor, line) for line in lines.split("|")}
    assert sources == dict.fromkeys(sources, expected)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("NO, CALL ME. YOU GO?", ["NO", "CALL ME", "YOU GO ?"]),
        ("ME LIKE MILK, NOT", ["ME LIKE MILK NOT"]),
        ('HE SAY "GO." ME STAY', ['HE SAY " GO . "', "ME STAY"]),
    ],
)
def test_clauses_end_at_commas_and_sentence_ends(preprocessor, line, expected):
    ((sentence,),) = preprocessor.prepare_lines([line])
    assert [clause.source for clause in preprocessor.split_clauses(sentence)] == expected


MARKUP_FORMATS = [
    *("{}", "{},", "{}.", "{}?", "{}!", "{};", "({})", "[{}]", '"{}"', "*{}*", "^{}", "{}++"),
    *("(2h){}", "{}:i", "{}[t]", "[{}]topic", "{} (cond)", "{} <rh-q>", "{} [y/n]", "{} __ON__"),
    *("{}-[wh-q]", "<unk> {}", '{} 5"wow"'),
]


@settings(max_examples=400)
@given(
    glosses=st.permutations(["ME", "NOT", "LIKE", "fs-XAVI", "47"]),
    formats=st.lists(st.sampled_from(MARKUP_FORMATS), min_size=5, max_size=5),
    convert_case=st.sampled_from([str, str.lower, str.upper, str.title]),
)
def test_markup_never_loses_a_fact_or_reaches_the_text(
    preprocessor, glosses, formats, convert_case
):
    line = " ".join(form.format(convert_case(g)) for form, g in zip(formats, glosses, strict=True))
    source = render_source(preprocessor, line)
    assert "NOT" in source, line
    assert sorted(re.findall("{(.*?)}", source)) == ["47", "Xavi"], line


@pytest.mark.parametrize(
    ("gloss", "expected_nodes"),
    [
        ("UNDERSTAND-[neg]", [("UNDERSTAND", "lexical"), ("[neg]", "negation")]),
        ("GO]hs", [("GO", "lexical"), ("hs", "negation")]),
        ("WHAT-rhet", [("WHAT", "lexical"), ("rhet", "rhetorical")]),
        ("RAIN(COND)", [("RAIN", "lexical"), ("(COND)", "condition")]),
        ("GO[neg][q]", [("GO", "lexical"), ("[neg]", "negation"), ("[q]", "question")]),
        ("wh-q", [("wh-q", "wh-question")]),
        ("[t]", [("[t]", "topic")]),
        ("TOPIC", [("TOPIC", "lexical")]),
        ("c-a-t", [("c", "lexical"), ("a", "lexical"), ("t", "lexical")]),
    ],
)
@pytest.mark.parametrize("scheme", ["generic", "asllrp"])
def test_marks_are_nodes_with_an_edge_to_the_root(scheme, gloss, expected_nodes):
    graph = gigr.parse(gloss, scheme)
    assert [(node.text, node.role) for node in graph.nodes] == expected_nodes
    assert [edge[:2] for edge in graph.edges] == [(i, 0) for i in range(1, len(expected_nodes))]
