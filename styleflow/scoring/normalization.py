"""Centre a garment on a uniform backdrop, so that its embedding depends on the garment alone.

The packaged score was trained on this module's output: retrain it after changing a constant.
"""

import numpy as np
from PIL import Image, ImageOps

from ..cutout import cut_out_garment
from ..errors import StyleFlowError
from ..images.preprocessing import STUDIO_GREY, get_opaque_box, resize_and_pad
from ..images.segmentation import fill_enclosed_area

_GARMENT_SIZE, _MARGINS = (216, 288), (12, 16)
_ANALYSIS_SIDE = 336
# In 8-bit levels.
_MIN_BACKDROP_LEVEL, _MAX_BACKDROP_ERROR = 190, 10
_FAINT_EDGE_CONTRAST, _EDGE_CONTRAST, _STRONG_CONTRAST, _BACKDROP_SPREAD = 1.1, 4, 40, 10
_MIN_PLAIN_FRACTION = 0.85  # of the border, which the garment may touch
_MAX_SPECK_FRACTION = 0.015  # of the marked area


def normalize_garment(image: Image.Image) -> Image.Image:
    """Return an RGB frame. Only a photo without a plain, light backdrop needs segmentation."""
    cutout = image if image.mode == "RGBA" else _flatten_backdrop(image)
    if cutout is None:
        try:
            cutout = cut_out_garment(image)
        except StyleFlowError:  # a close-up or a scene has no single garment, and is used whole
            cutout = image.convert("RGBA")
    garment = resize_and_pad(cutout.crop(get_opaque_box(cutout)), _GARMENT_SIZE, STUDIO_GREY)
    return ImageOps.expand(garment, _MARGINS, STUDIO_GREY)


def _flatten_backdrop(image: Image.Image) -> Image.Image | None:
    """Return RGBA whose backdrop is transparent or STUDIO_GREY, or None if it is not plain."""
    from scipy import ndimage  # slow to import

    from ..images.matting import remove_specks

    pixels = np.asarray(ImageOps.contain(image, (_ANALYSIS_SIDE,) * 2), np.float32)
    backdrop = _fit_backdrop(pixels)
    if backdrop is None:
        return None
    difference = ndimage.uniform_filter(pixels - backdrop, (3, 3, 1))
    detail = _get_magnitude(difference - ndimage.uniform_filter(difference, (9, 9, 1)))
    contrast = _get_magnitude(difference)

    def find_hull(edge_contrast: float) -> np.ndarray:
        """A soft shadow has no edge, and a white garment has some."""
        is_marked = ((detail > edge_contrast) | (contrast > _STRONG_CONTRAST))[6:-6, 6:-6]
        is_dense = ndimage.uniform_filter(np.pad(is_marked, 6).astype(np.float32), 7) > 0.45
        return fill_enclosed_area(remove_specks(is_dense, _MAX_SPECK_FRACTION * is_dense.sum()))

    hull = find_hull(_FAINT_EDGE_CONTRAST)
    if hull.any() and np.percentile(contrast[hull], 60) > _STRONG_CONTRAST:
        hull = find_hull(_EDGE_CONTRAST)  # the edge filter widens this outline by 3 pixels
        hull &= ndimage.minimum_filter(hull, 7) | (contrast > 2 * _BACKDROP_SPREAD)
    alpha = ndimage.uniform_filter(255 * hull.astype(np.float32), 3)
    backdrop_weight = np.exp(-((_get_magnitude(pixels - backdrop) / _BACKDROP_SPREAD) ** 2))
    pixels = pixels + backdrop_weight[..., None] * (np.float32(STUDIO_GREY) - backdrop)
    return Image.fromarray(np.dstack([pixels, alpha]).clip(0, 255).round().astype(np.uint8))


def _get_magnitude(difference: np.ndarray) -> np.ndarray:
    red, green, blue = np.abs(difference).transpose(2, 0, 1)
    return np.maximum(np.maximum(red, green), blue)


def _fit_backdrop(pixels: np.ndarray) -> np.ndarray | None:
    """Fit a polynomial surface to the border, without its outliers. Return it as [H, W, 3]."""
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in pixels.shape[:2])
    powers = [(i, j) for i in range(3) for j in range(5 - i)]
    basis = np.stack([np.outer(y**j, x**i) for i, j in powers], axis=-1)
    is_border = (np.abs(x) > 0.9) | (np.abs(y)[:, None] > 0.95)
    terms, border = basis[is_border][::5], pixels[is_border][::5]
    median = np.median(border, axis=0)
    is_inlier = np.abs(border - median).max(axis=1) < _STRONG_CONTRAST
    for _ in range(3):
        coefficients = np.linalg.lstsq(terms[is_inlier], border[is_inlier] - median, rcond=1e-3)[0]
        errors = np.abs(median + terms @ coefficients - border).max(axis=1)
        is_inlier = errors < max(3, 2.5 * np.median(errors))
    is_plain = (errors < _MAX_BACKDROP_ERROR).mean() > _MIN_PLAIN_FRACTION
    if not is_plain or np.median(errors) > 2 or median.min() < _MIN_BACKDROP_LEVEL:
        return None
    return median + basis @ coefficients
