"""Conversion of non-manual tiers into the marks of a gloss line, as in `[ME UNDERSTAND]neg`."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gigr.errors import GigrError
from gigr.readers.elan.eaf import Annotation
from gigr.readers.elan.signers import find_requested_tiers
from gigr.readers.elan.tiers import Tier, tokenize_tier_name
from gigr.readers.elan.timeline import Signs, compute_overlap
from gigr.readers.options import ReadOptions
from gigr.text.messages import format_list

log = logging.getLogger(__name__)

type Marks = list[Annotation]
"""Annotations whose values are keys of `_MARK_PATTERNS`, by start time."""

_NO_TIERS = "none"  # The value of --nonmanual-field that disables all non-manual tiers.
_HEADSHAKE = "headshake"  # A movement, which `_resolve_headshakes` may convert to `neg`.
# The words of a tier name or an annotation value that denote each mark. The first match applies.
_MARK_PATTERNS = {
    "rhq": r"rh ?q?|rhet\w*( q(uestions?)?)?",
    "whq": r"wh ?(q|questions?)?|content questions?|w fragen?",
    "q": r"(yes no|y ?n|polar)( ?q| questions?)?|q|questions?|entscheidungsfragen?",
    "cond": r"cond|condition(als?)?( when)?|konditional",
    "t": r"t|top|tm|topi[ck](s|ali[sz]ation)?( focus)?",
    "neg": r"neg|negat(ion|ive|ed|ie)|verneinung|ontkenning",
    _HEADSHAKE: r"hs|(head ?)?shak(es?|ing)|(kopf ?)?schütteln|(hoofd ?)?schudden",
}
# The words that may accompany those of a mark in a tier name, or form the name of a tier whose
# values denote the marks.
_ARTICULATOR_WORDS = re.compile(
    r"\b(head|hm|kopf|hoofd|(eye ?)?brows?|augenbrauen|wenkbrauwen|non ?manu[ae]l+[es]?|nm[mfs]?s?"
    r"|gramm(ar|atical)|(sentence|clause) type|movements?|mvmt|mark(ers?|ings?|s)|features?"
    r"|signals?|eyes?|and)\b"
)
# A value with one of these words is not a mark, even if its tier's name denotes one.
_NON_MARK_VALUE = re.compile(
    r"(?i)(no|none|neutral|n/?a|false|0|-|onset|offset|when)$|(no|not|non|without)[ -](?!man)"
)
_OTHER_MOVEMENT = re.compile(r"nod|tilt|nick|knik")
# Such a tier name may also denote the subject of a conversation, or an interviewer's question.
_AMBIGUOUS_NAMES = ("question", "questions", "condition", "t", "top")
_CLAUSE_MARKS = ("neg", "q", "whq")
_MAX_MERGED_GAP = 100  # In milliseconds, between two annotations that form one mark.
_MAX_NEGATION_DELAY = 500  # In milliseconds, from a sign to a negation that overlaps no sign.


def select_nonmanual_names(documents: Mapping[Path, list[Tier]], options: ReadOptions) -> set[str]:
    """Return the non-manual tier names in `documents`: standard ones, and those in `options`."""
    if options.nonmanual_field == (_NO_TIERS,):
        return set()
    source = str(next(iter(documents)))
    tiers = [tier for file_tiers in documents.values() for tier in file_tiers]
    names = set(find_requested_tiers(source, tiers, options.nonmanual_field, "--nonmanual-field"))
    requested_tiers = [tier for tier in tiers if tier.name in names and tier.annotations]
    marked_names = {tier.name for tier in requested_tiers if any(_parse_marks(tier))}
    if unmarked_names := sorted({tier.name for tier in requested_tiers} - marked_names):
        log.warning(
            f"{source}: neither the names nor the values of the tiers {format_list(unmarked_names)}"
            " denote a non-manual mark. Expected neg, headshake, q, whq, rhq, topic or cond."
        )
    names |= {tier.name for tier in tiers if _has_standard_name(tier)}
    requested_names = names & set(options.nonmanual_field)
    if conflicting_names := requested_names & set(options.gloss_field + options.text_field):
        raise GigrError(
            f"{source}: --nonmanual-field names a tier of glosses or text: "
            f"{format_list(sorted(conflicting_names))}"
        )
    return names - set(options.gloss_field + options.text_field)


def collect_marks(
    path: Path, tiers: list[Tier], gloss_tiers: list[Tier], signs: Signs, is_only_signer: bool
) -> tuple[Marks, list[str]]:
    """Return the marks of one signer, and the names of the tiers that they come from.

    Args:
        path: The file, for messages.
        tiers: The non-manual tiers of all signers.
        gloss_tiers: The signer's gloss tiers.
        signs: The signer's signs.
        is_only_signer: Whether a tier that names no signer belongs to this one.
    """
    signers = {tier.signer for tier in gloss_tiers} - {""}
    suffixes = {tier.signer_suffix for tier in gloss_tiers} - {()}
    marks_by_tier = {}
    for tier in tiers:
        if not (tier_marks := list(_parse_marks(tier))):
            continue
        if tier.signer and signers:
            is_same_signer = tier.signer in signers
        elif tier.signer_suffix and suffixes:
            is_same_signer = tier.signer_suffix in suffixes
        elif not (is_same_signer := is_only_signer):
            log.warning(
                f"{path}: skipped the non-manual tier {tier.name!r} for {gloss_tiers[0].name!r}, "
                "because it names no participant. Set the participant in ELAN."
            )
        if is_same_signer:
            marks_by_tier[tier.name] = tier_marks
    marks = _resolve_headshakes(sorted(mark for marks in marks_by_tier.values() for mark in marks))
    return [_attach_negation(mark, signs) for mark in _merge_marks(marks)], list(marks_by_tier)


def format_scopes(glosses: list[str], signs: Signs, marks: Marks) -> str:
    """Return the line of `glosses`, one for each of `signs`, with the scopes of `marks`."""
    scopes: list[tuple[int, int, str]] = []  # The first index, the last index and the mark.
    start, end = signs[0].start, max(sign.end for sign in signs)
    overlapping_marks = [mark for mark in marks if mark.start <= end and mark.end >= start]
    # Where scopes cross, the later mark in this order is truncated.
    for mark in sorted(overlapping_marks, key=lambda mark: mark.value == "neg"):
        if not (indices := [index for index, sign in enumerate(signs) if _covers_sign(mark, sign)]):
            continue
        first, last = indices[0], indices[-1]
        for other_first, other_last, _ in scopes:
            if other_first < first <= other_last < last:
                first = other_last + 1
            elif first < other_first <= last < other_last:
                last = other_first - 1
        is_whole_sentence = last - first + 1 == len(signs)
        if (first, last, mark.value) not in scopes and not (
            mark.value == "t" and is_whole_sentence
        ):
            scopes.append((first, last, mark.value))
    glosses = list(glosses)
    for first, last, name in sorted(scopes, key=lambda s: (s[1] - s[0], s[2] != "neg")):
        glosses[first] = f"[{glosses[first]}"
        glosses[last] += f"]{name}"
    return " ".join(glosses)


def _covers_sign(mark: Annotation, sign: Annotation) -> bool:
    """Return whether `mark` overlaps half of `sign`, or is a clause mark mostly within `sign`."""
    duration = sign.end - sign.start
    if mark.value in _CLAUSE_MARKS:
        duration = min(duration, mark.end - mark.start)
    return 2 * compute_overlap(mark, sign) >= duration


def _get_name_words(tier: Tier) -> str:
    return " ".join(w for w in tier.kind if w not in tier.signer_suffix and not w.isdecimal())


def _has_standard_name(tier: Tier) -> bool:
    name = _get_name_words(tier)
    remainder = " ".join(_ARTICULATOR_WORDS.sub("", name).split())
    is_mark_name = any(re.fullmatch(pattern, remainder) for pattern in _MARK_PATTERNS.values())
    return bool(name) and (is_mark_name or not remainder) and not tier.is_machine_generated


def _find_marks(words: str) -> list[str]:
    """Return the marks that `words` denote: at most one kind of question, and any others."""
    names = [name for name, regex in _MARK_PATTERNS.items() if re.search(rf"\b({regex})\b", words)]
    questions = [name for name in names if name.endswith("q")]
    return questions[:1] + [name for name in names if name not in questions]


def _parse_marks(tier: Tier) -> Iterator[Annotation]:
    """Yield the marks of `tier`, whose name or else whose values denote their kinds."""
    name = _get_name_words(tier)
    tier_marks = [] if name in _AMBIGUOUS_NAMES else _find_marks(name)
    for annotation in tier.annotations:
        words = " ".join(tokenize_tier_name(annotation.value))
        value_marks = _find_marks(words)
        if "head" in name.split():  # On head tiers, `t` and `top` denote a tilt or a position.
            value_marks = [mark for mark in value_marks if mark != "t" or "topi" in words]
        is_other_movement = _OTHER_MOVEMENT.search(words) and not value_marks
        if not (is_other_movement or _NON_MARK_VALUE.match(annotation.value)):
            marks = tier_marks if len(tier_marks) == 1 else value_marks
            yield from (annotation._replace(value=mark) for mark in marks)


def _resolve_headshakes(marks: Marks) -> Marks:
    """Return `marks` with each headshake converted to `neg`.

    A headshake is removed instead if a `neg` or `whq` mark overlaps at least half of it.
    """
    overriding_marks = [mark for mark in marks if mark.value in ("neg", "whq")]
    return [
        mark._replace(value="neg") if mark.value == _HEADSHAKE else mark
        for mark in marks
        if mark.value != _HEADSHAKE
        or all(
            2 * compute_overlap(mark, other) < mark.end - mark.start for other in overriding_marks
        )
    ]


def _merge_marks(marks: Marks) -> Marks:
    """Return `marks` with the adjacent or overlapping ones of each kind merged."""
    merged_marks: Marks = []
    last_indices: dict[str, int] = {}
    for mark in marks:
        index = last_indices.get(mark.value)
        if index is not None and mark.start - merged_marks[index].end <= _MAX_MERGED_GAP:
            end = max(mark.end, merged_marks[index].end)
            merged_marks[index] = merged_marks[index]._replace(end=end)
        else:
            last_indices[mark.value] = len(merged_marks)
            merged_marks.append(mark)
    return merged_marks


def _attach_negation(mark: Annotation, signs: Signs) -> Annotation:
    """Move the negation `mark` onto the last of `signs` before it, if it covers none of them."""
    if mark.value != "neg":
        return mark
    nearby_signs = [
        sign
        for sign in signs
        if sign.end >= mark.start - _MAX_NEGATION_DELAY and sign.start <= mark.end
    ]
    previous_signs = [sign for sign in nearby_signs if sign.start < mark.start]
    if not previous_signs or any(_covers_sign(mark, sign) for sign in nearby_signs):
        return mark
    return previous_signs[-1]._replace(value=mark.value)
