"""`gigr.GraphEncoder`, and the example in docs/graph-encoder.md."""

import re
from pathlib import Path

import pytest
import torch

import gigr

DOCUMENTATION_PATH = Path(__file__).parents[2] / "docs" / "graph-encoder.md"


@pytest.fixture
def example_module():
    (code,) = re.findall(r"```python\n(.*?)```", DOCUMENTATION_PATH.read_text("utf-8"), re.DOTALL)
    torch.manual_seed(0)
    exec(code, namespace := {})
    return namespace["embed"]


def test_gloss_vector_is_independent_of_context(example_module):
    vectors, lengths = example_module(["IX-1P-WAKE-UP NOW", "", "NOW IX-2P-WAKE-UP IX-1P-WAKE-UP"])
    assert lengths.tolist() == [2, 0, 3]
    torch.testing.assert_close(vectors[0, :2], vectors[2, [2, 0]])
    assert not torch.allclose(vectors[2, 1], vectors[2, 2])


def test_every_parameter_has_nonzero_gradient(example_module):
    example_module(["IX-1P-WAKE-UP NOW"])[0].square().sum().backward()
    assert all(weight.grad.any() for weight in example_module.parameters())


def test_encoding_gloss_types_matches_encoding_all_glosses():
    batch = gigr.parse_batch(["IX-2P NOW IX-2P", "NOT-NOW"])
    encoder, forms = gigr.GraphEncoder(8, len(batch.relations)), torch.randn(len(batch.forms), 8)
    type_vectors = encoder(forms[torch.tensor(batch.types.node_form)], batch.types)
    gloss_vectors = encoder(forms[torch.tensor(batch.node_form)], batch)
    torch.testing.assert_close(type_vectors[torch.tensor(batch.gloss_type)], gloss_vectors)


@pytest.mark.parametrize(
    ("options", "shape", "message"),
    [
        ({}, (1, 8), r"expected shape \(2, 8\), got \(1, 8\)"),
        ({}, (2, 4), r"expected shape \(2, 8\), got \(2, 4\)"),
        ({"relations": 1}, (2, 8), "has 1 relations, but the scheme generic"),
        ({"rounds": 0}, (2, 8), "rounds must be at least 1"),
        ({"pooling": "max"}, (2, 8), "unknown pooling 'max'"),
        ({"kernel": "cuda"}, (2, 8), "unknown kernel 'cuda'"),
    ],
)
def test_invalid_argument_raises_descriptive_error(options, shape, message):
    batch = gigr.parse_batch(["IX-2P"])
    with pytest.raises(gigr.GigrError, match=message):
        encoder = gigr.GraphEncoder(8, **{"relations": len(batch.relations)} | options)
        encoder(torch.zeros(shape), batch)
