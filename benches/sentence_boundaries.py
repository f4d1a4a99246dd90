"""Score the sentence rule on timed signs: sentence_boundaries.py SIGNS.tsv [--dev]

SIGNS.tsv has the columns recording, utterance, start, end (in seconds) and gloss, as exported from
the NCSLGR corpus. Its recordings named ncslgr10* are separate videos whose times each start
at 0, so they are skipped. The rule's constants were chosen on every other story (`--dev`).
"""

import csv
import sys
from collections import defaultdict
from itertools import accumulate, pairwise
from pathlib import Path

from gigr.parsing.segmentation import TimedSign, split_sentences


def read_recordings(path):
    """Return the (sign, utterance id) pairs of each recording in `path`, by start time."""
    recordings = defaultdict(list)
    with path.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
            sign = TimedSign(float(row["start"]), float(row["end"]), row["gloss"])
            recordings[row["recording"]].append((sign, row["utterance"]))
    return {name: sorted(rows) for name, rows in sorted(recordings.items())}


def find_fixed_boundaries(signs):
    """Return the boundaries of the baseline: a gap of 0.7 s, or the longest gap in 30 signs."""
    ends = accumulate((sign.end for sign in signs), max)
    gaps = [sign.start - end for end, sign in zip(ends, signs[1:], strict=False)] + [0.7]
    boundaries = [0]
    while boundaries[-1] < len(signs):
        window = range(boundaries[-1], min(boundaries[-1] + 30, len(signs)))
        index = next((index for index in window if gaps[index] >= 0.7), None)
        index = max(reversed(window[5:]), key=gaps.__getitem__) if index is None else index
        boundaries.append(index + 1)
    return set(boundaries[1:-1])


def find_adaptive_boundaries(signs):
    """Return the index of the first sign of each sentence but the first, under gigr's rule."""
    return {sentence[0] for sentence in split_sentences(range(len(signs)), signs)[1:]}


def compute_scores(recordings, find_boundaries, speed):
    """Return the precision, recall and F1 of `find_boundaries` on `recordings` at `speed`."""
    correct_count = predicted_count = expected_count = 0
    for rows in recordings:
        signs = [TimedSign(start / speed, end / speed, gloss) for (start, end, gloss), _ in rows]
        expected = {index for index, (a, b) in enumerate(pairwise(rows), 1) if a[1] != b[1]}
        predicted = find_boundaries(signs)
        correct_count += len(predicted & expected)
        predicted_count += len(predicted)
        expected_count += len(expected)
    f1 = 2 * correct_count / (predicted_count + expected_count)
    return correct_count / max(predicted_count, 1), correct_count / expected_count, f1


def main():
    """Print the scores of both rules, at full speed and at half speed."""
    recordings = read_recordings(Path(sys.argv[1]))
    stories = [rows for name, rows in recordings.items() if not name.startswith("ncslgr10")]
    subsets = {"held-out stories": stories[1::2], "all stories": stories}
    rules = {"fixed": find_fixed_boundaries, "adaptive": find_adaptive_boundaries}
    for name, subset in ({"dev stories": stories[::2]} if "--dev" in sys.argv else subsets).items():
        for speed in (1.0, 0.5) if subset else ():
            for rule_name, find_boundaries in rules.items():
                precision, recall, f1 = compute_scores(subset, find_boundaries, speed)
                print(
                    f"{name}, speed {speed}, {rule_name:8}  "
                    f"precision {precision:.3f}  recall {recall:.3f}  F1 {f1:.3f}"
                )


if __name__ == "__main__":
    main()
