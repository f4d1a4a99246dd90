"""Parses glosses into graphs. NumPy is this package's only required dependency."""

from gigr.parsing.batch import GlossBatch, parse, parse_batch
from gigr.parsing.graph import GlossGraph
from gigr.parsing.scheme import SCHEMES, Scheme, load_scheme
from gigr.parsing.vocabulary import Vocabulary

__all__ = [
    "SCHEMES",
    "GlossBatch",
    "GlossGraph",
    "Scheme",
    "Vocabulary",
    "load_scheme",
    "parse",
    "parse_batch",
]
