"""Selects between translating a multi-clause sentence as a unit and translating each clause."""

import re
from collections.abc import Callable, Sequence
from itertools import islice, pairwise
from typing import NamedTuple

from gigr.adequacy.validation import HypothesisValidator
from gigr.preprocessing.preprocessor import Preprocessor, Sentence
from gigr.translation.results import Result, merge_results

_WORD_OR_PUNCTUATION = re.compile(r"[\w'\u2019]+|[,.;?!]")


class ScoredResult(NamedTuple):
    """A result and its score without a length penalty, which is additive over clauses."""

    result: Result
    score: float


def translate_with_clauses(
    sentences: list[Sentence],
    translate: Callable[[list[Sentence]], list[ScoredResult]],
    preprocessor: Preprocessor,
    validator: HypothesisValidator,
) -> list[Result]:
    """Return a result for each of `sentences`, by applying `translate` to it or to its clauses.

    The clauses are used if the sentence's translation may change a negation's scope or omit a
    question. For a model whose input has no commas, they are also used if they score higher.
    """
    scored_results, retries = translate(sentences), []
    results = [result for result, _ in scored_results]
    for index, (sentence, result) in enumerate(zip(sentences, results, strict=True)):
        if len(clauses := preprocessor.split_clauses(sentence)) == 1:
            continue
        if not preprocessor.index.has_form(","):
            retries.append((index, clauses, _is_negated(sentence)))
        elif _moves_negation(clauses, result, validator.contains_negation) or _omits_question(
            sentence, result.text, preprocessor.conventions.question_words
        ):
            retries.append((index, clauses, True))
    clause_results = iter(translate([clause for _, clauses, _ in retries for clause in clauses]))
    for index, clauses, is_required in retries:
        parts = list(islice(clause_results, len(clauses)))
        if is_required or sum(part.score for part in parts) > scored_results[index].score:
            results[index] = merge_results([part.result for part in parts])
    return results


def _is_negated(sentence: Sentence) -> bool:
    return any(gloss.is_negated for gloss in sentence.glosses)


def _moves_negation(
    clauses: Sequence[Sentence], result: Result, is_negation_word: Callable[[str], bool]
) -> bool:
    """Return whether `result`, which translates all `clauses`, negates one that is not negated.

    A negation word applies to the next word that is aligned with a gloss. It may apply to a topic,
    as "I have no money" does for `MONEY, ME NONE`, if its clause has nothing else to negate.
    """
    if not any(map(_is_negated, clauses)):
        return False
    clause_by_position = {
        token.position: index
        for index, clause in enumerate(clauses)
        for token in clause.tokens
        if token.kind != "punctuation"
    }
    clause_by_offset = {
        link.start: clause_by_position[link.position]
        for link in result.alignment
        if link.position in clause_by_position
    }
    is_in_scope = False
    for match in _WORD_OR_PUNCTUATION.finditer(result.text):
        if is_negation_word(match[0]) or not match[0][0].isalnum():
            is_in_scope = match[0][0].isalnum()
        elif is_in_scope and (index := clause_by_offset.get(match.start())) is not None:
            later_clauses = {i for offset, i in clause_by_offset.items() if offset > match.start()}
            is_topic = index + 1 not in later_clauses and any(
                map(_is_negated, clauses[index + 1 :][:1])
            )
            if not (_is_negated(clauses[index]) or is_topic):
                return True
            is_in_scope = False
    return False


def _omits_question(sentence: Sentence, text: str, question_words: frozenset[str]) -> bool:
    """Return whether `text` has fewer questions than `sentence`, apart from rhetorical ones."""
    question_count = sum(
        token.text == "?" and previous.text.lower() not in question_words
        for previous, token in pairwise(sentence.tokens)
    )
    return text.count("?") < question_count
