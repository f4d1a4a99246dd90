"""The final period that some papers add to PHOENIX-2014T, whose texts have no punctuation."""

import re
from collections.abc import Sequence

# Includes the Chinese, Arabic, Urdu and Devanagari terminators. Quotes and brackets may follow.
_FINAL_PUNCTUATION = re.compile(
    r"[.!?…。\uff01\uff1f\u061f\u06d4\u0964][\s\"'“”\u2018\u2019«»)\]」』]*$"
)


def add_final_period(lines: Sequence[str]) -> list[str]:
    """Return `lines` with ` .` appended to each that is not blank and lacks final punctuation."""
    return [
        line if not line.strip() or _FINAL_PUNCTUATION.search(line) else f"{line} ."
        for line in lines
    ]
