"""Parse sign-language glosses into graphs, and translate them into text."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from gigr.errors import GigrError, require_extra
from gigr.parsing import GlossBatch, GlossGraph, Scheme, Vocabulary, load_scheme, parse, parse_batch

if TYPE_CHECKING:
    from gigr.nn.graph_encoder import GraphEncoder
    from gigr.training.fit import fit
    from gigr.translation.translator import Translator, load

__all__ = [
    "GigrError",
    "GlossBatch",
    "GlossGraph",
    "GraphEncoder",
    "Scheme",
    "Translator",
    "Vocabulary",
    "fit",
    "load",
    "load_scheme",
    "parse",
    "parse_batch",
]

# Maps a name to its module. Parsing needs only NumPy, so these are imported on first access.
_LAZY_IMPORTS = {
    "GraphEncoder": "gigr.nn.graph_encoder",
    "fit": "gigr.training.fit",
    "load": "gigr.translation.translator",
    "Translator": "gigr.translation.translator",
}


def __getattr__(name: str) -> Any:
    if name not in _LAZY_IMPORTS:
        raise AttributeError(f"module 'gigr' has no attribute {name!r}")
    with require_extra(f"gigr.{name}"):
        return getattr(import_module(_LAZY_IMPORTS[name]), name)
