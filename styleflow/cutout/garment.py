"""Choose the source of a garment's alpha channel."""

from PIL import Image

from ..errors import StyleFlowError
from ..images.io import ImageInput, get_image_name
from ..images.preprocessing import load_masked_image


def cut_out_garment(
    source: ImageInput, mask: ImageInput | None = None, *, name: str = "image"
) -> Image.Image:
    """Return `source` at its full size, as RGBA that is transparent around the garment.

    `mask` (white on the garment) or the image's own alpha takes precedence over segmentation.
    An error names the file, or `name` if `source` is a PIL image.
    """
    from ..images.cutout import cut_out_garment as cut_out_by_contrast

    cutout = cut_out_by_contrast(load_masked_image(source, mask))
    if cutout is None:
        raise StyleFlowError(f"{get_image_name(source, name)}: no garment was found. Pass --mask.")
    return cutout
