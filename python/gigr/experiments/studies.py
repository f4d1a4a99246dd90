"""The definition of each study, as overrides of the full model's settings."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gigr.parsing import load_scheme
from gigr.serialization.settings import Settings

type Overrides = dict[str, dict[str, Any]]
"""Setting overrides by variant name. One variant is the full model. `scheme` may be a `Scheme`."""


@dataclass(frozen=True)
class Study:
    """A research `question`, and the variants that answer it.

    `build_overrides` receives the full model's settings. The variant names that it returns must
    not depend on the seed.
    """

    question: str
    build_overrides: Callable[[Settings], Overrides]
    shows_examples: bool = False
    measures_latency: bool = False
    groups_by_structure: bool = False


def _vary_encoder(_: Settings) -> Overrides:
    return {
        "gigr": {"encoder": "gigr"},
        "lgse, subwords": {"encoder": "lgse", "whole_forms": False},
        "lgse, whole glosses": {"encoder": "lgse", "whole_forms": True},
        "rbgd": {"encoder": "rbgd"},
    }


def _vary_layer_count(settings: Settings) -> Overrides:
    layer_counts = sorted({2, 4, 6, settings.layers})
    return {f"layers = {count}": {"layers": count} for count in layer_counts}


def _vary_round_count(settings: Settings) -> Overrides:
    round_counts = sorted({1, 2, 3, settings.rounds})
    return {f"rounds = {count}": {"rounds": count} for count in round_counts}


def _vary_pooling(_: Settings) -> Overrides:
    return {name: {"pooling": name} for name in ("attention", "mean")}


def _ablate_relations(settings: Settings) -> Overrides:
    scheme = load_scheme(settings.scheme)
    ablations = {
        f"without {relation}": {"scheme": scheme.without(relations=[relation])}
        for relation in scheme.relations
    }
    return {"all relations": {}} | ablations


def _ablate_rules(settings: Settings) -> Overrides:
    """Disable rules in an order that depends on the seed, except the first (plain-word) rule."""
    scheme = load_scheme(settings.scheme)
    rules = np.random.default_rng(settings.seed).permutation(scheme.rules[1:]).tolist()
    overrides: Overrides = {"100 % of the rules": {}}
    for percentage in (80, 60):
        enabled_count = round(len(rules) * percentage / 100)
        name = f"{percentage} % of the rules, {enabled_count} of {len(rules)}"
        overrides[name] = {"scheme": scheme.without(rules[enabled_count:])}
    return overrides


STUDIES = {
    "baselines": Study("Do gloss graphs beat flat sequences?", _vary_encoder, shows_examples=True),
    "structure": Study(
        "Do they help where a sentence has compounds?", _vary_encoder, groups_by_structure=True
    ),
    "relations": Study("Which relations matter?", _ablate_relations),
    "rules": Study("What is lost with some of the rules?", _ablate_rules),
    "pooling": Study("Does attention pool a gloss better than the mean?", _vary_pooling),
    "rounds": Study("Is one round of messages enough?", _vary_round_count),
    "layers": Study(
        "What does depth give, and what does it cost?", _vary_layer_count, measures_latency=True
    ),
}
