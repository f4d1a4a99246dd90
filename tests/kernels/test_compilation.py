"""Compiles GPU binaries without a GPU, from the arguments of real kernel launches."""

import re
from types import SimpleNamespace

import pytest
import torch
from support.graphs import GraphTestCase

triton = pytest.importorskip("triton")


@pytest.fixture
def capture_binaries(monkeypatch):
    """A function that makes launches only compile for `capability`, and returns the binaries."""
    from triton.backends.compiler import GPUTarget

    def capture_binaries(capability):
        driver = SimpleNamespace(
            get_current_target=lambda: GPUTarget("cuda", capability, 32),
            get_current_device=lambda: f"sm_{capability}",  # Triton has one cache per device.
            get_current_stream=lambda device: 0,
        )
        binaries = []

        def make_launcher(kernel, grid):
            def compile_kernel(*arguments, **options):
                binaries.append(kernel.run(*arguments, grid=grid, warmup=True, **options))

            return compile_kernel

        monkeypatch.setattr("triton.runtime.jit.driver", SimpleNamespace(active=driver))
        monkeypatch.setattr(triton.JITFunction, "__getitem__", make_launcher)
        return binaries

    return capture_binaries


@pytest.mark.parametrize(
    ("capability", "dtype", "case_name"),
    [(75, torch.float16, "odd width"), (80, torch.float32, "wide"), (90, torch.bfloat16, "mixed")],
    ids=str,
)
def test_every_kernel_compiles_without_atomics(capture_binaries, capability, dtype, case_name):
    binaries = capture_binaries(capability)
    GraphTestCase(case_name, rounds=2).run_encoder(dtype=dtype, kernel="triton")
    names = [binary.name for binary in binaries]
    assert names == ["forward_kernel"] * 2 + ["backward_kernel", "gather_kernel"] * 2
    for binary in binaries:
        assert binary.asm["cubin"]
        assert f".target sm_{capability}" in binary.asm["ptx"]
        assert not re.search(r"\b(atom|red)\.", binary.asm["ptx"])
