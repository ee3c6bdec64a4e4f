"""Measure the feature shifts that perturbing an image's backdrop, outline or framing causes."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from styleflow.config.sizes import EMBEDDING_LOAD_SIDE
from styleflow.images.io import load_image
from styleflow.scoring.compatibility import GarmentScorer
from styleflow.scoring.normalization import normalize_garment

_MAX_SAMPLE_COUNT = 400


def measure_shifts(paths: Sequence[str], features: Tensor, scorer: GarmentScorer) -> Tensor:
    """Return [S, D] differences between a sample of `features` and their perturbed images'."""
    rng, shifts = np.random.default_rng(0), []
    for rows in torch.from_numpy(rng.permutation(len(paths))[:_MAX_SAMPLE_COUNT]).split(4):
        images = [_perturb_image(load_image(paths[row], EMBEDDING_LOAD_SIDE), rng) for row in rows]
        shifts.append(scorer.get_features(images) - features[rows])
    return torch.cat(shifts)


def _perturb_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Tint the backdrop, or cut the garment out without its shadow. Then rescale it."""
    pixels = np.asarray(normalize_garment(image), np.float32)
    contrast = np.abs(pixels - pixels[0, 0]).max(axis=2)
    mask = contrast > rng.uniform(0.1, 0.5) * np.percentile(contrast, 90)
    alpha = ndimage.gaussian_filter(1.0 * ndimage.binary_fill_holes(mask), 0.6)[..., None]
    if rng.random() < 0.5:
        pixels = pixels * (alpha + (1 - alpha) * rng.uniform((0.95, 0.92, 0.84), 1.05))
    else:
        pixels = np.dstack([pixels, 255 * alpha])
    perturbed = Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))
    scale = rng.uniform(0.7, 1.3)
    return perturbed.resize((round(scale * perturbed.width), round(scale * perturbed.height)))
