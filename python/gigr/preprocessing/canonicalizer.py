"""Rewrites a gloss that a model does not know as canonical glosses, without its markup."""

import re
from typing import NamedTuple

from gigr.parsing.graph import build_graph
from gigr.parsing.structure import Node
from gigr.preprocessing.conventions import Conventions
from gigr.preprocessing.lexicon_index import LexiconIndex
from gigr.preprocessing.spans import classify_spans, is_negation

_MIN_STEM_LENGTH = 2  # Digits after one letter, as in B2, belong to a code.
_WORD = re.compile(r"(?<![\w'])(?<!fs-|ns-)[^\W\d_]+(?![\w'])", re.IGNORECASE)


class CanonicalGlosses(NamedTuple):
    """The glosses that stand for one input gloss, and the markup that they omit."""

    glosses: list[str]
    ignored_markup: list[str]


class Canonicalizer:
    """Applies `conventions` to the glosses that are not in `index`."""

    def __init__(self, conventions: Conventions, index: LexiconIndex) -> None:
        self._conventions, self._scheme, self._index = conventions, index.scheme, index
        self._is_canonical = index.lexicon.is_canonical

    def choose_token(self, token: str) -> str:
        """Return the canonical `token`, or the model's alternative to it, which may be empty."""
        alternatives = self._conventions.canonical.get(token.upper(), [token])
        known = (text for text in [token, *alternatives] if self._index.has_gloss(text))
        return next(known, alternatives[-1])

    def canonicalize_gloss(self, gloss: str) -> CanonicalGlosses:
        """Return the canonical glosses for `gloss`. No negation, name or number is omitted."""
        is_known_word = gloss.isalpha() and self._index.has_form(gloss)
        if is_known_word or (not self._is_canonical and self._is_plain(gloss)):
            return CanonicalGlosses([gloss], [])
        rewritten = self._conventions.rewrite_gloss(_WORD.sub(self._replace_synonym, gloss))
        # A rewrite may make several glosses of one, as WILL NOT of WON'T.
        parts = [
            self._convert_gloss(part)
            for part in (rewritten.split() if " " not in gloss else [rewritten])
        ]
        return CanonicalGlosses(
            [gloss for part in parts for gloss in part.glosses],
            [markup for part in parts for markup in part.ignored_markup],
        )

    def _convert_gloss(self, gloss: str) -> CanonicalGlosses:
        notation = self._conventions.notation
        if self._conventions.is_code(gloss):
            return CanonicalGlosses([gloss], [])
        is_name = [span.kind for span in classify_spans(notation, gloss)] == ["name"]
        is_letters = is_name and len(gloss.split("-")[0]) == 1  # Its X or G is no marker.
        labels, ignored_markup = ([gloss], []) if is_letters else self._strip_markup(gloss)
        separator = self.choose_token("/")
        glosses = self._canonicalize_label(labels[0])
        for label in labels[1:]:
            spans = classify_spans(notation, label)
            if any(span.kind in ("negation", "name", "number") for span in spans):
                glosses += self._canonicalize_label(label)
            elif separator and len(glosses) == 1 and self._index.can_read(label):
                glosses += [separator, label]
            else:
                ignored_markup.append(label)
        return CanonicalGlosses(glosses, ignored_markup)

    def _is_plain(self, gloss: str) -> bool:
        """Return whether the model knows `gloss`, or all of it but words without markup."""
        index = self._index
        return (
            index.lexicon.is_open_vocabulary
            or index.has_form(gloss)
            or all(
                (span.word.isalpha() and span.word in span.surface)
                if span.kind == "name"
                else index.has_form(span.word)
                or (span.kind == "number" and not self._conventions.is_code(gloss))
                or (
                    span.kind == "word"
                    and span.word.isalpha()
                    and (span.word.isupper() or span.word.islower())
                    and self._conventions.rewrite_gloss(span.word) == span.word
                    and index.fold_case(span.word) not in index.lexicon.synonyms
                )
                for span in classify_spans(self._scheme, gloss)
            )
        )

    def _replace_synonym(self, match: re.Match[str]) -> str:
        synonyms = self._index.lexicon.synonyms
        return synonyms.get(self._index.fold_case(match[0]), match[0])

    def _strip_markup(self, gloss: str) -> tuple[list[str], list[str]]:
        """Return the labels of `gloss` (the first, then any other or note), and its markup."""
        labels, ignored_markup, end = [""], [], 0
        nodes = build_graph(self._conventions.notation, gloss).nodes
        for previous, node in zip([None, *nodes], nodes, strict=False):
            start = gloss.index(node.text, end)
            separator, end = gloss[end:start], start + len(node.text)
            text = self.choose_token("CL") if node.role == "classifier" else node.text
            if node.role == "negation" and not self._index.can_read(text):
                text = self.choose_token("NOT")
            if self._should_drop(node, previous) or not text:
                ignored_markup.append(node.text)
                continue
            is_fraction = previous and (previous.text + text).isdecimal()
            if (
                labels[-1]
                and not is_fraction
                and ("/" in separator or (node.role == "note" and "[" in separator))
            ):
                labels.append("")
            if labels[-1]:
                is_kept = is_fraction or node.role == "variant" or self._is_separator(separator)
                labels[-1] += separator if is_kept else "-"
            labels[-1] += text
        return labels, ignored_markup

    def _should_drop(self, node: Node, previous: Node | None) -> bool:
        match self._conventions.actions.get(node.role):
            case "drop":
                return not is_negation(self._conventions.notation, node.text)
            case "drop_unknown":
                return self._is_canonical or not self._index.has_form(node.text)
            case "drop_after_known" if previous and len(previous.text) >= _MIN_STEM_LENGTH:
                is_word = self._index.can_read(previous.text) or previous.role == "negation"
                return is_word and not previous.text[-1].isdigit()
        return False

    def _is_separator(self, text: str) -> bool:
        """Return whether the model's scheme splits a gloss at `text`."""
        return len(text) == 1 and len(build_graph(self._scheme, f"NOT{text}A").nodes) > 1

    def _canonicalize_label(self, label: str) -> list[str]:
        """Return `label` with each name as a marked gloss of its own, and a known pointing sign."""
        glosses, end = [], 0
        for span in classify_spans(self._conventions.notation, label):
            if span.kind == "name":
                glosses += [
                    label[end : span.start].strip("-+"),
                    self._mark_name(span.word, span.surface),
                ]
                end = span.end
        glosses.append(label[end:].strip("-+") if end else label)
        return [self.choose_token(gloss) for gloss in glosses if gloss]

    def _mark_name(self, word: str, surface: str) -> str:
        """Return the gloss for `word`, which is fingerspelled or is a name sign in `surface`."""
        key = self._index.fold_case(word)
        if is_negation(self._conventions.notation, word) and word.isalpha():
            return word
        if key in self._index.uncopied_entities:  # The corpus spells it, and translates it.
            return self._index.forms.get(key, surface)
        return f"{'ns' if surface.lower().startswith('ns-') else 'fs'}-{word.replace(' ', '+')}"
