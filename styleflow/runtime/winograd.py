"""3x3 convolutions by Winograd's F(4x4, 3x3) algorithm, with a quarter of the multiplications.

PyTorch's CPU kernels convolve directly, and on a CPU the VAE takes most of Mini's time.
"""

import functools
import math

import torch
from einops import rearrange
from torch import Tensor, nn

# The one-dimensional transforms, for the interpolation points 0, 1, -1, 2, -2 and infinity.
_INPUT_TRANSFORM = [
    [4, 0, -5, 0, 1, 0],
    [0, -4, -4, 1, 1, 0],
    [0, 4, -4, -1, 1, 0],
    [0, -2, -1, 2, 1, 0],
    [0, 2, -1, -2, 1, 0],
    [0, 4, 0, -5, 0, 1],
]
_KERNEL_TRANSFORM = [
    [1 / 4, 0, 0],
    [-1 / 6, -1 / 6, -1 / 6],
    [-1 / 6, 1 / 6, -1 / 6],
    [1 / 24, 1 / 12, 1 / 6],
    [1 / 24, -1 / 12, 1 / 6],
    [0, 0, 1],
]
_OUTPUT_TRANSFORM = [
    [1, 1, 1, 1, 1, 0],
    [0, 1, -1, 2, -2, 0],
    [0, 1, 1, 4, 4, 0],
    [0, 1, -1, 8, -8, 1],
]
_MIN_CHANNELS = 64  # below this, the transforms cost more than they save
_MAX_CHUNK_TILES = 200  # keeps the transformed tiles in the CPU cache


def enable_winograd(model: nn.Module) -> None:
    """Replace the wide 3x3 convolutions of a frozen fp32 model on the CPU."""
    if not any(map(_is_eligible, model.modules())):
        return
    for name, layer in list(model.named_modules()):
        if isinstance(layer, nn.GroupNorm):
            layer.register_forward_pre_hook(_subtract_group_means)
        elif isinstance(layer, nn.Conv2d) and _is_eligible(layer):
            model.set_submodule(name, WinogradConv(layer))
        elif isinstance(layer, nn.Conv2d):
            layer.to(memory_format=torch.channels_last)


class WinogradConv(nn.Module):
    def __init__(self, conv: nn.Conv2d) -> None:
        super().__init__()
        self.weight, self.bias = conv.weight, conv.bias
        self.input_transform = _expand_to_2d(_INPUT_TRANSFORM)
        self.output_transform = _expand_to_2d(_OUTPUT_TRANSFORM)

    @functools.cached_property
    def transformed_kernels(self) -> Tensor:
        """[36, in channels, out channels]"""
        taps = rearrange(self.weight.detach(), "o i y x -> (y x) (i o)")
        return (_expand_to_2d(_KERNEL_TRANSFORM) @ taps).view(36, -1, len(self.weight))

    def forward(self, inputs: Tensor) -> Tensor:
        """Each 6x6 input tile gives a 4x4 output tile."""
        if not inputs.is_cpu or inputs.dtype != torch.float32:  # a ComfyUI node can move the VAE
            return nn.functional.conv2d(inputs, self.weight, self.bias, padding=1)
        batch_size, in_channels, height, width = inputs.shape
        rows, columns, out_channels = math.ceil(height / 4), math.ceil(width / 4), len(self.weight)
        padding = (0, 0, 1, 4 * columns - width + 1, 1, 4 * rows - height + 1)
        padded = nn.functional.pad(inputs.permute(0, 2, 3, 1), padding)
        tiles = padded.unfold(1, 6, 4).unfold(2, 6, 4).permute(4, 5, 0, 1, 2, 3)
        output = inputs.new_empty(batch_size, rows, 4, columns, 4, out_channels)
        bias = 0 if self.bias is None else self.bias
        chunk_rows = max(1, _MAX_CHUNK_TILES // (batch_size * columns))
        for start in range(0, rows, chunk_rows):
            chunk = slice(start, start + chunk_rows)
            transformed = self.input_transform @ tiles[:, :, :, chunk].reshape(36, -1)
            product = transformed.view(36, -1, in_channels) @ self.transformed_kernels
            pixels = self.output_transform @ product.flatten(1)
            pixels = pixels.view(4, 4, batch_size, -1, columns, out_channels)
            torch.add(pixels.permute(2, 3, 0, 4, 1, 5), bias, out=output[:, chunk])
        output = output.view(batch_size, 4 * rows, 4 * columns, out_channels)
        return output[:, :height, :width].permute(0, 3, 1, 2)


def _is_eligible(layer: nn.Module) -> bool:
    return (
        isinstance(layer, nn.Conv2d)
        and (layer.kernel_size, layer.stride, layer.padding) == ((3, 3), (1, 1), (1, 1))
        and min(layer.in_channels, layer.out_channels) >= _MIN_CHANNELS
    )


def _subtract_group_means(norm: nn.GroupNorm, args: tuple[Tensor]) -> Tensor:
    """On channels-last input, PyTorch computes the variance from a sum of squares. On a uniform
    backdrop that loses most of its precision, unless the input is centred first."""
    [inputs] = args
    channel_means = inputs.mean(dim=tuple(range(2, inputs.ndim)), keepdim=True)
    grouped = channel_means.unflatten(1, (norm.num_groups, -1))
    return inputs - grouped.mean(dim=2, keepdim=True).expand_as(grouped).flatten(1, 2)


def _expand_to_2d(transform: list) -> Tensor:
    matrix = torch.tensor(transform, dtype=torch.float32)
    return torch.kron(matrix, matrix)
