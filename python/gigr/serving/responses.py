"""The fields of a `/translate` response for one text, built from the results of its lines."""

import html
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from gigr.translation.results import Result


def escape_html(result: Result) -> Result:
    """Return `result` with its translations as HTML, and its alignment's offsets into that HTML."""
    escape = partial(html.escape, quote=False)
    nbest = [translation._replace(text=escape(translation.text)) for translation in result.nbest]
    alignment = [
        link._replace(
            word=escape(link.word),
            start=len(escape(result.text[: link.start])),
            end=len(escape(result.text[: link.end])),
        )
        for link in result.alignment
    ]
    return result._replace(nbest=nbest, alignment=alignment)


def join_translations(results: Sequence[Result]) -> str:
    """Return the best translations of `results`, one per line."""
    return "\n".join(result.text for result in results)


def collect_warnings(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Return the warnings of all `results`, each with its line number."""
    return [
        warning._asdict() | {"line": line_number}
        for line_number, result in enumerate(results, 1)
        for warning in result.warnings
    ]


def combine_confidences(results: Sequence[Result]) -> float:
    """Return the product of the confidences of `results`."""
    return math.prod(result.confidence for result in results)


def merge_alignments(results: Sequence[Result]) -> list[dict[str, Any]]:
    """Return the alignment links of all `results`, with offsets into the joined translation."""
    links, offset = [], 0
    for line_number, result in enumerate(results, 1):
        for link in result.alignment:
            shifted_link = link._replace(start=offset + link.start, end=offset + link.end)
            links.append(shifted_link._asdict() | {"line": line_number})
        offset += len(result.text) + 1
    return links


def join_glosses(results: Sequence[Result]) -> str:
    """Return the source glosses of `results`, one line per result."""
    return "\n".join(result.glosses for result in results)


def join_alternatives(results: Sequence[Result]) -> list[str]:
    """Return one text per n-best rank of `results`. A line without that rank uses its best."""
    return [
        "\n".join(
            result.nbest[rank].text if rank < len(result.nbest) else result.text
            for result in results
        )
        for rank in range(1, max(len(result.nbest) for result in results))
    ]
