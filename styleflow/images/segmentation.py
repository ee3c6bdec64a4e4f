"""Segment a garment from the uniform backdrop of a product image."""

import numpy as np
from PIL import Image


def segment_garment(pixels: np.ndarray, threshold: int = 12) -> tuple[np.ndarray, np.ndarray]:
    """Return the garment's [H, W] mask and the backdrop RGB, the median of the two edge columns."""
    backdrop = np.median(pixels[:, [0, -1]], axis=(0, 1))
    return np.abs(pixels - backdrop).max(axis=2) > threshold, backdrop


def compute_garment_colour(image: Image.Image) -> np.ndarray:
    """Return the median RGB of the garment's pixels, measured at 48x64."""
    pixels = np.asarray(image.convert("RGB").resize((48, 64), Image.Resampling.BILINEAR))
    mask, backdrop = segment_garment(pixels)
    return np.median(pixels[mask], axis=0) if mask.any() else backdrop


def fill_enclosed_area(mask: np.ndarray) -> np.ndarray:
    """Set each pixel that lies between True values in both its row and its column."""
    return _fill_columns(mask) & _fill_columns(mask.T).T


def _fill_columns(mask: np.ndarray) -> np.ndarray:
    return np.logical_or.accumulate(mask) & np.logical_or.accumulate(mask[::-1])[::-1]
