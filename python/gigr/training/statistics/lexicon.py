"""Learns a model's lexicon from its training pairs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from gigr.corpus import Split
from gigr.parsing import Scheme, parse_batch
from gigr.parsing.ragged import gather_rows
from gigr.preprocessing.spans import GlossSpan, classify_spans, is_negation
from gigr.serialization.lexicon import Lexicon, filter_singletons
from gigr.text.normalization import capitalize, find_word, fold_case, split_words, to_lowercase
from gigr.text.scripts import has_word_spaces

# A word that the scheme does not list counts as a negation if it occurs in at least this many
# unexplained negated pairs, and if those are at least this fraction of its unexplained pairs.
_MIN_NEGATED_PAIRS, _MIN_NEGATED_FRACTION = 4, 0.6
# The fraction of distinct glosses with a Turkish I. It is above 0, as any corpus may name İzmir.
_TURKISH_GLOSS_FRACTION = 0.02
# A form that is rarer than once in this many pairs is copied, which is safer than generating it.
_PAIRS_PER_OCCURRENCE = 100_000


def split_glosses(lines: list[str], scheme: Scheme) -> tuple[list[str], list[list[str]]]:
    """Return the distinct glosses of `lines` under `scheme`, and the glosses of each line."""
    batch = parse_batch(lines, scheme)
    return batch.glosses, gather_rows(batch.glosses, batch.gloss_type, batch.sentence_ptr)


def learn_lexicon(pairs: Split, scheme: Scheme, is_canonical: bool = False) -> Lexicon:
    """Return the lexicon of `pairs` under `scheme`. It omits forms that occur in only one pair.

    If the glosses are canonical (`is_canonical`), the texts have each name and each number but 1.
    """
    distinct_glosses, lines = split_glosses(pairs.glosses, scheme)
    spans = {gloss: classify_spans(scheme, gloss) for gloss in distinct_glosses}
    turkish_count = sum("İ" in gloss or "ı" in gloss for gloss in distinct_glosses)  # noqa: RUF001
    is_turkish = turkish_count > _TURKISH_GLOSS_FRACTION * len(distinct_glosses)
    is_spaced = has_word_spaces(pairs.sample(2000).texts)
    capitalizes_sentences = sum(text[0].isupper() for text in pairs.texts) * 2 > len(pairs)

    # A number inside a gloss is keyed by the whole gloss: the 2 of WORK-2 is not the 2 of 2 CAT.
    def get_key(gloss: str, span: GlossSpan) -> str:
        is_embedded_number = span.kind == "number" and len(spans[gloss]) > 1
        return fold_case(gloss if is_embedded_number else span.word, is_turkish)

    keys = {gloss: [get_key(gloss, span) for span in spans[gloss]] for gloss in distinct_glosses}
    known_keys = filter_singletons(
        pairs.normalize_pairs(), ([key for gloss in line for key in keys[gloss]] for line in lines)
    )
    if (min_count := len(pairs) // _PAIRS_PER_OCCURRENCE) > 2:
        counts = Counter(key for line in lines for gloss in line for key in keys[gloss])
        known_keys = {key for key in known_keys if counts[key] >= min_count}
    entity_spans = {
        gloss: [span for span in spans[gloss] if span.kind in ("name", "number")]
        for gloss in distinct_glosses
    }
    copy_margins = Counter[str]()  # By key: the copied occurrences minus the uncopied ones.
    for line, text in zip(lines, pairs.texts, strict=True):
        for gloss in filter(entity_spans.get, line):
            for span in entity_spans[gloss]:
                is_copied = _is_copied(span, text, capitalizes_sentences, is_turkish)
                copy_margins[get_key(gloss, span)] += 1 if is_copied else -1
    uncopied_keys = {
        key for key, margin in copy_margins.items() if margin < 0 and key in known_keys
    }
    if is_canonical:
        uncopied_keys = known_keys & {"1"}  # The noun after it is singular.
    variant_numbered_keys = uncopied_keys & {
        fold_case(gloss, is_turkish)
        for gloss in distinct_glosses
        if spans[gloss][1:] and any(span.kind == "number" for span in spans[gloss])
    }

    spelling_counts = Counter[str]()
    for gloss, count in Counter(chain.from_iterable(lines)).items():
        for span, key in zip(spans[gloss], keys[gloss], strict=True):
            if key in variant_numbered_keys or (
                key in known_keys and span not in entity_spans[gloss]
            ):
                spelling_counts[span.word] += count
    # In ascending frequency, so that the most frequent spelling of each form is kept.
    forms = {
        fold_case(form, is_turkish): form for form, _ in reversed(spelling_counts.most_common())
    }
    rare_glosses = {
        gloss
        for gloss in distinct_glosses
        if [span.kind for span in spans[gloss]] == ["word"] and keys[gloss][0] not in known_keys
    }
    negation_glosses = {
        gloss for gloss in distinct_glosses if any(span.kind == "negation" for span in spans[gloss])
    }
    negated_indices = [
        index for index, line in enumerate(lines) if not negation_glosses.isdisjoint(line)
    ]
    return Lexicon(
        forms=sorted(forms.values()),
        uncopied_entities=sorted(uncopied_keys - variant_numbered_keys),
        variant_numbered_glosses=sorted(variant_numbered_keys),
        negation_words=sorted(_find_negation_words(pairs, negated_indices, scheme, is_spaced)),
        capitalizes_sentences=capitalizes_sentences,
        capitalizes_rare_words=(
            capitalizes_sentences and _are_mostly_capitalized(rare_glosses, lines, pairs.texts)
        ),
        has_word_spaces=is_spaced,
        is_turkish=is_turkish,
    )


def _are_mostly_capitalized(glosses: set[str], lines: list[list[str]], texts: list[str]) -> bool:
    """Return whether `texts` capitalize most non-initial words that spell one of `glosses`."""
    matches = (
        (find_word(gloss, text), text)
        for line, text in zip(lines, texts, strict=True)
        for gloss in glosses.intersection(line)
    )
    is_capitalized = [
        text[match.start].isupper() for match, text in matches if match and match.start
    ]
    return 2 * sum(is_capitalized) > len(is_capitalized)


def _is_copied(span: GlossSpan, text: str, is_cased: bool, is_turkish: bool) -> bool:
    """Return whether `text` contains the word of `span`, capitalized if `is_cased`."""
    match, lowercase_word = find_word(span.word, text), to_lowercase(span.word, is_turkish)
    if not match:
        return False
    return text[match] == (
        capitalize(lowercase_word, is_turkish, True) if is_cased else lowercase_word
    )


def learn_monolingual_lexicon(
    back_translated_pairs: Split, monolingual_texts: Sequence[str], scheme: Scheme
) -> Lexicon:
    """Return the forms of `back_translated_pairs` under `scheme` that are also words of the texts.

    The other forms are unreliable: a reverse model hallucinates glosses and mistranslates names.
    Each of `monolingual_texts` counts once, so that its samples do not inflate its words' counts.
    """
    index_by_text = {text: index for index, text in enumerate(back_translated_pairs.texts)}
    pairs = back_translated_pairs.take(
        [index_by_text[text] for text in monolingual_texts if text in index_by_text]
    )
    if not pairs:
        return Lexicon(forms=[])
    words = {word for text in pairs.texts for word in split_words(text.casefold())}
    forms = learn_lexicon(pairs, scheme).forms
    return Lexicon(forms=[form for form in forms if form.casefold() in words])


def _find_negation_words(
    pairs: Split, negated_indices: list[int], scheme: Scheme, is_spaced: bool
) -> Iterator[str]:
    """Yield the negation words of `scheme`, then a greedy set cover of the other negated pairs."""
    negated_pairs = pairs.take(negated_indices)
    candidates = filter_singletons(
        negated_pairs.normalize_pairs(),
        (split_words(text.casefold(), is_spaced) for text in negated_pairs.texts),
    )
    indices_by_word: dict[str, set[int]] = defaultdict(set)
    for index, text in enumerate(pairs.texts):
        for word in filter(candidates.__contains__, split_words(text.casefold(), is_spaced)):
            indices_by_word[word].add(index)
    unexplained_indices, explained_indices = set(negated_indices), set[int]()
    selected_words = [word for word in indices_by_word if is_negation(scheme, word)]
    while True:
        yield from selected_words
        explained_indices.update(*(indices_by_word[word] for word in selected_words))
        unexplained_indices -= explained_indices
        gains = {
            word: len(indices & unexplained_indices) for word, indices in indices_by_word.items()
        }
        indices_by_word = {
            word: indices_by_word[word]
            for word, gain in gains.items()
            if gain >= _MIN_NEGATED_PAIRS
        }
        eligible_words = [
            word
            for word, indices in indices_by_word.items()
            if gains[word] >= _MIN_NEGATED_FRACTION * len(indices - explained_indices)
        ]
        if not eligible_words:
            return
        selected_words = [max(eligible_words, key=gains.__getitem__)]
