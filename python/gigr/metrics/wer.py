"""The word error rate (WER) of a sign recogniser, from RapidFuzz's edit operations."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from gigr.errors import GigrError
from gigr.serialization.metadata import Score
from gigr.text.cleaning import clean_text

SIGNATURE = "nrefs:1|case:folded|tok:space|norm:nfc|markup:kept|repeats:kept|costs:equal"


@dataclass(frozen=True)
class GlossErrors:
    """The numbers of edits that turn the gold glosses into the recognised glosses."""

    substitutions: int
    deletions: int
    insertions: int
    gold_glosses: int


@dataclass(frozen=True)
class EditStatistics:
    """The sufficient statistics of WER, with the interface of `SentenceStatistics`.

    `rows` has one row per sentence, whose columns are the fields of `GlossErrors`.
    """

    rows: NDArray[np.int64]
    metrics = ("WER",)

    @classmethod
    def from_lines(cls, recognised_lines: Sequence[str], gold_lines: Sequence[str]) -> Self:
        """Return the edit counts of each pair of `recognised_lines` and `gold_lines`."""
        if len(recognised_lines) != len(gold_lines):
            raise GigrError(
                f"cannot score {len(recognised_lines):,} recognised gloss lines against "
                f"{len(gold_lines):,} gold lines: the counts must be equal"
            )
        rows = list(map(_count_edits, recognised_lines, gold_lines, strict=True))
        return cls(np.array(rows, np.int64))

    def compute_values(self, totals: NDArray[np.number]) -> list[float]:
        """Return the WER in percent as a one-element list. `totals` is a column sum of `rows`."""
        *error_counts, gloss_count = totals.tolist()
        return [100 * sum(error_counts) / max(gloss_count, 1)]

    def select_sentences(self, indices: Sequence[int]) -> EditStatistics:
        """Return the statistics of the sentences at `indices`."""
        return EditStatistics(self.rows[list(indices)])

    def compute_scores(self) -> dict[str, Score]:
        """Return the corpus-level WER with its signature, under the key `WER`."""
        (value,) = self.compute_values(self.rows.sum(axis=0))
        return {"WER": Score(value, SIGNATURE)}

    def count_errors(self) -> GlossErrors:
        """Return the edit counts, summed over all sentences."""
        return GlossErrors(*self.rows.sum(axis=0).tolist())


def _count_edits(recognised_line: str, gold_line: str) -> list[int]:
    recognised, gold = (
        clean_text(line).casefold().split() for line in (recognised_line, gold_line)
    )
    edit_counts = Counter(edit.tag for edit in Levenshtein.editops(gold, recognised))
    return [edit_counts["replace"], edit_counts["delete"], edit_counts["insert"], len(gold)]
