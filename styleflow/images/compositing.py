"""Paste a regenerated region into its original without a visible edge."""

import numpy as np
from PIL import Image
from scipy import ndimage

_FEATHER_FRACTION = 1 / 12  # of the longer side


def composite_region(generated: Image.Image, start: Image.Image, mask: Image.Image) -> Image.Image:
    """Keep `start` exactly where `mask` is black.

    The VAE shifts every tone slightly. That shift is measured in the kept pixels and removed from
    the region: locally at its edge, and as a wider average further in.
    """
    pixels = np.asarray(generated, np.float32)
    is_kept = (np.asarray(mask) == 0)[..., None]
    layers = np.concatenate([(np.asarray(start) - pixels) * is_kept, is_kept], axis=2)
    totals, width = np.zeros_like(layers), 3
    while width < 3 * max(mask.size):
        layers = ndimage.uniform_filter(layers, (width, width, 1))
        totals += layers / width**2
        width *= 3
    offsets = totals[..., :3] / totals[..., 3:].clip(min=1e-12)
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
