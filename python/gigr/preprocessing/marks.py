"""Replaces the non-manual marks of a tokenized line with canonical tokens."""

from collections.abc import Callable, Sequence

from gigr.preprocessing.conventions import Conventions
from gigr.preprocessing.tokenizer import CLOSING_BRACKETS, OPENING_BRACKETS, Token
from gigr.text.normalization import ends_sentence, split_words

CLAUSE_PUNCTUATION = ",;:/、،"


def is_sentence_end(token: Token) -> bool:
    """Return whether `token` ends a sentence. An ellipsis does not."""
    return token.kind == "punctuation" and ends_sentence(token.text[0]) and ".." not in token.text


def is_boundary(token: Token) -> bool:
    """Return whether `token` ends a clause or a sentence."""
    return is_sentence_end(token) or (
        token.kind == "punctuation" and token.text in CLAUSE_PUNCTUATION
    )


def resolve_marks(
    tokens: list[Token], conventions: Conventions, is_negated: Callable[[Token], bool]
) -> list[Token]:
    """Return `tokens` with canonical tokens for each mark. `is_negated` finds a signed negation.

    A mark covers the bracketed tokens or the gloss that it is attached to, and otherwise the
    clause before it. One that starts a clause covers that clause.
    """
    if all(token.kind != "mark" for token in tokens):
        return tokens
    tokens = _move_marks_after_scopes(tokens)
    output: list[Token] = []
    clause_start, bracket_starts, bracket_start = 0, [], None
    for index, token in enumerate(tokens):
        if token.kind != "mark":
            _append_token(output, token)
            bracket_start = None
            if is_boundary(token):
                clause_start = len(output)
            elif token.kind == "punctuation" and token.text in OPENING_BRACKETS:
                bracket_starts.append(len(output))
            elif token.kind == "punctuation" and token.text in CLOSING_BRACKETS and bracket_starts:
                bracket_start = bracket_starts.pop()
            continue
        # A mark that follows another one has the same scope.
        boundary = output.pop() if output and output[-1].kind == "boundary" else None
        start = min(clause_start if bracket_start is None else bracket_start, len(output))
        scope = [token for token in output[start:] if token.kind != "punctuation"]
        rest = [token for token in tokens[index + 1 :][:3] if token.kind != "mark"]
        words = {word for token in scope for word in split_words(token.text.lower())}
        end = ""
        if token.text == "negation":
            # A negation sign directly before the scope, or near a single gloss, is the same one.
            neighbors = output[max(clause_start, start - 2) :]
            if len(scope) < 2:
                neighbors = [*output[clause_start:][-4:], *rest[:1]]
            if not any(map(is_negated, neighbors)):
                output.append(token._replace(kind="canonical", text="NOT"))
            is_attached = bracket_start is None and scope and scope[-1].position == token.position
            end = "," if len(scope) > 1 and len(rest) > 1 and not is_attached else ""
        elif token.text in ("question", "wh-question"):
            if token.text == "wh-question" and conventions.question_words.isdisjoint(words):
                output.append(token._replace(kind="canonical", text="WHQ"))
            end = "?"
        elif token.text == "rhetorical":
            output.append(token._replace(kind="canonical", text="RHQ"))
        else:
            if token.text == "condition" and conventions.conditional_words.isdisjoint(words):
                output.insert(start, token._replace(kind="canonical", text="IF"))
            end = ","
        if end := max(end, boundary.text if boundary else ""):
            output.append(token._replace(kind="boundary", text=end))
    # Brackets that only delimit a scope are not punctuation of the line.
    return [
        token._replace(kind="punctuation") if token.kind == "boundary" else token
        for token in output
        if token.kind != "punctuation" or token.text not in OPENING_BRACKETS + CLOSING_BRACKETS
    ]


def _append_token(output: list[Token], token: Token) -> None:
    """Append `token`. Of typed punctuation and a mark's boundary before it, only one stays."""
    if is_boundary(token) and output and output[-1].kind == "boundary":
        boundary = output.pop()
        token = token._replace(text="?") if boundary.text == "?" else token
    output.append(token)


def _move_marks_after_scopes(tokens: Sequence[Token]) -> list[Token]:
    """Move a clause's leading marks to its end, or into the clause before if it has only marks."""
    output: list[Token] = []
    leading_marks: list[Token] = []
    has_glosses = False
    for token in [*tokens, Token("punctuation", ".", "", -1)]:
        if token.kind == "mark" and not has_glosses:
            leading_marks.append(token)
            continue
        if is_boundary(token):
            index = len(output)
            while not has_glosses and index and output[index - 1].kind == "punctuation":
                index -= 1
            output[index:index], leading_marks = leading_marks, []
        has_glosses = not is_boundary(token) and (has_glosses or token.kind != "punctuation")
        output.append(token)
    return output[:-1]
