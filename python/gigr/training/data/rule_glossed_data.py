"""Pairs that a rule-based glosser generates from monolingual text, anew for each step."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from pathlib import Path
from random import Random

from gigr.corpus import Corpus, Split
from gigr.errors import GigrError
from gigr.glossing.glosser import MAX_TEXT_LENGTH, Glosser
from gigr.serialization.settings import Settings
from gigr.training.data.journal import CHUNK_SIZE, read_records, resume_journal
from gigr.training.data.sources import (
    RULE_GLOSSED,
    DataSource,
    PairGenerator,
    compute_max_sample_count,
    concatenate_splits,
)
from gigr.training.data.synthetic import JOURNAL_FILES, subsample_lines
from gigr.training.data.workers import map_in_workers

log = logging.getLogger(__name__)

_HELD_OUT_FRACTION, _MAX_HELD_OUT_COUNT = 0.05, 1000  # For each of dev and test.
_MAX_VOCABULARY_PAIRS = 500_000
_CAVEAT = (
    "Its glosses were made from the texts by rules, and by no signer. So were those of dev and "
    "test, whose scores run far above those on real signing."
)


def filter_glossable_texts(texts: Sequence[str], glosser: Glosser) -> list[str]:
    """Return the `texts` that `glosser` accepts. Raise a `GigrError` if it accepts none."""
    glossable_texts = list(filter(glosser.can_gloss, texts))
    log.info(
        "The glosser skipped %s sentences that failed its length, punctuation or `unfit` filter",
        f"{len(texts) - len(glossable_texts):,}",
    )
    if not glossable_texts:
        raise GigrError(
            f"the glosser rejected all {len(texts):,} sentences of --monolingual: each must have "
            f"at most {MAX_TEXT_LENGTH} characters, end in a word and optional final punctuation, "
            "contain 0 or 2 double quotes, and not match the table's `unfit` pattern"
        )
    return glossable_texts


def build_held_out_corpus(
    texts: list[str], glosser: Glosser, name: str
) -> tuple[Corpus, list[str]]:
    """Hold out dev and test from `texts`, for a run without real pairs.

    Returns the corpus `name`, glossed by `glosser` and with an empty train split, and the remaining
    texts.
    """
    split_size = min(max(round(_HELD_OUT_FRACTION * len(texts)), 1), _MAX_HELD_OUT_COUNT)
    if len(texts) <= 2 * split_size:
        raise GigrError(
            "--monolingual has too few sentences for the dev and test splits: "
            f"expected more than {2 * split_size}, got {len(texts)}"
        )
    held_out_texts = Random(0).sample(texts, 2 * split_size)
    dev, test = (
        Split(*glosser.generate_pairs(glosser.parse_texts(held_out_texts[offset::2]), "held out"))
        for offset in (0, 1)
    )
    corpus = Corpus(name, Split([], []), dev, test, caveat=_CAVEAT)
    excluded_texts = set(held_out_texts)
    training_texts = [text for text in texts if text not in excluded_texts]
    return replace(corpus, generated_splits=("dev", "test")), training_texts


def parse_monolingual_texts(
    glosser: Glosser, texts: list[str], settings: Settings, directory: Path
) -> None:
    """Parse `texts` with `glosser` into a journal in `directory`.

    It parses at most as many texts as a run with `settings` samples.
    """
    texts = subsample_lines(texts, compute_max_sample_count(settings))
    log.info("Parsing %s sentences", f"{len(texts):,}")
    path = directory / JOURNAL_FILES[RULE_GLOSSED]
    resume_journal(path, texts, lambda chunk, _: glosser.parse_texts(chunk), "parsing")


def load_rule_glossed_source(
    glosser: Glosser, settings: Settings, directory: Path, has_real_pairs: bool
) -> DataSource:
    """Return a source that applies `glosser` to the parses in `directory`, anew for each step.

    If the run `has_real_pairs`, they fill its final steps and set the glosser's spellings, unless
    `settings.real_weight` mixes them into every step instead.
    """
    if settings.real_weight:
        glosser = Glosser(glosser.table)
    parses = glosser.oversample_parses(read_records(directory / JOURNAL_FILES[RULE_GLOSSED]))

    def generate_pairs(indices: Sequence[int], seed: str) -> Split:
        return Split(*glosser.generate_pairs([parses[index] for index in indices], seed))

    return DataSource(
        RULE_GLOSSED,
        Split([], []),
        in_final_steps=bool(settings.real_weight) or not has_real_pairs,
        generator=PairGenerator(len(parses), generate_pairs),
    )


def sample_vocabulary_pairs(generator: PairGenerator) -> Split:
    """Return the pairs of `generator` that determine the vocabularies, the same for every seed."""
    indices = Random(0).sample(range(generator.size), min(generator.size, _MAX_VOCABULARY_PAIRS))
    chunks = list(batched(indices, CHUNK_SIZE, strict=False))
    splits = map_in_workers(lambda chunk: generator.generate(chunk, f"first {chunk[0]}"), chunks)
    return concatenate_splits(*splits)
