"""The pronouns and pointing signs that accompany a noun."""

from random import Random

from gigr.glossing.discourse import Discourse
from gigr.glossing.inflection import is_plural
from gigr.glossing.style import Style
from gigr.glossing.tables import Language
from gigr.glossing.trees import Word


def choose_apposition(
    noun: Word, language: Language, style: Style, discourse: Discourse, rng: Random
) -> str:
    """Return a pronoun or pointing sign that refers to `noun`, or "" for none.

    The pronoun is sampled from `rng` by `style`, and marks no gender that `discourse` lacks.
    """
    if rng.random() < style.pointing_probability:
        return rng.choice(style.convention.pointing)
    is_place = noun.lemma in language.places or (
        noun.pos == "PROPN" and noun.head is not None and noun.head.lemma in language.locatives
    )
    is_referent = noun.role == "subject" or (noun.role == "object" and rng.random() < 0.1)
    probability = style.apposition_probability * (0.7 if is_place else is_referent)
    if rng.random() >= probability or noun.lemma in language.times:
        return ""
    if is_place:
        kind = "place"
    elif is_plural(noun, language):
        kind = "plural"
    elif gender := language.gender_by_noun.get(noun.lemma):
        kind = gender
    elif noun.pos == "PROPN" or noun.lemma in language.persons:
        if discourse.has_singular_they or len(discourse.genders) > 1:
            return ""
        kind = next(iter(discourse.genders), None) or rng.choice(("masculine", "feminine"))
    else:
        kind = "thing"
    return language.appositions.get(kind, "")
