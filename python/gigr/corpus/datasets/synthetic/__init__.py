"""The bundled corpus: synthetic, model-written pairs of ASL-style glosses and English.

A small grammar generates them, and no signer has reviewed them. They demonstrate that gigr works.
They are not American Sign Language, and scores on them do not predict scores on real data.
"""

import re

from gigr.corpus.datasets.synthetic import lexicon
from gigr.corpus.datasets.synthetic.grammar import Grammar

_PAIR_COUNT = 5000
_WEIGHTED_SPLITS = ("dev", "test", *22 * ["train"])

# The examples used in the documentation. They belong to the training split.
_EXAMPLES = (
    ("IX-2P-WAKE-UP", "You wake up."),
    ("IX-1P HUNGRY", "I am hungry."),
    ("IX-1P-GIVE-3P BOOK", "I give him the book."),
    ("fs-JOHN NOT-KNOW", "John does not know."),
)


def generate_splits() -> dict[str, list[tuple[str, str]]]:
    """Return the (gloss line, text) pairs of `train`, `dev` and `test`, deterministically.

    No line or text occurs twice. Some long compounds occur only in dev, or only in test.
    """
    grammar = Grammar(seed=0)
    people = lexicon.NAMES + lexicon.PEOPLE
    train_pairs = [*_EXAMPLES, *((gloss, f"{english.capitalize()}.") for gloss, english in people)]
    pairs_by_split: dict[str, list[tuple[str, str]]] = {"train": train_pairs, "dev": [], "test": []}
    unique_texts = {text for _, text in train_pairs}
    split_by_gloss = {gloss: "train" for line, _ in train_pairs for gloss in line.split()}
    while len(unique_texts) < _PAIR_COUNT:
        clause = grammar.sample_clause()
        line, text = clause.render_glosses(), clause.render_english()
        if text in unique_texts:
            continue
        unique_texts.add(text)
        split = "train"
        # Only the verb's gloss can have three components, so at most one gloss fixes the split.
        for gloss in line.split():
            if len(re.split("[-:]", gloss)) > 2:
                split = split_by_gloss.setdefault(gloss, grammar.sample_item(_WEIGHTED_SPLITS))
        pairs_by_split[grammar.sample_item(_WEIGHTED_SPLITS) if split == "train" else split].append(
            (line, text)
        )
    return pairs_by_split
