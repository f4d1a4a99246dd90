"""Dynamic batching. A batch takes the jobs that are already queued, with no delay to fill it.

Short and long jobs have separate queues and threads, so that long jobs do not block short ones.
"""

import asyncio
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import islice
from time import monotonic
from typing import Any, Literal, NamedTuple

from starlette.exceptions import HTTPException

from gigr.serving import limits
from gigr.translation.engine import interrupt_context


class Health(NamedTuple):
    """The state of the queues. The field names are the keys of the `/health` response."""

    status: Literal["ok", "full", "stalled"]
    queued: int  # The number of lines that wait for a batch.
    running: int  # The number of lines in running batches.
    seconds: float  # The age of the oldest pending request.


class Batcher:
    """Runs jobs in batches, on one thread for short jobs and one for long jobs."""

    def __init__(self) -> None:
        self._short_queue, self._long_queue = _BatchQueue(), _BatchQueue()

    def submit_job[Line, Output](
        self,
        task: Callable[[list[Line]], list[Output]],
        lines: Sequence[Line],
        costs: Sequence[float],
    ) -> asyncio.Future[list[Output]]:
        """Return a future of the output of `task` for each of `lines`, which have the `costs`.

        Cancelling the future cancels the job. Jobs with an equal `task` share batches, so the
        output for a line must not depend on the other lines.
        """
        queue = self._short_queue if sum(costs) <= limits.MAX_BATCH_COST else self._long_queue
        future = asyncio.get_running_loop().create_future()
        queue.add_job(_Job(task, deque(zip(lines, costs, strict=True)), future))
        return future

    def get_health(self) -> Health:
        """Return the combined state of both queues."""
        queues, now = (self._short_queue, self._long_queue), monotonic()
        oldest_submit_time = min(
            (job.submit_time for queue in queues for job in queue.pending_jobs), default=now
        )
        queued_count = sum(queue.queued_line_count for queue in queues)
        running_count = sum(queue.running_line_count for queue in queues)
        health = Health("ok", queued_count, running_count, round(now - oldest_submit_time, 3))
        if any(queue.is_stalled() for queue in queues):
            return health._replace(status="stalled")
        if not all(queue.has_capacity(limits.MAX_LINES) for queue in queues):
            return health._replace(status="full")
        return health


@dataclass(eq=False)
class _Job:
    task: Callable[[list[Any]], list[Any]]
    queued_lines: deque[tuple[Any, float]]  # (line, cost)
    future: asyncio.Future[list[Any]]
    outputs: list[Any] = field(default_factory=list)
    submit_time: float = field(default_factory=monotonic)

    def add_result(self, result: list[Any] | Exception) -> None:
        """Record the `result` of one batch, and resolve the future if it fails or is the last."""
        if self.future.cancelled():
            return
        if isinstance(result, Exception):
            self.future.set_exception(result)
            return
        self.outputs += result
        if not self.queued_lines:
            self.future.set_result(self.outputs)


type _Batch = dict[_Job, list[Any]]  # The lines taken from each job.


class _BatchCancelledError(Exception):
    """Raised inside a running batch when all of its jobs are cancelled."""


class _BatchQueue:
    """Runs one batch at a time. Jobs that span several batches are scheduled round-robin."""

    def __init__(self) -> None:
        self._executor = ThreadPoolExecutor(1)
        self._jobs: list[_Job] = []
        self._batch: _Batch = {}
        self._worker: asyncio.Task[None] | None = None
        self._last_heartbeat = monotonic()

    @property
    def pending_jobs(self) -> list[_Job]:
        """The jobs that are neither finished nor cancelled, in scheduling order."""
        return [job for job in self._jobs if not job.future.done()]

    @property
    def queued_line_count(self) -> int:
        """The number of lines that wait for a batch."""
        return sum(len(job.queued_lines) for job in self.pending_jobs)

    @property
    def running_line_count(self) -> int:
        """The number of lines in the running batch."""
        return sum(map(len, self._batch.values()))

    def has_capacity(self, line_count: int) -> bool:
        """Return whether `line_count` more lines fit in the queue."""
        return self.queued_line_count + line_count <= limits.MAX_QUEUED_LINES

    def is_stalled(self) -> bool:
        """Return whether the running batch has sent no heartbeat within the stall timeout."""
        elapsed_seconds = monotonic() - self._last_heartbeat
        return bool(self._batch) and elapsed_seconds > limits.STALL_TIMEOUT_SECONDS

    def add_job(self, job: _Job) -> None:
        """Enqueue `job` and start the worker if it is idle. Raise HTTP 503 if the queue is full."""
        if not self.has_capacity(len(job.queued_lines)):
            message = f"the queue is full (limit: {limits.MAX_QUEUED_LINES:,} lines): retry later"
            raise HTTPException(503, message)
        self._jobs = [*self.pending_jobs, job]
        if self._worker is None or self._worker.done():
            self._worker = asyncio.create_task(self._process_jobs())

    async def _process_jobs(self) -> None:
        while self.pending_jobs:
            self._batch, self._last_heartbeat = self._dequeue_batch(), monotonic()
            results = await asyncio.wrap_future(self._executor.submit(self._run_batch, self._batch))
            for job, result in zip(self._batch, results, strict=True):
                job.add_result(result)
            self._jobs = sorted(self.pending_jobs, key=lambda job: job in self._batch)
            self._batch = {}

    def _dequeue_batch(self) -> _Batch:
        """Return the first job's next line, and the lines of the same task that fit the budget."""
        first_job, *_ = jobs = self.pending_jobs
        batch: _Batch = {first_job: []}
        budget: float = limits.MAX_BATCH_COST
        for job in (job for job in jobs if job.task == first_job.task):
            while job.queued_lines and (
                job.queued_lines[0][1] <= budget or not any(batch.values())
            ):
                line, cost = job.queued_lines.popleft()
                batch.setdefault(job, []).append(line)
                budget -= cost
        return batch

    def _run_batch(self, batch: _Batch) -> list[list[Any] | Exception]:
        """Return each job's outputs or error. If `batch` fails, its jobs are retried separately."""

        def check_interrupt() -> None:
            self._last_heartbeat = monotonic()
            if all(job.future.cancelled() for job in batch):
                raise _BatchCancelledError

        try:
            check_interrupt()
            task = next(iter(batch)).task
            with interrupt_context(check_interrupt):
                outputs = iter(task([line for lines in batch.values() for line in lines]))
            return [list(islice(outputs, len(lines))) for lines in batch.values()]
        except BaseException as error:  # PyO3's `PanicException` is not an `Exception`.
            if len(batch) == 1:
                if isinstance(error, Exception):
                    return [error]
                return [RuntimeError(f"the batch raised {type(error).__name__}")]
        return [self._run_batch({job: lines})[0] for job, lines in batch.items()]
