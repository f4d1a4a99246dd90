"""The result of translating one line."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from gigr.adequacy.alignment import Link
from gigr.adequacy.warnings import GlossWarning


class Translation(NamedTuple):
    """One entry of an n-best list."""

    text: str
    score: float  # The length-normalized log-probability, plus the weighted other terms.


class Result(NamedTuple):
    """The n-best translations of a line. The other fields describe the first of them."""

    nbest: list[Translation]
    warnings: list[GlossWarning]
    confidence: float = 1.0  # The estimated probability of no omission and no addition.
    alignment: Sequence[Link] = ()
    is_copy_fallback: bool = False  # Whether any sentence was copied for lack of a hypothesis.
    glosses: str = ""  # The translated line; for a recogniser's alternatives, the selected one.

    @property
    def text(self) -> str:
        """The best translation, or an empty string for a blank line."""
        return self.nbest[0].text if self.nbest else ""


def merge_results(results: Sequence[Result], line_warnings: Sequence[GlossWarning] = ()) -> Result:
    """Merge the `results` of consecutive parts of a line.

    The nth translation joins the nth of each part, or its best if it has fewer. `line_warnings`
    follow the warnings of the parts.
    """
    if len(results) == 1 and not line_warnings:
        return results[0]
    nbest = []
    for rank in range(max((len(result.nbest) for result in results), default=0)):
        translations = [result.nbest[rank if rank < len(result.nbest) else 0] for result in results]
        texts, scores = zip(*translations, strict=True)
        nbest.append(Translation(" ".join(filter(None, texts)), sum(scores)))
    warnings = dict.fromkeys(warning for result in results for warning in result.warnings)
    alignment, offset = [], 0
    for result in results:
        alignment += [
            link._replace(start=link.start + offset, end=link.end + offset)
            for link in result.alignment
        ]
        offset += len(result.text) + bool(result.text)
    return Result(
        nbest,
        [*warnings, *line_warnings],
        math.prod((result.confidence for result in results), start=1.0),
        alignment,
        any(result.is_copy_fallback for result in results),
    )
