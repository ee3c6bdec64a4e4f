"""Choose the source of a garment's alpha channel, and cache the one that is slow to compute."""

import contextlib
import math

from PIL import Image

from ..errors import StyleFlowError
from ..images.io import ImageInput, decode_pixels, get_image_name, open_image
from ..images.preprocessing import WHITE, load_masked_image
from ..metadata.instruction import attach_description, read_description
from ..storage.files import atomic_write, get_cache_directory, warn_unwritable_cache
from ..storage.hashing import hash_pixels, hash_values

_CACHE_NAME = "masks-5"  # renumber it when the segmentation changes
_ANALYSIS_SIDE, _HASHED_SIDE = 2048, 512


def cut_out_garment(
    source: ImageInput, mask: ImageInput | None = None, *, name: str = "image"
) -> Image.Image:
    """Return `source` at its full size, as RGBA that is transparent around the garment.

    `mask` (white on the garment) or the image's own alpha takes precedence over segmentation.
    An error names the file, or `name` if `source` is a PIL image.
    """
    image = load_masked_image(source, mask)
    if mask is None and image.mode != "RGBA":
        alpha = _segment_with_cache(image, get_image_name(source, name))
    else:
        alpha = image.convert("RGBA").getchannel("A")
    # Otherwise the room behind the garment could be recovered from the file.
    image.paste(WHITE, mask=alpha.point([255] + [0] * 255, "1"))
    image.putalpha(alpha)
    return attach_description(image, source, read_description(source))


def cut_out_product(image: Image.Image) -> Image.Image | None:
    """Like `cut_out_garment`, but None unless `image` is one object on a flat backdrop."""
    from .flat_backdrop import find_single_region

    if image.mode == "RGB" and find_single_region(image)[1] is not None:
        with contextlib.suppress(StyleFlowError):
            return cut_out_garment(image)
    return None


def _segment_with_cache(image: Image.Image, name: str) -> Image.Image:
    key = hash_values(image.size, hash_pixels(_reduce_to_side(image, _HASHED_SIDE)))
    path = get_cache_directory() / _CACHE_NAME / f"{key}.tif"
    # A missing or corrupt file is a cache miss.
    with contextlib.suppress(StyleFlowError), open_image(path) as cached:
        return decode_pixels(cached)
    try:
        alpha = _segment_image(_reduce_to_side(image, _ANALYSIS_SIDE)).resize(image.size)
    except StyleFlowError as error:
        remedy = "Or mark the garment yourself, with --mask (mask in Python and ComfyUI)."
        raise StyleFlowError(f"{name}: {error} {remedy}") from None
    try:
        with atomic_write(path) as temp_path:
            alpha.save(temp_path, "TIFF", compression="packbits")  # decodes faster than PNG
    except StyleFlowError as error:
        warn_unwritable_cache(error)
    return alpha


def _reduce_to_side(image: Image.Image, max_side: int) -> Image.Image:
    return image.reduce(math.ceil(max(image.size) / max_side))


def _segment_image(image: Image.Image) -> Image.Image:
    from .flat_backdrop import cut_out_from_flat_backdrop  # imports SciPy

    if cutout := cut_out_from_flat_backdrop(image):
        return cutout.getchannel("A")
    from .photo import segment_photo  # imports PyTorch

    return segment_photo(image)
