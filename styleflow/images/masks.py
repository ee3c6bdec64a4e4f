"""Convert the masks that editors and segmentation tools export to white-on-black greyscale."""

import numpy as np
from PIL import Image

MASK_THRESHOLD = 128
_MAX_LABEL = 32  # a mask with no larger value holds class labels, not intensities
_MAX_STRAY_FRACTION = 0.1
_BILEVEL_TOLERANCE = 32


def extract_mask(image: Image.Image) -> Image.Image:
    """Return the channel that holds the mask, alpha or luminance, in mode L."""
    luminance = image.convert("L")
    if image.mode != "RGBA":
        return normalize_mask(luminance)
    alpha = image.getchannel("A")
    alpha_values, values = np.asarray(alpha), np.asarray(luminance)
    visible = alpha_values > alpha_values.max() // 2
    # A few transparent pixels in a black-and-white image are an artefact of its export.
    is_mostly_visible = visible.mean() > 1 - _MAX_STRAY_FRACTION
    if visible.all() or (is_mostly_visible and _is_bilevel(values[visible])):
        return normalize_mask(Image.fromarray(np.where(visible, values, np.uint8(0))))
    return normalize_mask(alpha)


def normalize_mask(mask: Image.Image) -> Image.Image:
    """Stretch a mode L mask with no value above the threshold, such as 0 and 1, to 0 to 255."""
    max_value = int(np.asarray(mask).max())
    if max_value >= MASK_THRESHOLD:
        return mask
    white_value = 1 if max_value <= _MAX_LABEL else max_value
    return mask.point([min(255, value * 255 // white_value) for value in range(256)])


def is_background_mask(marked: np.ndarray) -> bool:
    """Return whether the [H, W] boolean array covers the image's border but not its subject."""
    border = np.concatenate([marked[0], marked[-1], marked[:, 0], marked[:, -1]])
    return bool(border.mean() > 0.9 and marked.mean() < 0.98)


def _is_bilevel(values: np.ndarray) -> bool:
    black_fraction = (values < _BILEVEL_TOLERANCE).mean()
    white_fraction = (values > 255 - _BILEVEL_TOLERANCE).mean()
    has_both = black_fraction > 0 and white_fraction > 0
    return bool(has_both and black_fraction + white_fraction > 1 - _MAX_STRAY_FRACTION)
