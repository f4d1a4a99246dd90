"""Classifies the spans of a gloss as words, names, numbers, negations, markers or punctuation."""

import re
from collections.abc import Iterator
from itertools import accumulate, groupby
from typing import Literal, NamedTuple, Self

from gigr.parsing import Scheme
from gigr.parsing.graph import GlossGraph, build_graph
from gigr.text.normalization import is_punctuation

_NUMBER_PATTERN = r"[-+$£€]?\d+(?:[-.,:/ ]\d+)*%?"
_NUMBER = re.compile(_NUMBER_PATTERN)
# A number at the start or end of a gloss. The digits of 1-GIVE-2 are person markers.
_LEADING_NUMBER = re.compile(rf"(?![123]-.+-[123]$)({_NUMBER_PATTERN})[-+](?=[^\W\d])")
_TRAILING_NUMBER = re.compile(r"(?![123]-)[^\W\d]+(?:[-+][^\W\d]+)*[-+](\d+(?:[.,:/]\d+)*%?)")
_FINGERSPELLING = re.compile(r"[^\W\d_](?:[-+ ][^\W\d_]){2,}")

type SpanKind = Literal["name", "number", "code", "word", "negation", "marker", "punctuation"]


class GlossSpan(NamedTuple):
    """The span `gloss[start:end]`. A name's span includes its marker and all its letters."""

    kind: SpanKind
    word: str
    start: int
    end: int
    surface: str = ""  # The text of the whole span.

    @classmethod
    def from_gloss(cls, kind: SpanKind, gloss: str) -> Self:
        """Return a span of `kind` that covers all of `gloss`."""
        return cls(kind, gloss, 0, len(gloss), gloss)


def classify_spans(scheme: Scheme, gloss: str) -> list[GlossSpan]:
    """Parse `gloss` with `scheme`, and return its spans from left to right."""
    if _NUMBER.fullmatch(gloss):
        return [GlossSpan.from_gloss("number", gloss)]
    if _FINGERSPELLING.fullmatch(gloss):  # The parser could take the first letter for a marker.
        return [GlossSpan.from_gloss("name", gloss)._replace(word=gloss[::2])]
    if leading := _LEADING_NUMBER.match(gloss):
        remaining_spans = _build_spans(build_graph(scheme, gloss[leading.end() :]), leading.end())
        return [GlossSpan.from_gloss("number", leading[1]), *remaining_spans]
    spans = _build_spans(build_graph(scheme, gloss))
    if trailing := _TRAILING_NUMBER.fullmatch(gloss):
        preceding = [span for span in spans if span.end < trailing.start(1)]
        if preceding and preceding[-1].kind != "marker":  # IX-1 and CL-3 contain no number.
            return [*preceding, GlossSpan("number", trailing[1], *trailing.span(1), trailing[1])]
    return spans


def is_negation(scheme: Scheme, word: str) -> bool:
    """Return whether `word` contains a negation under `scheme`."""
    return any(span.kind == "negation" for span in classify_spans(scheme, word))


def _build_spans(graph: GlossGraph, offset: int = 0) -> list[GlossSpan]:
    """Return the spans of `graph`, shifted by `offset`, with the nodes of each name merged."""
    spans: list[GlossSpan] = []
    all_nodes, gloss = list(_classify_nodes(graph)), graph.gloss
    # Each name marker, which has an empty `word`, starts a new name.
    name_indices = accumulate(not node.word for node in all_nodes)
    for (kind, _), group in groupby(
        zip(all_nodes, name_indices, strict=True), lambda pair: (pair[0].kind, pair[1])
    ):
        nodes = [node for node, _ in group]
        words = [node.word for node in nodes if node.word]
        is_spelled = len(words) > 1 and all(len(word) == 1 and word.isalpha() for word in words)
        start, end = nodes[0].start, nodes[-1].end
        if is_spelled and kind in ("name", "word"):
            spans.append(GlossSpan("name", "".join(words), start, end))
        elif kind == "name" and words:
            word_start = next(node.start for node in nodes if node.word)
            spans.append(GlossSpan(kind, re.sub("[+_]", " ", gloss[word_start:end]), start, end))
        else:
            spans += [node for node in nodes if node.word]
    return [
        GlossSpan(*span[:2], span.start + offset, span.end + offset, gloss[span.start : span.end])
        for span in spans
    ]


def _classify_nodes(graph: GlossGraph) -> Iterator[GlossSpan]:
    """Yield a span for each node of `graph`.

    The words after a marker of the rule `spelled` are a name, up to the next person marker.
    """
    end, marker_index = 0, -1
    for index, (text, role, rule) in enumerate(graph.nodes):
        start = graph.gloss.index(text, end)
        end = start + len(text)
        kind: SpanKind = "word" if role == "lexical" or index == graph.root else "marker"
        # The marker may repeat, as in fs-JOHN+fs-SMITH.
        repeats_marker = marker_index >= 0 and text == graph.nodes[marker_index].text
        if (rule == "spelled" or repeats_marker) and index != graph.root:
            kind, text, marker_index = "name", "", index
        elif marker_index == index - 1 >= 0 and role in ("lexical", "negation"):
            kind = "name"
        elif role == "negation":
            kind = "negation"
        elif is_punctuation(text):
            kind = "punctuation"
        elif kind == "word" and marker_index >= 0:
            kind = "name"
        elif role == "agreement":
            marker_index = -1
        yield GlossSpan(kind, text, start, end)
