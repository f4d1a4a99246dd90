"""ROUGE-L: the mean over sentences of the F1 of their longest common subsequence of tokens.

sacreBLEU tokenizes, as for BLEU, and RapidFuzz finds the subsequence. `rouge-score` gives the same
result on these tokens, but it requires NLTK, and its tokenizer drops non-ASCII letters.
"""

from collections.abc import Sequence

from rapidfuzz.distance import LCSseq
from sacrebleu.metrics import BLEU


def compute_rouge_l(
    hypotheses: Sequence[str], references: Sequence[str], bleu_metric: BLEU
) -> list[float]:
    """Return the ROUGE-L, from 0 to 100, of each pair of `hypotheses` and `references`.

    Both are tokenized, and perhaps lowercased, as by `bleu_metric`.
    """
    apply_case = str.lower if bleu_metric.lowercase else str
    hypothesis_tokens, reference_tokens = (
        (bleu_metric.tokenizer(apply_case(line).rstrip()).split() for line in lines)
        for lines in (hypotheses, references)
    )
    return [
        200 * LCSseq.similarity(hypothesis, reference) / max(len(hypothesis) + len(reference), 1)
        for hypothesis, reference in zip(hypothesis_tokens, reference_tokens, strict=True)
    ]


def format_rouge_signature(bleu_metric: BLEU) -> str:
    """Return the sacreBLEU-style signature of ROUGE-L under the tokenizer of `bleu_metric`."""
    fields = bleu_metric.get_signature().info
    return "nrefs:1|case:{case}|tok:{tok}|beta:1|stem:no|sacrebleu:{version}".format_map(fields)
