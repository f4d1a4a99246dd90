"""The processes that train one model: a single process, or those that `torchrun` started.

Only the main process (rank 0) writes output. It broadcasts files to the worker processes, so the
machines need no shared file system.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import torch
import torch.distributed as dist
from torch import nn

from gigr.errors import GigrError
from gigr.nn.devices import choose_kernel

_CPU = torch.device("cpu")


@dataclass(frozen=True)
class ProcessGroup:
    """This process's `device`, graph encoder `kernel` and `rank`, in a group of `size`."""

    device: torch.device
    kernel: str = "auto"
    rank: int = 0
    size: int = 1

    @classmethod
    @contextmanager
    def join(cls, device: torch.device, kernel: str) -> Iterator[Self]:
        """Yield the group that `torchrun` started, or else a single-process group.

        Under `torchrun`, a CUDA `device` resolves to the GPU at `LOCAL_RANK`. `kernel` is resolved
        for that device.
        """
        if not dist.is_available() or not dist.is_torchelastic_launched():
            yield cls(device, choose_kernel(kernel, device))
            return
        if device.type == "cuda":
            device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
            if device.index >= (gpu_count := torch.cuda.device_count()):
                raise GigrError(
                    f"each process requires its own GPU: LOCAL_RANK is {device.index}, and the "
                    f"GPU count is {gpu_count}"
                )
            torch.cuda.set_device(device)
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        # The timeout is long because the workers block while the main process scores the model.
        dist.init_process_group(backend, timeout=timedelta(hours=6))
        try:
            yield cls(device, choose_kernel(kernel, device), dist.get_rank(), dist.get_world_size())
        finally:
            dist.destroy_process_group()

    @property
    def is_main_process(self) -> bool:
        """Whether this process has rank 0."""
        return self.rank == 0

    def wrap_data_parallel(self, network: nn.Module) -> nn.Module:
        """Return `network`, wrapped in `DistributedDataParallel` if there are several processes."""
        if self.size == 1:
            return network
        return nn.parallel.DistributedDataParallel(network)

    def all_reduce_sum(self, tensor: torch.Tensor) -> torch.Tensor:
        """Sum `tensor` over all processes in place, and return it."""
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def broadcast_files(self, directory: Path, file_names: list[str]) -> None:
        """Send the files `file_names` in `directory` to the worker processes."""
        if self.size > 1:
            contents = {name: (directory / name).read_bytes() for name in file_names}
            dist.broadcast_object_list([contents], device=_CPU)

    @contextmanager
    def receive_files(self) -> Iterator[Path]:
        """Yield a temporary directory with the next files that the main process broadcasts."""
        message: list[Any] = [None]
        try:
            dist.broadcast_object_list(message, src=0, device=_CPU)
        except RuntimeError:
            raise GigrError(
                f"process {self.rank} is exiting because the main process has exited"
            ) from None
        with TemporaryDirectory() as directory:
            for name, content in message[0].items():
                Path(directory, name).write_bytes(content)
            yield Path(directory)
