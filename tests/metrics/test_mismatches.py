import random

import pytest

import gigr
from gigr.corpus import load_corpus
from gigr.evaluation import System, compare, score

REFERENCES = load_corpus().test.texts[:120]
PARAPHRASES = [text.replace("the ", "a ").replace("does", "do") for text in REFERENCES]


@pytest.mark.parametrize(
    ("hypotheses", "message"),
    [
        (PARAPHRASES, ""),
        ([REFERENCES[0]] * 120, ""),
        ([text.rstrip(".") for text in PARAPHRASES], "0% of its lines end with a period"),
        (random.Random(0).sample(PARAPHRASES, 120), "in a different order"),
        ([*PARAPHRASES[:50], *PARAPHRASES[51:], "Lost."], "in a different order"),
    ],
)
def test_compare_logs_format_and_order_mismatches(hypotheses, message, caplog):
    compare([System("mine", hypotheses)], REFERENCES, "13a")
    assert message in caplog.text and len(caplog.records) == bool(message)


@pytest.mark.parametrize(
    ("hypotheses", "references"), [("ab", "ab"), (["a b"], [["a b"]]), ([["a"]], ["a"])]
)
def test_score_rejects_bare_strings_and_nested_lists(hypotheses, references):
    with pytest.raises(gigr.GigrError, match="flat list of strings"):
        score(hypotheses, references, "13a")
