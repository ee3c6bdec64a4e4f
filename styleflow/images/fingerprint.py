"""Near-duplicate detection: the same image, re-encoded or resized."""

import numpy as np
from PIL import Image

FINGERPRINT_TOLERANCE = 4  # max elementwise difference between near-duplicates' fingerprints
_FINGERPRINT_SIDE = 4
_THUMBNAIL_SIDE = 64
_RGB_TO_YCBCR = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]])


def create_thumbnail(image: Image.Image, side: int = _THUMBNAIL_SIDE) -> np.ndarray:
    """Return [side, side, 3] int16 pixel values, composited on white after resizing."""
    thumbnail = image.resize((side, side), Image.Resampling.BILINEAR)
    if thumbnail.mode == "RGBA":
        thumbnail = Image.alpha_composite(Image.new("RGBA", thumbnail.size, "white"), thumbnail)
    return np.asarray(thumbnail, dtype=np.int16)[..., :3]


def compute_fingerprint(thumbnail: np.ndarray) -> np.ndarray:
    """Average-pool to 4x4 RGB: 48 bytes that select the candidates for `is_near_duplicate`."""
    block_side = _THUMBNAIL_SIDE // _FINGERPRINT_SIDE
    blocks = thumbnail.reshape(_FINGERPRINT_SIDE, block_side, _FINGERPRINT_SIDE, block_side, 3)
    return np.asarray(blocks.mean(axis=(1, 3)).round(), dtype=np.uint8).ravel()


def is_near_duplicate(first: Image.Image, second: Image.Image) -> bool:
    # At a third of the smaller resolution, detail lost by downscaling one copy has no effect.
    side = max(4, min(_THUMBNAIL_SIDE, min(*first.size, *second.size) // 3))
    pixels = create_thumbnail(first, side)
    error = np.abs((pixels - create_thumbnail(second, side)) @ _RGB_TO_YCBCR.T)
    luma_error, chroma_error = error[..., 0], error[..., 1:]
    # JPEG's error is spread evenly and is largest in the chroma, while two different white
    # garments have a small mean error but a large maximum, where their outlines differ.
    contrast = np.ptp(pixels)
    return bool(
        luma_error.mean() < 1.0 + 0.003 * contrast
        and luma_error.max() < 4.5 + 0.08 * contrast
        and chroma_error.mean() < 1.5 + 0.005 * contrast
        and chroma_error.max() < 5 + 0.1 * contrast
    )
