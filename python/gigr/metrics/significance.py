"""Confidence intervals and paired significance tests, by bootstrap resampling of sentences."""

from typing import Self

import numpy as np
from numpy.typing import NDArray

from gigr.metrics.scores import SentenceStatistics
from gigr.metrics.wer import EditStatistics

# sacreBLEU's defaults, so that the intervals equal those of its `--confidence` option.
RESAMPLE_COUNT = 1000
SEED = 12345
MIN_SENTENCES_FOR_P_VALUE = 20  # The bootstrap is unreliable on fewer sentences.

type Statistics = SentenceStatistics | EditStatistics


class Bootstrap:
    """A system's scores on bootstrap resamples. Systems on one test set use the same resamples.

    `runs` are the statistics of one or more runs, such as one per seed. Their scores are averaged.
    """

    def __init__(self, *runs: Statistics):
        self._metrics = runs[0].metrics
        # [run, metric]
        self._run_scores = np.array([run.compute_values(run.rows.sum(axis=0)) for run in runs])
        self._resample_scores = np.mean([_score_resamples(run) for run in runs], axis=0)

    def compute_intervals(self) -> dict[str, tuple[float, float]]:
        """Return the 95 % percentile interval of each metric, as (low, high)."""
        sorted_scores, tail_size = np.sort(self._resample_scores, axis=0), RESAMPLE_COUNT // 40
        low, high = sorted_scores[tail_size].tolist(), sorted_scores[-1 - tail_size].tolist()
        return dict(zip(self._metrics, zip(low, high, strict=True), strict=True))

    def compute_p_values(self, baseline: Self) -> dict[str, float]:
        """Return, for each metric, the two-sided p-value of the difference from `baseline`.

        sacreBLEU's test is not used. It reports identical systems as different, because it counts
        only strictly greater differences, and it centres absolute differences, which makes it
        one-sided.
        """
        differences = self._run_scores - baseline._run_scores
        observed, run_count = differences.mean(axis=0), len(differences)
        null_differences = self._resample_scores - baseline._resample_scores - observed
        if run_count > 1:
            # Add seed variance as in a paired t-test, because there are too few runs to resample.
            generator = np.random.default_rng([SEED, 1])
            t_samples = generator.standard_t(run_count - 1, (RESAMPLE_COUNT, 1))
            null_differences += t_samples * differences.std(axis=0, ddof=1) / run_count**0.5
        extreme_counts = (np.abs(null_differences) >= np.abs(observed)).sum(axis=0)
        p_values = (extreme_counts + 1) / (RESAMPLE_COUNT + 1)
        return dict(zip(self._metrics, p_values.tolist(), strict=True))


def _score_resamples(statistics: Statistics) -> NDArray[np.float64]:
    """Return the scores of bootstrap resamples of `statistics`, as [resample, metric]."""
    generator, size = np.random.default_rng(SEED), len(statistics.rows)
    resamples = (generator.integers(size, size=size) for _ in range(RESAMPLE_COUNT))
    totals = (np.bincount(indices, minlength=size) @ statistics.rows for indices in resamples)
    return np.array(list(map(statistics.compute_values, totals)))
