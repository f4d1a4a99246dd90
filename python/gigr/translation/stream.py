"""Live captions: incremental translation, one gloss at a time, with a stable prefix."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from gigr._native import compute_length_penalty
from gigr.adequacy.candidate import Candidate
from gigr.adequacy.validation import HypothesisValidator
from gigr.adequacy.warnings import GlossWarning
from gigr.errors import GigrError
from gigr.parsing.segmentation import SentenceSegmenter, TimedSign
from gigr.preprocessing.preprocessor import Sentence
from gigr.text.clip import Clip
from gigr.text.clip_records import parse_clip_record
from gigr.text.length_limit import MAX_CHARACTERS
from gigr.translation.candidates import DecodingOptions
from gigr.translation.results import Result
from gigr.translation.search import BeamSearch

DEFAULT_HISTORY_SIZE = 50  # The default number of finished sentences to retain.

_BEAM_SIZE = 4
_REVISION_MARGIN = 3.0  # The log-probability gain that is required to replace the committed prefix.


class Caption(NamedTuple):
    """The output of a stream since the last call of `Stream.end`, up to its history size."""

    text: str  # The latest finished sentences, then the committed prefix of the current one.
    sentences: tuple[Result, ...]  # The results of those finished sentences, which are final.
    sentence_count: int = 0  # The number of finished sentences, including those no longer listed.

    @property
    def warnings(self) -> list[GlossWarning]:
        """The warnings of the finished sentences."""
        return [warning for sentence in self.sentences for warning in sentence.warnings]


class Stream:
    """Translates glosses as they arrive. Create one with `Translator.stream`. Not thread-safe.

    Args:
        search: Decodes the unfinished sentence.
        validator: Checks whether the committed prefix is still adequate.
        options: The model's decoding options. A stream uses a narrow beam, without reranking.
        clean_lines: Cleans input lines, and enforces the length limit.
        translate_lines: Translates finished sentences, as it does outside a stream.
        pause: The seconds without a sign that end a sentence. None adapts to the signer's pace.
        history_size: The number of finished sentences that a caption retains. None retains all.
    """

    def __init__(
        self,
        search: BeamSearch,
        validator: HypothesisValidator,
        options: DecodingOptions,
        clean_lines: Callable[[list[str]], list[str]],
        translate_lines: Callable[[list[Clip]], list[Result]],
        pause: float | None,
        history_size: int | None,
    ) -> None:
        if history_size is not None and history_size < 1:
            raise GigrError(f"history_size must be at least 1 sentence, got {history_size}")
        self._search, self._preprocessor, self._validator = search, search.preprocessor, validator
        self._options = replace(options, beam=_BEAM_SIZE, consensus=False, rerank_weight=0.0)
        self._clean_lines, self._translate_lines = clean_lines, translate_lines
        self._segmenter, self._history_size = SentenceSegmenter(pause), history_size
        self._finished_caption = Caption("", ())
        self._signs: list[dict[str, float]] = []  # The signs of the unfinished sentence.
        self._committed_prefix: Candidate | None = None

    def feed(
        self, gloss: str | Mapping[str, float], start: float | None = None, end: float | None = None
    ) -> Caption:
        """Append a sign, and return the updated caption.

        `gloss` is the sign's gloss, or the probability of each of its alternatives. `start` and
        `end` are its times in seconds. With them, a pause ends a sentence.
        """
        sign = self._parse_sign(gloss)
        best_gloss = Clip.from_signs(None, 1, [sign]).glosses
        if len(self._build_clip(self._signs).glosses) + len(best_gloss) >= MAX_CHARACTERS:
            self._finish_sentences(self._segmenter.flush())
        if any(sign):
            self._signs.append(sign)
            self._finish_sentences(self._segmenter.add_sign(TimedSign(start, end, best_gloss)))
            line = self._build_clip(self._signs).glosses
            if line and self._preprocessor.ends_sentence(line):
                self._finish_sentences(self._segmenter.flush())
            elif line:
                self._update_prefix(line)
        prefix_text = self._committed_prefix.text if self._committed_prefix else ""
        caption = self._finished_caption
        return caption._replace(text=f"{caption.text} {prefix_text}".strip())

    def end(self) -> Caption:
        """Finish the current sentence, return the caption, and start a new one."""
        self._finish_sentences(self._segmenter.flush())
        caption, self._finished_caption = self._finished_caption, Caption("", ())
        return caption

    def _parse_sign(self, gloss: str | Mapping[str, float]) -> dict[str, float]:
        """Return the probability of each cleaned alternative of `gloss`."""
        if isinstance(gloss, str):
            return {self._clean_lines([gloss])[0]: 1.0}
        if not isinstance(gloss, Mapping):
            raise TypeError(f"gloss must be a string or a mapping, got {type(gloss).__name__}")
        (sign,) = parse_clip_record("the stream", 1, {"signs": [dict(gloss)]}).signs
        return dict(zip(self._clean_lines(list(sign)), sign.values(), strict=True))

    @staticmethod
    def _build_clip(signs: list[dict[str, float]]) -> Clip:
        clip = Clip.from_signs(None, 1, signs)
        is_certain = all(list(sign.values()) == [1.0] for sign in signs)
        return clip._replace(signs=()) if is_certain else clip

    def _finish_sentences(self, lengths: list[int]) -> None:
        """Translate the first of the pending signs, as sentences of `lengths` signs."""
        for length in lengths:
            (result,) = self._translate_lines([self._build_clip(self._signs[:length])])
            del self._signs[:length]
            _, results, count = self._finished_caption
            results = (*results, result)[-(self._history_size or 0) :]
            text = " ".join(result.text for result in results if result.text)
            self._finished_caption, self._committed_prefix = Caption(text, results, count + 1), None

    def _update_prefix(self, line: str) -> None:
        """Extend the committed prefix, or replace it with that of an unconstrained search."""
        *earlier_sentences, sentence = self._preprocessor.prepare_lines([line])[0]
        if earlier_sentences or not sentence.source:
            return
        prefix = self._committed_prefix.tokens if self._committed_prefix else ()
        sentences = [sentence, sentence._replace(prefix=prefix)] if prefix else [sentence]
        unconstrained, *constrained = (nbest[0] for nbest in self._search(sentences, self._options))
        if constrained and self._should_keep_prefix(sentence, constrained[0], unconstrained):
            self._committed_prefix = self._get_stable_prefix(sentence, constrained[0], len(prefix))
        else:
            self._committed_prefix = self._get_stable_prefix(sentence, unconstrained, 0)

    def _should_keep_prefix(
        self, sentence: Sentence, constrained: Candidate, unconstrained: Candidate
    ) -> bool:
        """Compare violations first, so that a final negation replaces an affirmative prefix."""
        count_violations, options = self._validator.count_violations, self._options
        if constrained.is_copy_fallback or (
            count_violations(sentence, constrained.text)
            > count_violations(sentence, unconstrained.text)
        ):
            return False
        score_gain = options.compute_score(unconstrained) - options.compute_score(constrained)
        return score_gain < _REVISION_MARGIN / compute_length_penalty(
            unconstrained.expected_length, unconstrained.length_penalty
        )

    def _get_stable_prefix(
        self, sentence: Sentence, candidate: Candidate, min_token_count: int
    ) -> Candidate | None:
        """Return the prefix of `candidate` that aligns with the glosses before the last one.

        The remainder is speculative. The prefix has at least `min_token_count` tokens.
        """
        report = self._search.coverage.check_coverage(sentence.sources, candidate.output)
        end, last_gloss_index = 0, len(sentence.glosses) - 1
        for link in report.links:
            if link.is_covering:
                if report.gloss_indices[link.form_index] >= last_gloss_index:
                    break
                end = link.offset + len(link.word)
        decode, tokens = self._search.specs[0].subwords.decode, candidate.tokens
        counts = range(min_token_count, len(tokens))
        token_count = next(
            (count for count in counts if len(decode(tokens[:count])) >= end), len(tokens)
        )
        prefix = tokens[:token_count]
        output = decode(prefix)
        text = self._preprocessor.restore_text(sentence, output)
        return candidate._replace(text=text, output=output, tokens=prefix) if text else None
