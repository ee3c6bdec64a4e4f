"""Convert between latents, [B, C, H, W], and FLUX.1's tokens, one for each 2x2 patch."""

import functools

import torch
from torch import Tensor
from torch.nn.functional import pixel_shuffle, pixel_unshuffle


def pack_latents(latents: Tensor) -> Tensor:
    return pixel_unshuffle(latents, 2).flatten(2).mT.contiguous()


def unpack_latents(tokens: Tensor, latent_height: int) -> Tensor:
    return pixel_shuffle(tokens.mT.contiguous().unflatten(2, (latent_height // 2, -1)), 2)


def get_image_ids(latents: Tensor, grid_offset: tuple[int, int] = (0, 0)) -> Tensor:
    """Return position ids, [tokens, 3]: 0, row and column. `grid_offset` is in latent cells."""
    return _compute_image_ids(latents.shape[-2:], grid_offset)


@functools.lru_cache(16)
def _compute_image_ids(latent_size: torch.Size, grid_offset: tuple[int, int]) -> Tensor:
    axes = (torch.arange(side) for side in (1, latent_size[0] // 2, latent_size[1] // 2))
    return torch.cartesian_prod(*axes) + torch.tensor([0, *grid_offset]) / 2
