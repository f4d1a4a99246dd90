"""Selects the pairs of each step, as a deterministic function of the seed and the step."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from gigr.parsing.ragged import IntArray, get_row_pointers
from gigr.serialization.settings import Settings
from gigr.training.data.sources import DataSource

SHUFFLE_STREAM, NOISE_STREAM, BUCKETING_STREAM = range(3)  # Ids of independent random streams.
_MAX_BUCKETING_STEPS = 64


class Sampler:
    """Samples indices into the concatenated pairs of `sources`, for a run with `settings`.

    If the pairs' `lengths` are passed, each batch contains pairs of similar length.
    """

    def __init__(
        self, settings: Settings, sources: Sequence[DataSource], lengths: IntArray | None = None
    ) -> None:
        self.settings, self.lengths = settings, lengths
        sizes = np.array([len(source) for source in sources])
        index_ranges = np.split(np.arange(sizes.sum()), get_row_pointers(sizes)[1:-1])
        source_ranges = list(zip(sources, index_ranges, strict=True))
        self.unweighted_indices = np.concatenate(
            [indices for source, indices in source_ranges if not source.weight]
        )
        self.final_step_indices = np.concatenate(
            [
                indices
                for source, indices in source_ranges
                if source.in_final_steps and not source.weight
            ]
        )
        self.weighted_ranges = [
            (source.get_pairs_per_batch(settings), indices)
            for source, indices in source_ranges
            if source.weight
        ]
        # A window spans at most one epoch, or sorting would put duplicates of a pair in one batch.
        steps_per_epoch = len(self.unweighted_indices) // settings.batch_size
        self.window_size = int(np.clip(steps_per_epoch, 1, _MAX_BUCKETING_STEPS))
        self._get_window = lru_cache(maxsize=1)(self._bucket_window)

    def get_indices(self, step: int) -> IntArray:
        """Return the indices of the pairs in the batch of `step`."""
        if self.lengths is None:
            return self._sample_indices(step)
        return self._get_window(step // self.window_size)[step % self.window_size]

    def _bucket_window(self, window_index: int) -> IntArray:
        """Return [steps, pairs]: the samples of window `window_index`, rebatched by length."""
        assert self.lengths is not None
        first_step = window_index * self.window_size
        steps = range(first_step, first_step + self.window_size)
        indices = np.concatenate([self._sample_indices(step) for step in steps])
        batches = indices[np.argsort(self.lengths[indices], kind="stable")].reshape(len(steps), -1)
        generator = np.random.default_rng([self.settings.seed, BUCKETING_STREAM, window_index])
        return generator.permutation(batches)

    def _sample_indices(self, step: int) -> IntArray:
        """Return `batch_size` shuffled indices for `step`, then those of the weighted sources."""
        settings, batch_size = self.settings, self.settings.batch_size
        is_final_step = step >= settings.max_steps * (1 - settings.final_share)
        population = self.final_step_indices if is_final_step else self.unweighted_indices
        positions = np.arange(step * batch_size, (step + 1) * batch_size)
        epochs, offsets = np.divmod(positions, len(population))
        samples = [
            population[
                _get_permutation(len(population), settings.seed, epoch)[offsets[epochs == epoch]]
            ]
            for epoch in range(epochs[0], epochs[-1] + 1)
        ]
        samples += [
            indices[(step * count + np.arange(count)) % len(indices)]
            for count, indices in self.weighted_ranges
        ]
        return np.concatenate(samples)


@lru_cache(maxsize=2)
def _get_permutation(pair_count: int, seed: int, epoch: int) -> IntArray:
    return np.random.default_rng([seed, SHUFFLE_STREAM, epoch]).permutation(pair_count)
