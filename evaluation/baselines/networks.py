"""One generator and one discriminator for every baseline. Pixels range from -1 to 1."""

import torch
from torch import Tensor, nn

from .config import BaselineSpec

_DISCRIMINATOR_DEPTH = 4


class Generator(nn.Module):
    """An encoder and decoder, with the text and the noise concatenated to a 1x1 bottleneck."""

    def __init__(self, spec: BaselineSpec, width: int, text_width: int) -> None:
        super().__init__()
        self.spec, depth = spec, spec.side.bit_length() - 1
        self.encoder = _create_encoder(3, width, depth, has_final_norm=False)
        self.decoder = nn.ModuleList()
        channels = _count_channels(width, depth - 1) + text_width + spec.noise_channels
        for index in range(depth - 1):
            out_channels = _count_channels(width, depth - 2 - index)
            block = nn.Sequential(
                nn.ConvTranspose2d(channels, out_channels, 4, 2, 1, bias=False),
                nn.BatchNorm2d(out_channels),
                nn.ReLU(),
                nn.Dropout(0.5 if index < spec.dropout_block_count else 0),
            )
            self.decoder.append(block)
            channels = 2 * out_channels if spec.has_skip_connections else out_channels
        self.output = nn.Sequential(nn.ConvTranspose2d(channels, 3, 4, 2, 1), nn.Tanh())

    def forward(self, seeds: Tensor, text: Tensor) -> Tensor:
        features = [seeds]
        for block in self.encoder:
            features.append(block(features[-1]))
        noise = torch.randn(len(seeds), self.spec.noise_channels).to(seeds)
        hidden = torch.cat([features.pop(), torch.cat([text, noise], 1)[..., None, None]], 1)
        for block in self.decoder:
            hidden = block(hidden)
            if self.spec.has_skip_connections:
                hidden = torch.cat([hidden, features.pop()], 1)
        return self.output(hidden)


class Discriminator(nn.Module):
    """Returns logits that a target is real, given its seed."""

    def __init__(self, spec: BaselineSpec, width: int) -> None:
        super().__init__()
        kernel_size = 1 if spec.has_patch_discriminator else spec.side >> _DISCRIMINATOR_DEPTH
        self.layers = nn.Sequential(
            *_create_encoder(6, width, _DISCRIMINATOR_DEPTH, has_final_norm=True),
            nn.Conv2d(_count_channels(width, _DISCRIMINATOR_DEPTH - 1), 1, kernel_size),
        )

    def forward(self, seeds: Tensor, targets: Tensor) -> Tensor:
        return self.layers(torch.cat([seeds, targets], 1))


def _create_encoder(channels: int, width: int, depth: int, has_final_norm: bool) -> nn.ModuleList:
    """Each block halves the resolution."""
    blocks = nn.ModuleList()
    for level in range(depth):
        out_channels = _count_channels(width, level)
        has_norm = level > 0 and (has_final_norm or level < depth - 1)
        norm = nn.BatchNorm2d(out_channels) if has_norm else nn.Identity()
        convolution = nn.Conv2d(channels, out_channels, 4, 2, 1)
        blocks.append(nn.Sequential(convolution, norm, nn.LeakyReLU(0.2)))
        channels = out_channels
    return blocks


def _count_channels(width: int, level: int) -> int:
    return width * min(2**level, 8)
