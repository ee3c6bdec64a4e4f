"""Segment a garment from the uniform backdrop of a product image."""

import numpy as np
from PIL import Image, ImageFilter


def segment_garment(pixels: np.ndarray, threshold: int = 12) -> tuple[np.ndarray, np.ndarray]:
    """Return the garment's [H, W] mask and the backdrop RGB, the median of the two edge columns."""
    backdrop = np.median(pixels[:, [0, -1]], axis=(0, 1))
    return np.abs(pixels - backdrop).max(axis=2) > threshold, backdrop


def compute_garment_colour(image: Image.Image) -> np.ndarray:
    """Return the median RGB of the garment's pixels, measured at 48x64."""
    pixels = np.asarray(image.convert("RGB").resize((48, 64), Image.Resampling.BILINEAR))
    mask, backdrop = segment_garment(pixels)
    return np.median(pixels[mask], axis=0) if mask.any() else backdrop


def extract_garment(image: Image.Image) -> Image.Image | None:
    """Return `segment_garment`'s garment as cropped RGBA, or None if the backdrop is not plain."""
    from scipy import ndimage  # a slow import, which the other functions do not need

    foreground = ndimage.binary_opening(segment_garment(np.asarray(image), threshold=6)[0])
    # Only parts of a white garment differ from the backdrop, so fill the area that they enclose.
    mask = ndimage.binary_erosion(fill_enclosed_area(foreground))
    if not 0.02 < mask.mean() < 0.8:
        return None
    alpha, garment = Image.fromarray(mask).convert("L"), image.copy()
    garment.putalpha(alpha.filter(ImageFilter.GaussianBlur(0.8)))
    return garment.crop(alpha.getbbox())


def fill_enclosed_area(mask: np.ndarray) -> np.ndarray:
    """Set each pixel that lies between True values in both its row and its column."""
    return _fill_columns(mask) & _fill_columns(mask.T).T


def _fill_columns(mask: np.ndarray) -> np.ndarray:
    return np.logical_or.accumulate(mask) & np.logical_or.accumulate(mask[::-1])[::-1]
