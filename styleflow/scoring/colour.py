"""Compare garments' colours. A colour is CIELAB, followed by the spread of its lightness."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..images.colour import rgb_to_lab
from ..images.preprocessing import STUDIO_GREY

EMBEDDING, COLOUR = slice(-4), slice(-4, None)  # the columns of a garment's features
MAX_COLOUR_DISTANCE = 7.0  # between two garments of the same colour
_SPREAD_WEIGHT, _MIN_RELATIVE_CONTRAST = 0.15, 0.2


def measure_colour(frame: Image.Image) -> Tensor:
    """`frame` is from `normalize_garment`. The spread separates a print from a plain fabric."""
    pixels = np.asarray(frame.reduce(4), np.float32)
    contrast = np.abs(pixels - STUDIO_GREY).max(axis=2)
    # Edges blend with the backdrop, and the gaps between straps are shaded backdrop.
    is_garment = contrast > max(3, _MIN_RELATIVE_CONTRAST * np.percentile(contrast, 96))
    lab = rgb_to_lab(pixels[is_garment] if is_garment.any() else pixels[0])
    spread = np.ptp(np.percentile(lab[:, 0], [25, 75]))
    return torch.tensor([*np.median(lab, axis=0), spread], dtype=torch.float32)


def compute_colour_distances(first: Tensor, second: Tensor) -> Tensor:
    """Return [N, M] CIE94 distances for textiles. Spread counts if both inputs have it."""
    width = min(first.shape[1], second.shape[1])
    squares = (first[:, None, :width] - second[:, :width]).square()
    first_chroma, second_chroma = first[:, None, 1:3].norm(dim=2), second[:, 1:3].norm(dim=1)
    chroma_squares = (first_chroma - second_chroma).square()
    hue_squares = (squares[..., 1:3].sum(dim=2) - chroma_squares).clamp(min=0)
    mean_chroma = (first_chroma + second_chroma) / 2
    total = squares[..., 0] / 4 + _SPREAD_WEIGHT**2 * squares[..., 3:].sum(dim=2)
    total += chroma_squares / (1 + 0.048 * mean_chroma) ** 2
    return (total + hue_squares / (1 + 0.014 * mean_chroma) ** 2).sqrt()
