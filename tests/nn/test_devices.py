"""Device selection, with PyTorch's GPU queries mocked."""

import warnings

import pytest
import torch

from gigr.errors import GigrError
from gigr.nn.devices import choose_device

NO_KERNEL_ERROR = "CUDA error: no kernel image is available for execution on the device\nDetails."


@pytest.fixture
def mock_gpus(monkeypatch):
    """A function that mocks two GPUs that raise `error_message`, and returns the probed devices."""

    def install_mocks(error_message=None):
        probed_devices = []

        def create_ones(size, device):
            probed_devices.append(device)
            if error_message:
                warnings.warn("Found GPU0, which is of compute capability 6.1", stacklevel=1)
                raise RuntimeError(error_message)
            return torch.zeros(size)

        return_values = {
            "is_available": True,
            "device_count": 2,
            "get_device_name": "GeForce GTX 1080",
            "get_device_capability": (6, 1),
            "get_arch_list": ["sm_75", "sm_80"],
        }
        for name, value in return_values.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, value=value: value)
        monkeypatch.setattr(torch, "ones", create_ones)
        return probed_devices

    return install_mocks


def test_missing_gpu_selects_cpu_for_auto_and_fails_for_cuda(monkeypatch, caplog):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu" and not caplog.text
    with pytest.raises(GigrError, match="the device is cuda, but PyTorch finds no GPU"):
        choose_device("cuda")


def test_process_probes_only_its_local_rank_gpu(mock_gpus, monkeypatch):
    probed_devices = mock_gpus()
    monkeypatch.setenv("LOCAL_RANK", "1")
    assert [choose_device(name).type for name in ("auto", "cuda", "cpu")] == ["cuda", "cuda", "cpu"]
    assert probed_devices == [torch.device("cuda", 1)] * 2


@pytest.mark.filterwarnings("error")
def test_unsupported_gpu_warns_for_auto_and_fails_for_cuda(mock_gpus, caplog):
    mock_gpus(NO_KERNEL_ERROR)
    expected_message = "has no kernels for the GeForce GTX 1080 (sm_61), only for sm_75, sm_80"
    assert choose_device("auto").type == "cpu" and expected_message in caplog.text
    with pytest.raises(GigrError) as error:
        choose_device("cuda")
    assert expected_message in str(error.value)


@pytest.mark.parametrize("name", ["auto", "cuda"])
def test_out_of_memory_gpu_does_not_fall_back_to_cpu(mock_gpus, name):
    mock_gpus("CUDA error: out of memory\nDetails.")
    with pytest.raises(GigrError, match=r"cannot use GPU 0 \(CUDA error: out of memory\)"):
        choose_device(name)
