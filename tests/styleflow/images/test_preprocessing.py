import pytest
from PIL import Image, ImageOps

from styleflow import StyleFlowError
from styleflow.images.io import load_image
from styleflow.images.preprocessing import (
    composite_on_white,
    load_garment_image,
    prepare_seed,
    resize_and_pad,
)
from tests.support.synthetic_data import max_pixel_diff

BACKDROP = (240, 240, 240)
SIZE = (64, 96)
GREEN_IMAGE = Image.new("RGB", (200, 100), "green")
MASK = Image.new("L", (100, 50))
MASK.paste(255, (70, 5, 90, 35))


def find_foreground_box(image):
    return image.getchannel("R").point(lambda value: 255 if value < 99 else 0).getbbox()


def prepare_transparent_seed(path, mode, hidden_colour):
    image = Image.new("RGBA", (80, 80), (*hidden_colour, 0))
    image.paste((20, 20, 20, 255), (10, 10, 40, 50))
    (image.quantize() if mode == "P" else image.convert(mode)).save(path)
    return prepare_seed(load_image(path), SIZE, BACKDROP)


@pytest.mark.parametrize("mode", ["RGBA", "P", "LA"])
def test_colour_of_transparent_pixels_has_no_effect(directory, mode):
    red, green, black = (
        prepare_transparent_seed(directory / "seed.png", mode, hidden_colour)
        for hidden_colour in [(255, 0, 0), (0, 90, 0), (0, 0, 0)]
    )
    assert max_pixel_diff(red, green) == 0
    assert red.getpixel((0, 0)) == BACKDROP
    assert black.getpixel((32, 48))[0] < 30


@pytest.mark.parametrize("size", [(1080, 1080), (1, 1), (3000, 7), (333, 4001)])
def test_resize_and_pad_preserves_the_aspect_ratio(size):
    padded = resize_and_pad(load_garment_image(Image.new("RGB", size)), SIZE, BACKDROP)
    left, top, right, bottom = find_foreground_box(padded)
    scale = min(SIZE[0] / size[0], SIZE[1] / size[1])
    assert padded.size == SIZE
    assert (right - left, bottom - top) == pytest.approx((size[0] * scale, size[1] * scale), abs=1)


def test_composite_on_white_blends_by_alpha():
    actual = composite_on_white(Image.new("RGBA", (3, 2), (0, 0, 255, 51)))
    assert max_pixel_diff(actual, Image.new("RGB", (3, 2), (204, 204, 255))) == 0


def test_masked_garment_is_centred_and_enlarged():
    left, top, right, bottom = find_foreground_box(prepare_seed(GREEN_IMAGE, SIZE, BACKDROP, MASK))
    assert (left + right, top + bottom) == pytest.approx(SIZE, abs=2)
    assert bottom - top > 70


@pytest.mark.parametrize(
    ("mask", "expected_error"),
    [
        (Image.new("L", MASK.size), "no garment is left"),
        (ImageOps.invert(MASK), "marks the background.*invert"),
        (MASK.resize((50, 50)), "aspect ratios differ"),
    ],
)
def test_invalid_mask_is_rejected(mask, expected_error):
    with pytest.raises(StyleFlowError, match=expected_error):
        prepare_seed(GREEN_IMAGE, SIZE, BACKDROP, mask)
