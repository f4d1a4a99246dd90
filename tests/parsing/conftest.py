from itertools import pairwise

import numpy as np
import pytest

ARRAY_DTYPES = {
    "sentence_ptr": np.int32,
    "gloss_ptr": np.int32,
    "gloss_type": np.int32,
    "root": np.int32,
    "node_form": np.int32,
    "node_role": np.uint8,
    "edge_ptr": np.int32,
    "edge_src": np.int32,
    "edge_relation": np.uint8,
    "node_rule": np.uint8,
    "node_span": np.int32,
}


@pytest.fixture(scope="session")
def assert_batches_equal():
    """A function that compares two batches array by array, independently of `__eq__`."""

    def compare_batches(actual, expected):
        for name, dtype in ARRAY_DTYPES.items():
            assert getattr(actual, name).dtype == dtype, name
            assert np.array_equal(getattr(actual, name), getattr(expected, name)), name
        assert (actual.glosses, actual.forms) == (expected.glosses, expected.forms)
        assert actual == expected

    return compare_batches


@pytest.fixture(scope="session")
def large_corpus_lines():
    """Enough lines for several threads, with new glosses and irregular whitespace throughout."""
    rng = np.random.default_rng(0)
    templates = [
        "W{}",
        "IX-2P-W{}",
        "A+B+C+D+E+{}",
        "A-LONG-GLOSS-NUMBER-{}",
        "Ö{}++",
        " W{}\u3000",
    ]
    glosses = [templates[rank % 6].format(rank // 6) for rank in rng.zipf(1.3, 150_000) % 20_000]
    boundaries = np.sort(rng.integers(0, len(glosses), 15_000))
    return [" ".join(glosses[start:end]) for start, end in pairwise(boundaries)]
