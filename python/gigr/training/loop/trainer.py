"""The training loop, with progress reporting, periodic checkpoints and signal handling."""

import logging
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from signal import SIGINT, SIGTERM

import torch

from gigr.signals import defer_signals
from gigr.training.data.batches import BatchLoader
from gigr.training.data.sources import DataSource, prepare_sources
from gigr.training.loop.runtime import tune_cpu_runtime
from gigr.training.loop.state import TrainerState
from gigr.training.loop.validation_loss import LossCurves
from gigr.training.progress import track_progress

log = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 45
# If writing a checkpoint takes longer than this, the interval grows in proportion.
_WRITE_BUDGET_SECONDS = 0.5


def run_training_loop(
    state: TrainerState,
    sources: Sequence[DataSource],
    directory: Path,
    loss_curves: LossCurves | None = None,
) -> None:
    """Train `state` on `sources` until `max_steps`, and save checkpoints in `directory`.

    `loss_curves` records the dev loss. SIGINT and SIGTERM are deferred until the current step is
    complete and saved.
    """
    group, max_steps = state.group, state.settings.max_steps
    checkpoint_deadline = time.monotonic() + CHECKPOINT_INTERVAL_SECONDS
    if state.step == max_steps:
        return
    sources = prepare_sources(sources, state.model)
    if group.is_main_process:
        _log_training_start(state, sources)
    loader = BatchLoader(sources, state.model.spec, state.uses_cuda_graph, state.uses_fused_cpu_ops)
    cuda_devices = [group.device] if group.device.type == "cuda" else []
    progress_context = (
        track_progress("step", max_steps, state.step) if group.is_main_process else nullcontext()
    )
    # A CPU's cores all run the steps. A GPU's steps occupy one core in each process.
    thread_count = torch.get_num_threads()
    busy_thread_count = thread_count - (thread_count // group.size - 1) * bool(cuda_devices)
    batches = loader.iter_batches(
        range(state.step, max_steps), group.rank, group.size, busy_thread_count
    )
    with (
        defer_signals(SIGINT, SIGTERM) as pending_signals,
        progress_context as update_progress,
        torch.random.fork_rng(cuda_devices),
        tune_cpu_runtime(group.device),
    ):
        for batch in batches:
            state.train_step(batch)
            if loss_curves:
                loss_curves.record_dev_loss()
            if update_progress:
                update_progress(state.step, f"loss {state.compute_recent_loss():.3f}")
            should_stop = bool(group.all_reduce_sum(torch.tensor(len(pending_signals))))
            if group.is_main_process and (
                should_stop or time.monotonic() > checkpoint_deadline or state.step == max_steps
            ):
                checkpoint_deadline = _save_checkpoint(state, directory)
            if should_stop:
                if group.is_main_process:
                    log.warning("Stopped at step %d. The same command resumes.", state.step)
                raise KeyboardInterrupt


def _save_checkpoint(state: TrainerState, directory: Path) -> float:
    """Save `state` in `directory`, and return the `time.monotonic` of the next checkpoint."""
    state.synchronize_losses()  # Exclude the GPU synchronization from the measured write time.
    start_time = time.monotonic()
    state.save_checkpoint(directory)
    end_time = time.monotonic()
    interval_multiplier = max(1, (end_time - start_time) / _WRITE_BUDGET_SECONDS)
    return end_time + CHECKPOINT_INTERVAL_SECONDS * interval_multiplier


def _log_training_start(state: TrainerState, sources: Sequence[DataSource]) -> None:
    settings, group = state.settings, state.group
    log.info(
        "%s %s weights on %s pairs, on %s in %s%s",
        f"Resuming at step {state.step}:" if state.step else "Training",
        f"{sum(weight.numel() for weight in state.parameters.values()):,}",
        " + ".join(f"{len(source):,} {source.name}" for source in sources),
        group.device,
        str(state.dtype).removeprefix("torch."),
        f", with the {group.kernel} kernel" if settings.encoder == "gigr" else "",
    )
