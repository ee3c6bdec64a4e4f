"""Quantize a frozen transformer: weight-only int8 and NF4 for training, and fp8 for sampling.

diffusers' quantized loading rejects CPUs and differs for single files, so layers are replaced here.
"""

import importlib.util
from typing import Literal

import torch
from torch import Tensor, nn
from torch.autograd.function import BackwardCFunction as Context
from torch.nn import functional

from ..errors import StyleFlowError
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


def check_fp8_support(device: torch.device) -> None:
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < (8, 9):
        raise StyleFlowError("fp8 needs an NVIDIA GPU of the RTX 40 series or later. Omit fp8.")
    if not importlib.util.find_spec("torchao"):
        raise StyleFlowError("fp8 needs: pip install torchao")


def convert_to_fp8(transformer: nn.Module) -> None:
    """Multiply in fp8 in the blocks, with one scale for each row. Merge any LoRA first."""
    from torchao import quantization  # an optional dependency

    if not all(w.is_cuda and w.dtype != torch.uint8 for w in transformer.parameters()):
        raise StyleFlowError("fp8 needs unquantized weights that all fit on the GPU. Omit fp8.")
    config = quantization.Float8DynamicActivationFloat8WeightConfig(
        granularity=quantization.PerRow(), set_inductor_config=False
    )
    quantization.quantize_(transformer, config, _is_token_layer)


def _is_token_layer(layer: nn.Module, name: str) -> bool:
    """The modulation layers, named norm, process one row for each image and gain nothing."""
    is_bf16_linear = type(layer) is nn.Linear and layer.weight.dtype == torch.bfloat16
    return is_bf16_linear and "blocks" in name and "norm" not in name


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
