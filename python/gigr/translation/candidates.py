"""The values that the translation stages share: n-best lists and decoding options."""

from dataclasses import dataclass

from gigr import _native
from gigr.adequacy.candidate import Candidate

_MIN_RERANKING_CANDIDATES = 8

type NBestList = list[Candidate]
"""A sentence's candidates, best first. It is never empty."""


@dataclass(frozen=True)
class DecodingOptions:
    """The options of the search, rescoring and selection stages."""

    beam: int  # The beam size.
    length_penalty: float  # The exponent of the length penalty.
    nbest: int = 1  # The number of translations to return.
    batch_size: int = 32  # The maximum number of sentences that are decoded concurrently.
    consensus: bool = False  # Whether to select by minimum Bayes risk (MBR).
    rerank_weight: float = 0.0  # The weight of the reverse model's log-probability.
    coverage_weight: float = 0.0  # The weight of the coverage cost.

    @property
    def candidate_count(self) -> int:
        """The number of candidates that the search must return.

        MBR and reranking need several, but gain little from the lower half of a wide beam.
        """
        min_count = min(self.beam, max(_MIN_RERANKING_CANDIDATES, self.beam // 2))
        return max(self.nbest, min_count) if self.consensus or self.rerank_weight else self.nbest

    def compute_score(self, candidate: Candidate) -> float:
        """Return the search score of `candidate`, plus the reverse model's weighted term."""
        search_score = _native.compute_score(
            candidate.log_probability,
            len(candidate.tokens) + 1,
            self.coverage_weight * candidate.coverage_cost,
            candidate.expected_length,
            candidate.length_penalty,
        )
        return search_score + self.rerank_weight * candidate.reverse_log_probability

    def rank_candidates(self, candidates: NBestList) -> NBestList:
        """Return `candidates` by descending score, without duplicate texts."""
        if len(candidates) == 1:
            return candidates
        candidates_by_text: dict[str, Candidate] = {}
        for candidate in sorted(candidates, key=self.compute_score, reverse=True):
            candidates_by_text.setdefault(candidate.text, candidate)
        return list(candidates_by_text.values())
