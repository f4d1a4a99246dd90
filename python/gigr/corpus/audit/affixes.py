"""Detection of affixes that the scheme does not parse, and generation of rules for them."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit

from gigr.corpus.schemes import get_marker_mask
from gigr.parsing import SCHEMES, GlossBatch, Scheme, load_scheme

_MIN_STEM_COUNT = 5
_MIN_RELATIVE_FREQUENCY = 0.0002

# Each pattern captures an affix and its joiner. The stem needs at least two letters, which
# excludes fingerspelling.
_LETTER, _SYMBOL = r"[^\W\d_]", r"[!#$%&*<=>?@^~]"
_PREFIX_PATTERNS = (
    re.compile(rf"^(?P<form>{_LETTER}\w{{0,11}}?)(?P<joiner>[-+:._])(?={_LETTER}{{2}})"),
    re.compile(rf"^(?P<form>{_SYMBOL}{{1,3}}|\(\w{{1,4}}\))(?P<joiner>)(?={_LETTER}{{2}})"),
)
_SUFFIX_PATTERNS = (
    re.compile(rf"(?<={_LETTER}{{2}})(?P<joiner>[-+:._])(?P<form>[^\W_]{{1,12}})$"),
    re.compile(rf"(?<=\w\w)(?P<joiner>)(?P<form>{_SYMBOL}{{1,3}}|\(\w{{1,4}}\))$"),
)


@dataclass(frozen=True)
class Affix:
    """A prefix or suffix that attaches to many stems, and rarely occurs as a separate gloss."""

    form: str
    joiner: str
    is_prefix: bool
    count: int
    stems: int
    example: str

    @property
    def surface_form(self) -> str:
        """The affix with its joiner, such as `loc-`."""
        return self.form + self.joiner if self.is_prefix else self.joiner + self.form


def find_unknown_affixes(batch: GlossBatch, type_counts: Sequence[int]) -> dict[Affix, list[int]]:
    """Map each unknown affix in `batch`, most frequent first, to the ids of its gloss types.

    `type_counts` is the frequency of each gloss type.
    """
    standalone_counts: Counter[str] = Counter()
    for gloss, count in zip(batch.glosses, type_counts, strict=True):
        standalone_counts[gloss.upper()] += count
    occurrences_by_affix = defaultdict(list)
    stems_by_affix = defaultdict(set)
    for type_id, is_prefix, match, stem in _find_affix_candidates(batch):
        key = match["form"].upper(), match["joiner"], is_prefix
        occurrences_by_affix[key].append((type_id, match["form"]))
        stems_by_affix[key].add(stem.upper())
    min_count = _MIN_RELATIVE_FREQUENCY * len(batch.gloss_type)
    type_ids_by_affix = {}
    for (upper_form, joiner, is_prefix), occurrences in occurrences_by_affix.items():
        count = sum(type_counts[type_id] for type_id, _ in occurrences)
        stem_count = len(stems_by_affix[upper_form, joiner, is_prefix])
        is_bound = not joiner or count > 2 * standalone_counts[upper_form]
        if stem_count >= _MIN_STEM_COUNT and count >= min_count and is_bound:
            example_id, form = max(occurrences, key=lambda occurrence: type_counts[occurrence[0]])
            affix = Affix(form, joiner, is_prefix, count, stem_count, batch.glosses[example_id])
            type_ids_by_affix[affix] = [type_id for type_id, _ in occurrences]
    return dict(sorted(type_ids_by_affix.items(), key=lambda item: -item[0].count))


def _find_affix_candidates(batch: GlossBatch) -> Iterator[tuple[int, bool, re.Match[str], str]]:
    """Yield (type id, is_prefix, match, stem) for each gloss edge that no scheme rule matched.

    The stem is the rest of the gloss without its markers, so WAKE in WAKE-UP has no stem.
    """
    types = batch.types
    is_marker, offsets = get_marker_mask(types).tolist(), types.gloss_ptr.tolist()
    for type_id, gloss in enumerate(batch.glosses):
        if gloss.isalnum():
            continue
        nodes = range(offsets[type_id], offsets[type_id + 1])
        lexical_text = "".join(
            batch.forms[types.node_form[node]] for node in nodes if not is_marker[node]
        )
        for is_prefix, patterns, edge_index in (
            (True, _PREFIX_PATTERNS, 0),
            (False, _SUFFIX_PATTERNS, -1),
        ):
            for pattern in () if is_marker[nodes[edge_index]] else patterns:
                if match := pattern.search(gloss):
                    remove_affix = (
                        lexical_text.removeprefix if is_prefix else lexical_text.removesuffix
                    )
                    if stem := remove_affix(match["form"]):
                        yield type_id, is_prefix, match, stem


def build_extended_scheme(affixes: Sequence[Affix], scheme: Scheme) -> str:
    """Return the TOML of a scheme that extends `scheme` with a rule for each of `affixes`."""
    definition = tomlkit.parse(scheme.to_toml()).unwrap()
    is_builtin = scheme.name in SCHEMES and scheme == load_scheme(scheme.name)
    document: dict[str, Any] = {"extends": scheme.name} if is_builtin else definition
    if "modifier" not in scheme.roles:
        document.setdefault("roles", {})["modifier"] = "modification"
    rules = [_build_rule(affix, definition["separators"]) for affix in affixes]
    document["rule"] = document.pop("rule", []) + [
        rule for rule in rules if rule["name"] not in scheme.rules
    ]
    return tomlkit.dumps(document)


def _build_rule(affix: Affix, separators: list[str]) -> dict[str, Any]:
    affix_type = "prefix" if affix.is_prefix else "suffix"
    rule: dict[str, Any] = {"name": f"{affix_type} {affix.surface_form}", "role": "modifier"}
    if affix.joiner in separators:
        return rule | {"words": [affix.form], "first": affix.is_prefix}
    rule[affix_type] = re.sub(r"([$*?^()])", r"\\\1", affix.form)
    return rule | {"joiner": affix.joiner} if affix.joiner else rule
