"""Batch parsing of gloss lines into CSR arrays."""

import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from typing import TYPE_CHECKING, Any, Protocol, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gigr import _native
from gigr.errors import GigrError
from gigr.parsing.columns import parse_column
from gigr.parsing.graph import GlossGraph, build_graph
from gigr.parsing.scheme import Scheme, SchemeLike, load_scheme

if TYPE_CHECKING:
    import pyarrow as pa


class VocabularyLike(Protocol):
    """The interface of `Vocabulary` that a batch uses. A protocol avoids a circular import."""

    scheme: Scheme
    types: GlossBatch

    def type_ids(self, glosses: Sequence[str]) -> NDArray[np.int32]: ...
    def form_ids(self, forms: Sequence[str]) -> NDArray[np.int32]: ...


class GlossBatch:
    """Parsed sentences, as read-only views of Rust-allocated arrays. `parse_batch` returns one.

    The nine arrays below are computed on construction. The properties are computed lazily.
    """

    sentence_ptr: NDArray[np.int32]
    """Each sentence's range of glosses."""
    gloss_type: NDArray[np.int32]
    """Each gloss's index into `glosses` and `types`."""
    gloss_ptr: NDArray[np.int32]
    """Each gloss's range of nodes."""
    root: NDArray[np.int32]
    """Each gloss's root, as an index into all nodes."""
    node_form: NDArray[np.int32]
    """Each node's index into `forms`."""
    node_role: NDArray[np.uint8]
    """Each node's index into `roles`."""
    edge_ptr: NDArray[np.int32]
    """Each node's range of incoming edges."""
    edge_src: NDArray[np.int32]
    """Each edge's source, as an index into all nodes."""
    edge_relation: NDArray[np.uint8]
    """Each edge's index into `relations`."""

    def __init__(
        self,
        native: _native.Batch,
        scheme: Scheme,
        vocab: VocabularyLike | None = None,
        threads: int = 1,
    ) -> None:
        """Build the graphs of `native`, parsed with `scheme`, on at most `threads` threads.

        If `vocab` is given, glosses and forms get its ids.
        """
        self._native = native
        self.scheme, self.vocab = scheme, vocab
        self.rules, self.roles, self.relations = scheme.rules, scheme.roles, scheme.relations
        self.sentence_ptr = native.sentence_ptr
        self.gloss_type = native.gloss_type
        (
            self.gloss_ptr,
            self.root,
            self.node_form,
            self.node_role,
            self.edge_ptr,
            self.edge_src,
            self.edge_relation,
        ) = map(_make_read_only, native.build_graphs(threads))
        if vocab_ids := self._get_vocab_ids():
            type_ids, form_ids = vocab_ids
            self.gloss_type = _make_read_only(type_ids[self.gloss_type])
            self.node_form = _make_read_only(form_ids[self.node_form])

    @cached_property
    def glosses(self) -> list[str]:
        """The distinct glosses of the input, or those of `vocab` if it is set."""
        return self._native.get_glosses() if self.vocab is None else self.types.glosses

    @cached_property
    def forms(self) -> list[str]:
        """The distinct components of the input, or those of `vocab` if it is set."""
        return self._native.get_forms() if self.vocab is None else self.types.forms

    @cached_property
    def types(self) -> GlossBatch:
        """A batch with one sentence per item of `glosses`, and the same form ids."""
        if self.vocab is not None:
            return self.vocab.types
        return GlossBatch(self._native.build_type_batch(), self.scheme)

    @cached_property
    def node_rule(self) -> NDArray[np.uint8]:
        """Each node's index into `rules`. Rule 0 is the default for a plain word."""
        return _make_read_only(self.scheme._native.compute_node_rules(self._native))

    @cached_property
    def node_span(self) -> NDArray[np.int32]:
        """Each node's `(start, end)` offsets, such that `line[start:end]` is its text."""
        return _make_read_only(self.scheme._native.compute_node_spans(self._native))

    def take(self, indices: ArrayLike) -> GlossBatch:
        """Return the sentences at `indices`, which are integers or a Boolean mask.

        The result equals that of parsing only those sentences.
        """
        rows = np.asarray(indices)
        if rows.dtype == bool and rows.shape == (len(self),):
            rows = np.flatnonzero(rows)
        if rows.ndim != 1 or (rows.size and rows.dtype.kind not in "iu"):
            raise TypeError(
                f"indices must be a list of integers or a Boolean mask of length {len(self)}, "
                f"got dtype {rows.dtype} and shape {rows.shape}"
            )
        if rows.size and not -len(self) <= int(rows.min()) <= int(rows.max()) < len(self):
            raise IndexError(
                f"index out of range for a batch of {len(self)} sentences: "
                f"indices range from {rows.min()} to {rows.max()}"
            )
        rows = (rows.astype(np.intp) % max(len(self), 1)).view(np.uintp)
        return GlossBatch(
            self.scheme._native.take_sentences(self._native, rows), self.scheme, self.vocab
        )

    @staticmethod
    def concat(batches: Iterable[GlossBatch]) -> GlossBatch:
        """Concatenate `batches`. The result equals that of parsing all sentences in one call."""
        batches = list(batches)
        if not batches:
            raise GigrError("batches is empty; expected at least one batch to concatenate")
        scheme, vocab = batches[0].scheme, batches[0].vocab
        if any(batch.scheme != scheme or batch.vocab != vocab for batch in batches):
            raise GigrError(
                "batches can be concatenated only if they share a scheme and a vocabulary; "
                f"expected {scheme!r} and vocab={vocab!r} in every batch"
            )
        native = scheme._native.concat_batches([batch._native for batch in batches])
        return GlossBatch(native, scheme, vocab)

    def to_arrow(self, explain: bool = False) -> pa.Table:
        """Return a table with one row per sentence, whose column `glosses` has lists of graphs.

        `explain` adds each node's rule.
        """
        import pyarrow as pa  # Deferred: parsing does not require pyarrow.

        records = self.scheme._native.to_arrow(self._native, explain, self._get_vocab_ids())
        return pa.Table.from_batches([pa.record_batch(records)])  # `pa.table` would import pandas.

    def _get_vocab_ids(self) -> tuple[NDArray[np.int32], NDArray[np.int32]] | None:
        """Return the `vocab` ids of the input's distinct glosses and forms, or None without one."""
        if (vocab := self.vocab) is None:
            return None
        return vocab.type_ids(self._native.get_glosses()), vocab.form_ids(self._native.get_forms())

    @cached_property
    def _build_graph_cached(self) -> Callable[[str], GlossGraph]:
        """A memoized `build_graph`. Graphs are immutable, so equal glosses share one object."""
        return cache(partial(build_graph, self.scheme))

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.to_arrow().__arrow_c_stream__(requested_schema)

    def __len__(self) -> int:
        return len(self._native)

    @overload
    def __getitem__(self, index: int) -> list[GlossGraph]: ...
    @overload
    def __getitem__(self, index: slice) -> GlossBatch: ...
    def __getitem__(self, index: int | slice) -> list[GlossGraph] | GlossBatch:
        if isinstance(index, slice):
            return self.take(np.arange(*index.indices(len(self))))
        row = operator.index(index)
        if not -len(self) <= row < len(self):
            raise IndexError(f"index {row} out of range for a batch of {len(self)} sentences")
        return list(map(self._build_graph_cached, self._native.get_sentence(row % len(self))))

    def __iter__(self) -> Iterator[list[GlossGraph]]:
        return (self[row] for row in range(len(self)))

    def __add__(self, other: GlossBatch) -> GlossBatch:
        return self.concat([self, other]) if isinstance(other, GlossBatch) else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, GlossBatch):
            return NotImplemented
        return (self.scheme, self.vocab, self._native) == (other.scheme, other.vocab, other._native)

    def __reduce__(self) -> tuple[Any, ...]:
        # The graph arrays are several times larger than this state, and are rebuilt from it.
        native = self._native
        state = native.get_glosses(), native.sentence_ptr, native.gloss_type, native.get_gaps()
        return _restore, (self.scheme, self.vocab, state)

    def __repr__(self) -> str:
        return (
            f"<GlossBatch of {len(self):,} sentences, {len(self.root):,} glosses, "
            f"{len(self.node_form):,} nodes and {len(self.edge_src):,} edges; "
            f"scheme {self.scheme.name}>"
        )


def _make_read_only(array: NDArray[Any]) -> NDArray[Any]:
    """Make `array` read-only, so that it stays consistent with the batch's data in Rust."""
    array.flags.writeable = False
    return array


def _restore(scheme: Scheme, vocab: VocabularyLike | None, state: tuple[Any, ...]) -> GlossBatch:
    """Unpickle a batch from `state`. Stored pickles refer to this function by name."""
    return GlossBatch(scheme._native.restore_batch(*state), scheme, vocab)


def parse_batch(
    lines: Iterable[Any],
    scheme: SchemeLike | None = None,
    threads: int | None = None,
    vocab: VocabularyLike | None = None,
) -> GlossBatch:
    """Parse `lines`, each of which is one sentence, into a `GlossBatch`.

    Parameters
    ----------
    lines
        A list, an iterator, a NumPy or Arrow array, or a pandas or polars column.
        A missing value is an empty sentence.
    scheme
        A built-in scheme's name, the path of a TOML file, or a `Scheme`.
        Defaults to `vocab.scheme`, or to `generic` without `vocab`.
    threads
        The maximum thread count; defaults to one per core. The result does not depend on it.
    vocab
        A `Vocabulary`, for ids that are consistent across batches. Unknown items get id 0.
    """
    if scheme is None:
        scheme = "generic" if vocab is None else vocab.scheme
    scheme = load_scheme(scheme)
    if threads is not None and threads < 1:
        raise GigrError(f"threads must be at least 1, or None for one per core; got {threads}")
    if vocab is not None and vocab.scheme != scheme:
        raise GigrError(
            f"vocab was built with the scheme {vocab.scheme.name}, which differs in name or "
            f"version from scheme={scheme.name}; omit scheme, or pass scheme=vocab.scheme"
        )
    return GlossBatch(parse_column(lines, scheme, threads or 0), scheme, vocab, threads or 0)


def parse(gloss: str, scheme: SchemeLike = "generic") -> GlossGraph:
    """Parse `gloss`, which must be exactly one gloss, with `scheme` and return its graph."""
    if not isinstance(gloss, str):
        raise TypeError(f"parse expects one gloss as a str, got {type(gloss).__name__}")
    batch = parse_batch([gloss], scheme)
    if len(batch.root) != 1:
        raise GigrError(
            f"parse expects one gloss, got {len(batch.root)}; "
            "for a sentence, use parse_batch([line])"
        )
    return build_graph(batch.scheme, batch.glosses[0])
