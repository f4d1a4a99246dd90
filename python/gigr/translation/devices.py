"""Chooses the engine for a model. torch is imported only if that engine requires it."""

import ctypes
import sys
from collections.abc import Sequence
from importlib.util import find_spec

from gigr.errors import GigrError, require_extra
from gigr.serialization.architecture import is_supported_by_cpu_engine
from gigr.serialization.model_directory import Model, wrap_load_errors
from gigr.serialization.settings import Device, check_choice
from gigr.translation.engine import ComputeType, Engine, NativeEngine


def choose_engine(models: Sequence[Model], device: str, kernel: str, compute_type: str) -> Engine:
    """Return an engine that runs the ensemble `models` on `device`, in `compute_type`.

    `kernel` selects the graph encoder's implementation under PyTorch.
    """
    check_choice("device", device, Device)
    check_choice("compute type", compute_type, ComputeType)
    is_pretrained = any(model.spec.pretrained for model in models)
    has_cpu_engine = all(is_supported_by_cpu_engine(model.spec) for model in models)
    if device == "auto" and has_cpu_engine:  # The built-in backbone is too small to saturate a GPU.
        device = "cuda" if is_pretrained and compute_type != "int8" and _has_gpu() else "cpu"
    if has_cpu_engine and device == "cpu":
        with wrap_load_errors("the model"):
            return NativeEngine(models, compute_type)
    with require_extra("a GPU" if has_cpu_engine else "this backbone"):
        from gigr.nn.devices import choose_device
        from gigr.nn.network import Network
        from gigr.translation.pytorch import TorchEngine
    torch_device = choose_device(device)
    if compute_type == "int8":
        hint = (
            f"set device to 'cpu', not {device!r}"
            if has_cpu_engine
            else "this backbone runs in PyTorch"
        )
        raise GigrError(f"compute type int8 requires an encoder-decoder model on a CPU: {hint}")
    with wrap_load_errors("the model"):
        networks = [Network.from_weights(model.spec, model.weights) for model in models]
    return TorchEngine([network.move_to_device(torch_device, kernel) for network in networks])


def _has_gpu() -> bool:
    """Check for the CUDA driver first, because importing torch takes seconds."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    if not (find_spec("torch") and find_spec("transformers")):
        return False
    from gigr.nn.devices import choose_device

    return choose_device("auto").type == "cuda"
