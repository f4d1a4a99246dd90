"""Splits a line into glosses, literals, punctuation and non-manual marks."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from gigr.parsing.graph import build_graph
from gigr.preprocessing.conventions import Conventions, TokenRule
from gigr.preprocessing.lexicon_index import LexiconIndex
from gigr.text.normalization import normalize_typography, tokenize_text

OPENING_BRACKETS, CLOSING_BRACKETS = "[(<", "])>"

_MARK_RULE_SUFFIX = "-mark"  # Ends the name of each rule in `schemes/shared/nonmanual.toml`.
_TOKEN_CACHE_SIZE = 100_000
_WORD = re.compile(r"[^\W_]+(?:'[^\W_]+)?")

type Piece = tuple[str, str]  # A token's kind and text.


class Token(NamedTuple):
    """A token of a line. `kind` is that of a `TokenRule`, or is "mark" with a role as `text`."""

    kind: str
    text: str
    surface: str  # The input that it comes from.
    position: int  # The index of that input among the line's whitespace-separated glosses.


class Tokenizer:
    """Tokenizes lines by `conventions`.

    Args:
        index: The model's forms. One that it knows is not split, and is not read as a mark.
        aliases: Replacements, by case-folded gloss.
        is_text: Whether the lines are text, which has no markup.
    """

    def __init__(
        self,
        conventions: Conventions,
        index: LexiconIndex,
        aliases: Mapping[str, str],
        is_text: bool,
    ) -> None:
        self._conventions, self._index = conventions, index
        self._aliases, self._is_text = aliases, is_text
        self._split_match = lru_cache(_TOKEN_CACHE_SIZE)(self._split_uncached)

    def tokenize_line(self, line: str) -> list[Token]:
        """Return the tokens of `line`."""
        if not line.isascii():
            line = " ".join(map(self._normalize_typography, line.split()))
        if "{" in line or "}" in line:
            line = line.replace("{", "[").replace("}", "]")
        tokens, position, has_upper_case = [], -1, not line.islower()
        for start, surface, rule_name in self._scan(line):
            position += not start or line[start - 1].isspace()
            if (alias := self._aliases.get(surface.casefold())) is not None:
                pieces = self._split_text(alias, has_upper_case)
            else:
                pieces = self._split_match(surface, rule_name, has_upper_case)
            tokens += [Token(kind, text, surface, position) for kind, text in pieces]
        return tokens

    def _normalize_typography(self, gloss: str) -> str:
        is_listed = self._is_listed(gloss) and gloss.isalnum()
        return gloss if is_listed else normalize_typography(gloss) or gloss

    def _is_listed(self, gloss: str) -> bool:
        return self._index.has_gloss(gloss) or gloss.casefold() in self._aliases

    def _scan(self, text: str) -> Iterator[tuple[int, str, str]]:
        """Yield the offset, text and rule name of each match. A known gloss stays whole."""
        pattern, end = self._conventions.token_pattern, 0
        while match := pattern.search(text, end):
            start, end = match.span()
            if text[end : end + 1] in ("?", ".", "!"):
                whole = text[start:].partition(" ")[0]
                end = max(end, start + len(whole)) if self._is_listed(whole) else end
            yield start, text[start:end], str(match.lastgroup)

    def _split_text(self, text: str, has_upper_case: bool) -> list[Piece]:
        matches = self._scan(text)
        return [
            p for _, match, name in matches for p in self._split_match(match, name, has_upper_case)
        ]

    def _split_uncached(self, surface: str, rule_name: str, has_upper_case: bool) -> list[Piece]:
        """Return the pieces of `surface`, a match of the rule `rule_name`."""
        rule: TokenRule = self._conventions.rules[rule_name]
        text = rule.rewrite(surface)
        if not normalize_typography(surface) and not self._is_listed(surface):  # An emoji.
            return [("non-sign", surface)]
        if self._is_text and rule.kind == "gloss":
            return [("gloss", word) for word in tokenize_text(text).split()]
        if rule.kind == "letters":
            is_word = len(text) > 3 or self._index.has_form(text[::2])
            return [("gloss", letters) for letters in ([text] if is_word else text[::2])]
        if rule.kind in ("gloss", "non-sign"):
            return self._split_gloss(text, rule.kind, has_upper_case)
        return [(rule.kind, text)]

    def _split_gloss(self, gloss: str, kind: str, has_upper_case: bool) -> list[Piece]:
        """Return the pieces of `gloss`: its non-manual marks, its brackets and their content."""
        nodes = build_graph(self._conventions.notation, gloss.lower()).nodes
        if nodes[-1].rule.endswith(_MARK_RULE_SUFFIX):
            stem, mark = gloss[: -len(nodes[-1].text)], gloss[-len(nodes[-1].text) :]
            if mark[0] in CLOSING_BRACKETS:
                stem += mark[0]
            is_bare = mark.isalpha() and not stem.endswith(tuple(CLOSING_BRACKETS))
            # TOPIC is a word in any line, and so is "topic" in a line that is all lower case.
            is_word = (
                is_bare and self._index.can_read(mark) and not (has_upper_case and mark.islower())
            )
            if not is_word or mark.upper() in self._conventions.canonical:
                pieces = self._split_text(stem.rstrip("-"), has_upper_case)
                return [*pieces, ("mark", nodes[-1].role)]
        if '"' in gloss:  # A rewrite may show that the quotes hold a note.
            rewritten = self._conventions.rewrite_gloss(gloss)
            nodes = build_graph(self._conventions.notation, rewritten).nodes
        roles = {node.role for node in nodes}
        is_gesture = "gesture" in roles or ("description" in roles and "classifier" not in roles)
        if kind == "non-sign" or is_gesture:
            words = _WORD.findall(gloss.partition('"')[2] or gloss)
            if not self._index.lexicon.is_canonical and self._index.can_read(gloss):
                return [("gloss", gloss)]
            if not any(map(self._has_negation_or_mark, words)):
                return [("non-sign", gloss)]
            return [piece for word in words for piece in self._split_gloss(word, "gloss", True)]
        if gloss[0] in CLOSING_BRACKETS:
            return [("punctuation", gloss[0]), *self._split_text(gloss[1:], has_upper_case)]
        bracket_count = sum(map(gloss.count, OPENING_BRACKETS))
        if gloss[0] in OPENING_BRACKETS and gloss[-1] in CLOSING_BRACKETS and bracket_count == 1:
            pieces = self._split_text(gloss[1:-1], has_upper_case)
            return [("punctuation", gloss[0]), *pieces, ("punctuation", gloss[-1])]
        if " " in gloss and not roles & {"description", "note"}:  # (ME GO)TODAY
            return self._split_text(re.sub(r"[][()<>]", r" \g<0> ", gloss), has_upper_case)
        return [("gloss", gloss)]

    def _has_negation_or_mark(self, word: str) -> bool:
        nodes = build_graph(self._conventions.notation, word).nodes
        return any(
            node.role == "negation" or node.rule.endswith(_MARK_RULE_SUFFIX) for node in nodes
        )
