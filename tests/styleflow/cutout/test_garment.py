from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image, ImageDraw

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.cutout import cut_out_garment, photo, regions, sam
from styleflow.cutout.flat_backdrop import cut_out_from_flat_backdrop
from styleflow.images.preprocessing import STUDIO_GREY
from styleflow.metadata.instruction import read_stored_instruction
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.processes import to_argv

PHOTO_PATH = EXAMPLES_DIRECTORY / "phone" / "sweater-on-floor.jpg"
MASK_PATH = EXAMPLES_DIRECTORY / "masks" / "sweater-on-floor.png"
NAVY, GARMENT_BOX = (20, 25, 50), (30, 60, 114, 160)


def create_product_image(colour=NAVY):
    image = Image.new("RGB", (144, 192), STUDIO_GREY)
    image.paste(colour, GARMENT_BOX)
    return image


def compute_iou(cutout, mask):
    actual, expected = np.asarray(cutout)[..., 3] > 127, np.asarray(mask.convert("L")) > 127
    return (actual & expected).sum() / (actual | expected).sum()


@pytest.fixture
def missing_sam(monkeypatch, directory):
    monkeypatch.setenv("STYLEFLOW_CACHE", str(directory / "cache"))
    monkeypatch.setattr(sam, "SAM_MODEL_ID", str(directory / "sam"))
    monkeypatch.setattr(sam, "load_sam", sam.load_sam.__wrapped__)


def test_phone_photo_is_cut_out_and_cached_by_content(monkeypatch):
    cutout = cut_out_garment(PHOTO_PATH)
    with Image.open(MASK_PATH) as mask:
        assert compute_iou(cutout, mask) > 0.96
    assert cutout.getpixel((2, 2)) == (255, 255, 255, 0)  # the floor cannot be recovered
    monkeypatch.delattr(photo, "segment_photo")
    with Image.open(PHOTO_PATH) as image:
        assert cut_out_garment(image).tobytes() == cutout.tobytes()


def test_white_garment_on_studio_grey_needs_one_pass(monkeypatch):
    monkeypatch.delattr(photo, "find_foreground")
    image, mask = Image.new("RGB", (144, 192), STUDIO_GREY), Image.new("L", (144, 192))
    for target, colour in (image, (252, 252, 252)), (mask, 255):
        ImageDraw.Draw(target).polygon([(50, 30), (94, 30), (120, 160), (24, 160)], colour)
    assert compute_iou(cut_out_garment(image), mask) > 0.95


def test_backdrop_inside_a_handle_is_transparent():
    image = Image.new("RGB", (144, 192), STUDIO_GREY)
    ImageDraw.Draw(image).ellipse((35, 30, 109, 150), outline=NAVY, width=4)
    image.paste(NAVY, (24, 100, 120, 160))
    alpha = cut_out_garment(image).getchannel("A")
    assert [alpha.getpixel((72, y)) > 127 for y in (32, 70, 130)] == [True, False, True]


def test_joints_of_a_floor_do_not_make_its_planks_objects():
    garment, plank = np.zeros((2, 128, 128), bool)
    garment[30:100, 45:90], plank[8:120, 10:35] = True, True
    foreground = garment.copy()
    foreground[4:124, [8, 110]] = True
    prediction = sam.Prediction(10 * np.stack([garment, plank]) - 5, np.ones(2))
    image = Mock(predict_masks=Mock(return_value=prediction))
    assert np.array_equal(regions._find_objects(image, foreground), [garment])


def test_object_is_classified_again_with_its_backdrop(monkeypatch):
    classify = Mock(side_effect=lambda _, masks: ["garment" if masks[0].all() else "other"])
    monkeypatch.setattr(photo, "classify_objects", classify)
    with Image.open(PHOTO_PATH) as image:
        assert photo.segment_photo(image.convert("RGB")).getbbox()
    assert classify.call_count == 2


def test_two_garments_are_rejected():
    with Image.open(PHOTO_PATH) as image:
        doubled = Image.fromarray(np.tile(np.asarray(image), (1, 2, 1)))
    with pytest.raises(StyleFlowError, match=r"^top: the photo shows several garments.*--mask"):
        cut_out_garment(doubled, name="top")


def test_command_names_a_photo_without_a_garment_and_saves_the_others(directory):
    with Image.open(PHOTO_PATH) as image:
        image.crop((0, image.height * 7 // 8, *image.size)).save(directory / "floor.jpg")
    images = directory / "floor.jpg", "examples/picks/jeans.png"
    with pytest.raises(StyleFlowError, match=r"floor\.jpg: no garment was found"):
        main(to_argv("cutout", *images, "-o", directory / "out"))
    [path] = (directory / "out").glob("*.png")
    assert read_stored_instruction(path).endswith("wide-leg jeans")
    with Image.open(path) as cutout:
        assert cutout.getchannel("A").getextrema() == (0, 255)


def test_error_names_the_mask_flag_if_sam_is_unavailable(missing_sam):
    with pytest.raises(StyleFlowError, match=r"sweater-on-floor\.jpg: .*sam.*--mask"):
        cut_out_garment(PHOTO_PATH)


def test_mask_and_flat_backdrop_need_no_model(missing_sam):
    with Image.open(MASK_PATH) as mask:
        assert compute_iou(cut_out_garment(PHOTO_PATH, mask), mask) == 1
    alpha = cut_out_garment(create_product_image()).getchannel("A")
    assert alpha.point(lambda value: value > 127).getbbox() == GARMENT_BOX


@pytest.mark.parametrize(
    ("colour", "box"),
    [
        pytest.param((205, 205, 205), (30, 160, 114, 170), id="shadow or pale fabric"),
        pytest.param((250, 250, 250), (50, 80, 94, 110), id="gap or white print"),
        pytest.param(NAVY, (30, 10, 114, 56), id="second object"),
    ],
)
def test_flat_backdrop_leaves_an_ambiguous_image_to_sam(colour, box):
    image = create_product_image()
    image.paste(colour, box)
    assert cut_out_from_flat_backdrop(image) is None


@pytest.mark.parametrize(
    ("images", "output", "message"),
    [
        (["a.jpg"], "a.jpeg", "cannot hold transparency"),
        (["a.jpg", "b.jpg"], "c.png", "several with a directory"),
        (["a.jpg", "other/A.png"], "out", "Two photos would be saved"),
    ],
)
def test_command_rejects_an_output_that_would_lose_data(directory, images, output, message):
    with pytest.raises(StyleFlowError, match=message):
        main(to_argv("cutout", *images, "-o", directory / output))
