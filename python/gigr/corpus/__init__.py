"""Loading, splitting and auditing of parallel corpora of gloss lines and texts."""

from gigr.corpus.data import Corpus, Split
from gigr.corpus.loading import load_corpus, load_folds
from gigr.corpus.schemes import choose_scheme
from gigr.readers.options import ReadOptions
from gigr.text.cleaning import clean_glosses

__all__ = [
    "Corpus",
    "ReadOptions",
    "Split",
    "choose_scheme",
    "clean_glosses",
    "load_corpus",
    "load_folds",
]
