"""Translation of a corpus by models and baselines, with detection of training overlap."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from itertools import count, repeat
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gigr.corpus import ReadOptions, Split
from gigr.corpus.datasets import get_base_corpus_name
from gigr.corpus.loading import read_corpus, require_all_splits, split_corpus
from gigr.corpus.noise import add_seeded_noise
from gigr.errors import GigrError
from gigr.evaluation.baselines import (
    build_copy_baseline,
    build_retrieval_baseline,
    build_reverse_copy_baseline,
)
from gigr.metrics.comparison import System
from gigr.readers.pairs import SPLITS
from gigr.serialization.metadata import Metadata
from gigr.serialization.training_hashes import load_training_overlap
from gigr.text.cleaning import clean_glosses
from gigr.text.clip import Clip
from gigr.training.data.reverse import swap_sides
from gigr.translation.results import Result
from gigr.translation.translator import Translator

log = logging.getLogger(__name__)

_RECOGNISED_LABEL, _FIRST_CHOICE_LABEL = "recognised glosses", "first choice"


class CorpusEvaluator:
    """Builds the systems to score on one split of a corpus.

    A file that has no splits and is not the training corpus of any model is scored in full.

    Args:
        data: The name or path of the corpus.
        read_options: How to read and split the corpus.
        split_name: The split to score on.
        metadata_by_directory: The metadata of each model under evaluation.
        reverse: Whether the models output glosses. If so, source and target are swapped in the
            attributes `corpus` and `pairs`.
    """

    def __init__(
        self,
        data: str,
        read_options: ReadOptions,
        split_name: str,
        metadata_by_directory: dict[Path, Metadata],
        reverse: bool,
    ) -> None:
        corpus, pairs = read_corpus(data, read_options)
        corpus = split_corpus(corpus, pairs, read_options)
        if reverse:
            corpus = swap_sides(corpus)
            pairs = [pair._replace(gloss=pair.text, text=pair.gloss) for pair in pairs]
        self.corpus, self._reverse = corpus, reverse
        train_digest = corpus.train.compute_digest()
        trained_on_corpus = {
            directory
            for directory, metadata in metadata_by_directory.items()
            if metadata.digests["train"] == train_digest
        }
        self._uses_all_pairs = (
            bool(metadata_by_directory)
            and not trained_on_corpus
            and len({pair.split for pair in pairs}) == 1
        )
        if self._uses_all_pairs:
            log.info(f"{data} is not the training corpus, so all of its pairs are scored")
            self.pairs = Split.from_pairs(pairs)
        else:
            self.pairs = require_all_splits(corpus, read_options).splits[split_name]
        self.name = data if self._uses_all_pairs else f"the {split_name} split of {data}"
        self._overlap_masks = [
            self._find_training_overlap(directory, metadata, directory in trained_on_corpus)
            for directory, metadata in metadata_by_directory.items()
        ]
        if not self._uses_all_pairs:
            self._overlap_masks.append(self.pairs.compute_overlap_mask(corpus.train))

    def _find_training_overlap(
        self, model_directory: Path, metadata: Metadata, is_trained_on_corpus: bool
    ) -> NDArray[np.bool_] | None:
        """Return a mask of the pairs that the model was trained on, or None if that is unknown."""
        if is_trained_on_corpus and set(metadata.digests) <= set(SPLITS):  # No auxiliary data.
            return self.pairs.compute_overlap_mask(self.corpus.train)
        mask = load_training_overlap(model_directory, metadata, self.pairs.normalize_pairs())
        if mask is not None:
            return mask
        digests = metadata.digests
        is_held_out = self.pairs.compute_digest() in (digests["dev"], digests["test"])
        if is_trained_on_corpus and is_held_out and not {"init", "teacher"} & set(digests):
            # Training removed the dev and test texts from the monolingual data.
            return self.pairs.compute_overlap_mask(self.corpus.train)
        if get_base_corpus_name(self.corpus.name) == get_base_corpus_name(metadata.corpus) and not (
            is_trained_on_corpus or is_held_out
        ):
            raise GigrError(
                f"{model_directory} was trained on a different split of {self.corpus.name}, so its "
                "training data may contain these pairs. Pass the --data, --split-by and field "
                "options that it was trained with or, if this is a different corpus, rename it."
            )
        log.warning(
            f"{model_directory} has no record of its training pairs, so the overlap with the "
            "scored pairs is unknown"
        )
        return None

    def get_source_lines(self, noise: float) -> list[str]:
        """Return the source lines, with the fraction `noise` of their glosses corrupted."""
        lines, training_lines = self.pairs.glosses, self.corpus.train.glosses
        return add_seeded_noise(lines, training_lines, noise) if noise else lines

    def translate_lines(
        self, name: str, translator: Translator, lines: list[str], **options: Any
    ) -> System:
        """Return the system `name`: `lines` translated by `translator` with decoding `options`."""
        clips = list(map(Clip, self.pairs.ids or repeat(None), lines, count(1), strict=False))
        results = _translate_clips(name, translator, clips, self.name, options)
        return System(name, [result.text for result in results])

    def translate_recognised_clips(
        self, name: str, translator: Translator, clips: list[Clip], source: str, **options: Any
    ) -> list[System]:
        """Return a system for `clips`, one for their 1-best glosses, and one for the gold glosses.

        The 1-best system is included only if some clip has alternatives. `name` is the prefix of
        the system names, `source` names the origin of `clips` in messages, and `options` are
        decoding options for `translator`.
        """
        clips_by_label = {_RECOGNISED_LABEL: clips}
        if any(clip.is_uncertain for clip in clips):
            one_best_clips = [clip._replace(nbest=(), signs=()) for clip in clips]
            clips_by_label[_FIRST_CHOICE_LABEL] = one_best_clips
        systems = []
        for label, input_clips in clips_by_label.items():
            system_name = f"{name}, {label}"
            results = _translate_clips(system_name, translator, input_clips, source, options)
            hypotheses = [result.text for result in results]
            lines = [
                result.glosses if clip.is_uncertain else clip.glosses
                for clip, result in zip(input_clips, results, strict=True)
            ]
            systems.append(System(system_name, hypotheses, recognised=self._clean_lines(lines)))
        gold_system = self.translate_lines(
            f"{name}, gold glosses", translator, self.pairs.glosses, **options
        )
        return [*systems, gold_system]

    def build_recogniser_baselines(self, clips: list[Clip], tokenize: str) -> list[System]:
        """Return the baselines for the 1-best glosses of `clips`, tuned with `tokenize`."""
        lines = self._clean_lines([clip.glosses for clip in clips])
        has_alternatives = any(clip.is_uncertain for clip in clips)
        label = _FIRST_CHOICE_LABEL if has_alternatives else _RECOGNISED_LABEL
        return [
            replace(baseline, name=f"{baseline.name}, {label}", recognised=lines)
            for baseline in self.build_baselines(lines, tokenize)
        ]

    def _clean_lines(self, lines: list[str]) -> list[str]:
        """Return `lines` with the same cleaning that was applied to the gold glosses."""
        corpus = self.corpus
        return [clean_glosses(line, corpus.gloss_separator, corpus.frame_numbers) for line in lines]

    def build_baselines(self, lines: list[str], tokenize: str) -> list[System]:
        """Return the copy and retrieval baselines for `lines`, tuned with the tokenizer `tokenize`.

        They use the train and dev splits, so there are none when the whole corpus is scored.
        """
        if self._uses_all_pairs:
            return []
        build_baseline = build_reverse_copy_baseline if self._reverse else build_copy_baseline
        retrieval_baseline = build_retrieval_baseline(self.corpus, lines, tokenize, self._reverse)
        return [build_baseline(self.corpus, lines, tokenize), retrieval_baseline]

    def find_unseen_indices(self) -> list[int] | None:
        """Return the indices of the pairs in no training data, or None if an overlap is unknown."""
        known_masks = [mask for mask in self._overlap_masks if mask is not None]
        if len(known_masks) < len(self._overlap_masks):
            return None
        return np.flatnonzero(~np.any(known_masks, 0)).tolist()


def _translate_clips(
    name: str, translator: Translator, clips: Sequence[Clip], source: str, options: dict[str, Any]
) -> list[Result]:
    """Return the results of `translator` on `clips`, and log the first warning."""
    log.info(f"Translating {len(clips):,} sentences with {name}")
    separator = translator.facts.gloss_separator
    results = translator.results(
        [clip.enforce_length_limit(source, separator) for clip in clips], **options
    )
    if clip_warnings := [
        (clip, result.warnings[0])
        for clip, result in zip(clips, results, strict=True)
        if result.warnings
    ]:
        clip, warning = clip_warnings[0]
        log.warning(
            f"warning: {clip.location}: {warning.message} (lines with warnings: "
            f"{len(clip_warnings):,} of {len(clips):,}; `gigr translate` lists them all)"
        )
    return results
