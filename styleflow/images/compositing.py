"""Paste a regenerated region into its original without a visible edge."""

import numpy as np
from PIL import Image
from scipy import ndimage

from .matting import extend_values

_FEATHER_FRACTION = 1 / 12  # of the longer side


def composite_region(generated: Image.Image, start: Image.Image, mask: Image.Image) -> Image.Image:
    """Keep `start` exactly where `mask` is black.

    The VAE shifts every tone slightly. That shift is measured in the kept pixels and removed from
    the region: locally at its edge, and as a wider average further in.
    """
    pixels = np.asarray(generated, np.float32)
    offsets = extend_values(np.asarray(start) - pixels, np.asarray(mask) == 0)
    corrected = Image.fromarray((pixels + offsets).round().clip(0, 255).astype(np.uint8))
    return Image.composite(corrected, start, _feather_inwards(mask))


def _feather_inwards(mask: Image.Image) -> Image.Image:
    """Fade in from the edge, where the VAE has moved fine texture. A thin stroke keeps its core."""
    values, radius = np.asarray(mask), round(_FEATHER_FRACTION * max(mask.size))
    if values.all():
        return mask
    depth = ndimage.distance_transform_edt(values).clip(max=radius)
    ramp = depth / ndimage.maximum_filter(depth, 2 * radius + 1).clip(min=1)
    return Image.fromarray((values * ramp).round().astype(np.uint8))
