"""Deferral of signal delivery until a critical section has finished or cleaned up."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def defer_signals(*signal_numbers: int, unwind: bool = False) -> Iterator[list[int]]:
    """Catch `signal_numbers` within the block, and re-raise the first one received on exit.

    Yields the list of signals received so far. If `unwind` is true, a signal also raises
    `SystemExit` immediately, so that the block's cleanup code runs.
    """
    received_signals: list[int] = []

    def handle_signal(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)
        if unwind:
            raise SystemExit(128 + signal_number)

    is_main_thread = threading.current_thread() is threading.main_thread()
    previous_handlers = {
        signal_number: signal.signal(signal_number, handle_signal)
        for signal_number in signal_numbers
        if is_main_thread
    }
    try:
        yield received_signals
    finally:
        for signal_number, handler in previous_handlers.items():
            signal.signal(signal_number, handler)
        if received_signals:
            signal.raise_signal(received_signals[0])
