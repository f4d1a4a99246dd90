"""Looks up forms in a model's lexicon: exactly, without accents, by edit distance and in pieces."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property
from itertools import pairwise

from gigr.parsing import Scheme
from gigr.parsing.graph import build_graph
from gigr.serialization.lexicon import Lexicon
from gigr.text.normalization import expand_umlauts, fold_case, get_unaccented_spellings

# The form lengths from which a typo of one edit, and of two edits, can be identified.
_MIN_LENGTH_FOR_ONE_EDIT, _MIN_LENGTH_FOR_TWO_EDITS = 4, 9
_MIN_LABEL_LENGTH, _MAX_LABEL_LENGTH = 4, 32
_MAX_LABEL_WORDS = 5

type BigramTest = Callable[[str, str], bool]
"""Tests whether the training glosses have two forms next to each other."""


class LexiconIndex:
    """The forms of `lexicon`, by case-folded spelling. They are components under `scheme`."""

    def __init__(self, lexicon: Lexicon, scheme: Scheme) -> None:
        self.lexicon, self.scheme = lexicon, scheme
        self.forms = {self.fold_case(form): form for form in lexicon.forms}
        self.uncopied_entities = set(map(self.fold_case, lexicon.uncopied_entities))

    def fold_case(self, word: str) -> str:
        """Return the case-folded lexicon key of `word`."""
        return fold_case(word, self.lexicon.is_turkish)

    def has_form(self, form: str) -> bool:
        """Return whether the lexicon lists `form`, ignoring case."""
        return self.fold_case(form) in self.forms

    def has_gloss(self, gloss: str) -> bool:
        """Return whether the lexicon lists every component of `gloss`."""
        return all(self.has_form(node.text) for node in build_graph(self.scheme, gloss).nodes)

    def can_read(self, gloss: str) -> bool:
        """Return whether the lexicon lists `gloss` or its components, or is an open vocabulary."""
        return self.lexicon.is_open_vocabulary or self.has_form(gloss) or self.has_gloss(gloss)

    def find_nearest_form(self, form: str) -> str | None:
        """Return the known form of which `form` is most likely a typo, or None if none is close."""
        from rapidfuzz import process  # Imported lazily: only warnings use it.
        from rapidfuzz.distance import OSA

        if len(form) < _MIN_LENGTH_FOR_ONE_EDIT:
            return None
        key, max_distance = self.fold_case(form), 1 if len(form) < _MIN_LENGTH_FOR_TWO_EDITS else 2
        # Typos in the first letter are rare: a form that differs there is usually another word.
        keys = self._keys_by_initial.get(key[0], [])
        match = process.extractOne(key, keys, scorer=OSA.distance, score_cutoff=max_distance)
        return match and self.forms[match[0]]

    def correct_accents(self, form: str) -> str | None:
        """Return the known form that differs from `form` only in accents, if it is unique."""
        key = self.fold_case(form)
        matches = {
            known_form
            for spelling in get_unaccented_spellings(form)
            for known_form in [self.forms.get(spelling), *self._accented_forms.get(spelling, ())]
            if known_form
        }
        # A corpus that uses Ñ would have written AÑO, so its ANO is another word.
        distinctive_letters = {*key} & self._accented_letters
        matches = {
            match
            for match in matches
            if distinctive_letters <= {*self.fold_case(match)}
            or match.casefold() == expand_umlauts(form)
        }
        return matches.pop() if len(matches) == 1 else None

    def split_label(self, label: str, is_bigram: BigramTest) -> list[str] | None:
        """Return the fewest known forms that spell `label`, if only one such sequence exists.

        Adjacent forms must pass `is_bigram`, so that WARFARIN does not become WAR FAR IN.
        """
        key = self.fold_case(label)
        if not _MIN_LABEL_LENGTH <= len(key) <= _MAX_LABEL_LENGTH:
            return None
        sequences: list[list[str]] = [[]]
        for _ in range(_MAX_LABEL_WORDS):
            sequences = [
                [*words, key[start:end]]
                for words in sequences
                for start in [sum(map(len, words))]
                for end in range(start + 1, len(key) + 1)
                if key[start:end] in self.forms
                and (end - start > 1 or key[start:end] in "ai")
                and all(is_bigram(*pair) for pair in pairwise([*words[-1:], key[start:end]]))
            ]
            if complete := [words for words in sequences if "".join(words) == key]:
                return [self.forms[word] for word in complete[0]] if len(complete) == 1 else None
        return None

    @cached_property
    def _keys_by_initial(self) -> dict[str, list[str]]:
        keys = defaultdict(list)
        for key in self.forms:
            keys[key[0]].append(key)
        return keys

    @cached_property
    def _accented_forms(self) -> dict[str, list[str]]:
        """The forms that are not ASCII, by unaccented spelling."""
        forms = defaultdict(list)
        for form in self.forms.values():
            for spelling in () if form.isascii() else get_unaccented_spellings(form):
                forms[spelling].append(form)
        return forms

    @cached_property
    def _accented_letters(self) -> set[str]:
        # Upper case does not always distinguish the dotless I.
        return {letter for letter in {*"".join(self.forms)} if not letter.isascii()} - {"\u0131"}
