"""Configures OpenMP and glibc's allocator for training on a CPU.

Both read their environment variables at load time, which may be long before `gigr.fit` is called.
This module therefore configures them at run time, and reverts the changes afterwards.
"""

import ctypes
import os
import platform
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

# The `mallopt` parameters of <malloc.h>.
_M_TRIM_THRESHOLD, _M_TOP_PAD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -2, -3, -4


@contextmanager
def tune_cpu_runtime(device: torch.device) -> Iterator[None]:
    """Tune OpenMP and `malloc` within the block, if `device` is a CPU and libc is glibc."""
    if device.type == "cpu" and platform.libc_ver()[0] == "glibc":
        with _limit_openmp_spinning(), _retain_freed_memory():
            yield
    else:
        yield


@contextmanager
def _limit_openmp_spinning() -> Iterator[None]:
    """Shorten OpenMP's busy-waiting, which stalls every barrier if another process takes a core.

    GNU OpenMP spins only briefly once it has more threads than processors. Idle thread teams, which
    use no CPU time, trigger that mode.
    """
    thread_count, stop_event = torch.get_num_threads(), threading.Event()

    def run_idle_team() -> None:
        torch.ones(thread_count << 16)  # Large enough to start this thread's OpenMP team.
        stop_event.wait()

    has_user_policy = bool({"OMP_WAIT_POLICY", "GOMP_SPINCOUNT"} & os.environ.keys())
    team_count = 0
    if sys.platform == "linux" and thread_count > 1 and not has_user_policy:
        team_count = len(os.sched_getaffinity(0)) // (thread_count - 1)
    for _ in range(team_count):
        threading.Thread(target=run_idle_team, daemon=True).start()
    try:
        yield
    finally:
        stop_event.set()


@contextmanager
def _retain_freed_memory() -> Iterator[None]:
    """Keep freed memory in the process, so the kernel does not zero its pages at every step."""
    libc = ctypes.CDLL(None)
    training_values = {_M_TRIM_THRESHOLD: 2**31 - 1, _M_TOP_PAD: 2**26, _M_MMAP_MAX: 0}
    for parameter, value in training_values.items():
        libc.mallopt(parameter, value)
    try:
        yield
    finally:
        # The thresholds are the values that glibc's dynamic adjustment reaches after large blocks.
        default_values = {
            _M_TRIM_THRESHOLD: 2**26,
            _M_TOP_PAD: 2**17,
            _M_MMAP_THRESHOLD: 2**25,
            _M_MMAP_MAX: 2**16,
        }
        for parameter, value in default_values.items():
            libc.mallopt(parameter, value)
        libc.malloc_trim(0)
