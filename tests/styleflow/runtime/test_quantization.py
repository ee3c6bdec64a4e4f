import copy
import weakref

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from styleflow.runtime.quantization import quantize_blocks


def create_reference_and_quantized(scheme):
    torch.manual_seed(0)
    blocks = nn.Sequential(nn.Linear(128, 256), nn.GELU(), nn.Linear(256, 64))
    reference = nn.ModuleDict({"blocks": blocks}).requires_grad_(False)
    reference.blocks[0].weight[0] = 0  # a row whose scale would be zero
    quantized = copy.deepcopy(reference)
    quantize_blocks(quantized, scheme, torch.device("cpu"), torch.float32)
    return reference.blocks, quantized.blocks


@pytest.mark.parametrize(("scheme", "tolerance"), [("int8", 0.01), ("nf4", 0.2)])
def test_outputs_and_gradients_are_close_to_the_reference(scheme, tolerance):
    reference, quantized = create_reference_and_quantized(scheme)
    assert quantized[0].weight.nbytes <= reference[0].weight.nbytes / 4
    inputs = torch.randn(2, 9, 128, requires_grad=True)
    expected, actual = reference(inputs), quantized(inputs)
    assert (actual - expected).norm() < tolerance * expected.norm()
    [expected_grad] = torch.autograd.grad(expected.sum(), inputs)
    [actual_grad] = torch.autograd.grad(actual.sum(), inputs)
    assert (actual_grad - expected_grad).norm() < tolerance * expected_grad.norm()


@pytest.mark.parametrize("scheme", ["int8", "nf4"])
def test_gradient_checkpointing_frees_layer_inputs(scheme):
    _, quantized = create_reference_and_quantized(scheme)
    input_refs = []
    quantized[2].register_forward_pre_hook(lambda _, args: input_refs.append(weakref.ref(args[0])))
    output = checkpoint(quantized, torch.randn(2, 9, 128, requires_grad=True), use_reentrant=False)
    assert output.requires_grad
    assert input_refs[0]() is None
