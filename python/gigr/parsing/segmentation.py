"""The rule by which timed signs form sentences, in CTM, tables, ELAN files and streams.

`benches/sentence_boundaries.py` measures it on a corpus with timed signs.
"""

import re
import tomllib
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.parsing.graph import build_graph
from gigr.parsing.scheme import load_notation

MAX_SENTENCE_LENGTH = 30  # In signs.
MAX_GAP_SECONDS = 10.0  # By default, such a gap ends a sentence at any pace and before any sign.

_MIN_PAUSE_SECONDS = 0.7
_PAUSE_TO_MEDIAN_RATIO = 2.0
_MIN_PACE_SAMPLE_SIZE, _MAX_PACE_SAMPLE_SIZE = 3, 30  # In pauses.
_PRIOR_PAUSE_SECONDS = 2.0  # The pace with which an input's only pause is compared.
_MIN_CUT_LENGTH = 6  # The fewest signs before the cut in a run that is too long.
_UNPUNCTUATED_NEGATION = re.compile(r"(do|does|did|ca|wo|is)nt")
_COMPLEMENT_WORDS = frozenset(("yet", "many", "much", "for"))  # As in NOT-YET and HOW-MANY.


class TimedSign(NamedTuple):
    """A `gloss` from `start` to `end`, in seconds. Either time may be unknown."""

    start: float | None
    end: float | None
    gloss: str


class _Pause(NamedTuple):
    """The seconds between two signs. `length` also includes the first sign's final hold."""

    gap: float
    length: float


class SentenceSegmenter:
    """Finds sentence boundaries incrementally, in constant time and memory per sign.

    A sentence ends at a pause that is long for the signer's recent pace or, if `pause` is set, at
    a gap of that many seconds. A negation or a question word between two such pauses joins the
    nearer sentence. A run of more than `MAX_SENTENCE_LENGTH` signs is cut at its longest gap.
    """

    def __init__(self, pause: float | None = None) -> None:
        if pause is not None and not pause > 0:
            raise GigrError(f"pause must be more than 0 seconds, got {pause}")
        self._min_gap = pause
        self._signs: list[TimedSign] = []  # Those that are in no finished sentence.
        self._pauses: list[_Pause] = []  # `_pauses[i]` follows `_signs[i]`.
        self._recent_lengths: deque[float] = deque(maxlen=_MAX_PACE_SAMPLE_SIZE)

    def add_sign(self, sign: TimedSign) -> list[int]:
        """Append `sign`, and return the sign count of each sentence that is now finished."""
        if self._signs:
            self._pauses.append(self._measure_pause(sign))
        self._signs.append(sign)
        return list(self._pop_sentences(is_final=False))

    def flush(self) -> list[int]:
        """Finish all sentences, and return their sign counts. The signer's pace is retained."""
        lengths = list(self._pop_sentences(is_final=True))
        lengths += [len(self._signs)] if self._signs else []
        self._signs, self._pauses = [], []
        return lengths

    def _measure_pause(self, next_sign: TimedSign) -> _Pause:
        start, end, _ = self._signs[-1]
        if next_sign.start is None or (end := start if end is None else end) is None:
            return _Pause(0.0, 0.0)
        # A sign of the other hand may outlast the last one.
        latest_end = max([end, *(sign.end for sign in self._signs if sign.end is not None)])
        gap = round(max(next_sign.start - latest_end, 0.0), 3)
        # Signers hold a sentence's last sign. Without a gap, a long sign is no such evidence.
        hold = 0.0 if start is None else min((end - start) / 2, 6 * gap)
        self._recent_lengths.append(length := round(gap + hold, 3))
        return _Pause(gap, length)

    def _pop_sentences(self, is_final: bool) -> Iterator[int]:
        while length := self._find_boundary(is_final) or self._find_cut():
            del self._signs[:length], self._pauses[:length]
            yield length

    def _classify_pauses(self, is_final: bool) -> list[bool]:
        """Return for each of `_pauses` whether it is long enough to end a sentence."""
        if self._min_gap is not None:
            return [pause.gap >= self._min_gap for pause in self._pauses]
        lengths, min_length = self._recent_lengths, float("inf")
        if len(lengths) >= _MIN_PACE_SAMPLE_SIZE or (is_final and lengths):
            median = sorted(lengths)[(len(lengths) - 1) // 2]
            pace = median if len(lengths) > 1 else _PRIOR_PAUSE_SECONDS
            min_length = max(_MIN_PAUSE_SECONDS, _PAUSE_TO_MEDIAN_RATIO * pace)
        return [length >= min_length or gap >= MAX_GAP_SECONDS for gap, length in self._pauses]

    def _find_boundary(self, is_final: bool) -> int | None:
        """Return the sign count of the first sentence that certainly ends at a pause, if any."""
        signs, pauses, is_long = self._signs, self._pauses, self._classify_pauses(is_final)
        for index in (index for index in range(len(pauses)) if is_long[index]):
            if pauses[index].gap >= max(MAX_GAP_SECONDS, self._min_gap or 0):
                return index + 1
            if not index and is_dependent_gloss(signs[0].gloss):
                continue
            if is_dependent_gloss(signs[index + 1].gloss) and (
                index + 1 == len(pauses)
                or (is_long[index + 1] and pauses[index + 1].gap >= pauses[index].gap)
            ):
                continue
            return index + 1
        return None

    def _find_cut(self) -> int | None:
        """Return the sign count of the first part of a run that is too long, if there is one."""
        if len(self._signs) <= MAX_SENTENCE_LENGTH:
            return None
        return max(
            range(MAX_SENTENCE_LENGTH, _MIN_CUT_LENGTH - 1, -1),
            key=lambda length: (
                not is_dependent_gloss(self._signs[length].gloss),
                self._pauses[length - 1].gap,
            ),
        )


def split_sentences[T](
    items: Sequence[T], signs: Iterable[TimedSign], pause: float | None = None
) -> list[list[T]]:
    """Group `items`, one for each of `signs`, by sentence. `pause` is as in `SentenceSegmenter`."""
    segmenter, remaining_items = SentenceSegmenter(pause), iter(items)
    lengths = [length for sign in signs for length in segmenter.add_sign(sign)]
    return [list(islice(remaining_items, length)) for length in lengths + segmenter.flush()]


@lru_cache(maxsize=4096)
def is_dependent_gloss(gloss: str) -> bool:
    """Return whether `gloss` is only a negation or a question word, and so needs a clause."""
    if not gloss or " " in gloss:
        return False
    nodes = build_graph(load_notation(), gloss).nodes
    words = {node.text.lower() for node in nodes if node.role == "lexical"}
    function_words = {
        word
        for word in words
        if word in _load_question_words() or _UNPUNCTUATED_NEGATION.fullmatch(word)
    }
    has_marker = any(node.role in ("negation", "question", "wh-question") for node in nodes)
    return bool(has_marker or function_words) and words <= function_words | _COMPLEMENT_WORDS


@cache
def _load_question_words() -> frozenset[str]:
    return frozenset(tomllib.loads(load_notation().to_toml())["reading"]["question_words"])
