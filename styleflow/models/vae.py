"""Convert between images and normalized latents with diffusers' AutoencoderKL."""

from collections.abc import Sequence

import torch
from diffusers import AutoencoderKL
from PIL import Image
from torch import Tensor

from ..images.tensors import images_to_tensor, tensor_to_images
from ..runtime.overflow import check_finite
from ..runtime.winograd import enable_winograd


class VaeCodec:
    def __init__(self, vae: AutoencoderKL, device: torch.device, bf16: bool = False) -> None:
        self.vae, self.device = vae.requires_grad_(False).to(device), device
        self._pixels_per_cell = 4 ** (len(vae.config.block_out_channels) - 1)
        # On a CPU, batching gains nothing and evicts the activations from the cache.
        self._max_batch_pixels = 1 if device.type == "cpu" else 1024 * 1024
        if bf16:
            vae.bfloat16().to(memory_format=torch.channels_last)
        elif device.type == "cpu" and vae.dtype == torch.float32:
            enable_winograd(vae)

    @torch.no_grad()
    def encode(self, images: Sequence[Image.Image]) -> Tensor:
        """Return the normalized posterior mean, as ComfyUI does."""
        pixels = images_to_tensor(images).permute(0, 3, 1, 2).contiguous() * 2 - 1
        chunks = self._split_batch(pixels, images[0].width * images[0].height)
        means = torch.cat([self.vae.encode(x).latent_dist.mean.float().cpu() for x in chunks])
        return check_finite(self.normalize(means), "The VAE").contiguous()

    @torch.no_grad()
    def decode(self, latents: Tensor) -> list[Image.Image]:
        latents = self.denormalize(latents)
        chunks = self._split_batch(latents, self._pixels_per_cell * latents[0, 0].numel())
        pixels = torch.cat([self.vae.decode(chunk).sample.float().cpu() for chunk in chunks])
        return tensor_to_images(check_finite(pixels, "The VAE").permute(0, 2, 3, 1) / 2 + 0.5)

    def normalize(self, latents: Tensor) -> Tensor:
        return (latents - (self.vae.config.shift_factor or 0.0)) * self.vae.config.scaling_factor

    def denormalize(self, latents: Tensor) -> Tensor:
        return latents / self.vae.config.scaling_factor + (self.vae.config.shift_factor or 0.0)

    def _split_batch(self, batch: Tensor, pixels_per_image: int) -> tuple[Tensor, ...]:
        chunk_size = max(1, self._max_batch_pixels // pixels_per_image)
        return batch.to(self.device, self.vae.dtype).split(chunk_size)
