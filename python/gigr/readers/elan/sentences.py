"""Segmentation of the signs in ELAN files into sentences, with or without translations."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gigr.readers.elan.nonmanual import collect_marks, select_nonmanual_names
from gigr.readers.elan.signers import (
    build_signer_labels,
    get_participant,
    group_tiers_by_signer,
    select_tier_names,
)
from gigr.readers.elan.signs import (
    are_mostly_multiword,
    collect_signs,
    describe_tiers,
    detect_line_annotations,
    get_named_tiers,
    join_glosses,
)
from gigr.readers.elan.tiers import Tier, is_sentence_tier_name, read_tiers
from gigr.readers.elan.timeline import Signs, assign_signs, split_at_pauses
from gigr.readers.options import ReadOptions

log = logging.getLogger(__name__)


class Sentence(NamedTuple):
    """One signer's gloss line.

    Attributes:
        signer: The signer's display name, which is unique within a file.
        participant: The PARTICIPANT attribute of the gloss tiers, or "".
        start: The start time in milliseconds.
        end: The end time in milliseconds.
        glosses: The gloss line.
        is_isolated_sign: Whether it is a single sign outside the sentences that a tier marks.
    """

    signer: str
    participant: str
    start: float
    end: float
    glosses: str
    is_isolated_sign: bool


class _Segment(NamedTuple):
    start: float
    end: float
    signs: Signs
    is_isolated_sign: bool


def read_sentences(path: Path, options: ReadOptions, pause: float | None = None) -> list[Sentence]:
    """Return the sentences of all signers in `path` by start time. `options` select the tiers.

    Without a sentence tier, signs are split at gaps, with `pause` as in `SentenceSegmenter`.
    """
    documents = {path: read_tiers(path, options)}
    gloss_names, text_names = select_tier_names(documents, options)
    sentences = extract_sentences(documents, gloss_names, text_names, options, pause)
    return [sentence for _, sentence in sentences]


def extract_sentences(
    documents: Mapping[Path, list[Tier]],
    gloss_names: list[str],
    text_names: list[str],
    options: ReadOptions,
    pause: float | None = None,
) -> list[tuple[Path, Sentence]]:
    """Return the (path, sentence) pairs of `documents`, sorted by path and start time.

    Args:
        documents: The tiers of each file.
        gloss_names: The names of the gloss tiers.
        text_names: The names of the tiers that mark sentences, if `options` set `text_field`.
        options: The user's selection of tiers.
        pause: The gap in seconds that ends a sentence where no tier marks one. None adapts it.
    """
    labelled_segments, nonmanual_names = [], select_nonmanual_names(documents, options)
    log_messages: dict[str, None] = {}
    for path, tiers in documents.items():
        all_gloss_tiers = get_named_tiers(path, tiers, gloss_names)
        groups = list(group_tiers_by_signer(str(path), all_gloss_tiers, [], options))
        requested_tiers = get_named_tiers(path, tiers, text_names) if options.text_field else []
        nonmanual_tiers = [tier for tier in tiers if tier.name in nonmanual_names]
        labels = build_signer_labels([gloss_tiers for _, gloss_tiers, _ in groups])
        for label, (signer, gloss_tiers, _) in zip(labels, groups, strict=True):
            signs = collect_signs(str(path), gloss_tiers)
            candidate_tiers = [
                tier for tier in requested_tiers if tier.signer in ("", signer) or len(groups) == 1
            ] or _find_sentence_tiers(tiers, gloss_tiers, signer)
            sentence_tier = _select_sentence_tier(candidate_tiers, signs)
            participant = get_participant(gloss_tiers)
            marks, mark_names = collect_marks(
                path, nonmanual_tiers, gloss_tiers, signs, len(groups) == 1
            )
            labelled_segments += [
                (path, label, participant, marks, segment)
                for segment in _segment_signs(signs, sentence_tier, pause)
            ]
            description = describe_tiers(gloss_tiers, mark_names)
            boundary_source = repr(sentence_tier.name) if sentence_tier else "pauses"
            log_messages[f"{description}, sentences from {boundary_source}"] = None
    for message in log_messages:
        log.info(f"ELAN: {message}")
    are_lines = detect_line_annotations([segment.signs for *_, segment in labelled_segments])
    sentences = [
        (
            path,
            Sentence(
                label, participant, start, end, join_glosses(signs, are_lines, marks), isolated
            ),
        )
        for path, label, participant, marks, (start, end, signs, isolated) in labelled_segments
    ]
    return sorted(sentences, key=lambda entry: (entry[0], entry[1].start))


def _find_sentence_tiers(tiers: list[Tier], gloss_tiers: list[Tier], signer: str) -> list[Tier]:
    """Return the `tiers` of `signer` that are named for sentences, or group `gloss_tiers`' signs.

    A parent tier groups the signs if it has at most half as many annotations as its child.
    """
    child_counts = {tier.parent: len(tier.annotations) for tier in reversed(gloss_tiers)}
    return [
        tier
        for tier in tiers
        if (not signer or tier.signer in ("", signer))
        and not tier.is_machine_generated
        and tier not in gloss_tiers
        and (
            is_sentence_tier_name(tier.name)
            or 2 * len(tier.annotations) <= child_counts.get(tier.name, -1)
        )
    ]


def _select_sentence_tier(tiers: list[Tier], signs: Signs) -> Tier | None:
    """Return the first of `tiers` that overlaps the most `signs`, or None if none overlaps any."""
    sign_counts = [sum(map(len, assign_signs(signs, tier.annotations)[0])) for tier in tiers]
    return tiers[sign_counts.index(max(sign_counts))] if any(sign_counts) else None


def _segment_signs(
    signs: Signs, sentence_tier: Tier | None, pause: float | None
) -> Iterator[_Segment]:
    """Yield the sentences that `sentence_tier` marks, then the other `signs` split at pauses."""
    annotations = sentence_tier.annotations if sentence_tier else []
    signs_by_sentence, signs_by_gap = assign_signs(signs, annotations)
    for annotation, sentence_signs in zip(annotations, signs_by_sentence, strict=True):
        if sentence_signs:
            yield _Segment(annotation.start, annotation.end, sentence_signs, False)
    are_lines = are_mostly_multiword(signs)
    for gap in signs_by_gap:
        segments = [[line] for line in gap] if are_lines else split_at_pauses(gap, pause)
        for segment in segments:
            is_isolated_sign = bool(annotations) and len(segment) == 1 and not are_lines
            end = max(sign.end for sign in segment)
            yield _Segment(segment[0].start, end, segment, is_isolated_sign)
