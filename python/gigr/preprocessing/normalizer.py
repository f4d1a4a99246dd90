"""Converts a token to model input: known forms stay, and other words become placeholders."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, Self

from gigr.preprocessing.canonicalizer import CanonicalGlosses, Canonicalizer
from gigr.preprocessing.conventions import Conventions
from gigr.preprocessing.lexicon_index import BigramTest, LexiconIndex
from gigr.preprocessing.marks import CLAUSE_PUNCTUATION
from gigr.preprocessing.spans import GlossSpan, classify_spans, is_negation
from gigr.text.normalization import ends_sentence

_COPIED_KINDS = ("name", "number", "code")  # Each such span becomes a separate source gloss.


class NormalizedGloss(NamedTuple):
    """An input gloss, `surface`, and its model input, `source`.

    `source` has a `GlossSpan` at each position that takes a placeholder.
    """

    surface: str
    spans: tuple[GlossSpan, ...] = ()
    source: tuple[str | GlossSpan, ...] = ()
    is_known: bool = False  # Whether any of its words is in the lexicon.
    unknown_forms: tuple[str, ...] = ()
    corrected_spelling: str | None = None  # In the corpus's accents, or with its spaces restored.
    required_spans: tuple[GlossSpan, ...] = ()  # The spans that the translation must express.
    ignored_markup: tuple[str, ...] = ()  # Markup that is omitted from `source`.

    @classmethod
    def from_signs(
        cls, surface: str, signs: Sequence[NormalizedGloss], ignored_markup: Sequence[str] = ()
    ) -> Self:
        """Merge the zero or more `signs` of the input gloss `surface`, adding `ignored_markup`."""
        return cls(
            surface,
            tuple(span for sign in signs for span in sign.spans),
            tuple(segment for sign in signs if sign.source for segment in (" ", *sign.source))[1:],
            any(sign.is_known for sign in signs),
            tuple(form for sign in signs for form in sign.unknown_forms),
            next((sign.corrected_spelling for sign in signs if sign.corrected_spelling), None),
            tuple(span for sign in signs for span in sign.required_spans),
            tuple(ignored_markup),
        )

    @property
    def is_negated(self) -> bool:
        """Whether the gloss contains a negation."""
        return any(span.kind == "negation" for span in self.required_spans)

    def render_source(self, mask_span: Callable[[GlossSpan], str]) -> str:
        """Return `source` as a string, with `mask_span(span)` for each copied span."""
        return "".join(
            [segment if isinstance(segment, str) else mask_span(segment) for segment in self.source]
        )


class GlossNormalizer:
    """Maps tokens to the forms in `index`, by `conventions`.

    Args:
        should_copy: Tests whether a name, number, code or unknown word gets a placeholder.
        is_bigram: Permits splitting an unknown label into known words. None disables that.
        is_text: Whether the source is text, whose words have no markup.
    """

    def __init__(
        self,
        conventions: Conventions,
        index: LexiconIndex,
        should_copy: Callable[[GlossSpan], bool],
        is_bigram: BigramTest | None,
        is_text: bool,
    ) -> None:
        self._conventions, self._scheme, self._index = conventions, index.scheme, index
        self._should_copy, self._is_bigram, self._is_text = should_copy, is_bigram, is_text
        self._canonicalizer, self._lexicon = Canonicalizer(conventions, index), index.lexicon

    def canonicalize_token(self, kind: str, text: str) -> CanonicalGlosses:
        """Return the canonical glosses for a token of `kind` with `text`."""
        if kind == "gloss" and not self._is_text and any(map(str.isalnum, text)):
            return self._canonicalizer.canonicalize_gloss(text)
        if kind == "non-sign":
            return CanonicalGlosses([], [text])
        if kind == "punctuation" and (self._lexicon.is_canonical or not self._index.can_read(text)):
            is_period = ends_sentence(text[0]) and ".." not in text
            text = (
                "?"
                if "?" in text
                else "."
                if is_period
                else ","
                if text in CLAUSE_PUNCTUATION
                else text
            )
            kind = "canonical" if text in self._conventions.canonical else "ignored"
        glosses = [self._canonicalizer.choose_token(text) if kind == "canonical" else text]
        return CanonicalGlosses(glosses if glosses[0] and kind != "ignored" else [], [])

    def normalize_token(self, kind: str, text: str, surface: str, correct: bool) -> NormalizedGloss:
        """Return the model input for a token of `kind` with `text`, typed as `surface`.

        With `correct`, an unknown form maps to known ones that differ only in accents or spaces.
        """
        glosses, ignored_markup = self.canonicalize_token(kind, text)
        if kind in ("number", "code"):
            span = GlossSpan.from_gloss("number" if kind == "number" else "code", text)
            signs = [self._look_up_spans(text, [span], correct)]
        else:
            signs = [self._look_up_gloss(gloss, correct) for gloss in glosses]
        return NormalizedGloss.from_signs(surface, signs, ignored_markup)

    def _look_up_gloss(self, gloss: str, correct: bool) -> NormalizedGloss:
        sign = self._look_up_spans(gloss, self._classify_spans(gloss), correct)
        is_label = correct and sign.unknown_forms == (gloss,) and gloss.isalpha()
        words = is_label and self._is_bigram and self._index.split_label(gloss, self._is_bigram)
        if not words or self._is_text:
            return sign
        merged = NormalizedGloss.from_signs(gloss, [self._look_up_gloss(w, False) for w in words])
        return merged._replace(corrected_spelling=" ".join(words))

    def _classify_spans(self, gloss: str) -> list[GlossSpan]:
        """Return the spans of `gloss`. Digits are a number unless the lexicon lists a variant."""
        index, lexicon, notation = self._index, self._lexicon, self._conventions.notation
        spans = classify_spans(notation if gloss[:3] in ("fs-", "ns-") else self._scheme, gloss)
        is_known = all(index.can_read(span.word) for span in spans)
        if not is_known and self._conventions.is_code(gloss):
            return [GlossSpan.from_gloss("code", gloss)]

        def reclassify(span: GlossSpan) -> GlossSpan:
            if span.kind == "word" and is_negation(notation, span.word) and not self._is_text:
                return span._replace(kind="negation")
            if span.kind == "word" and not (is_known or span.word.isalpha()):
                has_digit = any(map(str.isdecimal, span.word)) and not index.has_form(span.word)
                return span._replace(kind="code") if has_digit else span
            if span.kind != "number" or len(spans) == 1:
                return span
            if lexicon.has_variant_number_forms:
                is_variant = span.start > 0 and index.has_form(span.word)
            else:
                is_variant = index.fold_case(gloss) in lexicon.variant_numbered_glosses
            return span._replace(kind="word") if is_variant else span

        return list(map(reclassify, spans))

    def _look_up_spans(self, gloss: str, spans: list[GlossSpan], correct: bool) -> NormalizedGloss:
        """Look up the `spans` of `gloss` in the lexicon, and select those to copy."""
        required = [span for span in spans if span.kind in ("negation", *_COPIED_KINDS)]
        if self._lexicon.is_open_vocabulary:
            return NormalizedGloss(
                gloss, tuple(spans), (gloss,), True, required_spans=tuple(required)
            )
        forms = {span: self._get_known_form(span) for span in spans}
        if all(span.kind == "punctuation" and not forms[span] for span in spans):
            return NormalizedGloss(gloss, tuple(spans))
        # A negation counts as a word only if the gloss has no other word.
        words = [span for span in spans if span.kind in ("word", *_COPIED_KINDS)] or required
        unknown = [
            span
            for span in spans
            if not forms[span] and span.kind in ("word", "negation", "marker")
        ]
        forms |= {span: self._index.correct_accents(span.word) for span in unknown if correct}
        copied = [span for span in words if not forms[span] and self._should_copy(span)]
        is_corrected = any(forms[span] for span in unknown)
        return NormalizedGloss(
            gloss,
            tuple(spans),
            _build_source(gloss, forms, copied),
            is_known=any(forms[span] for span in words),
            unknown_forms=tuple(span.word for span in unknown if not forms[span]),
            corrected_spelling=str(_build_source(gloss, forms, [])[0]) if is_corrected else None,
            required_spans=tuple(span for span in spans if span in required or span in copied),
        )

    def _get_known_form(self, span: GlossSpan) -> str | None:
        """Return the corpus's spelling of `span`, or None if it is not in the lexicon."""
        key = self._index.fold_case(span.word)
        if span.kind not in _COPIED_KINDS:
            return self._index.forms.get(key)
        # A model of canonical glosses reads each spelled word that it knows, name or not.
        is_spelled_word = (
            span.kind == "name" and self._lexicon.is_canonical and key in self._index.forms
        )
        return span.surface if is_spelled_word or key in self._index.uncopied_entities else None


def _build_source(
    gloss: str, forms: Mapping[GlossSpan, str | None], copied_spans: list[GlossSpan]
) -> tuple[str | GlossSpan, ...]:
    """Return the segments of `gloss`, with `forms` substituted and `copied_spans` left as spans."""
    source: list[str | GlossSpan] = []
    end, follows_entity = 0, False
    for span, form in forms.items():
        separator = gloss[end : span.start]
        is_entity = span in copied_spans and span.kind in _COPIED_KINDS
        if source and (is_entity or follows_entity) and separator in ("-", "+"):
            separator = " "
        source += [separator, span if span in copied_spans else form or span.surface]
        end, follows_entity = span.end, is_entity
    source.append(gloss[end:])
    return tuple(source) if copied_spans else ("".join(map(str, source)),)
