"""The gloss inventory of a user's corpus or recognizer, which overrides generated spellings."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from random import Random

from gigr.glossing.tables import Convention, load_notation
from gigr.glossing.trees import Word
from gigr.text.normalization import expand_umlauts, normalize_to_alphanumeric

_MARKUP_PATTERN = re.compile(r"^(DESC|X)-|\([^)]*\)|(?<=[^\W\d])_?\d+[A-Z]?[*^]*$")
_MAX_PHRASE_LENGTH = 3  # In words.
# Below 1, so that the model also learns the generated spellings.
_LISTED_SPELLING_PROBABILITY = 0.9


class SignList:
    """Glosses indexed by normalized spelling, and the conventions that match them."""

    def __init__(self, glosses: Iterable[str]) -> None:
        """Index `glosses`. A repeated gloss is sampled in proportion to its count."""
        self._glosses_by_key: dict[str, list[str]] = defaultdict(list)
        glosses = list(glosses)
        for gloss in glosses:
            if key := _normalize_key(_MARKUP_PATTERN.sub("", gloss)):
                self._glosses_by_key[key].append(gloss)
        without_loci = {re.sub(":[a-z]$", "", gloss) for gloss in glosses}
        self.conventions = (
            _select_conventions(without_loci) if glosses else load_notation().convention
        )

    def __bool__(self) -> bool:
        return bool(self._glosses_by_key)

    def has_sign(self, word: Word) -> bool:
        """Return whether a listed gloss matches the lemma or the text of `word`."""
        return (
            _normalize_key(word.lemma) in self._glosses_by_key
            or _normalize_key(word.text) in self._glosses_by_key
        )

    def apply_spellings(self, words: list[Word], rng: Random) -> None:
        """Replace the signs of `words` with listed glosses sampled from `rng`, longest match first.

        A gloss that covers several words, such as THANK-YOU, is assigned to their head.
        """
        start = 0
        while self and start < len(words):
            length = 1
            for length in range(min(_MAX_PHRASE_LENGTH, len(words) - start), 0, -1):
                if self._replace_span(words[start : start + length], rng):
                    break
            start += length

    def _replace_span(self, span: list[Word], rng: Random) -> bool:
        """Try to replace the signs of `span` with one listed gloss, and return whether it did."""
        if not any(word.sign for word in span) or not all(word.text[0].isalpha() for word in span):
            return False
        if span[1:]:
            forms = ["".join(word.text for word in span), "".join(word.lemma for word in span)]
        elif span[0].sign.isalpha():
            forms = [span[0].sign, span[0].lemma, span[0].text]
        else:
            forms = [span[0].sign]
        matches = (self._glosses_by_key.get(_normalize_key(form)) for form in forms)
        spellings = next(filter(None, matches), None)
        if not spellings or rng.random() > _LISTED_SPELLING_PROBABILITY:
            return False
        for word in span:
            word.sign = ""
        max(span, key=lambda word: len(word.get_subtree())).sign = rng.choice(spellings)
        return True


def _normalize_key(text: str) -> str:
    return expand_umlauts(normalize_to_alphanumeric(text))


def _select_conventions(glosses: set[str]) -> Sequence[Convention]:
    """Return the conventions with a 1st- or 2nd-person pointing sign in `glosses`.

    If there is none, return the convention that glosses pronouns as plain words.
    """
    matching = [
        convention
        for convention in load_notation().convention
        if any(not glosses.isdisjoint(choices) for choices in (convention.personal or ())[:2])
    ]
    return matching or load_notation().convention[-1:]
