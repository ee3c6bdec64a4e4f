import pytest
import torch

from styleflow.runtime.winograd import WinogradConv, enable_winograd


@pytest.mark.parametrize("shape", [(1, 9, 14), (3, 16, 4), (2, 1, 1), (1, 70, 61)])
@torch.no_grad()
def test_winograd_equals_the_direct_convolution(shape):
    torch.manual_seed(0)
    conv, inputs = torch.nn.Conv2d(64, 72, 3, padding=1), torch.randn(shape[0], 64, *shape[1:])
    torch.testing.assert_close(WinogradConv(conv)(inputs), conv(inputs), atol=1e-4, rtol=0)


@torch.no_grad()
def test_group_norm_stays_precise_on_a_uniform_backdrop():
    torch.manual_seed(0)
    norm, inputs = torch.nn.GroupNorm(8, 16), 5 + torch.randn(1, 16, 192, 144) / 20
    expected = torch.nn.functional.group_norm(inputs.double(), 8).float()
    enable_winograd(torch.nn.ModuleList([norm, torch.nn.Conv2d(64, 64, 3, padding=1)]))
    actual = norm(inputs.contiguous(memory_format=torch.channels_last))
    torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


@torch.no_grad()
def test_a_converted_layer_still_runs_after_its_dtype_changes():
    conv, inputs = torch.nn.Conv2d(64, 64, 3, padding=1), torch.randn(1, 64, 5, 5).double()
    assert WinogradConv(conv).double()(inputs).equal(conv(inputs))
