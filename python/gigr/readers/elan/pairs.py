"""The pairs of glosses and translations in ELAN files."""

import logging
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.readers.elan.nonmanual import Marks, collect_marks, select_nonmanual_names
from gigr.readers.elan.sentences import extract_sentences
from gigr.readers.elan.signers import (
    get_option_values,
    get_participant,
    group_tiers_by_signer,
    select_tier_names,
)
from gigr.readers.elan.signs import (
    collect_signs,
    describe_tiers,
    detect_line_annotations,
    get_named_tiers,
    join_glosses,
    log_skipped_count,
)
from gigr.readers.elan.tiers import Tier, read_tiers
from gigr.readers.elan.timeline import Signs, assign_signs
from gigr.readers.fields import require_single_field
from gigr.readers.options import ReadOptions
from gigr.readers.pairs import Pair, clean_pairs
from gigr.text.field_names import normalize_name
from gigr.text.messages import format_list

log = logging.getLogger(__name__)

_SPLIT_BY_SIGNER_VALUES = ("signer", "participant", "speaker")
_SPLIT_BY_FILE_VALUES = ("file", "document")


class _AlignedTier(NamedTuple):
    """The sentences of a text tier: `signs_by_sentence[i]` overlap `texts[i]`."""

    source: str
    signs_by_sentence: list[Signs]
    texts: list[str]
    split: str | None
    group: str
    marks: Marks


def read_elan(splits_by_path: Mapping[Path, str | None], options: ReadOptions) -> list[Pair]:
    """Return the pairs of the files in `splits_by_path`, from the tiers that `options` select."""
    split_by = normalize_name(options.split_by or "")
    if split_by and split_by not in _SPLIT_BY_SIGNER_VALUES + _SPLIT_BY_FILE_VALUES:
        raise GigrError(
            f"--split-by must be `signer` or `file` for ELAN files, not {options.split_by!r}"
        )
    documents = {path: read_tiers(path, options) for path in splits_by_path}
    gloss_names, text_names = select_tier_names(documents, options)
    text_found = any(
        tier.name in text_names and tier.has_values
        for tiers in documents.values()
        for tier in tiers
    )
    if not options.requires_text(text_found):
        sentences = extract_sentences(documents, gloss_names, text_names, options)
        return [Pair(sentence.glosses, "", splits_by_path[path]) for path, sentence in sentences]
    aligned_tiers, nonmanual_names = [], select_nonmanual_names(documents, options)
    log_messages: dict[str, None] = {}
    for path, tiers in documents.items():
        tier_pairs = _pair_tiers(path, tiers, gloss_names, text_names, options)
        nonmanual_tiers = [tier for tier in tiers if tier.name in nonmanual_names]
        is_only_signer = len({tier.signer for tier in tiers if tier.name in gloss_names} - {""}) < 2
        for signer, gloss_tiers, text_tier in tier_pairs:
            if split_by in _SPLIT_BY_SIGNER_VALUES and not signer:
                raise GigrError(f"{path}: its tiers name no participant. Try --split-by file.")
            participant = get_participant([*gloss_tiers, text_tier]) or signer
            group = str(path) if split_by in _SPLIT_BY_FILE_VALUES else normalize_name(participant)
            source = f"{path}, tier {text_tier.name!r}"
            signs = collect_signs(source, gloss_tiers)
            marks, mark_names = collect_marks(
                path, nonmanual_tiers, gloss_tiers, signs, is_only_signer
            )
            signs_by_sentence, signs_by_gap = assign_signs(signs, text_tier.annotations)
            log_skipped_count(source, sum(map(len, signs_by_gap)), "sign", "outside every sentence")
            texts = [annotation.value for annotation in text_tier.annotations]
            aligned_tiers.append(
                _AlignedTier(source, signs_by_sentence, texts, splits_by_path[path], group, marks)
            )
            description = describe_tiers(gloss_tiers, mark_names)
            log_messages[f"{description}, text from {text_tier.name!r}"] = None
    for message in log_messages:
        log.info(f"ELAN: {message}")
    are_lines = detect_line_annotations(
        [signs for tier in aligned_tiers for signs in tier.signs_by_sentence]
    )
    pairs = []
    for source, signs_by_sentence, texts, split, group, marks in aligned_tiers:
        raw_pairs = (
            Pair(join_glosses(signs, are_lines, marks), text, split, group)
            for signs, text in zip(signs_by_sentence, texts, strict=True)
        )
        pairs += clean_pairs(source, "sentence", enumerate(raw_pairs, 1))
    return pairs


def _pair_tiers(
    path: Path,
    tiers: list[Tier],
    gloss_names: list[str],
    text_names: list[str],
    options: ReadOptions,
) -> Iterator[tuple[str, list[Tier], Tier]]:
    """Yield (signer, gloss tiers, text tier) for each selected text tier of the file `path`."""
    ordered_text_names = [tier.name for tier in tiers if tier.name in text_names]
    groups = group_tiers_by_signer(
        str(path),
        get_named_tiers(path, tiers, gloss_names),
        get_named_tiers(path, tiers, ordered_text_names),
        options,
    )
    for signer, gloss_tiers, text_tiers in groups:
        if not (gloss_tiers and text_tiers):
            skipped_tiers = gloss_tiers + text_tiers
            annotation_count = sum(len(tier.annotations) for tier in skipped_tiers)
            tier_names = format_list(tier.name for tier in skipped_tiers) or "other tiers"
            log.warning(
                f"{path}: skipped {annotation_count:,} annotations on {tier_names}, because their "
                f"signer has no {'text' if gloss_tiers else 'gloss'} tier"
            )
            continue
        if len(text_tiers) > max(1, len(options.text_field)):
            names = get_option_values(text_tiers)
            require_single_field(str(path), "tier", names, range(len(names)), "--text-field")
        yield from ((signer, gloss_tiers, text_tier) for text_tier in text_tiers)
