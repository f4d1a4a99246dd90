"""Selects the tense marker of a clause."""

from random import Random

from gigr.glossing.discourse import Discourse
from gigr.glossing.inflection import is_past
from gigr.glossing.tables import Language
from gigr.glossing.trees import Word

_REDUNDANT_MARKER_PROBABILITY = 0.12  # The probability of repeating a marked tense.


def choose_tense_marker(
    verb_group: list[Word], language: Language, discourse: Discourse, rng: Random
) -> str:
    """Return a tense marker for `verb_group`, whose first word is its head, or "".

    The signs of its tense auxiliaries are cleared. A tense that is not in `discourse.tenses` is
    always marked, and is then added to that set.
    """
    verb_forms = [word.verb_form for word in verb_group]
    auxiliaries = [word for word in verb_group if word.pos == "AUX"] if verb_group[1:] else []
    future = [word for word in auxiliaries if not language.future.isdisjoint(word.lookup_keys)]
    perfect = [word for word in auxiliaries if word.lemma in language.perfect]
    if future and "Inf" in verb_forms:
        tense, choices, silent_words = "future", language.coming, future
    elif verb_group[0].text.lower() in language.timeless:
        return ""
    elif perfect and any(form in ("Part", "PastPart") for form in verb_forms):
        tense, choices, silent_words = "past", language.completed, perfect
    elif any(is_past(word, language) for word in verb_group):
        state_choices = language.past_state if verb_group[0].lemma in language.statives else ()
        tense, choices, silent_words = "past", state_choices or language.past, []
    else:
        return ""
    for word in silent_words:
        word.sign = ""
    lemmas = {word.lemma for word in verb_group[0].get_subtree()}
    is_shown = tense in discourse.tenses or not language.dated.isdisjoint(lemmas)
    # "You could have called" and "I wish I knew" do not refer to a completed event.
    is_shown |= tense == "past" and not language.irrealis.isdisjoint(_get_governors(verb_group[0]))
    discourse.tenses.add(tense)
    probability = _REDUNDANT_MARKER_PROBABILITY * (3 if tense == "future" else 1) if is_shown else 1
    return rng.choice(choices) if rng.random() < probability else ""


def _get_governors(verb: Word) -> list[str]:
    """Return the lemmas of the head of `verb` and of that head's auxiliaries."""
    if verb.head is None:
        return []
    return [verb.head.lemma, *(c.lemma for c in verb.head.children if c.role == "auxiliary")]
