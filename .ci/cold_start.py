"""Measures cold-start time and peak memory for translating one line with the bundled model.

Only memory is asserted. Time depends on the machine, so its target is in benches/test_commands.py.
"""

import resource
import subprocess
from time import perf_counter

# The peak includes mapped library pages, which vary by about 7 MB with the state of the page cache.
MAX_MEMORY_MB = 130


def time_translation() -> float:
    """Run `gigr translate` once, check its output, and return the elapsed seconds."""
    start, command = perf_counter(), [".venv/bin/gigr", "translate", "everyday-en"]
    line = "TOMORROW DOCTOR APPOINTMENT ME HAVE"
    process = subprocess.run(command, input=line, capture_output=True, text=True, check=True)
    assert (process.stdout, process.stderr) == ("I have a doctor's appointment tomorrow.\n", ""), (
        process
    )
    return perf_counter() - start


if __name__ == "__main__":
    min_seconds = min(time_translation() for _ in range(5))
    peak_memory_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"One line from a cold start: {min_seconds:.2f} s, {peak_memory_mb:.0f} MB")
    assert peak_memory_mb < MAX_MEMORY_MB
