"""FLUX.2's VAE, whose latents are packed 2x2 and then normalized by batch-norm statistics."""

import torch
from diffusers import AutoencoderKLFlux2
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle

from ..vae import VaeCodec


class Flux2VaeCodec(VaeCodec):
    def __init__(self, vae: AutoencoderKLFlux2, device: torch.device, bf16: bool = False) -> None:
        self._mean = vae.bn.running_mean.float().view(-1, 1, 1)
        variance = vae.bn.running_var.float().view(-1, 1, 1)
        self._std = (variance + vae.config.batch_norm_eps).sqrt()
        super().__init__(vae, device, bf16)

    def normalize(self, latents: Tensor) -> Tensor:
        return (pixel_unshuffle(latents, 2) - self._mean) / self._std

    def denormalize(self, latents: Tensor) -> Tensor:
        return pixel_shuffle(latents * self._std + self._mean, 2)
