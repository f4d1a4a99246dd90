"""The benchmark timer. This module never imports torch."""

import sys
from time import perf_counter, process_time

_excluded_seconds = 0.0


def get_initialized_cuda():
    """Return `torch.cuda` if a benchmark has initialized it, else None."""
    torch = sys.modules.get("torch")
    return torch.cuda if torch and torch.cuda.is_initialized() else None


def read_clock():
    """Synchronize the GPU, if one is in use, and return the timer's value in seconds."""
    if cuda := get_initialized_cuda():
        cuda.synchronize()
    return perf_counter() - _excluded_seconds


def call_self_timed(function):
    """Call `function`, which returns `(seconds, result)`, and return `result`.

    `read_clock` advances by `seconds` instead of the call's wall time.
    """
    global _excluded_seconds
    start = perf_counter()
    seconds, result = function()
    _excluded_seconds += perf_counter() - start - seconds
    return result


def wrap_with_cpu_timer(function):
    """Return a wrapper of `function` that advances `read_clock` by the CPU time of each call.

    Scaling benchmarks use CPU time so that other processes do not affect their ratios.
    """

    def measure_cpu_time():
        start, result = process_time(), function()
        return process_time() - start, result

    return lambda: call_self_timed(measure_cpu_time)
