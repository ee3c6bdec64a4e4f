"""Compare garments' colours. A colour is CIELAB, followed by the spread of its lightness."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ..images.colour import rgb_to_lab
from ..images.preprocessing import STUDIO_GREY
from ..models.siglip import SiglipEncoder
from ..text.colours import COLOUR_PATTERN, parse_colour

EMBEDDING, COLOUR = slice(-4), slice(-4, None)  # the columns of a garment's features
MAX_COLOUR_DISTANCE = 7.0  # between two garments of the same colour
_SPREAD_WEIGHT, _MIN_RELATIVE_CONTRAST = 0.15, 0.2
# Each basic name, followed by the other swatches that it spans.
_FAMILIES = """black white,ivory,cream cream beige,sand,stone,camel grey,charcoal,silver navy red
blue,sky-blue,royal-blue,indigo brown,chocolate,tan green,olive,sage,forest-green,emerald,khaki
pink,blush,fuchsia yellow,mustard,gold orange,terracotta,rust purple,lilac,plum,burgundy"""
_SWATCHES = {family.split(",")[0]: family.split(",") for family in _FAMILIES.split()}
_DISTANCE_WEIGHT, _OVERLAP_MARGIN = 0.002, 0.01  # in units of SigLIP's cosine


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


def score_colour_name(features: Tensor, words: str, encoder: SiglipEncoder) -> Tensor:
    """Return the margin of the first colour in `words` over all others; 1 if they name none.

    SigLIP knows the range of a name such as green, and the measured colour corrects its errors.
    """
    if not (match := COLOUR_PATTERN.search(words)):
        return torch.ones(len(features))
    name, scores = match[0].lower().replace("gray", "grey"), {}
    for other, swatches in ({name: [name]} | _SWATCHES).items():
        lab = torch.from_numpy(rgb_to_lab(np.array(list(map(parse_colour, swatches))))).float()
        distances = compute_colour_distances(features[:, COLOUR], lab).amin(dim=1)
        cosines = features[:, EMBEDDING] @ encoder.embed_text(f"a {other} garment")
        scores[other] = cosines - _DISTANCE_WEIGHT * distances
    if name == "white":  # cream counts as white
        scores[name] = scores[name].maximum(scores.pop("cream"))
    margins = scores.pop(name) - torch.stack([*scores.values()]).amax(dim=0)
    # The basic names exclude each other, whereas tan overlaps brown and beige.
    return margins + _OVERLAP_MARGIN * (name not in _SWATCHES)
