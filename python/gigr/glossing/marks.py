"""Writes the punctuation and the non-manual marks of a gloss line."""

from random import Random

from gigr.glossing.style import Style
from gigr.glossing.tables import load_notation

type Signs = list[str]


class MarkWriter:
    """Adds boundaries and non-manual marks to signs, with the probabilities of a `Style`."""

    def __init__(self, style: Style, rng: Random) -> None:
        """Sample from `rng` with the probabilities of `style`."""
        self._style, self._rng = style, rng

    def sample_boundary(self, punctuation: str = ",") -> Signs:
        """Return `[punctuation]` if this boundary is written, and otherwise []."""
        return [punctuation] if self._rng.random() < self._style.punctuation_probability else []

    def should_mark(self) -> bool:
        """Sample whether a non-manual mark is written where one applies."""
        return self._rng.random() < self._style.nonmanual_probability

    def add_mark(self, signs: Signs, kind: str, bracketed: bool = False) -> Signs:
        """Return `signs` followed by a mark of `kind`. With `bracketed`, they may be its scope."""
        notation = load_notation()
        mark = self._rng.choice(notation.marks[kind])
        if bracketed and signs and self._rng.random() < 0.4:
            return [f"[{' '.join(signs)}]{mark}"]
        return [*signs, self._rng.choice(notation.mark_formats).format(mark)]

    def mark_topic(self, signs: Signs) -> Signs:
        """Return the topic `signs` with a topic mark, a comma, or neither."""
        if self.should_mark():
            # An unbracketed mark is an ordinary gloss, which the model learns.
            if self._rng.random() < 0.2:
                return [*signs, self._rng.choice(load_notation().marks["topic"]).upper()]
            return self.add_mark(signs, "topic", bracketed=True)
        return signs + self.sample_boundary() if self._rng.random() < 0.7 else signs
