import hashlib
import json
import re
from collections import Counter
from dataclasses import replace

import pytest

from gigr import parse_batch
from gigr.corpus.datasets.synthetic import generate_splits, lexicon
from gigr.corpus.datasets.synthetic.grammar import Clause, Grammar
from gigr.corpus.datasets.synthetic.lexicon import Phrase, Subject

FIRST_PERSON, SECOND_PERSON, THIRD_PERSON = lexicon.POINTING_SUBJECTS
VERBS = {verb.gloss: verb for verb in lexicon.INTRANSITIVE + lexicon.DIRECTIONAL + lexicon.STATIVE}
WAKE = Clause(THIRD_PERSON, VERBS["WAKE-UP"])
GIVE = Clause(FIRST_PERSON, VERBS["GIVE"], Phrase("BOOK", "the book"), recipient=3)
HUNGRY = Clause(FIRST_PERSON, complement=Phrase("HUNGRY", "hungry"))
DOCUMENTED_CLAUSES = [
    replace(WAKE, subject=SECOND_PERSON, is_fused=True),
    HUNGRY,
    replace(GIVE, is_fused=True),
    Clause(Subject("fs-JOHN", "John"), VERBS["KNOW"], is_negated=True),
]


@pytest.fixture(scope="module")
def corpus():
    return generate_splits()


def collect_glosses(pairs):
    return {gloss for line, _ in pairs for gloss in line.split()}


def collect_components(glosses):
    return {component for gloss in glosses for component in re.split("[-+:]", gloss)}


def test_corpus_checksum_is_stable(corpus):
    assert hashlib.sha256(json.dumps(corpus).encode()).hexdigest()[:16] == "4118996edb6b5de4"


def test_gloss_lines_and_texts_are_unique(corpus):
    lines, texts = zip(*(pair for pairs in corpus.values() for pair in pairs), strict=True)
    assert len(set(lines)) == len(set(texts)) == len(lines) == 5000


@pytest.mark.parametrize("split", ["dev", "test"])
def test_held_out_compounds_consist_of_training_components(corpus, split):
    train_glosses = collect_glosses(corpus["train"])
    unseen_glosses = collect_glosses(corpus[split]) - train_glosses
    assert len(unseen_glosses) > 50
    assert collect_components(unseen_glosses) <= collect_components(train_glosses)


def test_every_role_except_hands_and_marks_is_frequent_in_train_split(corpus):
    batch = parse_batch([line for line, _ in corpus["train"]], scheme="generic")
    role_counts = Counter(batch.node_role.tolist())
    rare_roles = [role for role_id, role in enumerate(batch.roles) if role_counts[role_id] <= 200]
    assert rare_roles == ["hands", "question", "wh-question", "rhetorical", "topic", "condition"]


def test_gloss_line_has_unique_translation():
    grammar, translations = Grammar(seed=1), {}
    for clause in (grammar.sample_clause() for _ in range(20_000)):
        assert (
            translations.setdefault(clause.render_glosses(), clause.render_english())
            == clause.render_english()
        )


def test_documented_examples_match_grammar(corpus):
    assert corpus["train"][: len(DOCUMENTED_CLAUSES)] == [
        (clause.render_glosses(), clause.render_english()) for clause in DOCUMENTED_CLAUSES
    ]


@pytest.mark.parametrize(
    ("clause", "overrides", "gloss", "english"),
    [
        (WAKE, {}, "IX-3P WAKE-UP", "He wakes up."),
        (WAKE, {"time": "YESTERDAY"}, "YESTERDAY IX-3P WAKE-UP", "He woke up yesterday."),
        (WAKE, {"aspect": "++"}, "IX-3P WAKE-UP++", "He has woken up many times."),
        (WAKE, {"is_question": True, "is_fused": True}, "IX-3P-WAKE-UP ?", "Does he wake up?"),
        (GIVE, {"aspect": "CONT"}, "IX-1P 1P-GIVE-3P-CONT BOOK", "I am giving him the book."),
        (
            GIVE,
            {"aspect": "HABITUAL", "is_negated": True, "is_fused": True},
            "IX-1P-NOT-GIVE-3P-HABITUAL BOOK",
            "I do not usually give him the book.",
        ),
        (HUNGRY, {"time": "TOMORROW"}, "TOMORROW IX-1P HUNGRY", "I will be hungry tomorrow."),
        (
            HUNGRY,
            {"subject": SECOND_PERSON, "time": "YESTERDAY", "is_negated": True},
            "YESTERDAY IX-2P NOT-HUNGRY",
            "You were not hungry yesterday.",
        ),
    ],
)
def test_clause_renders_glosses_and_english(clause, overrides, gloss, english):
    clause = replace(clause, **overrides)
    assert (clause.render_glosses(), clause.render_english()) == (gloss, english)
