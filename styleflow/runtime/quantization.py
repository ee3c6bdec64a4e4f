"""Quantize a frozen transformer for training, to weight-only int8 or NF4.

diffusers' quantized loading rejects CPUs and differs for single files, so layers are replaced here.
"""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction as Context
from torch.nn import functional

from .gguf import GgufLinear


def quantize_blocks(
    transformer: nn.Module, scheme: Literal["int8", "nf4"], device: torch.device, dtype: torch.dtype
) -> None:
    """Quantize the blocks' linear layers one at a time, to limit the peak memory on `device`."""
    # Names only: a list of the layers would keep every unquantized weight in memory.
    for name in [name for name, _ in transformer.named_modules() if "blocks" in name]:
        layer = transformer.get_submodule(name)
        if isinstance(layer, nn.Linear):
            weight = (
                layer.dequantize_weight()
                if isinstance(layer, GgufLinear)
                else layer.weight.detach()
            )
            quantized = (
                _Int8Linear(weight.to(device)) if scheme == "int8" else _to_nf4(weight, dtype)
            )
            quantized.bias = layer.bias
            transformer.set_submodule(name, quantized.to(device))  # .to() quantizes NF4 weights


def _to_nf4(weight: Tensor, dtype: torch.dtype) -> nn.Linear:
    import bitsandbytes.nn as bnb  # an optional dependency

    sizes = weight.shape[::-1]  # in_features, out_features
    linear: nn.Linear = bnb.Linear4bit(*sizes, compute_dtype=dtype, quant_type="nf4", device="meta")
    linear.weight = bnb.Params4bit(weight, requires_grad=False, quant_type="nf4", module=linear)
    return linear


class _Int8Linear(nn.Linear):
    """Saves only int8 weights for backward. bitsandbytes retains the input, which defeats
    gradient checkpointing, and torchao's Int8WeightOnlyConfig the dequantized weight."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__(weight.shape[1], weight.shape[0], device="meta")
        scale = (weight.abs().amax(dim=1, keepdim=True) / 127).clamp(min=1e-12)
        int8_weight = (weight.float() / scale).round().clamp(-127, 127).to(torch.int8)
        self.weight = nn.Parameter(int8_weight, requires_grad=False)
        self.register_buffer("scale", scale)

    def forward(self, inputs: Tensor) -> Tensor:
        return _Int8Matmul.apply(inputs, self.weight, self.scale, self.bias)


class _Int8Matmul(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, x: Tensor, weight: Tensor, scale: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(weight, scale)
        return functional.linear(x, weight * scale, bias)

    @staticmethod
    def backward(ctx: Context, grad_output: Tensor) -> tuple[Tensor, None, None, None]:
        weight, scale = list(ctx.saved_tensors)
        return grad_output @ (weight * scale).to(grad_output.dtype), None, None, None
