"""Measure whether a stream's cost per gloss is constant: stream_cost.py [MODEL]

10,000 glosses arrive with no pause and no punctuation. The time of a gloss depends on its word and
on its index in the sentence, so each figure is a mean: the 10th gloss of many new streams, against
the last 300 glosses of the long one, which include the translation of finished sentences.
"""

import gc
import sys
import time
import tracemalloc
from itertools import cycle, islice
from pathlib import Path
from statistics import fmean

import gigr

GLOSS_COUNT, WINDOW_SIZE = 10_000, 300
MAX_TIME_RATIO = 2.0


def time_glosses(stream, glosses):
    """Feed `glosses` to `stream` at a constant rate, and return the CPU seconds per gloss."""
    durations = []
    for index, gloss in enumerate(glosses):
        start_time = time.process_time()
        stream.feed(gloss, 0.4 * index)
        durations.append(time.process_time() - start_time)
    return durations


def measure_memory(stream, glosses):
    """Return the bytes that Python retains after each quarter of `glosses` is fed to `stream`."""
    sizes = []
    tracemalloc.start()
    for count, gloss in enumerate(glosses, 1):
        stream.feed(gloss, 0.4 * count)
        if count % (len(glosses) // 4) == 0:
            gc.collect()
            sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    return sizes


def main():
    """Print the costs, and return 1 if the time ratio exceeds `MAX_TIME_RATIO`."""
    translator = gigr.load(sys.argv[1] if sys.argv[1:] else "everyday-en")
    rows = (Path(__file__).parent / "everyday" / "dev.tsv").read_text("utf-8").splitlines()[1:]
    words = [word for row in rows for word in row.split("\t")[0].split() if word.isalpha()]
    glosses = list(islice(cycle(words), GLOSS_COUNT))
    late_times = time_glosses(translator.stream(), glosses)[-WINDOW_SIZE:]
    tenth_time = fmean(
        time_glosses(translator.stream(), glosses[end - 10 : end])[-1]
        for end in range(GLOSS_COUNT - WINDOW_SIZE, GLOSS_COUNT)
    )
    ratio = fmean(late_times) / tenth_time
    print(f"10th gloss: {1000 * tenth_time:.1f} ms")
    print(f"last glosses: {1000 * fmean(late_times):.1f} ms, {ratio:.2f} times as long")
    print(f"slowest of those: {1000 * max(late_times):.1f} ms")
    # A short history fills within the first quarter, because tracing is slow.
    sizes = measure_memory(translator.stream(history_size=5), 4 * glosses[:WINDOW_SIZE])
    print("memory after each quarter:", ", ".join(f"{size / 1e6:.2f} MB" for size in sizes))
    return int(ratio > MAX_TIME_RATIO)


if __name__ == "__main__":
    sys.exit(main())
