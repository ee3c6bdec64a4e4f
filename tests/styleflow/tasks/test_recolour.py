import numpy as np
import pytest
from PIL import Image

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.images.colour import lab_to_rgb, rgb_to_lab
from styleflow.metadata.png import read_metadata
from styleflow.tasks.recolour import recolour_garment
from tests.support.paths import EXAMPLES_DIRECTORY
from tests.support.processes import to_argv

NAVY = (31, 42, 68)
FABRIC, PLEAT, BUTTON, BACKDROP = (40, 60), (62, 60), (90, 45), (5, 5)


def create_pleated_garment(colour):
    image = Image.new("RGB", (144, 192), (240, 240, 240))
    image.paste(colour, (30, 20, 114, 170))
    image.paste(tuple(round(0.8 * value) for value in colour), (60, 20, 66, 170))
    image.paste((200, 160, 30), (85, 40, 95, 50))
    return image


def test_lab_matches_reference_values_and_inverts():
    assert rgb_to_lab((255, 0, 0)) == pytest.approx([53.24, 80.09, 67.20], abs=0.02)
    colours = np.random.default_rng(0).integers(256, size=(200, 3))
    assert np.abs(lab_to_rgb(rgb_to_lab(colours)) - colours).max() < 0.1


@pytest.mark.parametrize("colour", ["#1F2A44", "1f2a44", Image.new("RGB", (64, 64), NAVY)])
def test_only_the_main_colour_changes(colour):
    source = create_pleated_garment((225, 150, 165))
    result = recolour_garment(source, colour)
    assert result.getpixel(FABRIC) == pytest.approx(NAVY, abs=2)
    assert sum(result.getpixel(PLEAT)) < sum(NAVY) - 20
    for position in (BUTTON, BACKDROP):
        assert result.getpixel(position) == pytest.approx(source.getpixel(position), abs=1)
    assert np.array_equal(*(np.asarray(image).min(axis=2) < 200 for image in (source, result)))


def test_highlights_of_pale_fabric_do_not_tear_its_outline():
    source = create_pleated_garment((232, 220, 204))
    source.paste((240, 238, 236), (34, 20, 36, 100))
    assert np.asarray(recolour_garment(source, NAVY))[90, 31:40].max() < 128


def test_mask_limits_the_change():
    source, mask = create_pleated_garment((225, 150, 165)), Image.new("L", (144, 192))
    mask.paste(255, (0, 100, 144, 192))
    result = recolour_garment(source, NAVY, mask)
    assert result.getpixel(FABRIC) == source.getpixel(FABRIC)
    assert result.getpixel((5, 140)) == source.getpixel((5, 140))
    assert result.getpixel((40, 140)) == pytest.approx(NAVY, abs=2)


@pytest.mark.parametrize(
    ("image", "colour", "message"),
    [
        (EXAMPLES_DIRECTORY / "phone" / "sweater-on-floor.jpg", "navy", "Pass a mask"),
        (create_pleated_garment((250, 250, 250)), "navy", "Pass a mask"),
        (create_pleated_garment(NAVY), "blue green", "not a known colour"),
        (create_pleated_garment(NAVY), "blurple", '"blurple" is not a known colour'),
    ],
)
def test_uncertain_outline_or_colour_is_rejected(image, colour, message):
    with pytest.raises(StyleFlowError, match=message):
        recolour_garment(image, colour)


def test_command_updates_the_stored_instruction(directory):
    main(to_argv("recolour", "examples/picks/jeans.png", "Olive Green", "-o", directory / "a.png"))
    metadata = read_metadata(directory / "a.png")
    assert metadata.instruction == "olive wide-leg jeans"
    assert metadata.start_digest  # so that `again` rejects it


def test_a_large_image_keeps_no_fringe_of_its_old_colour():
    source = create_pleated_garment((225, 60, 80)).resize((1152, 1536), Image.Resampling.BOX)
    edge = np.asarray(recolour_garment(source, NAVY), int)[800, 230:270]
    assert edge[-1] == pytest.approx(NAVY, abs=2)
    assert (edge[:, 0] - edge[:, 2]).max() < 10
