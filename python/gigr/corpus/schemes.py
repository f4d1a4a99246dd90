"""Selection of the built-in scheme that best fits a corpus."""

import logging
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gigr.parsing import SCHEMES, GlossBatch, parse_batch

log = logging.getLogger(__name__)

_MAX_SAMPLE_SIZE = 20_000
_MIN_FIT_MARGIN = 0.02
_MARKUP = re.compile(r'[:#$^*|()"“”?_/]')


def choose_scheme(gloss_lines: Sequence[str]) -> str:
    """Log and return the name of the best built-in scheme for `gloss_lines`, else `generic`."""
    fits = compute_scheme_fits(gloss_lines)
    name = select_best_scheme(fits)
    if name == "generic":
        log.info("Scheme: generic, as no scheme has a clearly higher fit. --scheme overrides it.")
    else:
        log.info(
            f"Scheme: {name}, which parses markers in {fits[name]:.1%} of the glosses, "
            f"against {fits['generic']:.1%} for generic. --scheme overrides it."
        )
    return name


def compute_scheme_fits(gloss_lines: Sequence[str]) -> dict[str, float]:
    """Return the fit of each built-in scheme to a sample of `gloss_lines`.

    The fit is the fraction of glosses that have a parsed marker and no unparsed markup.
    """
    sample = gloss_lines[:: len(gloss_lines) // _MAX_SAMPLE_SIZE + 1]
    return {name: _compute_fit(parse_batch(sample, name)) for name in SCHEMES}


def select_best_scheme(fits: dict[str, float]) -> str:
    """Return the scheme in `fits` that exceeds all others by `_MIN_FIT_MARGIN`, else `generic`."""
    best_name, second_name = sorted(fits, key=fits.__getitem__, reverse=True)[:2]
    return best_name if fits[best_name] - fits[second_name] >= _MIN_FIT_MARGIN else "generic"


def _compute_fit(batch: GlossBatch) -> float:
    if not len(batch.gloss_type):
        return 0.0
    types = batch.types
    is_marker = get_marker_mask(types)
    has_markup = np.array([_MARKUP.search(form) is not None for form in batch.forms])
    is_unparsed = ~is_marker & has_markup[types.node_form]
    # Without this mask, a rule for variant numbers would score on every year and price.
    has_letter = np.array([any(map(str.isalpha, gloss)) for gloss in batch.glosses])
    is_parsed = (
        reduce_node_mask(types, is_marker) & ~reduce_node_mask(types, is_unparsed) & has_letter
    )
    return float(is_parsed[batch.gloss_type].mean())


def get_marker_mask(batch: GlossBatch) -> NDArray[np.bool_]:
    """Return, for each node of `batch`, whether its role is not `lexical`."""
    return batch.node_role != batch.roles.index("lexical")


def reduce_node_mask(batch: GlossBatch, node_mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Return, for each gloss of `batch`, whether `node_mask` is true for any of its nodes."""
    # `reduceat` is valid because every gloss has at least one node.
    return np.logical_or.reduceat(node_mask, batch.gloss_ptr[:-1])
