"""Lexical selection: assigns glosses to each word, before reordering."""

from collections.abc import Mapping
from random import Random

from gigr.glossing.discourse import Discourse
from gigr.glossing.style import Style
from gigr.glossing.tables import Language, load_notation
from gigr.glossing.trees import Word

_LEMMATIZED_POS = ("NOUN", "VERB", "AUX", "DET")
_CONTENT_POS = ("NOUN", "VERB", "ADJ", "ADV")
_DEFAULT_SIGN_MARKER = "="  # In `Language.signs`, selects the result of `_make_default_sign`.
_FINGERSPELLING_PROBABILITY = {
    "NOUN": 0.03,
    "ADJ": 0.012,
    "VERB": 0.008,
    "ADV": 0.008,
    "ADP": 0.008,
}
_THIRD_SINGULAR = 2


def look_up_word[T](word: Word, table: Mapping[str, T]) -> T | None:
    """Return the entry of `table` for the most specific lookup key of `word`, or None."""
    for key in word.lookup_keys:
        if key in table:
            return table[key]
    return None


def get_person(word: Word, language: Language) -> int | None:
    """Return the person index of `word`, or None if it is not a personal pronoun of `language`."""
    pronoun_type, person = language.pronoun_features.get(word.text.lower(), ("", None))
    return person if pronoun_type == "personal" and word.pos == "PRON" else None


class SignSelector:
    """Chooses the glosses of each word of a sentence."""

    def __init__(self, language: Language, style: Style, discourse: Discourse, rng: Random) -> None:
        """Sample from `rng` according to `language` and `style`, and update `discourse`."""
        self.language, self.style, self.discourse, self.rng = language, style, discourse, rng

    def assign_signs(self, words: list[Word]) -> None:
        """Set `sign` on each of `words`, which are one sentence in text order."""
        for word in words:
            word.sign = self._choose_sign(word)
        start = 0
        while start < len(words):
            start += self._merge_phrase(words, start)
        for word in words:
            if word.children:
                self._merge_compound(word)
                self._merge_negation(word)

    def _choose_sign(self, word: Word) -> str:
        """Return the sign for `word` in isolation, or "" to omit the word."""
        language, keys = self.language, word.lookup_keys
        if word.pos == "PUNCT" or not any(map(str.isalnum, word.text)):
            return language.signs.get(word.text, ("",))[0]
        is_silent = word.role == "unsigned" or not language.silent.isdisjoint(keys)
        if is_silent and word.role != "particle":
            is_signed = self.style.keeps_function_words and word.text.isalpha()
            return word.text.upper() if is_signed else ""
        if not language.genitive.isdisjoint(keys):  # JOHN POSS-3P CAR
            possessives = self.style.convention.possessive
            return (
                self.rng.choice(possessives[2]) if possessives and self.rng.random() < 0.5 else ""
            )
        if self.rng.random() < self._get_omission_probability(word):
            return ""
        if gender := language.gender_by_noun.get(keys[2]):
            self.discourse.genders.add(gender)
        choices = look_up_word(word, language.signs)
        sign = self.rng.choice(choices) if choices else _DEFAULT_SIGN_MARKER
        if sign == _DEFAULT_SIGN_MARKER:
            sign = self._make_default_sign(word)
        return self._sign_pronoun(word, sign) if word.pos in ("PRON", "DET") else sign

    def _get_omission_probability(self, word: Word) -> float:
        """Return the probability of omitting `word`. It is 0 if the meaning depends on the word."""
        language, head = self.language, word.head
        probability = look_up_word(word, language.optional) or 0.0
        if word.role in ("particle", "agent") or (word.pos == "ADP" and not word.children):
            return 0
        if word.pos == "VERB" and not any(child.role.startswith("obj") for child in word.children):
            return 0
        if head and f"{head.lemma} {word.lemma}" in language.phrasal_verbs:
            return 0
        if head and head.role == "relative" and word.lemma in language.relatives:
            probability = 0.85
        elif head and word.role == "possessor" and word.pos == "PRON":
            subject = head.head and head.head.find_child("subject")
            person = language.pronoun_features.get(word.text.lower(), ("", -1))[1]
            if subject and subject is not head:  # "She washes her car."
                subject_person = get_person(subject, language)
                is_implied = person == (
                    _THIRD_SINGULAR if subject_person is None else subject_person
                )
                is_implied &= word.lemma not in language.gender_by_pronoun or bool(
                    self.discourse.genders
                )
            else:
                is_implied = person == 0 and head.lemma in language.inalienable
            probability = 0.4 if is_implied else 0
        return probability**self.style.omission_exponent

    def _sign_pronoun(self, word: Word, sign: str) -> str:
        """Return a pointing sign for the pronoun `word`, or else `sign`, its gloss as a word."""
        language, lowercase = self.language, word.text.lower()
        features = language.pronoun_features
        if not (entry := features.get(lowercase) or features.get(word.lemma)):
            return sign
        pronoun_type, person = entry
        if word.role == "possessor":
            pronoun_type = "possessive"
            if self.rng.random() < self.style.plain_possessive_probability:
                pronoun_type = "personal"
                sign = self.rng.choice(language.plain_possessives.get(lowercase, (sign,)))
        gender, genders = language.gender_by_pronoun.get(lowercase), self.discourse.genders
        # Pointing signs do not mark gender, so use the lexical gloss.
        if gender and genders != {gender}:
            genders.add(gender)
            return sign
        pointing_signs = getattr(self.style.convention, pronoun_type)
        if person == 4 and (
            self.discourse.has_singular_they or (not genders and self.rng.random() < 0.25)
        ):
            person = _THIRD_SINGULAR
        pointing_sign = self.rng.choice(pointing_signs[person]) if pointing_signs else ""
        return pointing_sign or self.rng.choice(self.style.convention.prefix) + sign

    def _make_default_sign(self, word: Word) -> str:
        """Derive a gloss from the text or the lemma of `word`."""
        text, language = word.text.upper(), self.language
        if word.pos == "PROPN":
            is_name = word.text.istitle() and text.isalpha() and word.lemma not in language.times
            if not (is_name and self.style.marks_names):
                return text
            if self.rng.random() < 0.1:
                return self._fingerspell(text)
            return self.rng.choice(self.style.convention.name).format(text)
        if text.isalpha() and self.rng.random() < _FINGERSPELLING_PROBABILITY.get(word.pos, 0):
            return self._fingerspell(word.lemma.upper() if word.pos == "VERB" else text)
        sign = self._inflect(word)
        if word.pos in _CONTENT_POS and self.rng.random() < self.style.paraphrase_probability:
            return self._paraphrase(word, sign)
        return sign

    def _fingerspell(self, text: str) -> str:
        if len(text) > 2 and self.rng.random() < 0.3:
            return self.rng.choice("-- ").join(text)
        return self.rng.choice(load_notation().fingerspelling).format(text)

    def _inflect(self, word: Word) -> str:
        """Return the lemma of `word` in capitals, or at random its inflected form."""
        text, lemma, language = word.text.upper(), word.lemma.upper(), self.language
        if word.pos == "ADJ" and language.particle_first:
            return lemma
        if word.pos == "ADV" and word.lemma not in language.lexical_adverbs:
            stem = text.removesuffix(language.adverb_suffix.upper())
            is_regular = len(stem) > 3 and stem[-1] not in "IBP" and not stem.endswith("CAL")
            return stem if is_regular and self.rng.random() < 0.6 else text
        if word.pos not in _LEMMATIZED_POS or not lemma[:1].isalpha():
            return text
        if not word.text[0].isalpha() or word.pos == "AUX":
            return lemma
        if word.pos == "NOUN":  # Irregular plurals such as CHILDREN and TEETH are separate signs.
            probability = 0.1 + self.style.inflection_probability if text.endswith("S") else 0.6
        elif word.verb_form.endswith("Part") and (
            word.role == "attribute" or self._is_passive(word)
        ):
            probability = 0.4  # Participles such as TIRED and BROKEN are separate signs.
        else:
            probability = self.style.inflection_probability
        return text if self.rng.random() < probability else lemma

    def _paraphrase(self, word: Word, sign: str) -> str:
        """Return a related gloss for `word`, which may have `sign` as a note or a second label."""
        related_words = self.language.related_by_word.get(word.lemma)
        related_words = related_words or self.language.related_by_word.get(word.text.lower())
        if not related_words or (
            word.lemma in self.language.usual_labels and self.rng.random() < 0.85
        ):
            return sign
        # The first word of a group is the likeliest label of its sign.
        related = related_words[0] if self.rng.random() < 0.6 else self.rng.choice(related_words)
        if self.rng.random() < 0.12:
            return self.rng.choice(load_notation().alternatives).format(
                sign=related.upper(), sense=sign, note=sign.lower()
            )
        return related.upper()

    def _is_passive(self, word: Word) -> bool:
        auxiliaries = [child.lemma for child in word.children if child.role == "auxiliary"]
        is_perfect = not self.language.perfect.isdisjoint(auxiliaries)
        return word.verb_form == "PastPart" and bool(auxiliaries) and not is_perfect

    def _merge_phrase(self, words: list[Word], start: int) -> int:
        """If a phrase of `Language.signs` begins at `words[start]`, assign its sign to its head.

        Return the number of words consumed, which is 1 if no phrase matches.
        """
        for first_key in (words[start].text.lower(), words[start].lemma):
            for keys, choices in self.language.phrases_by_first_word.get(first_key, ()):
                span = words[start : start + len(keys)]
                if len(span) == len(keys) and all(
                    key in word.lookup_keys for key, word in zip(keys, span, strict=True)
                ):
                    if (choice := self.rng.choice(choices)) == _DEFAULT_SIGN_MARKER:
                        return len(span)
                    for word in span:
                        word.sign = ""
                    max(span, key=lambda word: len(word.get_subtree())).sign = choice
                    return len(span)
        return 1

    def _merge_compound(self, word: Word) -> None:
        """Merge particles and compound modifiers into `word.sign`.

        The separator is random, so WAKE-UP and POST-OFFICE may be one gloss or two.
        """
        for child in reversed(word.children):
            is_plain = word.sign.replace("-", "").isalpha() and word.sign.isupper()
            is_phrasal = f"{word.lemma} {child.lemma}" in self.language.phrasal_verbs
            if not (is_plain and child.sign.isalpha()) or (child.children and not is_phrasal):
                continue
            if child.role == "particle" and self.language.particle_first:
                word.sign = child.sign + word.sign
            elif child.role == "particle" or is_phrasal:
                word.sign += self.rng.choice("-- ") + child.sign
            elif child.role == "compound" and 0 < word.index - child.index <= 1:
                word.sign = child.sign + self.rng.choice("--+     ") + word.sign
            elif child.pos == "NUM" and child.index - word.index == 1:  # ROOM-12
                word.sign += self.rng.choice("- ") + child.sign
            else:
                continue
            child.sign = ""

    def _merge_negation(self, word: Word) -> None:
        """Merge two children of `word`, adjacent or not, into a sign such as NOT-YET."""
        language = self.language
        negations = [c for c in word.children if c.sign and c.lemma in language.negations]
        for child in word.children if negations else ():
            if child.lemma in language.negation_with and self.rng.random() < 0.8:
                negations[0].sign = self.rng.choice(language.negation_with[child.lemma])
                child.sign = ""
