"""Stage 3: scores each candidate by the probability of its source under a text-to-gloss model."""

from collections.abc import Sequence
from itertools import batched

from gigr.nn.source_batch import collate_source
from gigr.parsing import parse_batch
from gigr.preprocessing.preprocessor import Preprocessor, Sentence
from gigr.serialization.model_directory import Model
from gigr.text.normalization import tokenize_text
from gigr.translation.candidates import NBestList
from gigr.translation.engine import NativeEngine, SearchJob, build_search_options

_BATCH_SIZE = 128
_SENTENCES_PER_CALL = 512  # Bounds the memory for the source vectors of their candidates.
_UNDERFLOW_LOG_PROBABILITY = -1e4


class ReverseModel:
    """Runs the text-to-gloss `model` on a CPU in `compute_type`, for noisy-channel reranking."""

    def __init__(self, model: Model, compute_type: str) -> None:
        self.spec, self.engine = model.spec, NativeEngine([model], compute_type)
        self.preprocessor = Preprocessor.from_spec(model.spec, model.lexicon)

    def rescore_candidates(
        self, sentences: Sequence[Sentence], nbest_lists: Sequence[NBestList]
    ) -> list[NBestList]:
        """Return the `nbest_lists` of `sentences`, with each `reverse_log_probability` set."""
        rescored = list(nbest_lists)
        decoded_indices = [
            index for index, nbest in enumerate(nbest_lists) if not nbest[0].is_copy_fallback
        ]
        for indices in batched(decoded_indices, _SENTENCES_PER_CALL, strict=False):
            lines = [sentences[index].source for index in indices]
            outputs = [[candidate.output for candidate in nbest_lists[index]] for index in indices]
            scores = iter(self.score_sources(lines, outputs))
            for index in indices:
                rescored[index] = [
                    candidate._replace(reverse_log_probability=next(scores))
                    for candidate in nbest_lists[index]
                ]
        return rescored

    def score_sources(self, lines: Sequence[str], outputs: Sequence[Sequence[str]]) -> list[float]:
        """Return log p(`lines[i]` | text) for each text in `outputs[i]`, as one flat list."""
        spec, preprocessor, jobs = self.spec, self.preprocessor, []
        for line, line_outputs in zip(lines, outputs, strict=True):
            encoded = spec.subwords.encode([preprocessor.format_target(line)]).values.tolist()
            tokens = [token for token in encoded if token not in spec.banned_token_ids]
            tokens.append(spec.eos_token_id)
            jobs += [SearchJob(max_length=len(tokens), prefix=tokens)] * len(line_outputs)
        texts = [tokenize_text(text) for line_outputs in outputs for text in line_outputs]
        source = collate_source(spec, parse_batch(texts, spec.scheme, threads=1))
        options = build_search_options(spec, beam_size=1, length_penalty=0.0)
        return [
            hypotheses[0].log_probability if hypotheses else _UNDERFLOW_LOG_PROBABILITY
            for hypotheses in self.engine([source], jobs, options, _BATCH_SIZE)
        ]
