"""The named data sources of a run, and their preprocessing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from gigr.corpus import Split
from gigr.preprocessing.preprocessor import Preprocessor
from gigr.serialization.model_directory import Model
from gigr.serialization.settings import Settings
from gigr.text.gc_utils import pause_gc
from gigr.training.data.augmentation import Augmenter, is_held_out
from gigr.training.data.source_correction import SourceCorrector
from gigr.training.data.workers import map_in_workers

REAL, DISTILLED, BACK_TRANSLATED = "real", "distilled", "back-translated"
RULE_GLOSSED, REHEARSED, AUGMENTED = "rule-glossed", "rehearsed", "augmented"

_MAX_AUGMENTED_PAIRS = 40_000
_MIN_PARALLEL_PAIRS, _PAIRS_PER_TASK = 50_000, 10_000


class PairGenerator(NamedTuple):
    """Generates pairs on demand: `generate(indices, seed)` returns one per index below `size`."""

    size: int
    generate: Callable[[Sequence[int], str], Split]


@dataclass(frozen=True)
class DataSource:
    """A named set of training pairs.

    Sources without a `weight` are shuffled together, and so are sampled in proportion to size.
    """

    name: str
    pairs: Split
    weight: float = 0.0  # The pairs that it adds to each batch, as a fraction of `batch_size`.
    in_final_steps: bool = True  # Whether it is sampled in the last `final_share` of the steps.
    generator: PairGenerator | None = None  # If set, it generates the pairs and `pairs` is empty.

    def __len__(self) -> int:
        return self.generator.size if self.generator else len(self.pairs)

    def get_pairs_per_batch(self, settings: Settings) -> int:
        """Return the number of pairs that `weight` adds to a batch of `settings.batch_size`."""
        return math.ceil(self.weight * settings.batch_size)


def compute_max_sample_count(settings: Settings, in_final_steps: bool = True) -> int:
    """Return the maximum number of pairs that a run with `settings` takes from unweighted sources.

    The last `final_share` of the steps counts only if `in_final_steps` is set.
    """
    step_fraction = 1 if in_final_steps else 1 - settings.final_share
    return math.ceil(step_fraction * settings.max_steps) * settings.batch_size


def concatenate_splits(*splits: Split) -> Split:
    """Return the pairs of all `splits` in order, without ids."""
    lines = [line for split in splits for line in split.glosses]
    return Split(lines, [text for split in splits for text in split.texts])


def preprocess_pairs(pairs: Split, preprocessor: Preprocessor) -> Split:
    """Return `pairs` as the training sources and targets that `preprocessor` produces."""
    return map_pairs(
        lambda chunk: Split(*preprocessor.prepare_pairs(chunk.glosses, chunk.texts)), pairs
    )


def map_pairs(function: Callable[[Split], Split], pairs: Split) -> Split:
    """Return `function` applied to `pairs`. Many pairs are divided among worker processes."""
    if len(pairs) <= _MIN_PARALLEL_PAIRS:
        return function(pairs)
    starts = range(0, len(pairs), _PAIRS_PER_TASK)
    tasks = [range(start, min(start + _PAIRS_PER_TASK, len(pairs))) for start in starts]
    return concatenate_splits(*map_in_workers(lambda task: function(pairs.take(task)), tasks))


@pause_gc()
def prepare_sources(sources: Sequence[DataSource], model: Model) -> list[DataSource]:
    """Return the non-empty `sources` preprocessed for `model`, then augmentations of the first."""
    preprocessor = Preprocessor.from_spec(model.spec, model.lexicon)
    correct_pairs = (
        SourceCorrector(preprocessor, model.coverage) if model.coverage else lambda pairs: pairs
    )

    def prepare_source(source: DataSource) -> DataSource:
        pairs = preprocess_pairs(source.pairs, preprocessor)
        if source.name in (REAL, BACK_TRANSLATED) and model.spec.settings.repair:
            pairs = correct_pairs(pairs)
        if source.name == BACK_TRANSLATED:
            tagged_lines = list(map(preprocessor.add_back_translation_tag, pairs.glosses))
            pairs = Split(tagged_lines, pairs.texts)
        if generator := source.generator:

            def generate_prepared_pairs(indices: Sequence[int], seed: str) -> Split:
                return preprocess_pairs(generator.generate(indices, seed), preprocessor)

            source = replace(source, generator=generator._replace(generate=generate_prepared_pairs))
        return replace(source, pairs=pairs)

    prepared_sources = [prepare_source(source) for source in sources if len(source)]
    augmented_source = _create_augmented_source(prepared_sources[0].pairs, model)
    pairs = correct_pairs(augmented_source.pairs)
    pairs = pairs.take([index for index, line in enumerate(pairs.glosses) if not is_held_out(line)])
    if pairs:
        prepared_sources.append(replace(augmented_source, pairs=pairs))
    return prepared_sources


def _create_augmented_source(pairs: Split, model: Model) -> DataSource:
    settings, scheme = model.spec.settings, model.spec.scheme
    source = DataSource(AUGMENTED, Split([], []), settings.augmentation)
    if not (source.weight and pairs) or model.lexicon.is_open_vocabulary:
        return source
    count = min(source.get_pairs_per_batch(settings) * settings.max_steps, _MAX_AUGMENTED_PAIRS)
    augmenter = Augmenter(pairs, scheme, model.lexicon, settings.seed)
    augmented_pairs = augmenter.generate_pairs(
        count, settings.copying, real_texts_only=bool(settings.backbone)
    )
    return replace(source, pairs=augmented_pairs)
