"""A garment's features: its normalized image's SigLIP embedding, followed by its colour."""

from collections.abc import Sequence

import torch
from PIL import Image
from torch import Tensor

from ..models.siglip import SiglipEncoder
from .colour import measure_colour
from .normalization import normalize_garment


def compute_features(images: Sequence[Image.Image], encoder: SiglipEncoder) -> Tensor:
    frames = list(map(normalize_garment, images))
    return torch.cat([encoder.embed_images(frames), torch.stack([*map(measure_colour, frames)])], 1)
