"""A bigram model of a corpus's glosses, which rescores uncertain signs and samples lines."""

import json
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, chain, pairwise

from gigr.preprocessing.preprocessor import NUMBER_PLACEHOLDERS, PLACEHOLDERS

BOUNDARY = ""  # The token before a line's first gloss and after its last.

_MIN_LINE_COUNT = 2  # Keeps what is unique to one training pair out of the table.
_MAX_GLOSSES, _MAX_BIGRAMS = 20_000, 80_000
_DISCOUNT = 0.75
_MAX_SAMPLE_LENGTH = 9  # Including the initial `BOUNDARY`. Longer samples are incoherent.
_PLACEHOLDER_FOLDING = str.maketrans(
    dict.fromkeys(PLACEHOLDERS + NUMBER_PLACEHOLDERS, PLACEHOLDERS[0])
)


def learn_bigrams(lines: Iterable[str]) -> str:
    """Return the bigram table of the preprocessed `lines`, as JSON.

    Each distinct line counts a gloss or a bigram at most once.
    """
    distinct_lines = [
        [BOUNDARY, *line.split(), BOUNDARY] for line in dict.fromkeys(map(_normalize_key, lines))
    ]
    unigram_counts = Counter(chain.from_iterable(map(dict.fromkeys, distinct_lines)))
    bigram_counts = Counter(
        chain.from_iterable(dict.fromkeys(pairwise(line)) for line in distinct_lines)
    )
    vocabulary = {
        gloss: count
        for gloss, count in unigram_counts.most_common(_MAX_GLOSSES)
        if count >= _MIN_LINE_COUNT or not gloss
    }
    gloss_ids = {gloss: index for index, gloss in enumerate(vocabulary)}
    bigrams = [
        (gloss_ids[first], gloss_ids[second], count)
        for (first, second), count in bigram_counts.most_common(_MAX_BIGRAMS)
        if count >= _MIN_LINE_COUNT and first in vocabulary and second in vocabulary
    ]
    table = {"glosses": vocabulary, "bigrams": list(chain.from_iterable(sorted(bigrams)))}
    return json.dumps(table, ensure_ascii=False, separators=(",", ":"))


class BigramModel:
    """The `table` from `learn_bigrams`, with absolute discounting and unigram interpolation."""

    def __init__(self, table: str) -> None:
        parsed = json.loads(table)
        self._unigram_counts: dict[str, int] = parsed["glosses"]
        self._total_count = sum(self._unigram_counts.values())
        glosses, triples = list(self._unigram_counts), parsed["bigrams"]
        self._successor_counts: dict[str, dict[str, float]] = defaultdict(dict)
        for first, second, count in zip(triples[::3], triples[1::3], triples[2::3], strict=True):
            self._successor_counts[glosses[first]][glosses[second]] = count - _DISCOUNT
        self._successor_totals = {
            gloss: sum(counts.values()) for gloss, counts in self._successor_counts.items()
        }

    def compute_association(self, first: str, second: str) -> float:
        """Return log(p(`second` | `first`) / p(`second`)), or 0 if the table lacks either gloss."""
        first, second = _normalize_key(first), _normalize_key(second)
        if first not in self._successor_totals or second not in self._unigram_counts:
            return 0.0
        successor_total = self._successor_totals[first]
        context_count = max(self._unigram_counts[first], successor_total + 1)
        bigram_count = self._successor_counts[first].get(second, 0)
        bigram_term = bigram_count * self._total_count / self._unigram_counts[second]
        return math.log((bigram_term + context_count - successor_total) / context_count)

    def has_bigram(self, first: str, second: str) -> bool:
        """Return whether the table lists `second` directly after `first`."""
        return _normalize_key(second) in self._successor_counts.get(_normalize_key(first), ())

    def get_log_frequency(self, gloss: str) -> float:
        """Return the log relative frequency of `gloss`. An unlisted gloss has a count of 1."""
        return math.log(self._unigram_counts.get(_normalize_key(gloss), 1) / self._total_count)

    def sample_lines(self, count: int, seed: int) -> list[str]:
        """Return `count` gloss lines sampled from the model, using the random `seed`."""
        generator = random.Random(seed)
        successor_distributions = {
            gloss: _build_distribution(counts) for gloss, counts in self._successor_counts.items()
        }
        backoff_distribution = _build_distribution(
            {gloss: math.sqrt(frequency) for gloss, frequency in self._unigram_counts.items()}
        )
        lines = []
        for _ in range(count):
            line = [BOUNDARY]
            while len(line) < _MAX_SAMPLE_LENGTH and (line[-1] or len(line) == 1):
                threshold = generator.random() * self._unigram_counts[line[-1]]
                uses_bigram = self._successor_totals.get(line[-1], 0) > threshold
                glosses, cumulative_weights = (
                    successor_distributions[line[-1]] if uses_bigram else backoff_distribution
                )
                line += generator.choices(glosses, cum_weights=cumulative_weights)
            lines.append(" ".join(line).strip())
        return lines


def _build_distribution(weights: dict[str, float]) -> tuple[Sequence[str], Sequence[float]]:
    """Return the keys of `weights`, and their cumulative weights."""
    return list(weights), list(accumulate(weights.values()))


def _normalize_key(text: str) -> str:
    return text.casefold().translate(_PLACEHOLDER_FOLDING) if not text.isascii() else text.lower()
