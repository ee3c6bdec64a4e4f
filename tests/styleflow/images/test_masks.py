import numpy as np
import pytest
from PIL import Image

from styleflow.images.io import load_image
from styleflow.images.preprocessing import load_redraw_mask, prepare_seed
from tests.support.synthetic_data import create_garment_image, max_pixel_diff

IMAGE = create_garment_image("top", "red")
LABELS = np.zeros((IMAGE.height, IMAGE.width), np.uint8)
LABELS[20:50, 16:48] = 1
MASK = Image.fromarray(LABELS * 255)


def create_mask_with_stray_alpha(alpha):
    mask = MASK.convert("RGBA")
    mask.putpixel((0, 0), (0, 0, 0, alpha))
    return mask


def create_alpha_mask(colours, alpha):
    return Image.merge("RGBA", [*colours.convert("RGB").split(), Image.fromarray(LABELS * alpha)])


def create_palette_mask():
    mask = Image.fromarray(LABELS)
    mask.putpalette([0, 0, 0, 128, 0, 0])
    return mask


EQUIVALENT_MASKS = {
    "one pixel with alpha 254": create_mask_with_stray_alpha(254),
    "one pixel with alpha 0": create_mask_with_stray_alpha(0),
    "0 and 1": Image.fromarray(LABELS),
    "0 and 1 in 16 bits": Image.fromarray(LABELS.astype(np.uint16)),
    "0 and 255 in 16 bits": Image.fromarray(LABELS.astype(np.uint16) * 255),
    "palette labels": create_palette_mask(),
    "black on transparent": create_alpha_mask(Image.new("L", IMAGE.size), 255),
    "translucent paint": create_alpha_mask(Image.new("L", IMAGE.size), 100),
    "striped cutout": create_alpha_mask(
        Image.fromarray(np.indices(LABELS.shape)[0] % 2 == 0), alpha=255
    ),
}


@pytest.mark.parametrize("name", EQUIVALENT_MASKS)
def test_mask_encoding_has_no_effect(directory, name):
    path = directory / "mask.png"
    EQUIVALENT_MASKS[name].save(path)
    actual = prepare_seed(IMAGE, IMAGE.size, (240, 240, 240), load_image(path))
    assert max_pixel_diff(actual, prepare_seed(IMAGE, IMAGE.size, (240, 240, 240), MASK)) == 0
    assert max_pixel_diff(load_redraw_mask(path, IMAGE.size, IMAGE.size), MASK) == 0
