"""Substitutes the names and numbers of a text, which plain-text corpora underrepresent."""

import re
from random import Random

from gigr.glossing.tables import Language, NameSubstitution
from gigr.glossing.trees import Word

_NUMBER_PATTERN = re.compile(r"[1-9]\d{0,3}")
_TENS_START_INDEX = 21  # `Language.numbers` lists 0 to 20, then 30, 40 and so on.
_NOUN_PHRASE_PROBABILITY = 0.55  # Probability that a noun phrase replaces a person's name.
_FULL_NAME_PROBABILITY = 0.15
_NOUN_PHRASE_ROLES = ("subject", "object", "recipient", "possessor", "oblique")


def substitute_words(words: list[Word], language: Language, rng: Random) -> None:
    """Replace each stock name and each number of `words` with another, sampled from `rng`."""
    names: dict[str, str] = {}
    texts = [word.text for word in words]
    for index, word in enumerate(words):
        if entry := language.substitution_by_name.get(word.text):
            is_sole_mention = texts.count(word.text) == 1
            word.text = names.setdefault(word.text, rng.choice(entry.kind))
            word.pos, word.lemma = "PROPN", word.text.lower()
            if is_sole_mention and entry.nouns and not word.find_child("compound"):
                _expand_name(word, entry, language, rng)
        elif word.pos == "NUM":
            window = words[max(index - 2, 0) : index + 3]
            if sum(neighbor.pos == "NUM" for neighbor in window) == 1:
                _randomize_number(word, language, rng)


def _expand_name(word: Word, entry: NameSubstitution, language: Language, rng: Random) -> None:
    """Randomly turn the first name `word` into a noun phrase of `entry`, or into a full name."""
    if word.role in _NOUN_PHRASE_ROLES and rng.random() < _NOUN_PHRASE_PROBABILITY:
        determiner, word.text = rng.choice(entry.nouns).split()
        word.pos, word.lemma = "NOUN", word.text
        if determiner in language.pronoun_features:
            word.insert_modifier(determiner, "PRON", "possessor")
        else:
            word.insert_modifier(determiner, "DET", "")
    elif language.surnames and word.role != "compound" and rng.random() < _FULL_NAME_PROBABILITY:
        word.insert_modifier(word.text, "PROPN", "compound")
        word.text = rng.choice(language.surnames)
        word.lemma = word.text.lower()


def _randomize_number(word: Word, language: Language, rng: Random) -> None:
    """Randomly replace the numeral `word` with another, in digits or in words."""
    number_words = language.numbers
    if _NUMBER_PATTERN.fullmatch(word.text) and word.text != "1":
        value = rng.randrange(max(2, 10 ** (len(word.text) - 1)), 10 ** len(word.text))
        word.text = word.lemma = str(value)
    elif word.text in number_words[1:2] and word.role == "attribute" and rng.random() < 0.25:
        word.text = word.lemma = "1"
    elif word.text in number_words[2:] and (random_value := rng.random()) < 0.75:
        value = index = rng.choice(
            [rng.randrange(2, len(number_words)), number_words.index(word.text)]
        )
        if index >= _TENS_START_INDEX:
            value = 10 * (index - _TENS_START_INDEX + 3) + rng.randrange(10)
        word.text = word.lemma = str(value) if random_value < 0.5 else number_words[index]
