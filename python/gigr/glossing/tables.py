"""The glosser's TOML tables: word lists per language, and annotation conventions.

The field names are the TOML keys. docs/glossers.md describes those of `Language`.
"""

import os
import re
from collections.abc import Sequence
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Literal

import tomlkit
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from gigr.errors import GigrError

LANGUAGES = ("en", "de")

Role = Literal[
    "subject", "recipient", "object", "complement", "infinitive", "clause", "auxiliary",
    "particle", "link", "attribute", "compound", "unsigned", "conjunct", "adverbial", "relative",
    "possessor", "oblique", "agent",
]  # fmt: skip
Gender = Literal["masculine", "feminine", "neutral"]
PronounType = Literal["personal", "possessive", "reflexive"]

Choices = Annotated[Sequence[str], BeforeValidator(lambda text: str(text).split("|"))]
WordList = Annotated[
    Sequence[str], BeforeValidator(lambda text: str(text).split()), Field(min_length=1)
]
WordSet = Annotated[frozenset[str], BeforeValidator(lambda text: str(text).split())]
# Groups of words, with ";" between the groups.
WordGroups = Annotated[
    Sequence[WordList], BeforeValidator(lambda text: str(text).strip("; \n").split(";"))
]
# Indexed by person: 1st singular, 2nd, 3rd singular, 1st plural, 3rd plural.
ChoicesByPerson = Annotated[Sequence[Choices], Field(min_length=5, max_length=5)]

type PhraseEntry = tuple[list[str], Sequence[str]]  # A phrase's lookup keys, and its sign choices.


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Convention(_Table):
    """An annotation convention for pointing signs, verb agreement, names and questions."""

    weight: float  # Relative sampling weight.
    personal: ChoicesByPerson | None = None
    possessive: ChoicesByPerson | None = None
    reflexive: ChoicesByPerson | None = None
    agreement: Sequence[str] = ()  # Verb agreement markers, indexed by person.
    prefix: Choices = ("",)  # Prepended to a pronoun that is glossed as a word.
    pointing: Choices = ("IX", "INDEX")  # Pointing signs next to a noun.
    name: Choices = ("fs-{}", "fs-{}", "ns-{}")  # Format strings for proper names.
    question: Choices = ()  # Question markers. If empty, `Language.question` applies.
    fused: bool = False  # Whether a subject pronoun may be prefixed to its verb's gloss.


class Notation(_Table):
    """The annotation conventions, and the spellings that every convention can use."""

    convention: Sequence[Convention]
    marks: dict[str, Choices]  # The non-manual marks of each kind.
    mark_formats: Choices
    fingerspelling: Choices
    alternatives: Choices  # Format strings for a sign with a note or a second label.
    classifiers: Choices


class NameSubstitution(_Table):
    """A `[[swap]]` entry: each name in `stock` is replaced by one of `kind`, or of `nouns`."""

    stock: WordList
    kind: WordList
    nouns: Choices = ()  # Each is a determiner and a noun.


class Language(_Table):
    """The spaCy model, dependency roles and word lists for glossing one spoken language."""

    model: str
    roles: dict[Role, Sequence[str]]
    dictionary: str | None = None
    infinitive_suffixes: tuple[str, ...] = ()
    oversample: re.Pattern[str] | None = None
    past_cue: re.Pattern[str] | None = None
    future_cue: re.Pattern[str] | None = None
    unfit: re.Pattern[str] | None = None
    abusive: re.Pattern[str] | None = None
    silent: frozenset[str] = frozenset()
    genitive: frozenset[str] = frozenset()
    negations: frozenset[str] = frozenset()
    modals: frozenset[str] = frozenset()
    perfect: frozenset[str] = frozenset()
    timeless: frozenset[str] = frozenset()
    future: frozenset[str] = frozenset()
    questions: frozenset[str] = frozenset()
    times: frozenset[str] = frozenset()
    dated: frozenset[str] = frozenset()
    agreeing: frozenset[str] = frozenset()
    numbers: Sequence[str] = ()
    past: Choices = ("",)
    completed: Choices = ("",)
    coming: Choices = ("",)
    negation: Choices = ("NEG",)
    negated: Choices = ("neg-{}",)
    negation_with: dict[str, Choices] = {}
    question: Choices = ("?",)
    fillers: Choices = ("",)
    particle_first: bool = False
    pronouns: dict[PronounType, ChoicesByPerson] = {}
    optional: dict[str, float] = {}
    signs: dict[str, Choices] = {}
    synonyms: dict[str, str] = {}
    swap: Sequence[NameSubstitution] = ()
    surnames: WordList = ()
    related: WordGroups = ()
    adverb_suffix: str = ""
    lexical_adverbs: WordSet = frozenset()
    phrasal_verbs: frozenset[str] = frozenset()
    of: frozenset[str] = frozenset()
    relatives: frozenset[str] = frozenset()
    locatives: frozenset[str] = frozenset()
    places: WordSet = frozenset()
    persons: WordSet = frozenset()
    plurals: WordSet = frozenset()
    inalienable: WordSet = frozenset()
    plain_possessives: dict[str, Choices] = {}
    appositions: dict[str, str] = {}
    gendered_nouns: dict[Gender, WordList] = {}
    gendered_pronouns: dict[Gender, WordList] = {}
    irrealis: frozenset[str] = frozenset()
    resultatives: WordSet = frozenset()
    statives: WordSet = frozenset()
    past_state: Choices = ()
    initial_tense_markers: frozenset[str] = frozenset()
    present_forms: dict[str, WordList] = {}
    present_suffixes: dict[str, str] = {}
    plural_forms: dict[str, str] = {}
    invalid_forms: frozenset[str] = frozenset()
    preposed_links: dict[str, float] = {}
    causal_links: frozenset[str] = frozenset()
    conditional_links: frozenset[str] = frozenset()
    anterior_links: frozenset[str] = frozenset()
    implied_questions: frozenset[str] = frozenset()
    rhetorical_question: str = ""

    @cached_property
    def role_by_label(self) -> dict[str, Role]:
        """The role of each dependency label in `roles`."""
        return {label: role for role, labels in self.roles.items() for label in labels}

    @cached_property
    def pronoun_features(self) -> dict[str, tuple[PronounType, int]]:
        """The pronoun type and person index of each word in `pronouns`."""
        return {
            word: (pronoun_type, person)
            for pronoun_type, words_by_person in reversed(self.pronouns.items())
            for person, words in enumerate(words_by_person)
            for word in words
        }

    @cached_property
    def phrases_by_first_word(self) -> dict[str, list[PhraseEntry]]:
        """The multiword entries of `signs`, grouped by first word, longest phrase first."""
        entries: dict[str, list[PhraseEntry]] = {}
        for phrase in sorted(self.signs, key=len, reverse=True):
            if (words := phrase.split())[1:]:
                entries.setdefault(words[0], []).append((words, self.signs[phrase]))
        return entries

    @cached_property
    def substitution_by_name(self) -> dict[str, NameSubstitution]:
        """The entry of `swap` for each `stock` name."""
        return {name: entry for entry in self.swap for name in entry.stock}

    @cached_property
    def related_by_word(self) -> dict[str, list[str]]:
        """The other words of each word's groups in `related`."""
        related_words: dict[str, list[str]] = {}
        for group in self.related:
            for word in group:
                related_words.setdefault(word, []).extend(w for w in group if w != word)
        return related_words

    @cached_property
    def usual_labels(self) -> frozenset[str]:
        """The first word of each group in `related`."""
        return frozenset(group[0] for group in self.related)

    @cached_property
    def gender_by_noun(self) -> dict[str, Gender]:
        """The gender of each word in `gendered_nouns`."""
        return {word: gender for gender, words in self.gendered_nouns.items() for word in words}

    @cached_property
    def gender_by_pronoun(self) -> dict[str, Gender]:
        """The gender of each masculine or feminine word in `gendered_pronouns`."""
        entries = self.gendered_pronouns.items()
        return {word: gender for gender, words in entries if gender != "neutral" for word in words}


def read_table_text(language: str | os.PathLike[str]) -> str:
    """Return the TOML text for `language`, which is a code in `LANGUAGES` or a file path."""
    if language in LANGUAGES:
        return _read_builtin_table(str(language))
    if not Path(language).is_file():
        raise GigrError(
            f"unknown glosser {str(language)!r}; expected one of {', '.join(LANGUAGES)}, "
            "or the path of a TOML file"
        )
    return Path(language).read_text(encoding="utf-8-sig", errors="replace")


def parse_language(table_text: str) -> Language:
    """Parse and validate the TOML in `table_text`. Raise `GigrError` if it is invalid."""
    try:
        # tomlkit accepts TOML 1.1, which tomllib does not.
        return Language(**tomlkit.parse(table_text).unwrap())
    except ValidationError as error:
        first_error = error.errors()[0]
        reason = ": ".join(map(str, (*first_error["loc"], first_error["msg"])))
    except tomlkit.exceptions.TOMLKitError as error:
        reason = str(error)
    raise GigrError(f"the glosser's table is invalid: {reason}")


@cache
def load_notation() -> Notation:
    """Return the built-in notation. Its last convention glosses pronouns as plain words."""
    return Notation(**tomlkit.parse(_read_builtin_table("conventions")).unwrap())


def _read_builtin_table(name: str) -> str:
    return (files(__package__) / "data" / f"{name}.toml").read_text(encoding="utf-8")
