"""Expected parses, all model-labelled from the method's rules and the corpora's conventions."""

import json
from pathlib import Path

import pytest

from gigr.parsing import SCHEMES, parse, parse_batch

CASE_LINES = Path(__file__).with_name("parser-cases.jsonl").read_text("utf-8").splitlines()

# The root is in brackets, and a component's role follows it unless it is lexical.
EXPECTED_PARSES = {
    "generic": {
        "loc-NORD": "loc=locative [NORD]",
        "cl-KOMMEN": "cl=classifier [KOMMEN]",
        "poss-EUCH": "poss=reference [EUCH]",
        "neg-HABEN": "neg=negation [HABEN]",
        "negalp-KEIN": "negalp=negation [KEIN]=negation",
        "NICHT-HABEN": "NICHT=negation [HABEN]",
        "KEIN-REGEN": "KEIN=negation [REGEN]",
        "NOCH-NICHT": "[NOCH] NICHT=negation",
        "nichts": "[nichts]=negation",
        "NIEDER": "[NIEDER]",
        "DESC-NEVER": "DESC=modifier [NEVER]=negation",
        "NOTHING": "[NOTHING]=negation",
        "NOTE": "[NOTE]",
        "REGEN-PLUSPLUS": "[REGEN] PLUSPLUS=aspect",
        "cl-KOMMEN-PLUSPLUS": "cl=classifier [KOMMEN] PLUSPLUS=aspect",
        "WIE-AUSSEHEN": "[WIE] AUSSEHEN",
        "poss-BEI-UNS": "poss=reference [BEI] UNS",
        "E+R+Z": "[E] R Z",
        "M+I+SCH": "[M] I SCH",
        "__ON__": "[__ON__]",
        "__EMOTION__": "[__EMOTION__]",
        "BONITO(+)": "[BONITO] (+)=aspect",
        "MUITO-BONITO(--)": "[MUITO] BONITO (--)=aspect",
        "X-WE": "X=reference [WE]",
        "X-POSS": "X=reference [POSS]",
        "DESC-GOOD": "DESC=modifier [GOOD]",
        "DESC-NOT": "DESC=modifier [NOT]=negation",
    },
    "asllrp": {
        "IX-3p:i": "[IX]=reference 3p=agreement i=locus",
        "IX-1p-pl": "[IX]=reference 1p=agreement pl=number",
        "IX-3p-pl-arc:j": "[IX]=reference 3p=agreement pl=number arc=number j=locus",
        "IX-loc:i": "[IX]=reference loc=locative i=locus",
        "IX-3p:neu": "[IX]=reference 3p=agreement neu=locus",
        "POSS-1p": "[POSS]=reference 1p=agreement",
        "SELF-3p:i": "[SELF]=reference 3p=agreement i=locus",
        "i:GIVE:j": "i=locus [GIVE] j=locus",
        "1p:TELL:i": "1p=agreement [TELL] i=locus",
        "i:(1h)GIVE:1p++": "i=locus (1h)=hands [GIVE] 1p=agreement ++=aspect",
        "fs-JOHN": "fs=modifier [JOHN]",
        "fs-a": "fs=modifier [a]",
        "ns-BOSTON": "ns=modifier [BOSTON]",
        "#BUS": "#=modifier [BUS]",
        "#NO": "#=modifier [NO]=negation",
        "KNOW+NEG": "[KNOW] NEG=negation",
        '5"no way"': "5=handshape [no] way",
        "(1h)GOOD": "(1h)=hands [GOOD]",
        "(P)CARRY": "(P)=hands [CARRY]",
        "i:(2h)(P)CARRY+": "i=locus (2h)=hands (P)=hands [CARRY] +=aspect",
        "(crvd-5)HOLD": "(crvd-5)=hands [HOLD]",
        "(2h)alt.LOOK": "(2h)=hands alt=hands [LOOK]",
        "(2h)IX-3p:i": "(2h)=hands [IX]=reference 3p=agreement i=locus",
        "TEACH+AGENT": "[TEACH] AGENT",
        "GO++": "[GO] ++=aspect",
        "READ_2": "[READ] 2=variant",
        "GOOD/THANK-YOU": "[GOOD] THANK YOU",
        'DCL:B"flat surface"': "DCL=classifier B=handshape [flat] surface",
        "DCL:B“flat surface”": "DCL=classifier B=handshape [flat] surface",
        'SCL:bent-V"a cat"': "SCL=classifier bent=handshape V=handshape [a] cat",
        '5"wow"': "5=handshape [wow]",
        '5"wow': '[5"wow]',
    },
    "dgs": {
        "SELBST1A": "[SELBST] 1A=variant",
        "HAUS1A*": "[HAUS] 1A=variant *=deviation",
        "KEIN1A*": "[KEIN]=negation 1A=variant *=deviation",
        "NOCH-NICHT2": "[NOCH] NICHT=negation 2=variant",
        "GUT1^": "[GUT] 1=variant ^=type",
        "GUT1^*": "[GUT] 1=variant ^=type *=deviation",
        "$INDEX1": "[$INDEX]=reference 1=variant",
        "$ALPHA1:D-E": "$ALPHA=category 1=variant [D] E",
        "$NUM-EINER1A:2d": "$NUM=category EINER 1A=variant [2d]",
        "$NUM-ZEHNER1:20": "$NUM=category ZEHNER 1=variant [20]",
        "$GEST-OFF^": "[$GEST]=category OFF ^=type",
        "GUT1||$INDEX1": "[GUT] 1=variant $INDEX=reference 1=variant",
        "$INDEX1||$ALPHA1:D": "[$INDEX]=reference 1=variant $ALPHA=category 1=variant D",
        "||GUT1": "[GUT] 1=variant",
    },
    "auslan": {
        "PT:PRO1SG": "[PT]=reference PRO=function 1=agreement SG=number",
        "PT:POSS3PL": "[PT]=reference POSS=function 3=agreement PL=number",
        "PT:LOC": "[PT]=reference LOC=function",
        "FS:WORD(WRD)": "FS=modifier [WORD] WRD=spelling",
        "FS:MSG": "FS=modifier [MSG]",
        "SN:ALEX": "SN=modifier [ALEX]",
        "G:WELL": "G=modifier [WELL]",
        "G:CA:LOOK": "G=modifier CA=modifier [LOOK]",
        "DSM(5-HORI):CAR-PASSES": "DSM=classifier 5=handshape HORI=handshape [CAR] PASSES",
        "KNOW-NOT": "[KNOW] NOT=negation",
        "NOTHING02": "[NOTHING]=negation 02=variant",
        "GOOD^MORNING": "[GOOD] MORNING",
        "?HOUSE": "?=uncertain [HOUSE]",
        "WORK02": "[WORK] 02=variant",
        "2002": "[2002]",
    },
    "libras": {
        "2S_AJUDAR_1S": "2S=agreement [AJUDAR] 1S=agreement",
        "NÃO_VENDER": "NÃO=negation [VENDER]",
        "não_3p_dar_1p": "não=negation 3p=agreement [dar] 1p=agreement",
        "NUNCA": "[NUNCA]=negation",
        "NADA&COISA": "[NADA]=negation COISA=sense",
        "PINTAR&COLORIR": "[PINTAR] COLORIR=sense",
        "SÃO_PAULO&CIDADE_GRANDE": "[SÃO] PAULO CIDADE=sense GRANDE=sense",
        "1S_LIGAR&TELEFONAR_2S": "1S=agreement [LIGAR] TELEFONAR=sense 2S=agreement",
        "BONITO(-)": "[BONITO] (-)=intensity",
        "GUARDA-CHUVA": "[GUARDA] CHUVA",
        "[INTERROGAÇÃO]": "[[INTERROGAÇÃO]]=punctuation",
    },
}


@pytest.mark.parametrize(
    "case", [*map(json.loads, CASE_LINES)], ids="{0[scheme]} {0[gloss]}".format
)
def test_graph_matches_stored_case(case):
    expected = {key: value for key, value in case.items() if key != "scheme"}
    assert parse(case["gloss"], case["scheme"]).to_dict() == expected


@pytest.mark.parametrize(
    ("scheme", "gloss"),
    [(name, gloss) for name, parses in EXPECTED_PARSES.items() for gloss in parses],
)
def test_roles_match_corpus_convention(scheme, gloss):
    graph = parse(gloss, scheme)
    formatted_nodes = [
        (f"[{text}]" if index == graph.root else text) + ("" if role == "lexical" else f"={role}")
        for index, (text, role, _) in enumerate(graph.nodes)
    ]
    assert " ".join(formatted_nodes) == EXPECTED_PARSES[scheme][gloss]


@pytest.mark.parametrize("gloss", ["NOT-LIKE", "NOT-KNOW"])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_parses_negated_verb(scheme, gloss):
    graph = parse(gloss, scheme)
    assert [node.role for node in graph.nodes] == ["negation", "lexical"]
    assert (graph.root, graph.edges) == (1, ((0, 1, "modification"),))
    assert parse("NOT", scheme).nodes[0].role == ("lexical" if scheme == "paper" else "negation")


def test_two_handed_gloss_has_one_subgraph_per_hand():
    assert parse("GUT1||$INDEX1", "dgs").edges == (
        (1, 0, "modification"),
        (2, 0, "simultaneous"),
        (3, 2, "modification"),
    )


def test_quoted_span_includes_spaces_only_if_closed_on_same_line():
    batch = parse_batch(['A 5"oh no" B', 'A 5"oh no', 'B" C'], "asllrp")
    assert [[graph.gloss for graph in sentence] for sentence in batch] == [
        ["A", '5"oh no"', "B"],
        ["A", '5"oh', "no"],
        ['B"', "C"],
    ]


@pytest.mark.parametrize("text", ["", " \t", "TWO GLOSSES", "A\u00a0B"])
def test_parse_requires_exactly_one_gloss(text):
    with pytest.raises(ValueError, match="expects one gloss"):
        parse(text)
