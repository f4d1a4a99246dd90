"""The (gloss line, text) pair that the corpus readers return."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from gigr.errors import GigrError
from gigr.readers.options import ReadOptions
from gigr.text.cleaning import clean_glosses, clean_text
from gigr.text.clip import Clip
from gigr.text.messages import log_skipped

log = logging.getLogger(__name__)

SPLITS = ("train", "dev", "test")

_PREFIX_SAMPLE_SIZE = 10
_TASK_PREFIX = re.compile(r"(?=[^:]*[a-z]{3})[^:]+: ")  # As in `translate ASL to English: `.


class Pair(NamedTuple):
    """One sentence. `split` and `id` come from its file, and `group` is its value of `split_by`."""

    gloss: str
    text: str
    split: str | None = None
    group: str | None = None
    id: str | None = None

    def is_complete(self, requires_text: bool) -> bool:
        """Return whether the pair has glosses and, if `requires_text`, a text.

        Without `requires_text`, a pair with only an id is complete: a clip with no recognised sign.
        """
        if self.gloss.strip():
            return not requires_text or bool(self.text.strip())
        return not requires_text and not self.text and bool(self.id)


def clean_pairs(
    source: str, unit: str, numbered_pairs: Iterable[tuple[int, Pair]], requires_text: bool = True
) -> list[Pair]:
    """Return the complete pairs with cleaned glosses and texts, and log the skipped ones.

    Args:
        source: The name of the input, for the log message.
        unit: The unit of the numbers, such as "line" or "row".
        numbered_pairs: Each pair with its number in the input.
        requires_text: Whether a pair without a text is skipped.
    """
    complete_pairs, skipped_numbers = [], defaultdict(list)
    for number, (gloss, text, split, group, pair_id) in numbered_pairs:
        gloss, text = clean_glosses(gloss), clean_text(text)
        if (pair := Pair(gloss, text, split, group, pair_id)).is_complete(requires_text):
            complete_pairs.append(pair)
        else:
            missing = "no glosses" if text or not requires_text else "neither glosses nor text"
            skipped_numbers["with no text" if gloss else f"with {missing}"].append(number)
    for reason, numbers in skipped_numbers.items():
        log_skipped(source, unit, reason, numbers)
    if prefix := find_task_prefix(source, [pair.gloss for pair in complete_pairs]):
        return [pair._replace(gloss=pair.gloss.removeprefix(prefix)) for pair in complete_pairs]
    return complete_pairs


def find_task_prefix(source: str, lines: Sequence[str]) -> str:
    """Return the prompt that starts most gloss `lines` of `source`, or "". Log its removal."""
    lines = list(filter(None, lines))
    prefixes = (_TASK_PREFIX.match(line[:200]) for line in lines[:_PREFIX_SAMPLE_SIZE])
    prefix = next((match[0] for match in prefixes if match), "")
    count = sum(line.startswith(prefix) for line in lines) if prefix else 0
    if count < 2 or 5 * count < 4 * len(lines):
        return ""
    log.warning(f"{source}: removed the prompt {prefix!r} from the start of {count:,} gloss lines")
    return prefix


def convert_clips_to_pairs(source: str, clips: Iterable[Clip], options: ReadOptions) -> list[Pair]:
    """Return a pair with an empty text for each of `clips`, unless `options` require a text."""
    if options.requires_text(text_found=bool(options.text_field)):
        raise GigrError(f"{source} is a recogniser's output, and has no translations")
    numbered_pairs = ((clip.line_number, Pair(clip.glosses, "", id=clip.id)) for clip in clips)
    return clean_pairs(source, "line", numbered_pairs, requires_text=False)
