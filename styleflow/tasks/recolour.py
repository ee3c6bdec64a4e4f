"""Change a garment's main colour in CIELAB, or its fabric. Its cut and details are kept."""

from difflib import get_close_matches

import numpy as np
from PIL import Image, ImageChops, ImageFilter

from ..board.piece import describe_garment
from ..cutout import cut_out_garment, cut_out_product
from ..errors import StyleFlowError
from ..images.colour import (
    compute_chroma_error,
    find_main_colour,
    is_patterned,
    lab_to_rgb,
    rgb_to_lab,
)
from ..images.fabric import apply_fabric
from ..images.io import ImageInput, get_image_name, is_image_input
from ..images.matting import separate_layers
from ..images.preprocessing import Colour, composite_on_white, load_garment_image, load_masked_image
from ..metadata.graph import Description
from ..metadata.instruction import attach_description, read_stored_instruction
from ..text.colours import NAMED_COLOURS, parse_colour

DEFAULT_FABRIC_SCALE, FABRIC_SCALE_RANGE = 0.5, (0.02, 10)
_MAX_ROUGH_MASK_OVERLAP = 0.9
# Over each range, a pixel changes from the main fabric to a print or a trim, which is kept.
_CHROMA_RANGE, _LIGHTNESS_RANGE = (16, 28), (30, 45)
_GAIN_RANGE = 0.6, 1.6  # of the shading, which is stronger on lighter fabric
_PALE_GAIN_CURVE = (70, 96), (1, 0.35)  # by lightness: near white, fabric shows little shading
_LUT_SIZE = 52  # its nodes are 5 levels apart


def recolour_garment(
    image: ImageInput,
    colour: ImageInput | Colour | None = None,
    mask: ImageInput | None = None,
    *,
    fabric: ImageInput | None = None,
    fabric_scale: float = DEFAULT_FABRIC_SCALE,
) -> Image.Image:
    """Pass `colour` (a name, a hex value, RGB or a plain swatch) or `fabric` (any swatch).

    White in `mask` is the garment. `fabric_scale` is the swatch's width over the garment's.
    """
    if (source := colour or fabric) is None or (colour and fabric):
        raise StyleFlowError("Pass either colour or fabric.")
    target = load_fabric(fabric) if fabric else resolve_colour(source)
    return Recolourer(image, mask, fabric_scale).apply(target)


class Recolourer:
    """Segments a garment once, for any number of colours and fabrics."""

    def __init__(self, image: ImageInput, mask: ImageInput | None, fabric_scale: float) -> None:
        low, high = FABRIC_SCALE_RANGE
        if not low <= fabric_scale <= high:
            raise StyleFlowError(f"fabric_scale must be {low} to {high}, got {fabric_scale}.")
        self._image, self._fabric_scale = image, fabric_scale
        self._source = source = load_masked_image(image, None)
        # Without a stored instruction, the file name may name the garment.
        instruction = read_stored_instruction(image) or describe_garment(image)[0]
        self._description = Description(instruction)
        cutout = cut_out_garment(source, mask, name=get_image_name(image, "image"))
        self.alpha = cutout.getchannel("A")
        if mask is not None and (product := cut_out_product(source)):
            # A rough mask selects a part, with the backdrop around it. A precise one is kept.
            clipped = ImageChops.darker(self.alpha, product.getchannel("A"))
            if (
                0
                < np.asarray(clipped).mean()
                < _MAX_ROUGH_MASK_OVERLAP * np.asarray(self.alpha).mean()
            ):
                self.alpha = clipped
        self._box, self._garment, self._backdrop = separate_layers(source, self.alpha, mask is None)

    def apply(self, target: Colour | Image.Image) -> Image.Image:
        """`target` is a colour, or a fabric's swatch."""
        garment, result = self._garment, self._source.copy()
        if isinstance(target, tuple):
            changed = garment.filter(_build_lut(find_main_colour(garment), target))
        else:
            changed = apply_fabric(garment, target, self._fabric_scale)
        if self._backdrop:
            changed = Image.composite(changed.convert("RGB"), self._backdrop, garment)
        result.paste(changed, self._box)
        if result.mode == "RGBA":
            result.putalpha(self._source.getchannel("A"))
        colour = target if isinstance(target, tuple) else None
        return attach_description(result, self._image, self._description.recolour(colour))


def load_fabric(source: ImageInput) -> Image.Image:
    return composite_on_white(load_garment_image(source))


def resolve_colour(colour: ImageInput | Colour) -> Colour:
    if isinstance(colour, tuple):
        return colour
    if isinstance(colour, str) and not is_image_input(colour):
        if rgb := parse_colour(colour):
            return rgb
        names = get_close_matches(colour[:60].lower(), NAMED_COLOURS, n=3, cutoff=0)
        raise StyleFlowError(
            f'colour: "{colour[:60]}" is not a known colour. Use a name such as {", ".join(names)} '
            "or light blue, a hex value such as #1F2A44, or a swatch image."
        )
    swatch = load_garment_image(colour)
    swatch = cut_out_product(swatch) or swatch
    if is_patterned(swatch):
        raise StyleFlowError(
            f"{get_image_name(colour, 'swatch')} has several colours. To use its pattern, pass it "
            "as --fabric (fabric in Python and ComfyUI). To use one colour, crop it to that colour."
        )
    return find_main_colour(swatch)


def _build_lut(source: Colour, target: Colour) -> ImageFilter.Color3DLUT:
    levels = np.linspace(0, 255, _LUT_SIZE, dtype=np.float32)
    rgb = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1)
    lab, source_lab, target_lab = rgb_to_lab(rgb), rgb_to_lab(source), rgb_to_lab(target)
    source_scale, target_scale = source_lab[0] + 16, target_lab[0] + 16
    residual, chroma_error = compute_chroma_error(lab, source_lab)
    shading = lab[..., :1] - source_lab[0]
    gain = np.clip(target_scale / source_scale, *_GAIN_RANGE)
    offset = gain * np.interp(target_lab[0], *_PALE_GAIN_CURVE) * shading
    headroom = max(1, 100 - target_lab[0])  # highlights roll off instead of clipping
    new_lightness = target_lab[0] + np.minimum(
        offset, headroom * np.tanh(offset.clip(0) / headroom)
    )
    new_chroma = target_lab[1:] * ((new_lightness + 16) / target_scale).clip(0, 1.1) + residual / 4
    shifted = lab_to_rgb(np.concatenate([new_lightness, new_chroma], axis=-1))
    weight = np.interp(chroma_error[..., None], _CHROMA_RANGE, (1, 0))
    weight *= np.interp(shading, _LIGHTNESS_RANGE, (1, 0))
    table = (rgb + weight * (shifted - rgb)) / 255
    return ImageFilter.Color3DLUT(_LUT_SIZE, table.astype(np.float32).reshape(-1))
