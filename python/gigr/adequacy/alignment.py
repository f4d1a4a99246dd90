"""Aligns the words of a translation with the input glosses."""

from typing import NamedTuple

from gigr import _native
from gigr.adequacy.candidate import Candidate
from gigr.adequacy.coverage import CoverageReport
from gigr.preprocessing.preprocessor import Preprocessor, Sentence


class Link(NamedTuple):
    """A word of the translation, `text[start:end]`, and a gloss that it expresses."""

    word: str
    start: int
    end: int
    gloss: str
    position: int  # The index of the gloss in its line.


def build_alignment(
    preprocessor: Preprocessor, sentence: Sentence, candidate: Candidate, report: CoverageReport
) -> list[Link]:
    """Return the links between `candidate.text` and the glosses of `sentence`.

    The offsets in `report` refer to `candidate.output`, whose placeholders `preprocessor` replaced.
    """
    text = candidate.text
    offsets = _map_offsets(preprocessor, sentence, candidate) if text != candidate.output else None
    links: dict[tuple[int, int], Link] = {}
    for start, word, form_index, _ in report.links:
        end, gloss_index = start + len(word), report.gloss_indices[form_index]
        if offsets is not None:
            start, end = offsets.get(start, (0, 0))
        if end and (start, gloss_index) not in links:
            _, _, gloss, position = sentence.tokens[gloss_index]
            links[start, gloss_index] = Link(text[start:end], start, end, gloss, position)
    return list(links.values())


def _map_offsets(
    preprocessor: Preprocessor, sentence: Sentence, candidate: Candidate
) -> dict[int, tuple[int, int]]:
    """Map the start of each word in `candidate.output` to its span in `candidate.text`."""
    offsets, end = {}, 0
    pending_copies, lowercase_text = list(sentence.copies), _lowercase_characters(candidate.text)
    words = _native.split_words(candidate.output, preprocessor.lexicon.has_word_spaces)
    for output_start, word in words:
        if copy := next((copy for copy in pending_copies if copy[0].lower() == word.lower()), None):
            pending_copies.remove(copy)
            word = preprocessor.format_copied_word(copy[1])
        if (start := lowercase_text.find(_lowercase_characters(word), end)) >= 0:
            offsets[output_start] = start, (end := start + len(word))
    return offsets


def _lowercase_characters(text: str) -> str:
    """Lower-case `text` without changing its length, which `str.lower` can do."""
    return "".join(character.lower()[0] for character in text)
