"""A recogniser's output for one clip, and the validation of its ids and scores."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from numbers import Real
from typing import NamedTuple, Self

from gigr.errors import GigrError
from gigr.text.cleaning import clean_glosses
from gigr.text.length_limit import blank_long_lines
from gigr.text.terminal import escape_controls

_ROUNDING_TOLERANCE = 1e-3  # A probability summed in low precision may exceed 1 by this tolerance.


class Clip(NamedTuple):
    """The glosses recognised in one clip, with any alternatives.

    Attributes:
        id: The clip's id, or None if the input has no ids.
        glosses: The 1-best gloss line, which is empty if no sign was recognised.
        line_number: The 1-based line of the input at which the clip starts.
        nbest: (gloss line, log-probability) pairs, best first.
        signs: For each sign, the probability of each candidate gloss.
        sentence_lengths: The gloss count of each sentence, if the signs' times delimit them.
    """

    id: str | None
    glosses: str
    line_number: int
    nbest: Sequence[tuple[str, float]] = ()
    signs: Sequence[dict[str, float]] = ()
    sentence_lengths: Sequence[int] = ()

    @classmethod
    def from_nbest(cls, id: str | None, line_number: int, nbest: list[tuple[str, float]]) -> Self:
        """Return a clip whose glosses are the best entry of `nbest`, which may be unsorted."""
        sorted_nbest = sorted(nbest, key=lambda hypothesis: -hypothesis[1])
        return cls(id, sorted_nbest[0][0] if sorted_nbest else "", line_number, nbest=sorted_nbest)

    @classmethod
    def from_signs(cls, id: str | None, line_number: int, signs: list[dict[str, float]]) -> Self:
        """Return a clip whose glosses are the most probable gloss of each of `signs`."""
        best_glosses = (max(sign, key=sign.__getitem__) for sign in signs)
        return cls(id, clean_glosses(" ".join(best_glosses)), line_number, signs=signs)

    @property
    def is_uncertain(self) -> bool:
        """Whether `nbest` or `signs` allows more than one gloss line."""
        return len(self.nbest) > 1 or any(len(sign) > 1 for sign in self.signs)

    @property
    def location(self) -> str:
        """The id, or else the line number, for messages."""
        return f"line {self.line_number}" if self.id is None else escape_controls(self.id)

    def split_sentences(self) -> list[Self]:
        """Return a clip for each of `sentence_lengths`, or only this clip if it has no others."""
        if len(self.sentence_lengths) < 2:
            return [self]
        glosses = self.glosses.split()
        return [
            self._replace(
                glosses=" ".join(glosses[start:end]),
                signs=self.signs[start:end],
                sentence_lengths=(),
            )
            for start, end in pairwise(accumulate(self.sentence_lengths, initial=0))
        ]

    def enforce_length_limit(self, source: str, separator: str | None = None) -> Clip:
        """Return this clip or, if a sentence is too long, log a warning and return it empty.

        `source` names the input in the warning, and `separator` is the gloss separator.
        """
        location = source if self.id is None else f"{source}, {self.location}"
        longest_line = max((clip.glosses for clip in self.split_sentences()), key=len)
        (line,) = blank_long_lines([longest_line], location, separator, self.line_number)
        return self if line == longest_line else Clip(self.id, "", self.line_number)


class ClipIdValidator:
    """Checks that all clips of the input `source` have unique ids, or that none has one."""

    def __init__(self, source: str) -> None:
        self._source = source
        self._line_number_by_id: dict[str | None, int] = {}

    def validate_id(self, clip: Clip, may_repeat: bool = False) -> None:
        """Raise `GigrError` if the id of `clip` is missing or, unless `may_repeat`, repeated."""
        source, line_number_by_id = self._source, self._line_number_by_id
        if clip.id is not None and clip.id in line_number_by_id and not may_repeat:
            raise GigrError(
                f"{source}, line {clip.line_number}: the id {clip.id[:80]!r} is also on line "
                f"{line_number_by_id[clip.id]}. Clip ids must be unique."
            )
        if line_number_by_id and (clip.id is None) != (None in line_number_by_id):
            reason = (
                "this clip has no id, but the previous clips have ids"
                if clip.id is None
                else f"this clip has the id {clip.id[:80]!r}, but the previous clips have none"
            )
            raise GigrError(
                f"{source}, line {clip.line_number}: {reason}. All clips must have an id, or none."
            )
        line_number_by_id[clip.id] = clip.line_number


def validate_clip_ids(source: str, clips: Iterable[Clip]) -> Iterator[Clip]:
    """Yield `clips`, checking that all have unique ids or none has one. Errors name `source`."""
    validator = ClipIdValidator(source)
    for clip in clips:
        validator.validate_id(clip)
        yield clip


def parse_finite_number(value: object, location: str, name: str) -> float:
    """Return `value` as a finite float. An error message starts with `location` and `name`."""
    try:
        number = (
            float(value)
            if isinstance(value, str | Real) and not isinstance(value, bool)
            else math.nan
        )
    except ValueError, OverflowError:
        number = math.nan
    if not math.isfinite(number):
        raise GigrError(f"{location}: {name} must be a finite number, not {reprlib.repr(value)}")
    return number


def parse_probability(value: object, location: str, name: str) -> float:
    """Return `value` as a float in [0, 1]. An error message starts with `location` and `name`."""
    number = parse_finite_number(value, location, name)
    if not 0 <= number <= 1 + _ROUNDING_TOLERANCE:
        raise GigrError(f"{location}: {name} must be from 0 to 1, not {number}")
    return min(number, 1.0)


def parse_log_probability(value: object, location: str, name: str) -> float:
    """Return `value` as a float <= 0. An error message starts with `location` and `name`."""
    number = parse_finite_number(value, location, name)
    if number > _ROUNDING_TOLERANCE:
        raise GigrError(f"{location}: {name} must be a log-probability, at most 0, not {number}")
    return min(number, 0.0)
