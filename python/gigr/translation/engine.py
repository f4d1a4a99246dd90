"""The inputs of the beam search in `crates/engine`, and the engines that run it."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Literal, NamedTuple, Protocol

from gigr import _native
from gigr.nn.source_batch import SourceBatch
from gigr.parsing.ragged import IntArray
from gigr.serialization.architecture import describe_architecture, make_weight_getter
from gigr.serialization.model_directory import Model
from gigr.serialization.model_spec import ModelSpec

ComputeType = Literal["auto", "int8", "float32"]

type EncoderInput = tuple[SourceBatch, IntArray]
"""One model's collated source sentences, and the length of each in encoder positions."""

interrupt_callback: ContextVar[Callable[[], object]] = ContextVar(
    "interrupt_callback", default=lambda: None
)


@contextmanager
def interrupt_context(check_interrupt: Callable[[], object]) -> Iterator[None]:
    """Make searches in this thread poll `check_interrupt`, and propagate any exception from it."""
    token = interrupt_callback.set(check_interrupt)
    try:
        yield
    finally:
        interrupt_callback.reset(token)


class SearchOptions(NamedTuple):
    """The options of one search. The engine reads the fields by name."""

    start_id: int  # The token that decoding starts from.
    end_id: int
    banned_ids: list[int]  # The tokens that are never generated, sorted.
    beam_size: int
    length_penalty: float  # The exponent of the GNMT length penalty.
    nbest: int = 1
    # Prune a hypothesis that could not win by ending, at no cost, within this many more steps.
    # With None, prune it only if it could not win at any length.
    lookahead_steps: int | None = None
    coverage_weight: float = 0.0
    pruning_margin: float = math.inf  # Prune a hypothesis this far below the best of its step.


def build_search_options(
    spec: ModelSpec,
    beam_size: int,
    length_penalty: float,
    nbest: int = 1,
    lookahead_steps: int | None = None,
    *,
    coverage_weight: float = 0.0,
    pruning_margin: float = math.inf,
) -> SearchOptions:
    """Return `SearchOptions` with the special tokens of `spec`. Other arguments set its fields."""
    return SearchOptions(
        start_id=spec.template.target_prefix[-1],
        end_id=spec.eos_token_id,
        banned_ids=spec.banned_token_ids,
        beam_size=beam_size,
        length_penalty=length_penalty,
        nbest=nbest,
        lookahead_steps=lookahead_steps,
        coverage_weight=coverage_weight,
        pruning_margin=pruning_margin,
    )


class SearchJob(NamedTuple):
    """The search constraints for one sentence. The engine reads the fields by name."""

    max_length: int  # In tokens, including the end token.
    prefix: Sequence[int] = ()  # Forced tokens. If the last is the end token, they are only scored.
    random_draws: list[float] | None = None  # To sample: one number in [0, 1) per step.
    coverage_scorer: _native.CoverageScorer | None = None
    expected_length: int = 0  # The coverage cost is divided by the length penalty of this length.


class Engine(Protocol):
    """Runs the search with an ensemble, which predicts the mean of its models' probabilities."""

    batches_per_call: int  # The maximum number of batches in one call.

    def __call__(
        self,
        sources: Sequence[EncoderInput],
        jobs: list[SearchJob],
        options: SearchOptions,
        batch_size: int,
    ) -> list[list[_native.Hypothesis]]:
        """Return the hypotheses for each of `jobs`, best first, under `options`.

        `sources` has one entry per model. At most `batch_size` sentences are decoded concurrently.
        """
        ...


class NativeEngine:
    """Runs the encoder-decoder `models` on a CPU in `compute_type`, entirely in Rust."""

    batches_per_call = 16  # The engine refills its batch as sentences finish.

    def __init__(self, models: Sequence[Model], compute_type: str) -> None:
        use_int8 = None if compute_type == "auto" else compute_type == "int8"
        self.cpu_models = [
            _native.CpuModel(
                make_weight_getter(model.spec, model.weights),
                describe_architecture(model.spec),
                use_int8,
            )
            for model in models
        ]
        threads = os.environ.get("OMP_NUM_THREADS", "")
        self.threads = int(threads) if threads.isdecimal() else 0  # 0 means one per core.

    def __call__(
        self,
        sources: Sequence[EncoderInput],
        jobs: list[SearchJob],
        options: SearchOptions,
        batch_size: int,
    ) -> list[list[_native.Hypothesis]]:
        members = [
            (model, batch, lengths.tolist())
            for model, (batch, lengths) in zip(self.cpu_models, sources, strict=True)
        ]
        return _native.search_on_cpu(
            members, jobs, options, batch_size, self.threads, interrupt_callback.get()
        )
