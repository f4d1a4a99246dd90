"""Synthetic pairs from other models: back-translation, distillation and rehearsal."""

import logging
import math
import random
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gigr.corpus import Split
from gigr.errors import GigrError
from gigr.parsing import Scheme
from gigr.preprocessing.bigrams import BigramModel
from gigr.serialization.settings import Settings
from gigr.text.length_limit import get_length_error
from gigr.training.data.journal import read_records, resume_journal
from gigr.training.data.sources import (
    BACK_TRANSLATED,
    DISTILLED,
    REHEARSED,
    RULE_GLOSSED,
    DataSource,
    compute_max_sample_count,
)
from gigr.training.statistics.lexicon import split_glosses
from gigr.translation.results import Result
from gigr.translation.translator import Translator

log = logging.getLogger(__name__)

JOURNAL_FILES = {
    name: f"{name}.jsonl" for name in (DISTILLED, BACK_TRANSLATED, REHEARSED, RULE_GLOSSED)
}

_MAX_REHEARSAL_PAIRS = 60_000
# Spliced lines extend the teacher's input to this many lines per real pair, up to this total.
_DISTILLED_LINES_PER_PAIR, _SPLICING_LINE_LIMIT = 10, 40_000


def load_synthetic_sources(directory: Path, settings: Settings) -> list[DataSource]:
    """Return the distilled, back-translated and rehearsed sources in the workspace `directory`.

    A source without a journal is empty. The last has the weight `settings.rehearsal`.
    """
    return [
        DataSource(DISTILLED, _read_pairs(directory, DISTILLED)),
        DataSource(BACK_TRANSLATED, _read_pairs(directory, BACK_TRANSLATED), in_final_steps=False),
        DataSource(REHEARSED, _read_pairs(directory, REHEARSED), settings.rehearsal),
    ]


def generate_back_translations(
    reverse_translator: Translator, texts: list[str], settings: Settings, directory: Path
) -> None:
    """Translate `texts` to glosses with `reverse_translator`, into a journal in `directory`.

    It samples `settings.back_translations` lines per text (Imamura et al., 2018), or uses greedy
    search if that is 0.
    """
    samples_per_text = settings.back_translations
    max_count = compute_max_sample_count(settings, in_final_steps=False)
    lines = (subsample_lines(texts, max_count) * max(samples_per_text, 1))[:max_count]

    def translate_chunk(chunk: Sequence[str], chunk_index: int) -> list[tuple[str, str]]:
        generator = np.random.default_rng([settings.seed, chunk_index])
        results = (
            reverse_translator.sample(chunk, generator)
            if samples_per_text
            else reverse_translator.results(chunk, beam=1)
        )
        return [(glosses, text) for text, glosses in _filter_valid_translations(chunk, results)]

    log.info(
        "Generating %s back-translations of %s sentences", f"{len(lines):,}", f"{len({*lines}):,}"
    )
    path = directory / JOURNAL_FILES[BACK_TRANSLATED]
    resume_journal(path, lines, translate_chunk, "back-translating")
    _log_skipped_translations(len(lines), _read_pairs(directory, BACK_TRANSLATED))


def generate_distilled_pairs(
    teacher: Translator, real_pairs: Split, scheme: Scheme, settings: Settings, directory: Path
) -> None:
    """Write the translations of `teacher` to a journal in `directory` (Kim and Rush, 2016).

    It translates the gloss lines of `real_pairs` and of the back-translations, up to the number
    that a run with `settings` samples. A teacher reproduces its training texts, so a small corpus
    is extended with lines that are spliced at the gloss boundaries of `scheme`.
    """
    lines = list(
        dict.fromkeys(real_pairs.glosses + _read_pairs(directory, BACK_TRANSLATED).glosses)
    )
    target_count = min(_DISTILLED_LINES_PER_PAIR * len(real_pairs), _SPLICING_LINE_LIMIT)
    lines += _splice_lines(real_pairs.glosses, scheme, target_count - len(lines), settings.seed)
    lines = subsample_lines(list(dict.fromkeys(lines)), compute_max_sample_count(settings))

    def translate_chunk(chunk: Sequence[str], _: int) -> list[tuple[str, str]]:
        return _filter_valid_translations(chunk, teacher.results(chunk))

    log.info("Translating %s lines with the teacher", f"{len(lines):,}")
    resume_journal(directory / JOURNAL_FILES[DISTILLED], lines, translate_chunk, "distilling")
    pairs = _read_pairs(directory, DISTILLED)
    _log_skipped_translations(len(lines), pairs)
    if 2 * len(pairs) < len(lines):
        raise GigrError(
            f"--teacher produced valid translations for only {len(pairs):,} of {len(lines):,} "
            "lines, and the minimum is 50%: choose a model that was trained on similar glosses"
        )


def generate_rehearsal_pairs(
    initial_translator: Translator, settings: Settings, directory: Path
) -> None:
    """Write the pairs for `settings.rehearsal` to a journal in `directory`.

    They prevent catastrophic forgetting: `initial_translator` translates lines that resemble its
    training data. The lines are sampled and may be meaningless, so only the half with the highest
    scores is kept.
    """
    (model,) = initial_translator.models
    required_count = math.ceil(settings.rehearsal * settings.batch_size) * settings.max_steps
    line_count = 2 * min(required_count, _MAX_REHEARSAL_PAIRS)
    if model.bigrams:
        lines = BigramModel(model.bigrams).sample_lines(line_count, settings.seed)
    else:
        forms, generator = model.known_forms or [""], random.Random(settings.seed)
        lines = [" ".join(generator.choices(forms, k=2 + index % 4)) for index in range(line_count)]
    lines = [line for line in lines if line and not get_length_error(line)]

    def translate_chunk(chunk: Sequence[str], _: int) -> list[tuple[str, str]]:
        results = initial_translator.results(chunk, beam=2, consensus=False)
        ranked_pairs = sorted(
            zip(chunk, results, strict=True), key=lambda pair: _compute_cost_per_gloss(pair[1])
        )
        selected_pairs = ranked_pairs[: (len(chunk) + 1) // 2]
        random.Random(0).shuffle(selected_pairs)
        return _filter_valid_translations(*zip(*selected_pairs, strict=True))

    log.info("Translating %s lines with the --init model, for rehearsal", f"{len(lines):,}")
    resume_journal(directory / JOURNAL_FILES[REHEARSED], lines, translate_chunk, "rehearsing")


def _compute_cost_per_gloss(result: Result) -> float:
    """Return the negated score of `result`, normalized so that short lines do not rank first."""
    return -result.nbest[0].score / (len(result.glosses.split()) + 1) if result.nbest else math.inf


def subsample_lines(lines: list[str], max_count: int) -> list[str]:
    """Return a uniform sample of at most `max_count` `lines`, in order and with a fixed seed."""
    if len(lines) <= max_count:
        return lines
    return [lines[index] for index in sorted(random.Random(0).sample(range(len(lines)), max_count))]


def _read_pairs(directory: Path, source_name: str) -> Split:
    pairs = read_records(directory / JOURNAL_FILES[source_name])
    return Split([glosses for glosses, _ in pairs], [text for _, text in pairs])


def _splice_lines(lines: list[str], scheme: Scheme, count: int, seed: int) -> list[str]:
    """Return at most `count` lines that each join two of `lines` at a gloss that both contain."""
    occurrences = [
        (line, index) for line in split_glosses(lines, scheme)[1] for index in range(len(line))
    ]
    occurrences_by_gloss, generator = defaultdict(list), random.Random(seed)
    for line, index in occurrences:
        occurrences_by_gloss[line[index]].append((line, index))
    spliced_lines = (
        " ".join(first_line[:end] + second_line[start:])
        for first_line, end in generator.choices(occurrences, k=count)
        for second_line, start in [generator.choice(occurrences_by_gloss[first_line[end]])]
    )
    return [line for line in spliced_lines if not get_length_error(line)]


def _filter_valid_translations(
    lines: Sequence[str], results: Sequence[Result]
) -> list[tuple[str, str]]:
    """Pair `lines` with the texts of `results`, except empty, copied, long or inadequate texts."""
    return [
        (line, result.text)
        for line, result in zip(lines, results, strict=True)
        if result.text
        and not (result.is_copy_fallback or get_length_error(result.text))
        and all(warning.kind not in ("dropped", "added") for warning in result.warnings)
    ]


def _log_skipped_translations(line_count: int, pairs: Split) -> None:
    if skipped_count := line_count - len(pairs):
        log.info(
            "Skipped %s translations that failed or have omissions or additions",
            f"{skipped_count:,}",
        )
