"""Tunes the decoding options on dev. All options are evaluated on the results of one search."""

import logging
from dataclasses import replace
from functools import cache
from itertools import chain

from gigr.corpus import Split
from gigr.metrics.scores import MAX_TUNING_PAIRS, score
from gigr.serialization.model_directory import Model
from gigr.translation.candidates import DecodingOptions, NBestList
from gigr.translation.selection import select_candidate
from gigr.translation.translator import Translator

log = logging.getLogger(__name__)

# Added to `candidate_count`, to include the hypotheses that rank highest under other penalties.
_EXTRA_CANDIDATE_COUNT = 12


def tune_decoding(translator: Translator, dev: Split) -> Model:
    """Return the model of `translator` with the decoding options that score highest on `dev`.

    The length penalty is tuned first, then the rerank weight.
    """
    (model,), settings = translator.models, translator.settings
    penalties, weights = settings.length_penalties, settings.rerank_weights or (0.0,)
    best_options = replace(
        translator.get_decoding_options(), length_penalty=penalties[0], rerank_weight=weights[0]
    )
    pairs = dev.sample(MAX_TUNING_PAIRS).filter_by_length()
    if pairs and (penalties[1:] or weights[1:]):
        log.info("Tuning the decoding options on dev")
        search_options = replace(
            best_options, length_penalty=max(penalties), rerank_weight=max(weights)
        )
        objective = cache(_DecodingEvaluator(translator, pairs, search_options).compute_objective)
        best_options = max(
            (replace(best_options, length_penalty=penalty) for penalty in penalties), key=objective
        )
        # Ascending order breaks ties in favour of the smallest weight.
        best_options = max(
            (replace(best_options, rerank_weight=weight) for weight in sorted(weights)),
            key=objective,
        )
    update = {
        "length_penalty": best_options.length_penalty,
        "rerank_weight": best_options.rerank_weight,
    }
    return replace(
        model,
        metadata=model.metadata.model_copy(update=update),
        reverse=model.reverse if best_options.rerank_weight else None,
    )


class _DecodingEvaluator:
    """Scores decoding options on `pairs` by reranking the n-best lists of one search.

    `search_options` must have the largest length penalty: that search runs the most steps, so it
    also reaches the hypotheses of the smaller penalties.
    """

    def __init__(
        self, translator: Translator, pairs: Split, search_options: DecodingOptions
    ) -> None:
        self.translator, self.references = translator, pairs.texts
        self.lines = translator.preprocessor.prepare_lines(translator.clean_lines(pairs.glosses))
        self.sentences = list(chain.from_iterable(self.lines))
        nbest = search_options.candidate_count + _EXTRA_CANDIDATE_COUNT
        options = replace(search_options, nbest=nbest)
        nbest_lists = translator.search(self.sentences, options)
        self.nbest_lists = translator.rescore_candidates(self.sentences, nbest_lists, options)

    def compute_objective(self, options: DecodingOptions) -> float:
        """Return BLEU-4 + chrF++ under `options`.

        BLEU alone is nearly constant in the length penalty, and could select short hypotheses.
        """
        translator = self.translator
        nbest_lists = [
            select_candidate(
                sentence, _simulate_search(candidates, options), options, translator.validator
            )[0]
            for sentence, candidates in zip(self.sentences, self.nbest_lists, strict=True)
        ]
        results = translator.build_results(self.lines, nbest_lists, options)
        hypotheses = [result.text for result in results]
        scores = score(hypotheses, self.references, translator.settings.tokenize)
        return scores["BLEU-4"].value + scores["chrF++"].value


def _simulate_search(candidates: NBestList, options: DecodingOptions) -> NBestList:
    """Rank and truncate `candidates` as a search with `options` would."""
    candidates = [
        candidate._replace(length_penalty=options.length_penalty) if candidate.tokens else candidate
        for candidate in candidates
    ]
    ranked_candidates = replace(options, rerank_weight=0.0).rank_candidates(candidates)
    return options.rank_candidates(ranked_candidates[: options.candidate_count])
