"""Scaling of `gigr inspect`: a 10x corpus may take at most 12x the time and memory."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
from clock import call_self_timed
from ratios import TENFOLD_INPUT

# Runs in a new process, so that the peak memory is that of the command. Start-up time and memory
# are excluded, because a constant cost would lower the ratios.
MEASURE_SCRIPT = """
import re, sys, time
from pathlib import Path
import gigr.cli.inspect
from gigr.cli import main

def get_peak_megabytes():
    return int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) / 1024

initial_peak, start = get_peak_megabytes(), time.process_time()
assert main(["inspect", sys.argv[1], "--json"]) == 0
print(time.process_time() - start, get_peak_megabytes() - initial_peak)
"""


def replicate_pairs(corpus, copy_count):
    """Yield `copy_count` copies of the pairs in `corpus`, each with a distinct suffix.

    The suffixes make the number of distinct lines and glosses grow with `copy_count`.
    """
    for copy_index in range(copy_count):
        suffix = chr(ord("A") + copy_index)
        for split in corpus.splits.values():
            for gloss, text in zip(split.glosses, split.texts, strict=True):
                yield gloss.replace(" ", f"{suffix} ", 1), f"{text} {suffix}"


def write_csv(directory, pairs):
    with (directory / "all.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("gloss", "text"), *pairs])


def write_parallel_text(directory, pairs):
    for name, lines in zip(("all.gloss", "all.en"), zip(*pairs, strict=True), strict=True):
        (directory / name).write_text("\n".join(lines), encoding="utf-8")


def measure_inspect(directory):
    """Return the CPU seconds and peak megabytes of `gigr inspect` on `directory`."""
    command = [sys.executable, "-c", MEASURE_SCRIPT, directory]
    output = subprocess.run(command, capture_output=True, check=True).stdout
    return [float(field) for field in output.splitlines()[-1].split()]


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="reads peak memory from /proc")
@pytest.mark.parametrize(("implementation", "copy_count"), [("gigr", 1), (TENFOLD_INPUT, 10)])
@pytest.mark.parametrize(
    ("format_name", "write_corpus"), [("CSV", write_csv), ("parallel text", write_parallel_text)]
)
def test_inspect_scales_linearly(
    run_benchmark,
    results_table,
    aslg,
    tmp_path,
    format_name,
    write_corpus,
    implementation,
    copy_count,
):
    """The files have no predefined splits, so the measurement includes splitting."""
    write_corpus(tmp_path, replicate_pairs(aslg, copy_count))
    workload, peak_megabytes = f"inspect {aslg.name} as {format_name}", []
    run_benchmark(
        workload,
        implementation,
        lambda: peak_megabytes.append(call_self_timed(lambda: measure_inspect(tmp_path))),
        3,
        warmup_rounds=0,
    )
    results_table.add_metric(f"{workload}: memory", min(peak_megabytes), "MB", implementation)
