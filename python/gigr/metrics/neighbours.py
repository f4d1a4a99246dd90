"""Nearest-neighbour search over lines, by the cosine similarity of their n-gram sets."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from gigr.parsing.ragged import get_row_pointers

MAX_NGRAM_ORDER = 3

type IndexArray = NDArray[np.int64]


class NeighbourIndex:
    """An inverted index of `documents`, to be searched with `queries`. Memory is linear in both."""

    def __init__(self, documents: Sequence[str], queries: Sequence[str]):
        self._document_count, lines = len(documents), [*documents, *queries]
        self._postings_by_order = [
            _Postings(ngram_ids, line_indices, len(documents), len(lines))
            for ngram_ids, line_indices in _extract_ngrams(lines)
        ]

    def find_nearest(self, query_indices: range, max_order: int, idf: bool) -> list[int]:
        """Return the index of the most similar document for each of `query_indices`.

        N-grams up to `max_order` are compared. With `idf`, they are weighted by inverse document
        frequency. Ties go to the lowest index.
        """
        weighted_postings = [
            (postings, postings.compute_weights(idf))
            for postings in self._postings_by_order[:max_order]
        ]
        squared_norms = sum(
            postings.compute_squared_norms(weights) for postings, weights in weighted_postings
        )
        inverse_norms = (1 / np.sqrt(np.maximum(squared_norms, 1e-9))).astype(np.float32)
        nearest_indices = []
        for query_index in query_indices:
            dot_products = np.zeros(self._document_count, dtype=np.float32)
            for postings, weights in weighted_postings:
                postings.add_dot_products(dot_products, query_index, weights)
            nearest_indices.append(int(np.argmax(dot_products * inverse_norms)))
        return nearest_indices


class _Postings:
    """For one n-gram order: the documents that contain each n-gram, and each query's n-grams."""

    def __init__(
        self, ngram_ids: IndexArray, line_indices: IndexArray, document_count: int, line_count: int
    ):
        vocabulary_size = int(ngram_ids.max(initial=0)) + 1
        # Deduplicate, and sort by (n-gram, line).
        ngram_ids, line_indices = np.divmod(
            np.unique(ngram_ids * line_count + line_indices), line_count
        )
        in_document = line_indices < document_count
        self._document_count = document_count
        self._document_indices = line_indices[in_document]
        self._document_frequency = np.bincount(ngram_ids[in_document], minlength=vocabulary_size)
        self._row_pointers = get_row_pointers(self._document_frequency)

        query_order = np.argsort(line_indices[~in_document], kind="stable")
        query_offsets = np.searchsorted(
            line_indices[~in_document][query_order], np.arange(document_count, line_count + 1)
        )
        query_ngrams = ngram_ids[~in_document][query_order]
        self._query_ngrams = [query_ngrams[start:end] for start, end in pairwise(query_offsets)]

        # The few frequent n-grams dominate the run time, and adding a dense mask is faster.
        self._dense_masks = {}
        for ngram_id in np.flatnonzero(self._document_frequency > document_count // 32).tolist():
            self._dense_masks[ngram_id] = np.zeros(document_count, dtype=bool)
            self._dense_masks[ngram_id][self._get_documents(ngram_id)] = True

    def compute_weights(self, idf: bool) -> NDArray[np.float32]:
        """Return each n-gram's term in a dot product: its squared IDF if `idf`, otherwise 1."""
        idf_values = 1 + np.log((1 + self._document_count) / (1 + self._document_frequency))
        return (idf_values if idf else np.ones_like(idf_values)).astype(np.float32) ** 2

    def compute_squared_norms(self, weights: NDArray[np.float32]) -> NDArray[np.number]:
        """Return each document's squared norm under the n-gram `weights`."""
        return np.bincount(
            self._document_indices,
            np.repeat(weights, self._document_frequency),
            self._document_count,
        )

    def add_dot_products(
        self, dot_products: NDArray[np.float32], query_index: int, weights: NDArray[np.float32]
    ) -> None:
        """Add to `dot_products` the `weights` of the n-grams shared with query `query_index`."""
        for ngram_id in self._query_ngrams[query_index].tolist():
            if ngram_id in self._dense_masks:
                dot_products += self._dense_masks[ngram_id] * weights[ngram_id]
            else:
                dot_products[self._get_documents(ngram_id)] += weights[ngram_id]

    def _get_documents(self, ngram_id: int) -> IndexArray:
        start, end = self._row_pointers[ngram_id], self._row_pointers[ngram_id + 1]
        return self._document_indices[start:end]


def _extract_ngrams(lines: Sequence[str]) -> Iterator[tuple[IndexArray, IndexArray]]:
    """Yield, for each order, the id and the line index of every n-gram occurrence in `lines`."""
    vocabulary: dict[str, int] = {}
    words = (word for line in lines for word in line.casefold().split())
    word_ids = np.fromiter(
        (vocabulary.setdefault(word, len(vocabulary)) for word in words), np.int64
    )
    line_indices = np.repeat(np.arange(len(lines)), [len(line.split()) for line in lines])
    ngram_ids = word_ids
    yield ngram_ids, line_indices
    for offset in range(1, MAX_NGRAM_ORDER):
        keys = ngram_ids[:-1] * len(vocabulary) + word_ids[offset:]
        ngram_ids = np.unique(keys, return_inverse=True)[1]
        within_line = line_indices[:-offset] == line_indices[offset:]
        yield ngram_ids[within_line], line_indices[offset:][within_line]
