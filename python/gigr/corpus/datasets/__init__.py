"""The named corpora."""

from gigr.corpus.datasets.catalogue import BUNDLED_CORPUS, CORPORA, get_base_corpus_name

__all__ = ["BUNDLED_CORPUS", "CORPORA", "get_base_corpus_name"]
