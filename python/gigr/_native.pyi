"""Type stubs for the Rust extension, which is built from `crates/extension`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

type _Bytes = NDArray[np.uint8]
type _Floats = NDArray[np.float32]
type _Int32s = NDArray[np.int32]
type _Int64s = NDArray[np.int64]

# Parser (crates/gloss_fst). A `max_threads` of 0 means one thread per core.

BUILT_IN_SCHEMES: list[tuple[str, str]]
"""The name and TOML text of each built-in scheme."""

@final
class Scheme:
    """A scheme compiled from the text `toml`. A `batch` argument must come from this scheme."""

    def __new__(cls, toml: str) -> Scheme: ...
    @property
    def name(self) -> str:
        """The scheme's name."""

    @property
    def rules(self) -> list[str]:
        """The rule names, indexed by rule id."""

    @property
    def roles(self) -> list[str]:
        """The role names, indexed by role id."""

    @property
    def relations(self) -> list[str]:
        """The relation names, indexed by relation id."""

    def to_toml(self) -> str:
        """Return the scheme as TOML, with `extends` resolved."""

    def without(self, rules: list[str], relations: list[str]) -> Scheme:
        """Return a copy with `rules` and `relations` disabled. All ids are unchanged."""

    def parse_gloss(self, gloss: str) -> tuple[list[list[str]], int, list[tuple[int, int, str]]]:
        """Return nodes (text, role, rule), root and edges (source, target, relation) of `gloss`."""

    def parse_lines(
        self, lines: Iterable[Any], check_missing: Callable[[int, object], None], max_threads: int
    ) -> Batch:
        """Parse `lines`. A non-string item is empty, unless `check_missing(index, item)` raises."""

    def parse_arrow(self, column: object, max_threads: int) -> Batch:
        """Parse the Arrow string array `column` without copying it."""

    def parse_blocks(self, blocks: Iterator[str], byte_count: int, max_threads: int) -> Batch:
        """Parse `blocks` of complete lines, whose total size is about `byte_count`."""

    def restore_batch(
        self,
        glosses: list[str],
        sentence_ptr: _Int32s,
        gloss_type: _Int32s,
        gaps: list[tuple[int, int]],
    ) -> Batch:
        """Rebuild a batch from its pickled `glosses`, `sentence_ptr`, `gloss_type` and `gaps`."""

    def to_json_lines(self, batch: Batch, explain: bool) -> _Bytes:
        """Return `batch` as UTF-8 JSON Lines. `explain` adds each node's rule."""

    def to_arrow(self, batch: Batch, explain: bool, ids: tuple[_Int32s, _Int32s] | None) -> object:
        """Return `batch` as a record batch. `explain` adds rules; `ids` adds type and form ids."""

    def compute_node_spans(self, batch: Batch) -> _Int32s:
        """Return the `[start, end]` character offsets of each node of `batch` in its line."""

    def compute_node_rules(self, batch: Batch) -> _Bytes:
        """Return the rule id of each node of `batch`."""

    def take_sentences(self, batch: Batch, indices: NDArray[np.uintp]) -> Batch:
        """Return a new batch of the sentences of `batch` at `indices`."""

    def concat_batches(self, batches: list[Batch]) -> Batch:
        """Return one batch of the sentences of all `batches`."""

@final
class Batch:
    """Parsed sentences. `GlossBatch` documents the arrays."""

    def __len__(self) -> int: ...
    @property
    def sentence_ptr(self) -> _Int32s:
        """The CSR offsets of each sentence's range in `gloss_type`."""

    @property
    def gloss_type(self) -> _Int32s:
        """The type id of each gloss token."""

    def get_glosses(self) -> list[str]:
        """Return the distinct glosses, indexed by type id."""

    def get_forms(self) -> list[str]:
        """Return the distinct components, indexed by form id."""

    def get_sentence(self, index: int) -> list[str]:
        """Return the glosses of the sentence at `index`."""

    def get_gaps(self) -> list[tuple[int, int]]:
        """Return (gloss index, character count) for each irregular run of whitespace."""

    def build_type_batch(self) -> Batch:
        """Return a batch with one sentence per distinct gloss, and the same ids."""

    def build_graphs(self, max_threads: int) -> tuple[NDArray[Any], ...]:
        """Return gloss_ptr, root, node_form, node_role, edge_ptr, edge_src and edge_relation."""

# Coverage (crates/engine/src/coverage). An `offset` counts characters of the text.

NEGATION_FORM: str
"""The form that represents every negation."""

@final
class CoverageTable:
    """A model's coverage statistics, parsed from `json`. `token_strings` is indexed by token id."""

    def __new__(cls, json: str, token_strings: list[str]) -> CoverageTable: ...
    def build_scorer(
        self, forms: list[str], copied_indices: list[int], optional_indices: list[int]
    ) -> CoverageScorer:
        """Return the scorer for a sentence's `forms`.

        `copied_indices` marks names and numbers, and `optional_indices` what may be omitted.
        """

@final
class CoverageScorer:
    """Scores the coverage of one sentence's forms."""

    def build_report(self, text: str) -> CoverageReport:
        """Align the words of `text` with the forms, and return the links and violations."""

class CoverageReport(NamedTuple):
    """The coverage of a complete text."""

    links: list[WordLink]
    omissions: list[Omission]
    additions: list[Addition]
    reordering_cost: float

class WordLink(NamedTuple):
    """A word that expresses a form. `is_covering` is false if an earlier word covered the form."""

    offset: int
    word: str
    form_index: int
    is_covering: bool

class Omission(NamedTuple):
    """An uncovered form, which the corpus expresses with `probability`."""

    form_index: int
    probability: float

class Addition(NamedTuple):
    """A word that covers no form, although in the corpus it covers one with `probability`."""

    offset: int
    word: str
    probability: float
    is_repeated: bool

def split_words(text: str, has_word_spaces: bool) -> list[tuple[int, str]]:
    """Return (offset, word) for each word of `text`; each letter, without `has_word_spaces`."""

def compute_violation_cost(probability: float) -> float:
    """Return the coverage cost of violating a rule that the corpus follows with `probability`."""

# Fused CPU training operations (crates/engine/src/training).

type _AttentionShape = tuple[list[tuple[int, int, int, int]], int, int, bool]
"""Spans (query start, query count, key start, key count), hidden size, head count, is causal."""

@final
class FusedOps:
    """Operations on flat arrays. Activations are raw bytes: bfloat16 or float32."""

    def __new__(cls, is_bfloat16: bool, max_threads: int) -> FusedOps: ...
    def layer_norm_forward(
        self, input: _Floats, weight: _Floats, bias: _Floats, output: _Bytes
    ) -> None:
        """Write the layer normalization of `input`, with `weight` and `bias`, to `output`."""

    def layer_norm_backward(
        self, input: _Floats, weight: _Floats, grad_output: _Bytes, grad_input: _Floats
    ) -> _Floats:
        """Write `grad_input`, and return the gradients of `weight` and the bias, concatenated."""

    def dropout_add_forward(
        self, residual: _Floats, update: _Bytes, output: _Floats, rate: float, seed: int
    ) -> None:
        """Write `residual + dropout(update)` to `output`. `rate` and `seed` define the mask."""

    def dropout_backward(
        self, grad_output: _Floats, grad_update: _Bytes, rate: float, seed: int
    ) -> None:
        """Write `grad_update` from `grad_output`, given the forward pass's `rate` and `seed`."""

    def attention_forward(
        self, queries: _Bytes, keys_values: _Bytes, shape: _AttentionShape, output: _Bytes
    ) -> None:
        """Write the attention of `queries` over `keys_values`, within `shape`, to `output`."""

    def attention_backward(
        self, queries: _Bytes, keys_values: _Bytes, shape: _AttentionShape, *gradients: _Bytes
    ) -> None:
        """`gradients` is grad_output, which is read, then grad_queries and grad_keys_values."""

    def compute_loss(
        self, logits: list[_Bytes], labels: _Int64s, label_smoothing: float, r_drop: float
    ) -> float:
        """Return the loss for `labels`, and overwrite each pass's `logits` with its gradient."""

# Beam search (crates/engine/src/beam.rs documents the fields).

@type_check_only
class _SearchOptions(Protocol):
    @property
    def start_id(self) -> int:
        """The id of the token that decoding starts from."""

    @property
    def end_id(self) -> int:
        """The id of the token that ends a hypothesis."""

    @property
    def banned_ids(self) -> Sequence[int]:
        """The sorted ids of the tokens that are never generated."""

    @property
    def beam_size(self) -> int:
        """The maximum number of active hypotheses per sentence."""

    @property
    def length_penalty(self) -> float:
        """The exponent of the GNMT length penalty."""

    @property
    def nbest(self) -> int:
        """The maximum number of hypotheses to return per sentence."""

    @property
    def lookahead_steps(self) -> int | None:
        """The step count of the pruning bound, or None for no limit."""

    @property
    def coverage_weight(self) -> float:
        """The weight of the coverage cost in a hypothesis's score."""

    @property
    def pruning_margin(self) -> float:
        """The score difference from a step's best hypothesis beyond which one is pruned."""

@type_check_only
class _SearchJob(Protocol):
    @property
    def max_length(self) -> int:
        """The maximum length in tokens, including the end token."""

    @property
    def prefix(self) -> Sequence[int]:
        """The ids of the forced initial tokens."""

    @property
    def random_draws(self) -> Sequence[float] | None:
        """For sampling, one number in [0, 1) per step. None selects beam search."""

    @property
    def coverage_scorer(self) -> CoverageScorer | None:
        """The scorer of the sentence's coverage, or None to disable coverage."""

    @property
    def expected_length(self) -> int:
        """The token count whose length penalty normalizes the coverage cost."""

class Hypothesis(NamedTuple):
    """A finished hypothesis."""

    tokens: list[int]  # Without the end token.
    token_log_probabilities: list[float]  # Of each token, and then of the end token.
    log_probability: float  # The sum of `token_log_probabilities`.
    coverage_cost: float  # Unweighted: omissions, additions, repetitions and reordering.

@final
class CpuModel:
    """A model for the CPU engine. `get_weight(name)` returns a weight, or None if it is absent.

    `use_int8=None` selects int8 if the CPU has a fast int8 kernel.
    """

    def __new__(
        cls,
        get_weight: Callable[[str], np.ndarray | None],
        architecture: Any,
        use_int8: bool | None,
    ) -> CpuModel: ...

def compute_length_penalty(length: int, exponent: float) -> float:
    """Return GNMT's length penalty with `exponent`, for `length` tokens including the end token."""

def compute_score(
    log_probability: float,
    length: int,
    weighted_coverage_cost: float,
    expected_length: int,
    exponent: float,
) -> float:
    """Return the score that ranks finished hypotheses, with length penalty `exponent`.

    `log_probability` is normalized for `length` tokens including the end token, and
    `weighted_coverage_cost` for `expected_length`.
    """

def search_with_callback(
    decode_step: Callable[[_Int64s, _Int64s, _Int64s, _Int64s], _Floats],
    jobs: Sequence[_SearchJob],
    options: _SearchOptions,
) -> list[list[Hypothesis]]:
    """Search all `jobs` as one batch under `options`, and return each job's n-best list.

    `decode_step(slots, parent_slots, last_tokens, forced_tokens)` returns a row per slot: the
    log-probabilities of the candidate tokens, and then their ids. -1 means no forced token.
    """

def search_on_cpu(
    members: Sequence[tuple[CpuModel, Any, list[int]]],
    jobs: Sequence[_SearchJob],
    options: _SearchOptions,
    batch_size: int,
    max_threads: int,
    check_interrupt: Callable[[], object],
) -> list[list[Hypothesis]]:
    """Search `jobs` under `options`, `batch_size` at a time, and return each job's n-best list.

    Each of the ensemble's `members` is (model, source batch, source lengths). `check_interrupt` is
    polled, and an exception from it aborts the search.
    """

def count_shared_ngrams(
    texts: list[list[str]], max_character_order: int, max_word_order: int
) -> NDArray[np.uint32]:
    """Return clipped n-gram matches between all pairs of `texts`, as flat `[order, text, text]`.

    Character orders up to `max_character_order` precede word orders up to `max_word_order`.
    """
