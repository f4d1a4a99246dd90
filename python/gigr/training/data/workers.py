"""Maps a function over a sequence in worker processes, a few items ahead of the consumer."""

import os
import signal
import sys
from collections.abc import Callable, Iterator, Sequence


class _MappedDataset[Item, Output]:
    def __init__(self, function: Callable[[Item], Output], items: Sequence[Item]) -> None:
        self._function, self._items = function, items

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Output:
        return self._function(self._items[index])


def map_in_workers[Item, Output](
    function: Callable[[Item], Output], items: Sequence[Item], busy_thread_count: int = 0
) -> Iterator[Output]:
    """Yield `function(item)` for each of `items`, in order.

    There is one worker for each of PyTorch's threads beyond the caller's `busy_thread_count`. The
    workers are forked, so `function` may be a closure. Only Linux forks safely, so on other systems
    the caller computes the items.
    """
    import torch  # Imported lazily: evaluation preprocesses pairs without it.

    worker_count = min(torch.get_num_threads() - busy_thread_count, len(items))
    if sys.platform != "linux" or worker_count < (1 if busy_thread_count else 2):
        yield from map(function, items)
        return
    os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # Its threads do not survive a fork.
    yield from torch.utils.data.DataLoader(
        _MappedDataset(function, items),  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=lambda output: output,
        num_workers=worker_count,
        multiprocessing_context="fork",
        worker_init_fn=_ignore_signals,
        generator=torch.Generator(),  # The loader would otherwise draw from the global generator.
    )


def _ignore_signals(worker_id: int) -> None:
    """Leave SIGINT and SIGTERM to the main process, which saves a checkpoint and then exits."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.SIG_IGN)
