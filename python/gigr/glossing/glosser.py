"""Generates randomized (gloss line, text) pairs from dependency parses."""

import re
from collections.abc import Sequence
from random import Random

from gigr.glossing.discourse import Discourse
from gigr.glossing.marks import MarkWriter
from gigr.glossing.order import Linearizer
from gigr.glossing.sign_list import SignList
from gigr.glossing.signs import SignSelector
from gigr.glossing.style import Style
from gigr.glossing.substitution import substitute_words
from gigr.glossing.tables import parse_language
from gigr.glossing.trees import Word, parse_texts, read_text, read_tree
from gigr.text.normalization import capitalize, normalize_typography

# In characters. Long sentences have more parse errors, and are rare in signing.
MAX_TEXT_LENGTH = 160
_MAX_CONTINUED_LENGTH = 90  # No sentence is appended to a text above this length.
_TEXT_PATTERN = re.compile(r'.*\w[.?!]*"?[.?!]?')
_CONTINUATION_PROBABILITY = 0.27  # Probability of appending another sentence to a line.
_FRAGMENT_PROBABILITY = 0.05  # Probability that a line is a phrase instead of a sentence.
_CONTENT_POS = ("NOUN", "VERB", "ADJ")
_FRAGMENT_HEAD_POS = ("NOUN", "PROPN", "ADJ", "ADV", "INTJ")  # An infinitive can also be a head.
_MAX_EXTRA_COPIES = 10
_RARE_CONSTRUCTION_COPIES = 2


class Glosser:
    """A rule-based text-to-gloss generator for one language."""

    def __init__(self, table: str, glosses: Sequence[str] = ()) -> None:
        """Build a glosser from the TOML text `table`.

        It prefers the spellings and conventions of `glosses`, which come from a user's corpus.
        """
        self.table, self.language = table, parse_language(table)
        self.glosses, self.sign_list = list(glosses), SignList(glosses)

    def can_gloss(self, text: str) -> bool:
        """Return whether `text` passes the length, punctuation and `Language.unfit` filters."""
        text = normalize_typography(text)
        if len(text) > MAX_TEXT_LENGTH or not _TEXT_PATTERN.fullmatch(text):
            return False
        unfit = self.language.unfit
        return text.count('"') in (0, 2) and not (unfit and unfit.search(text.lower()))

    def parse_texts(self, texts: Sequence[str]) -> list[str]:
        """Return a serialized dependency parse for each of `texts`."""
        return parse_texts(list(map(normalize_typography, texts)), self.language)

    def oversample_parses(self, parses: list[str]) -> list[str]:
        """Return `parses` plus copies of those to oversample.

        These match `Language.oversample`, or have only content words of the sign list. The latter
        are copied until they are about half of the result, at most `_MAX_EXTRA_COPIES` times.
        """
        extra_parses = []
        if pattern := self.language.oversample:
            matching = [parse for parse in parses if pattern.search(read_text(parse))]
            extra_parses += matching * _RARE_CONSTRUCTION_COPIES
        if self.sign_list:
            covered = list(filter(self._is_covered, parses))
            copy_count = min(len(parses) // max(len(covered), 1) - 1, _MAX_EXTRA_COPIES)
            extra_parses += covered * copy_count
        return parses + extra_parses

    def _is_covered(self, parse: str) -> bool:
        words = (word for root in read_tree(parse, self.language) for word in root.get_subtree())
        return all(self.sign_list.has_sign(word) for word in words if word.pos in _CONTENT_POS)

    def generate_pairs(self, parses: Sequence[str], seed: str) -> tuple[list[str], list[str]]:
        """Return gloss lines and texts, one of each per item of `parses`, determined by `seed`.

        Some pairs contain only a phrase of their sentence, and some have other sentences appended.
        """
        rng, lines, texts = Random(seed), [], []
        # Prefer a next sentence in the tense that the line already marks.
        future_fields = [f"\t{word}\tAUX\t" for word in sorted(self.language.future)]
        parses_by_tense = {
            "past": [parse for parse in parses if "\tPastFin\t" in parse],
            "future": [parse for parse in parses if any(f in parse for f in future_fields)],
        }
        for parse in parses:
            style, discourse = Style.sample(rng, self.sign_list.conventions), Discourse()
            as_fragment = rng.random() < _FRAGMENT_PROBABILITY
            line, text = self.generate_pair(parse, style, discourse, rng, as_fragment)
            while len(text) < _MAX_CONTINUED_LENGTH and rng.random() < _CONTINUATION_PROBABILITY:
                boundary = _sample_sentence_boundary(line, style, rng)
                if as_fragment and not boundary:
                    break
                tense = min(discourse.tenses, default="") if rng.random() < 0.75 else ""
                next_parse = min(rng.choices(parses_by_tense.get(tense) or parses, k=3), key=len)
                next_line, next_text = self.generate_pair(next_parse, style, discourse, rng)
                line, text = " ".join([line, *boundary, next_line]), f"{text} {next_text}"
            lines.append(line)
            texts.append(text)
        return lines, texts

    def generate_pair(
        self, parse: str, style: Style, discourse: Discourse, rng: Random, as_fragment: bool = False
    ) -> tuple[str, str]:
        """Return a gloss line in `style` and its text for `parse`, sampling from `rng`.

        `discourse` is the state of the line that the pair continues. The text's names, numbers,
        pronouns and tense may change. With `as_fragment`, it is reduced to one phrase if possible.
        """
        roots = read_tree(parse, self.language)
        words = [word for root in roots for word in root.get_words()]
        abusive = self.language.abusive
        if abusive and abusive.search(_join_words(words).lower()):
            style, as_fragment = style.to_verbatim(), False
        lowercase_starts = {word.index for word in words[1:] if word.text.islower()}
        substitute_words(words, self.language, rng)
        if as_fragment and (fragment := _sample_fragment(words, rng)):
            roots = [fragment]
        signs: list[str] = []
        sentences: list[str] = []
        for root in roots:
            discourse.adapt_sentence(root, self.language, rng)
            words = root.get_words()
            is_continued = sentences and words[0].index in lowercase_starts
            sentences.append(_join_words(words) if is_continued else capitalize(_join_words(words)))
            SignSelector(self.language, style, discourse, rng).assign_signs(words)
            self.sign_list.apply_spellings(words, rng)
            signs += _sample_sentence_boundary(signs[-1], style, rng) if signs else []
            linearizer = Linearizer(self.language, style, discourse, rng)
            for sign in linearizer.linearize_sentence(root, words):
                is_repeated = sign.isalnum() and rng.random() < style.duplication_probability
                signs += [sign] * (rng.choice((2, 2, 3)) if is_repeated else 1)
        text = "".join(sentences).strip()
        text += "" if text[-1] in '.?!"' else "."
        return " ".join(signs) or text.upper().rstrip(".!"), text


def _join_words(words: list[Word]) -> str:
    return "".join([word.text + word.trailing_space for word in words])


def _sample_sentence_boundary(line: str, style: Style, rng: Random) -> list[str]:
    """Return the punctuation, if any, between `line` and the next sentence's glosses."""
    if line.endswith("?"):
        return []
    return MarkWriter(style, rng).sample_boundary(rng.choice("...,,"))


def _sample_fragment(words: list[Word], rng: Random) -> Word | None:
    """Detach a random head of `words` with its attributes and return it, or return None."""
    heads = [word for word in words if word.pos in _FRAGMENT_HEAD_POS or word.verb_form == "Inf"]
    # The longer of two words is usually the less frequent one.
    head = max(rng.choices(heads, k=2), key=lambda word: len(word.text)) if heads else None
    if head is None or not head.text.isalnum():
        return None
    head.children = [
        child
        for child in head.children
        if child.index < head.index
        and child.role in ("attribute", "compound")
        and child.pos != "DET"
        and child.text.isalnum()
        and not child.children
        and rng.random() < 0.5
    ]
    head.head, head.role, head.trailing_space = None, "", ""
    return head
