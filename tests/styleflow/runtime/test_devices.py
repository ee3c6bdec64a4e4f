from unittest import mock

import pytest
import torch

from styleflow import StyleFlow
from styleflow.runtime import devices
from tests.support.paths import SEED_PATH
from tests.support.synthetic_data import max_pixel_diff


@pytest.fixture
def load_with_free_bytes(flux_directory, adapter_path, monkeypatch):
    def load_pipeline(free_bytes):
        monkeypatch.setattr(devices, "get_free_bytes", lambda device: free_bytes)
        monkeypatch.setattr(devices, "RESERVED_BYTES", 0)
        return StyleFlow.load(flux_directory, adapter_path, device="cpu")

    return load_pipeline


def test_offloading_does_not_change_the_image(flux_pipeline, load_with_free_bytes):
    offloaded = load_with_free_bytes(0)
    assert next(offloaded.generator.sampler.transformer.parameters()).is_meta
    [actual] = offloaded.generate(SEED_PATH, "jeans")
    [expected] = flux_pipeline.generate(SEED_PATH, "jeans")
    assert max_pixel_diff(actual, expected) == 0


def test_small_memory_deficit_offloads_only_the_modulation(flux_pipeline, load_with_free_bytes):
    total_bytes = sum(
        weight.nbytes for weight in flux_pipeline.generator.sampler.transformer.parameters()
    )
    pipeline = load_with_free_bytes(0.9 * total_bytes)
    weights = pipeline.generator.sampler.transformer.named_parameters()
    offloaded = [name for name, weight in weights if weight.is_meta]
    assert len(offloaded) == 6
    assert all(".norm" in name for name in offloaded)
    forward_hook = mock.Mock(return_value=None)
    pipeline.generator.sampler.modulation.layers[0].register_forward_hook(forward_hook)
    [actual] = pipeline.generate(SEED_PATH, "jeans")
    [expected] = flux_pipeline.generate(SEED_PATH, "jeans")
    assert max_pixel_diff(actual, expected) == 0
    assert forward_hook.call_count == 1


@pytest.mark.parametrize(
    ("device_type", "native_bf16", "parameter_count", "expected"),
    [
        ("cuda", True, 10**7, torch.float32),
        ("cuda", True, 10**9, torch.bfloat16),
        ("cuda", False, 10**9, torch.bfloat16),
        ("mps", False, 10**7, torch.float32),
        ("mps", False, 10**9, torch.bfloat16),
        ("cpu", True, 10**7, torch.float32),
        ("cpu", True, 10**9, torch.bfloat16),
        ("cpu", False, 10**9, torch.float32),
        ("cpu", False, 10**10, torch.bfloat16),
    ],
)
def test_dtype_depends_on_device_and_model_size(
    device_type, native_bf16, parameter_count, expected, monkeypatch
):
    monkeypatch.setattr(devices, "has_fast_bf16", lambda device: native_bf16)
    monkeypatch.setattr(devices.psutil, "virtual_memory", lambda: mock.Mock(total=16 * 2**30))
    assert devices.select_dtype(torch.device(device_type), parameter_count) == expected
