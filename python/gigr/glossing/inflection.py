"""Rewrites a text's tense and pronouns to remove features that its glosses do not mark."""

import re

from gigr.glossing.tables import Gender, Language
from gigr.glossing.trees import VERBAL_POS, Word

_FIRST_SINGULAR, _THIRD_SINGULAR, _OTHER = range(3)  # Indices into `Language.present_forms`.


def shift_to_present(words: list[Word], language: Language) -> bool:
    """Convert each finite past verb of `words` to the present tense. Return True on success.

    `words` are unchanged if `language` has no conjugation rules, or if a verb has no present form.
    """
    if not language.present_suffixes or any(word.lemma in language.irrealis for word in words):
        return False
    forms = {}
    for word, next_word in zip(words, [*words[1:], words[0]], strict=True):
        if is_past(word, language):
            forms[word] = _conjugate(word, language)
            if forms[word] + next_word.text in language.invalid_forms or not word.text.isalpha():
                return False
    for word, form in forms.items():
        word.text, word.verb_form = form, "PresFin"
    return True


def is_past(word: Word, language: Language) -> bool:
    """Return whether `word` is a finite verb of `language` that refers to the past."""
    if word.verb_form != "PastFin" or word.lemma in language.modals:
        return False
    main_verb = word.head if word.role == "auxiliary" and word.head else word
    return main_verb.text.lower() not in language.timeless


def replace_gender(words: list[Word], gender: Gender, language: Language) -> bool:
    """Inflect each gendered pronoun of `words` for `gender`, with verb agreement.

    Return False, and leave `words` unchanged, if a contracted verb is ambiguous.
    """
    pronouns = [word for word in words if word.text.lower() in language.gender_by_pronoun]
    verbs = [
        word
        for word in words
        if gender == "neutral"
        and word.verb_form.endswith("Fin")
        and _find_subject(word, language) in pronouns
    ]
    # 's before a participle is either "is" or "has".
    if any(
        verb.text[0] == "'" and verb.head and verb.head.verb_form == "PastPart" for verb in verbs
    ):
        return False
    for word in pronouns:
        forms = language.gendered_pronouns[language.gender_by_pronoun[word.text.lower()]]
        case = 2 if word.role == "possessor" else list(forms).index(word.text.lower())
        word.text = word.lemma = language.gendered_pronouns[gender][case]
    for verb in verbs:
        default = verb.lemma if verb.verb_form == "PresFin" and verb.text[0] != "'" else verb.text
        verb.text = language.plural_forms.get(verb.text.lower(), default)
    return True


def is_plural(word: Word, language: Language) -> bool:
    """Return whether the noun or pronoun `word` is plural, or is coordinated with another."""
    lowercase = word.text.lower()
    is_inflected = word.pos == "NOUN" and lowercase != word.lemma
    return is_inflected or lowercase in language.plurals or bool(word.find_child("conjunct"))


def _conjugate(verb: Word, language: Language) -> str:
    """Return the present form of `verb` that agrees with its subject."""
    subject = _find_subject(verb, language)
    person = language.pronoun_features.get(subject.text.lower(), ("", None))[1] if subject else None
    if person == 0:
        agreement = _FIRST_SINGULAR
    elif person in (1, 3, 4) or verb.text.lower() in language.plural_forms.values():
        agreement = _OTHER
    else:
        agreement = _OTHER if subject and is_plural(subject, language) else _THIRD_SINGULAR
    if verb.lemma in language.present_forms:
        return language.present_forms[verb.lemma][agreement]
    if agreement == _THIRD_SINGULAR:
        for pattern, replacement in language.present_suffixes.items():
            if re.search(pattern, verb.lemma):
                return re.sub(pattern, replacement, verb.lemma)
    return verb.lemma


def _find_subject(verb: Word, language: Language) -> Word | None:
    """Return the word that `verb` agrees with, which may belong to an enclosing clause."""
    while not (subject := verb.find_child("subject")):
        if not (verb.head and verb.head.pos in VERBAL_POS):
            return None
        verb = verb.head
    is_relative_pronoun = verb.role == "relative" and subject.lemma in language.relatives
    return verb.head if is_relative_pronoun else subject
