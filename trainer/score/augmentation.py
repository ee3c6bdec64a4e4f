"""Measure the feature shifts that perturbing an image's backdrop, shadow or outline causes."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from scipy import ndimage
from torch import Tensor

from styleflow.batching import ProgressCallback
from styleflow.config.sizes import EMBEDDING_LOAD_SIDE
from styleflow.images.io import load_image
from styleflow.scoring.compatibility import GarmentScorer
from styleflow.scoring.normalization import normalize_garment

_MAX_SAMPLE_COUNT = 2400


def measure_shifts(
    paths: Sequence[str], features: Tensor, scorer: GarmentScorer, on_progress: ProgressCallback
) -> Tensor:
    """Return [S, D] differences between a sample of `features` and their perturbed images'."""
    rng, shifts = np.random.default_rng(0), []
    sample = torch.from_numpy(rng.permutation(len(paths))[:_MAX_SAMPLE_COUNT])
    for rows in sample.split(4):
        images = [_perturb_image(load_image(paths[row], EMBEDDING_LOAD_SIDE), rng) for row in rows]
        shifts += list(scorer.get_features(images) - features[rows])
        on_progress(len(shifts), len(sample))
    return torch.stack(shifts)


def _perturb_image(image: Image.Image, rng: np.random.Generator) -> Image.Image:
    """Cut the garment out with a rough outline and a new shadow, or tint its backdrop."""
    pixels = np.asarray(normalize_garment(image), np.float32)
    contrast = np.abs(pixels - pixels[0, 0]).max(axis=2)
    mask = contrast > rng.uniform(0.1, 0.7) * np.percentile(contrast, 90)
    mask = ndimage.binary_fill_holes(ndimage.binary_closing(mask, iterations=2))
    roughness = rng.uniform(0, 1.2) * ndimage.gaussian_filter(rng.normal(size=mask.shape), 1.5)
    mask = ndimage.gaussian_filter(1.0 * mask, 1.2) + roughness.clip(-0.4, 0.4) > 0.5
    alpha = ndimage.gaussian_filter(1.0 * mask, 0.5)[..., None]
    if (choice := rng.random()) < 0.25:
        pixels = pixels * (alpha + (1 - alpha) * rng.uniform((0.95, 0.92, 0.84), 1.05))
    elif choice < 0.5:
        offsets = rng.integers(-2, 6, 2).tolist()
        shadow = np.roll(ndimage.gaussian_filter(alpha, (2, 2, 0)), offsets, (0, 1))
        pixels = alpha * pixels + (1 - alpha) * pixels[0, 0] * (1 - rng.uniform(0, 0.4) * shadow)
    else:
        pixels = np.dstack([pixels, 255 * alpha])
    perturbed = Image.fromarray(pixels.clip(0, 255).round().astype(np.uint8))
    scale = rng.uniform(0.7, 1.3)
    return perturbed.resize((round(scale * perturbed.width), round(scale * perturbed.height)))
