"""`pytest` runs the tests; `pytest --benchmark` runs benches/ instead."""

from pathlib import Path

import pytest
from hypothesis import settings

BENCHMARK_DIRECTORY = Path(__file__).resolve().parent / "benches"
DEFAULT_BENCHMARKS = [
    BENCHMARK_DIRECTORY / f"test_{name}.py" for name in ("latency", "parser", "decoding")
]

settings.register_profile("deterministic", derandomize=True, deadline=None, database=None)
settings.load_profile("deterministic")


def pytest_addoption(parser):
    parser.addoption(
        "--benchmark", action="store_true", help="run only benches/, and print a table of ratios"
    )
    parser.addoption(
        "--everything", action="store_true", help="with --benchmark, also run the slow benchmarks"
    )


def pytest_configure(config):
    config.addinivalue_line("markers", "gpu: requires a CUDA device, and is skipped without one")
    config.addinivalue_line(
        "markers", "slow: a benchmark that runs only with --everything or an explicit path"
    )
    if config.getoption("benchmark") and not _has_path_arguments(config):
        include_all = config.getoption("everything")
        extra_paths = (
            sorted({*BENCHMARK_DIRECTORY.glob("test_*.py")} - {*DEFAULT_BENCHMARKS})
            if include_all
            else []
        )
        config.args = list(map(str, DEFAULT_BENCHMARKS + extra_paths))


def _has_path_arguments(config):
    return config.args_source == pytest.Config.ArgsSource.ARGS


def pytest_collection_modifyitems(config, items):
    run_benchmarks = config.getoption("benchmark")
    include_slow = config.getoption("everything") or _has_path_arguments(config)
    selected, deselected = [], []
    for item in items:
        is_benchmark = BENCHMARK_DIRECTORY in item.path.resolve().parents
        passes_slow_filter = include_slow or not item.get_closest_marker("slow")
        (selected if is_benchmark == run_benchmarks and passes_slow_filter else deselected).append(
            item
        )
    config.hook.pytest_deselected(items=deselected)
    items[:] = selected


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("no CUDA device")
