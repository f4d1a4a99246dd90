"""Converts lines to model input and model output to text, in training and in translation.

Each name, number or unknown word becomes a placeholder in the source. The model generates the
placeholder, which is then replaced by the word. So the word can be in any script, and does not
have to occur in the training data.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import cycle
from typing import NamedTuple, Self

from gigr.parsing import Scheme, load_scheme
from gigr.parsing.scheme import load_notation
from gigr.preprocessing.conventions import load_conventions
from gigr.preprocessing.lexicon_index import BigramTest, LexiconIndex
from gigr.preprocessing.marks import is_boundary, is_sentence_end, resolve_marks
from gigr.preprocessing.normalizer import GlossNormalizer, NormalizedGloss
from gigr.preprocessing.spans import GlossSpan
from gigr.preprocessing.tokenizer import Token, Tokenizer
from gigr.serialization.lexicon import Lexicon
from gigr.serialization.model_spec import ModelSpec
from gigr.serialization.settings import Settings
from gigr.text.normalization import (
    capitalize,
    find_word,
    has_vowel,
    swap_case,
    to_lowercase,
)
from gigr.text.terminal import escape_controls

# Unicode noncharacters, which are for internal use.
PLACEHOLDERS = "\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4\ufdd5"
NUMBER_PLACEHOLDERS = "\ufdd8\ufdd9\ufdda\ufddb\ufddc\ufddd"
# A pretrained model copies pseudowords without training. It needs them only for words that its
# tokenizer cannot encode.
_PRETRAINED_PLACEHOLDERS = ("Zorvak", "Quillet", "Vexund", "Jubrith")
# The tag of Caswell et al. (2019). Without monolingual text it maps to the unknown token, so that
# the subword vocabulary equals that of other models of the same corpus.
_BACK_TRANSLATION_TAG = "\ufdd6"
_MAX_PASSAGE_TOKENS = 32  # A model of canonical glosses reads several sentences, up to this size.
_QUESTION_MARKS = "?\uff1f\u061f"
_GLOSS_CACHE_SIZE = 100_000


class Sentence(NamedTuple):
    """A preprocessed source: one sentence, or several that the model translates together."""

    tokens: list[Token]  # One for each of `glosses`.
    glosses: list[NormalizedGloss]
    sources: list[str]  # The model input for each gloss.
    source: str  # `sources`, joined. Empty if no gloss of the sentence is in the lexicon.
    copies: list[tuple[str, GlossSpan]]  # Each placeholder, in order, and the span that it masks.
    prefix: Sequence[int] = ()  # The tokens that the translation must start with.

    @property
    def surface(self) -> str:
        """The input glosses, joined by spaces."""
        return " ".join(token.surface for token in self.tokens if token.kind != "punctuation")

    @property
    def is_question(self) -> bool:
        """Whether it ends with a question mark, or with a mark or gloss that includes one."""
        return bool(self.tokens) and self.tokens[-1].text.endswith("?")


class Preprocessor:
    """The text processing of a model with the given `settings`, `scheme` and `lexicon`.

    Args:
        spec: Supplies the stored notation and a pretrained backbone's tokenizer.
        aliases: Replacements, by case-folded gloss.
        is_bigram: Permits splitting an unknown label into known words.
    """

    def __init__(
        self,
        settings: Settings,
        scheme: Scheme,
        lexicon: Lexicon,
        spec: ModelSpec | None = None,
        aliases: Mapping[str, str] | None = None,
        is_bigram: BigramTest | None = None,
    ) -> None:
        if lexicon.builtin_scheme_name:
            scheme = load_scheme(lexicon.builtin_scheme_name)
        self.scheme, self.lexicon, self.index = scheme, lexicon, LexiconIndex(lexicon, scheme)
        self._settings, self._spec, is_text = settings, spec, settings.reverse
        self.conventions = load_conventions(spec.notation if spec else load_notation(), is_text)
        self._tokenizer = Tokenizer(self.conventions, self.index, aliases or {}, is_text)
        normalizer = GlossNormalizer(
            self.conventions, self.index, self._should_copy, is_bigram, is_text
        )
        self._normalize_token = lru_cache(_GLOSS_CACHE_SIZE)(normalizer.normalize_token)
        self._canonicalize_token = lru_cache(_GLOSS_CACHE_SIZE)(normalizer.canonicalize_token)
        self.is_pretrained = bool(settings.backbone)
        self._word_placeholders = _PRETRAINED_PLACEHOLDERS if self.is_pretrained else PLACEHOLDERS
        number_placeholders = [numeral for numeral in lexicon.numerals if not numeral.isalpha()]
        self.placeholders = [*self._word_placeholders, *number_placeholders]
        # The placeholders that training teaches. A pretrained model needs none.
        is_taught = settings.copying and not self.is_pretrained
        self.reserved_placeholders = "".join(self.placeholders) if is_taught else ""
        numeral_words = [rf"\b{re.escape(word)}\b" for word in lexicon.numerals if word.isalpha()]
        self._placeholder_pattern = re.compile(
            "|".join([*self.placeholders, *numeral_words]), re.IGNORECASE
        )

    @classmethod
    def from_spec(
        cls,
        spec: ModelSpec,
        lexicon: Lexicon,
        aliases: Mapping[str, str] | None = None,
        is_bigram: BigramTest | None = None,
    ) -> Self:
        """Return the preprocessor of the model with `spec` and `lexicon`. See `__init__`."""
        return cls(spec.settings, spec.scheme, lexicon, spec, aliases, is_bigram)

    @classmethod
    def for_canonicalization(cls, settings: Settings, scheme: Scheme, lexicon: Lexicon) -> Self:
        """Return a preprocessor for a corpus whose `lexicon` has no forms yet.

        It reads every word and every canonical token.
        """
        tokens = load_conventions(load_notation(), settings.reverse).canonical
        forms = sorted({form for token in tokens for form in token.split("-")})
        updates = {"forms": forms, "is_open_vocabulary": True}
        return cls(settings, scheme, lexicon.model_copy(update=updates))

    def format_target(self, line: str) -> str:
        """Return `line`, with its case swapped if the targets are upper-case glosses.

        The glosses then share subwords with the corresponding words.
        """
        return swap_case(line) if self.lexicon.swaps_case else line

    def add_back_translation_tag(self, line: str) -> str:
        """Prefix `line` with the tag, unless the backbone is pretrained and has no token for it."""
        return line if self.is_pretrained else f"{_BACK_TRANSLATION_TAG} {line}"

    def canonicalize_line(self, line: str) -> str:
        """Return `line` as canonical glosses, without placeholders. Training learns from these."""
        tokens = self._tokenize_line(line)
        glosses = [self._canonicalize_token(token.kind, token.text).glosses for token in tokens]
        return " ".join([gloss for token_glosses in glosses for gloss in token_glosses]) or line

    def normalize_glosses(self, line: str) -> list[NormalizedGloss]:
        """Return the normalized gloss of each token of `line`."""
        return self._normalize_tokens(self._tokenize_line(line))

    def prepare_lines(self, lines: Sequence[str]) -> list[list[Sentence]]:
        """Return the preprocessed sources of each of `lines`."""
        max_length = _MAX_PASSAGE_TOKENS if self.lexicon.is_canonical else 0
        return [
            list(map(self._build_sentence, _split_sentences(self._tokenize_line(line), max_length)))
            for line in lines
        ]

    def split_clauses(self, sentence: Sentence) -> list[Sentence]:
        """Return the parts of `sentence` between commas and sentence ends. Text is not split."""
        if self._settings.reverse or not any(map(is_boundary, sentence.tokens[:-1])):
            return [sentence]
        clauses: list[list[Token]] = []
        for tokens in _split_tokens(sentence.tokens, is_boundary):
            glosses = [token for token in tokens if token.kind != "punctuation"]
            # In "ME GO, NOT" the last clause only completes the one before it.
            is_bare_negation = len(glosses) == 1 and self._is_negation_word(glosses[0])
            is_final = tokens[-1] is sentence.tokens[-1]
            if clauses and is_bare_negation and is_final and clauses[-1][-1].text == ",":
                clauses[-1][-1:] = tokens
            else:
                clauses.append(tokens)
        return [
            self._build_sentence(tokens[:-1] if tokens[-1].text == "," else tokens)
            for tokens in clauses
        ]

    def mask_rare_words(self, sentence: Sentence, gloss_indices: Sequence[int]) -> Sentence:
        """Return `sentence` with a placeholder for each of `gloss_indices` that is one rare word.

        A word is rare if it is fingerspelled, or has no subword token of its own.
        """
        assert self._spec, "subwords require the `spec` of a trained model"
        glosses = list(sentence.glosses)
        for index in gloss_indices:
            match spans := glosses[index].spans:
                case [GlossSpan(kind="name" | "word") as span]:
                    token_count = len(self._spec.subwords.encode_forms([span.word]).values)
                    if span.kind == "name" or token_count > 1:
                        glosses[index] = glosses[index]._replace(source=spans, required_spans=spans)
        return self._build_sentence(sentence.tokens, glosses)

    def ends_sentence(self, line: str) -> bool:
        """Return whether a gloss appended to `line` would start a new sentence."""
        *earlier_sentences, last_tokens = _split_sentences(self._tokenize_line(f"{line} A"), 0)
        return bool(earlier_sentences) and len(last_tokens) == 1

    def prepare_pairs(
        self, lines: Sequence[str], texts: Sequence[str]
    ) -> tuple[list[str], list[str]]:
        """Return training sources and targets.

        A copyable word that is in both `lines[i]` and `texts[i]` becomes a placeholder.
        """
        sources, targets = [], []
        for line, text in zip(lines, texts, strict=True):
            glosses = self._normalize_tokens(self._tokenize_line(line), correct=False)
            source, target = self._mask_pair(glosses, self.format_target(text))
            sources.append(source or line)
            targets.append(target)
        return sources, targets

    def restore_text(self, sentence: Sentence, output: str) -> str:
        """Return the model's `output` with each placeholder replaced by its word in `sentence`.

        A placeholder without a word is removed.
        """
        text = self.format_target(output)  # `format_target` is its own inverse.
        is_question = sentence.is_question and not self._settings.reverse
        if text and is_question and not any(mark in text for mark in _QUESTION_MARKS):
            text = text.rstrip(" .!") + "?"
        if not self._placeholder_pattern.search(text):
            return text
        pending_copies = list(sentence.copies)

        def replace_placeholder(match: re.Match[str]) -> str:
            for index, (placeholder, _) in enumerate(pending_copies):
                if placeholder.casefold() == match[0].casefold():
                    _, span = pending_copies.pop(index)
                    word = self.format_copied_word(span, is_first=not match.start())
                    needs_space = (
                        self.lexicon.has_word_spaces and text[: match.start()][-1:].isalnum()
                    )
                    return f" {word}" if needs_space else word
            return match[0] if match[0].isalpha() else ""

        return " ".join(self._placeholder_pattern.sub(replace_placeholder, text).split())

    def copy_source(self, sentence: Sentence) -> str:
        """Return the glosses of `sentence` without their markers, as a fallback translation."""
        spans = [
            span for gloss in sentence.glosses for span in gloss.spans if span.kind != "marker"
        ]
        if self._settings.reverse:
            spans = [span for span in spans if span.kind != "punctuation"] or spans
        return " ".join(
            self.format_copied_word(span, not index) for index, span in enumerate(spans)
        )

    def format_copied_word(self, span: GlossSpan, is_first: bool = False) -> str:
        """Return the word of `span` in the target's casing. With `is_first`, it starts the text."""
        return escape_controls(self._apply_casing(span, is_first))

    def _apply_casing(self, span: GlossSpan, is_first: bool) -> str:
        lexicon = self.lexicon
        word, is_cased = span.word, lexicon.capitalizes_sentences
        if span.kind == "code":
            return word
        if lexicon.swaps_case:
            return (word.replace("i", "İ") if lexicon.is_turkish else word).upper()
        if is_cased and not (word.isupper() or word.islower()):
            return word  # Mixed case is deliberate.
        if span.kind == "number":
            return word
        if is_cased and not has_vowel(word):
            return word.upper()  # A word without a vowel is an abbreviation.
        lowercase = to_lowercase(word, lexicon.is_turkish)
        if is_cased and (is_first or span.kind == "name" or lexicon.capitalizes_rare_words):
            return capitalize(lowercase, lexicon.is_turkish, every_word=span.kind == "name")
        return lowercase

    def _tokenize_line(self, line: str) -> list[Token]:
        tokens = self._tokenizer.tokenize_line(line)
        return resolve_marks(tokens, self.conventions, self._is_negated)

    def _normalize_tokens(self, tokens: list[Token], correct: bool = True) -> list[NormalizedGloss]:
        """Return a gloss for each of `tokens`. Canonical glosses have no redundant tokens."""
        glosses = [self._normalize_token(*token[:3], correct) for token in tokens]
        if self.lexicon.is_canonical:
            for index in _find_redundant_glosses(glosses):
                glosses[index] = NormalizedGloss(glosses[index].surface)
        return glosses

    def _is_negated(self, token: Token) -> bool:
        return token.kind != "mark" and self._normalize_token(*token[:3], False).is_negated

    def _is_negation_word(self, token: Token) -> bool:
        spans = self._normalize_token(*token[:3], False).spans
        return [span.kind for span in spans] == ["negation"]

    def _create_placeholder_sequence(
        self, glosses: list[NormalizedGloss]
    ) -> Callable[[GlossSpan], str]:
        """Return a function that gives each copied span of `glosses` its placeholder, in order."""
        placeholders = cycle(self._word_placeholders)
        # A numeral tells the model that its span is a number. It must not occur in the sentence.
        numerals = (
            numeral
            for numeral in self.lexicon.numerals
            if all(numeral != span.word.casefold() for gloss in glosses for span in gloss.spans)
        )

        def get_placeholder(span: GlossSpan) -> str:
            is_number = span.kind == "number" and re.fullmatch(
                self.lexicon.numeral_pattern, span.word
            )
            return (next(numerals, "") if is_number else "") or next(placeholders)

        return get_placeholder

    def _build_sentence(
        self, tokens: list[Token], glosses: list[NormalizedGloss] | None = None
    ) -> Sentence:
        glosses = glosses or self._normalize_tokens(tokens)
        copies, get_placeholder = [], self._create_placeholder_sequence(glosses)

        def mask_span(span: GlossSpan) -> str:
            copies.append((get_placeholder(span), span))
            return copies[-1][0]

        sources = [gloss.render_source(mask_span) for gloss in glosses]
        has_known_gloss = any(gloss.is_known for gloss in glosses)
        is_translatable = has_known_gloss or (self.is_pretrained and any(g.spans for g in glosses))
        source = " ".join(filter(None, sources)) if is_translatable else ""
        return Sentence(tokens, glosses, sources, source, copies)

    def _mask_pair(self, glosses: list[NormalizedGloss], text: str) -> tuple[str, str]:
        get_placeholder = self._create_placeholder_sequence(glosses)

        def mask_span(span: GlossSpan) -> str:
            nonlocal text
            if not (self.reserved_placeholders and (match := find_word(span.word, text))):
                return span.surface
            placeholder = get_placeholder(span)
            # A numeral that is a word is learned from the pairs that have that word.
            if placeholder not in self.reserved_placeholders:
                return span.surface
            text = text[: match.start] + placeholder + text[match.stop :]
            return placeholder

        source = " ".join([gloss.render_source(mask_span) for gloss in glosses if gloss.source])
        return source, text

    def _should_copy(self, span: GlossSpan) -> bool:
        if self._settings.copying and self.is_pretrained and self._spec and span.kind != "code":
            spellings = [span.word.casefold(), span.word.title()]
            token_ids = self._spec.subwords.encode(spellings).values
            return not set(self._spec.banned_token_ids).isdisjoint(token_ids.tolist())
        return self._settings.copying


def _split_tokens(tokens: list[Token], is_end: Callable[[Token], bool]) -> Iterator[list[Token]]:
    """Yield the runs of `tokens` that end where `is_end`, each with its closing punctuation."""
    start, has_gloss, has_ended = 0, False, False
    gloss_indices = (index for index, token in enumerate(tokens) if token.kind != "punctuation")
    last_gloss_index = max(gloss_indices, default=0)
    for index, token in enumerate(tokens):
        is_attached = index and token.position == tokens[index - 1].position
        is_opening = token.text in '"([\u00ab\u00bf\u00a1' and not is_attached
        if has_ended and index <= last_gloss_index and (token.kind != "punctuation" or is_opening):
            yield tokens[start:index]
            start, has_gloss, has_ended = index, False, False
        has_gloss = has_gloss or token.kind != "punctuation"
        has_ended = has_ended or (has_gloss and is_end(token))
    if tokens:
        yield tokens[start:]


def _split_sentences(tokens: list[Token], max_length: int) -> list[list[Token]]:
    """Return the sentences of `tokens`. Consecutive ones are joined, up to `max_length` tokens."""
    if not any(map(is_sentence_end, tokens[:-1])):
        return [tokens] if tokens else []
    passages: list[list[Token]] = []
    for sentence in _split_tokens(tokens, is_sentence_end):
        if passages and len(passages[-1]) + len(sentence) <= max_length:
            passages[-1] += sentence
        else:
            passages.append(sentence)
    return passages


def _find_redundant_glosses(glosses: list[NormalizedGloss]) -> Iterator[int]:
    """Yield the indices of repeated signs, and of punctuation that encloses all of `glosses`.

    A word may occur twice in a row, as it can end one clause and start the next.
    """
    indices = [index for index, gloss in enumerate(glosses) if gloss.source]
    sources = [glosses[index].source for index in indices]
    while sources:
        if sources[-1] in ((".",), (",",)):
            yield indices.pop()
            del sources[-1]
        elif sources[0] == sources[-1] == ('"',) and sources.count(('"',)) == 2:
            yield from (indices.pop(0), indices.pop())
            sources = sources[1:-1]
        else:
            break
    for rank in range(1, len(sources)):
        if sources[rank] == sources[rank - 1]:
            is_word = all(span.kind in ("word", "marker") for span in glosses[indices[rank]].spans)
            is_word &= all(isinstance(segment, str) for segment in sources[rank])
            if not is_word or sources[rank - 2 : rank - 1] == [sources[rank]]:
                yield indices[rank]
