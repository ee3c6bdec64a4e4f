"""Lay a fabric's print over a garment, following its folds and keeping its shading."""

import numpy as np
from PIL import Image
from scipy import ndimage

from .colour import compute_chroma_error, compute_fabric_distance, find_main_colour, rgb_to_lab
from .masks import MASK_THRESHOLD
from .matting import extend_values

_SHADING_SIDE, _REPEAT_SIDE = 1024, 256
_STRIP_PIXELS = 2**20
# A pixel beyond either limit is a trim, which is kept, unless there are enough to be a print.
_MAX_CHROMA_ERROR, _MAX_DETAIL, _MAX_TRIM_FRACTION = 20, 0.5, 0.06
_MAX_SHADING, _DETAIL_DEVIATION, _MAX_DETAIL_GAIN = 0.9, 0.13, 6  # shading is a log ratio
_FOLD_OFFSET, _EDGE_OFFSET = 0.035, 0.05  # of the garment's shorter side


def apply_fabric(garment: Image.Image, swatch: Image.Image, scale: float) -> Image.Image:
    """`garment` is RGBA, cropped. `scale` is the width of `swatch` over that of `garment`."""
    width = scale * garment.width
    size = max(8, round(width)), max(8, round(width * swatch.height / swatch.width))
    # A swatch is enlarged while it is sampled, so that memory does not grow with `scale`.
    zoom = min(1, swatch.width / size[0])
    tile = _make_seamless(swatch if zoom < 1 else swatch.resize(size, Image.Resampling.LANCZOS))
    fields = [Image.fromarray(field.astype(np.float32)) for field in _analyse_garment(garment)]
    pixels = np.array(garment.convert("RGB"))
    row_count = max(1, _STRIP_PIXELS // garment.width)
    for top in range(0, garment.height, row_count):
        strip, ratio = pixels[top : top + row_count], fields[0].height / garment.height
        box = 0, top * ratio, fields[0].width, min(fields[0].height, (top + len(strip)) * ratio)
        shading, coverage, *offsets = (
            np.asarray(field.resize(strip.shape[1::-1], Image.Resampling.BILINEAR, box))
            for field in fields
        )
        positions = np.mgrid[top : top + len(strip), : garment.width] + np.array(offsets)
        for index in range(3):
            values = ndimage.map_coordinates(
                tile[..., index], zoom * positions, order=1, mode="grid-wrap"
            )
            # The constant term keeps folds visible in the print's black.
            values = ((values + 30) * shading - 30).clip(0, 255)
            strip[..., index] = (coverage * values + (1 - coverage) * strip[..., index]).round()
    return Image.fromarray(pixels)


def _analyse_garment(garment: Image.Image) -> list[np.ndarray]:
    """Return maps of the brightness factor, the print's coverage, and its y and x offsets."""
    small = garment.reduce(-(-max(garment.size) // _SHADING_SIDE))
    pixels, side = np.asarray(small), min(small.size)
    lab, mask = rgb_to_lab(pixels[..., :3]), pixels[..., 3] >= MASK_THRESHOLD
    main_lab = rgb_to_lab(find_main_colour(small))
    shading = np.log((lab[..., 0] + 16) / (main_lab[0] + 16)) * mask
    detail = (shading - ndimage.gaussian_filter(shading, side / 30)) * mask
    chroma_error = compute_chroma_error(lab, main_lab)[1]
    is_other = mask & ((chroma_error > _MAX_CHROMA_ERROR) | (np.abs(detail) > _MAX_DETAIL))
    is_printed = is_other.sum() > _MAX_TRIM_FRACTION * mask.sum()
    if is_printed:  # only the broad shading can be told from the old print
        is_ground = mask & (compute_fabric_distance(lab, main_lab) < _MAX_CHROMA_ERROR)
        shading = extend_values(shading[..., None], ndimage.binary_erosion(is_ground))[..., 0]
        shading = ndimage.gaussian_filter(shading, side / 60)
    else:  # a print would hide the seams and pleats at their original contrast
        shading += detail * min(_MAX_DETAIL_GAIN, _DETAIL_DEVIATION / (detail[mask].std() + 1e-6))
    is_trim = is_other & (detail > 0) & (not is_printed)  # a dark one survives as shading
    coverage = 1 - ndimage.gaussian_filter(is_trim.astype(np.float32), 0.6)
    shading = _MAX_SHADING * np.tanh(np.minimum(shading, shading / 3) / _MAX_SHADING)
    # The print shifts with the depth of a fold, and narrows where the garment curves away.
    depth = _FOLD_OFFSET * ndimage.gaussian_filter(shading, side / 100)
    body = ndimage.gaussian_filter(mask.astype(np.float32), side / 16, mode="constant")
    offsets = [depth - _EDGE_OFFSET * side / 8 * slope for slope in np.gradient(body)]
    return [np.exp(shading), coverage, *(min(garment.size) * offset for offset in offsets)]


def _make_seamless(swatch: Image.Image) -> np.ndarray:
    """Crop each axis to the print's repeat, and cross-fade the ends, so that tiles join."""
    tile = np.asarray(swatch, np.float32)
    for _ in range(2):
        lines = tile[:, :: -(-tile.shape[1] // _REPEAT_SIDE)]
        length, overlap = len(tile), max(1, len(tile) // 8)
        periods = range(length // 2, length - overlap + 1)
        errors = [np.abs(lines[:overlap] - lines[p : p + overlap]).mean() for p in periods]
        period = periods[int(np.argmin(errors))]
        steps = np.abs(lines - np.roll(lines, 1, axis=0)).mean(axis=(1, 2))
        is_one_repeat = steps[0] <= steps[1:].max() and min(errors) > np.mean(errors) / 3
        if not is_one_repeat:
            ramp = np.linspace(0, 1, overlap, dtype=np.float32)[:, None, None]
            start = ramp * tile[:overlap] + (1 - ramp) * tile[period : period + overlap]
            tile = np.concatenate([start, tile[overlap:period]])
        tile = tile.swapaxes(0, 1)
    return tile
