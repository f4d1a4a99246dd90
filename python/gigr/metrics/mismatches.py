"""Detection of formatting and ordering mismatches between hypotheses and references."""

from collections.abc import Iterator, Sequence

from gigr.metrics.neighbours import NeighbourIndex
from gigr.metrics.scores import bleu

_MAX_SAMPLE_SIZE = 200


def find_mismatches(
    hypotheses: Sequence[str], references: Sequence[str], tokenize: str, final_period: bool
) -> Iterator[str]:
    """Yield a warning message for each mismatch between `hypotheses` and `references`.

    `tokenize` names the BLEU tokenizer. `final_period` disables the check of final periods.
    """
    hypothesis_fraction, reference_fraction = (
        sum(line.endswith((".", "。")) for line in lines) / len(lines)
        for lines in (hypotheses, references)
    )
    if abs(hypothesis_fraction - reference_fraction) > 0.5 and not final_period:
        yield (
            f"{hypothesis_fraction:.0%} of its lines end with a period, but "
            f"{reference_fraction:.0%} of the references do, which lowers the scores. "
            "--final-period adds one wherever it is missing."
        )
    # A deleted or inserted line shifts only the later lines, so the second half is also tested.
    index_ranges = (range(len(references)), range(len(references) // 2, len(references)))
    if len(references) >= 10 and any(
        _is_misaligned(hypotheses, references, indices, tokenize) for indices in index_ranges
    ):
        yield "the translations appear to be in a different order than the references."


def _is_misaligned(
    hypotheses: Sequence[str], references: Sequence[str], indices: range, tokenize: str
) -> bool:
    """Return whether the hypotheses at `indices` are paired with the wrong references.

    That is the case if their nearest references are mostly distinct and give a much higher BLEU.
    """
    indices = indices[:: len(indices) // _MAX_SAMPLE_SIZE + 1]
    sample = [hypotheses[index] for index in indices]
    segment_text = " ".join if tokenize in ("zh", "char") else str
    neighbours = NeighbourIndex([*map(segment_text, references)], [*map(segment_text, sample)])
    nearest = [
        references[index] for index in neighbours.find_nearest(range(len(sample)), 2, idf=True)
    ]
    paired_bleu = bleu(sample, [references[index] for index in indices], tokenize)
    return (
        len(set(nearest)) > len(sample) / 2
        and bleu(sample, nearest, tokenize) > 4 * paired_bleu + 10
    )
