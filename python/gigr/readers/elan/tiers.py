"""Detection of the content type and the signer of each tier of an ELAN file."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from gigr.readers.elan.eaf import Annotation, EafTier, read_eaf
from gigr.readers.options import ReadOptions
from gigr.text.field_names import (
    GIGR_ANNOTATOR,
    GIGR_TIER_MARKER,
    find_gloss_fields,
    find_text_fields,
    normalize_name,
)

_NON_DOMINANT_HAND_WORD = r"lh|l|left|links|non|nondominant|nondom|nd|ndh|weak|passive"
_HAND_WORD = re.compile(
    rf"{_NON_DOMINANT_HAND_WORD}|rh|r|right|rechts|main|dominant|dom|dh|strong|active|hand"
)
_MACHINE_WORD = re.compile(r"machine|maschinell\w*|automati\w+|mt")
_SEGMENT_WORD = re.compile(
    r"(sentence|utterance|segment|clause|phrase)s?|segmentation|clu|äusserung"
)
_SIGNER_SUFFIX = re.compile(r"(?:@(.+)|[\W_]([A-C]|(?i:s|p|signer)[ _]?\d+))$")


@dataclass(frozen=True)
class Tier:
    """An ELAN tier with its detected signer and kind.

    Attributes:
        name: The tier's name in the file.
        signer: A key that is equal for all tiers of one signer, or "" if the signer is unknown.
        participant: The signer as a PARTICIPANT attribute states it, or "".
        signer_tag: The words of `name` that identify the signer, such as the A of `Gloss A`.
        kind: The words of `name` except those for the signer. It may be empty.
        annotations: The timed annotations, by start time.
        untimed_count: The number of annotations omitted for lack of a time.
        parent: The name of the parent tier, if any.
        is_machine_generated: Whether gigr or another translation system wrote the tier.
    """

    name: str
    signer: str
    participant: str
    signer_tag: str
    kind: tuple[str, ...]
    annotations: list[Annotation]
    untimed_count: int
    parent: str | None
    is_machine_generated: bool

    @property
    def has_values(self) -> bool:
        """Whether any annotation is non-empty."""
        return any(annotation.value for annotation in self.annotations)

    @property
    def base_name(self) -> str:
        """The name without a signer suffix such as `_A`."""
        return _SIGNER_SUFFIX.sub("", self.name)

    @property
    def signer_suffix(self) -> tuple[str, ...]:
        """The words of the suffix that `base_name` omits."""
        return tokenize_tier_name(self.name.removeprefix(self.base_name))

    @property
    def option_value(self) -> str:
        """The value of --gloss-field or --text-field that selects this kind for every signer."""
        names = (self.name, self.base_name)
        matching_names = (name for name in names if tokenize_tier_name(name) == self.kind)
        return next(matching_names, " ".join(self.kind))

    @property
    def kind_without_hand(self) -> tuple[str, ...]:
        """`kind` without the words that identify a hand."""
        return tuple(word for word in self.kind if not _HAND_WORD.fullmatch(word))

    @property
    def is_non_dominant_hand(self) -> bool:
        """Whether `kind` names the left or non-dominant hand."""
        return any(re.fullmatch(_NON_DOMINANT_HAND_WORD, word) for word in self.kind)


def tokenize_tier_name(name: str) -> tuple[str, ...]:
    """Return the normalized words of `name`, including numbers, which distinguish S1 from S2."""
    name = GIGR_TIER_MARKER.sub(GIGR_ANNOTATOR, name)  # A draft's number is not a signer id.
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\b[RL]H)(?=\w)", " ", name)
    return tuple(re.findall(r"[^\W\d_]+|\d+", normalize_name(spaced_name)))


def is_sentence_tier_name(name: str) -> bool:
    """Return whether `name` denotes a tier with one annotation per sentence."""
    has_segment_word = any(map(_SEGMENT_WORD.fullmatch, tokenize_tier_name(name)))
    return bool(find_text_fields([name])) or (has_segment_word and not find_gloss_fields([name]))


def read_tiers(path: Path, options: ReadOptions) -> list[Tier]:
    """Return the tiers of the ELAN file `path`. The fields in `options` guide signer detection."""
    eaf_tiers = read_eaf(path)
    name_words = {name: tokenize_tier_name(name) for name in eaf_tiers}
    manual_names = [name for name in eaf_tiers if not _is_machine_generated(name, eaf_tiers[name])]

    def find_requested_tiers(requested_names: tuple[str, ...]) -> list[str]:
        return [
            name
            for requested_name in requested_names
            for name in manual_names
            if set(tokenize_tier_name(requested_name)) <= set(name_words[name])
        ]

    gloss_names = [manual_names[index] for index in find_gloss_fields(manual_names)]
    gloss_names += find_requested_tiers(options.gloss_field)
    text_names = [manual_names[index] for index in find_text_fields(manual_names)]
    text_names += find_requested_tiers(options.text_field)
    signer_words = _find_signer_words(
        [name for name in gloss_names if name not in text_names],
        [name for name in text_names if name not in gloss_names],
    )
    signer_tags = {
        name: " ".join(word for word in name_words[name] if word in signer_words)
        for name in eaf_tiers
    }
    participants_by_tag = {
        signer_tags[name]: eaf_tiers[name].participant
        for name in manual_names
        if signer_tags[name] and eaf_tiers[name].participant
    }
    participants = {
        name: eaf_tier.participant or participants_by_tag.get(signer_tags[name], "")
        for name, eaf_tier in eaf_tiers.items()
    }
    # A participant such as `unknown` may occur on the tiers of several signers.
    gloss_signers = {(participants[name], signer_tags[name]) for name in gloss_names}
    tag_counts = Counter(participant for participant, tag in gloss_signers if tag)
    tiers = []
    for name, eaf_tier in eaf_tiers.items():
        participant, tag = participants[name], signer_tags[name]
        signer = participant or tag
        if participant and tag_counts[participant] > 1:
            signer = f"{participant} {tag}" if tag else ""
        excluded_words = {*signer_words, *tokenize_tier_name(participant)}
        tier = Tier(
            name=name,
            signer=signer,
            participant=participant,
            signer_tag=tag,
            kind=tuple(word for word in name_words[name] if word not in excluded_words),
            annotations=eaf_tier.annotations,
            untimed_count=eaf_tier.untimed_count,
            parent=eaf_tier.parent,
            is_machine_generated=name not in manual_names,
        )
        tiers.append(tier)
    return tiers


def _is_machine_generated(name: str, eaf_tier: EafTier) -> bool:
    """Return whether gigr wrote `eaf_tier`, or `name` denotes a machine translation."""
    if eaf_tier.annotator == GIGR_ANNOTATOR or GIGR_TIER_MARKER.search(name):
        return True
    has_machine_word = any(map(_MACHINE_WORD.fullmatch, tokenize_tier_name(name)))
    return bool(find_text_fields([name])) and has_machine_word


def _find_signer_words(gloss_names: list[str], text_names: list[str]) -> set[str]:
    """Return the words of tier names that identify signers, such as the A of `Gloss A`.

    They occur in both `gloss_names` and `text_names`, or are signer suffixes of `gloss_names`.
    """
    words = {word for name in gloss_names for word in tokenize_tier_name(name)}
    words &= {word for name in text_names for word in tokenize_tier_name(name)}
    suffixes = {
        tokenize_tier_name(match[1] or match[2])
        for name in gloss_names
        if (match := _SIGNER_SUFFIX.search(name))
    }
    words |= {word for suffix in suffixes if len(suffixes) > 1 for word in suffix}
    return {
        word for word in words if not _HAND_WORD.fullmatch(word) and not find_text_fields([word])
    }
