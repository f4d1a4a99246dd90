"""Selects a network's device, floating-point precision and message-passing kernel."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from gigr.errors import GigrError
from gigr.serialization.settings import Device, Kernel, Settings, check_choice

logger = logging.getLogger(__name__)

_MISSING_KERNEL_MESSAGES = ("no kernel image", "invalid device function")  # From CUDA and ROCm.
# cuDNN's backend is excluded, because it builds an execution plan for each new shape.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def choose_device(name: str) -> torch.device:
    """Return the device `name`. `auto` is a GPU if PyTorch supports one, and otherwise the CPU."""
    check_choice("device", name, Device)
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    if not (reason := _get_gpu_error()):
        return torch.device("cuda")
    if name == "cuda":
        raise GigrError(f"the device is cuda, but {reason}")
    logger.warning("warning: running on the CPU, because %s", reason)
    return torch.device("cpu")


def _get_gpu_error() -> str | None:
    """Return why PyTorch cannot use the GPU, or None. Any other CUDA failure raises `GigrError`.

    PyTorch reports a GPU as available even without kernels for it, so this runs one kernel.
    """
    if not torch.cuda.is_available():
        return "PyTorch finds no GPU"
    index = int(os.environ.get("LOCAL_RANK", 0)) % torch.cuda.device_count()  # Set by `torchrun`.
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Suppress PyTorch's equivalent warning.
            torch.ones(1, device=torch.device("cuda", index)).item()
    except RuntimeError as error:
        message = str(error).partition("\n")[0]
        if not any(fragment in message for fragment in _MISSING_KERNEL_MESSAGES):
            raise GigrError(
                f"cannot use GPU {index} ({message}): free it, or set the device to cpu"
            ) from None
        major, minor = torch.cuda.get_device_capability(index)
        return (
            f"this build of PyTorch has no kernels for the {torch.cuda.get_device_name(index)} "
            f"(sm_{major}{minor}), only for {', '.join(torch.cuda.get_arch_list())}. "
            "To use that GPU, install a build that supports it"
        )
    return None


def choose_precision(settings: Settings, device: torch.device) -> torch.dtype:
    """Return the dtype for `settings.precision` on `device`.

    `auto` is the smallest dtype that `device` multiplies in hardware, because emulation is slow.
    """
    if settings.precision != "auto":
        return getattr(torch, settings.precision)
    if device.type == "cuda":
        if torch.cuda.get_device_capability(device)[0] >= 8:
            return torch.bfloat16
        return torch.float32 if settings.backbone else torch.float16  # T5 overflows in float16.
    capabilities = torch.cpu.get_capabilities()
    has_bfloat16 = capabilities.get("avx512_bf16") or capabilities.get("amx_tile")
    return torch.bfloat16 if has_bfloat16 else torch.float32


def choose_kernel(name: str, device: torch.device) -> Kernel:
    """Resolve `name` to `triton` or `torch`. `auto` is Triton if `device` is a GPU it supports."""
    check_choice("kernel", name, Kernel)
    if name == "torch" or (name == "auto" and device.type != "cuda"):
        return "torch"
    reason = _get_triton_error(device)
    if reason and name == "triton":
        raise GigrError(f"the Triton kernel cannot run on {device}: {reason}. Use --kernel torch.")
    return "torch" if reason else "triton"


@cache
def _get_triton_error(device: torch.device) -> str | None:
    """Return why Triton cannot run on `device`, or None if it can."""
    if device.type != "cuda" and os.environ.get("TRITON_INTERPRET") != "1":
        return "it needs a CUDA GPU, or TRITON_INTERPRET=1 to be interpreted on a CPU"
    try:
        from gigr.kernels.programs import probe_device

        probe_device(device)
    except Exception as error:  # Types vary: a missing package or C compiler, or an old GPU.
        return " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
    return None


@contextmanager
def device_context(device: torch.device, dtype: torch.dtype = torch.float32) -> Iterator[None]:
    """Select the attention backends, and autocast to `dtype` on `device` unless it is float32."""
    with (
        sdpa_kernel(_ATTENTION_BACKENDS),
        torch.autocast(device.type, dtype, dtype != torch.float32),
    ):
        yield
