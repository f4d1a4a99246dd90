"""Stage 2: batches the sentences, and runs the beam search to get their candidates."""

import math
from collections.abc import Iterator, Sequence
from itertools import repeat

import numpy as np

from gigr import _native
from gigr.adequacy.candidate import Candidate
from gigr.adequacy.coverage import CoverageModel
from gigr.nn.source_batch import collate_source
from gigr.parsing import parse_batch
from gigr.parsing.ragged import IntArray
from gigr.preprocessing.preprocessor import Preprocessor, Sentence
from gigr.serialization.model_directory import Model
from gigr.text.length_limit import MAX_CHARACTERS
from gigr.translation.candidates import DecodingOptions, NBestList
from gigr.translation.engine import (
    Engine,
    SearchJob,
    SearchOptions,
    build_search_options,
    interrupt_callback,
)

_MAX_TOKENS = MAX_CHARACTERS + 2  # One token per character, the initial space and the end token.
_LOOKAHEAD_STEPS = 2
_PRUNING_MARGIN = 4.0  # A log-probability margin, disabled for n-best search.
_EXTRA_TOKENS = 24  # The maximum length is twice the expected length, plus this.
_MAX_CACHE_ENTRIES = 2**17  # Per batch: the hypothesis count times the length.


class BeamSearch:
    """Searches with the ensemble `models` on `engine`.

    `coverage` scores the hypotheses, and `preprocessor` replaces their placeholders.
    """

    def __init__(
        self,
        models: Sequence[Model],
        engine: Engine,
        preprocessor: Preprocessor,
        coverage: CoverageModel,
    ) -> None:
        self.specs, self.engine = [model.spec for model in models], engine
        self.preprocessor, self.coverage = preprocessor, coverage
        self._length_ratio = models[0].metadata.length_ratio

    def __call__(
        self,
        sentences: Sequence[Sentence],
        options: DecodingOptions,
        generator: np.random.Generator | None = None,
    ) -> list[NBestList]:
        """Return the candidates of each of `sentences` under `options`.

        With a random `generator`, sample one candidate per sentence instead.
        """
        search_options = build_search_options(
            self.specs[0],
            beam_size=options.beam,
            length_penalty=options.length_penalty,
            nbest=options.candidate_count,
            lookahead_steps=_LOOKAHEAD_STEPS,
            coverage_weight=options.coverage_weight,
            pruning_margin=_PRUNING_MARGIN if options.nbest == 1 else math.inf,
        )
        nbest_lists: list[NBestList] = [[] for _ in sentences]
        for indices, batch_size in self._split_batches(sentences, options):
            batch = [sentences[index] for index in indices]
            batch_nbest_lists = self.search_batch(batch, search_options, batch_size, generator)
            for index, candidates in zip(indices, batch_nbest_lists, strict=True):
                nbest_lists[index] = candidates
        return [
            candidates or [self.build_copy_fallback(sentence)]
            for sentence, candidates in zip(sentences, nbest_lists, strict=True)
        ]

    def search_batch(
        self,
        sentences: Sequence[Sentence],
        options: SearchOptions,
        batch_size: int,
        generator: np.random.Generator | None = None,
    ) -> list[list[Candidate]]:
        """Call the engine once with `options`, and return the candidates of each of `sentences`.

        A list is empty if the search finds no hypothesis. At most `batch_size` sentences are
        decoded concurrently. With a random `generator`, the tokens are sampled.
        """
        interrupt_callback.get()()  # A short engine call ends before its first poll.
        lines = [sentence.source for sentence in sentences]
        sources = [
            collate_source(spec, parse_batch(lines, spec.scheme, threads=1)) for spec in self.specs
        ]
        _, source_lengths = sources[0]
        max_lengths = self.get_max_lengths(source_lengths).tolist()
        expected_lengths = (self._length_ratio * source_lengths + 1).astype(np.int64).tolist()
        jobs = [
            SearchJob(
                max_length=max_length,
                prefix=sentence.prefix,
                random_draws=generator.random(max_length).tolist() if generator else None,
                coverage_scorer=(
                    self.coverage.build_scorer(sentence.sources)
                    if options.coverage_weight
                    else None
                ),
                expected_length=expected_length,
            )
            for sentence, max_length, expected_length in zip(
                sentences, max_lengths, expected_lengths, strict=True
            )
        ]
        hypotheses = self.engine(sources, jobs, options, batch_size)
        return list(map(self._build_candidates, sentences, hypotheses, jobs, repeat(options)))

    def get_max_lengths(self, source_lengths: IntArray) -> IntArray:
        """Return the maximum output length in tokens for each of `source_lengths`."""
        expected_lengths = self._length_ratio * source_lengths
        return np.minimum(2 * expected_lengths + _EXTRA_TOKENS, _MAX_TOKENS).astype(np.int64)

    def build_copy_fallback(self, sentence: Sentence) -> Candidate:
        """Return a candidate that copies `sentence`, scored as one uniformly random token."""
        text = self.preprocessor.copy_source(sentence)
        return Candidate(text, text, (), (), -math.log(len(self.specs[0].subwords)))

    def _split_batches(
        self, sentences: Sequence[Sentence], options: DecodingOptions
    ) -> Iterator[tuple[list[int], int]]:
        """Yield the sentence indices and the batch size of each engine call.

        Sentences are grouped by length, so that those of a batch finish at about the same step.
        """
        lengths = [len(sentence.source) for sentence in sentences]
        remaining = sorted(
            (index for index, length in enumerate(lengths) if length), key=lengths.__getitem__
        )
        while remaining:
            entries_per_sentence = options.beam * (lengths[remaining[-1]] + _EXTRA_TOKENS)
            batch_size = max(1, min(options.batch_size, _MAX_CACHE_ENTRIES // entries_per_sentence))
            sentence_count = min(batch_size * self.engine.batches_per_call, len(remaining))
            yield [remaining.pop() for _ in range(sentence_count)], batch_size

    def _build_candidates(
        self,
        sentence: Sentence,
        hypotheses: list[_native.Hypothesis],
        job: SearchJob,
        options: SearchOptions,
    ) -> list[Candidate]:
        candidates = []
        for hypothesis in hypotheses:
            tokens = hypothesis.tokens
            output = self.specs[0].subwords.decode(tokens)
            if text := self.preprocessor.restore_text(sentence, output):
                candidates.append(
                    Candidate(
                        text,
                        output,
                        tokens,
                        hypothesis.token_log_probabilities,
                        hypothesis.log_probability,
                        hypothesis.coverage_cost,
                        options.length_penalty,
                        job.expected_length,
                    )
                )
        return candidates
