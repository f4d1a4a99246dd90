"""Adapts a corpus for a reverse (text-to-gloss) model.

After the swap, the source side is still named `glosses`, and the target side `texts`.
"""

from dataclasses import replace

from gigr.corpus import Corpus, Split


def swap_sides(corpus: Corpus) -> Corpus:
    """Return `corpus` with the glosses and texts of every split exchanged."""
    train, dev, test = (
        Split(split.texts, split.glosses, split.ids) for split in corpus.splits.values()
    )
    return replace(
        corpus, train=train, dev=dev, test=test, gloss_separator=None, frame_numbers=False
    )


def has_uppercase_targets(pairs: Split) -> bool:
    """Return whether the target side of `pairs` has more uppercase than lowercase letters."""
    characters = "".join(pairs.sample(2000).texts)
    return sum(map(str.isupper, characters)) > sum(map(str.islower, characters))
