"""BLEU-1 to BLEU-4 and chrF++, computed by sacreBLEU, and ROUGE-L."""

from collections.abc import Sequence
from copy import copy
from itertools import batched
from typing import Self

import numpy as np
from numpy.typing import NDArray
from sacrebleu.metrics import BLEU, CHRF

from gigr.errors import GigrError
from gigr.metrics.final_period import add_final_period
from gigr.metrics.rouge import compute_rouge_l, format_rouge_signature
from gigr.metrics.tokenizer import check_tokenizer
from gigr.serialization.metadata import Score

METRICS = ("BLEU-1", "BLEU-2", "BLEU-3", "BLEU-4", "chrF++", "ROUGE-L")

MAX_TUNING_PAIRS = 1000  # The maximum number of dev pairs that are scored to tune a setting.

# Bounds memory use: sacreBLEU caches every n-gram of the references that it is passed.
_BLEU_BATCH_SIZE = 256


class SentenceStatistics:
    """The sufficient statistics of `METRICS`. A subset of sentences is scored from their sum.

    The arguments are those of `score`. `rows` has one row per sentence: the 10 counts of BLEU,
    the counts of chrF++, the sentence's ROUGE-L, and a 1, which sums to the sentence count.
    """

    metrics = METRICS

    def __init__(
        self,
        hypotheses: Sequence[str],
        references: Sequence[str],
        tokenize: str,
        final_period: bool = False,
        lowercase: bool = False,
    ):
        self._bleu, self._chrf = _create_bleu_metric(tokenize, lowercase), _ChrfMetric(lowercase)
        self._final_period = final_period
        _validate_inputs(hypotheses, references)
        if final_period:
            hypotheses, references = map(add_final_period, (hypotheses, references))
        ngram_counts = [
            _count_bleu_ngrams(self._bleu, [pair]) + self._chrf.count_ngrams(*pair)
            for pair in zip(hypotheses, references, strict=True)
        ]
        rouge_scores = compute_rouge_l(hypotheses, references, self._bleu)
        self.rows = np.column_stack([ngram_counts, rouge_scores, np.ones(len(rouge_scores))])

    def compute_values(
        self, totals: NDArray[np.number], effective_order: bool = False
    ) -> list[float]:
        """Return the value of each of `METRICS` from `totals`, a column sum of `rows`.

        With `effective_order`, BLEU ignores the n-gram orders that exceed the hypothesis length.
        """
        *ngram_totals, rouge_total, sentence_count = totals.tolist()
        counts = list(map(int, ngram_totals))
        bleu_values = [
            _compute_bleu_from_counts(counts[:10], order, effective_order) for order in (1, 2, 3, 4)
        ]
        chrf_value = self._chrf.compute_from_counts(counts[10:])
        return [*bleu_values, chrf_value, rouge_total / sentence_count]

    def select_sentences(self, indices: Sequence[int]) -> Self:
        """Return the statistics of the sentences at `indices`."""
        subset = copy(self)
        subset.rows = self.rows[list(indices)]
        return subset

    def compute_scores(self) -> dict[str, Score]:
        """Return the corpus-level scores with their signatures, by metric name."""
        signatures = 4 * [str(self._bleu.get_signature())]
        signatures += [str(self._chrf.get_signature()), format_rouge_signature(self._bleu)]
        if self._final_period:
            signatures = [f"{signature}|final-period:yes" for signature in signatures]
        scores = map(Score, self.compute_values(self.rows.sum(axis=0)), signatures, strict=True)
        return dict(zip(METRICS, scores, strict=True))

    def compute_sentence_scores(self) -> list[dict[str, float]]:
        """Return each sentence's scores. As in sacreBLEU, sentence BLEU uses effective order."""
        return [
            dict(zip(METRICS, self.compute_values(row, effective_order=True), strict=True))
            for row in self.rows
        ]


def score(
    hypotheses: Sequence[str],
    references: Sequence[str],
    tokenize: str,
    final_period: bool = False,
    lowercase: bool = False,
) -> dict[str, Score]:
    """Return corpus-level BLEU-1 to BLEU-4, chrF++ and ROUGE-L, by metric name.

    Args:
        hypotheses: One translation per sentence.
        references: One reference per hypothesis.
        tokenize: The name of a sacreBLEU tokenizer.
        final_period: Whether to append ` .` to each line without final punctuation.
        lowercase: Whether the scores ignore letter case.
    """
    return SentenceStatistics(
        hypotheses, references, tokenize, final_period, lowercase
    ).compute_scores()


def bleu(hypotheses: Sequence[str], references: Sequence[str], tokenize: str) -> float:
    """Return the corpus BLEU-4 of `hypotheses` against `references`, much faster than `score`.

    `tokenize` is the name of a sacreBLEU tokenizer.
    """
    metric = _create_bleu_metric(tokenize)
    _validate_inputs(hypotheses, references)
    batches = batched(zip(hypotheses, references, strict=True), _BLEU_BATCH_SIZE, strict=False)
    totals = np.sum([_count_bleu_ngrams(metric, batch) for batch in batches], axis=0)
    return _compute_bleu_from_counts(totals.tolist(), max_order=4, effective_order=False)


class _ChrfMetric(CHRF):
    """chrF++, with access to its sufficient statistics, which bootstrap resampling requires.

    This calls private methods because `CHRFScore`, unlike `BLEUScore`, exposes no counts. The
    public API would have to rescore the text of every resample, and a reimplementation would
    report sacreBLEU's signature for a score that sacreBLEU did not compute. Tests compare the
    results with those of the `sacrebleu` command.
    """

    def __init__(self, lowercase: bool) -> None:
        super().__init__(word_order=2, lowercase=lowercase)

    def count_ngrams(self, hypothesis: str, reference: str) -> list[int]:
        """Return the n-gram counts of `hypothesis`, of `reference` and of matches, per order."""
        return self._extract_corpus_statistics([hypothesis], [[reference]])[0]

    def compute_from_counts(self, counts: list[int]) -> float:
        """Return chrF++ from `counts`, a sum of results of `count_ngrams`."""
        return self._compute_score_from_stats(counts).score


def _create_bleu_metric(tokenize: str, lowercase: bool = False) -> BLEU:
    check_tokenizer(tokenize)
    # Gloss corpora are pre-tokenized. `force` only suppresses sacreBLEU's warning about that.
    return BLEU(lowercase=lowercase, tokenize=tokenize, force=True)


def _count_bleu_ngrams(metric: BLEU, pairs: Sequence[tuple[str, str]]) -> list[int]:
    """Return BLEU's 10 counts, summed over the (hypothesis, reference) `pairs`.

    They are the hypothesis length, the reference length, 4 match counts and 4 n-gram totals.
    """
    hypotheses, references = zip(*pairs, strict=True)
    result = metric.corpus_score(hypotheses, [references])
    return [result.sys_len, result.ref_len, *result.counts, *result.totals]


def _compute_bleu_from_counts(counts: list[int], max_order: int, effective_order: bool) -> float:
    (hypothesis_length, reference_length), matches, totals = counts[:2], counts[2:6], counts[6:]
    return BLEU.compute_bleu(
        matches[:max_order],
        totals[:max_order],
        hypothesis_length,
        reference_length,
        smooth_method="exp",
        effective_order=effective_order,
        max_ngram_order=max_order,
    ).score


def _validate_inputs(hypotheses: Sequence[str], references: Sequence[str]) -> None:
    for name, lines in (("hypotheses", hypotheses), ("references", references)):
        if isinstance(lines, str | bytes) or not all(isinstance(line, str) for line in lines):
            raise GigrError(f"{name} must be a flat list of strings, one per sentence")
    # sacreBLEU would silently truncate the longer list.
    if len(hypotheses) != len(references):
        raise GigrError(
            f"cannot score {len(hypotheses):,} translations against {len(references):,} "
            "references: the counts must be equal"
        )
    if len(references) == 0:
        raise GigrError("references is empty: there are no sentences to score")
