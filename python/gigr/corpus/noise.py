"""Simulated sign recognition errors: deletions, substitutions and insertions."""

from itertools import pairwise

import numpy as np

from gigr.corpus.schemes import compute_scheme_fits, select_best_scheme
from gigr.errors import GigrError
from gigr.parsing import GlossBatch, parse_batch


def add_seeded_noise(lines: list[str], pool: list[str], rate: float) -> list[str]:
    """Return `lines` after `add_noise` at `rate`, with new glosses sampled from the lines `pool`.

    The seed is fixed, so that every system is scored on the same errors.
    """
    if not 0 <= rate <= 1:
        raise GigrError(f"noise must be a fraction from 0 to 1, not {rate:g}")
    # The scheme determines whether a gloss may contain spaces.
    scheme = select_best_scheme(compute_scheme_fits(pool))
    batch, pool_batch = parse_batch(lines, scheme), parse_batch(pool, scheme)
    return add_noise(batch, pool_batch, rate, np.random.default_rng(0))


def add_noise(
    batch: GlossBatch, pool: GlossBatch, rate: float, generator: np.random.Generator
) -> list[str]:
    """Return the lines of `batch`, with each gloss corrupted with probability `rate`.

    Deletion, substitution and insertion after the gloss are equally likely. `generator` samples
    new glosses from `pool` by frequency. A line that would become empty is left unchanged.
    """
    gloss_types, pool_types, gloss_count = batch.glosses, pool.glosses, len(batch.gloss_type)
    glosses = [gloss_types[index] for index in batch.gloss_type.tolist()]
    noisy_glosses = glosses.copy()
    error_indices = np.flatnonzero(generator.random(gloss_count) < rate)
    operations = generator.integers(3, size=len(error_indices))
    sampled_ids = generator.choice(pool.gloss_type, len(error_indices))
    for index, operation, type_id in zip(error_indices, operations, sampled_ids, strict=True):
        new_gloss = pool_types[type_id]
        noisy_glosses[index] = ("", new_gloss, f"{glosses[index]} {new_gloss}")[operation]
    return [
        " ".join(filter(None, noisy_glosses[start:end])) or " ".join(glosses[start:end])
        for start, end in pairwise(batch.sentence_ptr.tolist())
    ]
