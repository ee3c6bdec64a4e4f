"""Segment the garment in a photo: locate the objects, classify them, and outline the garment."""

import numpy as np
from PIL import Image
from scipy import ndimage

from ..errors import StyleFlowError
from ..images.matting import refine_alpha
from ..images.preprocessing import STUDIO_GREY
from ..images.segmentation import fill_enclosed_area
from .flat_backdrop import find_single_region, is_one_piece
from .recognition import classify_objects
from .regions import find_regions, get_bounds
from .sam import BACKDROP_LABEL, BOX_LABELS, EncodedImage

_SMALL_SIDE, _LOCATING_SIDE, _OUTLINING_SIDE = 384, 512, 768
_MIN_OUTLINE_SCORE = 0.2
_CROP_MARGIN = 0.08  # of the garment's longer side


def segment_photo(image: Image.Image) -> Image.Image:
    """Return the garment's alpha channel, at the size of `image`."""
    if alpha := _segment_small_product_image(image):
        return alpha
    regions = _select_garment(image, find_regions(EncodedImage(image, _LOCATING_SIDE)))
    bounds = get_bounds(np.any(regions, axis=0)) * image.size
    margin = _CROP_MARGIN * np.ptp(bounds, axis=0).max()
    bounds = (bounds + np.array([[-margin], [margin]])).clip(0, image.size).round().astype(int)
    box = tuple(bounds.ravel().tolist())
    # A second pass on the crop gives thin parts more of the mask's resolution.
    crop = image.crop(box)
    encoded = EncodedImage(crop, _OUTLINING_SIDE)
    logits = [_outline_region(encoded, region, bounds / image.size) for region in regions]
    alpha = Image.new("L", image.size)
    alpha.paste(refine_alpha(crop, np.max(logits, axis=0)), box)
    return alpha


def _segment_small_product_image(image: Image.Image) -> Image.Image | None:
    """One cheap pass suffices for one object on the grey of a generated image."""
    is_grey = np.allclose(np.median(np.asarray(image)[0], axis=0), STUDIO_GREY, atol=6)
    region = find_single_region(image)[1] if is_grey and max(image.size) <= _SMALL_SIDE else None
    if region is None:
        return None
    prediction = EncodedImage(image, _SMALL_SIDE).predict_masks([get_bounds(region)], BOX_LABELS)
    index = (prediction.quality * (prediction.logits > 0).mean(axis=(1, 2))).argmax()
    logits = prediction.logits[index]
    return refine_alpha(image, logits) if is_one_piece(logits > 0) else None


def _select_garment(image: Image.Image, regions: list[np.ndarray]) -> list[np.ndarray]:
    """Return the region of the only garment, or those of a pair."""
    kinds = classify_objects(image, [fill_enclosed_area(region) for region in regions])
    kept = [region for region, kind in zip(regions, kinds, strict=True) if kind != "other"]
    if not kept:
        raise StyleFlowError("no garment was found. Use a photo that shows a whole garment.")
    if len(kept) > (1 if "garment" in kinds else 2):
        raise StyleFlowError("the photo shows several garments. Crop it to one.")
    return kept


def _outline_region(image: EncodedImage, region: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Return the logits of the mask that best matches `region`, within the crop `bounds`."""
    side, box = _OUTLINING_SIDE // 4, tuple((bounds * len(region)).ravel().tolist())
    region = np.asarray(Image.fromarray(region).resize((side, side), box=box))
    corners = get_bounds(region)
    # SAM tends to fill a handle or a hoop, unless a point marks the widest gap as backdrop.
    depth = ndimage.distance_transform_edt(fill_enclosed_area(region) & ~region)
    gap = np.argwhere(depth == depth.max())[0, ::-1] / side
    candidates: list[tuple[float, np.ndarray]] = []
    for prompt in ([corners], BOX_LABELS), ([[*corners, gap]], [*BOX_LABELS, BACKDROP_LABEL]):
        prediction = image.predict_masks(*prompt)
        masks = prediction.logits > 0
        overlap = (masks & region).sum(axis=(1, 2)) / (masks | region).sum(axis=(1, 2))
        candidates += zip(prediction.quality * overlap, prediction.logits, strict=True)
    score, logits = max(candidates, key=lambda candidate: candidate[0])
    if score < _MIN_OUTLINE_SCORE:
        raise StyleFlowError("the garment's outline is unclear. Use a contrasting backdrop.")
    return logits
