"""Time from `gigr.fit` to the first step, on a large everyday corpus and on 10 % of it."""

import subprocess
import sys

import pytest
from clock import call_self_timed
from ratios import TENFOLD_INPUT

import gigr
from gigr.preprocessing.bigrams import BigramModel

PAIR_COUNT = 230_000
MEASURE_SCRIPT = """
import os, sys, time
start = time.perf_counter()
import gigr
from gigr.training.loop.state import TrainerState

def print_times_and_exit(*_):
    print(time.process_time(), time.perf_counter() - start, flush=True)
    os._exit(0)

TrainerState.train_step = print_times_and_exit
gigr.fit(sys.argv[1], out=sys.argv[2], overwrite=True, device="cpu")
"""


@pytest.fixture(scope="module")
def corpus_rows(request):
    """TSV rows of lines sampled from the bundled model, with its translations. Cached by pytest."""
    path = request.config.cache.mkdir("everyday") / "pairs.tsv"
    if not path.exists():
        translator = gigr.load("everyday-en", "cpu")
        sampled_lines = BigramModel(translator.models[0].bigrams).sample_lines(
            2 * PAIR_COUNT, seed=0
        )
        ascii_lines = [line.upper() for line in dict.fromkeys(sampled_lines) if line.isascii()]
        lines = ascii_lines[:PAIR_COUNT]
        pairs = zip(lines, translator.results(lines, beam=1), strict=True)
        path.write_text("".join(f"{line}\t{result.text}\n" for line, result in pairs), "utf-8")
    return path.read_text("utf-8").splitlines()


@pytest.mark.parametrize(
    ("implementation", "pair_count"), [("gigr", PAIR_COUNT // 10), (TENFOLD_INPUT, PAIR_COUNT)]
)
def test_time_to_first_step_scales_linearly(
    run_benchmark, results_table, corpus_rows, tmp_path, implementation, pair_count
):
    assert len(corpus_rows) == PAIR_COUNT
    (tmp_path / "pairs.tsv").write_text(
        "\n".join(["gloss\ttext", *corpus_rows[:pair_count]]), "utf-8"
    )
    command = [sys.executable, "-c", MEASURE_SCRIPT, tmp_path / "pairs.tsv", tmp_path / "run"]
    wall_times = []

    def measure_start_up():
        return map(float, subprocess.run(command, capture_output=True, check=True).stdout.split())

    workload = f"time to first step on {PAIR_COUNT // 10:,} pairs, in CPU time"
    run_benchmark(
        workload,
        implementation,
        lambda: wall_times.append(call_self_timed(measure_start_up)),
        2,
        warmup_rounds=0,
    )
    if pair_count == PAIR_COUNT:
        results_table.add_metric(
            f"time to first step on {PAIR_COUNT:,} pairs", min(wall_times), "s", max_value=30
        )
