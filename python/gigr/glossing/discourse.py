"""Tracks the genders and tenses that a gloss line marks, and adapts each text to them.

A text may express a gender or a tense only if a sign of its line marks it. A sentence that violates
this constraint is rewritten, or gets an explicit marker.
"""

from dataclasses import dataclass, field
from random import Random

from gigr.glossing.inflection import is_past, replace_gender, shift_to_present
from gigr.glossing.tables import Gender, Language
from gigr.glossing.trees import Word

_PRESENT_SHIFT_PROBABILITY = 0.62
_NEUTRAL_PROBABILITY = 0.2  # Probability that "they" replaces a "he" or "she" with no antecedent.
_COREFERENCE_PROBABILITY = 0.7  # Probability of coreference with the previous sentence.


@dataclass(slots=True)
class Discourse:
    """The state of one gloss line, which each of its sentences reads and updates."""

    genders: set[Gender] = field(default_factory=set)  # The genders that the line marks.
    tenses: set[str] = field(default_factory=set)  # The marked tenses: "past" and "future".
    sentence_count: int = 0
    has_singular_they: bool = False  # Whether the current sentence uses singular "they".

    def adapt_sentence(self, root: Word, language: Language, rng: Random) -> None:
        """Rewrite the sentence under `root` to agree with `genders` and `tenses`.

        Adds the tenses that it marks to `tenses`. `language` has the rules, and `rng` samples them.
        """
        words = root.get_words()
        self._adapt_gender(root, words, language, rng)
        text = " ".join([word.text.lower() for word in words])
        for tense, pattern in (("past", language.past_cue), ("future", language.future_cue)):
            if pattern and pattern.search(text):
                self.tenses.add(tense)
        past_verbs = [word for word in words if is_past(word, language)]
        if past_verbs and "past" not in self.tenses:
            if past_verbs[0].lemma in language.resultatives and rng.random() < 0.8:
                self.tenses.add("past")
            elif rng.random() < _PRESENT_SHIFT_PROBABILITY:
                shift_to_present(words, language)
        self.sentence_count += 1

    def _adapt_gender(self, root: Word, words: list[Word], language: Language, rng: Random) -> None:
        self.has_singular_they = False
        lowercase = [word.text.lower() for word in words]
        pronoun_genders = {*map(language.gender_by_pronoun.get, lowercase)} - {None}
        if len(pronoun_genders) > 1 or any(word in language.gender_by_noun for word in lowercase):
            return
        if len(self.genders) == 1:
            if rng.random() < _COREFERENCE_PROBABILITY:
                (gender,) = self.genders
                subject = root.find_child("subject")
                if subject and subject.pos == "PROPN" and not subject.children:
                    subject.text = subject.lemma = language.gendered_pronouns[gender][0]
                    subject.pos = "PRON"
                replace_gender(words, gender, language)
        elif pronoun_genders and "neutral" in language.gendered_pronouns:
            has_they = not {*language.gendered_pronouns["neutral"]}.isdisjoint(lowercase)
            if not has_they and rng.random() < _NEUTRAL_PROBABILITY:
                self.has_singular_they = replace_gender(words, "neutral", language)
