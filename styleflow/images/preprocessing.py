"""Resize, mask and pad input images to the size and backdrop that the adapter was trained with."""

import numpy as np
from PIL import Image, ImageChops

from ..config.sizes import Size
from ..errors import StyleFlowError
from .io import ImageInput, get_image_name, load_image
from .masks import MASK_THRESHOLD, extract_mask, is_background_mask

Colour = tuple[int, int, int]
WHITE: Colour = (255, 255, 255)
STUDIO_GREY: Colour = (240, 240, 240)  # the backdrop of boards, and of Mini's images
_CUTOUT_FRACTION = 0.8  # of the width or height that a masked garment fills, as in product images


def load_garment_image(source: ImageInput) -> Image.Image:
    """Load an input image, downscaling it while decoding if it is far larger than any output."""
    return load_image(source, min_side=1024)


def load_masked_image(source: ImageInput, mask: ImageInput | None) -> Image.Image:
    """Load at full size. The result is RGBA only if `mask` or its alpha hides something."""
    image = load_image(source)
    if mask is not None:
        masked = apply_mask(image, load_garment_image(mask), get_image_name(mask, "mask"))
        return load_image(masked)
    if image.mode == "RGBA":
        alpha = image.getchannel("A")
        if is_background_mask(np.asarray(alpha) > 0):  # Mask Editor's paint is transparent
            image = image.copy()
            image.putalpha(ImageChops.invert(alpha))
        return apply_mask(image, None, get_image_name(source, "image"))
    return image


def resize_and_pad(image: Image.Image, size: Size, backdrop: Colour) -> Image.Image:
    """Resize to fit `size` at the same aspect ratio, and centre on an RGB `backdrop` canvas."""
    scale = min(size[0] / image.width, size[1] / image.height)
    inner_size = (max(1, round(image.width * scale)), max(1, round(image.height * scale)))
    image = image.resize(inner_size, Image.Resampling.LANCZOS, reducing_gap=3.0)
    canvas = Image.new("RGB", size, backdrop)
    offset = (round((size[0] - image.width) / 2), round((size[1] - image.height) / 2))
    canvas.paste(image, offset, image if image.mode == "RGBA" else None)
    return canvas


def composite_on_white(image: Image.Image) -> Image.Image:
    return resize_and_pad(image, image.size, WHITE)


def prepare_seed(
    image: Image.Image,
    size: Size,
    backdrop: Colour,
    mask: Image.Image | None = None,
    name: str = "seed",
) -> Image.Image:
    """Return the model's input. A garment marked by `mask` (white) or alpha is cropped to fit."""
    if image.mode != "RGBA" and mask is None:
        return resize_and_pad(image, size, backdrop)
    image = apply_mask(image, mask, name)
    if (min_alpha := np.asarray(image.getchannel("A")).min()) >= MASK_THRESHOLD:
        # Pillow < 13 resizes an opaque RGBA image to different pixel values than the RGB one.
        return resize_and_pad(image.convert("RGB") if min_alpha == 255 else image, size, backdrop)
    cutout_size = (round(size[0] * _CUTOUT_FRACTION), round(size[1] * _CUTOUT_FRACTION))
    cutout = resize_and_pad(image.crop(get_opaque_box(image)), cutout_size, backdrop)
    canvas = Image.new("RGB", size, backdrop)
    canvas.paste(cutout, ((size[0] - cutout.width) // 2, (size[1] - cutout.height) // 2))
    return canvas


def apply_mask(image: Image.Image, mask: Image.Image | None, name: str) -> Image.Image:
    """Return an RGBA copy of `image` that is also transparent where `mask` is black."""
    image = image.convert("RGBA")
    if mask is not None:
        mask = _resize_mask(mask, image.size, name)
        _check_mask_polarity(mask, name)
        image.putalpha(ImageChops.darker(image.getchannel("A"), mask))
    if get_opaque_box(image) is None:
        raise StyleFlowError(
            f"{name}: no garment is left, since the mask or alpha channel hides every pixel. "
            "White must mark the garment: invert the mask, or omit it."
        )
    return image


def get_opaque_box(image: Image.Image) -> tuple[int, int, int, int] | None:
    return Image.fromarray(np.asarray(image.getchannel("A")) >= MASK_THRESHOLD).getbbox()


def load_redraw_mask(
    source: ImageInput, start_size: Size, size: Size, name: str = "redraw"
) -> Image.Image:
    """Load the mask of a start image of `start_size`, resized and padded to `size` like it."""
    name, mask = get_image_name(source, name), load_garment_image(source)
    check_redraw_mask(extract_mask(mask).getbbox() is not None, name)
    return resize_and_pad(_resize_mask(mask, start_size, name), size, (0, 0, 0)).convert("L")


def check_redraw_mask(has_marked_pixels: bool, name: str) -> None:
    if not has_marked_pixels:
        raise StyleFlowError(f"{name}: the mask is empty. Mark the region to regenerate in white.")


def _resize_mask(mask: Image.Image, size: Size, name: str) -> Image.Image:
    """Return the mask in mode L, at `size`."""
    if abs(mask.width / mask.height * size[1] / size[0] - 1) > 0.02:
        raise StyleFlowError(
            f"{name}: the mask is {mask.width}x{mask.height} and the image {size[0]}x{size[1]}, "
            "so their aspect ratios differ. Use the mask that was made for this image."
        )
    return extract_mask(mask).resize(size, Image.Resampling.BILINEAR)


def _check_mask_polarity(mask: Image.Image, name: str) -> None:
    if is_background_mask(np.asarray(mask) >= MASK_THRESHOLD):
        raise StyleFlowError(
            f"{name}: the mask marks the background. White must mark the garment: invert the mask."
        )
