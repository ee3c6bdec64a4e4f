import numpy as np
import pytest
from PIL import Image, ImageDraw
from pypdf import PdfReader

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.images.colour import lab_to_rgb, rgb_to_lab
from styleflow.metadata.instruction import read_description
from styleflow.metadata.png import read_metadata
from styleflow.tasks.recolour import recolour_garment
from tests.support.processes import to_argv

NAVY = (31, 42, 68)
FABRIC, PLEAT, BUTTON, BACKDROP = (40, 60), (62, 60), (90, 45), (5, 5)


def create_pleated_garment(colour):
    image = Image.new("RGB", (144, 192), (240, 240, 240))
    image.paste(colour, (30, 20, 114, 170))
    image.paste(tuple(round(0.8 * value) for value in colour), (60, 20, 66, 170))
    image.paste((200, 160, 30), (85, 40, 95, 50))
    return image


def create_stripes():
    """Horizontal stripes with a period of 20 pixels, which does not divide the height."""
    values = np.where(np.arange(110) % 20 < 10, 60, 220).astype(np.uint8)
    return Image.fromarray(np.tile(values[:, None], (1, 100))).convert("RGB")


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
    source, mask = create_pleated_garment((215, 195, 175)), Image.new("L", (144, 192))
    mask.paste(255, (0, 100, 144, 192))
    result = recolour_garment(source, NAVY, mask)
    assert result.getpixel(FABRIC) == source.getpixel(FABRIC)
    assert result.getpixel((5, 140)) == source.getpixel((5, 140))
    assert result.getpixel((40, 140)) == pytest.approx(NAVY, abs=2)


@pytest.mark.parametrize(
    ("image", "colour", "message"),
    [
        (create_pleated_garment(NAVY), create_stripes(), "several colours.*--fabric"),
        (create_pleated_garment(NAVY), None, "either colour or fabric"),
        (create_pleated_garment(NAVY), "blue green", "not a known colour"),
        (create_pleated_garment(NAVY), "blurple", '"blurple" is not a known colour'),
    ],
)
def test_uncertain_colour_is_rejected(image, colour, message):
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


def test_large_photo_keeps_its_size():
    source = create_pleated_garment((225, 60, 80)).resize((4096, 4100), Image.Resampling.NEAREST)
    assert recolour_garment(source, NAVY).size == source.size


def test_sloping_edge_of_a_12_megapixel_photo_has_no_steps():
    source = Image.new("RGB", (3000, 4000), (240, 240, 240))
    corners = [(1200, 500), (2200, 500), (2200, 3500), (700, 3500)]
    ImageDraw.Draw(source).polygon(corners, (30, 30, 35))
    rows = np.arange(1000, 3000)
    blue = np.asarray(recolour_garment(source, (238, 205, 75)).getchannel("B"))[rows, 500:1500]
    assert blue.max() < 245  # no halo, which would follow the steps of a coarse mask
    widths = (240.0 - blue).sum(axis=1) / (240 - 75)
    assert (widths - np.polyval(np.polyfit(rows, widths, 1), rows)).std() < 0.6


def test_transparent_garment_is_flattened_in_a_jpeg(directory):
    source = Image.new("RGBA", (144, 192))
    source.paste((225, 150, 165, 255), (30, 20, 114, 170))
    source.save(directory / "skirt.png")
    main(to_argv("recolour", directory / "skirt.png", "1F2A44", "-o", directory / "a.jpg"))
    with Image.open(directory / "a.jpg") as result:
        assert result.getpixel(BACKDROP) == (255, 255, 255)
        assert result.getpixel(FABRIC) == pytest.approx(NAVY, abs=4)


@pytest.mark.parametrize(("scale", "period"), [(0.5, 9), (1, 18)])
def test_fabric_repeats_evenly_at_its_scale_and_keeps_shading(scale, period):
    source = create_pleated_garment((225, 150, 165))
    result = recolour_garment(source, fabric=create_stripes(), fabric_scale=scale)
    pixels = np.asarray(result, int)
    starts = np.flatnonzero(np.diff((pixels[55:155, 78, 0] > 140).astype(int)) > 0)
    assert np.diff(starts) == pytest.approx([period] * (len(starts) - 1), abs=1)
    assert len(starts) >= 100 // period
    assert pixels[30:160, 62].mean() < 0.85 * pixels[30:160, 78].mean()  # the pleat
    assert np.ptp(pixels[60:160, 30:114], axis=2).max() < 8  # no pink remains
    assert result.getpixel(BACKDROP) == source.getpixel(BACKDROP)


def test_several_colourways_give_a_file_each_and_one_page(directory):
    source, swatch = directory / "rose-skirt.png", directory / "stripes.png"
    create_pleated_garment((225, 150, 165)).save(source)
    create_stripes().save(swatch)
    flags = ["--fabric", swatch, "-o", directory / "out" / "a.png"]
    main(to_argv("recolour", source, "light blue", "#B5651D", *flags))
    names = {path.name for path in (directory / "out").glob("a*")}
    assert names == {"a-light-blue.png", "a-b5651d.png", "a-stripes.png", "a-colourways.pdf"}
    description = read_description(directory / "out" / "a-b5651d.png")
    assert description.colour == (0xB5, 0x65, 0x1D)
    assert description.instruction.endswith(" skirt")
    assert read_description(directory / "out" / "a-stripes.png").instruction.lower() == "skirt"
    [page] = PdfReader(directory / "out" / "a-colourways.pdf").pages
    assert all(name in page.extract_text() for name in ("light blue", "#B5651D", "stripes"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "Pass 1 to 32"),
        (["navy", "Navy"], "Two colourways"),
        (["navy", "--fabric-scale", "0"], "fabric_scale must be"),
    ],
)
def test_command_rejects_invalid_colourways(directory, arguments, message):
    with pytest.raises(StyleFlowError, match=message):
        main(to_argv("recolour", "examples/picks/jeans.png", *arguments, "-o", directory / "a.png"))
    assert not list(directory.iterdir())


def test_product_image_is_a_swatch_of_its_garment():
    swatch = create_pleated_garment(NAVY)
    result = recolour_garment(create_pleated_garment((225, 150, 165)), swatch)
    assert result.getpixel(FABRIC) == pytest.approx(NAVY, abs=2)
