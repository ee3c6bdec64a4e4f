"""Change a garment's main colour in CIELAB. No model runs, so its cut and details are kept."""

import numpy as np
from PIL import Image, ImageFilter
from scipy import ndimage

from ..errors import StyleFlowError
from ..images.colour import crop_centre, find_colour_name, find_main_colour, lab_to_rgb, rgb_to_lab
from ..images.cutout import cut_out_garment
from ..images.io import ImageInput, get_image_name, is_image_input
from ..images.preprocessing import Colour, apply_mask, load_garment_image, load_masked_image
from ..metadata.png import attach_metadata, find_metadata
from ..storage.hashing import hash_pixels
from ..text.colours import NAMED_COLOURS, parse_colour, replace_colour

# Over each range, a pixel changes from the main fabric to a print or a trim, which is kept.
_CHROMA_RANGE, _LIGHTNESS_RANGE = (16, 28), (30, 45)
_GAIN_RANGE = 0.6, 1.6  # of the shading, which is stronger on lighter fabric
_PALE_GAIN_CURVE = (70, 96), (1, 0.35)  # by lightness: near white, fabric shows little shading
_LUT_SIZE = 52  # its nodes are 5 levels apart


def recolour_garment(
    image: ImageInput, colour: ImageInput | Colour, mask: ImageInput | None = None
) -> Image.Image:
    """`colour` is a name, a hex value, RGB or a swatch image. White in `mask` is the garment."""
    target, source = resolve_colour(colour), load_masked_image(image, None)
    cutout = cut_out_garment(source, allow_approximate=False)
    if mask is not None:  # it may select a part, with some of the backdrop around it
        cutout = apply_mask(
            cutout or source, load_garment_image(mask), get_image_name(mask, "mask")
        )
    if cutout is None or np.asarray(cutout)[..., 3].min() == 255:
        raise StyleFlowError(
            f"{get_image_name(image, 'image')}: the backdrop is not plain, or has nearly the "
            "garment's colour. Pass a mask that is white on the garment."
        )
    recoloured = source.filter(_build_lut(find_main_colour(cutout), target))
    if mask is not None or source.mode != "RGBA":
        recoloured = _blend_by_coverage(source, recoloured, cutout.getchannel("A"))
    if metadata := find_metadata(image):
        instruction = replace_colour(metadata.instruction, find_colour_name(target))
        update = {"instruction": instruction, "start_digest": hash_pixels(source)}
        attach_metadata(recoloured, metadata.model_copy(update=update))
    return recoloured


def resolve_colour(colour: ImageInput | Colour) -> Colour:
    if isinstance(colour, tuple):
        return colour
    if isinstance(colour, str) and not is_image_input(colour):
        if rgb := parse_colour(colour):
            return rgb
        raise StyleFlowError(
            f'colour: "{colour[:60]}" is not a known colour. Use a hex value such as #1F2A44, a '
            f"swatch image, or light or dark with one of: {', '.join(sorted(NAMED_COLOURS))}."
        )
    swatch = load_garment_image(colour)
    return find_main_colour(cut_out_garment(swatch) or crop_centre(swatch))


def _build_lut(source: Colour, target: Colour) -> ImageFilter.Color3DLUT:
    levels = np.linspace(0, 255, _LUT_SIZE, dtype=np.float32)
    rgb = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1)
    lightness, chroma = np.split(rgb_to_lab(rgb), [1], axis=-1)
    source_lab, target_lab = rgb_to_lab(source), rgb_to_lab(target)
    # Shading scales both L + 16 and chroma by one factor.
    source_scale, target_scale = source_lab[0] + 16, target_lab[0] + 16
    residual = chroma - source_lab[1:] * np.minimum((lightness + 16) / source_scale, 1)
    shading = lightness - source_lab[0]
    gain = np.clip(target_scale / source_scale, *_GAIN_RANGE)
    offset = gain * np.interp(target_lab[0], *_PALE_GAIN_CURVE) * shading
    headroom = max(1, 100 - target_lab[0])  # highlights roll off instead of clipping
    new_lightness = target_lab[0] + np.minimum(
        offset, headroom * np.tanh(offset.clip(0) / headroom)
    )
    new_chroma = target_lab[1:] * ((new_lightness + 16) / target_scale).clip(0, 1.1) + residual / 4
    shifted = lab_to_rgb(np.concatenate([new_lightness, new_chroma], axis=-1))
    tolerance = 1 + np.linalg.norm(source_lab[1:]) / 100  # a saturated fabric varies more
    chroma_error = np.linalg.norm(residual, axis=-1, keepdims=True) / tolerance
    weight = np.interp(chroma_error, _CHROMA_RANGE, (1, 0))
    weight *= np.interp(shading, _LIGHTNESS_RANGE, (1, 0))
    table = (rgb + weight * (shifted - rgb)) / 255
    return ImageFilter.Color3DLUT(_LUT_SIZE, table.astype(np.float32).reshape(-1))


def _blend_by_coverage(
    source: Image.Image, recoloured: Image.Image, alpha: Image.Image
) -> Image.Image:
    """An edge pixel is partly backdrop or shadow, so it takes a share of its neighbours' colour."""
    box = alpha.getbbox()
    assert box
    pixels, changed = (np.array(item.crop(box)) for item in (source, recoloured))
    rgb, new_rgb = pixels[..., :3], changed[..., :3]
    coverage, radius = np.asarray(alpha.crop(box)), 1 + max(source.size) // 512
    is_interior = ndimage.minimum_filter(coverage > 0.9 * 255, 2 * radius + 1, mode="constant")
    rows, columns = edge = np.nonzero(~is_interior & (coverage > 0))
    grid = np.s_[::radius, ::radius]  # the neighbours' mean needs no finer resolution
    interior_changes = _compute_changes(rgb[grid], new_rgb[grid]) * is_interior[grid][..., None]
    mean_changes = ndimage.uniform_filter(interior_changes, (7, 7, 1))
    edge_changes = mean_changes[rows // radius, columns // radius]
    # A strap that is thinner than the edge has no interior.
    edge_changes += 1e-3 * _compute_changes(rgb[edge], new_rgb[edge])
    offsets = coverage[edge][:, None] / 255 * edge_changes[:, :4] / edge_changes[:, 4:]
    edge_colours = rgb[edge].mean(axis=1, keepdims=True) + offsets[:, :1] + offsets[:, 1:]
    rgb[edge] = edge_colours.round().clip(0, 255)
    np.copyto(rgb, new_rgb, where=is_interior[..., None])
    result = source.copy()
    result.paste(Image.fromarray(pixels), box)
    return result


def _compute_changes(rgb: np.ndarray, new_rgb: np.ndarray) -> np.ndarray:
    """Five channels: the change in brightness, the new chroma as RGB minus its mean, and 1."""
    old_brightness, brightness = (x.mean(-1, np.float32, keepdims=True) for x in (rgb, new_rgb))
    layers = [brightness - old_brightness, new_rgb - brightness, np.ones_like(brightness)]
    return np.concatenate(layers, axis=-1)
