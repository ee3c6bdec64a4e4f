"""Compare garments' colours. A colour is CIELAB, followed by the spread of its lightness."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..images.colour import rgb_to_lab
from ..images.preprocessing import STUDIO_GREY
from ..text.colours import COLOUR_PATTERN, NAMED_COLOURS, parse_colour

MAX_COLOUR_DISTANCE = 7.0  # between two garments of the same colour
_NAME_MARGIN = 6.0  # by which another name may be nearer to a garment than the requested one
_SPREAD_WEIGHT = 0.2
_BROAD_NAMES = ("blue", "green", "pink", "brown", "yellow", "grey", "gray", "purple")


def measure_colour(frame: Image.Image) -> Tensor:
    """`frame` is from `normalize_garment`. The spread separates a print from a plain fabric."""
    pixels = np.asarray(frame.reduce(4), np.float32).reshape(-1, 3)
    is_garment = np.abs(pixels - STUDIO_GREY).max(axis=1) > 4
    lab = rgb_to_lab(pixels[is_garment] if is_garment.any() else pixels)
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


def match_colour_name(colours: Tensor, words: str) -> Tensor:
    """Return whether each of `colours` is the first colour in `words`; all True if it has none."""
    if not (match := COLOUR_PATTERN.search(words)):
        return torch.ones(len(colours), dtype=torch.bool)
    shades = ("", "light ", "dark ") if match[0].lower() in _BROAD_NAMES else ("",)
    rgb = np.array([*(parse_colour(shade + match[0]) for shade in shades), *NAMED_COLOURS.values()])
    distances = compute_colour_distances(colours, torch.from_numpy(rgb_to_lab(rgb)))
    return distances[:, : len(shades)].amin(dim=1) <= distances.amin(dim=1) + _NAME_MARGIN
