"""Locate the objects in a photo, as coarse masks that include their handles and straps."""

import numpy as np
from scipy import ndimage

from .sam import OBJECT_LABEL, EncodedImage

_GRID_POINTS = [(x, y) for y in (0.3, 0.5, 0.7, 0.85) for x in (0.25, 0.5, 0.75)]
_CORNERS = [(0.03, 0.03), (0.97, 0.03), (0.03, 0.97), (0.97, 0.97)]
_MIN_BACKDROP_QUALITY, _MIN_OBJECT_QUALITY, _MIN_SECOND_OBJECT_QUALITY = 0.75, 0.35, 0.5
_MIN_AREA, _MAX_REWARDED_AREA = 0.002, 0.6  # of the image
_MIN_RELATIVE_AREA = 0.15  # of the largest region
_MAX_REGION_COUNT, _MIN_SOLID_FRACTION = 4, 0.9


def find_regions(image: EncodedImage, foreground: np.ndarray) -> list[np.ndarray]:
    """Return boolean masks, largest first."""
    objects = _find_objects(image, foreground)
    labels, count = ndimage.label(np.any([foreground, *objects], axis=0), np.ones((3, 3)))
    regions: list[np.ndarray] = []
    for component in (labels == label for label in range(1, count + 1)):
        touching = [mask for mask in objects if component[mask].mean() > 0.5]
        regions += touching if len(touching) > 1 else [component]
    regions = sorted(regions, key=np.sum, reverse=True)[:_MAX_REGION_COUNT]
    return [mask for mask in regions if mask.sum() > _MIN_RELATIVE_AREA * regions[0].sum()]


def get_bounds(mask: np.ndarray) -> np.ndarray:
    """Return [[left, top], [right, bottom]] of a square mask, from 0 to 1."""
    positions = np.argwhere(mask)[:, ::-1]
    return np.array([positions.min(axis=0), positions.max(axis=0) + 1]) / len(mask)


def remove_lines(mask: np.ndarray) -> np.ndarray:
    """A stray line, such as a floor's joint, would widen the bounds of a mask that is solid."""
    solid = ndimage.binary_opening(mask, iterations=2)
    return solid if solid.sum() > _MIN_SOLID_FRACTION * mask.sum() else mask


def find_foreground(image: EncodedImage) -> np.ndarray:
    """Invert the backdrop's mask. The result has thin parts and pairs, but may be hollow."""
    prompts = (
        ([[corner] for corner in _CORNERS], [OBJECT_LABEL]),
        ([_CORNERS], [OBJECT_LABEL] * len(_CORNERS)),
    )
    predictions = [image.predict_masks(*prompt) for prompt in prompts]
    logits, confidence = map(np.concatenate, zip(*predictions, strict=True))
    # SAM leaves the outermost pixels out of a backdrop.
    masks = np.pad(logits[:, 2:-2, 2:-2] < 0, ((0, 0), (2, 2), (2, 2)), "edge")
    quality = confidence * _score_placement(masks)
    return masks[quality.argmax()] & (quality.max() > _MIN_BACKDROP_QUALITY)


def _find_objects(image: EncodedImage, foreground: np.ndarray) -> list[np.ndarray]:
    """Return the best mask of a point, and any other large, confident one that is disjoint."""
    prediction = image.predict_masks([[point] for point in _GRID_POINTS], [OBJECT_LABEL])
    masks = prediction.logits > 0
    quality = prediction.quality**2 * _score_placement(masks)
    areas = masks.mean(axis=(1, 2))
    is_free = np.full_like(foreground, not foreground.any())
    for box in ndimage.find_objects(remove_lines(foreground).astype(int)):  # the rest is backdrop
        is_free[box] = True
    objects: list[np.ndarray] = []
    for index in np.argsort(-quality * np.sqrt(areas.clip(max=_MAX_REWARDED_AREA))):
        mask = masks[index]
        is_minor = objects and mask.sum() < objects[0].sum() / 4
        if is_minor or (objects and quality[index] < _MIN_SECOND_OBJECT_QUALITY):
            continue
        if quality[index] > _MIN_OBJECT_QUALITY * foreground.any() and is_free[mask].mean() > 0.9:
            objects.append(mask)
            is_free &= ~mask
    return objects


def _score_placement(masks: np.ndarray) -> np.ndarray:
    """Return 1 for a mask that is clear of the border, and 0 for a backdrop or a speck."""
    border = np.concatenate([masks[:, 1], masks[:, -2], masks[..., 1], masks[..., -2]], axis=1)
    return (1 - border.mean(axis=1)) ** 4 * (masks.mean(axis=(1, 2)) > _MIN_AREA)
