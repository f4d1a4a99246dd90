"""Builds the batch of each step, as a deterministic function of the seed and the step."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gigr.corpus import Split
from gigr.corpus.noise import add_noise
from gigr.nn.packing import PairBatch, collate_pairs
from gigr.nn.padding import FixedPadding, IndexArray, Padding, no_padding
from gigr.nn.source_batch import SourceBatch, collate_source
from gigr.parsing import GlossBatch, parse_batch
from gigr.parsing.ragged import IntArray, Ragged
from gigr.serialization.model_spec import ModelSpec
from gigr.text.gc_utils import pause_gc
from gigr.training.data.sampling import NOISE_STREAM, Sampler
from gigr.training.data.sources import DataSource
from gigr.training.data.workers import map_in_workers

_SHAPE_CALIBRATION_STEPS = 64  # The fixed shapes are derived from this many initial batches.


class StepInputs(NamedTuple):
    """The arrays that one training step reads."""

    source: SourceBatch
    pairs: PairBatch
    target_token_count: IndexArray  # [1], summed over all processes, including the EOS tokens.


class Batch(NamedTuple):
    """The `inputs` of a step, its dropout `seed`, and whether it fits the fixed shapes."""

    inputs: StepInputs
    seed: int
    has_fixed_shapes: bool


def collate_batch(
    spec: ModelSpec,
    glosses: GlossBatch,
    targets: Ragged,
    dropout_mask: NDArray[np.bool_] | None = None,
    padding: Padding = no_padding,
    single_row: bool = False,
) -> tuple[SourceBatch, PairBatch]:
    """Return the inputs of a network with `spec`, for `glosses` and the token ids in `targets`.

    Args:
        dropout_mask: The subwords that BPE dropout splits, in both the sources and the targets.
        padding: Selects the padded size of each array.
        single_row: Whether to pack all pairs into one row.
    """
    source, source_lengths = collate_source(spec, glosses, dropout_mask, padding)
    targets = spec.subwords.apply_bpe_dropout(targets, dropout_mask)
    return source, collate_pairs(spec, source_lengths, targets, padding, single_row)


class BatchLoader:
    """Parses and tokenizes `sources` for a model with `spec`, and batches them in shuffled epochs.

    With `fixed_shapes`, nearly all batches are padded to the same shapes. With `single_row`, each
    batch is packed into one row.
    """

    def __init__(
        self,
        sources: Sequence[DataSource],
        spec: ModelSpec,
        fixed_shapes: bool = False,
        single_row: bool = False,
    ) -> None:
        self.spec, self.settings, self.single_row = spec, spec.settings, single_row
        self._generator, self._generator_offset = None, sum(map(len, sources))
        for index, source in enumerate(sources):
            if source.generator:
                self._generator = source.generator
                self._generator_offset = sum(map(len, sources[:index]))
        with pause_gc():
            self.glosses, self.targets = self._encode_splits([source.pairs for source in sources])
        # Without packing, batching by length reduces the padding.
        is_unpacked = spec.pretrained and not spec.pretrained.supports_packing
        lengths = self._compute_lengths() if is_unpacked and not self._generator else None
        self._sampler = Sampler(self.settings, sources, lengths)
        self.padding = FixedPadding() if fixed_shapes else None
        if self.padding:
            steps = range(_SHAPE_CALIBRATION_STEPS)
            for step, pairs in enumerate(self._map_steps(self._load_pairs, steps, 1)):
                self._collate_pairs(step, *pairs)
            self.padding.freeze_sizes()

    def iter_batches(
        self, steps: range, rank: int, process_count: int, busy_thread_count: int
    ) -> Iterator[Batch]:
        """Yield `get_batch(step, rank, process_count)` for each of `steps`.

        Generated pairs are made ahead of time, on the cores beyond `busy_thread_count`.
        """
        get_batch = partial(self.get_batch, rank=rank, process_count=process_count)
        return self._map_steps(get_batch, steps, busy_thread_count)

    def get_batch(self, step: int, rank: int = 0, process_count: int = 1) -> Batch:
        """Return the shard of the batch of `step` for process `rank` of `process_count`."""
        return self._collate_pairs(step, *self._load_pairs(step), rank, process_count)

    def _map_steps[T](
        self, function: Callable[[int], T], steps: range, busy_thread_count: int
    ) -> Iterator[T]:
        if self._generator:
            return map_in_workers(function, steps, busy_thread_count)
        return map(function, steps)

    def _load_pairs(self, step: int) -> tuple[GlossBatch, Ragged]:
        """Return the parsed sources and the target tokens of `step`, for all processes."""
        indices = self._sampler.get_indices(step)
        if not self._generator:
            return self.glosses.take(indices), self.targets.take(indices)
        offset, size = self._generator_offset, self._generator.size
        is_generated = (offset <= indices) & (indices < offset + size)
        stored_indices = (indices - size * (indices >= offset))[~is_generated]
        seed = f"{self.settings.seed} {step}"
        pairs = self._generator.generate((indices[is_generated] - offset).tolist(), seed)
        glosses, targets = self._encode_splits([pairs], threads=1)
        stored_targets = self.targets.take(stored_indices)
        return (
            GlossBatch.concat([glosses, self.glosses.take(stored_indices)]),
            Ragged(
                np.concatenate([targets.values, stored_targets.values]),
                np.concatenate([targets.lengths, stored_targets.lengths]),
            ),
        )

    def _collate_pairs(
        self, step: int, glosses: GlossBatch, targets: Ragged, rank: int = 0, process_count: int = 1
    ) -> Batch:
        settings, dropout_mask = self.settings, None
        token_count = np.array([targets.lengths.sum() + len(targets)])
        if process_count > 1:
            shard = np.arange(rank, len(targets), process_count)
            glosses, targets = glosses.take(shard), targets.take(shard)
        generator = np.random.default_rng([settings.seed, NOISE_STREAM, step])
        if settings.subword_dropout:
            dropout_mask = generator.random(len(self.spec.subwords)) < settings.subword_dropout
        seed = int(generator.integers(2**63, size=process_count)[rank])
        if settings.gloss_noise:
            pool = glosses if self._generator else self.glosses
            lines = add_noise(glosses, pool, settings.gloss_noise, np.random.default_rng(seed))
            glosses = parse_batch(lines, self.spec.scheme, threads=1)
        source, pairs = collate_batch(
            self.spec, glosses, targets, dropout_mask, self.padding or no_padding, self.single_row
        )
        has_fixed_shapes = self.padding is not None and self.padding.check_and_reset_fit()
        return Batch(StepInputs(source, pairs, token_count), seed, has_fixed_shapes)

    def _encode_splits(
        self, splits: list[Split], threads: int | None = None
    ) -> tuple[GlossBatch, Ragged]:
        lines = [line for split in splits for line in split.glosses]
        texts = [text for split in splits for text in split.texts]
        return parse_batch(lines, self.spec.scheme, threads=threads), self.spec.subwords.encode(
            texts
        )

    def _compute_lengths(self) -> IntArray:
        """Return the length of the longer side of each pair."""
        return np.maximum(self.targets.lengths, collate_source(self.spec, self.glosses)[1])
