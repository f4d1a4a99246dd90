"""Selection of the gloss and text tiers of ELAN files, and their grouping by signer."""

import logging
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from gigr.errors import GigrError
from gigr.readers.elan.tiers import Tier, tokenize_tier_name
from gigr.readers.fields import require_named_field
from gigr.readers.options import ReadOptions
from gigr.text.field_names import find_gloss_fields, find_named_fields, find_text_fields
from gigr.text.messages import format_list

log = logging.getLogger(__name__)


def select_tier_names(
    documents: Mapping[Path, list[Tier]], options: ReadOptions
) -> tuple[list[str], list[str]]:
    """Return the names of the gloss tiers, dominant hand first, and of the text tiers.

    `options` or else the tier names select them, across all `documents`. A tier that is
    empty in one file is therefore not replaced there by a tier of another kind.
    """
    source = str(next(iter(documents)))
    all_tiers = [tier for tiers in documents.values() for tier in tiers]
    all_names = list(dict.fromkeys(tier.name for tier in all_tiers))
    all_tiers.sort(key=lambda tier: tier.is_non_dominant_hand)
    manual_tiers = [tier for tier in all_tiers if tier.has_values and not tier.is_machine_generated]
    candidate_names = list(dict.fromkeys(tier.name for tier in manual_tiers))

    gloss_names = list(
        find_requested_tiers(source, all_tiers, options.gloss_field, "--gloss-field")
    )
    text_names = list(find_requested_tiers(source, all_tiers, options.text_field, "--text-field"))
    if not gloss_names:
        detected_names = (candidate_names[index] for index in find_gloss_fields(candidate_names))
        gloss_names = [name for name in detected_names if name not in text_names]
    if not text_names:
        detected_names = (candidate_names[index] for index in find_text_fields(candidate_names))
        text_names = [name for name in detected_names if name not in gloss_names]
    generated_names = dict.fromkeys(tier.name for tier in all_tiers if tier.is_machine_generated)
    if generated_names and not options.text_field and options.requires_text(text_found=True):
        log.info(
            f"ELAN: skipped the machine-generated tiers {format_list(generated_names)}. "
            "--text-field can select them."
        )
    if not gloss_names or (not text_names and options.requires_text(text_found=False)):
        side, option = ("text", "--text-field") if gloss_names else ("gloss", "--gloss-field")
        raise GigrError(
            f"{source}: cannot identify the {side} tiers among {format_list(all_names, 60)}, or "
            f"they are empty. Select them with {option}, omitting the signer's part of the name."
        )
    if shared_names := set(gloss_names) & set(text_names):
        raise GigrError(
            f"{source}: --gloss-field and --text-field name the same tier: "
            f"{format_list(sorted(shared_names))}"
        )
    for path, tiers in documents.items():
        _log_skipped_signers(path, tiers, gloss_names)
    return list(dict.fromkeys(gloss_names)), text_names


def find_requested_tiers(
    source: str, tiers: list[Tier], requested_names: tuple[str, ...], option: str
) -> Iterator[str]:
    """Yield the names of the `tiers` that match `requested_names`, by name, kind or base name.

    An error names the input `source` and the command-line `option`.
    """
    names = list(dict.fromkeys(tier.name for tier in tiers))
    for name in requested_names:
        kind = tokenize_tier_name(name)
        yield from (
            [names[index] for index in find_named_fields(names, name)]
            or [tier.name for tier in tiers if kind in (tier.kind, tier.kind_without_hand)]
            or [tier.name for tier in tiers if kind == tokenize_tier_name(tier.base_name)]
            or [names[require_named_field(source, "tier", names, name, option)]]
        )


def _log_skipped_signers(path: Path, tiers: list[Tier], gloss_names: list[str]) -> None:
    selected_tiers = [tier for tier in tiers if tier.name in gloss_names]
    signers = {tier.signer for tier in selected_tiers}
    base_names = {tier.base_name for tier in selected_tiers}
    unselected_tiers = [
        tier
        for tier in tiers
        if tier.has_values and not tier.is_machine_generated and tier.name not in gloss_names
    ]
    skipped_names = [
        tier.name
        for tier in unselected_tiers
        if tier.base_name in base_names
        or (tier.signer and tier.signer not in signers and find_gloss_fields([tier.name]))
    ]
    if skipped_names:
        log.warning(
            f"{path}: skipped another signer's glosses, on {format_list(skipped_names)}. "
            "A tier name without the signer's part selects that tier for every signer."
        )


def get_option_values(tiers: list[Tier]) -> list[str]:
    """Return the --gloss-field or --text-field value that selects each of one signer's `tiers`.

    If possible, the value also selects the equivalent tier of every other signer.
    """
    are_kinds_distinct = len({tier.kind for tier in tiers}) == len(tiers)
    return [tier.option_value if are_kinds_distinct else tier.name for tier in tiers]


def build_signer_labels(tiers_by_signer: list[list[Tier]]) -> list[str]:
    """Return a unique display name for each signer in `tiers_by_signer`."""
    participants = [get_participant(tiers) for tiers in tiers_by_signer]
    labels: list[str] = []
    for participant, tiers in zip(participants, tiers_by_signer, strict=True):
        tag = re.sub(r" (?=\d)", "", max((tier.signer_tag for tier in tiers), default="").title())
        is_unique = participant and participants.count(participant) == 1
        label = participant if is_unique else f"{participant} {tag}".strip()
        while label in labels:
            label += "'"
        labels.append(label)
    return labels


def get_participant(tiers: list[Tier]) -> str:
    """Return the participant that any of one signer's `tiers` states, or ""."""
    return max((tier.participant for tier in tiers), default="")


def group_tiers_by_signer(
    source: str, gloss_tiers: list[Tier], text_tiers: list[Tier], options: ReadOptions
) -> Iterator[tuple[str, list[Tier], list[Tier]]]:
    """Yield each signer of the file `source`, with that signer's `gloss_tiers` and `text_tiers`.

    Tiers that `options` select explicitly are paired even if their signers differ.
    """
    tiers = gloss_tiers + text_tiers
    signers = list(dict.fromkeys(tier.signer for tier in tiers if tier.signer))
    is_explicit_pair = (
        options.gloss_field
        and options.text_field
        and len(text_tiers) == len({tier.signer for tier in gloss_tiers}) == 1
    )
    if len(signers) < 2 or is_explicit_pair:
        groups = [(next(iter(signers), ""), gloss_tiers, text_tiers)]
    elif all(tier.signer for tier in tiers):
        groups = [
            (
                signer,
                [tier for tier in gloss_tiers if tier.signer == signer],
                [tier for tier in text_tiers if tier.signer == signer],
            )
            for signer in signers
        ]
    else:
        raise GigrError(
            f"{source} has the signers {format_list(signers)}, but the tiers "
            f"{format_list(tier.name for tier in tiers if not tier.signer)} name no participant. "
            "Set it in ELAN, or select one signer's tiers with --gloss-field and --text-field."
        )
    for signer, signer_gloss_tiers, signer_text_tiers in groups:
        if not _can_merge_tiers(signer_gloss_tiers, options):
            raise GigrError(
                f"{source}: multiple candidate gloss tiers "
                f"{format_list(get_option_values(signer_gloss_tiers))}. "
                "Select them with one --gloss-field per hand."
            )
        yield signer, signer_gloss_tiers, signer_text_tiers


def _can_merge_tiers(tiers: list[Tier], options: ReadOptions) -> bool:
    """Return whether `tiers` are one signer's hands, by their names or by explicit `options`."""
    if len(tiers) <= len(options.gloss_field):
        return True
    are_kinds_distinct = len({tier.kind for tier in tiers}) == len(tiers)
    differ_only_by_hand = len({tier.kind_without_hand for tier in tiers}) <= 1
    return are_kinds_distinct and (differ_only_by_hand or bool(options.gloss_field))
