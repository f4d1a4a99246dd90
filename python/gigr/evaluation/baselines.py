"""Baselines that require no training. The settings of each are tuned for BLEU on the dev split."""

import unicodedata
from collections.abc import Callable
from itertools import pairwise, product

from gigr.corpus import Corpus
from gigr.corpus.schemes import compute_scheme_fits, select_best_scheme
from gigr.metrics.comparison import System
from gigr.metrics.neighbours import MAX_NGRAM_ORDER, NeighbourIndex
from gigr.metrics.scores import MAX_TUNING_PAIRS, bleu
from gigr.parsing import GlossBatch, parse_batch
from gigr.parsing.ragged import gather_rows
from gigr.text.normalization import tokenize_text

_CASE_CONVERTERS: dict[str, Callable[[str], str]] = {
    "lower case": str.lower,
    "sentence case": str.capitalize,
    "case as written": str,
}
# The separator between the lexical components of a gloss. None leaves the gloss unparsed.
_COMPONENT_SEPARATORS = {
    "whole glosses": None,
    "no markers, parts spaced": " ",
    "no markers, parts hyphenated": "-",
    "no markers, parts run together": "",
}


def build_copy_baseline(corpus: Corpus, lines: list[str], tokenize: str) -> System:
    """Return a system that outputs each of the gloss `lines` as its own translation.

    Marker removal and letter case are tuned on `corpus.dev`, with the BLEU tokenizer `tokenize`.
    """
    dev = corpus.dev.sample(MAX_TUNING_PAIRS)
    scheme = select_best_scheme(compute_scheme_fits(corpus.train.glosses))
    dev_batch = parse_batch(dev.glosses, scheme=scheme)
    gloss_format, case = max(
        product(_COMPONENT_SEPARATORS, _CASE_CONVERTERS),
        key=lambda settings: bleu(_copy_glosses(dev_batch, *settings), dev.texts, tokenize),
    )
    hypotheses = _copy_glosses(parse_batch(lines, scheme=scheme), gloss_format, case)
    return System("copying", hypotheses, f"{gloss_format}, {case}")


def build_reverse_copy_baseline(corpus: Corpus, lines: list[str], tokenize: str) -> System:
    """Return a system that outputs each of the text `lines` as its own glosses.

    The sides of `corpus` must already be swapped. Punctuation and letter case are tuned on its dev
    split, with the BLEU tokenizer `tokenize`.
    """
    dev = corpus.dev.sample(MAX_TUNING_PAIRS)
    case_converters = {"upper case": str.upper, **_CASE_CONVERTERS}

    def copy_texts(texts: list[str], keep_punctuation: bool, case: str) -> list[str]:
        sentences = (tokenize_text(text).split() for text in texts)
        filtered_sentences = (
            [token for token in tokens if keep_punctuation or not _is_punctuation(token)]
            for tokens in sentences
        )
        return [case_converters[case](" ".join(tokens)) for tokens in filtered_sentences]

    keep_punctuation, case = max(
        product((False, True), case_converters),
        key=lambda settings: bleu(copy_texts(dev.glosses, *settings), dev.texts, tokenize),
    )
    description = f"{'with' if keep_punctuation else 'no'} punctuation, {case}"
    return System("copying", copy_texts(lines, keep_punctuation, case), description)


def build_retrieval_baseline(
    corpus: Corpus, lines: list[str], tokenize: str, reverse: bool = False
) -> System:
    """Return a system that outputs, for each of `lines`, the target of the nearest training source.

    The n-gram order and IDF weighting are tuned on `corpus.dev`, with the BLEU tokenizer
    `tokenize`. With `reverse`, the sources are texts, and are tokenized before the search.
    """
    dev = corpus.dev.sample(MAX_TUNING_PAIRS)
    documents, queries = corpus.train.glosses, dev.glosses + lines
    if reverse:
        documents, queries = list(map(tokenize_text, documents)), list(map(tokenize_text, queries))
    neighbours = NeighbourIndex(documents, queries)

    def retrieve_targets(query_indices: range, max_order: int, idf: bool) -> list[str]:
        nearest_indices = neighbours.find_nearest(query_indices, max_order, idf)
        return [corpus.train.texts[index] for index in nearest_indices]

    max_order, idf = max(
        product(range(1, MAX_NGRAM_ORDER + 1), (False, True)),
        key=lambda settings: bleu(
            retrieve_targets(range(len(dev)), *settings), dev.texts, tokenize
        ),
    )
    hypotheses = retrieve_targets(range(len(dev), len(dev) + len(lines)), max_order, idf)
    weighting = "weighted by rarity" if idf else "unweighted"
    unit = "word" if reverse else "gloss"
    return System("nearest sentence", hypotheses, f"{unit} n-grams up to {max_order}, {weighting}")


def _is_punctuation(token: str) -> bool:
    return all(unicodedata.category(character)[0] == "P" for character in token)


def _copy_glosses(batch: GlossBatch, gloss_format: str, case: str) -> list[str]:
    separator = _COMPONENT_SEPARATORS[gloss_format]
    words = (
        batch.glosses
        if separator is None
        else [separator.join(components) for components in _get_lexical_components(batch.types)]
    )
    lines = gather_rows(words, batch.gloss_type, batch.sentence_ptr)
    return [_CASE_CONVERTERS[case](" ".join(line)) for line in lines]


def _get_lexical_components(batch: GlossBatch) -> list[list[str]]:
    """Return the root and the other lexical components of each gloss in `batch`, in order."""
    forms, roles = batch.forms, batch.roles
    node_texts = [forms[form_id] for form_id in batch.node_form.tolist()]
    is_lexical = [roles[role_id] == "lexical" for role_id in batch.node_role.tolist()]
    spans = zip(pairwise(batch.gloss_ptr.tolist()), batch.root.tolist(), strict=True)
    return [
        [node_texts[node] for node in range(*span) if is_lexical[node] or node == root]
        for span, root in spans
    ]
