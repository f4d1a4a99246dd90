"""Alignment of signs and sentences by time."""

from bisect import bisect_left, bisect_right
from itertools import accumulate, groupby

from gigr.parsing.segmentation import TimedSign, split_sentences
from gigr.readers.elan.eaf import Annotation

type Signs = list[Annotation]


def merge_hands(signs_by_hand: list[Signs]) -> Signs:
    """Return the signs of `signs_by_hand` by start time, with one entry for a two-handed sign."""
    timeline = sorted(
        (sign.start, hand, sign) for hand, signs in enumerate(signs_by_hand) for sign in signs
    )
    merged_signs = []
    unmatched_signs: dict[str, tuple[int, Annotation]] = {}
    for _, hand, sign in timeline:
        previous_hand, previous_sign = unmatched_signs.pop(sign.value, (hand, sign))
        # Boundaries are imprecise, so two successive one-handed signs may overlap slightly.
        min_duration = min(sign.end - sign.start, previous_sign.end - previous_sign.start)
        if previous_hand == hand or compute_overlap(sign, previous_sign) < min_duration / 4:
            merged_signs.append(sign)
            unmatched_signs[sign.value] = hand, sign
    return merged_signs


def compute_overlap(first: Annotation, second: Annotation) -> float:
    """Return the duration that `first` and `second` share, or the negated gap between them."""
    return min(first.end, second.end) - max(first.start, second.start)


def assign_signs(signs: Signs, sentences: list[Annotation]) -> tuple[list[Signs], list[Signs]]:
    """Assign each of `signs` to the one of `sentences` that it overlaps most.

    Return the signs of each sentence, and the signs of each non-empty gap between sentences.
    """
    starts = [sentence.start for sentence in sentences]
    ends = list(accumulate((sentence.end for sentence in sentences), max))
    signs_by_sentence: list[Signs] = [[] for _ in sentences]
    unassigned_signs = []
    for sign in signs:
        if candidates := range(bisect_right(ends, sign.start), bisect_left(starts, sign.end)):
            best_index = max(candidates, key=lambda index: compute_overlap(sign, sentences[index]))
            signs_by_sentence[best_index].append(sign)
        else:
            unassigned_signs.append(sign)
    gaps = groupby(unassigned_signs, lambda sign: bisect_right(ends, sign.start))
    return signs_by_sentence, [list(gap_signs) for _, gap_signs in gaps]


def split_at_pauses(signs: Signs, pause: float | None) -> list[Signs]:
    """Return the sentences of `signs`. `pause` is as in `SentenceSegmenter`."""
    timed_signs = (TimedSign(start / 1000, end / 1000, value) for start, end, value in signs)
    return split_sentences(signs, timed_signs, pause)
