"""Conversion between PIL images and ComfyUI's layout: [B, H, W, C] floats in [0, 1]."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image


def images_to_tensor(images: Sequence[Image.Image]) -> torch.Tensor:
    return torch.from_numpy(np.stack([np.atleast_3d(np.asarray(image)) for image in images])) / 255


def tensor_to_images(pixels: torch.Tensor) -> list[Image.Image]:
    """Masks, [B, H, W] or [B, H, W, 1], become greyscale images."""
    pixels = (pixels.float().clamp(0, 1) * 255).round().byte().cpu()
    pixels = pixels.squeeze(-1) if pixels.ndim == 4 else pixels
    return [Image.fromarray(image.numpy()) for image in pixels]
