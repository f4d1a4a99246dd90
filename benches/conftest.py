"""Benchmark fixtures, and hooks that print a table of ratios at the end of the session.

Each implementation is one pytest-benchmark case, in the group of its workload:

@pytest.mark.parametrize("implementation", ["gigr", "baseline, variant A", "baseline, variant B"])
def test_workload_time(run_benchmark, implementation):
    run_benchmark("workload name", implementation, lambda: ..., targets={"baseline": 2})
"""

import importlib.util
import os
from pathlib import Path

import pytest
from clock import read_clock
from ratios import ResultsTable

from gigr.corpus import load_corpus

# The subdirectory of each real corpus in the download cache. Benchmarks never download.
CORPUS_DIRECTORIES = {"phoenix14t": "phoenix14t", "aslg-pc12-yin": "aslg-pc12"}
RESULTS_TABLE = ResultsTable()
# A variant that takes this many times as long as its baseline's fastest variant gets one round.
SLOW_VARIANT_RATIO = 1.4


@pytest.fixture(scope="session")
def results_table():
    """The session's `ResultsTable`, for adding metrics other than times."""
    return RESULTS_TABLE


@pytest.fixture
def run_benchmark(benchmark):
    """A function that times one implementation of a workload and records the result."""

    def time_function(
        workload,
        implementation,
        function,
        rounds=7,
        iterations=1,
        warmup_rounds=1,
        item_count=1,
        targets=None,
    ):
        """Time `function`, and return the median seconds per item.

        Args:
            workload: The name of the benchmark group.
            implementation: "gigr", a baseline's name, or "baseline, variant". gigr is compared
                with the fastest variant of each baseline.
            function: The callable to time.
            rounds: The number of timed rounds.
            iterations: The number of calls per round. Increase it for very short calls.
            warmup_rounds: The number of untimed rounds.
            item_count: The number of items that one call processes.
            targets: The minimum ratio of a baseline's time to gigr's, by baseline name.
        """
        benchmark.group = workload
        benchmark.extra_info = {"implementation": implementation, "item_count": item_count}
        if baseline_time := RESULTS_TABLE.get_fastest_variant_time(workload, implementation):
            start, _ = read_clock(), function()
            if (read_clock() - start) / item_count > SLOW_VARIANT_RATIO * baseline_time:
                rounds, warmup_rounds = 1, 0
        benchmark.pedantic(
            function, rounds=rounds, iterations=iterations, warmup_rounds=warmup_rounds
        )
        seconds = [duration / item_count for duration in benchmark.stats.stats.data]
        return RESULTS_TABLE.add_times(workload, implementation, seconds, targets or {})

    return time_function


@pytest.fixture(scope="session")
def require_package():
    """A function that skips the case if a package is not installed."""

    def skip_if_missing(package):
        """If `package` is not installed, list it below the results table and skip the case."""
        if importlib.util.find_spec(package) is None:
            RESULTS_TABLE.missing_packages.add(package)
            pytest.skip(f"{package} is not installed")

    return skip_if_missing


@pytest.fixture(scope="session")
def device():
    """The GPU if one is available, else the CPU."""
    from gigr.nn.devices import choose_device

    return choose_device("auto")


@pytest.fixture(scope="session")
def phoenix():
    return _load_cached_corpus("phoenix14t")


@pytest.fixture(scope="session")
def aslg():
    return _load_cached_corpus("aslg-pc12-yin")


@pytest.fixture(
    scope="session", params=["phoenix", "aslg"] if "GIGR_DATA" in os.environ else ["phoenix"]
)
def corpus(request):
    return request.getfixturevalue(request.param)


def _load_cached_corpus(name):
    """Load the corpus `name` if it is in the directory `GIGR_DATA`, else the bundled corpus."""
    cache_directory = os.environ.get("GIGR_DATA")
    is_cached = cache_directory and Path(cache_directory, CORPUS_DIRECTORIES[name]).is_dir()
    return load_corpus(name if is_cached else None)


def pytest_itemcollected(item):
    item.add_marker(pytest.mark.benchmark(timer=read_clock, disable_gc=True))


def pytest_benchmark_update_json(output_json):
    output_json["ratios"] = [row._asdict() for row in RESULTS_TABLE.iter_rows()]
    output_json["machine_info"]["summary"] = RESULTS_TABLE.describe_machine()


def pytest_sessionfinish(session):
    if RESULTS_TABLE.find_superlinear_workloads():
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.hookimpl(trylast=True)
def pytest_terminal_summary(terminalreporter):
    if text := RESULTS_TABLE.render_text():
        terminalreporter.section("ratios")
        terminalreporter.line(text)
