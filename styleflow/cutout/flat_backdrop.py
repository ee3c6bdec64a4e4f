"""Find one object on a flat backdrop, as in a generated image, without a model."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..images.matting import refine_alpha, remove_specks

_ANALYSIS_SIDE = 192
_BORDER_TOLERANCE, _EDGE_STEP, _MIN_CONTRAST = 9, 6, 24  # in 8-bit levels
_EDGE_WIDTH = 4  # in pixels
_MAX_STRAY_FRACTION, _MAX_UNCERTAIN_FRACTION = 0.05, 0.003  # of the object's area


def cut_out_from_flat_backdrop(image: Image.Image) -> Image.Image | None:
    """Return `image`, which is RGB, as RGBA, or None if a part may be a shadow or pale fabric."""
    contrast, region = find_single_region(image)
    if region is None:
        return None
    filled = ndimage.binary_fill_holes(region)
    mask = region & (contrast > max(_MIN_CONTRAST, np.median(contrast[filled]) / 3))
    inner = ndimage.binary_erosion(filled, iterations=_EDGE_WIDTH)
    outer = region & ~ndimage.binary_dilation(mask, iterations=_EDGE_WIDTH)
    is_uncertain = (inner | outer | ndimage.binary_closing(mask, iterations=2)) & ~mask
    if is_uncertain.sum() >= _MAX_UNCERTAIN_FRACTION * mask.sum() or not is_one_piece(mask):
        return None
    mask = ndimage.binary_fill_holes(mask)
    depth = ndimage.distance_transform_edt(mask) - ndimage.distance_transform_edt(~mask)
    cutout = image.copy()
    cutout.putalpha(refine_alpha(image, 3 * depth))
    return cutout


def find_single_region(image: Image.Image) -> tuple[np.ndarray, np.ndarray | None]:
    """Return each pixel's contrast with the backdrop and, if that is flat, a loose mask."""
    small = image.resize((_ANALYSIS_SIDE, _ANALYSIS_SIDE), Image.Resampling.BOX)
    pixels = np.asarray(small, np.float32)
    is_border = ~np.pad(np.ones((_ANALYSIS_SIDE - 2,) * 2, bool), 1)
    contrast = np.abs(pixels - np.median(pixels[is_border], axis=0)).max(axis=2)
    is_edge = ndimage.morphological_gradient(pixels, (3, 3, 1)).max(axis=2) > _EDGE_STEP
    is_marked = ndimage.binary_opening(is_edge | (contrast > _MIN_CONTRAST), np.ones((2, 2)))
    nearby = ndimage.binary_dilation(is_marked, iterations=_EDGE_WIDTH)
    is_marked &= remove_specks(nearby, _MAX_STRAY_FRACTION * nearby.sum())
    # A white garment's outline has breaks.
    is_single = is_one_piece(ndimage.binary_dilation(is_marked, iterations=2 * _EDGE_WIDTH))
    is_flat = np.percentile(contrast[is_border], 95) <= _BORDER_TOLERANCE
    return contrast, is_marked if is_flat and is_single else None


def is_one_piece(mask: np.ndarray) -> bool:
    areas = np.bincount(ndimage.label(mask)[0][mask], minlength=1)
    return bool(areas.max() > (1 - _MAX_STRAY_FRACTION) * areas.sum())
