"""Scores the final model on dev and test."""

import logging
from dataclasses import replace

import numpy as np

from gigr.corpus import Corpus
from gigr.metrics.scores import SentenceStatistics
from gigr.reports.run import describe_tuned_decoding
from gigr.serialization.model_directory import Model
from gigr.serialization.training_hashes import Hashes, find_training_overlap
from gigr.text.length_limit import blank_long_lines
from gigr.translation.translator import Translator

log = logging.getLogger(__name__)


def score_splits(
    translator: Translator, corpus: Corpus, training_hashes: Hashes | None
) -> tuple[Model, dict[str, list[str]]]:
    """Return the model of `translator` with its scores on `corpus`, and the translations by split.

    With `training_hashes`, the pairs that do not occur in training are also scored separately.
    """
    log.info("Scoring dev and test, with %s", describe_tuned_decoding(translator.facts))
    (model,), translations = translator.models, {}
    scores, unseen_scores = {}, {}
    overlap_counts: dict[str, int | None] = {}
    for name, split in (("dev", corpus.dev), ("test", corpus.test)):
        lines = blank_long_lines(split.glosses, f"the {name} set")
        translations[name] = [result.text for result in translator.results(lines)]
        statistics = SentenceStatistics(
            translations[name], split.texts, translator.settings.tokenize
        )
        scores[name], overlap_counts[name] = statistics.compute_scores(), None
        if training_hashes is not None:
            overlap_mask = find_training_overlap(training_hashes, split.normalize_pairs())
            overlap_counts[name] = int(overlap_mask.sum())
            if overlap_mask.any() and not overlap_mask.all():
                unseen_indices = np.flatnonzero(~overlap_mask).tolist()
                unseen_scores[name] = statistics.select_sentences(unseen_indices).compute_scores()
    update = {"scores": scores, "training_overlap": overlap_counts, "unseen_scores": unseen_scores}
    return replace(model, metadata=model.metadata.model_copy(update=update)), translations
