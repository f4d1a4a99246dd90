"""Translates gloss lines with one model or an ensemble, in five stages."""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain, islice, repeat
from pathlib import Path
from typing import Any, cast

import numpy as np

from gigr.adequacy.coverage import CoverageModel
from gigr.adequacy.validation import HypothesisValidator, Violations, build_ignored_warnings
from gigr.errors import GigrError
from gigr.preprocessing.aliases import Aliases, read_aliases
from gigr.preprocessing.bigrams import BigramModel
from gigr.preprocessing.preprocessor import Preprocessor, Sentence
from gigr.serialization.model_directory import Model, wrap_load_errors
from gigr.serialization.settings import MAX_BEAM
from gigr.text.cleaning import clean_glosses
from gigr.text.length_limit import get_length_error
from gigr.translation.candidates import DecodingOptions, NBestList
from gigr.translation.clauses import ScoredResult, translate_with_clauses
from gigr.translation.devices import choose_engine
from gigr.translation.postprocessing import ResultBuilder
from gigr.translation.rescoring import ReverseModel
from gigr.translation.results import Result, Translation, merge_results
from gigr.translation.search import BeamSearch
from gigr.translation.selection import move_to_front, select_candidate
from gigr.translation.source_nbest import (
    TRANSLATIONS_PER_SOURCE,
    Line,
    SourceRescorer,
    convert_to_clip,
    select_result,
    translate_by_sentence,
)
from gigr.translation.stream import DEFAULT_HISTORY_SIZE, Stream

log = logging.getLogger(__name__)

_MBR_BEAM_SIZE = 12
_MIN_RETRY_BEAM_SIZE = 8
_RETRY_COVERAGE_MULTIPLIER = 3  # Scales the coverage weight if a required gloss was omitted.
_SAMPLING_OPTIONS = DecodingOptions(beam=1, length_penalty=0.0, batch_size=64)

ModelPath = str | os.PathLike[str]


class Translator:
    """Translates gloss lines to text. `gigr.load` creates one from a model directory.

    Args:
        models: One model, or several with the same subwords, which form an ensemble.
        device: "auto", "cpu" or "cuda".
        kernel: The graph encoder's implementation under PyTorch.
        compute_type: "auto", "int8" or "float32".
        aliases: Replacements for input glosses: a mapping, or the path of a two-column file.

    Attributes:
        facts: The metadata of the first model.
        settings: The settings of the first model.
    """

    def __init__(
        self,
        models: Sequence[Model],
        device: str = "auto",
        kernel: str = "auto",
        compute_type: str = "auto",
        aliases: Aliases = None,
    ) -> None:
        self.models, model, aliases = models, models[0], read_aliases(aliases)
        self._init_arguments = device, kernel, compute_type, aliases
        self.facts, self.settings = model.metadata, model.spec.settings
        self.preprocessor = Preprocessor.from_spec(
            model.spec, model.lexicon, aliases, self._is_bigram
        )
        engine = choose_engine(models, device, kernel, compute_type)
        token_strings = model.spec.subwords.get_token_strings() if model.coverage else []
        with wrap_load_errors("the model"):
            self.coverage = CoverageModel(self.preprocessor, model.coverage, token_strings)
        self.search = BeamSearch(models, engine, self.preprocessor, self.coverage)
        self.reverse_model = model.reverse and ReverseModel(model.reverse, compute_type)
        self.validator = HypothesisValidator(self.coverage)
        self._result_builder = ResultBuilder(
            self.preprocessor, self.validator, self.facts.calibration
        )
        self._source_rescorer = SourceRescorer(self.preprocessor, lambda: self._bigram_model)

    @cached_property
    def _bigram_model(self) -> BigramModel | None:
        """The bigram model, parsed on first use. Only alternatives and unknown labels need it."""
        return BigramModel(table) if (table := self.models[0].bigrams) else None

    def _is_bigram(self, first: str, second: str) -> bool:
        return self._bigram_model is not None and self._bigram_model.has_bigram(first, second)

    def __reduce__(self) -> tuple[Any, ...]:
        return Translator, (self.models, *self._init_arguments)

    def translate(
        self,
        lines: Iterable[Line],
        beam: int | None = None,
        batch_size: int = 32,
        consensus: bool | None = None,
    ) -> list[str]:
        """Return the translation of each of `lines`, and log the warnings.

        A blank line gives an empty string. See `results` for `beam`, `batch_size` and `consensus`.
        """
        results = self.results(lines, 1, beam, batch_size, consensus)
        _log_warnings(results)
        return [result.text for result in results]

    def nbest(
        self,
        lines: Iterable[Line],
        n: int,
        beam: int | None = None,
        batch_size: int = 32,
        consensus: bool | None = None,
    ) -> list[list[Translation]]:
        """Return up to `n` distinct translations of each of `lines`, and log the warnings.

        The best is first, and a blank line has none. See `results` for `beam`, `batch_size` and
        `consensus`.
        """
        results = self.results(lines, n, beam, batch_size, consensus)
        _log_warnings(results)
        return [result.nbest for result in results]

    def results(
        self,
        lines: Iterable[Line],
        n: int = 1,
        beam: int | None = None,
        batch_size: int = 32,
        consensus: bool | None = None,
    ) -> list[Result]:
        """Return each line's translations, warnings, confidence and alignment. Nothing is logged.

        Args:
            lines: Gloss lines, or records with a recogniser's `nbest` lines or `signs`.
            n: The maximum number of translations per line.
            beam: The beam size. The default is the model's.
            batch_size: The maximum number of sentences that are decoded concurrently.
            consensus: Whether to select the first translation from a wide beam, by minimum Bayes
                risk. The default is the model's.
        """
        _check_range("nbest", n, MAX_BEAM)
        options = self.get_decoding_options(beam, batch_size, consensus)
        if isinstance(lines, str):
            raise TypeError(
                "lines must be a list of gloss lines, such as [line], got a single string"
            )
        clips = [convert_to_clip(line, line_number) for line_number, line in enumerate(lines, 1)]
        if any(clip.sentence_lengths[1:] for clip in clips):
            return translate_by_sentence(
                clips, lambda sentences: self.results(sentences, n, beam, batch_size, consensus)
            )
        cleaned_lines = self.clean_lines([clip.glosses for clip in clips])
        sources_by_index = {
            index: self._source_rescorer.rank_sources(clip)
            for index, clip in enumerate(clips)
            if clip.nbest or clip.signs
        }
        certain_lines = [
            line for index, line in enumerate(cleaned_lines) if index not in sources_by_index
        ]
        results_by_line = self._translate_lines(certain_lines, n, options, beam)
        alternatives_by_index = {
            index: self.clean_lines([source.glosses for source in sources])
            for index, sources in sources_by_index.items()
        }
        all_alternatives = list(chain.from_iterable(alternatives_by_index.values()))
        results_by_alternative = self._translate_lines(
            all_alternatives, max(n, TRANSLATIONS_PER_SOURCE), options, beam
        )
        results = [results_by_line.get(line) for line in cleaned_lines]
        for index, alternatives in alternatives_by_index.items():
            source_results = [results_by_alternative[line] for line in alternatives]
            best = select_result(clips[index], sources_by_index[index], source_results)
            results[index] = best._replace(nbest=best.nbest[:n])
        return cast(list[Result], results)

    def _translate_lines(
        self, lines: list[str], nbest: int, options: DecodingOptions, requested_beam: int | None
    ) -> dict[str, Result]:
        """Run the five stages on each distinct one of `lines`, and return the results by line."""
        if not (lines := list(dict.fromkeys(lines))):
            return {}
        prepared_lines = self.preprocessor.prepare_lines(lines)
        sentences = list(chain.from_iterable(prepared_lines))
        translate = partial(
            self._translate_sentences, nbest=nbest, options=options, requested_beam=requested_beam
        )
        results = translate_with_clauses(sentences, translate, self.preprocessor, self.validator)
        line_results = _merge_by_line(prepared_lines, results)
        return {
            line: result._replace(glosses=line)
            for line, result in zip(lines, line_results, strict=True)
        }

    def _translate_sentences(
        self,
        sentences: list[Sentence],
        nbest: int,
        options: DecodingOptions,
        requested_beam: int | None,
    ) -> list[ScoredResult]:
        """Return a result for each of `sentences`, with up to `nbest` translations."""
        nbest_lists = self.decode_sentences(sentences, options)
        if self.preprocessor.lexicon.is_canonical:
            sentences, nbest_lists = self._copy_omitted_words(sentences, nbest_lists, options)
        if nbest > options.candidate_count:
            # The alternatives come from a separate search. An n-best search runs for more steps,
            # so its first translation could differ from that of a 1-best search.
            beam_size = requested_beam or max(options.beam, nbest)
            wide_options = replace(options, beam=beam_size, nbest=max(beam_size, nbest))
            wide_lists = self.search(sentences, wide_options)
            wide_lists = self.rescore_candidates(sentences, wide_lists, wide_options)
            nbest_lists = [
                move_to_front(candidates[0], alternatives)
                for candidates, alternatives in zip(nbest_lists, wide_lists, strict=True)
            ]
        result_options, build_result = (
            replace(options, nbest=nbest),
            self._result_builder.build_result,
        )
        return [
            ScoredResult(
                build_result(sentence, candidates, result_options),
                candidates[0].log_probability
                - options.coverage_weight * candidates[0].coverage_cost,
            )
            for sentence, candidates in zip(sentences, nbest_lists, strict=True)
        ]

    def decode_sentences(
        self, sentences: list[Sentence], options: DecodingOptions
    ) -> list[NBestList]:
        """Search, rescore and select under `options`, and return the candidates of `sentences`."""
        nbest_lists = self.rescore_candidates(sentences, self.search(sentences, options), options)
        return self.select_candidates(sentences, nbest_lists, options)

    def _copy_omitted_words(
        self, sentences: list[Sentence], nbest_lists: list[NBestList], options: DecodingOptions
    ) -> tuple[list[Sentence], list[NBestList]]:
        """Decode again with a placeholder for each rare word that a selected text omits.

        Returns `sentences` and `nbest_lists`, with each retry that omits fewer glosses.
        """
        sentences, nbest_lists = list(sentences), list(nbest_lists)
        find_omitted_glosses, retries = self.validator.find_omitted_glosses, []
        for index, (sentence, (best, *_)) in enumerate(zip(sentences, nbest_lists, strict=True)):
            if omitted_indices := find_omitted_glosses(sentence, best):
                masked = self.preprocessor.mask_rare_words(sentence, omitted_indices)
                if masked.source != sentence.source:
                    retries.append((index, masked, len(omitted_indices)))
        retry_lists = self.decode_sentences([masked for _, masked, _ in retries], options)
        for (index, masked, omission_count), candidates in zip(retries, retry_lists, strict=True):
            is_valid = not any(self.validator.count_violations(masked, candidates[0].text))
            if is_valid and len(find_omitted_glosses(masked, candidates[0])) < omission_count:
                sentences[index], nbest_lists[index] = masked, candidates
        return sentences, nbest_lists

    def stream(
        self, pause: float | None = None, history_size: int | None = DEFAULT_HISTORY_SIZE
    ) -> Stream:
        """Return a stream for live captions. See `Stream` for `pause` and `history_size`."""
        options = self.get_decoding_options(consensus=False)
        return Stream(
            self.search,
            self.validator,
            options,
            self.clean_lines,
            self.results,
            pause,
            history_size,
        )

    def sample(self, lines: Sequence[str], generator: np.random.Generator) -> list[Result]:
        """Sample a translation of each of `lines` with `generator`, independently for repeats."""
        prepared_lines = self.preprocessor.prepare_lines(self.clean_lines(lines))
        sentences = list(chain.from_iterable(prepared_lines))
        nbest_lists = self.search(sentences, _SAMPLING_OPTIONS, generator)
        return self.build_results(prepared_lines, nbest_lists, _SAMPLING_OPTIONS)

    def get_decoding_options(
        self, beam: int | None = None, batch_size: int = 32, consensus: bool | None = None
    ) -> DecodingOptions:
        """Return the model's options, overridden by `beam`, `batch_size` and `consensus`."""
        default_beam, length_penalty = self.settings.beam, self.facts.length_penalty
        if consensus and not self.settings.consensus:
            # Under a high length penalty that was tuned without MBR, long candidates dominate MBR.
            default_beam, length_penalty = _MBR_BEAM_SIZE, min(length_penalty, 1)
        beam = default_beam if beam is None else beam
        _check_range("beam", beam, MAX_BEAM)
        _check_range("batch size", batch_size, 2**16)
        return DecodingOptions(
            beam,
            length_penalty,
            batch_size=batch_size,
            consensus=self.settings.consensus if consensus is None else consensus,
            rerank_weight=self.facts.rerank_weight,
            coverage_weight=self.settings.coverage,
        )

    def clean_line(self, line: str) -> str:
        """Return `line`, cleaned in the same way as the model's training corpus."""
        return clean_glosses(line, self.facts.gloss_separator, self.facts.frame_numbers)

    def clean_lines(self, lines: Iterable[str]) -> list[str]:
        """Return the cleaned `lines`. Raise `GigrError` if one exceeds the length limit."""
        cleaned_lines = []
        for line_number, line in enumerate(lines, 1):
            cleaned_lines.append(self.clean_line(line))
            if length_error := get_length_error(cleaned_lines[-1]):
                raise GigrError(f"line {line_number} {length_error}")
        return cleaned_lines

    def rescore_candidates(
        self, sentences: list[Sentence], nbest_lists: list[NBestList], options: DecodingOptions
    ) -> list[NBestList]:
        """Return the `nbest_lists` of `sentences`, ranked by their full scores under `options`."""
        if self.reverse_model and options.rerank_weight:
            nbest_lists = self.reverse_model.rescore_candidates(sentences, nbest_lists)
        return list(map(options.rank_candidates, nbest_lists))

    def select_candidates(
        self, sentences: list[Sentence], nbest_lists: list[NBestList], options: DecodingOptions
    ) -> list[NBestList]:
        """Return the `nbest_lists` of `sentences`, each with its selection under `options` first.

        A sentence without a valid candidate is searched again, with a wider beam.
        """
        nbest_lists, validator = list(nbest_lists), self.validator
        retry_indices: dict[DecodingOptions, list[int]] = {}
        for index, sentence in enumerate(sentences):
            nbest_lists[index], violations = select_candidate(
                sentence, nbest_lists[index], options, validator
            )
            omits_required_gloss = validator.omits_required_gloss(sentence, nbest_lists[index][0])
            if retry_options := _get_retry_options(options, violations, omits_required_gloss):
                retry_indices.setdefault(retry_options, []).append(index)
        for retry_options, indices in retry_indices.items():
            batch = [sentences[index] for index in indices]
            retry_lists = self.search(batch, retry_options)
            retry_lists = self.rescore_candidates(batch, retry_lists, retry_options)
            for index, sentence, retry_candidates in zip(indices, batch, retry_lists, strict=True):
                candidates = nbest_lists[index]
                merged = retry_options.rank_candidates(candidates + retry_candidates)
                if validator.count_violations(sentence, candidates[0].text).repetition_count:
                    # Last in the list, so it is selected only if it has the fewest violations.
                    merged.append(self.search.build_copy_fallback(sentence))
                (best, *_), _ = select_candidate(sentence, merged, retry_options, validator)
                nbest_lists[index] = move_to_front(best, candidates)
        return nbest_lists

    def build_results(
        self, lines: list[list[Sentence]], nbest_lists: list[NBestList], options: DecodingOptions
    ) -> list[Result]:
        """Return a result for each of `lines`, with up to `options.nbest` translations.

        `nbest_lists` has one entry per sentence, in the order of `lines`.
        """
        sentences = chain.from_iterable(lines)
        results = map(self._result_builder.build_result, sentences, nbest_lists, repeat(options))
        return _merge_by_line(lines, results)


def _merge_by_line(lines: list[list[Sentence]], results: Iterable[Result]) -> list[Result]:
    """Return one result for each of `lines`, given the `results` of all their sentences."""
    iterator = iter(results)
    return [
        merge_results(list(islice(iterator, len(line))), build_ignored_warnings(line))
        for line in lines
    ]


def _get_retry_options(
    options: DecodingOptions, violations: Violations, omits_required_gloss: bool
) -> DecodingOptions | None:
    """Return the options of a second search, or None if the first search is sufficient."""
    # MBR has already searched a wide beam, so an omission alone does not cause a retry.
    retries_omission = violations.omission_count and not options.consensus
    if not (violations.repetition_count or omits_required_gloss or retries_omission):
        return None
    beam_size = max(options.beam, _MIN_RETRY_BEAM_SIZE)
    coverage_multiplier = _RETRY_COVERAGE_MULTIPLIER if omits_required_gloss else 1
    return replace(
        options,
        beam=beam_size,
        nbest=beam_size,
        consensus=False,
        # A length penalty raises the score of a repetitive hypothesis.
        length_penalty=0.0 if violations.repetition_count else options.length_penalty,
        coverage_weight=options.coverage_weight * coverage_multiplier,
    )


def _log_warnings(results: list[Result]) -> None:
    """Log the warnings of the first of `results` that has any, and the count of such results."""
    line_numbers = [line_number for line_number, result in enumerate(results, 1) if result.warnings]
    if line_numbers:
        message = "; ".join(warning.message for warning in results[line_numbers[0] - 1].warnings)
        if len(line_numbers) > 1:
            message += f" ({len(line_numbers):,} lines have warnings; `results` returns them all)"
        log.warning("warning: line %d: %s", line_numbers[0], message)


def load(
    folder: ModelPath | Sequence[ModelPath],
    device: str = "auto",
    compute_type: str = "auto",
    aliases: Aliases = None,
) -> Translator:
    """Load a model, or several as an ensemble, and return a translator.

    Args:
        folder: A model directory or the name of a bundled model, or a sequence of them.
        device: "auto", "cpu" or "cuda".
        compute_type: "auto", "int8" or "float32".
        aliases: Replacements for input glosses: a mapping, or the path of a two-column file.
    """
    paths = [Path(folder)] if isinstance(folder, str | os.PathLike) else list(map(Path, folder))
    return Translator(load_ensemble(paths), device, compute_type=compute_type, aliases=aliases)


def load_ensemble(paths: Sequence[Path]) -> list[Model]:
    """Return the models at `paths`, after checking that they share a direction and subwords."""
    if not paths:
        raise GigrError("folder must name at least one model directory, got an empty sequence")
    first_model, *other_models = models = list(map(Model.load, paths))
    for path, model in zip(paths[1:], other_models, strict=True):
        if model.spec.settings.reverse != first_model.spec.settings.reverse:
            raise GigrError(f"{paths[0]} and {path} translate in opposite directions")
        if model.spec.subwords != first_model.spec.subwords:
            raise GigrError(
                f"{paths[0]} and {path} have different subwords: the models of an ensemble require "
                "the same corpus, scheme, backbone and number of subwords"
            )
    return models


def _check_range(name: str, value: int, max_value: int) -> None:
    if not 1 <= value <= max_value:
        raise GigrError(f"{name} must be from 1 to {max_value:,}, not {value}")
