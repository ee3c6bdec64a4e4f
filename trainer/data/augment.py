"""Augment a studio image of a seed, so that it resembles a retailer's image or a phone's."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from styleflow.config.sizes import Size
from styleflow.images.preprocessing import Colour, resize_and_pad
from styleflow.images.segmentation import extract_garment


def augment_seed(
    image: Image.Image, size: Size, backdrop: Colour, rng: np.random.Generator
) -> Image.Image:
    """Mirror, scale and rotate the garment, on a plain, white or cluttered backdrop."""
    garment = extract_garment(resize_and_pad(image, (2 * size[0], 2 * size[1]), backdrop))
    if garment is None:  # no plain backdrop to replace
        return ImageOps.mirror(resize_and_pad(image, size, backdrop))
    if rng.random() < 0.5:
        garment = ImageOps.mirror(garment)
    canvas = Image.new("RGB", size, backdrop if rng.random() < 0.5 else "white")
    if rng.random() < 0.6:
        canvas = _generate_cluttered_backdrop(size, rng)
        garment = garment.rotate(rng.normal(0, 4), Image.Resampling.BICUBIC, expand=True)
    scale = rng.uniform(0.6, 1.0)
    garment = ImageOps.contain(garment, (round(size[0] * scale), round(size[1] * scale)))
    left, top = (np.subtract(size, garment.size) * rng.uniform(0.25, 0.75, 2)).astype(int)
    canvas.paste(garment, (left, top), garment)
    return canvas


def _generate_cluttered_backdrop(size: Size, rng: np.random.Generator) -> Image.Image:
    """Imitate a bed, floor or wall: a muted colour, multi-scale noise and random lines."""
    tint = rng.uniform(0, 1) ** 2 * np.array([40, 0, -50]) + rng.normal(0, 9, 3)
    pixels = np.zeros((size[1], size[0], 3)) + 245 - 190 * rng.random() ** 2 + tint
    for grid_size in (2, 6, 20, 70):
        noise = Image.fromarray(rng.normal(0, 1, (grid_size, grid_size)).astype(np.float32))
        shading = np.asarray(noise.resize(size, Image.Resampling.BICUBIC))
        pixels += shading[..., None] * rng.exponential(7)
    canvas = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    draw = ImageDraw.Draw(canvas, "RGBA")
    for _ in range(rng.integers(0, 7)):
        endpoints = (rng.uniform(-0.5, 1.5, (2, 2)) * size).ravel().tolist()
        rgba = (*(rng.integers(30, 200) + rng.integers(-30, 30, 3)).tolist(), 150)
        draw.line(endpoints, rgba, width=int(1 + rng.exponential(0.02) * size[0]))
    return canvas
