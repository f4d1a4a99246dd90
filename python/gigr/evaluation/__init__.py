"""Evaluation of models and translation files, and the public API of `gigr.metrics`.

The submodules that load models or corpora are not imported here, so that importing this package
stays fast and does not import torch.
"""

from gigr.mbr import consensus
from gigr.metrics.comparison import Comparison, Result, System, compare
from gigr.metrics.scores import Score, bleu, score
from gigr.metrics.tokenizer import TOKENIZERS, choose_tokenizer

__all__ = [
    "TOKENIZERS",
    "Comparison",
    "Result",
    "Score",
    "System",
    "bleu",
    "choose_tokenizer",
    "compare",
    "consensus",
    "score",
]
