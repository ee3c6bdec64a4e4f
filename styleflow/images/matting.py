"""Refine a garment's outline, and separate the colours that its edge pixels blend."""

import numpy as np
from PIL import Image, ImageChops, ImageFilter
from scipy import ndimage

_SUPERSAMPLED_SIDE, _MAX_SIDE = 1024, 2048  # a small image is enlarged, for a smooth outline
_EDGE_DIVISOR = 700  # the longer side over the half-width of an edge
_CERTAIN_LOGIT, _MAX_COLOUR_LOGIT = 2, 6
_NOISE_VARIANCE = 400  # of a pixel's RGB, in squared 8-bit levels
_MIN_COMPONENT_FRACTION, _MIN_HOLE_FRACTION = 0.02, 0.005  # of the garment's area


def refine_alpha(image: Image.Image, logits: np.ndarray, min_gap_width: int = 1) -> Image.Image:
    """Add the log-odds that each pixel has the nearby garment's colour, not the backdrop's."""
    size = image.size
    side = min(_MAX_SIDE, max(*size, min(_SUPERSAMPLED_SIDE, 3 * max(size))))
    image = image.resize([max(1, length * side // max(size)) for length in size])
    small = np.asarray(image.resize(logits.shape[::-1], Image.Resampling.BOX), np.float32)
    moments = np.dstack([small, (small**2).sum(axis=2)])
    garment, backdrop = (
        extend_values(moments, ndimage.binary_erosion(odds > 0) & (odds > _CERTAIN_LOGIT))
        for odds in (logits, -logits)
    )
    variance = sum(item[..., 3] - (item[..., :3] ** 2).sum(axis=2) for item in (garment, backdrop))
    # A linear discriminant for each cell, whose coefficients are interpolated to the pixels.
    weights = (garment - backdrop)[..., :3] / np.atleast_3d(variance + _NOISE_VARIANCE)
    bias = -(weights * (garment + backdrop)[..., :3]).sum(axis=2) / 2
    colour_logits = _resize_values(bias, image.size)
    for index, channel in enumerate(image.split()):
        colour_logits += _resize_values(weights[..., index], image.size) * np.asarray(channel)
    colour_logits = (2 * colour_logits).clip(-_MAX_COLOUR_LOGIT, _MAX_COLOUR_LOGIT)
    # Colour also decides where `logits` are uncertain, as inside a handle. An area of the
    # backdrop's colour that is under `min_gap_width` cells wide is a stripe or a zip.
    cell_logits = (
        _resize_values(colour_logits, logits.shape[::-1]) * _CERTAIN_LOGIT / _MAX_COLOUR_LOGIT
    )
    gaps = ndimage.binary_opening(logits + cell_logits < 0, np.ones((min_gap_width,) * 2))
    is_inside = (logits > 0) & ~gaps
    is_inside = ~remove_specks(~is_inside, _MIN_HOLE_FRACTION * is_inside.sum())
    logits = np.where(
        is_inside == (logits > 0), logits, np.where(is_inside, 1, -1) * _CERTAIN_LOGIT
    )
    blurred = ndimage.gaussian_filter(is_inside.astype(np.float32), 0.8)
    colour_logits *= _resize_values(4 * blurred * (1 - blurred), image.size)
    mask = _resize_values(logits, image.size) + colour_logits > 0
    mask = remove_specks(mask, _MIN_COMPONENT_FRACTION * mask.sum())
    # Contract the outline slightly, since its pixels have some of the backdrop's colour.
    alpha = 3 * ndimage.gaussian_filter(mask.astype(np.float32), 1.5) - 1.3
    return Image.fromarray((255 * alpha.clip(0, 1)).round().astype(np.uint8)).resize(size)


def remove_specks(mask: np.ndarray, min_area: float) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return (np.bincount(labels[mask], minlength=1) > min_area)[labels]


def extend_values(values: np.ndarray, is_known: np.ndarray) -> np.ndarray:
    """Return the local mean of the known `values`, [H, W, C], also where none is near."""
    layers = np.dstack([values, np.ones_like(is_known)]) * is_known[..., None]
    totals, width = np.zeros_like(layers), 3
    while width < 3 * max(is_known.shape):
        layers = ndimage.uniform_filter(layers, (width, width, 1))
        totals += layers / width**2
        width *= 3
    return totals[..., :-1] / totals[..., -1:].clip(min=1e-12)


def separate_layers(
    image: Image.Image, alpha: Image.Image, is_estimated: bool
) -> tuple[tuple[int, int, int, int], Image.Image, Image.Image | None]:
    """Return the garment's box and, within it, the RGBA garment and any opaque backdrop.

    Each layer's edge pixels take the colour of their pure neighbours, so that a new colour gets no
    fringe of the old. If `alpha` is estimated, the edge extends beyond it.
    """
    radius, bounds = 1 + max(image.size) // _EDGE_DIVISOR, np.array(alpha.getbbox())
    box = tuple((bounds + 4 * radius * np.array([-1, -1, 1, 1])).clip(0, 2 * image.size).tolist())
    garment, alpha = image.crop(box), alpha.crop(box)
    if image.mode == "RGBA" and is_estimated:
        return box, garment, None
    interior = _erode_mask(alpha.point([0] * 224 + [255] * 32), radius)
    exterior = _erode_mask(alpha.point([255] + [0] * 255), radius if is_estimated else 0)
    garment, backdrop = (_extend_colours(garment, mask, radius) for mask in (interior, exterior))
    garment.putalpha(alpha)
    return box, garment, backdrop


def _erode_mask(mask: Image.Image, radius: int) -> Image.Image:
    return mask.filter(ImageFilter.BoxBlur(radius)).point([0] * 255 + [255])


def _extend_colours(image: Image.Image, is_known: Image.Image, radius: int) -> Image.Image:
    """Return RGB. A pixel with no known neighbour, as in a thin strap, keeps its colour."""
    known = image.copy()
    known.putalpha(is_known)
    blurred = known.convert("RGBa").filter(ImageFilter.BoxBlur(3 * radius)).convert("RGBA")
    is_replaced = ImageChops.subtract(
        blurred.getchannel("A").point([0] * 24 + [255] * 232), is_known
    )
    return Image.composite(blurred.convert("RGB"), image.convert("RGB"), is_replaced)


def _resize_values(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    image = Image.fromarray(values.astype(np.float32))
    return np.array(image.resize(size, Image.Resampling.BILINEAR))
