"""A candidate translation, which the search produces and the adequacy checks take."""

from collections.abc import Sequence
from typing import NamedTuple


class Candidate(NamedTuple):
    """One candidate translation of a sentence, with the terms of its score."""

    text: str  # `output`, with its placeholders replaced.
    output: str  # The detokenized model output.
    tokens: Sequence[int]
    # The log-probability of each of `tokens`, and of the end token.
    token_log_probabilities: Sequence[float]
    log_probability: float  # The sum of `token_log_probabilities`.
    coverage_cost: float = 0.0  # The cost of its omissions, additions and reorderings.
    length_penalty: float = 0.0  # The exponent that its search used.
    expected_length: int = 0  # The token count predicted from the source length.
    reverse_log_probability: float = 0.0  # log p(glosses | text)

    @property
    def is_copy_fallback(self) -> bool:
        """Whether the search found no hypothesis, so that `text` is a copy of the glosses."""
        return not self.tokens
