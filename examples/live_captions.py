"""Caption a recogniser's signs incrementally: live_captions.py MODEL < frames.txt

Each input line represents one frame: its timestamp in seconds, and a gloss if a sign ends there.
"""

import sys
from collections.abc import Iterator

import gigr
from gigr.translation.stream import Caption

# A stream detects a pause only when the next sign arrives, so a timeout finishes the last sentence.
IDLE_TIMEOUT_SECONDS = 4.0


def recognise_frames() -> Iterator[tuple[float, str]]:
    """Yield each frame's timestamp and gloss. Replace this with your recogniser's loop."""
    for line in filter(str.strip, sys.stdin):
        timestamp, *glosses = line.split()
        yield float(timestamp), " ".join(glosses)


def print_caption(caption: Caption, printed_count: int) -> int:
    """Print the sentences of `caption` after the first `printed_count`, and return their new count.

    The unfinished sentence follows them, with an ellipsis.
    """
    texts = [sentence.text for sentence in caption.sentences]
    partial_text = caption.text.removeprefix(" ".join(filter(None, texts))).strip()
    new_texts = texts[len(texts) - (caption.sentence_count - printed_count) :]
    for text in filter(None, [*new_texts, partial_text and f"{partial_text} …"]):
        print(text, flush=True)
    return caption.sentence_count


stream = gigr.load(sys.argv[1]).stream()
last_sign_timestamp, printed_count = 0.0, 0
for timestamp, gloss in recognise_frames():
    if gloss:
        printed_count = print_caption(stream.feed(gloss, timestamp), printed_count)
        last_sign_timestamp = timestamp
    elif timestamp - last_sign_timestamp >= IDLE_TIMEOUT_SECONDS:
        print_caption(stream.end(), printed_count)
        printed_count = 0
print_caption(stream.end(), printed_count)
