"""Estimates of the compute cost of a line. The unit is one search on a line of typical length."""

from itertools import accumulate

from gigr.text.clip import Clip

_TYPICAL_LINE_LENGTH = 64  # In characters.
_NBEST_COST_FACTOR = 3  # An n-best list requires a second search, with a wider beam.
# Up to four source hypotheses of an uncertain clip are translated, each with an n-best list.
_UNCERTAIN_CLIP_COST_FACTOR = 4 * _NBEST_COST_FACTOR


def estimate_translation_cost(clip: Clip, nbest: int) -> float:
    """Return the cost of finding the `nbest` best translations of `clip`."""
    if clip.signs:
        max_length = sum(max(map(len, sign)) + 1 for sign in clip.signs)
        return _UNCERTAIN_CLIP_COST_FACTOR * _estimate_search_cost(max_length)
    if clip.nbest:
        max_length = max(len(glosses) for glosses, _ in clip.nbest)
        return _UNCERTAIN_CLIP_COST_FACTOR * _estimate_search_cost(max_length)
    cost = _estimate_search_cost(len(clip.glosses))
    return _NBEST_COST_FACTOR * cost if nbest > 1 else cost


def estimate_caption_cost(glosses: list[str]) -> float:
    """Return the cost of streaming `glosses`: per gloss, a search with a prefix and one without."""
    prefix_lengths = accumulate(len(gloss) + 1 for gloss in glosses)
    return 2 * sum(map(_estimate_search_cost, prefix_lengths))


def _estimate_search_cost(character_count: int) -> float:
    # Quadratic, because both the number of steps and the attention per step grow with the length.
    return max(character_count / _TYPICAL_LINE_LENGTH, 1) ** 2
