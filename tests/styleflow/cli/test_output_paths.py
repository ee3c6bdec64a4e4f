"""The commands that write one image refuse to lose a file, before they load a model."""

import os
from pathlib import Path
from unittest import mock

import pytest
from PIL import Image, PngImagePlugin

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.cli.common import ModelArgs
from styleflow.images.output import save_image
from styleflow.metadata.png import read_metadata
from tests.support.synthetic_data import create_garment_image, max_pixel_diff

EXAMPLE = "examples/seeds/striped-top.png"
COMMANDS = {
    "generate": ["top.jpg", "jeans"],
    "again": ["again", "jeans.png", "--seed", "top.jpg"],
    "board": ["board", "--look", "top.jpg", "jeans.png"],
}


@pytest.fixture(autouse=True)
def load_pipeline(flux_pipeline, directory, monkeypatch):
    """Create the input files in the working directory, and return a mock of the model loader."""
    monkeypatch.chdir(directory)
    save_image(create_garment_image("top", "red"), Path("top.jpg"))
    flux_pipeline.generate("top.jpg", "jeans")[0].save("jeans.png")
    loader = mock.Mock(return_value=flux_pipeline)
    monkeypatch.setattr(ModelArgs, "load_pipeline", loader)
    return loader


@pytest.mark.parametrize("command", COMMANDS)
def test_seed_is_never_replaced(command, load_pipeline):
    expected = Path("top.jpg").read_bytes()
    with pytest.raises(StyleFlowError, match="is an input"):
        main([*COMMANDS[command], "-o", os.path.abspath("top.jpg"), "--overwrite"])
    assert Path("top.jpg").read_bytes() == expected
    load_pipeline.assert_not_called()


@pytest.mark.parametrize(
    ("command", "output"),
    [("generate", "holiday.jpg"), ("again", "holiday.png"), ("board", "holiday.webp")],
)
def test_unrelated_image_requires_overwrite_and_own_output_does_not(command, output, load_pipeline):
    Image.new("RGB", (8, 8), "blue").save(output)
    arguments = [*COMMANDS[command], "-o", output]
    with pytest.raises(StyleFlowError, match=f"{output} exists.*--overwrite"):
        main(arguments)
    assert Image.open(output).size == (8, 8)
    load_pipeline.assert_not_called()

    main([*arguments, "--overwrite"])
    assert Image.open(output).size != (8, 8)
    main(arguments)


@pytest.mark.parametrize("name", ["out-1.png", "out-seed.png"])
def test_derived_output_names_are_checked(name):
    Image.new("RGB", (8, 8)).save(name)
    with pytest.raises(StyleFlowError, match=f"{name} exists"):
        main(["top.jpg", "jeans", "-n", "2", "--mask", "top.jpg", "-o", "out.png"])


def test_edited_image_is_kept_even_if_it_keeps_its_metadata():
    arguments = [*COMMANDS["generate"], "-o", "out.png"]
    main(arguments)
    image, png_info = Image.open("out.png"), PngImagePlugin.PngInfo()
    for key, text in image.text.items():
        png_info.add_text(key, text)
    image.rotate(180).save("out.png", pnginfo=png_info)
    with pytest.raises(StyleFlowError, match="out.png exists"):
        main(arguments)


def test_board_does_not_replace_a_generated_garment():
    main([*COMMANDS["generate"], "-o", "pick.png"])
    with pytest.raises(StyleFlowError, match="pick.png exists, and is the output of generate"):
        main([*COMMANDS["board"], "-o", "pick.png"])


def test_transparent_image_is_flattened_in_a_jpeg():
    save_image(Image.new("RGBA", (8, 8), (0, 0, 0, 0)), Path("flat.jpg"))
    assert Image.open("flat.jpg").getpixel((0, 0)) == (255, 255, 255)


def test_example_paths_are_accepted_by_every_image_flag():
    main([EXAMPLE, "jeans", "--start", EXAMPLE, "--redraw", EXAMPLE, "-o", "refined.png"])
    assert read_metadata(Path("refined.png")).start_digest
    main([EXAMPLE, "jeans", "-o", "first.png"])
    main(["again", "first.png", "--seed", EXAMPLE, "-o", "second.png"])
    assert max_pixel_diff(Image.open("first.png"), Image.open("second.png")) == 0


def test_seed_name_that_is_not_utf_8_is_accepted():
    name = os.fsdecode(b"caf\xe9.jpg")
    Path("top.jpg").rename(name)
    main([name, "jeans", "-o", "out.png"])
    assert read_metadata(Path("out.png")).seed == "caf\ufffd.jpg"
