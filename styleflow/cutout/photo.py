"""Segment the garment in a photo: locate the objects, classify them, and outline the garment."""

import itertools

import numpy as np
from PIL import Image
from scipy import ndimage

from ..config.sizes import SIZE_MULTIPLE
from ..errors import StyleFlowError
from ..images.matting import extend_values, refine_alpha
from ..images.segmentation import fill_enclosed_area
from .flat_backdrop import find_single_region, is_one_piece
from .recognition import classify_objects
from .regions import find_foreground, find_regions, get_bounds, remove_lines
from .sam import BACKDROP_LABEL, BOX_LABELS, EncodedImage

_SMALL_SIDE, _LOCATING_SIDE, _OUTLINING_SIDE = 384, 512, 768
_MIN_SIDE, _MIN_OUTLINE_SCORE, _MIN_GAP_QUALITY = 32, 0.2, 0.5
_BOX_AND_GAP_LABELS = [*BOX_LABELS, BACKDROP_LABEL]
_BACKDROP_TOLERANCE = 10  # in 8-bit levels
_MIN_GAP_WIDTH = 8  # in cells of the second pass's mask
_CROP_MARGIN = 0.08  # of the garment's longer side


def segment_photo(image: Image.Image) -> Image.Image:
    """Return the garment's alpha channel, at the size of `image`."""
    if min(image.size) < _MIN_SIDE:
        raise StyleFlowError(f"the photo is too small. Use sides of {_MIN_SIDE} pixels or more.")
    if alpha := _segment_generated_image(image):
        return alpha
    foreground = find_foreground(located := EncodedImage(image, _LOCATING_SIDE))
    regions = find_regions(located, foreground)
    kinds = classify_objects(image, [fill_enclosed_area(region) for region in regions])
    if set(kinds) == {"other"} and foreground.any():
        # The regions may be stripes or trouser legs, and a pale skirt's mask resembles paper.
        regions = [remove_lines(foreground)]
        kinds = classify_objects(image, [np.ones_like(foreground)])
    regions = [region for region, kind in zip(regions, kinds, strict=True) if kind != "other"]
    if not regions:
        raise StyleFlowError("no garment was found. Use a photo that shows a whole garment.")
    if len(regions) > (1 if "garment" in kinds else 2):
        raise StyleFlowError("the photo shows several garments. Crop it to one.")
    bounds = get_bounds(np.any(regions, axis=0)) * image.size
    margin = _CROP_MARGIN * np.ptp(bounds, axis=0).max()
    bounds = (bounds + np.array([[-margin], [margin]])).clip(0, image.size).round().astype(int)
    box = tuple(bounds.ravel().tolist())
    # A second pass on the crop gives thin parts more of the mask's resolution.
    crop = image.crop(box)
    encoded = EncodedImage(crop, _OUTLINING_SIDE)
    logits = np.max([_outline_region(encoded, item, bounds / image.size) for item in regions], 0)
    if "jewellery" in kinds:  # SAM takes the backdrop inside a chain for a part of it
        logits[_find_backdrop_colour(crop, logits < 0)] = logits.min()
    alpha = Image.new("L", image.size)
    alpha.paste(refine_alpha(crop, logits, _MIN_GAP_WIDTH), box)
    return alpha


def _segment_generated_image(image: Image.Image) -> Image.Image | None:
    """One cheap pass suffices for one object on the flat backdrop of a generated image."""
    if max(image.size) > _SMALL_SIDE or any(side % SIZE_MULTIPLE for side in image.size):
        return None
    if (region := find_single_region(image)[1]) is None:
        return None
    encoded, corners = EncodedImage(image, _SMALL_SIDE), get_bounds(region)
    whole = encoded.predict_masks([corners], BOX_LABELS)
    logits = whole.logits[(whole.quality * (whole.logits > 0).sum(axis=(1, 2))).argmax()]
    hollow = encoded.predict_masks([[*corners, _find_gap(region)]], _BOX_AND_GAP_LABELS)
    hollow_logits = hollow.logits[hollow.quality.argmax()]
    # A handle's gap is wide, and keeps the outer bounds. Otherwise it is white fabric.
    gap = ndimage.binary_opening((logits > 0) & (hollow_logits < 0), iterations=3)
    if hollow.quality.max() > _MIN_GAP_QUALITY and np.allclose(
        get_bounds(hollow_logits > 0), corners, atol=0.1
    ):
        logits = np.where(gap, hollow_logits, logits)
    return refine_alpha(image, logits) if is_one_piece(logits > 0) else None


def _find_gap(region: np.ndarray) -> np.ndarray:
    """SAM tends to fill a handle or a hoop, unless this point marks it as backdrop."""
    depth = ndimage.distance_transform_edt(fill_enclosed_area(region) & ~region)
    return np.argwhere(depth == depth.max())[0, ::-1] / len(region)


def _find_backdrop_colour(image: Image.Image, is_backdrop: np.ndarray) -> np.ndarray:
    pixels = np.asarray(image.resize(is_backdrop.shape, Image.Resampling.BOX), np.float32)
    backdrop = extend_values(pixels, ndimage.binary_erosion(is_backdrop, iterations=4))
    is_near = np.abs(pixels - backdrop).max(axis=2) < _BACKDROP_TOLERANCE
    return ndimage.binary_opening(is_near, iterations=2)  # a narrower area is a highlight


def _outline_region(image: EncodedImage, region: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the logits of the mask that best matches `region`, within the crop `bounds`."""
    side, box = _OUTLINING_SIDE // 4, tuple((bounds * len(region)).ravel().tolist())
    region = np.asarray(Image.fromarray(region).resize((side, side), box=box))
    corners = get_bounds(remove_lines(region))
    candidates: list[tuple[float, np.ndarray]] = []
    prompts: list[tuple[list, list[int]]] = [
        ([corners], BOX_LABELS),
        ([[*corners, _find_gap(region)]], _BOX_AND_GAP_LABELS),
    ]
    for (points, labels), is_ambiguous in itertools.product(prompts, (False, True)):
        prediction = image.predict_masks(points, labels, is_ambiguous)
        masks = prediction.logits > 0
        overlap = (masks & region).sum(axis=(1, 2)) / (masks | region).sum(axis=(1, 2))
        candidates += zip(prediction.quality * overlap, prediction.logits, strict=True)
    score, logits = max(candidates, key=lambda candidate: candidate[0])
    if score < _MIN_OUTLINE_SCORE:
        raise StyleFlowError("the garment's outline is unclear. Use a contrasting backdrop.")
    return logits
