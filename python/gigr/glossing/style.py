"""Word order and annotation parameters that are sampled once per gloss line."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Self

from gigr.glossing.tables import Convention


@dataclass(frozen=True, slots=True)
class Style:
    """The parameters of one simulated signer and annotator."""

    convention: Convention
    spoken_order: bool  # Keep the text's word order. Overrides the order flags below.
    verb_last: bool
    time_first: bool
    modal_last: bool
    negation_last: bool
    tense_last: bool
    question_last: bool
    attributes_last: bool
    topic_probability: float  # Probability that an object or a locative is topicalized.
    copy_probability: float  # Probability that a clause ends with its subject pronoun.
    apposition_probability: float  # Probability of a pronoun next to a noun: MOTHER SHE.
    pointing_probability: float  # Probability of a pointing sign next to a noun.
    plain_possessive_probability: float  # Probability of ME for "my".
    omission_exponent: float  # Exponent applied to the probabilities in `Language.optional`.
    keeps_function_words: bool  # Whether the words in `Language.silent` are signed.
    inflection_probability: float  # Probability that a gloss keeps its word's inflection.
    paraphrase_probability: float  # Probability of a synonym, a derived form or a classifier.
    marks_names: bool  # Whether proper names get a marker such as fs-.
    punctuation_probability: float  # Probability that a clause or sentence boundary is written.
    nonmanual_probability: float  # Probability that a non-manual mark is written where one applies.
    duplication_probability: float  # Probability that a recognizer outputs a sign twice.

    @classmethod
    def sample(cls, rng: Random, conventions: Sequence[Convention]) -> Self:
        """Sample a style from `rng`, with one of `conventions` chosen by weight."""
        (convention,) = rng.choices(conventions, [candidate.weight for candidate in conventions])
        verb_last, spoken_order = rng.random() < 0.24, rng.random() < 0.14
        return cls(
            convention,
            spoken_order=spoken_order,
            verb_last=verb_last,
            time_first=rng.random() < 0.75,
            modal_last=rng.random() < (0.75 if verb_last else 0.15),
            negation_last=rng.random() < (0.8 if verb_last else 0.3),
            tense_last=rng.random() < (0.6 if verb_last else 0.25),
            question_last=rng.random() < 0.7,
            attributes_last=rng.random() < (0.6 if verb_last else 0.35),
            topic_probability=rng.choice((0.03, 0.1, 0.3, 0.7)),
            copy_probability=rng.choice((0.02, 0.05, 0.3)),
            apposition_probability=rng.choice((0, 0, 0.1, 0.55)),
            pointing_probability=0.14 if convention.question else 0.02,
            plain_possessive_probability=rng.choice((0.02, 0.02, 0.1, 0.7)),
            omission_exponent=rng.choice((0.25, 0.4, 0.6, 1, 1, 2)),
            keeps_function_words=spoken_order and rng.random() < 0.3,
            inflection_probability=rng.choice((0.02, 0.02, 0.05, 0.1, 0.4)),
            paraphrase_probability=rng.choice((0.03, 0.15, 0.35)),
            marks_names=rng.random() < (0.85 if convention.question else 0.45),
            punctuation_probability=rng.choice((0, 0, 0, 0.5, 0.95, 0.95)),
            nonmanual_probability=0.7 if rng.random() < 0.15 else 0,
            duplication_probability=0.25 if rng.random() < 0.05 else 0.004,
        )

    def to_verbatim(self) -> Self:
        """Return this style with every word signed as it is written, in the text's order."""
        return replace(self, spoken_order=True, omission_exponent=1000, paraphrase_probability=0)
