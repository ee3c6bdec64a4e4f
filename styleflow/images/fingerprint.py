"""Thumbnails, and the colour fingerprints with which a catalog looks up near-duplicates."""

import numpy as np
from PIL import Image

from .signature import compute_signature, match_signatures

FINGERPRINT_TOLERANCE = 4  # max elementwise difference between near-duplicates' fingerprints
_FINGERPRINT_SIDE = 4
_THUMBNAIL_SIDE = 64


def create_thumbnail(image: Image.Image) -> np.ndarray:
    """Return [64, 64, 3] int16 pixel values, composited on white after resizing."""
    thumbnail = image.resize((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
    if thumbnail.mode == "RGBA":
        thumbnail = Image.alpha_composite(Image.new("RGBA", thumbnail.size, "white"), thumbnail)
    return np.asarray(thumbnail, dtype=np.int16)[..., :3]


def compute_fingerprint(thumbnail: np.ndarray) -> np.ndarray:
    """Average-pool to 4x4 RGB: 48 bytes that select the candidates for `is_near_duplicate`."""
    block_side = _THUMBNAIL_SIDE // _FINGERPRINT_SIDE
    blocks = thumbnail.reshape(_FINGERPRINT_SIDE, block_side, _FINGERPRINT_SIDE, block_side, 3)
    return np.asarray(blocks.mean(axis=(1, 3)).round(), dtype=np.uint8).ravel()


def is_near_duplicate(first: Image.Image, second: Image.Image) -> bool:
    """Compare signatures at the smaller resolution, so that detail lost there has no effect."""
    size = min(first.size, second.size)
    query, reference = (
        compute_signature(create_thumbnail(i.resize(size))) for i in (first, second)
    )
    return match_signatures([query], [reference])[0]
