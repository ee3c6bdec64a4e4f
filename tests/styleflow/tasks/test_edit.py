from unittest import mock

import numpy as np
import pytest
from PIL import Image

from styleflow import StyleFlowError
from styleflow.__main__ import main
from styleflow.board.piece import PieceLoader
from styleflow.cli.common import ModelArgs
from styleflow.cutout import cut_out_garment
from styleflow.images.colour import find_main_colour, rgb_to_lab
from styleflow.images.preprocessing import get_opaque_box
from styleflow.metadata.instruction import read_stored_instruction
from tests.support.processes import to_argv
from tests.support.synthetic_data import create_garment_image, max_pixel_diff

SEED = create_garment_image("top", "red")


def measure_garment(image):
    cutout = cut_out_garment(image)
    left, top, right, bottom = get_opaque_box(cutout)
    return (bottom - top) / (right - left), rgb_to_lab(find_main_colour(cutout))


@pytest.fixture(scope="module")
def pick(mini_pipeline):
    return mini_pipeline.generate(SEED, "an olive pleated mini skirt")[0]


def test_command_lengthens_a_pick_and_keeps_its_colour(mini_pipeline, pick, directory, monkeypatch):
    monkeypatch.setattr(ModelArgs, "load_pipeline", lambda _: mini_pipeline)
    pick.save(directory / "pick.png")
    output = directory / "longer.png"
    main(to_argv("edit", directory / "pick.png", "a pleated maxi skirt", "-o", output))
    (old_ratio, old_colour), (ratio, colour) = map(measure_garment, (pick, output))
    assert ratio > 1.3 * old_ratio
    assert np.linalg.norm(colour - old_colour) < 4
    assert read_stored_instruction(output) == "a pleated maxi skirt"
    with pytest.raises(StyleFlowError, match="refined from another image"):
        mini_pipeline.again(output)


@pytest.mark.parametrize("instruction", ["same but longer", " "])
def test_relative_instruction_is_refused_with_the_stored_one(mini_pipeline, pick, instruction):
    with pytest.raises(StyleFlowError, match='whole result.*"an olive pleated mini skirt"'):
        mini_pipeline.edit(pick, instruction)


def test_unchanged_instruction_returns_the_image_through_the_vae(flux_pipeline):
    image = SEED.resize(flux_pipeline.config.default_size)
    with pytest.raises(StyleFlowError, match="stores no instruction.*--source"):
        flux_pipeline.edit(image, "a top")
    vae = flux_pipeline.generator.vae
    [expected] = vae.decode(vae.encode([image]))
    assert max_pixel_diff(flux_pipeline.edit(image, "a top", "a top"), expected) <= 1
    assert max_pixel_diff(flux_pipeline.edit(image, "a skirt", "a top"), expected) > 1


def test_klein_edits_with_the_image_as_its_reference(klein_pipeline):
    encoder = klein_pipeline.generator.text_encoder
    with mock.patch.object(encoder, "encode", wraps=encoder.encode) as encode:
        results = [
            klein_pipeline.edit(image, "a teal coat", size=(64, 96))
            for image in (SEED, Image.new("RGB", (64, 96), "blue"))
        ]
    assert encode.call_args.kwargs["config"].prompt_template.startswith("Change the garment")
    assert max_pixel_diff(*results) > 1


def test_edit_of_an_existing_garment_is_a_concept(klein_pipeline, directory):
    mask, path = Image.new("L", (64, 96), 255), directory / "coat.png"
    klein_pipeline.edit(SEED, "a teal coat", size=mask.size).save(path)
    assert PieceLoader(None).load(path, mask=mask).is_concept
    cut_out_garment(path, mask).save(path)
    assert PieceLoader(None).load(path, mask=mask).is_concept
