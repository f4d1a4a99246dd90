"""Dependency parses: computed once by spaCy, serialized as strings, and decoded on each pass."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from gigr.errors import GigrError, require_extra
from gigr.glossing.tables import Language

VERBAL_POS = ("VERB", "AUX")
NOMINAL_POS = ("NOUN", "PROPN")

_TEXT_FIELDS = re.compile(r"([^\t]*)\t( ?)\t.*\n?")


@dataclass(slots=True, eq=False)
class Word:
    """A token of a dependency tree, with the glosses assigned to it."""

    text: str
    trailing_space: str
    lemma: str  # Lowercase.
    pos: str  # Universal part-of-speech tag.
    verb_form: str  # The features Tense and VerbForm, concatenated, such as PastFin or Inf.
    role: str  # The `Role` of the dependency label, or "" if `Language.roles` does not list it.
    index: float  # Orders the words of a text. An inserted word has a fractional index.
    head: Word | None = None
    children: list[Word] = field(default_factory=list)
    sign: str = ""  # Space-separated glosses, set by `SignSelector`; "" if the word is omitted.

    @property
    def lookup_keys(self) -> tuple[str, ...]:
        """The keys under which a language table may list this word, most specific first."""
        lowercase = self.text.lower()
        return f"{lowercase}/{self.pos}", f"{self.lemma}/{self.pos}", lowercase, self.lemma

    def get_subtree(self) -> list[Word]:
        """Return this word and its descendants in breadth-first order."""
        subtree = [self]
        for word in subtree:
            subtree += word.children
        return subtree

    def get_words(self) -> list[Word]:
        """Return this word and its descendants in text order."""
        return sorted(self.get_subtree(), key=lambda word: word.index)

    def find_child(self, role: str) -> Word | None:
        """Return the first child that has `role`, or None."""
        return next((child for child in self.children if child.role == role), None)

    def insert_modifier(self, text: str, pos: str, role: str) -> None:
        """Insert a child with `text`, `pos` and `role` directly before this word."""
        child = Word(text, " ", text.lower(), pos, "", role, self.index - 0.5, self)
        self.children.insert(0, child)


def parse_texts(texts: Sequence[str], language: Language) -> list[str]:
    """Parse `texts` with the spaCy model of `language`, and return one serialized parse per text.

    A serialized parse has one line of tab-separated fields per token.
    """

    def serialize_token(token: Any) -> str:
        form = "".join(token.morph.get("Tense") + token.morph.get("VerbForm"))
        lemma, pos = _lemmatize(token, language)
        fields = token.text, token.whitespace_, lemma.lower(), pos, form, token.dep_
        return "\t".join([*fields, str(token.head.i)])

    documents = load_pipeline(language.model).pipe(texts)
    return ["\n".join(map(serialize_token, document)) for document in documents]


def _lemmatize(token: Any, language: Language) -> tuple[str, str]:
    """Return the lemma and part of speech of `token`, corrected by `language.dictionary`."""
    if not language.dictionary or token.pos_ not in (*VERBAL_POS, *NOMINAL_POS, "ADV", "X"):
        return token.lemma_, token.pos_
    with require_extra("--glosser"):
        import simplemma
    is_verb = token.pos_ in VERBAL_POS
    # A capitalized word would be tagged as a noun.
    text = token.text.lower() if is_verb else token.text
    if not (text.islower() and simplemma.is_known(text, language.dictionary)):
        return token.lemma_, token.pos_
    lemma = simplemma.lemmatize(text, language.dictionary)
    # spaCy often mistakes a second-person verb for an adverb or a name.
    is_infinitive = (
        lemma.islower() and lemma != text and lemma.endswith(language.infinitive_suffixes)
    )
    if is_verb or is_infinitive:
        return lemma, token.pos_ if is_verb else "VERB"
    return token.lemma_, token.pos_


def read_text(parse: str) -> str:
    """Return the text of the serialized `parse`."""
    return "".join(map("".join, _TEXT_FIELDS.findall(parse)))


def read_tree(parse: str, language: Language) -> list[Word]:
    """Decode the serialized `parse`, and return the root word of each sentence.

    `language` maps dependency labels to roles.
    """
    words, head_indices, role_by_label = [], [], language.role_by_label
    for index, line in enumerate(parse.split("\n")):
        text, space, lemma, pos, verb_form, label, head_field = line.split("\t")
        role = role_by_label.get(label, "")
        if pos == "PUNCT" and text[-1:].isdecimal():  # spaCy tags -5 as punctuation.
            pos, role = "NUM", ""
        words.append(Word(text, space, lemma, pos, verb_form, role, index))
        head_indices.append(int(head_field))
    for word, head_index in zip(words, head_indices, strict=True):
        if head_index != word.index:
            word.head = words[head_index]
            word.head.children.append(word)
    return [word for word in words if word.head is None]


@cache
def load_pipeline(model_name: str) -> Any:
    """Load the spaCy pipeline `model_name`, without its named-entity recognizer."""
    with require_extra("--glosser"):
        import spacy
    try:
        return spacy.load(model_name, exclude=["ner"])
    except OSError:
        raise GigrError(
            f"--glosser needs spaCy's model {model_name}. Install it with "
            f"`python -m spacy download {model_name}`, or from conda-forge as "
            f"spacy-model-{model_name}."
        ) from None
