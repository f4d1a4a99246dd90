"""A model's word lists and spelling conventions. No word of a single training pair is listed."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from gigr.text.normalization import fold_case

_MIN_STOCK_PHRASE_COUNT = 4
# Field name to key in lexicon.json, where the two differ.
_STORED_KEYS = {
    "uncopied_entities": "translated",
    "variant_numbered_glosses": "numbered",
    "negation_words": "negatives",
    "capitalizes_sentences": "cased",
    "capitalizes_rare_words": "proper",
    "has_word_spaces": "spaced",
    "is_turkish": "turkish",
    "swaps_case": "capitals",
}


class Lexicon(BaseModel):
    """The words that a model knows, and the spelling conventions of its training corpus."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        alias_generator=lambda name: _STORED_KEYS.get(name, name),
        validate_by_name=True,
        serialize_by_alias=True,
    )

    forms: list[str]  # Gloss components, each in its most frequent spelling in the corpus.
    uncopied_entities: list[str] = []  # Names and numbers that the texts do not copy verbatim.
    variant_numbered_glosses: list[str] = []  # Glosses with a variant number, such as WORK-2.
    negation_words: list[str] = []  # The words that express negation in the texts.
    synonyms: dict[str, str] = {}  # Out-of-vocabulary word to the glosses that replace it.
    numerals: list[str] = []  # The placeholders for numbers: reserved characters, or number words.
    numeral_pattern: str = "[2-9]|[1-9][0-9]"  # The numbers that get one of `numerals`.
    # Whether the model learned from canonical glosses only, in lines of several sentences.
    is_canonical: bool = False
    capitalizes_sentences: bool = False  # Whether the texts start with a capital letter.
    capitalizes_rare_words: bool = False  # Whether most rare words in the texts are capitalized.
    has_word_spaces: bool = True  # Whether spaces separate the words of the texts.
    is_turkish: bool = False  # Whether case conversion distinguishes dotted I from dotless I.
    swaps_case: bool = False  # Whether the targets are glosses, learned with their case swapped.

    # Only `migrations` sets the next three fields, and they are not stored.
    # Whether every gloss counts as known and reaches the model unchanged, with no placeholders.
    is_open_vocabulary: bool = Field(default=False, exclude=True)
    # Whether digits after the start of a gloss are a variant number if `forms` contains them.
    has_variant_number_forms: bool = Field(default=False, exclude=True)
    # The built-in scheme that classifies gloss spans, in place of the model's stored scheme.
    builtin_scheme_name: str | None = Field(default=None, exclude=True)

    @property
    def word_separator(self) -> str:
        """The string between two words of a text."""
        return " " if self.has_word_spaces else ""

    def merge(self, other: Lexicon) -> Self:
        """Return a copy that also has the words of `other`, and keeps its own conventions."""
        forms = {fold_case(form, self.is_turkish): form for form in other.forms + self.forms}
        updates: dict[str, Any] = {
            "forms": sorted(forms.values()),
            "uncopied_entities": sorted({*self.uncopied_entities, *other.uncopied_entities}),
            "negation_words": sorted({*self.negation_words, *other.negation_words}),
        }
        if not self.numerals:
            updates |= other.model_dump(include={"numerals", "numeral_pattern"})
        if other.variant_numbered_glosses:
            glosses = sorted({*self.variant_numbered_glosses, *other.variant_numbered_glosses})
            updates |= {"variant_numbered_glosses": glosses, "has_variant_number_forms": False}
        return self.model_copy(update=updates).with_synonyms(other.synonyms | self.synonyms)

    def with_synonyms(self, synonyms: Mapping[str, str]) -> Self:
        """Return a copy with those `synonyms` (word to glosses) whose word is not in `forms`."""
        known_forms = {fold_case(form, self.is_turkish) for form in self.forms}
        folded = {fold_case(word, self.is_turkish): glosses for word, glosses in synonyms.items()}
        filtered = {word: glosses for word, glosses in folded.items() if word not in known_forms}
        return self.model_copy(update={"synonyms": filtered})


OPEN_VOCABULARY = Lexicon(forms=[], is_open_vocabulary=True)


def filter_by_min_frequency[T](
    sources: Sequence[Hashable], items_per_source: Iterable[Iterable[T]], min_frequency: int
) -> set[T]:
    """Return the items that occur in at least `min_frequency` distinct `sources`.

    `items_per_source` is parallel to `sources`. Equal sources count once.
    """
    items_by_source: dict[Hashable, set[T]] = defaultdict(set)
    for source, items in zip(sources, items_per_source, strict=True):
        items_by_source[source].update(items)
    counts = Counter(chain.from_iterable(items_by_source.values()))
    return {item for item, count in counts.items() if count >= min_frequency}


def filter_singletons[T](
    pairs: Iterable[tuple[str, str]], items_per_pair: Iterable[Iterable[T]]
) -> set[T]:
    """Return the items of `items_per_pair` that occur in at least two distinct `pairs`.

    A pair that occurs `_MIN_STOCK_PHRASE_COUNT` times is a stock phrase rather than private data,
    so it counts as two.
    """
    pair_counts: Counter[tuple[str, str]] = Counter()
    sources = []
    for pair in pairs:
        pair_counts[pair] += 1
        sources.append((pair, pair_counts[pair] >= _MIN_STOCK_PHRASE_COUNT))
    return filter_by_min_frequency(sources, items_per_pair, 2)
